"""Systems of the kinds that users bring, each awkward in one way: the data of `trust`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.tasks import AwkwardFamily, AwkwardTask
from wscrl.config.trust import BROKEN
from wscrl.io.store.shards import Arrays, Stored, facts_of

# Each pair of numbers is a range that a system draws from.
VARIABLES = (2, 10)
OTHER_VARIABLES = {"small-objects": (2, 4), "dense": (12, 20), "large": (25, 50)}
PAIRS = (1000, 10_000)
PAIRS_PER_VARIABLE = {"dense": (500, 1500), "large": (300, 600)}
MEAN_PARENTS = 1.5
WEIGHTS = (0.5, 0.9)
# As in the scaling experiment: half of all edges, with weights around ±1.
DENSE_SHARE = 0.5
DENSE_WEIGHTS = (0.6, 1.4)
# Deviations: of the noise of a variable with parents, and of a sensor's beside a signal of 1.
CHILD_NOISE = 0.7
SENSOR_NOISE = (0.02, 0.1)
MECHANISMS = (
    lambda v: 1.5 * np.tanh(v),
    lambda v: np.logaddexp(0, 2 * v) - 1,
    lambda v: v + np.sin(2 * v),
)
SECOND_TARGET_SHARE = (0.1, 0.3)
FAINT_LOADING = 0.1
# How much more often the commonest target occurs than the rarest.
UNEVEN_RATIO = 8
# In pixels: of an image, and of a ball in it.
SIDE = 48
RADIUS = 3.5


@dataclass(frozen=True)
class System:
    """Observations, and the truth behind them. `target` names one target of each pair."""

    x: NDArray[Any]
    x_after: NDArray[Any]
    z: Floats
    z_after: Floats
    target: Integers
    adjacency: Adjacency


def stored(spec: AwkwardTask) -> Stored:
    system = draw_system(spec.family, spec.seed, spec.draw)
    observations = {"x": system.x, "x_after": system.x_after}
    truth: Arrays = {"z": system.z, "z_after": system.z_after, "target": system.target}
    return {"train": (observations, truth)}, facts_of("pairs", system.adjacency)


def draw_system(family: AwkwardFamily, seed: int, number: int) -> System:
    """Each has a random stream of its own."""
    rng = np.random.default_rng([seed, number, *family.encode()])
    least, most = OTHER_VARIABLES.get(family, VARIABLES)
    n = int(rng.integers(3 if family in BROKEN else least, most + 1))
    bounds = np.multiply(n, PAIRS_PER_VARIABLE[family]) if family in PAIRS_PER_VARIABLE else PAIRS
    pairs = round(np.exp(rng.uniform(*np.log(bounds))), -2)
    z, z_after, target, adjacency, special = _latents(family, n, int(pairs), rng)
    both = np.concatenate([z, z_after])
    x: NDArray[Any]
    if family == "small-objects":
        both = np.tanh(both / (2.5 * z.std(axis=0)))
        x = _balls(both, rng)
    else:
        x = _sensors(family, both, special, rng)
    x, x_after = np.split(x, 2)
    z, z_after = np.split(both, 2)
    return System(x, x_after, z, z_after, target, adjacency)


def _latents(
    family: AwkwardFamily, n: int, pairs: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Integers, Adjacency, int]:
    """In causal order. The last value is the variable that the family singles out."""
    share = DENSE_SHARE if family == "dense" else min(0.6, 2 * MEAN_PARENTS / (n - 1))
    adjacency = np.triu(rng.random((n, n)) < share, k=1)
    special, other = sorted(rng.choice(n, 2, replace=False))
    noise, new = rng.standard_normal((2, pairs, n))
    if family == "confounder":
        hidden = rng.standard_normal((pairs, 1))
        noise[:, [special, other]] = (noise[:, [special, other]] + hidden) / 2**0.5
    special = rng.choice([special, other])
    sizes = rng.uniform(*(DENSE_WEIGHTS if family == "dense" else WEIGHTS), (n, n))
    weights = adjacency * sizes * rng.choice([-1, 1], (n, n))
    rates = rng.permutation(np.geomspace(1, UNEVEN_RATIO if family == "uneven" else 1.5, n + 1))
    rates[special + 1] *= family != "unintervened"
    target = rng.choice(n + 1, pairs, p=rates / rates.sum())
    hit = target[:, None] == np.arange(1, n + 1)
    if family == "two-targets":
        is_chosen = rng.random(pairs) < rng.uniform(*SECOND_TARGET_SHARE)
        twice = np.flatnonzero((target > 0) & is_chosen)
        hit[twice, (target[twice] - 1 + rng.integers(1, n, len(twice))) % n] = True
    z = np.zeros((2, pairs, n))
    is_nonlinear = family == "nonlinear-mechanisms" or (
        family == "nonlinear-sensors" and rng.random() < 0.5
    )
    for j in range(n):
        causes = np.where(np.arange(n) == special, 1.4 * np.sin(z), z) if family == "circle" else z
        if is_nonlinear:
            shapes = rng.integers(len(MECHANISMS), size=n)
            causes = np.stack([MECHANISMS[k](z[..., i]) for i, k in enumerate(shapes)], axis=-1)
        noise_std = CHILD_NOISE if adjacency[:, j].any() else 1
        values = causes @ weights[:, j] + noise[:, j] * noise_std
        if family == "discrete" and (j == special or rng.random() < 0.3):
            count = rng.integers(2, 5)
            levels = np.arange(count) - (count - 1) / 2
            levels /= levels.std()
            cuts = np.quantile(values[0], np.arange(1, count) / count)
            values = levels[np.digitize(values, cuts)]
            new[:, j] = rng.choice(levels, pairs)
        if family == "circle" and j == special:
            values = (2 * values + np.pi) % (2 * np.pi) - np.pi
            new[:, j] = rng.uniform(-np.pi, np.pi, pairs)
        z[0, :, j] = values[0]
        z[1, :, j] = np.where(hit[:, j], new[:, j], values[1])
    return z[0], z[1], target, adjacency, int(special)


def _sensors(family: AwkwardFamily, z: Floats, special: int, rng: np.random.Generator) -> Floats:
    """Two to three for each variable, in arbitrary units."""
    count = int(rng.integers(2 * z.shape[1] + 1, 3 * z.shape[1] + 4))
    sources = z / z.std(axis=0)
    if family == "circle":
        sources[:, special] = 1.4 * np.sin(z[:, special])
        sources = np.c_[sources, 1.4 * np.cos(z[:, special])]
    if family == "faint":
        sources[:, special] *= FAINT_LOADING
    x = sources @ rng.standard_normal((sources.shape[1], count))
    x /= x.std(axis=0)
    if family == "nonlinear-sensors":
        x = np.tanh(0.7 * x + rng.normal(0, 0.4, count))
        if rng.random() < 0.5:  # Sensors that also read each other.
            x = x @ (np.eye(count) + rng.standard_normal((count, count)) / count**0.5)
        x /= x.std(axis=0)
    if family == "flicker":  # Shared by the sensors, and as large as a variable.
        disturbances = rng.laplace(size=(len(x), 2))
        x += disturbances @ rng.standard_normal((2, count)) / (2 * z.shape[1]) ** 0.5
    noise = {"exact": 0.0, "dense": 0.0, "faint": 0.01}.get(family, rng.uniform(*SENSOR_NOISE))
    x += noise * rng.standard_normal(x.shape) + rng.uniform(-100, 100, count)
    return x * 10.0 ** rng.uniform(-3, 3, count)


def _balls(values: Floats, rng: np.random.Generator) -> NDArray[np.uint8]:
    """From -1 to 1: a ball's place and then its hue or size, or the places of two balls."""
    rows, columns = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    background = 0.15 + 0.2 * (rows / SIDE)[..., None] * rng.random(3)
    third = rng.choice(["hue", "size"])
    images = []
    for part in np.array_split(values.astype(np.float32), len(values) // 500):
        v = part.T[:, :, None, None]
        image = background.astype(np.float32)
        extra = v[2] if len(v) == 3 else np.zeros_like(v[0])
        red = 0.8 + 0.2 * extra * (third == "hue")
        colours = [
            np.stack([red, 0.7 + 0 * red, 1.6 - 1.5 * red], axis=-1),
            np.array([0.1, 0.5, 1], "f4"),
        ]
        for ball in range(len(v) // 2):
            x, y = SIDE / 2 + (SIDE / 2 - 6) * v[2 * ball : 2 * ball + 2]
            radius = RADIUS + 1.5 * extra * (third == "size")
            cover = (radius + 0.5 - np.hypot(columns - x, rows - y)).clip(0, 1)[..., None]
            image = image + cover * (colours[ball] - image)
        images.append(np.rint(255 * image).astype(np.uint8))
    return np.concatenate(images)
