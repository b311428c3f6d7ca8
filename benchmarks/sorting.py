"""Sortability and SortnRegress at 10,000 rows, beside CausalDisco if it can be imported.

    OMP_NUM_THREADS=1 python benchmarks/sorting.py

Each call runs in a fresh process, whose peak memory includes the data.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from typing import Any

import networkx as nx
import numpy as np

import wscrl

CASES = [
    ("var", 200),
    ("r2", 200),
    ("var-sortnregress", 200),
    ("r2-sortnregress", 200),
    ("r2", 1000),
]
REPEAT_SECONDS = 3


def ours(task: str, x: Any, weights: Any) -> Any:
    if task.endswith("regress"):
        return nx.to_numpy_array(wscrl.discover(x, task))
    return wscrl.sortability(x, weights, task)


def peer(task: str, x: Any, weights: Any) -> Any:
    from CausalDisco import analytics, baselines

    if task.endswith("regress"):
        return getattr(baselines, task.replace("-sortnregress", "_sort_regress"))(x)
    return getattr(analytics, f"{task}_sortability")(x, weights)


def measure(side: Any, task: str, nodes: int) -> tuple[Any, float, float]:
    """The result, the best time in seconds and the peak memory in MB."""
    for size in (5, nodes):  # The first only loads the code.
        data, graph = wscrl.simulate("erdos-renyi", size, samples=10_000, weights=(0.5, 1))
        x, weights, times = np.ascontiguousarray(data), nx.to_numpy_array(graph), []
        while not times or (size == nodes and sum(times) < REPEAT_SECONDS):
            started = time.perf_counter()
            result = side(task, x, weights)
            times.append(time.perf_counter() - started)
    return result, min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        for task, nodes in CASES:
            result, seconds, memory = pool.submit(measure, ours, task, nodes).result()
            line = f"{task}, {nodes} nodes: {seconds:.3f} s, {memory:.0f} MB"
            if find_spec("CausalDisco"):
                theirs, their_seconds, their_memory = pool.submit(
                    measure, peer, task, nodes
                ).result()
                line += f"; CausalDisco {their_seconds:.2f} s, {their_memory:.0f} MB"
                line += f"; {their_seconds / seconds:.1f} times as fast"
                line += f"; the results differ by at most {np.abs(result - theirs).max():.1e}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
