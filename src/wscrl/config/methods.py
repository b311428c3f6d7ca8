"""Settings of the methods, and what each method can do.

Defaults are the supplement's settings for the toy experiment (D.2).
"""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from math import comb
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NegativeFloat,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from wscrl.config.base import DataKind, Spec
from wscrl.config.commands import Command

UNLABELLED_DAGS = {2: 2, 3: 6, 4: 31}
MAX_EXHAUSTIVE_NODES = max(UNLABELLED_DAGS)


def count_dags(nodes: int) -> int:
    """Robinson's recurrence, over the number of roots."""
    counts = [1]
    for n in range(1, nodes + 1):
        terms = (
            (-1) ** (k + 1) * comb(n, k) * 2 ** (k * (n - k)) * counts[n - k]
            for k in range(1, n + 1)
        )
        counts.append(sum(terms))
    return counts[nodes]


def check_exhaustive(nodes: int) -> None:
    if nodes > MAX_EXHAUSTIVE_NODES:
        count = count_dags(nodes)
        shown = f"{count:,}" if count < 10**15 else f"{Decimal(count):.1e}"
        raise ValueError(
            f"{nodes} variables have {shown} DAGs, and exhaustive search takes at most "
            f"{MAX_EXHAUSTIVE_NODES} variables; set search to gumbel, oriented or permutation"
        )


Activation = Literal["relu", "silu"]
Initialisation = Literal["he", "torch"]
Mask = Literal["shuffle", "median"]
Source = Literal["codes", "components", "pixels"]
Finder = Literal["enco", "heuristic", "empty", "explicit", "paired"]
Search = Literal["exhaustive", "gumbel", "oriented", "permutation"]
INTERVENTION_START = (-3, 15, 15)


class MethodSpec(Spec):
    """A method with nothing to set."""

    @classmethod
    def taken_from_training(cls) -> set[str]:
        """The settings that it shares with an experiment's other methods."""
        return set(cls.model_fields)


class TrainedSpec(MethodSpec):
    """The optimiser that all trained methods share."""

    steps: int = Field(90_000, ge=20)
    """Gradient steps over all phases."""
    batch_size: int = Field(100, ge=2)
    """Pairs per step."""
    accumulate: PositiveInt = 1
    """Compute each step's gradient in this many parts, to save memory."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's rate at each start of the cosine schedule."""
    warm_up_steps: NonNegativeInt = 0
    """After each start, the rate rises from zero over so many steps."""
    whiten: bool = False
    """Whiten observations with the training split's statistics; centre and scale pixels."""

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.batch_size % self.accumulate:
            raise ValueError(
                f"batch_size {self.batch_size} is no multiple of accumulate {self.accumulate}"
            )
        return self


class VaeSpec(TrainedSpec):
    """An autoencoder and its schedule."""

    phase_lengths: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = (1, 2, 3, 3)
    """Relative lengths of the four phases."""
    beta: NonNegativeFloat = 1.0
    """Final weight of the KL divergence."""
    hidden: tuple[PositiveInt, ...] = Field((100, 100), min_length=1)
    """Widths of the encoder's and the decoder's hidden layers."""
    activation: Activation = "relu"
    """Nonlinearity of every network."""
    linear_skip: bool = False
    """Add a linear path around every network."""
    decoder_std: PositiveFloat = 0.1
    """The decoder's deviation; its starting value if it is learned."""
    learn_decoder_std: bool = True
    """Let the decoder network compute its deviation."""
    min_decoder_std: PositiveFloat = 1e-4
    """The floor of that deviation, if it is learned."""
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 32, 64, 64)
    """On pixels: the widths of the four residual blocks."""
    stem_stride: Literal[1, 2, 4] = 1
    """On pixels: shrink images by this factor in the first layer."""
    isomap_start: bool = False
    """In place of phase 1, regress the encoder on Isomap coordinates of single observations."""
    straighten_start: bool = False
    """Pass over Isomap coordinates that are only cubic curves of wider ones."""
    alpha: NonNegativeFloat = 0.0
    """Weight of the unprojected reconstruction error."""
    beta_ramp: float = Field(0.5, gt=0, le=1)
    """The share of phase 2 over which β rises."""
    initialisation: Initialisation = "he"
    """Start hidden layers at He's scale, or at torch's smaller default."""
    coordinates: bool = False
    """On pixels: give every convolution the pixels' coordinates as two more channels."""
    reads: Source = "codes"
    """Of reduced images: the reduction's result, the principal components, or the pixels."""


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
    solution_features: Annotated[int, Field(ge=2)] | Literal[0] = 0
    """Fixed triangular features that the solution functions get of each input."""
    intervention_start: tuple[NegativeFloat, PositiveFloat, PositiveFloat] = INTERVENTION_START
    """Where the intervention encoder's (a, b, c) start."""
    learn_intervention_encoder: bool = True
    """Train the intervention encoder's (a, b, c), or leave them where they start."""
    intervention_logarithms: bool = True
    """Train the logarithms of those (a, b, c), and not the three themselves."""
    straight_through: bool = True
    """In phase 4, let the ELBO's gradient pass through the argmax over targets."""
    mask: Mask = "shuffle"
    """How a variable is made uninformative when phase 4 infers the order."""


