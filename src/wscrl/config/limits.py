"""The assumptions of the identifiability theorem (section B), and the degrees that break them."""

from dataclasses import dataclass
from typing import Literal

Assumption = Literal[
    "imperfect",
    "unintervened",
    "multiple",
    "unshared",
    "noisy",
    "confounded",
    "circular",
    "vector",
    "noninvertible",
    "latents",
]
VARIABLES = 4


@dataclass(frozen=True)
class Breach:
    """A degree lies from `lowest` to `highest`, and at `intact` nothing is broken."""

    title: str
    unit: str
    highest: float
    whole: bool = False
    lowest: float = 0
    intact: float = 0


BREACHES: dict[Assumption, Breach] = {
    "imperfect": Breach("Imperfect interventions", "Share of the parents' effect kept", 1),
    "unintervened": Breach("Never intervened on", "Variables", VARIABLES - 1, whole=True),
    "multiple": Breach("Several targets", "Chance of a second target", 1),
    "unshared": Breach("Noise not fully shared", "Deviation of the fresh part", 1),
    "noisy": Breach("Observation noise", "Deviation", 10),
    "confounded": Breach("Hidden confounder", "Its share of two noises' variance", 0.99),
    "circular": Breach("Circle-valued", "Variables", VARIABLES, whole=True),
    "vector": Breach("Vector-valued", "Variables with two dimensions", VARIABLES, whole=True),
    "noninvertible": Breach("Mechanisms not invertible", "Turn of two noises (radians)", 10),
    "latents": Breach(
        "Wrong number of latents", "Latents", 32, whole=True, lowest=2, intact=VARIABLES
    ),
}


def check_degree(assumption: Assumption, degree: float) -> None:
    breach = BREACHES[assumption]
    if not breach.lowest <= degree <= breach.highest or (breach.whole and degree % 1):
        kind = "whole numbers" if breach.whole else "numbers"
        span = f"from {breach.lowest:g} to {breach.highest:g}"
        raise ValueError(f"{assumption} takes {kind} {span}, not {degree:g}")
