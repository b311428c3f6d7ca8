"""Fetch the real measurements from their makers, or from a folder, and check every byte."""

from pathlib import Path
from urllib.request import urlopen

from wscrl.config.real import SOURCES
from wscrl.data.datasets.real import CREDITS
from wscrl.errors import InputError
from wscrl.io.store.records import checksum
from wscrl.pipeline.jobs.datasets import FetchJob
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger

SECONDS = 60


def run(job: FetchJob, workspace: Workspace) -> None:
    for name, (folder, expected) in SOURCES.items():
        if name in job.skipped:
            continue
        if job.folder is None:
            content = _downloaded(source := f"{folder}/{name}")
        elif copies := sorted(Path(job.folder).rglob(name)):
            source = str(copies[0])
            content = copies[0].read_bytes()
        else:
            raise InputError(
                f"real.folder: {Path(job.folder).resolve()} holds no {name}. It is at "
                f"{folder}/{name}"
            )
        if checksum(content) != expected:
            raise InputError(
                f"{source} is not the published file: its SHA-256 should be {expected}."
            )
        workspace.write(name, content)
    workspace.write("CREDITS.txt", "".join(f"{line}\n" for line in CREDITS).encode())
    workspace.finish({})


def _downloaded(url: str) -> bytes:
    logger.info(f"downloading {url}")
    try:
        with urlopen(url, timeout=SECONDS) as response:
            return bytes(response.read())
    except OSError as error:
        raise InputError(
            f"{url} could not be downloaded: {error}. Set real.folder to a folder that holds it."
        ) from None
