"""From what held-out pairs show to warnings. `trust` measures how well these bounds serve."""

from collections.abc import Iterable

import numpy as np

from wscrl.arrays import Adjacency, Floats
from wscrl.estimator.kinds.pairs.checks import (
    MAX_LEAK,
    MAX_LEANING,
    MAX_MISSED,
    MIN_TARGET_PAIRS,
    Findings,
)

ASSUMPTIONS = (
    "An intervention cuts its target off from its causes. A soft one gives the same pairs as a "
    "hard one on other variables, and edges go missing.",
    "A variable is known only up to its sign, its scale and a monotone warp.",
    "Edges that move their effect by under a fifth of its deviation are missed.",
)
UNPAIRED_ASSUMPTIONS = (
    "An intervention cuts its target off from its causes. A soft one looks like a hard one on a "
    "mixture of the target and its causes, and then the graph is wrong too.",
    "Mechanisms are linear, and environments differ in nothing but their targets' mechanisms.",
    "A variable is known only up to its sign and its scale.",
    "Edges that move their effect by under a seventh of its noise are missed.",
)
# An edge is in doubt if the other verdict has this chance. From so many edges up, one such error
# is no fault of the graph.
DOUBT, MANY_EDGES, EXPECTED_ERRORS = 0.15, 8, (0.45, 1.45)
LEAST_RELIABILITY, MAX_NOISE = 0.96, 0.7
MAX_DEPENDENCE, DISCRETE_PAIRS = 0.25, 100
MOST_LISTED = 5


def variable_warnings(found: Findings) -> list[str]:
    warnings = []
    if found.missed > MAX_MISSED * found.leeway:
        warnings.append(
            "Something that lasts within a pair is no function of the variables. There may be too "
            "few latents, or one is folded so that different states share a value."
        )
    if len(found.unsupported):
        warnings.append(
            f"Too few pairs intervene clearly on {named(found.unsupported)} to identify it: about "
            f"{MIN_TARGET_PAIRS} are needed. It may never be intervened on, or there may be too "
            "many latents."
        )
    if found.leaks.max() > MAX_LEAK:
        target, moved = np.unravel_index(found.leaks.argmax(), found.leaks.shape)
        warnings.append(
            f"In held-out pairs that target z{target}, z{moved} moves by "
            f"{found.leaks.max():.2f} of its deviation in a way that no mechanism explains. Two "
            "targets may be merged, most pairs may have several, or a variable may be a circle."
        )
    reliability = (1 + np.square(found.noise) / 2) ** -0.5
    if reliability.mean() < LEAST_RELIABILITY or found.noise.max() > MAX_NOISE:
        noisy = np.flatnonzero(reliability < LEAST_RELIABILITY)
        warnings.append(
            f"{named(noisy)} can change by {found.noise[noisy].min():.1f} of a deviation or more "
            "when nothing acts on it. The observations are too noisy, or the pairs too loose."
        )
    if len(leaning := np.flatnonzero(found.leaning > MAX_LEANING)):
        warnings.append(
            f"The new values of {named(leaning)} depend on variables that are not among the "
            "effects. Causes may be mixed in, or an edge may point the wrong way."
        )
    return warnings


def graph_warnings(found: Findings, graph: Adjacency) -> list[str]:
    if not found.edges:
        return []
    warnings = unsettled_edges(graph, found.edges.chances, "pairs")
    if rare := [j for j in found.edges.discrete if found.targeted[j] < DISCRETE_PAIRS]:
        warnings.append(
            f"Fewer than {DISCRETE_PAIRS} pairs change the discrete {named(rare)}. A discrete "
            "variable answers its causes only now and then, so its edges are in doubt."
        )
    # A discrete variable has no noise that could be read off.
    smooth = [j for j in range(len(graph)) if j not in found.edges.discrete]
    noises = found.edges.noises[:, smooth] - found.edges.noises[:, smooth].mean(axis=0)
    noises = noises / np.linalg.norm(noises, axis=0).clip(min=1e-30)
    bound = max(MAX_DEPENDENCE, 4.5 / np.sqrt(len(noises)))
    correlations = np.triu(np.abs(noises.T @ noises), 1)
    if tied := [
        f"z{smooth[i]} and z{smooth[j]} ({correlations[i, j]:.2f})"
        for i, j in np.argwhere(correlations > bound)
    ]:
        warnings.append(
            f"The noises of {listed(tied)} are correlated. They may have a hidden common cause, "
            "or a variable may be wrong."
        )
    return warnings


def unsettled_edges(graph: Adjacency, chances: Floats, rows: str) -> list[str]:
    errors = np.abs(graph - chances)
    if errors[errors > DOUBT].sum() <= EXPECTED_ERRORS[int(graph.sum() >= MANY_EDGES)]:
        return []
    doubtful = sorted(np.argwhere(errors > DOUBT).tolist(), key=lambda edge: -errors[*edge])
    edges = [f"z{i} → z{j} ({chances[i, j]:.0%} likely)" for i, j in doubtful]
    return [f"The {rows} do not settle the edges {listed(edges)}. More {rows} would."]


def named(variables: Iterable[int]) -> str:
    return listed([f"z{i}" for i in variables])


def listed(items: list[str]) -> str:
    more = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + f" and {more} more" * (more > 0)
