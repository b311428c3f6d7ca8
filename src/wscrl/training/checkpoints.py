"""Training states on disk, so that a stopped job goes on where it was, to the same bytes."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from wscrl.io.atomic import write_atomically
from wscrl.io.store.records import checksum
from wscrl.progress import logger

FORMAT_VERSION = 1
DEFAULT_SECONDS = 60
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@dataclass(frozen=True)
class Checkpoint:
    """The state after `step` steps: the model's, the optimiser's and the generator's tensors."""

    step: int
    history: list[dict[str, float]]
    tensors: dict[str, Tensor]


class Checkpoints:
    """The one resume file of a job. `key` stands for all that the training depends on."""

    def __init__(self, folder: Path, key: str, seconds: float) -> None:
        self.path = folder / f"resume-{key}.safetensors"
        self.key, self.seconds = key, seconds
        self.stop_signal: signal.Signals | None = None
        self.saved_at = time.monotonic()

    def due(self) -> bool:
        return bool(self.stop_signal) or time.monotonic() - self.saved_at >= self.seconds

    def save(self, checkpoint: Checkpoint) -> None:
        # Copies, because the optimiser makes all parameters views of one tensor.
        tensors = {name: tensor.cpu().clone() for name, tensor in checkpoint.tensors.items()}
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "key": self.key,
            "step": str(checkpoint.step),
            "history": json.dumps(checkpoint.history),
        }
        metadata["checksum"] = _seal(tensors, metadata)
        write_atomically(self.path, save(tensors, metadata))
        self.saved_at = time.monotonic()

    def load(self) -> Checkpoint | None:
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            sealed = metadata.pop("checksum", None) == _seal(tensors, metadata)
        except SafetensorError:
            sealed = False
        if not sealed or metadata["key"] != self.key:
            logger.warning(f"{self.path} is damaged or another job's, so training starts afresh")
            return None
        return Checkpoint(int(metadata["step"]), json.loads(metadata["history"]), tensors)

    def discard(self) -> None:
        """Once the job has finished, with those of other settings and any half-written one."""
        for path in self.path.parent.glob("*resume-*.safetensors*"):
            path.unlink()

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """A request to stop makes a checkpoint due, instead of ending the process."""

        def note(number: int, _frame: object) -> None:
            self.stop_signal = signal.Signals(number)

        handlers = {number: signal.signal(number, note) for number in STOP_SIGNALS}
        try:
            yield
        finally:
            # Slurm sends its signal twice, and the second must not cut the exit short.
            if not self.stop_signal:
                for number, handler in handlers.items():
                    signal.signal(number, handler)


def _seal(tensors: dict[str, Tensor], metadata: dict[str, str]) -> str:
    return checksum(save(tensors) + json.dumps(metadata, sort_keys=True).encode())
