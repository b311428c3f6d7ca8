"""Hashes of the code that a job runs, blind to what cannot change its results.

That is comments, docstrings, layout, the wording of messages, and the declarations of settings,
which reach a job as resolved values.
"""

import ast
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from wscrl.checkout import SOURCE_ROOT
from wscrl.config.base import fingerprint
from wscrl.io.store.records import checksum
from wscrl.migrations.code_hashes import earlier_code

# Every job starts here.
RUNNER = "wscrl.pipeline.runner"
# This package's C files count as part of it.
KERNELS = "wscrl.native"
C_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
DECLARING = ("wscrl.config.", "wscrl.pipeline.jobs")
TALKING = ("wscrl.errors", "wscrl.progress")
MESSAGE = re.compile(r"\w*Error|Damaged|Stopped|Progress|logger\.\w+|progress\.update")
# A job's hash has only its own entry of these, so that a new or retitled entry reruns no other.
REGISTRIES = {"METHODS", "ABLATIONS", "DEPARTURE_ABLATIONS", "FAMILIES", "VIOLATIONS"}
REGISTRIES |= {"REAL_TASKS", "PLANTINGS"}


@cache
def code_digest(
    modules: tuple[str, ...], root: Path = SOURCE_ROOT, registries: bool = False
) -> str:
    """Covers the modules, every module of this package that they import, and their packages."""
    sources: dict[str, str] = {}
    pending = [RUNNER, *modules]
    while pending:
        module = pending.pop()
        if module not in sources:
            sources[module], imported = _parse(module, root, registries)
            pending += imported
    return fingerprint(repr(sorted(sources.items())))


def as_recorded(own_code: str) -> str:
    """What stands for this code in records, which is itself unless it was only rearranged."""
    return earlier_code().get(fingerprint(own_code), own_code)


@cache
def file_digest(path: Path) -> str:
    """For the data files that a job reads besides its records."""
    return checksum(path.read_bytes())


@cache
def _parse(module: str, root: Path, registries: bool) -> tuple[str, list[str]]:
    """What counts of a module's source, and the modules of this package that it loads."""
    essence = _Essence(module, {"__version__", "__all__"} | (set() if registries else REGISTRIES))
    source = ast.dump(essence.visit(ast.parse(_path(module, root).read_bytes())))
    if module == KERNELS:
        source += "".join(map(_c_essence, sorted(_path(module, root).parent.glob("*.[ch]"))))
    names = [module.rpartition(".")[0], *essence.imported]
    return source, [n for n in names if n.split(".")[0] == "wscrl" and _path(n, root).is_file()]


def _c_essence(path: Path) -> str:
    return " ".join(C_COMMENT.sub(" ", path.read_text()).split())


def _path(module: str, root: Path) -> Path:
    if module.split(".")[0] != "wscrl":  # A plug-in's, which is loaded.
        return Path(str(sys.modules[module].__file__))
    path = root.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


class _Essence(ast.NodeTransformer):
    """Drops what does not count, and notes the imports."""

    def __init__(self, module: str, skipped: set[str]) -> None:
        self.module, self.skipped = module, skipped
        self.declares = module.startswith(DECLARING)
        self.imported: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
                return None
            case ast.Import(names) | ast.ImportFrom(names=names):
                package = getattr(node, "module", None)
                self.imported += [f"{package}.{a.name}" if package else a.name for a in names]
                self.imported.append(package or "")
                return None if self.declares else node
            case (
                ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
                | ast.AugAssign(ast.Name(name))
            ) if name in self.skipped:
                return None
            case ast.Call(function) if MESSAGE.fullmatch(ast.unparse(function)):
                return function
            case ast.Call(ast.Name("check_shape")):
                del node.args[0]
            case ast.Constant(str()) if self.module in TALKING:
                return ast.Constant("")
            case ast.FunctionDef() if self.declares and "plan" in [a.arg for a in node.args.args]:
                return None  # It gives a job's needs or its cost, and never runs in one.
            case ast.ClassDef(decorator_list=[]) if self.declares:
                node.body = [part for part in node.body if not _declares_a_setting(part)]
                self.generic_visit(node)
                return node if node.body else None
        return self.generic_visit(node)


def _declares_a_setting(statement: ast.stmt) -> bool:
    """A field of a spec, or a validator that only checks the fields."""
    if isinstance(statement, ast.AnnAssign):
        return "ClassVar" not in ast.unparse(statement.annotation)
    decorators = map(ast.unparse, getattr(statement, "decorator_list", []))
    return any("_validator" in decorator for decorator in decorators)
