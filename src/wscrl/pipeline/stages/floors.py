"""The trivial scores that a method for environments should beat."""

from collections.abc import Iterator
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

from wscrl.arrays import Adjacency, Floats
from wscrl.data.features import Features
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import mcc
from wscrl.io.store.shards import Arrays

# Each floor is a linear fit, which more rows would only slow down.
MOST_ROWS = 20_000


def floors(train: Arrays, test: Arrays, true: Adjacency) -> Iterator[dict[str, Any]]:
    """FastICA sees all environments. The supervised fit sees the reference's true variables."""
    x = train["x"]
    pooled = np.random.default_rng(0).permutation(len(x))[:MOST_ROWS]
    reference = np.flatnonzero(train["environment"] == 0)[:MOST_ROWS]
    features = Features(x.shape[1:])
    features.fit(x[pooled])

    def encoded(observations: Floats) -> Floats:
        return features.encode(observations).double().numpy()

    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # It cannot converge on Gaussian sources.
        ica = FastICA(len(true), random_state=0).fit(encoded(x[pooled]))
    regression = LinearRegression().fit(encoded(x[reference]), train["z_reference"][:MOST_ROWS])
    raw = encoded(test["x"])
    codes = {"raw": raw, "fastica": ica.transform(raw), "supervised": regression.predict(raw)}
    for method, z in codes.items():
        yield {"method": method, "mcc": mcc(z, test["z"])}
    empty = np.zeros_like(true)
    yield {"method": "empty", "shd": shd(true, empty), "sid": sid(true, empty)}
