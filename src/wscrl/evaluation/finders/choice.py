"""From the name of a method's graph finder to its graph."""

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import EncoSpec
from wscrl.evaluation.finders import enco, paired
from wscrl.methods.base import Method


def graph_of_codes(
    finder: str | None,
    z: Tensor,
    z_after: Tensor,
    target: Tensor | None,
    spec: EncoSpec | None,
    seed: int,
) -> Adjacency:
    """Over the columns of z (pairs, n). `spec` is for ENCO alone."""
    if finder in (None, "empty"):
        return np.zeros((z.shape[1],) * 2, dtype=bool)
    if finder == "paired" and target is not None:
        return paired.find_graph(z, z_after, target)
    if finder == "enco" and target is not None and spec:
        with torch.enable_grad():
            return enco.find_graph(z, z_after, target, spec, seed)
    raise ValueError(f"The finder {finder} needs more than these codes.")


def graph_of_model(model: Method) -> Adjacency:
    """The finder "explicit": the graph that ELCM has learned."""
    return model.get_buffer("graph")[0, 0].bool().numpy()
