"""Runs a plug-in's command, in the conda environment that it declares."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from wscrl.config.base import fingerprint
from wscrl.config.commands import Command
from wscrl.errors import InputError
from wscrl.progress import logger

ENVIRONMENTS = Path(".snakemake", "wscrl", "conda")
MANAGERS = ("micromamba", "mamba", "conda")
LAST_LINES = 10  # Of a failed program's output, which the error repeats.


def run_command(command: Command, folder: Path) -> None:
    """With `folder` as its last argument."""
    words = [*command.declared.command, str(folder.resolve())]
    if command.conda:
        words = [_manager(), "run", "--prefix", str(environment_of(command.conda)), *words]
    _run(words, command.folder)


def environment_of(file: Path) -> Path:
    """Built at first use, and again when the file changes."""
    prefix = ENVIRONMENTS.resolve() / fingerprint(file.read_bytes().hex())
    prefix.parent.mkdir(parents=True, exist_ok=True)
    is_whole = prefix / ".complete"
    with FileLock(prefix.with_suffix(".lock")):
        if not is_whole.exists():
            logger.warning(f"Building the environment of {file.name}, which can take minutes.")
            shutil.rmtree(prefix, ignore_errors=True)
            creating = ["env", "create", "--yes", "--prefix", str(prefix), "--file", str(file)]
            _run([_manager(), *creating], file.parent)
            is_whole.touch()
    return prefix


def _manager() -> str:
    for name in filter(None, map(shutil.which, MANAGERS)):
        return name
    raise InputError("A plug-in has a conda file. Put micromamba, mamba or conda on the path.")


def _run(words: Sequence[str], folder: Path) -> None:
    # Another Python must not find our packages.
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise InputError(f"{words[0]} cannot be started: {error.strerror}.") from None
    if done.returncode:
        last = "\n".join(done.stdout.splitlines()[-LAST_LINES:])
        raise InputError(f"`{shlex.join(words)}` ended with status {done.returncode}:\n{last}")
    logger.info(done.stdout)
