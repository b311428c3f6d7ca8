"""Write the simulated log of docs/series.md, its truth and a few gauge readings here."""

import numpy as np
import pandas as pd

ROWS = 6000
NAMES = ["feed", "pressure", "heat"]
ACTIONS = ["refill", "vent", "quench", ""]

rng = np.random.default_rng(100)
action = rng.choice(4, ROWS, p=[0.1, 0.1, 0.1, 0.7])
z = np.zeros((ROWS, 3))
for t in range(3, ROWS):
    row = 0.6 * z[t - 1] + 0.3 * rng.standard_normal(3)
    row[2] += 0.5 * z[t - 3, 1]
    for j in range(3):
        row[j] += 0.6 * row[0] * (j == 1)
        if action[t] == j:
            row[j] = rng.standard_normal()
    z[t] = row

readings = z @ rng.standard_normal((3, 8)) + 0.05 * rng.standard_normal((ROWS, 8))
log = pd.DataFrame(20 + readings, columns=[f"sensor_{i + 1}" for i in range(8)]).round(3)
log.insert(0, "time", pd.date_range("2024-03-01 06:00", periods=ROWS, freq="10s"))
log.insert(1, "operator", np.array(ACTIONS)[action])
is_logged = (log.index < 2500) | (log.index >= 2600)
log[is_logged].to_csv("log.csv", index=False)
pd.DataFrame(z, columns=NAMES)[is_logged].to_csv("truth.csv", index=False)
edges = [("feed", "pressure", 0), ("pressure", "heat", 3)]
pd.DataFrame(edges, columns=["source", "target", "lag"]).to_csv("true_graph.csv", index=False)
gauges = pd.DataFrame(
    z * [2, 0.4, 5] + [12, 3, 60], columns=["feed (l/min)", "pressure (bar)", "heat (°C)"]
)
gauges.round(1).set_index(log["time"])[is_logged][::500].to_csv("gauges.csv")
