"""A job's view of the results folder."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from wscrl.errors import Damaged
from wscrl.io.atomic import write_atomically
from wscrl.io.store import records
from wscrl.io.store.provenance import commit, cpu_name, library_versions
from wscrl.io.store.records import Record, checksum, read_record, sealed
from wscrl.io.store.shards import Arrays
from wscrl.pipeline import previous
from wscrl.pipeline.edits import EDITED, edited_sources
from wscrl.pipeline.jobs.base import Job
from wscrl.progress import logger


class Workspace:
    """One job's view of the results folder: checked inputs in, checksummed files out."""

    def __init__(self, root: Path, job: Job, threads: int = 1) -> None:
        self.root = root
        self.job = job
        self.threads = threads
        self.device = cpu_name()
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
        job = self.job.model_dump(mode="json")
        made_at = commit()
        if edited := edited_sources():
            logger.warning(f"{edited[0]} changed during the run, so the next one repeats this job.")
            job["code"] = EDITED
            made_at = made_at and made_at.removesuffix("-dirty") + "-dirty"
        fields = {
            "format_version": records.FORMAT_VERSION,
            "job": job,
            "digest": self.job.digest(),
            "inputs": {name: record.checksum for name, record in self.inputs.items()},
            "files": self.files,
            "content": content,
            "provenance": {
                "seed": self.job.random_seed,
                "commit": made_at,
                "libraries": library_versions(),
                "device": self.device,
            },
        }
        write_atomically(self.path, sealed(fields))
        previous.discard(self.root, self.job.record)

    def _checked_input(self, name: str) -> Record:
        """An input may have been replaced since the plan was made."""
        record = read_record(self.root / name)
        if record.digest != self.job.needs[name]:
            raise Damaged(f"{record.path} was made with other settings than these.", record.path)
        for upstream, expected in record.inputs.items():
            path = self.root / upstream
            # Upstream results may be deleted to save space, but not replaced.
            if path.exists() and checksum(path.read_bytes()) != expected:
                record.upstream(self.root, upstream)  # Raises, naming which of the two is at fault.
        return record

    def write_shards(self, stem: str, arrays: Arrays) -> dict[str, Any]:
        """Store arrays of equal length, and return their entry for the manifest."""
        name = f"{stem}-0.safetensors"
        self.write(name, save({key: np.ascontiguousarray(a) for key, a in arrays.items()}))
        return {"shards": [name], "shapes": {key: array.shape for key, array in arrays.items()}}
