"""Maps that are linear in fixed soft hinges, so that least squares fits them."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wscrl.arrays import Floats

HINGE_RIDGE = 1e-4
# Of a decoder that is regressed on finished variables.
DECODER_FEATURES = 150
DECODER_ROWS = 10_000


class RandomFeatures(nn.Module):
    """A linear map of the inputs and of soft hinges of them."""

    def __init__(self, inputs: int, n_features: int, outputs: int) -> None:
        super().__init__()
        self.normals = nn.Buffer(torch.zeros(inputs, n_features))
        self.offsets = nn.Buffer(torch.zeros(n_features))
        self.weights = nn.Buffer(torch.zeros(inputs + n_features, outputs))
        self.shift = nn.Buffer(torch.zeros(outputs))

    def features(self, x: Tensor) -> Tensor:
        hinges = x @ self.normals + self.offsets
        return torch.cat([x, (hinges + (hinges.square() + 2).sqrt()) / 2], dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        return self.features(x) @ self.weights + self.shift

    def set(self, **buffers: Floats) -> None:
        for name, values in buffers.items():
            self.get_buffer(name).copy_(torch.from_numpy(values))

    def regress(self, x: Tensor, values: Floats, rng: np.random.Generator) -> None:
        """Places the hinges among x (samples, inputs), and fits the values."""
        self.place_hinges(x, rng)
        self.fit_weights(x, values, HINGE_RIDGE)

    def place_hinges(self, x: Tensor, rng: np.random.Generator) -> None:
        if n_features := len(self.offsets):
            normals, offsets = random_hinges(as_array(x), n_features, rng)
            self.set(normals=normals, offsets=offsets)

    def fit_weights(self, x: Tensor, values: Floats, ridge: float) -> None:
        features = as_array(self.features(x))
        [(weights, shift)] = ridge_fits(features, values, x.shape[1], [ridge])
        self.set(weights=weights, shift=shift)


def ridge_fits(
    features: Floats, values: Floats, inputs: int, ridges: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    """Weights and shift for each ridge. It spares the first features, which are the inputs."""
    mean = features.mean(axis=0)
    centred = features - mean
    gram = centred.T @ centred / len(features)
    products = centred.T @ values / len(features)
    for ridge in ridges:
        penalty = np.r_[1e-12 * gram.diagonal()[:inputs] + 1e-300, [ridge] * (len(gram) - inputs)]
        weights = np.linalg.solve(gram + np.diag(penalty), products)
        yield weights, values.mean(axis=0) - mean @ weights


def random_hinges(points: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Normals and offsets of hinges that lie among the points (samples, k)."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    # Wide directions bend the features most, and narrow ones hold the most noise.
    scales = variances.clip(min=1e-9 * variances[-1] + 1e-30) ** -0.25
    normals = axes * scales @ rng.standard_normal((len(axes), count))
    normals *= rng.uniform(0.8, 2.5, count) / (points @ normals).std(axis=0).clip(min=1e-30)
    return normals, -np.einsum("ij,ji->i", points[rng.integers(len(points), size=count)], normals)


def residuals(inputs: Floats, values: Floats, n_features: int, first: int = 0) -> Floats:
    """What curves of the inputs leave of the values; both have the shape (2, pairs, ...).

    The curves are fitted to the pairs from `first` on.
    """
    x = torch.from_numpy(inputs).double()
    curves = RandomFeatures(inputs.shape[2], n_features, values.shape[2]).double()
    rng = np.random.default_rng(0)
    curves.regress(x[:, first:].flatten(0, 1), np.concatenate(values[:, first:]), rng)
    return values - curves(x).numpy()


def as_array(tensor: Tensor) -> Floats:
    return tensor.double().cpu().numpy()
