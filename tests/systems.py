"""Made-up systems of the kinds that users bring: sensors, and small images."""

from dataclasses import dataclass

import numpy as np


@dataclass
class System:
    x: np.ndarray
    x_after: np.ndarray
    z: np.ndarray
    z_after: np.ndarray
    target: np.ndarray
    adjacency: np.ndarray


def latents(rng, count, n, rates=None, curved=False):
    adjacency = np.triu(rng.random((n, n)) < 0.5, k=1)
    weights = adjacency * rng.uniform(0.5, 0.9, (n, n)) * rng.choice([-1, 1], (n, n))
    rates = rng.permutation(np.geomspace(1, 6, n + 1)) if rates is None else np.array(rates)
    target, noise = rng.choice(n + 1, count, p=rates / rates.sum()), rng.normal(size=(count, n))
    z, z_after = np.zeros((2, count, n))
    for j in range(n):
        own = noise[:, j] * (0.7 if adjacency[:, j].any() else 1)
        old, new = ((1.5 * np.tanh(v) if curved else v) @ weights[:, j] for v in (z, z_after))
        z[:, j] = old + own
        z_after[:, j] = np.where(target == j + 1, rng.normal(size=count), new + own)
    return z, z_after, target, adjacency


def sensors(seed, n=4, count=5000, curved=False, noise=0.05, rates=None):
    """A dozen noisy sensors whose units span twelve orders of magnitude."""
    rng = np.random.default_rng(seed)
    truth = latents(rng, count, n, rates, curved)
    mixing, biases = rng.normal(size=(n, 12)), rng.normal(0, 0.4, 12)
    units = 10.0 ** rng.uniform(-6, 6, 12)
    scale, offsets = (truth[0] @ mixing).std(axis=0), rng.uniform(-1000, 1000, 12)

    def read(z):
        x = z @ mixing / scale
        x = np.tanh(0.7 * x + biases) / 0.5 if curved else x
        return (x + noise * rng.normal(size=x.shape) + offsets) * units

    return System(read(truth[0]), read(truth[1]), *truth)


def pictures(seed, kind="disc", count=5000, size=24):
    """A disc's position and hue; a disc's position and size; or the heights of three bars."""
    rng = np.random.default_rng(seed)
    truth = latents(rng, count, 3)
    rows, columns = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]

    def draw(z):
        a, b, c = np.tanh(z / 2.5).T[:, :, None, None]
        if kind == "bars":
            bars = [
                (np.abs(columns - place) < 0.25) / (1 + np.exp(-8 * (rows - 0.8 * height)))
                for place, height in zip((-0.65, 0, 0.65), (a, b, c), strict=True)
            ]
            image = np.stack([sum(bars)] * 3, axis=-1)
        else:
            radius = 0.45 + (0.2 * c if kind == "size" else 0)
            disc = 1 / (1 + np.exp(12 * (np.hypot(columns - 0.55 * a, rows - 0.55 * b) - radius)))
            red = 0.5 + (0.5 * c if kind == "disc" else 0)
            image = np.stack([red * disc, 0.6 * disc, (1 - red) * disc], axis=-1)
        return np.rint(255 * image).astype(np.uint8)

    return System(draw(truth[0]), draw(truth[1]), *truth)


def ranges(seed, count=1000, blurred=False):
    """Nine sensors of five independent inputs, whose ranges two environments each shift.

    One input is faint, two dim some sensors, and the environments do not overlap.
    If `blurred`, only a noisy sensor tells the second input from a mixture of two others.
    """
    rng = np.random.default_rng(seed)
    environment = np.r_[np.zeros(9 * count, int), np.arange(11).repeat(count)]
    z = rng.random((len(environment), 5))
    for e in range(1, 11):
        z[environment == e, (e - 1) // 2] += 2 - e % 2
    x = z[:, :3] @ (rng.uniform(0.2, 1, (3, 7)) * [[1], [0.4], [1]])
    if blurred:
        spectra = np.array([[1, 0.6, 0.3], [0.3, 0.6, 1]]).T + rng.uniform(-0.1, 0.1, (3, 2))
        x = np.c_[
            z[:, :3].sum(axis=1) + 0.35 * rng.normal(size=len(z)), np.tile(z[:, :3] @ spectra, 3)
        ]
    x[:, 5:] *= 0.3 + np.cos(0.4 * (z[:, 3:4] - z[:, 4:5])) ** 2
    x = np.c_[x + 0.02 * rng.normal(size=x.shape), z[:, 3:] + 0.01 * rng.normal(size=(len(z), 2))]
    return x, environment, z
