"""What can be said of a fitted model without any truth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Adjacency, Floats
from wscrl.data.features import Features
from wscrl.data.objects import Objects
from wscrl.estimator.checks import DOUBT
from wscrl.estimator.kinds.pairs.checks import Findings
from wscrl.estimator.scm import LatentScm
from wscrl.methods.base import Method

DRIVEN_SAMPLES = 200
# In deviations of a mechanism's noise, and as a share of the largest change.
CHANGED, SECOND_SHARE = 0.5, 0.5
MIN_SINGLE = 0.5
MIN_MARK = 0.03


@dataclass(frozen=True)
class Diagnostics:
    """Measured on the validation pairs; None where the method cannot tell.

    Attributes:
        target_shares: Of no intervention, then of each variable.
        reconstruction_error: The share of the features' variance that decoding misses.
        single_share: Of the pairs in which at most one mechanism's noise changes clearly.
        edges: For each edge that is there or may be: cause, effect, size, chance and p-value.
        variables: For each one its noise, its clear held-out moves, their p-value and whether it
            is discrete.
        environments: Of unpaired data: each one's title, rows, targets, and the size of the change
            in those and in the rest. The reference is first.
        unidentified: What those environments cannot show.
        crosstalk: Of unpaired data: how far other environments move each variable, beside its own.
    """

    target_shares: list[float] | None
    reconstruction_error: float | None
    single_share: float | None
    warnings: list[str]
    edges: list[dict[str, Any]] = field(default_factory=list)
    variables: list[dict[str, Any]] = field(default_factory=list)
    environments: list[dict[str, Any]] = field(default_factory=list)
    unidentified: list[str] = field(default_factory=list)
    crosstalk: list[float] = field(default_factory=list)


@torch.no_grad()
def swap_warnings(model: Method, pair: Tensor) -> list[str]:
    """Before, pairs look alike whatever their target. After, each target has left its mark."""
    if (target := model.infer_targets(pair[0], pair[1])) is None:
        return []
    z, marks = torch.stack([model.represent(half)[..., 0] for half in pair]).double(), []
    groups = [
        target == each for each in target.unique() if (target == each).sum() > 10 * z.shape[2]
    ]
    for half in z:
        ridge = 1e-6 * torch.diag(half.var(dim=0))
        within = sum(rows.sum() * (half[rows].T.cov() + ridge).logdet() for rows in groups)
        marks.append((half.T.cov() + ridge).logdet() - within / sum(map(torch.sum, groups), 1e-9))
    if groups and marks[0] > 2 * marks[1] + MIN_MARK:
        return [
            "The targets show in the first half of the pairs more than in the second. "
            "Are before and after swapped?"
        ]
    return []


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


@torch.no_grad()
def diagnose(
    model: Method, scm: LatentScm, pair: Tensor, found: Findings, graph: Adjacency
) -> Diagnostics:
    """`pair` is the validation split."""
    z, z_after = (model.represent(half)[..., 0] for half in pair)
    largest, second = (scm.abduct(z_after) - scm.abduct(z)).abs().topk(2, dim=1).values.T
    several = (second > CHANGED) & (second > SECOND_SHARE * largest)
    single, warnings, shares = 1 - float(several.float().mean()), [], None
    if single < MIN_SINGLE:
        warnings.append(
            f"Only {single:.1%} of the pairs look like one intervention or none. Several variables "
            "may change at once, the number of latents may be wrong, or training may have failed."
        )
    edges, variables = [], []
    if (target := model.infer_targets(pair[0], pair[1])) is not None and found.edges:
        shares = (target.bincount(minlength=z.shape[1] + 1) / len(z)).tolist()
        tests = found.edges
        edges = edge_records(graph, tests.effects, tests.chances, tests.p_values)
        variables = [
            {
                "noise": float(noise),
                "clear": int(clear),
                "p_value": float(p),
                "discrete": j in found.edges.discrete,
            }
            for j, (noise, clear, p) in enumerate(
                zip(found.noise, found.clear, found.support, strict=True)
            )
        ]
    return Diagnostics(
        shares, reconstruction_error(model, pair[0]), single, warnings, edges, variables
    )


@torch.no_grad()
def drives(model: Method, features: Features | Objects, x: Tensor) -> Floats:
    """How far each feature or pixel moves with each variable alone, shape (variables, ...).

    A feature's unit is its deviation. Without a decoder, it is the linear regression's.
    """
    z = model.represent(x)[..., 0]
    if model.observe(z[:2]) is None:
        slopes = (z - z.mean(dim=0)).pinverse() @ x * z.std(dim=0)[:, None]
        effects = np.abs(features.decode(slopes) - features.decode(0 * slopes))
    else:
        near, steps = z[:DRIVEN_SAMPLES], torch.diag(z.std(dim=0) / 2)
        ends = [[model.observe(near + sign * step) for sign in (1, -1)] for step in steps]
        effects = np.stack(
            [
                np.abs(features.decode(high) - features.decode(low)).mean(axis=0)
                for high, low in ends
                if high is not None and low is not None
            ]
        )
    return effects / features.scale.view(features.shape).numpy()