class ElcmSpec(VaeSpec):
    """An explicit latent causal model (E.1)."""

    search: Search = "exhaustive"
    """Try every DAG, or learn one of the three distributions over graphs of E.2."""
    solved_encoder: bool = False
    """End the encoder in the SCM's own solution, and start the decoder with its inverse."""
    mechanism_hidden: tuple[PositiveInt, ...] = Field((100, 100), min_length=1)
    """Widths of each mechanism's hidden layers."""
    thickness: tuple[PositiveFloat, PositiveFloat] = (0.5, 0.05)
    """How far shared noise may drift within a pair, at the start and at the end of phase 2."""
    edge_penalty: NonNegativeFloat = 0.01
    """The price of an edge, in nats per pair."""
    intervention_encoder: bool = False
    """Infer the target with ILCM's intervention encoder, instead of summing over it."""

    @classmethod
    def taken_from_training(cls) -> set[str]:
        return super().taken_from_training() - {"alpha"}  # Nothing is projected.

    @model_validator(mode="after")
    def _check_encoder(self) -> Self:
        if self.solved_encoder and self.search != "exhaustive":
            raise ValueError(f"search {self.search} needs solved_encoder: false")
        return self


Ingredient = Literal["lines", "networks", "curves", "prices", "solving"]


class PlusSpec(TrainedSpec):
    """ILCM-plus. It takes nothing from an experiment's `training`."""

    steps: int = Field(3000, ge=20)
    """Gradient steps over all phases. Linear data need none."""
    batch_size: int = Field(256, ge=16)
    """Pairs per step."""
    learning_rate: PositiveFloat = 6e-3
    """Adam's rate at each start of the cosine schedule."""
    whiten: bool = True
    """Whiten the observations, or only give them a common scale."""
    width: PositiveInt = 64
    """Hidden width of every network."""
    blocks: PositiveInt = 3
    """Residual blocks of the encoder and of the decoder."""
    extra_price: NonNegativeFloat = 15
    """The most that a faint movement, or one in both directions, costs beyond others."""
    solution_steps: NonNegativeInt = 400
    """Gradient steps for each variable's network in the final solution."""
    isomap_start: bool = False
    """Find the lines among Isomap coordinates, for few variables on a curled manifold."""
    without: tuple[Ingredient, ...] = ()
    """Ingredients to leave out."""

    @classmethod
    def taken_from_training(cls) -> set[str]:
        return set()

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.isomap_start and {"lines", "networks"} & set(self.without):
            raise ValueError("isomap_start needs both the lines and the networks")
        return self


class AutoSpec(MethodSpec):
    """The default of `wscrl fit`, which chooses its candidates' settings from the data."""

    restarts: PositiveInt | None = None
    """Runs of each candidate to choose from. By default 3 for pairs, and otherwise 1."""


class ShiftsSpec(MethodSpec):
    """Pair shifts."""

    bends: int = Field(0, ge=0, le=5000)
    """Soft hinges that the encoder may use. With none it is linear."""


class InvariantSpec(TrainedSpec):
    """Invariant noise, for unpaired environments."""

    encoder: Literal["auto", "moments", "linear", "flow"] = "auto"
    """In closed form, or a trained linear map or flow. `auto` tries them in turn."""
    steps: int = Field(2000, ge=20)
    """Gradient steps. Under `auto`, the deep flow takes three times as many, and others fewer."""
    batch_size: int = Field(768, ge=16)
    """Rows per step, or more if an environment would have too few."""
    learning_rate: PositiveFloat = 0.02
    """Adam's rate at the start of the cosine schedule."""
    layers: PositiveInt = 8
    """Coupling layers of the flow."""
    width: PositiveInt = 32
    """Hidden width of each of the flow's couplings."""
    spread: PositiveInt = 2
    """The principal components that the flow reads for each variable."""
    thickness: PositiveFloat = 0.01
    """Noise on the flow's inputs. Without it, it would spend itself on making exact data flat."""
    scm_share: float = Field(0, ge=0, lt=1)
    """The share of the flow's steps, at the end, that it takes under a linear SCM as its prior."""


