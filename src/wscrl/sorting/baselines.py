"""PC, BOSS and GES from causal-learn, which takes seconds to load."""

import random

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.ScoreBased.GES import ges

from wscrl.arrays import Adjacency, Floats
from wscrl.config.sortability import Baseline

ARROW = 1
TAIL = -1


def equivalence_class(name: Baseline, values: Floats, seed: int) -> Adjacency:
    """An undirected edge is set in both directions."""
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    state = random.getstate()
    random.seed(seed)  # BOSS draws from Python's global generator.
    try:
        if name == "pc":
            graph = pc(values, show_progress=False).G
        else:
            graph = boss(values, verbose=False) if name == "boss" else ges(values)["G"]
    finally:
        random.setstate(state)
    # graph[i, j] is the mark at i's end. Two arrowheads are a conflict, which settles nothing.
    marks = np.asarray(graph.graph)
    return (marks == TAIL) | ((marks == ARROW) & (marks.T == ARROW))
