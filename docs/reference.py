"""The parts of the manual that are generated from the code when the site is built.

A page marks a place with `<!-- reference: NAME -->`, on a line of its own. The commands need no
mark: each gets its flags in the section that is headed by its name.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import wscrl
from wscrl.cli.app import app
from wscrl.config.loading import PRESET_LAYERS, load_config
from wscrl.config.methods import METHODS
from wscrl.config.plugins import BUILT_IN
from wscrl.report.outputs import FIGURES, TABLES

REPOSITORY = Path(__file__).parents[1]
PLACE = re.compile(r"^<!-- reference: (\w+) -->$", re.MULTILINE)
COMMAND = re.compile(r"^## `wscrl ([\w-]+)`$", re.MULTILINE)
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
TYPES = {"boolean": "true or false", "string": "text", "object": "mapping", "null": "nothing"}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def as_yaml(value: Any) -> str:
    """A value as a configuration file would give it."""
    in_a_list = yaml.safe_dump([to_jsonable_python(value)], default_flow_style=True).strip()
    return f"`{in_a_list[1:-1]}`"


def accepted(schema: Mapping[str, Any]) -> str:
    """What a setting takes, from its JSON schema."""
    if "anyOf" in schema:
        return " or ".join(map(accepted, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(map(as_yaml, schema["enum"]))
    if "const" in schema:
        return as_yaml(schema["const"])
    if "prefixItems" in schema:
        return f"list of {len(schema['prefixItems'])}"
    if "items" in schema:
        return f"list: {accepted(schema['items'])}"
    if "enum" in schema.get("propertyNames", {}):
        return f"mapping with the keys {accepted(schema['propertyNames'])}"
    kind = schema.get("type", "object")
    bounds = [f"{sign} {schema[key]:,}" for key, sign in BOUNDS.items() if key in schema]
    if "multipleOf" in schema:
        bounds.append(f"a multiple of {schema['multipleOf']}")
    return f"{TYPES.get(kind, kind)} {', '.join(bounds)}"


def meaning(spec: type[BaseModel], key: str) -> str:
    """A setting's docstring. A subclass that only changes its default inherits that."""
    fields = (getattr(base, "model_fields", {}).get(key) for base in spec.__mro__)
    return next((field.description for field in fields if field and field.description), "")


def described(spec: type[BaseModel]) -> dict[str, list[str]]:
    """The first cells of each setting's row. A nested section has no row."""
    return {
        key: [f"`{key}`", meaning(spec, key), accepted(schema)]
        for key, schema in spec.model_json_schema()["properties"].items()
        if "$ref" not in schema
    }


def preset_rows(sections: list[BaseModel]) -> Iterator[list[str]]:
    """Each setting with its value in each preset."""
    for key, cells in described(type(sections[0])).items():
        values = [getattr(section, key) for section in sections]
        is_long = isinstance(values[0], dict) and any(values)
        yield [*cells, *("Below" if is_long else as_yaml(value) for value in values)]


def entry_rows(sections: list[BaseModel]) -> Iterator[list[str]]:
    """Each entry of a mapping, such as `per_method`, with its value in each preset."""
    for key, first in sections[0]:
        if not isinstance(first, dict):
            continue
        values = [getattr(section, key) for section in sections]
        for entry in dict.fromkeys(entry for value in values for entry in value):
            given = [as_yaml(value[entry]) if entry in value else "" for value in values]
            yield [f"`{key}.{entry}`", *given]


def preset_tables(path: list[str], sections: list[BaseModel], note: str = "") -> Iterator[str]:
    """One section of the configuration as each preset has it, and then the sections in it."""
    spec = type(sections[0])
    yield f"{'###' if len(path) > 1 else '##'} `{'.'.join(path)}`" if path else "## Top level"
    yield note or spec.model_json_schema().get("description", "")
    presets = [f"`{name}`" for name in PRESET_LAYERS]
    if rows := [*preset_rows(sections)]:
        yield table(["Key", "Meaning", "Takes", *presets], rows)
    if rows := [*entry_rows(sections)]:
        yield table(["Entry", *presets], rows)
    for key, value in sections[0]:
        if isinstance(value, BaseModel):
            inner = [getattr(section, key) for section in sections]
            yield from preset_tables([*path, key], inner, meaning(spec, key))
        elif isinstance(value, dict):
            _, entry = get_args(spec.model_fields[key].annotation)
            if isinstance(entry, type) and issubclass(entry, BaseModel):
                yield f"### `{'.'.join([*path, key, 'NAME'])}`"
                yield default_table(entry)


def default_table(spec: type[BaseModel]) -> str:
    rows = []
    for key, cells in described(spec).items():
        field = spec.model_fields[key]
        default = field.get_default(call_default_factory=True)
        rows.append([*cells, "Required" if field.is_required() else as_yaml(default)])
    return table(["Key", "Meaning", "Takes", "Default"], rows)


def settings() -> str:
    presets = REPOSITORY / "config/presets"
    configs = [load_config(presets, {"preset": name}) for name in PRESET_LAYERS]
    return "\n\n".join(preset_tables([], configs))


def methods() -> str:
    """Methods that take the same settings share a table."""
    names: dict[type[BaseModel], list[str]] = {}
    for name, entry in METHODS.items():
        if name not in BUILT_IN:  # This process may have loaded a plug-in.
            continue
        if not entry.variant_of:
            names.setdefault(entry.spec, []).append(f"`{name}`")
    parts = ["## The settings of each method"]
    for spec, sharing in names.items():
        parts.append(f"### {', '.join(sharing)}")
        parts.append(default_table(spec) if spec.model_fields else "There is nothing to set.")
    return "\n\n".join(parts)


def figures() -> str:
    """A picture that shares its name with a table is a part of that table."""
    rows = ([f"`{name}`", each.caption] for name, each in FIGURES.items() if name not in TABLES)
    return table(["Figure", "Shows"], rows)


def python() -> str:
    """Instructions for mkdocstrings. It reads the plug-ins' names from their `__all__`."""
    names = [f"::: wscrl.{name}" for name in wscrl.__all__]
    plugins = "::: wscrl.plugins\n    options: {heading_level: 2}"
    return "\n\n".join(["## `wscrl`", *names, plugins])


def with_flags(page: str) -> str:
    """The page of commands, with each one's usage and flags above what is written about it."""
    opening, *parts = COMMAND.split(page)
    if not parts:
        return page
    written = dict(zip(parts[::2], parts[1::2], strict=True))
    # Under `python -m mkdocs`, cyclopts takes those last two words into each usage line.
    everything = app.generate_docs().replace(" -m mkdocs", "")
    _, *parts = re.split(r"^## wscrl (.+)$", everything, flags=re.MULTILINE)
    generated = dict(zip(parts[::2], parts[1::2], strict=True))
    if unknown := written.keys() - generated.keys():
        raise ValueError(f"The manual describes commands that do not exist: {sorted(unknown)}")
    return opening + "\n".join(
        f"## `wscrl {name}`{flags}\n{written.get(name, '')}" for name, flags in generated.items()
    )


BLOCKS = {block.__name__: block for block in (settings, methods, figures, python)}


def with_reference(page: str) -> str:
    return PLACE.sub(lambda place: BLOCKS[place[1]](), with_flags(page))
