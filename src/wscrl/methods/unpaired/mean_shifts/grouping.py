"""Which environments are levels of one variable.

Shifts of different variables are orthogonal, unless their sensors look alike. Levels of one are
parallel if it moves the features along a line, and less so along a curve. No one bound on their
cosine fits both, so a variable is a cluster of shifts that stands well apart from all others.
"""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import squareform

from wscrl.arrays import Floats

# These were tuned with the constants in shifts.py.
ISOLATION = 1.4  # The nearest outsider must be so many times as far as the cluster's widest link.
MOST_DISTANCE = 0.55  # Of a link. Curved sensors bring different variables almost this near.
OPPOSITION = 0.3  # Minus the cosine from which two shifts go opposite ways.
SURE_DISTANCE = 0.02  # Chance alone puts parallel shifts about this far apart.
LEAST_DISTANCE = 0.004  # One less the cosine, which is not known more exactly.


def groups_of(cosines: Floats, count: int | None = None) -> list[list[int]]:
    """From the cosines between shifts. With `count`, the weakest links are cut until it is met."""
    if len(cosines) < 2:
        return [[0]] * len(cosines)
    root = _tree_of(cosines)
    groups = _with_opposites([each.pre_order() for each in _most_isolated(root, 1.0)[1]], cosines)
    if count is not None and count != len(groups):
        groups = [each.pre_order() for each in _cut(root, count)]
    return sorted(map(sorted, groups))


def falls_apart(cosines: Floats) -> bool:
    """Whether one group's shifts are also two tight clusters, as two look-alikes would give."""
    if len(cosines) < 4:
        return False
    root = _tree_of(cosines)
    parts = (root.left, root.right)
    widest = max(SURE_DISTANCE, *(part.dist for part in parts))
    return bool(min(part.count for part in parts) > 1 and root.dist > ISOLATION**2 * widest)


def _tree_of(cosines: Floats) -> ClusterNode:
    distances = (1 - np.abs(cosines)).clip(min=LEAST_DISTANCE)
    return to_tree(linkage(squareform(distances, checks=False), "single"))


def _with_opposites(groups: list[list[int]], cosines: Floats) -> list[list[int]]:
    """Where half of the environments are levels already, lone ones that oppose each other are too.

    An effect's levels look unalike, since what they share is the cut from its causes.
    """
    lone = [group[0] for group in groups if len(group) == 1]
    if 2 * len(lone) > len(cosines):
        return groups
    groups = [group for group in groups if len(group) > 1]
    for first, second in sorted(combinations(lone, 2), key=lambda pair: cosines[pair]):
        if cosines[first, second] < -OPPOSITION and first in lone and second in lone:
            groups.append([first, second])
            lone = [each for each in lone if each not in (first, second)]
    return groups + [[each] for each in lone]


def _most_isolated(node: ClusterNode, outside: float) -> tuple[float, list[ClusterNode]]:
    """The best partition of a subtree, whose nearest outsider is so far, with its score."""
    if node.is_leaf():
        return 0.0, [node]
    left_score, left = _most_isolated(node.left, node.dist)
    right_score, right = _most_isolated(node.right, node.dist)
    score = node.count * np.log(outside / node.dist / ISOLATION)
    if node.dist < MOST_DISTANCE and score > left_score + right_score:
        return score, [node]
    return left_score + right_score, left + right


def _cut(root: ClusterNode, count: int) -> list[ClusterNode]:
    clusters = [root]
    while len(clusters) < min(count, root.count):
        clusters.sort(key=lambda node: node.dist)
        widest = clusters.pop()
        clusters += [widest.left, widest.right]
    return clusters
