"""Isomap coordinates of single observations: a start for the encoder that is not folded."""

import math
from itertools import combinations_with_replacement

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.data.kinds import Images, Observations, map_rows, sample_of
from wscrl.nn.whitening import Pca

POINTS = 20_000
NEIGHBOURS = 20
LANDMARKS = 100
SPARE_AXES = 4
CURVE_DEGREE = 3  # Of the polynomials that `straighten_axes` takes out.
CURVED_AXES = 4  # Those read only so many coordinates, since their terms multiply.
PIXEL_COMPONENTS = 16
PIXEL_WHITENING = 0.5  # Halfway between keeping distances and equalising variances.


def embed(x: Observations, variables: int, straighten: bool = False) -> Tensor:
    """Coordinates (points, variables) of the first observations."""
    x = x[:POINTS]
    if isinstance(x, Images):
        pca = Pca(x.shape[1], PIXEL_COMPONENTS).to(x.device)
        pca.fit(sample_of(x), PIXEL_WHITENING)
        x = map_rows(pca.encode, x)
    return torch.from_numpy(landmark_isomap(x.cpu().numpy(), variables, straighten)).to(x)


def landmark_isomap(points: Floats, dimensions: int, straighten: bool = False) -> Floats:
    """Standardised coordinates from geodesic distances to the first few points.

    scikit-learn's Isomap needs all pairwise distances, which is too slow at this size.
    """
    count = len(points)
    landmarks = min(max(LANDMARKS, 2 * dimensions), len(points))
    lengths, neighbours = KDTree(points).query(points, NEIGHBOURS + 1)
    starts = np.arange(0, lengths.size + 1, NEIGHBOURS + 1)
    graph = csr_array((lengths.ravel(), neighbours.ravel(), starts), shape=(count, count))
    distances = dijkstra(graph, directed=False, indices=np.arange(landmarks))
    reachable = np.isfinite(distances)
    squares = np.where(reachable, distances, distances[reachable].max()) ** 2
    among = squares[:, :landmarks]
    centring = np.eye(landmarks) - 1 / landmarks
    variances, axes = np.linalg.eigh(-centring @ among @ centring)
    if not straighten:
        widest = squares.T @ axes[:, -dimensions:]
        return (widest - widest.mean(axis=0)) / widest.std(axis=0).clip(min=1e-12)
    # Geodesic distances are not quite Euclidean, so the smallest variances can be negative.
    scales = np.sqrt(variances.clip(min=1e-6 * variances[-1]) + 1e-30)
    coordinates = squares.T @ (axes / scales)[:, -dimensions - SPARE_AXES :]
    return straighten_axes(coordinates, dimensions)


def straighten_axes(axes: Floats, dimensions: int) -> Floats:
    """In turn, the widest direction that is no curve of those taken, at unit variance.

    The bend of a prominent variable can be wider than a faint variable. The widest axes would
    then lay that variable along a horseshoe, which training does not undo. Not for a variable
    that winds more than a cubic does: one of its higher harmonics would be taken.
    """
    taken = np.empty((len(axes), 0))
    for _ in range(dimensions):
        factors = np.column_stack([np.ones(len(axes)), taken[:, :CURVED_AXES]]).T
        products = combinations_with_replacement(factors, CURVE_DEGREE)
        curves = np.column_stack([*map(math.prod, products), taken[:, CURVED_AXES:]])
        rest = axes - curves @ np.linalg.lstsq(curves, axes, rcond=None)[0]
        widest = rest @ np.linalg.eigh(rest.T @ rest)[1][:, -1]
        taken = np.column_stack([taken, widest / max(widest.std(), 1e-12)])
    return taken
