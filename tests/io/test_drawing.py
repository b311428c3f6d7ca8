"""Drawn graphs."""

from itertools import combinations

import numpy as np
import pytest

from wscrl.io.graphs.drawing import curve_between, places_of


@pytest.mark.parametrize("count", [3, 5, 12, 30])
def test_no_edge_passes_through_a_node(count):
    places = places_of(count)
    t = np.linspace(0, 1, 200)[:, None]
    # A node's 9 points, in the units of a figure that is 2.3 wide.
    radius = 4.5 / 72 * 2.3 / (2.2 + 0.13 * count)

    for edge in combinations(range(count), 2):
        start, control, end = curve_between(*places[[*edge]])
        points = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
        for node in {*range(count)} - {*edge}:
            assert np.linalg.norm(points - places[node], axis=1).min() > radius
