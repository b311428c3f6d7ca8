"""A method that is a program of its own, as a YAML file declares it."""

import os
import shlex
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from wscrl.config.base import DataKind, Distinct, Spec, fingerprint
from wscrl.config.own import NAME
from wscrl.errors import InputError, describe

SUFFIXES = (".yaml", ".yml")


class Declaration(Spec):
    """Its paths start from the folder of its file."""

    name: str = Field(pattern=NAME)
    command: Annotated[
        tuple[str, ...],
        BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
        Field(min_length=1),
    ]
    conda: str | None = None
    files: tuple[str, ...] = ()
    kinds: Distinct[DataKind] = ("pairs",)
    finder: Literal["paired", "enco"] | None = None
    settings: dict[Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")], bool | int | float | str] = (
        Field(default_factory=dict)
    )


@dataclass(frozen=True)
class Command:
    """`files` are those that its results depend on."""

    declared: Declaration
    folder: Path
    files: tuple[Path, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = yaml.safe_load(path.read_bytes())
            if not isinstance(fields, dict) or not fields.keys() >= {"name", "command"}:
                raise InputError(f"{path} must give a `name` and a `command`.")
            declared = Declaration.model_validate(fields)
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from None
        except ValidationError as error:
            raise InputError(f"{path}: {'; '.join(describe(error))}") from None
        named = [path.parent / name for name in (*declared.files, declared.conda) if name]
        for file in (file for file in named if not file.is_file()):
            raise InputError(f"{path} names {file}, which does not exist.")
        words = (path.parent / word for word in declared.command)
        # Unlike `Path.is_file`, it also takes a word that is too long for a file's name.
        scripts = filter(os.path.isfile, words)
        return cls(declared, path.parent, (path, *scripts, *named))

    @property
    def conda(self) -> Path | None:
        return self.folder / self.declared.conda if self.declared.conda else None

    @property
    def digest(self) -> str:
        return fingerprint(" ".join(sha256(file.read_bytes()).hexdigest() for file in self.files))
