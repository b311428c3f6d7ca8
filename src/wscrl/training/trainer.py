"""Adam with restarted cosine schedules, on data that stay on the device."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from wscrl.config.methods import TrainedSpec
from wscrl.data.kinds import Images, Pairs, chunks
from wscrl.errors import Stopped
from wscrl.methods.base import Phase, TrainedMethod
from wscrl.nn.adam import FlatAdam, cosine_rate
from wscrl.progress import Progress, logger
from wscrl.training.checkpoints import Checkpoint, Checkpoints
from wscrl.training.steps import Stepper

HISTORY_POINTS = 50
HISTORY_PAIRS = 500
IMAGE_VALIDATION_RATIO = 30


@dataclass(frozen=True)
class Outcome:
    """The learning curve, and the final validation loss unless the run diverged."""

    history: list[dict[str, float]]
    validation_loss: float | None


def train(
    method: TrainedMethod,
    spec: TrainedSpec,
    pairs: Pairs,
    validation: Pairs,
    seed: int,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Run all phases, from the checkpoint if there is one, or until the loss stops being finite."""
    watched, judged = validation_samples(spec, validation)
    training = Training(method, spec, pairs, seed, checkpoints)
    with checkpoints.deferring_signals() if checkpoints else nullcontext():
        finished = training.run(validation, watched)
    method.eval()
    if checkpoints and checkpoints.stop_signal:
        raise Stopped(
            f"stopped by {checkpoints.stop_signal.name}; {checkpoints.path} will resume it"
        )
    loss = validate(method, judged) if finished else math.nan
    return Outcome(training.history, loss if math.isfinite(loss) else None)


class Training:
    """The state of one run."""

    optimizer: FlatAdam

    def __init__(
        self,
        method: TrainedMethod,
        spec: TrainedSpec,
        pairs: Pairs,
        seed: int,
        checkpoints: Checkpoints | None,
    ) -> None:
        self.method, self.spec, self.pairs, self.checkpoints = method, spec, pairs, checkpoints
        self.generator = torch.Generator(pairs[0].device).manual_seed(seed)
        self.history: list[dict[str, float]] = []

    def run(self, validation: Pairs, watched: Pairs) -> bool:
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
            stepper = Stepper(self.method, self.spec, self.pairs, self.optimizer, self.generator)
            for step in range(max(phase.start, done), phase.stop):
                rate = cosine_rate(self.spec.learning_rate, step - cycle.start, len(cycle))
                terms = stepper.take(step, rate)
                if not self._observe(step + 1, phase, terms, watched, progress):
                    return False
                if not self._keep(step + 1):
                    return False
        return True

    def _observe(
        self, done: int, phase: Phase, terms: dict[str, Tensor], watched: Pairs, progress: Progress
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


def cosine_cycle(phase: Phase, phases: Sequence[Phase]) -> range:
    """The steps from this phase's start to the next restart."""
    restarts = [later.start for later in phases if later.restarts and later.number > phase.number]
    return range(phase.start, min(restarts, default=phases[-1].stop))


def validation_samples(spec: TrainedSpec, validation: Pairs) -> tuple[Pairs, Pairs]:
    """The pairs behind each point of the history, and those behind the final loss."""
    watched = first(validation, HISTORY_PAIRS)
    if not isinstance(validation[0], Images):
        return watched, validation
    # Or a short run on pixels would spend longer validating than training.
    share = spec.steps * spec.batch_size // IMAGE_VALIDATION_RATIO
    return (
        first(watched, max(spec.batch_size, share // HISTORY_POINTS)),
        first(validation, max(HISTORY_PAIRS, share)),
    )


def first(pairs: Pairs, count: int) -> Pairs:
    return pairs[0][:count], pairs[1][:count]


@torch.no_grad()
def validate(method: TrainedMethod, pairs: Pairs) -> float:
    """The mean validation loss, with the same sampling noise for every seed."""
    generator = torch.Generator(pairs[0].device).manual_seed(0)
    parts = zip(*(chunks(half, method.validation_chunk) for half in pairs), strict=True)
    sums = [len(x) * method.validation_loss(x, x_after, generator) for x, x_after in parts]
    return float(torch.stack(sums).sum()) / len(pairs[0])
