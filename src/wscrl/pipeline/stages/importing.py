"""A user's pairs as the splits of a dataset, with whatever truth they have."""

from pathlib import Path

import networkx as nx
import numpy as np

from wscrl.config.datasets import FilesSpec
from wscrl.config.own import check_sizes
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.graphs import cycle_in
from wscrl.io.pair_files import checked, read_pairs
from wscrl.io.selection import Selection
from wscrl.io.store.shards import Arrays, Stored
from wscrl.progress import logger

PER_PAIR = ("z", "z_after", "target")
# For validation, and as many again for the test.
HELD_OUT_SHARE = 0.15
# The size of the paper's held-out splits.
MOST_HELD_OUT = 10_000


def imported(spec: FilesSpec) -> Stored:
    data = read_pairs(
        [*map(Path, spec.files)],
        (*PER_PAIR, "adjacency", "variables", "splits"),
        selection=Selection(spec.columns, spec.ignore, spec.drop_incomplete),
    )
    for warning in data.warnings:
        logger.warning(f"Warning: {warning}")
    features = Features(data.x.shape[1:])
    extras = data.extras
    n = spec.variables
    check_sizes(len(data.x), features.width, n)
    _check_truth(extras, len(data.x), n, spec.files[0])
    if "splits" in extras:
        order = np.arange(len(data.x))
        ends = np.cumsum(extras["splits"])[:2].tolist()
    else:
        held = min(MOST_HELD_OUT, round(HELD_OUT_SHARE * len(data.x)))
        order = np.random.default_rng(spec.seed).permutation(len(data.x))
        ends = [-2 * held, -held]
    splits = {}
    for split, rows in zip(("train", "validation", "test"), np.split(order, ends), strict=True):
        if split == "train":
            features.fit(data.x[rows])
        halves = {"x": data.x, "x_after": data.x_after}
        splits[split] = (
            {key: features.encode(half[rows]).numpy() for key, half in halves.items()},
            {key: extras[key][rows] for key in PER_PAIR if key in extras},
        )
    names = extras.get("variables", [f"z{i}" for i in range(n)])
    adjacency = (extras["adjacency"] != 0).astype(int).tolist() if "adjacency" in extras else None
    return splits, {"variables": [*map(str, names)], "adjacency": adjacency}


def _check_truth(extras: Arrays, pairs: int, n: int, file: str) -> None:
    shapes = dict.fromkeys(("z", "z_after"), (pairs, n)) | {"adjacency": (n, n)}
    for key, shape in (shapes | {"target": (pairs,), "variables": (n,), "splits": (3,)}).items():
        if key in extras and extras[key].shape != shape:
            raise InputError(f"{file}: {key} has the shape {extras[key].shape}, not {shape}.")
        if key in extras and key in shapes:
            checked(extras[key], f"{file}: {key}")
    if "target" in extras:
        if not np.isin(extras["target"], np.arange(n + 1)).all():
            raise InputError(f"{file}: target must be 0 for none, or from 1 to {n}.")
        extras["target"] = extras["target"].astype(np.int64)
    if "adjacency" in extras and (cycle := cycle_in(nx.DiGraph(extras["adjacency"]))):
        raise InputError(f"{file}: adjacency has the cycle {cycle}.")
    if (sizes := extras.get("splits")) is not None and (
        sizes.dtype.kind not in "iu" or sizes.sum() != pairs or sizes.min() < 30
    ):
        raise InputError(f"{file}: splits must be three counts from 30 up that sum to {pairs}.")
