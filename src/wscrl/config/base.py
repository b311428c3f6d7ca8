"""What all specs share."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import cache
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_serializer,
    model_validator,
)

from wscrl.errors import with_suggestion
from wscrl.migrations.settings import FIRST_SETTINGS

T = TypeVar("T")
DataKind = Literal["pairs", "environments", "series"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

# Each combination of a sweep is a whole training, and one job runs them all.
MOST_SWEPT = 64
EXPONENT = re.compile(r"\d+(\.\d+)?[eE]\+?\d+")


def _distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    if not values:
        raise ValueError("list at least one")
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"{value!r} is listed twice")
    return values


Distinct = Annotated[tuple[T, ...], AfterValidator(_distinct)]


class Spec(BaseModel):
    """Frozen settings that refuse unknown keys and list the known ones."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_serializer(mode="wrap")
    def _omit_later_defaults(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        values = dump(self)
        for key, default in _later_defaults(type(self)).items():
            if getattr(self, key) == default:
                values.pop(key, None)
        return values

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        known = list(cls.model_fields)
        if isinstance(values, dict) and (unknown := [key for key in values if key not in known]):
            named = ", ".join(with_suggestion(str(key), known) for key in unknown)
            raise ValueError(f"unknown key {named}; valid keys: {', '.join(known) or 'none'}")
        return values

    @model_validator(mode="before")
    @classmethod
    def _read_exponents(cls, values: Any) -> Any:
        """YAML takes 1e5 for text, and the paper writes its counts that way."""
        if not isinstance(values, dict):
            return values
        counts = {name for name, field in cls.model_fields.items() if field.annotation is int}
        return {
            key: float(value) if key in counts and EXPONENT.fullmatch(str(value)) else value
            for key, value in values.items()
        }


@cache
def _later_defaults(spec: type[Spec]) -> dict[str, Any]:
    if not (spec.__module__.startswith("wscrl.") and spec.__name__ in FIRST_SETTINGS):
        return {}
    return {
        key: field.get_default(call_default_factory=True)
        for key, field in spec.model_fields.items()
        if key not in FIRST_SETTINGS[spec.__name__] and not field.is_required()
    }


S = TypeVar("S", bound=Spec)


def sweep(spec: type[S], values: Mapping[str, Any]) -> list[S]:
    """One spec for each combination, where a list stands for a single value."""

    def choices(key: str, value: Any) -> list[Any]:
        if key not in spec.model_fields or not isinstance(value, list) or not value:
            return [value]
        try:
            TypeAdapter[Any](spec.model_fields[key].annotation or Any).validate_python(value)
        except ValidationError:
            return value
        return [value]

    listed = [choices(key, value) for key, value in values.items()]
    if (count := prod(map(len, listed))) > MOST_SWEPT:
        raise ValueError(f"the lists make {count} combinations, and the limit is {MOST_SWEPT}")
    specs = [spec.model_validate(dict(zip(values, each, strict=True))) for each in product(*listed)]
    specs = [each for place, each in enumerate(specs) if each not in specs[:place]]
    if count > 1 and "steps" not in spec.model_fields:
        raise ValueError("a list of values needs a trained method, whose validation loss chooses")
    for key in ("reads", "resolution"):
        if len({getattr(each, key, None) for each in specs}) > 1:
            raise ValueError(
                f"{key} takes one value, since losses on other data are not comparable"
            )
    return specs


def merge(base: Any, changes: Any) -> Any:
    """Sections merge key by key, lists replace, and a key left blank changes nothing."""
    if not isinstance(changes, Mapping):
        return changes
    base = base if isinstance(base, Mapping) else {}
    given = {key: value for key, value in changes.items() if value is not None}
    return {**base, **{key: merge(base.get(key), value) for key, value in given.items()}}


def fingerprint(text: str) -> str:
    """A short, stable hash."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
