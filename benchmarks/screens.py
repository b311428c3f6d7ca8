"""`wscrl fit` on simulated screens of raw counts, with five variables and three edges.

python benchmarks/screens.py recovery   # count and graph, without and with inert guides
python benchmarks/screens.py size       # time and memory at 100,000 cells by 2,000 genes

Settings were chosen on seeds from 100 up, and one after seeing seeds 0 to 4.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from sklearn.decomposition import PCA
from tabulate import tabulate

from wscrl import CausalRepresentation
from wscrl.data.datasets.screen import CONTROL, VARIABLES, SimulatedScreen, simulate_screen
from wscrl.evaluation.metrics.matching import mcc

INERT = 15
# 150 guides that act and 50 that do not, beside the controls.
FULL_SIZE = {"genes": 2000, "guides": 30, "inert": 50, "cells": 450, "controls": 10_000}


def unseen_cells(seed: int, **sizes: int) -> SimulatedScreen:
    """Untouched cells of the same system, from another random stream."""
    return simulate_screen(seed, guides=0, inert=0, draw=1, **sizes)


def scored(
    model: CausalRepresentation, targets: dict[str, int], test: SimulatedScreen
) -> dict[str, Any]:
    names = [str(i) for i in range(VARIABLES)]
    true = nx.relabel_nodes(nx.DiGraph(test.adjacency), str)
    scores = model.evaluate(test.counts, test.z, true)
    right = [
        found == ([scores["matching"][names[targets[guide]]]] if guide in targets else [])
        for guide, found in model.targets_.items()
        if guide != CONTROL
    ]
    return {
        "variables": len(model.graph_),
        "SHD": scores["shd"],
        "MCC": scores["mcc"],
        "guides right": f"{sum(right)} of {len(right)}",
        "warnings": " ".join(check.code for check in model.fitted_.checks),
        "empty graph's SHD": scores["empty_shd"],
    }


def pca_mcc(test: SimulatedScreen) -> float:
    """The floor: as many components of the log-normalised counts as there are variables."""
    counts = test.counts.toarray()
    totals = counts.sum(axis=1, keepdims=True)
    logs = np.log1p(counts / totals * np.median(totals))
    return mcc(PCA(VARIABLES, random_state=0).fit_transform(logs), test.z)


def recovery(seeds: list[int]) -> None:
    rows = []
    for seed in seeds:
        test = unseen_cells(seed)
        floor = {"PCA's MCC": pca_mcc(test)}
        for inert in (0, INERT):
            screen = simulate_screen(seed, inert=inert)
            model = CausalRepresentation().fit(screen.counts, environment=screen.guides)
            rows.append(
                {"seed": seed, "inert": inert} | scored(model, screen.targets, test) | floor
            )
    print(tabulate(rows, "keys", floatfmt=".3f"))


def write_full_size(seed: int, path: Path) -> dict[str, int]:
    screen = simulate_screen(seed, **FULL_SIZE)
    screen.as_anndata().write_h5ad(path)
    return screen.targets


def size(seed: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        data, out = Path(name, "screen.h5ad"), Path(name, "model")
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            targets = pool.submit(write_full_size, seed, data).result()
        start = time.perf_counter()
        command = [sys.executable, "-m", "wscrl", "fit", data, "--environment", "guide"]
        fit = subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(fit.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("The fit failed.")
        test = unseen_cells(seed, genes=FULL_SIZE["genes"])
        result = scored(CausalRepresentation.load(out), targets, test)
    cost = {
        "seconds": round(seconds),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime),
        "peak GB": round(usage.ru_maxrss * 1024 / 1e9, 2),  # Linux counts in KiB.
    }
    print(json.dumps(cost | result | {"PCA's MCC": pca_mcc(test)}, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["recovery", "size"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[5, 6, 7, 8, 9])
    arguments = parser.parse_args()
    logging.getLogger("wscrl").setLevel(logging.ERROR)
    if arguments.what == "recovery":
        recovery(arguments.seeds)
    else:
        size(arguments.seeds[0])
