"""The four phases of C.3 and the loss weights that change along them."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

from wscrl.config.methods import VaeSpec
from wscrl.methods.base import Phase

PRETRAINING_BETA = 1e-3
LATENT_PENALTY = 0.01
FIRST_TARGET_FLOOR = 0.025
LAST_TARGET_FLOOR = 1e-4


@dataclass(frozen=True)
class Weights:
    """The loss's settings at one step."""

    phase: int
    beta: float
    latent_penalty: float
    target_floor: float


def four_phases(spec: VaeSpec) -> tuple[Phase, ...]:
    """Split the steps; phase 2 continues phase 1's optimiser and the others restart it."""
    ends = accumulate(spec.phase_lengths, initial=0.0)
    bounds = [round(spec.steps * end / sum(spec.phase_lengths)) for end in ends]
    return tuple(
        Phase(number, start, stop, restarts=number != 2)
        for number, (start, stop) in enumerate(pairwise(bounds), start=1)
    )


def weights_at(
    step: int, phases: tuple[Phase, ...], final_beta: float, ramp_share: float = 0.5
) -> Weights:
    """β rises, and the penalty and the floor fade, over the first share of phase 2."""
    phase = next(phase.number for phase in phases if step < phase.stop)
    if phase == 1:
        return Weights(phase, PRETRAINING_BETA, LATENT_PENALTY, FIRST_TARGET_FLOOR)
    length = ramp_share * (phases[1].stop - phases[1].start)
    ramp = min(1.0, (step - phases[1].start) / length) if phase == 2 else 1.0
    floor = FIRST_TARGET_FLOOR * (LAST_TARGET_FLOOR / FIRST_TARGET_FLOOR) ** ramp
    return Weights(phase, ramp * final_beta, (1 - ramp) * LATENT_PENALTY, floor)
