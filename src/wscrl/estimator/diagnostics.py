"""What can be said of a fitted model without any truth."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.data.features import Features
from wscrl.data.objects import Objects
from wscrl.estimator.checks import DOUBT
from wscrl.methods.base import Method

LOADING_SAMPLES = 200  # At which the decoder's slopes are averaged.


class Confidence(NamedTuple):
    """In the estimated number of variables."""

    level: Literal["sure", "fairly sure", "unsure"]
    reason: str


@dataclass(frozen=True)
class Diagnostics:
    """Measured on the held-out data; None or empty where the method or the data cannot tell.

    Attributes:
        reconstruction_error: The share of the features' variance that decoding misses.
        edges: For each edge that is there or may be: cause, effect, size, chance, p-value and
            of a series its lag.
        target_shares: Of pairs: of no intervention, then of each variable.
        single_share: Of the pairs in which at most one mechanism's noise changes clearly.
        variables: Of pairs: each one's noise, its clear held-out moves, their p-value and whether
            it is discrete.
        environments: Each one's title, rows, targets and their change. The reference is first.
        crosstalk: How far other environments move each variable, beside its own.
        agreement: Of each variable's codes from fits to two halves of the data. Networks have none.
        actions: Of a series: each label's or set-point's title, delay and targets.
        trace: Of a series: a stretch of its variables, and of its actions, for the page.
        notes: What was done to the data, and is no warning.
    """

    reconstruction_error: float | None
    edges: list[dict[str, Any]] = field(default_factory=list)
    target_shares: list[float] | None = None
    single_share: float | None = None
    variables: list[dict[str, Any]] = field(default_factory=list)
    environments: list[dict[str, Any]] = field(default_factory=list)
    crosstalk: list[float] = field(default_factory=list)
    agreement: list[float] = field(default_factory=list)
    actions: list[dict[str, Any]] = field(default_factory=list)
    trace: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@torch.no_grad()
def reconstruction_error(model: Method, x: Tensor) -> float | None:
    if (decoded := model.observe(model.represent(x)[..., 0])) is None:
        return None
    return float((decoded - x).square().mean() / x.var(dim=0).mean())


def edge_records(
    graph: Adjacency, effects: Floats, chances: Floats, p_values: Floats
) -> list[dict[str, Any]]:
    """For `Diagnostics.edges`. The matrices are (causes, effects)."""
    tables = {"effect": effects, "chance": chances, "p_value": p_values}
    return [
        {"source": i, "target": j} | {key: float(table[i, j]) for key, table in tables.items()}
        for i, j in np.argwhere(graph | (chances > DOUBT)).tolist()
    ]


def environment_records(
    titles: list[str], rows: Integers, targets: Adjacency, changes: Floats
) -> list[dict[str, Any]]:
    """For `Diagnostics.environments`."""
    return [
        {
            "title": title,
            "rows": int(rows[e]),
            "targets": np.flatnonzero(targets[e]).tolist(),
            "change": float(changes[e]),
        }
        for e, title in enumerate(titles)
    ]


@torch.no_grad()
def loadings_of(model: Method, features: Features | Objects, x: Tensor) -> Floats:
    """How far each feature or pixel moves with each variable alone, shape (variables, ...).

    A feature's unit is its deviation. Without a decoder, it is the linear regression's.
    """

    def decoded(z: Tensor) -> Floats:
        return features.decode(cast(Tensor, model.observe(z)))

    z = model.represent(x)[..., 0]
    if model.observe(z[:2]) is None:
        slopes = (z - z.mean(dim=0)).pinverse() @ x * z.std(dim=0)[:, None]
        effects = np.abs(features.decode(slopes) - features.decode(0 * slopes))
    else:
        near = z[:LOADING_SAMPLES]
        steps = torch.diag(z.std(dim=0) / 2)
        changes = (decoded(near + step) - decoded(near - step) for step in steps)
        effects = np.stack([np.abs(change).mean(axis=0) for change in changes])
    return effects / features.scale.view(features.shape).numpy()
