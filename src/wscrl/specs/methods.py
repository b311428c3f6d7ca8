"""Settings of the methods, and what each method can do.

Defaults are the supplement's settings for the toy experiment (D.2).
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from wscrl.specs.base import Spec

Activation = Literal["relu", "silu"]
Finder = Literal["enco", "heuristic", "empty"]


class MethodSpec(Spec):
    """A method with nothing to set."""


class VaeSpec(MethodSpec):
    """The optimiser and autoencoder that all trained methods share."""

    steps: int = Field(90_000, ge=20)
    """Gradient steps over all four phases."""
    batch_size: int = Field(100, ge=2)
    """Pairs per step."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's rate at each start of the cosine schedule."""
    phase_lengths: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = (
        1,
        2,
        3,
        3,
    )
    """Relative lengths of the four phases."""
    beta: NonNegativeFloat = 1.0
    """Final weight of the KL divergence."""
    hidden: tuple[PositiveInt, ...] = Field((100, 100), min_length=1)
    """Widths of the encoder's and the decoder's hidden layers."""
    activation: Activation = "relu"
    """Nonlinearity of every network."""
    linear_skip: bool = False
    """Add a linear path around every network."""
    whiten: bool = False
    """Whiten observations with the training split's statistics."""
    decoder_std: PositiveFloat = 0.1
    """The decoder's deviation; its starting value if it is learned."""
    learn_decoder_std: bool = True
    """Let the decoder network compute its deviation."""


class IlcmSpec(VaeSpec):
    """Adds what ILCM and dVAE need to model pairs."""

    alpha: NonNegativeFloat = 0.01
    """Weight of the unprojected reconstruction error."""
    gamma: NonNegativeFloat = 0.0
    """Weight of the batch entropy of the target posterior."""
    solution_hidden: tuple[PositiveInt, ...] = Field((100, 100), min_length=1)
    """Widths of each solution function's hidden layers."""
    fix_order: bool = True
    """Restrict the solution functions to the inferred order in phase 4."""
    likeliest_targets: Annotated[int, Field(ge=2)] | Literal["all"] = "all"
    """Sum the loss over only this many targets per pair."""


@dataclass(frozen=True)
class MethodEntry:
    """What the plan must know about a method without importing it.

    Attributes:
        implementation: Its class, as "module:name".
        spec: The settings that it takes.
        finders: The names it is reported under, each with its graph finder.
        trained: False if it takes no gradient steps, so that one seed suffices.
    """

    implementation: str
    spec: type[MethodSpec]
    finders: dict[str, Finder | None]
    trained: bool = True


METHODS = {
    "ilcm": MethodEntry(
        "wscrl.methods.ilcm:Ilcm", IlcmSpec, {"ilcm-e": "enco", "ilcm-h": "heuristic"}
    ),
    "dvae": MethodEntry("wscrl.methods.dvae:Dvae", IlcmSpec, {"dvae": "empty", "dvae-e": "enco"}),
    "beta-vae": MethodEntry("wscrl.methods.beta_vae:BetaVae", VaeSpec, {"beta-vae": None}),
    "raw": MethodEntry("wscrl.methods.raw:Raw", MethodSpec, {"raw": None}, trained=False),
}
