"""The Voronoi benchmark of Lippe et al. (2023): frames of tiles, whose hues mix the variables."""

from itertools import pairwise

import numpy as np
from matplotlib.colors import hsv_to_rgb
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit
from scipy.stats import ortho_group

from wscrl.arrays import Adjacency, Booleans, Floats, Pixels
from wscrl.config.tasks import SeriesTask
from wscrl.data.datasets.series.process import NO_EDGE, log_task
from wscrl.data.datasets.series.redraws import stream_of
from wscrl.io.store.shards import Stored

# These are the authors'.
SIDE = 32  # In pixels, like the next three.
MARGIN = 4  # Between a site and the frame's border.
REACH = 8  # Of the action, beyond that border.
DISC = 2  # The radius within which it touches tiles.
EDGE_PROBABILITY = 0.4
NOISE = 0.4
HIDDEN = 32
LEAK = 0.1
FLOW_LAYERS = 2
FLOW_WIDTH = 16  # For each variable.
MOST_LOG_SCALE = 0.37
LIMIT = 7 * np.pi / 8  # Of a factor, and of a hue's angle.

LINE = 0.7  # The width of the black lines between tiles.
EPISODE_ROWS = 1000
CALIBRATION_ROUNDS = 20
CALIBRATION_SAMPLES = 5000
TEST_FRAMES = 5000


def stored(spec: SeriesTask) -> Stored:
    """As the authors do, it scores on frames whose factors are drawn independently."""
    rng = stream_of(spec)
    n = spec.variables
    sites = max(rng.uniform(MARGIN, SIDE - MARGIN, (1000, n, 2)), key=lambda s: pdist(s).min())
    has_edge = _graph(n, rng)
    mechanisms = _Mechanisms(has_edge, rng)
    rows = min(EPISODE_ROWS, spec.rows)
    points = rng.uniform(-REACH, SIDE + REACH, (spec.rows // rows, rows, 2))
    values = np.empty((*points.shape[:2], n))
    last = mechanisms.settled[: len(values)]
    for t in range(rows):
        means = np.where(_touched(points[:, t], sites), 0, mechanisms(last))
        values[:, t] = last = means + NOISE * rng.standard_normal(means.shape)
    flow = _Flow(mechanisms.settled, rng)
    test = rng.standard_normal((TEST_FRAMES, n))
    frames, test_frames = (_frames(_limited(flow(each)), sites) for each in (values, test))
    lags = np.where(has_edge, 1, NO_EDGE)
    return log_task(frames, points, _limited(values), test_frames, _limited(test), lags)


def _limited(values: Floats) -> Floats:
    return LIMIT * np.tanh(values / 2)


def _graph(n: int, rng: np.random.Generator) -> Adjacency:
    """Every variable has a cause, which may be its own past."""
    has_edge = np.zeros((n, n), bool)
    while (lacks := ~has_edge.any(axis=0)).any():
        has_edge[:, lacks] = rng.random((n, lacks.sum())) < EDGE_PROBABILITY
    return has_edge


def _touched(points: Floats, sites: Floats) -> Booleans:
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    rim = DISC * np.c_[np.cos(angles), np.sin(angles)]
    disc = points[:, None] + np.concatenate([[[0, 0]], rim / 2, rim])
    nearest = cdist(disc.reshape(-1, 2), sites).argmin(axis=1).reshape(len(points), -1)
    is_inside = (np.abs(points - SIDE / 2) <= SIDE / 2 + DISC).all(axis=1, keepdims=True)
    return (nearest[..., None] == np.arange(len(sites))).any(axis=1) & is_inside


class _Mechanisms:
    """A random network for each variable's mean, with every layer standardised.

    Attributes:
        settled: A sample of the variables, which has given those statistics.
    """

    def __init__(self, has_edge: Adjacency, rng: np.random.Generator) -> None:
        n = len(has_edge)
        self.weights = [rng.uniform(-1, 1, (n, *pair)) for pair in pairwise([n, HIDDEN, HIDDEN, 1])]
        self.weights[0] *= has_edge.T[..., None]
        self.moments: dict[int, tuple[Floats, Floats]] = {}
        self.settled = rng.standard_normal((CALIBRATION_SAMPLES, n))
        for _ in range(CALIBRATION_ROUNDS):
            self.moments.clear()
            self.settled = self(self.settled) + NOISE * rng.standard_normal(self.settled.shape)

    def __call__(self, values: Floats) -> Floats:
        hidden = _limited(values)
        for layer, weights in enumerate(self.weights):
            hidden = (np.maximum(hidden, LEAK * hidden) if layer else hidden) @ weights
            if layer not in self.moments:
                self.moments[layer] = hidden.mean(1, keepdims=True), hidden.std(1, keepdims=True)
            mean, deviation = self.moments[layer]
            hidden = (hidden - mean) / deviation
        return hidden[..., 0].T


class _Flow:
    """Affine autoregressive layers with a rotation between them, standardised on a sample."""

    def __init__(self, sample: Floats, rng: np.random.Generator) -> None:
        n = sample.shape[1]
        inputs, hidden = np.arange(n), np.arange(n).repeat(FLOW_WIDTH)
        masks = (
            inputs[:, None] < hidden,
            hidden[:, None] <= hidden,
            hidden[:, None] <= np.r_[inputs, inputs],
        )
        self.networks = [
            [
                mask
                * rng.standard_normal(mask.shape)
                * np.sqrt(gain / mask.sum(axis=0).clip(min=1))
                for mask, gain in zip(masks, (2, 2, 1), strict=True)
            ]
            for _ in range(FLOW_LAYERS)
        ]
        rotations = [ortho_group.rvs(n, random_state=rng) for _ in range(FLOW_LAYERS - 1)]
        self.rotations = [np.eye(n), *rotations]
        self.moments: dict[int, tuple[Floats, Floats]] = {}
        self(sample)

    def __call__(self, values: Floats) -> Floats:
        for layer, (first, second, last) in enumerate(self.networks):
            values = self._standardised(values, layer) @ self.rotations[layer]
            shift, growth = np.split(_silu(_silu(values @ first) @ second) @ last, 2, axis=-1)
            values = (values + shift) * np.exp(MOST_LOG_SCALE * np.tanh(growth))
        return self._standardised(values, FLOW_LAYERS)

    def _standardised(self, values: Floats, layer: int) -> Floats:
        mean, deviation = self.moments.setdefault(layer, (values.mean(0), values.std(0)))
        return (values - mean) / deviation


def _silu(values: Floats) -> Floats:
    return values * expit(values)


def _frames(angles: Floats, sites: Floats) -> Pixels:
    """From each tile's hue (..., tiles) to images (..., height, width, 3)."""
    distances = cdist(np.indices((SIDE, SIDE)).reshape(2, -1).T + 0.5, sites)
    nearest, second = np.sort(distances, axis=1)[:, :2].T
    tile = np.where(second - nearest < LINE, len(sites), distances.argmin(axis=1))
    full = np.ones_like(angles)
    colours = hsv_to_rgb(np.stack([angles / (2 * np.pi) % 1, full, full], axis=-1))
    with_black = np.concatenate([colours, 0 * colours[..., :1, :]], axis=-2)
    return np.rint(255 * with_black).astype(np.uint8).take(tile.reshape(SIDE, SIDE), axis=-2)
