"""Adam with restarted cosine schedules, on data that stay on the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wscrl.methods.base import Phase, TrainedMethod
from wscrl.nets.adam import FlatAdam
from wscrl.progress import Progress
from wscrl.specs.methods import VaeSpec

MAX_GRADIENT_NORM = 10.0
HISTORY_POINTS = 50
HISTORY_PAIRS = 500
VALIDATION_CHUNK = 500

Pairs = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Outcome:
    """The learning curve, and the final validation loss unless the run diverged."""

    history: list[dict[str, float]]
    validation_loss: float | None


def train(
    method: TrainedMethod, spec: VaeSpec, pairs: Pairs, validation: Pairs, seed: int
) -> Outcome:
    """Run all phases, stopping early if the loss stops being finite."""
    generator = torch.Generator(pairs[0].device).manual_seed(seed)
    watched = (validation[0][:HISTORY_PAIRS], validation[1][:HISTORY_PAIRS])
    interval = max(1, spec.steps // HISTORY_POINTS)
    progress = Progress("step", spec.steps)
    history: list[dict[str, float]] = []
    for phase in method.phases:
        with torch.no_grad():
            method.enter_phase(phase, validation[0], generator)
        if phase.restarts:
            optimizer = FlatAdam(method.parameters())
            cycle = cosine_cycle(phase, method.phases)
        for step in range(phase.start, phase.stop):
            angle = math.pi * (step - cycle.start) / len(cycle)
            learning_rate = spec.learning_rate * (1 + math.cos(angle)) / 2
            terms = method.loss(*random_batch(pairs, spec.batch_size, generator), step, generator)
            optimizer.minimise(terms["total"], learning_rate, MAX_GRADIENT_NORM)
            if (step + 1) % interval and step + 1 < spec.steps:
                continue
            # The only place where training waits for the device.
            point = {name: term.item() for name, term in terms.items()}
            point["validation_loss"] = validate(method, watched)
            if not all(map(math.isfinite, point.values())):
                return Outcome(history, None)
            history.append({"step": step + 1, "phase": phase.number, **point})
            progress.update(step + 1, f"phase {phase.number}, loss {point['total']:.4g}")
    loss = validate(method, validation)
    return Outcome(history, loss if math.isfinite(loss) else None)


def cosine_cycle(phase: Phase, phases: Sequence[Phase]) -> range:
    """The steps from this phase's start to the next restart."""
    restarts = [later.start for later in phases if later.restarts and later.number > phase.number]
    return range(phase.start, min(restarts, default=phases[-1].stop))


def random_batch(pairs: Pairs, size: int, generator: torch.Generator) -> Pairs:
    """Rows drawn with replacement, on the data's own device."""
    x, x_after = pairs
    rows = torch.randint(len(x), (size,), generator=generator, device=x.device)
    return x.index_select(0, rows), x_after.index_select(0, rows)


@torch.no_grad()
def validate(method: TrainedMethod, pairs: Pairs) -> float:
    """The mean validation loss, with the same sampling noise for every seed."""
    generator = torch.Generator(pairs[0].device).manual_seed(0)
    chunks = zip(*(half.split(VALIDATION_CHUNK) for half in pairs), strict=True)
    sums = [len(x) * method.validation_loss(x, x_after, generator) for x, x_after in chunks]
    return float(torch.stack(sums).sum()) / len(pairs[0])
