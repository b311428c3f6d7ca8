"""Small logs whose truth is known, written without the package's own simulators."""

import numpy as np
import pandas as pd

NAMES = ["a", "b", "c"]
EDGES = {("a", "b"): 0, ("b", "c"): 3, ("c", "a"): 1}


def machine(rows=3000, seed=0, edges=EDGES, acted=NAMES, delay=0, shifts=None):
    """The log, with a label that redraws a variable `delay` rows later, and the variables."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["", "", *(f"reset {name}" for name in acted)], rows)
    z = pd.DataFrame(0.0, range(rows), NAMES).to_numpy().copy()
    for t in range(max([1, delay, *edges.values()]), rows):
        for j, name in enumerate(NAMES):
            z[t, j] = 0.5 * z[t - 1, j] + 0.3 * rng.standard_normal()
            z[t, j] += 0 if shifts is None else shifts[t, j]
            for (cause, effect), lag in edges.items():
                z[t, j] += 0.5 * z[t - lag, NAMES.index(cause)] * (effect == name)
            if labels[t - delay] == f"reset {name}":
                z[t, j] = rng.standard_normal()
    x = z @ rng.standard_normal((3, 6)) + 0.02 * rng.standard_normal((rows, 6))
    log = pd.DataFrame(x.round(4), columns=[f"s{i}" for i in range(6)])
    log.insert(0, "time", pd.date_range("2024-03-01 23:00", periods=rows, freq="10s"))
    log.insert(1, "did", labels)
    return log, pd.DataFrame(z, columns=NAMES)
