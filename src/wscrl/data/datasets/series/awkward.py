"""Logs of machines as people have them, each awkward in one way: more data for `trust`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Booleans, Floats
from wscrl.config.tasks import AwkwardFamily, AwkwardTask
from wscrl.data.datasets.series.process import (
    EPISODES,
    NO_EDGE,
    Policy,
    Process,
    as_task,
    redrawing,
    rows_per_episode,
)
from wscrl.io.store.shards import Stored

# Each pair of numbers is a range that a system draws from.
VARIABLES = (2, 8)
ROWS = (4000, 20_000)
SENSOR_NOISE = (0.02, 0.08)  # Of each sensor's deviation.
IDLE_SHARE = (0.3, 0.7)  # Of the rows, in which nothing is done.
STUCK_SHARE = (0.2, 0.6)  # Of a sticky sensor's readings.
SENSORS_PER_VARIABLE = 4
LAGS = (0, 1, 1, 1, 2, 3)
HELD_ROWS = 20  # For which a set-point or a clamp lasts, on average.
CLAMP_NOISE = 0.1
STICKY_SHARE = 0.25  # Of the sensors.
DRIFTS = 2  # Random walks that the sensors share. In an episode, each goes as far as a variable.
ALARM = 1.0  # An operator resets the variable that lies furthest beyond this.
ROUTINE_SHARE = 0.2  # Of the rows, in which she resets one at random.


def stored(spec: AwkwardTask) -> Stored:
    family = spec.family
    rng = np.random.default_rng([spec.seed, spec.draw, *family.encode()])
    n = int(rng.integers(*VARIABLES, endpoint=True))
    rows = rows_per_episode(int(np.exp(rng.uniform(*np.log(ROWS)))))
    # A set-point cuts no cause, so an instant edge would not show.
    lags = [lag for lag in LAGS if lag or family != "log-set-points"]
    process = Process.drawn(n + (family == "log-confounder"), lags, rng)
    if family == "log-confounder":
        process = _with_hidden_cause(process)
    action, policy = _actions(family, rows, n, len(process.lags), rng)
    z = process.run(rows, policy, rng)[..., :n]
    return as_task(_sensors(family, z, rng), action, z, process.lags[:n, :n])


def _with_hidden_cause(process: Process) -> Process:
    """The last variable, which no sensor shows, is slow and drives the first two."""
    lags, weights = process.lags.copy(), process.weights.copy()
    lags[-1] = lags[:, -1] = NO_EDGE
    lags[-1, :2] = 1, 2
    persistence = np.r_[process.persistence[:-1], 0.9]
    return replace(process, lags=lags, weights=weights, persistence=persistence)


def _actions(
    family: AwkwardFamily, rows: int, n: int, width: int, rng: np.random.Generator
) -> tuple[Floats, Policy]:
    """A label is 0 for none, and i + 1 for variable i. `width` also counts a hidden variable."""
    free = np.full((EPISODES, width), np.nan)
    if family == "log-set-points":
        points = np.stack([_held(rng.standard_normal((EPISODES, rows)), rng) for _ in range(n)], -1)
        return 50 + 10 * points, lambda t, _: (free, 0.5 * points[:, t])
    if family == "log-no-action":
        return np.zeros((EPISODES, rows, 0)), lambda t, _: (free, 0.0)
    is_idle = rng.random((EPISODES, rows)) < rng.uniform(*IDLE_SHARE)
    label = np.where(is_idle, 0, rng.integers(1, n + 1, (EPISODES, rows)))
    if family == "log-operator":
        return _operator(n, rows, rng)
    if family == "log-held":
        label = _held(label, rng)
        levels = rng.uniform(1, 2, n) * rng.choice([-1, 1], n)
        clamps = levels + CLAMP_NOISE * rng.standard_normal((EPISODES, rows, n))
        clamps[label[..., None] != np.arange(1, n + 1)] = np.nan
        return label[..., None].astype(float), lambda t, _: (clamps[:, t], 0.0)
    policy = redrawing(np.where(label > 0, label - 1, width), width, rng)
    return label[..., None].astype(float), policy


def _operator(n: int, rows: int, rng: np.random.Generator) -> tuple[Floats, Policy]:
    """She logs what she does in the row that she reacted to, and it acts on the next."""
    label = np.zeros((EPISODES, rows, 1))

    def policy(t: int, z: Floats) -> tuple[Floats, float]:
        sizes = np.abs(z[:, -1])
        alarmed = np.where(sizes.max(axis=1) > ALARM, sizes.argmax(axis=1) + 1, 0)
        is_routine = rng.random(EPISODES) < ROUTINE_SHARE
        label[:, t - 1, 0] = np.where(is_routine, rng.integers(1, n + 1, EPISODES), alarmed)
        values = 0.7 * rng.standard_normal((EPISODES, n))
        return np.where(label[:, t - 1] == np.arange(1, n + 1), values, np.nan), 0.0

    return label, policy


def _held(values: NDArray[Any], rng: np.random.Generator) -> Floats:
    return _repeating(values, rng.random(values.shape) > 1 / HELD_ROWS)


def _repeating(values: NDArray[Any], is_stale: Booleans) -> Floats:
    """Along the second axis, each stale value is the last fresh one."""
    rows = np.arange(values.shape[1]).reshape(-1, *[1] * (values.ndim - 2))
    return np.take_along_axis(values, np.maximum.accumulate(rows * ~is_stale, axis=1), axis=1)


def _sensors(family: AwkwardFamily, z: Floats, rng: np.random.Generator) -> Floats:
    _, rows, n = z.shape
    count = SENSORS_PER_VARIABLE * n
    sources = z / z.std(axis=(0, 1))
    if family == "log-drift":
        walks = rng.standard_normal((EPISODES, rows, DRIFTS)).cumsum(axis=1) * np.sqrt(6 / rows)
        sources = np.concatenate([sources, walks], axis=2)
    x = sources @ rng.standard_normal((sources.shape[2], count))
    x += rng.uniform(*SENSOR_NOISE) * np.sqrt(n) * rng.standard_normal(x.shape)
    if family == "log-sticky":
        is_sticky = np.arange(count) < STICKY_SHARE * count
        x = _repeating(x, rng.random(x.shape) < is_sticky * rng.uniform(*STUCK_SHARE, count))
    return (x + rng.uniform(-100, 100, count)) * 10.0 ** rng.uniform(-3, 3, count)
