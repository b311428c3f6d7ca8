"""Runs of a linear chain a → b → c, and sensors that read it."""

import numpy as np
import pandas as pd

CHAIN = {("a", "b"), ("b", "c")}
# Each run's target and its new mean.
ONE_EACH = {"plain": None, "a": (0, 2), "b": (1, 2), "c": (2, 2)}


def runs_of(runs=ONE_EACH, kind="hard", rows=(), each=1000, size=1, seed=200):
    """A "hard" or "constant" intervention cuts the causes. A "soft" one shifts the noise, by `size`
    times the mean, and a "fresh" one draws it anew. The noise is the same for all kinds.
    """
    rng, parts = np.random.default_rng(seed), []
    for name, change in runs.items():
        target, mean = change or (None, 0)
        noise, new = rng.normal(size=(2, dict(rows).get(name, each), 3))
        z = noise.copy()
        for j in range(3):
            causes = 0.8 * z[:, j - 1] if j else 0
            z[:, j] += causes
            if j == target:
                z[:, j] = {
                    "hard": mean + 0.5 * new[:, j],
                    "constant": mean,
                    "soft": z[:, j] + size * mean,
                    "fresh": causes + new[:, j],
                }[kind]
        parts.append(pd.DataFrame(z, columns=[*"abc"]).assign(run=name))
    return pd.concat(parts, ignore_index=True)


def sensors_of(runs, noise=0.01, seed=200):
    rng = np.random.default_rng(seed)
    x = runs[[*"abc"]].to_numpy() @ rng.normal(size=(3, 6))
    errors = np.random.default_rng(int(abs(x.sum()) * 1000)).normal(size=x.shape)
    return pd.DataFrame(x + noise * errors).add_prefix("s").assign(run=runs["run"])
