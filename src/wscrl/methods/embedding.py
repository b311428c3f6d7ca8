"""Isomap coordinates of single observations: a start for the encoder that is not folded."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.images.base import Images, Observations, map_rows, sample_of
from wscrl.nets.pca import Pca

POINTS = 20_000
NEIGHBOURS = 20
LANDMARKS = 100
PIXEL_COMPONENTS, PIXEL_WHITENING = 16, 0.5


def embed(x: Observations, variables: int) -> Tensor:
    """Coordinates (points, variables) of the first observations."""
    x = x[:POINTS]
    if isinstance(x, Images):
        pca = Pca(x.shape[1], PIXEL_COMPONENTS).to(x.device)
        pca.fit(sample_of(x), PIXEL_WHITENING)
        x = map_rows(pca.encode, x)
    return torch.from_numpy(landmark_isomap(x.cpu().numpy(), variables)).to(x)


def landmark_isomap(points: Floats, dimensions: int) -> Floats:
    """Standardised coordinates from geodesic distances to the first few points.

    scikit-learn's Isomap needs all pairwise distances, which is too slow at this size.
    """
    count, landmarks = len(points), min(LANDMARKS, len(points))
    lengths, neighbours = KDTree(points).query(points, NEIGHBOURS + 1)
    starts = np.arange(0, lengths.size + 1, NEIGHBOURS + 1)
    graph = csr_array((lengths.ravel(), neighbours.ravel(), starts), shape=(count, count))
    distances = dijkstra(graph, directed=False, indices=np.arange(landmarks))
    reachable = np.isfinite(distances)
    squares = np.where(reachable, distances, distances[reachable].max()) ** 2
    among = squares[:, :landmarks]
    centring = np.eye(landmarks) - 1 / landmarks
    _, axes = np.linalg.eigh(-centring @ among @ centring)
    coordinates = squares.T @ axes[:, -dimensions:]
    return (coordinates - coordinates.mean(axis=0)) / coordinates.std(axis=0).clip(min=1e-12)
