"""What a fit to real measurements is held against: three floors, a ceiling and the empty graph.

Scores are Spearman's, since a real variable is known only up to a monotone curve. Every choice is
made with the test rows' truth, in the reference's favour.
"""

from collections.abc import Iterator
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
from scipy.stats import rankdata
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from wscrl.arrays import Adjacency, Floats
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import correlations_of, mcc
from wscrl.io.store.shards import Arrays

# These two bound the time on pictures. No table of sensors has more columns.
MOST_ROWS = 20_000
MOST_COMPONENTS = 200
# A variable may fill several directions, so FastICA also gets more components than there are.
COMPONENTS_PER_VARIABLE = 1, 2, 4
PENALTIES = np.logspace(-3, 6, 10)


def floors(train: Arrays, test: Arrays, true: Adjacency) -> Iterator[dict[str, Any]]:
    """PCA and FastICA see both halves of the pairs, or all environments."""
    pooled = np.concatenate([train[key] for key in ("x", "x_after") if key in train])
    pooled = pooled[np.random.default_rng(0).permutation(len(pooled))[:MOST_ROWS]]
    is_image = pooled.ndim > 2
    mean = pooled.mean(axis=0)
    scale = 255 if is_image else np.where(np.ptp(pooled, axis=0) > 0, pooled.std(axis=0), 1)

    def scaled(x: Floats) -> Floats:
        flat = ((x - mean) / scale).reshape(len(x), -1)
        return flat.astype(np.float32) if is_image else flat

    rows = scaled(pooled)
    pca = PCA(min(MOST_COMPONENTS, *rows.shape), random_state=0).fit(rows)
    components = pca.transform(rows).astype(float)
    raw = scaled(test["x"])
    held_out = pca.transform(raw).astype(float)
    truth = rankdata(test["z"], axis=0)

    def score(codes: Floats) -> float:
        return mcc(rankdata(codes, axis=0), truth)

    yield {"method": "raw", "mcc": score(raw)}
    yield {"method": "pca", "mcc": score(held_out)}
    counts = {min(k * len(true), components.shape[1]) for k in COMPONENTS_PER_VARIABLE}
    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # It cannot converge on Gaussian sources.
        icas = [FastICA(count, random_state=0).fit(components) for count in counts]
    yield {"method": "fastica", "mcc": max(score(ica.transform(held_out)) for ica in icas)}
    x, z = _labelled(train)
    ceiling = _ceiling(pca.transform(scaled(x)).astype(float), z, held_out, truth)
    yield {"method": "supervised", "mcc": ceiling}
    empty = np.zeros_like(true)
    yield {"method": "empty", "shd": shd(true, empty), "sid": sid(true, empty)}


def _labelled(train: Arrays) -> tuple[Floats, Floats]:
    """Without a planted graph, only the reference's variables are stored."""
    if "z" in train:
        return train["x"][:MOST_ROWS], train["z"][:MOST_ROWS]
    return train["x"][train["environment"] == 0][:MOST_ROWS], train["z_reference"][:MOST_ROWS]


def _ceiling(x: Floats, z: Floats, test_x: Floats, test_ranks: Floats) -> float:
    """A ridge regression onto each variable's ranks, with the penalty that suits it best."""
    ranks = rankdata(z, axis=0)
    predictions = (Ridge(penalty).fit(x, ranks).predict(test_x) for penalty in PENALTIES)
    scores = [
        correlations_of(rankdata(each, axis=0), test_ranks).diagonal() for each in predictions
    ]
    return float(np.max(scores, axis=0).mean())
