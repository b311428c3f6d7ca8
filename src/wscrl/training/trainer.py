"""The one way to fit a method: Adam with restarted cosine schedules, on data on the device."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from wscrl.config.methods import MethodSpec, TrainedSpec
from wscrl.data.kinds import Data, Images
from wscrl.errors import Stopped
from wscrl.methods.base import Method, Phase, TrainedMethod
from wscrl.nn.adam import FlatAdam, cosine_rate
from wscrl.progress import Progress, logger
from wscrl.training.checkpoints import Checkpoint, Checkpoints
from wscrl.training.steps import Stepper

HISTORY_POINTS = 50
HISTORY_PAIRS = 500
IMAGE_VALIDATION_RATIO = 30


@dataclass(frozen=True)
class Outcome:
    """The learning curve, and the final validation loss unless it has none or diverged."""

    history: list[dict[str, float]]
    validation_loss: float | None
    diverged: bool


def fit(
    method: Method,
    settings: MethodSpec,
    data: Data,
    validation: Data,
    seed: int,
    checkpoints: Checkpoints | None = None,
    check: Callable[[], object] = lambda: None,
) -> Outcome:
    """All that a method learns: its statistics and its start, any steps, and its conclusion.

    `check` runs before the first step, so that a plug-in's mistake costs no training.
    """
    generator = torch.Generator(data.x.device).manual_seed(seed)
    outcome = Outcome([], None, False)
    method.prepare(data.x)
    method.begin(data, generator)
    if isinstance(method, TrainedMethod):
        check()
        outcome = train(method, cast(TrainedSpec, settings), data, validation, seed, checkpoints)
    if not outcome.diverged:
        method.conclude(data, generator)
    return outcome


def train(
    method: TrainedMethod,
    spec: TrainedSpec,
    data: Data,
    validation: Data,
    seed: int,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Run all phases, from the checkpoint if there is one, or until the loss stops being finite."""
    watched, judged = validation_samples(spec, validation)
    training = Training(method, spec, data, seed, checkpoints)
    with checkpoints.deferring_signals() if checkpoints else nullcontext():
        finished = training.run(validation, watched)
    method.eval()
    if checkpoints and checkpoints.stop_signal:
        raise Stopped(
            f"stopped by {checkpoints.stop_signal.name}; {checkpoints.path} will resume it"
        )
    loss = validate(method, judged) if finished else math.nan
    diverged = not math.isfinite(loss)
    return Outcome(training.history, None if diverged else loss, diverged)


class Training:
    """The state of one run."""

    optimizer: FlatAdam

    def __init__(
        self,
        method: TrainedMethod,
        spec: TrainedSpec,
        data: Data,
        seed: int,
        checkpoints: Checkpoints | None,
    ) -> None:
        self.method, self.spec, self.data, self.checkpoints = method, spec, data, checkpoints
        self.generator = torch.Generator(data.x.device).manual_seed(seed)
        self.history: list[dict[str, float]] = []

    def run(self, validation: Data, watched: Data) -> bool:
        """False if it diverged or was asked to stop."""
        saved = self.checkpoints.load() if self.checkpoints else None
        done = saved.step if saved else 0
        progress = Progress("step", self.spec.steps, done)
        self.method.train()
        for phase in self.method.phases:
            # Passed phases are entered too, for what they set besides tensors.
            with torch.no_grad():
                self.method.enter_phase(phase, validation, self.generator)
            if phase.restarts:
                self.optimizer = FlatAdam(p for p in self.method.parameters() if p.requires_grad)
                cycle = cosine_cycle(phase, self.method.phases)
            if saved and done <= phase.stop:
                logger.info(f"resuming after step {done:,}, in phase {phase.number}")
                self._restore(saved)
                saved = None
            elif not saved:
                logger.info(f"phase {phase.number} from step {phase.start:,}")
            stepper = Stepper(self.method, self.spec, self.data, self.optimizer, self.generator)
            for step in range(max(phase.start, done), phase.stop):
                terms = stepper.take(step, learning_rate(self.spec, step, cycle))
                if not self._observe(step + 1, phase, terms, watched, progress):
                    return False
                if not self._keep(step + 1):
                    return False
        return True

    def _observe(
        self, done: int, phase: Phase, terms: dict[str, Tensor], watched: Data, progress: Progress
    ) -> bool:
        """Now and then add to the history. False if the loss is no longer finite."""
        if done % max(1, self.spec.steps // HISTORY_POINTS) and done < self.spec.steps:
            return True
        # The only place, beside checkpoints, where training waits for the device.
        point = {name: term.item() for name, term in terms.items()}
        point["validation_loss"] = validate(self.method.eval(), watched)
        self.method.train()
        if not all(map(math.isfinite, point.values())):
            return False
        self.history.append({"step": done, "phase": phase.number, **point})
        progress.update(done, f"phase {phase.number}, loss {point['total']:.4g}")
        return True

    def _keep(self, done: int) -> bool:
        """Write a checkpoint if one is due. False if the run should stop here."""
        # After the last step too, since encoding a dataset can take long.
        if self.checkpoints and (self.checkpoints.due() or done == self.spec.steps):
            tensors = self._tensors() | {"generator": self.generator.get_state()}
            self.checkpoints.save(Checkpoint(done, self.history, tensors))
            return not self.checkpoints.stop_signal
        return True

    def _restore(self, saved: Checkpoint) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(saved.tensors[name])
        self.generator.set_state(saved.tensors["generator"])
        self.history = saved.history

    def _tensors(self) -> dict[str, Tensor]:
        """The live tensors of the model and the optimiser."""
        parts = {"model": self.method.state_dict(), "adam": self.optimizer.state()}
        return {f"{part}.{name}": tensor for part in parts for name, tensor in parts[part].items()}


def learning_rate(spec: TrainedSpec, step: int, cycle: range) -> float:
    """A fresh Adam moves every weight by the full rate, which a warm-up keeps from doing harm."""
    taken = step - cycle.start
    warmth = min(1.0, (taken + 1) / (spec.warm_up_steps + 1))
    return warmth * cosine_rate(spec.learning_rate, taken, len(cycle))


def cosine_cycle(phase: Phase, phases: Sequence[Phase]) -> range:
    """The steps from this phase's start to the next restart."""
    restarts = [later.start for later in phases if later.restarts and later.number > phase.number]
    return range(phase.start, min(restarts, default=phases[-1].stop))


def validation_samples(spec: TrainedSpec, validation: Data) -> tuple[Data, Data]:
    """The pairs behind each point of the history, and those behind the final loss."""
    watched = validation.first(HISTORY_PAIRS)
    if not isinstance(validation.x, Images):
        return watched, validation
    # Or a short run on pixels would spend longer validating than training.
    share = spec.steps * spec.batch_size // IMAGE_VALIDATION_RATIO
    return (
        watched.first(max(spec.batch_size, share // HISTORY_POINTS)),
        validation.first(max(HISTORY_PAIRS, share)),
    )


@torch.no_grad()
def validate(method: TrainedMethod, data: Data) -> float:
    """The mean validation loss, with the same sampling noise for every seed."""
    generator = torch.Generator(data.x.device).manual_seed(0)
    parts = data.chunks(method.validation_chunk)
    sums = [len(x) * method.validation_loss(x, other, generator) for x, other in parts]
    return float(torch.stack(sums).sum()) / len(data.x)
