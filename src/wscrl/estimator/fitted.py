"""A model of a user's pairs, and its codes for more observations."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.arrays import Floats, Integers
from wscrl.config.methods import MethodSpec
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator.diagnostics import Diagnostics
from wscrl.estimator.scm import LatentScm
from wscrl.io.partners import columns_for
from wscrl.methods.base import Method


@dataclass(frozen=True)
class Fitted:
    """Observations → `features` → `model` → variables, which follow `scm`.

    Attributes:
        white: As in `UserPairs`. Deep images that it reads later are scaled alike.
        losses: Every restart's validation loss, or None where it has none or diverged.
        confidence: Of the number of latents; None if it was given.
        stability: The share of restarts that found each edge, (latents, latents).
        drives: Each variable's effect on each feature or pixel.
    """

    method: str
    spec: MethodSpec
    names: list[str] | None
    white: int | None
    pairs: int
    seed: int
    losses: list[float | None]
    confidence: str | None
    diagnostics: Diagnostics
    features: Features
    model: Method
    scm: LatentScm
    stability: Floats
    drives: Floats

    @property
    def variables(self) -> list[str]:
        return [f"z{i}" for i in range(len(self.stability))]

    @property
    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_weighted_edges_from(self.edges(), weight="stability")
        return graph

    def edges(self) -> list[tuple[str, str, float]]:
        """Cause, effect and stability."""
        found = self.scm.parents.nonzero().tolist()
        return [(f"z{i}", f"z{j}", float(self.stability[i, j])) for i, j in found]


CHUNK = 2000


def matched(fitted: Fitted, x: NDArray[Any], names: list[str] | None, where: object) -> Any:
    """In the model's order of columns. Columns that it never saw are left out."""
    if fitted.names and names:
        x = x[:, columns_for(fitted.names, names, where)]
    if x.shape[1:] != fitted.features.shape:
        raise InputError(
            f"The model reads observations of the shape {fitted.features.shape}, but those of "
            f"{where} have {x.shape[1:]}."
        )
    return x


@torch.no_grad()
def codes_of(fitted: Fitted, x: NDArray[Any], where: object = "x", kept: Any = None) -> Floats:
    """`kept` marks these among the rows of `where`, if they are not all."""
    parts = (fitted.features.encode(x[i : i + CHUNK]) for i in range(0, len(x), CHUNK))
    codes = torch.cat([fitted.model.represent(part)[..., 0] for part in parts]).numpy()
    if len(rows := np.flatnonzero(~np.isfinite(codes).all(axis=1))):
        first = rows[0] if kept is None else np.flatnonzero(kept)[rows[0]]
        raise InputError(
            f"{where}, row {first + 1} (counting from 1) has no finite code: it holds a value of "
            f"{np.abs(x[rows[0]]).max():.3g}, far outside the data that the model was fitted to. "
            "Correct or remove it" + f", and {len(rows) - 1} more" * (len(rows) > 1) + "."
        )
    return codes


@torch.no_grad()
def targets_of(fitted: Fitted, x: NDArray[Any], x_after: NDArray[Any]) -> Integers | None:
    targets: list[int] = []
    for i in range(0, len(x), CHUNK):
        halves = (fitted.features.encode(half[i : i + CHUNK]) for half in (x, x_after))
        if (target := fitted.model.infer_targets(*halves)) is None:
            return None
        targets += target.tolist()
    return np.array(targets)
