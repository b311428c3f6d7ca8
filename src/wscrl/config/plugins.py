"""Users' methods and datasets, from Python files, entry points and commands."""

import ast
import inspect
import json
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any, get_args

from pydantic import create_model

from wscrl.config.base import DataKind, fingerprint
from wscrl.config.commands import SUFFIXES, Command
from wscrl.config.methods import METHODS, MethodEntry, MethodSpec
from wscrl.config.own import NAME
from wscrl.errors import InputError, Stopped


@dataclass(frozen=True)
class DatasetEntry:
    """`implementation` is its class, as "module:name"."""

    implementation: str
    variables: int


@dataclass(frozen=True)
class Plugin:
    methods: list[str]
    datasets: dict[str, DatasetEntry]


# By the file or entry point that the user named.
PLUGINS: dict[str, Plugin] = {}


GROUPS = ("wscrl.methods", "wscrl.datasets")
# Jobs, which get no configuration, learn of the plug-ins from this.
VARIABLE = "WSCRL_PLUGINS"
# As cli/entry.py reads it, which cannot afford to import this module.
PLUGGED_IN = "WSCRL_PLUGGED_IN"
_FILES: set[Path] = set()
LOG = Path("wscrl-plugin.log")
BUILT_IN = frozenset(METHODS) | {name for entry in METHODS.values() for name in entry.finders}


def load_plugins(sources: Iterable[str]) -> None:
    """Each source is a Python file, a command's YAML file, or the name of an entry point."""
    offered_by: dict[str, Plugin] = {}
    for source in sources:
        is_file = source.lower().endswith((".py", *SUFFIXES))
        plugin = _load(Path(source).expanduser().resolve() if is_file else source)
        for name in (*plugin.methods, *plugin.datasets):
            if offered_by.setdefault(name, plugin) is not plugin:
                raise InputError(f"{source}: another plug-in already has the name {name!r}.")
        PLUGINS[source] = plugin


def plugin_files() -> set[Path]:
    """The source files of the plug-ins that this process has loaded."""
    return {*_FILES}


def tell_jobs(sources: Iterable[str]) -> None:
    os.environ[VARIABLE] = json.dumps(list(sources))
    os.environ[PLUGGED_IN] = " ".join(
        name for name, entry in METHODS.items() if name not in BUILT_IN and not entry.command
    )


def load_for_job() -> None:
    load_plugins(json.loads(os.environ.get(VARIABLE, "[]")))


def check_method(name: str, kind: DataKind = "pairs") -> None:
    """That it can fit a user's data. An installed package's method is loaded by its name."""
    installed = metadata.entry_points(group=GROUPS[0]).names
    if name in installed and name not in METHODS:
        load_plugins([name])
    if name in METHODS and METHODS[name].command:
        raise InputError(f"{name} is a command, which leaves no model. Run it in the workflow.")
    usable = [
        known
        for known, entry in METHODS.items()
        if kind in entry.kinds and not (entry.needs_pixels or entry.reads_truth or entry.variant_of)
    ]
    if name not in usable or name == "raw":
        valid = ", ".join(n for n in dict.fromkeys([*usable, *installed]) if n != "raw")
        raise InputError(
            f"There is no method {name!r} for {kind}; valid methods: {valid}. "
            "If it is in a file of yours, name that with --plugin."
        )


@contextmanager
def logging_failures(plugin: object) -> Iterator[None]:
    try:
        yield
    except (InputError, Stopped):
        raise
    except Exception as error:
        LOG.write_text(traceback.format_exc(), encoding="utf-8")
        raise InputError(
            f"The plug-in {plugin} raised {error!r}. Its traceback is in {LOG.resolve()}."
        ) from None


