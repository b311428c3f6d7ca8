"""`wscrl fit` with default flags on made-up sensors and images, and on a million pairs.

PYTHONPATH=tests python benchmarks/own_data.py [FIRST_SEED [CASE...]]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from systems import System, latents, pictures, sensors

from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import intervention_accuracy, match_latents, mcc


def million(seed: int) -> System:
    rng = np.random.default_rng(seed)
    truth, mixing = latents(rng, 10**6, 8), rng.normal(size=(8, 100))
    halves = (z @ mixing + 0.05 * rng.normal(size=(10**6, 100)) for z in truth[:2])
    return System(*halves, *truth)


CASES = {
    "linear-3": partial(sensors, n=3),
    "linear-6": partial(sensors, n=6),
    "linear-noisier": partial(sensors, noise=0.15),
    "curved-3": partial(sensors, n=3, curved=True),
    "curved-5": partial(sensors, n=5, curved=True),
    "disc": pictures,
    "size": partial(pictures, kind="size"),
    "bars": partial(pictures, kind="bars"),
    "million": million,
}


def measure(system: System, folder: Path) -> str:
    pairs, model, codes = (folder / name for name in ("pairs.npz", "model", "codes.npz"))
    np.savez(pairs, x=system.x, x_after=system.x_after)
    system.x = system.x_after = None  # Or the child would start with their memory.
    wscrl, started = [sys.executable, "-m", "wscrl"], time.monotonic()
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    fit = subprocess.Popen([*wscrl, "fit", pairs, "--out", model, "--json"], **quiet)
    result, usage = json.loads(fit.stdout.read()), os.wait4(fit.pid, 0)[2]
    line = f"{time.monotonic() - started:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} CPU s)"
    subprocess.run([*wscrl, "apply", model, pairs, "--out", codes], check=True)
    z, target, n = np.load(codes)["z"], np.load(codes)["target"], len(system.adjacency)
    line += f", {usage.ru_maxrss / 1024:.0f} MB, {result['latents']} of {n} latents"
    line += f" ({result['sureness'].partition(':')[0]}), MCC {mcc(z, system.z):.3f}"
    line += f", accuracy {intervention_accuracy(target, system.target):.3f}"
    if z.shape[1] == n:
        graph = np.zeros((n, n), dtype=bool)
        for edge in result["edges"]:
            graph[int(edge["source"][1:]), int(edge["target"][1:])] = True
        match = match_latents(np.abs(np.corrcoef(z.T, system.z.T)[:n, n:]))
        line += f", SHD {shd(system.adjacency, graph[np.ix_(match, match)])}"
    return f"{line} of {system.adjacency.sum()} edges, {len(result['warnings'])} warnings"


if __name__ == "__main__":
    first, *chosen = sys.argv[1:] or ["0"]
    for seed, (name, make) in enumerate(CASES.items(), int(first)):
        with tempfile.TemporaryDirectory() as temporary:
            if name in (chosen or CASES):
                print(f"{name}: {measure(make(seed), Path(temporary))}", flush=True)
