"""The conda environments of `--sdm conda`."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import yaml

from wscrl.checkout import CHECKOUT, IS_INSTALLED
from wscrl.data.scenes import robot
from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically

ENVS = CHECKOUT / "envs"
VARIABLE = "WSCRL_HARDWARE"
SCRATCH = Path(".snakemake", "wscrl")


def environment(for_training: bool, deployed: bool) -> str:
    """The file for a rule's `conda:`. Nothing is written unless conda will be used."""
    if not deployed:
        return str(ENVS / "cpu.yaml")
    if IS_INSTALLED:
        sys.exit("--sdm conda needs a checkout of wscrl. An installed one runs in its environment.")
    with suppress(InputError):  # Only CausalCircuit needs it, and its job will say so.
        os.environ[robot.VARIABLE] = str(robot.robot_folder())
    return str(completed(training_hardware() if for_training else "cpu", SCRATCH.resolve()))


def training_hardware() -> str:
    """Decided once and exported, so that a compute node looks for the login node's choice."""
    if not os.environ.get(VARIABLE):
        found = subprocess.run(["bash", ENVS / "hardware.sh"], capture_output=True, text=True)
        os.environ[VARIABLE] = found.stdout.strip()
    if (hardware := os.environ[VARIABLE]) not in ("cpu", "cuda", "cuda12"):
        raise InputError(f"{VARIABLE} must be cpu, cuda or cuda12, not {hardware!r}.")
    return hardware


@cache
def completed(hardware: str, folder: Path) -> Path:
    """A copy of an environment that holds the pins and this checkout's path itself.

    Snakemake moves the file before it builds, which breaks relative paths, and rebuilds only
    when the file's own text changes.
    """
    content = yaml.safe_load((ENVS / f"{hardware}.yaml").read_bytes())
    packages = content["dependencies"][-1]["pip"]
    if sys.platform == "linux":
        content["dependencies"][-1:-1] = _lines_of(ENVS / "linux-graphics.txt")
    packages.remove("-r requirements.txt")
    packages += _lines_of(ENVS / "requirements.txt")
    packages.append(f"--editable {CHECKOUT.as_uri()}")
    path, text = folder / f"{hardware}.yaml", yaml.safe_dump(content).encode()
    # Cluster jobs read the Snakefile too, and must find nothing to write.
    if not path.exists() or path.read_bytes() != text:
        write_atomically(path, text)
    return path


def _lines_of(path: Path) -> list[str]:
    return [
        line for line in path.read_text(encoding="utf-8").splitlines() if line[:1] not in ("", "#")
    ]