@cache
def _load(source: Path | str) -> Plugin:
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"The plug-in {source} does not exist.")
    if isinstance(source, Path) and source.suffix.lower() in SUFFIXES:
        return _load_command(source)
    if isinstance(source, Path):
        classes = {cls.name: cls for cls in _classes_in(source)}
    else:
        points = [p for group in GROUPS for p in metadata.entry_points(group=group, name=source)]
        with logging_failures(source):
            classes = {point.name: point.load() for point in points}
        _FILES.update(Path(inspect.getfile(cls)) for cls in classes.values())
    if not classes:
        raise InputError(
            f"The plug-in {source} offers nothing. Name a .py file with a Method or a "
            "LatentCausalModel that has a `name`, or an installed entry point."
        )
    plugin = Plugin([], {})
    for name, cls in classes.items():
        if not re.fullmatch(NAME, str(name)) or name in BUILT_IN:
            raise InputError(
                f"{source}: the name {name!r} is taken, or has more than letters, digits, - and _."
            )
        implementation = f"{cls.__module__}:{cls.__qualname__}"
        if lacking := sorted(getattr(cls, "__abstractmethods__", ())):
            raise InputError(f"{source}: {cls.__name__} must define {', '.join(lacking)}.")
        if hasattr(cls, "represent"):
            if cls.finder not in (None, "paired", "enco", "empty"):
                raise InputError(f"{source}: finder must be 'paired', 'enco', 'empty' or None.")
            if isinstance(cls.kinds, str) or not cls.kinds or {*cls.kinds} - {*get_args(DataKind)}:
                raise InputError(f"{source}: kinds must list some of {get_args(DataKind)}.")
            has_graph = sum("learned_graph" in vars(base) for base in cls.__mro__) > 1
            if has_graph and cls.finder:
                raise InputError(f"{source}: give either a finder or learned_graph, not both.")
            METHODS[name] = MethodEntry(
                name,
                implementation,
                cls.settings,
                {name: "explicit" if has_graph else cls.finder},
                hasattr(cls, "loss"),
                kinds=tuple(cls.kinds),
            )
            plugin.methods.append(name)
        elif isinstance(getattr(cls, "variables", None), int):
            plugin.datasets[name] = DatasetEntry(implementation, cls.variables)
        else:
            raise InputError(f"{source}: {cls.__name__} must give its number of `variables`.")
    return plugin


class CommandSpec(MethodSpec):
    """A command's own settings."""

    @classmethod
    def taken_from_training(cls) -> set[str]:
        return set()


def _load_command(path: Path) -> Plugin:
    command = Command.read(path)
    declared = command.declared
    if declared.name in BUILT_IN:
        raise InputError(f"{path}: the name {declared.name!r} is taken.")
    # A default of 1 must not bar 0.5.
    fields: dict[str, Any] = {
        key: (int | float if type(value) is int else type(value), value)
        for key, value in declared.settings.items()
    }
    METHODS[declared.name] = MethodEntry(
        declared.name,
        "wscrl.pipeline.stages.fit_by_command:run",
        create_model("Settings", __base__=CommandSpec, **fields),
        {declared.name: declared.finder},
        trained=False,
        kinds=declared.kinds,
        command=command,
    )
    _FILES.update(command.files)
    return Plugin([declared.name], {})


def _with_imports(path: Path) -> list[Path]:
    """The file, and those beside it that it imports, directly or not."""
    files = [path]
    for file in files:
        with logging_failures(path):
            nodes = [*ast.walk(ast.parse(file.read_bytes(), file))]
        modules = [
            each.name for node in nodes if isinstance(node, ast.Import) for each in node.names
        ]
        modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        for top in (path.parent / module.partition(".")[0] for module in modules if module):
            found = [top.with_suffix(".py"), *sorted(top.glob("**/*.py"))]
            files += [each for each in found if each.is_file() and each not in files]
    return files


def _classes_in(path: Path) -> list[Any]:
    # Named by its content, so that results do not depend on where the file lies.
    _FILES.update(files := _with_imports(path))
    content = b"".join(file.read_bytes() for file in files)
    name = f"wscrl_plugin_{fingerprint(content.hex())}"
    spec = util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = util.module_from_spec(spec)
    # Last, so that a file beside it never hides an installed package.
    sys.path += [str(path.parent)] * (str(path.parent) not in sys.path)
    with logging_failures(path):
        spec.loader.exec_module(module)
    return [
        cls
        for _, cls in inspect.getmembers(module, inspect.isclass)
        if cls.__module__ == name
        and "name" in vars(cls)
        and (hasattr(cls, "represent") or hasattr(cls, "mechanism"))
    ]
