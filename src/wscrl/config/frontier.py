"""The families of the frontier benchmark."""

from dataclasses import dataclass
from typing import Literal

FamilyName = Literal["paper", "sparse", "standardised", "noisy", "nonlinear", "mild", "strong"]
# Variances grow tenfold with every four or five variables, and soon outgrow float32.
MAX_DENSE_VARIABLES = 50


@dataclass(frozen=True)
class Family:
    """How a family differs from sparse linear SCMs behind a rotation.

    Attributes:
        dense: Half of all possible edges exist, as in D.5.
        standardised: Each variable gets unit variance before its children read it.
        noise: The deviation of the observation noise.
        curved: The mechanisms are nonlinear.
        bend: The strength, below 1, of a nonlinear decoder into twice as many dimensions.
    """

    title: str
    dense: bool = False
    standardised: bool = False
    noise: float = 0
    curved: bool = False
    bend: float = 0


FAMILIES: dict[FamilyName, Family] = {
    "paper": Family("The paper's", dense=True),
    "sparse": Family("Sparse linear"),
    "standardised": Family("Standardised", standardised=True),
    "noisy": Family("Observation noise 0.1", dense=True, noise=0.1),
    "nonlinear": Family("Nonlinear mechanisms", curved=True),
    "mild": Family("Mild decoder", bend=0.3),
    "strong": Family("Strong decoder and mechanisms", curved=True, bend=0.85),
}
CASE = rf"^({'|'.join(FAMILIES)})-n\d+$"
