"""Settings of the graph finders and the metrics."""

from typing import Literal, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from wscrl.config.base import Distinct, Spec
from wscrl.config.methods import Activation, Initialisation, Mask, Search


class EncoSpec(Spec):
    """ENCO for continuous variables."""

    epochs: PositiveInt = 30
    """Rounds of fitting first the conditionals, then the graph."""
    settling_epochs: NonNegativeInt = 0
    """Go on until no edge's probability has moved for so many rounds. With 0, stop at `epochs`."""
    most_epochs: PositiveInt = 150
    """Stop there, even if some edge has not settled."""
    model_steps: PositiveInt = 1000
    """Steps per round on the conditionals."""
    graph_steps: PositiveInt = 100
    """Steps per round on the edge and orientation logits."""
    model_batch_size: PositiveInt = 128
    """Pre-intervention samples per step on the conditionals."""
    graph_batch_size: PositiveInt = 128
    """Post-intervention samples per step on the graph."""
    graphs: int = Field(100, ge=2)
    """Graphs sampled per step."""
    sparsity: NonNegativeFloat = 0.01
    """The gain in log-likelihood that an edge must bring."""
    hidden: tuple[PositiveInt, ...] = Field((64, 64), min_length=1)
    """Widths of each conditional's hidden layers."""
    activation: Activation = "relu"
    """Nonlinearity of the conditionals."""
    model_learning_rate: PositiveFloat = 2e-3
    """Adam's rate for the conditionals."""
    edge_learning_rate: PositiveFloat = 5e-3
    """Adam's rate for the edge logits."""
    orientation_learning_rate: PositiveFloat = 1e-2
    """Adam's rate for the orientation logits."""
    pretraining_epochs: NonNegativeInt = 0
    """Rounds of fitting only the conditionals, before the others."""
    initialisation: Initialisation = "torch"
    """Start hidden layers at He's scale, or at torch's smaller default."""


# The schedule in the authors' release. The supplement gives none.
RELEASED_ENCO = EncoSpec(
    pretraining_epochs=10,
    epochs=40,
    model_steps=20,
    model_batch_size=512,
    graph_steps=40,
    graph_batch_size=256,
    activation="silu",
    initialisation="he",
)


class HeuristicSpec(Spec):
    """The graph finder of ILCM-H (C.5)."""

    min_paternity: PositiveFloat = 0.05
    """The threshold p_min of Eq. 24."""
    mask: Mask = "shuffle"
    """Make a variable uninformative by shuffling it, or by holding it at its median (C.5)."""


class DcdiSpec(Spec):
    """DCDI with Gaussian conditionals."""

    rounds: PositiveInt = 30
    """The most updates of the augmented Lagrangian."""
    steps: PositiveInt = 500
    """Gradient steps per round."""
    batch_size: PositiveInt = 256
    """Samples per step."""
    learning_rate: PositiveFloat = 5e-3
    """Adam's rate."""
    sparsity: NonNegativeFloat = 0.01
    """The gain in log-likelihood that an edge must bring."""
    hidden: tuple[PositiveInt, ...] = Field((16, 16), min_length=1)
    """Widths of each conditional's hidden layers."""


class SearchSpec(Spec):
    """ELCM's graph searches on given variables."""

    steps: PositiveInt = 5000
    """Gradient steps."""
    batch_size: PositiveInt = 128
    """Pairs per step."""
    learning_rate: PositiveFloat = 0.02
    """Adam's rate at the start of its cosine schedule."""
    thickness: PositiveFloat = 0.2
    """How far the noise of a standardised variable may drift within a pair."""
    edge_penalty: NonNegativeFloat = 0.02
    """The price of an edge, in nats per pair."""
    hidden: tuple[PositiveInt, ...] = Field((16, 16), min_length=1)
    """Widths of each mechanism's hidden layers."""


FinderName = Literal["enco", "heuristic", "paired", "gies", "dcdi", Search]


class Discovery(Spec):
    """The comparison of graph finders on Causal3DIdent, which also gives ENCO's settings."""

    finders: Distinct[FinderName] = get_args(FinderName)
    """The finders of `table_discovery`."""
    dcdi: DcdiSpec = DcdiSpec()
    search: SearchSpec = SearchSpec()


MOST_EXACT_VARIABLES = 20


class DciSpec(Spec):
    """The DCI scores."""

    fit_samples: int = Field(8000, ge=50)
    """The most test samples that the trees are fitted on; the rest are held out."""
    binned: bool = False
    """Let the trees split at only 256 values of each code. Above 20 variables they always do."""
