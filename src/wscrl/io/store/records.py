"""Records: the JSON file with which each job vouches for what it read and wrote."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wscrl.errors import Damaged, InputError
from wscrl.migrations.records import must_be_sealed, upgraded

FORMAT_VERSION = 2
PARTS = ("job", "digest", "inputs", "files", "content", "provenance")


@dataclass(frozen=True)
class Record:
    """A finished job.

    Attributes:
        path: The record's own file.
        job: The job's settings.
        digest: The job's digest.
        inputs: Checksums of the records it read, by path below the results folder.
        files: Checksums of the files it wrote, by path from the record's folder.
        content: Its small results.
        provenance: Its seed, commit, library versions and device; empty in format version 1.
        checksum: Of the record's own file.
    """

    path: Path
    job: dict[str, Any]
    digest: str
    inputs: dict[str, str]
    files: dict[str, str]
    content: dict[str, Any]
    provenance: dict[str, Any]
    checksum: str

    def read(self, name: str) -> bytes:
        """One of the job's files, checked against its checksum."""
        path = self.path.parent / name
        if not path.is_file():
            raise Damaged(f"{path} is missing.", self.path)
        content = path.read_bytes()
        if checksum(content) != self.files.get(name):
            raise Damaged(f"{path} is damaged or was changed.", self.path)
        return content

    def upstream(self, root: Path, name: str) -> "Record":
        """One of the records that the job read, as it was then."""
        path = root / name
        if not path.is_file():
            raise Damaged(f"{path} is missing.", path)
        record = read_record(path)
        if record.checksum != self.inputs[name]:
            raise Damaged(f"{self.path} was made from an earlier {path}.", self.path)
        return record


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_record(path: Path) -> Record:
    """A record of this or an earlier format version."""
    text = path.read_bytes()
    damaged = Damaged(f"{path} is damaged or was changed.", path)
    try:
        fields = json.loads(text)
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, but this release of wscrl reads up to "
                f"{FORMAT_VERSION}. Upgrade wscrl."
            )
        if must_be_sealed(fields) and text != sealed(fields):
            raise damaged
        fields = upgraded(fields)
        return Record(path, **{key: fields[key] for key in PARTS}, checksum=checksum(text))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise damaged from None


def sealed(fields: dict[str, Any]) -> bytes:
    """The record's text. Its last field is a checksum of the others, which nothing else covers."""
    whole = _unsealed(fields) | {"seal": seal_of(fields)}
    return (json.dumps(whole, indent=1, allow_nan=False) + "\n").encode()


def seal_of(fields: dict[str, Any]) -> str:
    return checksum(json.dumps(_unsealed(fields)).encode())


def _unsealed(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != "seal"}
