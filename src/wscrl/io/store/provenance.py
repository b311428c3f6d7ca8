"""What a result was made with. It holds no time or host, so that a rerun gives the same bytes."""

import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from wscrl.checkout import CHECKOUT

# Those that compute or draw, under their names on PyPI.
LIBRARIES = (
    "wscrl",
    "bpy",
    "causal-learn",
    "gadjid",
    "gies",
    "matplotlib",
    "mujoco",
    "networkx",
    "numpy",
    "pandas",
    "pillow",
    "safetensors",
    "scikit-learn",
    "scipy",
    "seaborn",
    "torch",
    "xgboost-cpu",
    "zuko",
)


@cache
def commit(checkout: Path = CHECKOUT) -> str | None:
    """The commit's hash, with `-dirty` after it if tracked files differ; None outside git."""
    # Git would otherwise answer for any repository that the environment happens to lie in.
    if not (checkout / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        words = ["git", "--no-optional-locks", "-C", str(checkout), *arguments]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()

    try:
        # The snapshot is updated between experiments, and no job computes from it.
        changes = git("status", "--porcelain", "--untracked-files=no", ":!results/snapshot")
        return git("rev-parse", "HEAD") + ("-dirty" if changes else "")
    except (OSError, subprocess.CalledProcessError):
        return None


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def cpu_name() -> str:
    """Such as "cpu: AMD EPYC 7763". On Linux, `platform.processor` names no model."""
    listing = Path("/proc/cpuinfo")
    model = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return f"cpu: {model[1] if model else platform.machine()}"
