"""A dataset's ground truth. Nothing that learns or selects may import this module."""

import numpy as np

from wscrl.arrays import Adjacency
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Arrays, read_shards


def read_truth(manifest: Record, split: str) -> Arrays:
    """`z` and `z_after`, each (pairs, n), and `target`, (pairs,)."""
    return read_shards(manifest, manifest.content["splits"][split]["truth"])


def true_graph(manifest: Record) -> Adjacency:
    return np.array(manifest.content["adjacency"], dtype=bool)