class ContrastiveSpec(TrainedSpec):
    """The contrastive method of Buchholz et al."""

    steps: int = Field(4000, ge=20)
    """Gradient steps."""
    batch_size: int = Field(1024, ge=16)
    """Rows per step."""
    learning_rate: PositiveFloat = 0.002
    """Adam's rate at the start of the cosine schedule."""
    width: PositiveInt = 128
    """Width of the encoder's hidden layer."""


class NextStepSpec(TrainedSpec):
    """Next step, for curved time series."""

    steps: int = Field(3500, ge=20)
    """Gradient steps."""
    batch_size: int = Field(256, ge=16)
    """Rows per step."""
    learning_rate: PositiveFloat = 0.006
    """Adam's rate at the start of the cosine schedule."""
    hidden: tuple[PositiveInt, ...] = Field((64, 64, 64), min_length=1)
    """Widths of the encoder's hidden layers."""
    candidates: int = Field(16, ge=2)
    """The rows among which the true next one is picked."""


class TimeFlowSpec(TrainedSpec):
    """Time flow, for curved time series without actions."""

    steps: int = Field(14000, ge=20)
    """Gradient steps."""
    batch_size: int = Field(128, ge=16)
    """Rows per step."""
    learning_rate: PositiveFloat = 0.015
    """Adam's rate at the start of the cosine schedule."""
    layers: PositiveInt = 5
    """Layers of hinges."""
    width: PositiveInt = 96
    """Hidden width of the prior."""


class BiscuitSpec(TrainedSpec):
    """BISCUIT, of Lippe et al."""

    steps: int = Field(4000, ge=20)
    """Gradient steps. Its authors take about 59,000."""
    batch_size: int = Field(256, ge=16)
    """Rows per step."""
    learning_rate: PositiveFloat = 0.003
    """Adam's rate at the start of the cosine schedule."""
    hidden: tuple[PositiveInt, ...] = Field((128, 128), min_length=1)
    """Widths of the encoder's and the decoder's hidden layers."""
    width: PositiveInt = 32
    """Hidden width of each latent's gate and prior."""
    decoder_std: PositiveFloat = 0.1
    """The decoder's deviation, where features have about 1."""


class TdrlSpec(TrainedSpec):
    """TDRL, of Yao et al."""

    steps: int = Field(6000, ge=20)
    """Gradient steps. Its authors take about 155,000, of 64 rows."""
    batch_size: int = Field(128, ge=16)
    """Rows per step."""
    learning_rate: PositiveFloat = 0.003
    """Adam's rate at the start of the cosine schedule."""
    hidden: tuple[PositiveInt, ...] = Field((64, 64, 64), min_length=1)
    """Widths of the encoder's and the decoder's hidden layers."""
    width: PositiveInt = 48
    """Hidden width of each latent's map to its noise."""
    beta: NonNegativeFloat = 0.003
    """Weight of the earlier rows' KL divergence."""
    gamma: NonNegativeFloat = 0.01
    """Weight of the transition's."""


class SlotSpec(TrainedSpec):
    """Slot attention (D.1)."""

    resolution: int = Field(64, ge=16, le=256, multiple_of=8)
    """Images are averaged down to this size."""
    width: PositiveInt = 64
    """Channels of every hidden layer."""
    slot_size: PositiveInt = 6
    """Dimensions of each slot."""
    iterations: PositiveInt = 3
    """Rounds of attention."""


def source_of(spec: MethodSpec) -> Source:
    """What a method reads of reduced images."""
    return spec.reads if isinstance(spec, VaeSpec) else "codes"


