"""Records: the JSON file with which each job vouches for what it read and wrote."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wscrl.errors import InputError
from wscrl.specs.jobs import Job
from wscrl.storage.atomic import write_atomically

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Record:
    """A finished job.

    Attributes:
        path: The record's own file.
        job: The job's settings.
        digest: The job's digest.
        inputs: Checksums of the records it read, by path below the results folder.
        files: Checksums of the files it wrote, by path from the record's folder.
        content: Its small results.
    """

    path: Path
    job: dict[str, Any]
    digest: str
    inputs: dict[str, str]
    files: dict[str, str]
    content: dict[str, Any]

    def read(self, name: str) -> bytes:
        """One of the job's files, checked against its checksum."""
        path = self.path.parent / name
        remedy = f"Delete {self.path} and run again."
        if not path.is_file():
            raise InputError(f"{path} is missing. {remedy}")
        content = path.read_bytes()
        if checksum(content) != self.files.get(name):
            raise InputError(f"{path} is damaged or was changed. {remedy}")
        return content

    def upstream(self, root: Path, name: str) -> "Record":
        """One of the records that the job read, as it was then."""
        path = root / name
        if not path.is_file() or checksum(path.read_bytes()) != self.inputs[name]:
            raise InputError(f"{path} is missing or has changed. Delete {self.path} and run again.")
        return read_record(path)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_record(path: Path) -> Record:
    """A record of this or an earlier format version."""
    try:
        fields = json.loads(path.read_bytes())
        version = fields["format_version"]
        if version <= FORMAT_VERSION:
            return Record(
                path, *(fields[key] for key in ("job", "digest", "inputs", "files", "content"))
            )
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Delete it and run again.") from None
    raise InputError(
        f"{path} has format version {version}, but this release of wscrl reads up to "
        f"{FORMAT_VERSION}. Upgrade wscrl."
    )


class Workspace:
    """One job's view of the results folder: checked inputs in, checksummed files out."""

    def __init__(self, root: Path, job: Job) -> None:
        self.root = root
        self.job = job
        self.path = root / job.record
        self.files: dict[str, str] = {}
        self.inputs = {name: self._checked_input(name) for name in job.needs}

    def inputs_from(self, stage: str) -> list[Record]:
        return [record for record in self.inputs.values() if record.job["stage"] == stage]

    def write(self, name: str, content: bytes) -> None:
        """Write a file beside the record."""
        write_atomically(self.path.parent / name, content)
        self.files[name] = checksum(content)

    def finish(self, content: dict[str, Any]) -> None:
        """Write the record, which comes last so that it marks a complete job."""
        fields = {
            "format_version": FORMAT_VERSION,
            "job": self.job.model_dump(mode="json"),
            "digest": self.job.digest(),
            "inputs": {name: checksum((self.root / name).read_bytes()) for name in self.inputs},
            "files": self.files,
            "content": content,
        }
        write_atomically(self.path, (json.dumps(fields, indent=1, allow_nan=False) + "\n").encode())

    def _checked_input(self, name: str) -> Record:
        """Snakemake forgets what changed once `.snakemake/` is gone; the records do not."""
        record = read_record(self.root / name)
        remedy = "Rerun with `--forcerun " + record.job["stage"] + "`, or delete that file."
        if record.digest != self.job.needs[name]:
            raise InputError(f"{record.path} was made with other settings than these. {remedy}")
        for upstream, expected in record.inputs.items():
            path = self.root / upstream
            # Upstream results may be deleted to save space, but not replaced.
            if path.exists() and checksum(path.read_bytes()) != expected:
                raise InputError(f"{record.path} was made from an earlier {path}. {remedy}")
        return record
