"""Compile a kernel for this processor, once, and load it."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from wscrl.config.base import fingerprint
from wscrl.progress import logger

PLAIN_VARIABLE = "WSCRL_PLAIN_CPU"
SOURCES = Path(__file__).parent
# Not -ffast-math: divergence must still show as NaN.
FLAGS = ("-O2", "-ffp-contract=fast", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math")
IS_X86 = platform.machine() in ("x86_64", "AMD64")
THIS_PROCESSOR = ("-march=native", "-mprefer-vector-width=512") if IS_X86 else ("-mcpu=native",)


def kernel(name: str) -> ctypes.CDLL | None:
    """The library of `name`.c. None if it is turned off or cannot be built, and torch must do."""
    return _loaded(name) if os.environ.get(PLAIN_VARIABLE, "0") in ("", "0") else None


@cache
def _loaded(name: str) -> ctypes.CDLL | None:
    try:
        return build(name, THIS_PROCESSOR)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or error
        logger.info(f"Using torch, which is slower, since {name}.c cannot be built: {cause}")
        return None


def build(name: str, processor: tuple[str, ...]) -> ctypes.CDLL:
    """Nodes of a cluster may share the cache, so its key covers what the processor can do."""
    # The set-up puts a compiler into the environment if the system has none.
    compiler = shutil.which("cc") or str(Path(sys.prefix, "bin", "cc"))
    command = [compiler, *FLAGS, *processor]
    abilities = _run([*command, "-dM", "-E", "-x", "c", os.devnull])
    sources = [path.read_text() for path in sorted(SOURCES.glob("*.[ch]"))]
    key = fingerprint(repr([command, sorted(abilities.splitlines()), sources]))
    library = user_cache_path("wscrl", ensure_exists=True) / f"{name}-{key}.so"
    if not library.exists():
        with TemporaryDirectory(dir=library.parent) as folder:
            built = Path(folder, library.name)
            _run(
                [*command, "-shared", "-fPIC", str(SOURCES / f"{name}.c"), "-o", str(built), "-lm"]
            )
            built.replace(library)
    return ctypes.CDLL(str(library))


def _run(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout
