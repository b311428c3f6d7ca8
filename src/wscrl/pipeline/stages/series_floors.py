"""What a fit to a series is held against: four floors, a supervised line and the empty graph.

All are told the number of variables.
"""

from collections.abc import Iterator
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

from wscrl.arrays import Adjacency, Floats
from wscrl.data.features import Features
from wscrl.evaluation.metrics.matching import matched_r2, mcc
from wscrl.io.store.shards import Arrays

MOST_ROWS = 30_000  # Each floor is a linear fit, which more would only slow down.
VAR_LAGS = 5  # Or as many as the episodes have.


def floors(train: Arrays, test: Arrays, true: Adjacency) -> Iterator[dict[str, Any]]:
    episode = train["episode"][:MOST_ROWS]
    features = Features(train["x"].shape[1:])
    features.fit(train["x"][:MOST_ROWS])
    x, raw = (features.encode(each["x"][:MOST_ROWS]).double().numpy() for each in (train, test))
    pca = PCA(len(true), random_state=0).fit(x)
    components, held_out = pca.transform(x), pca.transform(raw)
    codes = {"raw": raw, "pca": held_out}
    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # It cannot converge on Gaussian sources.
        for method, rows in {
            "fastica": components,
            "var-ica": _residuals(components, episode),
        }.items():
            codes[method] = FastICA(random_state=0).fit(rows).transform(held_out)
    codes["supervised"] = LinearRegression().fit(x, train["z"][:MOST_ROWS]).predict(raw)
    factors = test["z"][:MOST_ROWS]
    for method, z in codes.items():
        yield {"method": method, "mcc": mcc(z, factors), "r2": matched_r2(z, factors)}
    yield {"method": "empty", "shd": int(true.sum())}


def _residuals(x: Floats, episode: Any) -> Floats:
    """Of a vector autoregression."""
    lags = min(VAR_LAGS, np.bincount(episode).max() - 1)
    rows = lags + np.flatnonzero(episode[lags:] == episode[:-lags])
    past = np.concatenate([x[rows - lag] for lag in range(1, lags + 1)], axis=1)
    return x[rows] - LinearRegression().fit(past, x[rows]).predict(past)
