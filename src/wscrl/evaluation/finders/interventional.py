"""GIES, DCDI and ENCO on observed variables, with one answer in any order of the table."""

import gies
import numpy as np
import torch

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.evaluation import DcdiSpec, EncoSpec
from wscrl.evaluation.finders import dcdi, enco
from wscrl.graphs import with_cycles_undecided


def find_graph(
    method: str,
    x: Floats,
    environment: Integers,
    hit: Adjacency,
    order: Integers,
    settings: tuple[EncoSpec, DcdiSpec],
    seed: int,
) -> Adjacency:
    """An undirected edge is set in both directions.

    Args:
        hit: The targets, shape (environments, variables).
        order: The columns in an order that the data decide, since these finders feel it.
    """
    reference = x[environment == 0][:, order]
    x, hit = x[:, order], hit[:, order]
    x = (x - reference.mean(axis=0)) / reference.std(axis=0)
    # Rounded, or another unit's rounding errors would grow into another search.
    x = (x * np.where((x**3).mean(axis=0) < 0, -1, 1)).round(4)
    rows = np.lexsort(x.T)
    found = _find_in_order(method, x[rows], environment[rows], hit, settings, seed)
    return with_cycles_undecided(found)[np.ix_(order.argsort(), order.argsort())]


def _find_in_order(
    method: str,
    x: Floats,
    environment: Integers,
    hit: Adjacency,
    settings: tuple[EncoSpec, DcdiSpec],
    seed: int,
) -> Adjacency:
    if method == "gies":
        regimes = [x[environment == e] for e in range(len(hit))]
        # Its score has no intercepts.
        regimes = [each - each.mean(axis=0) for each in regimes]
        return gies.fit_bic(regimes, [np.flatnonzero(row).tolist() for row in hit])[0] != 0
    samples = torch.from_numpy(x).float()
    hits = torch.from_numpy(hit[environment])
    if method == "dcdi":
        return dcdi.find_given(samples, hits, settings[1], seed)
    changed = hits.any(dim=1)
    return enco.find_given(samples[~changed], samples[changed], hits[changed], settings[0], seed)