@dataclass(frozen=True)
class MethodEntry:
    """What the plan must know about a method without importing it.

    Attributes:
        title: Its name in tables and figures.
        implementation: Its class, as "module:name".
        spec: The settings that it takes.
        finders: The names it is reported under, each with its graph finder.
        trained: False if it takes no gradient steps, so that one seed suffices.
        needs_pixels: It reads images even where the others read reduced codes.
        needs_features: It is linear algebra on features, of which an image has too many.
        kinds: The data that it takes. The plan gives it no others.
        views: What it can show of an image, beside its scores.
        reads_truth: It is no model but a part of the truth, so it is scored and never fitted.
        variant_of: The method whose `per_method` settings it takes, with `changes` on top.
        candidates: The methods that it chooses among, and loads by name. Its implementation is
            then the estimator's `fit`, whose result holds the graph.
        command: The program that fits it, if that is a user's own.
    """

    title: str
    implementation: str
    spec: type[MethodSpec]
    finders: dict[str, Finder | None]
    trained: bool = True
    needs_pixels: bool = False
    needs_features: bool = False
    kinds: tuple[DataKind, ...] = ("pairs",)
    views: Literal["traversals", "slots"] | None = None
    reads_truth: bool = False
    variant_of: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    candidates: tuple[str, ...] = field(default=(), repr=False)
    command: Command | None = field(default=None, repr=False)

    @property
    def has_finder(self) -> bool:
        return any(self.finders.values())

    @property
    def own_finder(self) -> Finder | None:
        """The one that gives the graph of a user's pairs."""
        return next(iter(self.finders.values()))


AUTO = "auto"
METHODS = {
    "ilcm": MethodEntry(
        "ILCM",
        "wscrl.methods.ilcm:Ilcm",
        IlcmSpec,
        {"ilcm-e": "enco", "ilcm-h": "heuristic"},
        views="traversals",
    ),
    "dvae": MethodEntry(
        "dVAE",
        "wscrl.methods.dvae:Dvae",
        IlcmSpec,
        {"dvae": "empty", "dvae-e": "enco"},
        views="traversals",
    ),
    "beta-vae": MethodEntry("β-VAE", "wscrl.methods.beta_vae:BetaVae", VaeSpec, {"beta-vae": None}),
    "slot-attention": MethodEntry(
        "Slot attention",
        "wscrl.methods.slot_attention:SlotAutoencoder",
        SlotSpec,
        {"slot-attention": None},
        needs_pixels=True,
        views="slots",
    ),
    "elcm": MethodEntry("ELCM", "wscrl.methods.elcm.model:Elcm", ElcmSpec, {"elcm": "explicit"}),
    "elcm-plus": MethodEntry(
        "ELCM-plus",
        "wscrl.methods.elcm.model:Elcm",
        ElcmSpec,
        {"elcm-plus": "explicit"},
        changes={"solved_encoder": True},
    ),
    "ilcm-plus": MethodEntry(
        "ILCM-plus",
        "wscrl.methods.paired.ilcm_plus.model:IlcmPlus",
        PlusSpec,
        {"ilcm-plus": "paired"},
        needs_features=True,
    ),
    "pair-lines": MethodEntry(
        "Pair lines",
        "wscrl.methods.paired.ilcm_plus.pair_lines:PairLines",
        MethodSpec,
        {"pair-lines": "paired"},
        trained=False,
        needs_features=True,
    ),
    "pair-shifts": MethodEntry(
        "Pair shifts",
        "wscrl.methods.paired.shifts.model:PairShifts",
        ShiftsSpec,
        {"pair-shifts": "paired"},
        trained=False,
        needs_features=True,
    ),
    "rare-changes": MethodEntry(
        "Rare changes",
        "wscrl.methods.paired.rare_changes.model:RareChanges",
        MethodSpec,
        {"rare-changes": "paired"},
        trained=False,
        needs_features=True,
    ),
    "mean-shifts": MethodEntry(
        "Mean shifts",
        "wscrl.methods.unpaired.mean_shifts.model:MeanShifts",
        MethodSpec,
        {"mean-shifts": None},
        trained=False,
        kinds=("environments",),
    ),
    "invariant-noise": MethodEntry(
        "Invariant noise",
        "wscrl.methods.unpaired.invariance.model:InvariantNoise",
        InvariantSpec,
        {"invariant-noise": None},
        kinds=("environments",),
    ),
    "score-differences": MethodEntry(
        "Score differences",
        "wscrl.methods.unpaired.score_differences:ScoreDifferences",
        MethodSpec,
        {"score-differences": None},
        trained=False,
        kinds=("environments",),
    ),
    "contrastive": MethodEntry(
        "Contrastive",
        "wscrl.methods.unpaired.contrastive:Contrastive",
        ContrastiveSpec,
        {"contrastive": None},
        kinds=("environments",),
    ),
    "innovations": MethodEntry(
        "Innovations",
        "wscrl.methods.sequential.innovations.model:Innovations",
        MethodSpec,
        {"innovations": None},
        trained=False,
        kinds=("series",),
    ),
    "next-step": MethodEntry(
        "Next step",
        "wscrl.methods.sequential.next_step:NextStep",
        NextStepSpec,
        {"next-step": None},
        kinds=("series",),
    ),
    "time-flow": MethodEntry(
        "Time flow",
        "wscrl.methods.sequential.time_flow:TimeFlow",
        TimeFlowSpec,
        {"time-flow": None},
        kinds=("series",),
    ),
    "biscuit": MethodEntry(
        "BISCUIT",
        "wscrl.methods.sequential.biscuit:Biscuit",
        BiscuitSpec,
        {"biscuit": None},
        kinds=("series",),
    ),
    "tdrl": MethodEntry(
        "TDRL", "wscrl.methods.sequential.tdrl:Tdrl", TdrlSpec, {"tdrl": None}, kinds=("series",)
    ),
    AUTO: MethodEntry(
        "Auto",
        "wscrl.estimator.fitting:fit",
        AutoSpec,
        {AUTO: "explicit"},
        trained=False,
        kinds=("pairs", "environments", "series"),
        candidates=(
            *("pair-shifts", "pair-lines", "rare-changes", "ilcm-plus"),
            *("mean-shifts", "invariant-noise"),
            *("innovations", "next-step", "time-flow"),
        ),
    ),
    "raw": MethodEntry(
        "Raw observations", "wscrl.methods.raw:Raw", MethodSpec, {"raw": None}, trained=False
    ),
    "true-noise": MethodEntry(
        "True noise",
        "wscrl.pipeline.stages.score:true_noise",
        MethodSpec,
        {"true-noise": None},
        trained=False,
        reads_truth=True,
    ),
    "floors": MethodEntry(
        "Floors",
        "wscrl.pipeline.stages.floors:floors",
        MethodSpec,
        {"floors": None},
        trained=False,
        kinds=("environments",),
        reads_truth=True,
    ),
    "series-floors": MethodEntry(
        "Floors of series",
        "wscrl.pipeline.stages.series_floors:floors",
        MethodSpec,
        {"series-floors": None},
        trained=False,
        kinds=("series",),
        reads_truth=True,
    ),
    "real-floors": MethodEntry(
        "Floors by rank",
        "wscrl.pipeline.stages.real_floors:floors",
        MethodSpec,
        {"real-floors": None},
        trained=False,
        kinds=("environments",),
        reads_truth=True,
    ),
}


