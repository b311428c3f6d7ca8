"""Time and memory of `wscrl fit` on a CSV log of 100,000 rows, and on one of a million.

python benchmarks/long_logs.py
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SENSORS = 50
VARIABLES = 6
SIZES = (100_000, 1_000_000)


def write_log(path: Path, rows: int) -> None:
    """A chain with lags of 1 to 5, in which each label shifts one variable."""
    rng = np.random.default_rng(0)
    label = rng.integers(2 * VARIABLES, size=rows)
    z = np.zeros((rows, VARIABLES))
    for j in range(VARIABLES):
        drive = 0.3 * rng.standard_normal(rows) + (label == j) + 0.4 * np.roll(z[:, j - 1], j)
        z[:, j] = lfilter([1], [1, -0.5], drive)
    x = z @ rng.standard_normal((VARIABLES, SENSORS)) + 0.1 * rng.standard_normal((rows, SENSORS))
    log = pd.DataFrame(x.round(4)).add_prefix("sensor_")
    log.insert(0, "time", pd.date_range("2024-01-01", periods=rows, freq="s"))
    log.insert(1, "action", np.array([*"ABCDEF", *[""] * VARIABLES])[label])
    log.to_csv(path, index=False)


def fit(log: Path, model: Path) -> tuple[float, float, dict]:
    """CPU seconds, peak gigabytes, and what it printed."""
    flags = ["--time", "time", "--action", "action", "--out", str(model), "--json"]
    command = [sys.executable, "-m", "wscrl", "fit", str(log), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, json.loads(output)


if __name__ == "__main__":
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_log, log := Path(folder, "log.csv"), rows).result()
            seconds, gigabytes, result = fit(log, Path(folder, f"model-{rows}"))
            times.append(seconds)
            lags = sorted(edge["lag"] for edge in result["edges"])
            print(
                f"{rows:,} rows: {seconds:.0f} CPU s, {gigabytes:.1f} GB, {result['latents']} "
                f"variables, lags {lags}, {len(result['warnings'])} warning(s)",
                flush=True,
            )
    print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long.")
