"""Hashes of the code that a job runs, blind to comments, docstrings and layout."""

import ast
import sys
from functools import cache
from pathlib import Path

from wscrl.checkout import SOURCE_ROOT
from wscrl.config.base import fingerprint
from wscrl.io.records import checksum

# Specs reach a job as resolved values; the other two only talk to the user.
UNTRACKED = (
    "wscrl.config",
    "wscrl.pipeline.jobs",
    "wscrl.pipeline.outputs",
    "wscrl.errors",
    "wscrl.progress",
)
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


@cache
def code_digest(modules: tuple[str, ...], root: Path = SOURCE_ROOT) -> str:
    """Covers the modules and every module of this package that they import."""
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in sources:
            sources[module], imported = _parse(module, root)
            pending += imported
    return fingerprint(repr(sorted(sources.items())))


@cache
def file_digest(path: Path) -> str:
    """For the data files that a job reads besides its records."""
    return checksum(path.read_bytes())


@cache
def _parse(module: str, root: Path) -> tuple[str, list[str]]:
    """A module's normalised source, and the tracked modules that it imports."""
    tree = ast.parse(_path(module, root).read_bytes())
    names = []
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    tracked = [
        name
        for name in names
        if name.startswith("wscrl.")
        and not name.startswith(UNTRACKED)
        and _path(name, root).is_file()
    ]
    return ast.unparse(tree), tracked


def _path(module: str, root: Path) -> Path:
    if not module.startswith("wscrl."):  # A plug-in's, which is loaded.
        return Path(str(sys.modules[module].__file__))
    return root.joinpath(*module.split(".")).with_suffix(".py")
