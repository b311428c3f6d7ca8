"""Adam with restarted cosine schedules, on data that stay on the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wscrl.images.base import Images, Pairs, chunks
from wscrl.methods.base import Phase, TrainedMethod
from wscrl.nets.adam import FlatAdam
from wscrl.progress import Progress
from wscrl.specs.methods import TrainedSpec

MAX_GRADIENT_NORM = 10.0
HISTORY_POINTS = 50
HISTORY_PAIRS = 500
VALIDATION_CHUNK = 500
IMAGE_VALIDATION_RATIO = 30


@dataclass(frozen=True)
class Outcome:
    """The learning curve, and the final validation loss unless the run diverged."""

    history: list[dict[str, float]]
    validation_loss: float | None


def train(
    method: TrainedMethod, spec: TrainedSpec, pairs: Pairs, validation: Pairs, seed: int
) -> Outcome:
    """Run all phases, stopping early if the loss stops being finite."""
    generator = torch.Generator(pairs[0].device).manual_seed(seed)
    watched = first(validation, HISTORY_PAIRS)
    judged = validation
    if isinstance(pairs[0], Images):
        # Or a short run on pixels would spend longer validating than training.
        share = spec.steps * spec.batch_size // IMAGE_VALIDATION_RATIO
        watched = first(watched, max(spec.batch_size, share // HISTORY_POINTS))
        judged = first(validation, max(HISTORY_PAIRS, share))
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
            gradient = torch.zeros_like(optimizer.values)
            for _ in range(spec.accumulate):
                batch = random_batch(pairs, spec.batch_size // spec.accumulate, generator)
                terms = method.loss(*batch, step, generator)
                gradient.add_(optimizer.gradient(terms["total"]), alpha=1 / spec.accumulate)
            optimizer.step(gradient, learning_rate, MAX_GRADIENT_NORM)
            if (step + 1) % interval and step + 1 < spec.steps:
                continue
            # The only place where training waits for the device.
            point = {name: term.item() for name, term in terms.items()}
            point["validation_loss"] = validate(method, watched)
            if not all(map(math.isfinite, point.values())):
                return Outcome(history, None)
            history.append({"step": step + 1, "phase": phase.number, **point})
            progress.update(step + 1, f"phase {phase.number}, loss {point['total']:.4g}")
    loss = validate(method, judged)
    return Outcome(history, loss if math.isfinite(loss) else None)


def cosine_cycle(phase: Phase, phases: Sequence[Phase]) -> range:
    """The steps from this phase's start to the next restart."""
    restarts = [later.start for later in phases if later.restarts and later.number > phase.number]
    return range(phase.start, min(restarts, default=phases[-1].stop))


def first(pairs: Pairs, count: int) -> Pairs:
    return pairs[0][:count], pairs[1][:count]


def random_batch(pairs: Pairs, size: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Rows drawn with replacement, on the data's own device."""
    x, x_after = pairs
    rows = torch.randint(len(x), (size,), generator=generator, device=x.device)
    return x.index_select(0, rows), x_after.index_select(0, rows)


@torch.no_grad()
def validate(method: TrainedMethod, pairs: Pairs) -> float:
    """The mean validation loss, with the same sampling noise for every seed."""
    generator = torch.Generator(pairs[0].device).manual_seed(0)
    parts = zip(*(chunks(half, VALIDATION_CHUNK) for half in pairs), strict=True)
    sums = [len(x) * method.validation_loss(x, x_after, generator) for x, x_after in parts]
    return float(torch.stack(sums).sum()) / len(pairs[0])