def _variant(of: str, name: str, title: str, finder: Finder, **changes: Any) -> MethodEntry:
    return replace(
        METHODS[of], title=title, finders={name: finder}, views=None, variant_of=of, changes=changes
    )


ABLATIONS = {
    name: _variant("ilcm-plus", name, title, "paired", without=[ingredient])
    for ingredient, title in {
        "lines": "Without the start from lines",
        "networks": "Without any network: the lines alone",
        "curves": "Without curves for the targets",
        "prices": "With even prices",
        "solving": "Without solving for the variables",
    }.items()
    for name in [f"ilcm-plus-no-{ingredient}"]
} | {
    "ilcm-plus-enco": _variant(
        "ilcm-plus", "ilcm-plus-enco", "With ENCO as the graph finder", "enco"
    )
}
# ILCM with one departure undone. Each runs where an experiment's `per_method` says how.
DEPARTURE_ABLATIONS = {
    name: _variant("ilcm", name, title, "enco")
    for name, title in {
        "ilcm-no-isomap": "No Isomap start",
        "ilcm-no-reducer": "No reducing β-VAE",
        "ilcm-no-isomap-or-reducer": "Neither of those",
        "ilcm-paper-weights": "The paper's loss weights",
        "ilcm-all-targets": "All targets in the loss",
        "ilcm-paper-networks": "The paper's networks",
        "ilcm-longer": "Longer training",
        "ilcm-pixels": "Convolutions on pixels",
        "ilcm-frozen": "One more departure: a frozen intervention encoder",
    }.items()
}
METHODS |= ABLATIONS | DEPARTURE_ABLATIONS


def model_of(reported: str) -> str:
    """The method that is fitted for a reported name, such as ilcm for ilcm-h."""
    return next(name for name, entry in METHODS.items() if reported in (name, *entry.finders))
