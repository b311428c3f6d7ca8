"""A causal model in time, and its log as a task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Floats, Integers
from wscrl.io.store.shards import Stored, facts_of

NO_EDGE = -1
EPISODES = 5  # The last is scored, and no fit sees it.
SETTLING_ROWS = 50  # That are dropped from the start of each.
NOISE = 0.3
# Each pair of numbers is a range that a system draws from.
PERSISTENCE = (0.4, 0.7)
WEIGHTS = (0.4, 0.8)
EDGE_PROBABILITY = 0.3
MOST_MEAN_PARENTS = 1.5
# All are bounded, so that no loop of edges runs away.
CURVES = (
    lambda v: np.tanh(1.5 * v),
    lambda v: np.sin(1.5 * v),
    lambda v: 2 * np.tanh(np.logaddexp(0, 2 * v) / 3) - 0.5,
)

# From a row's number and the rows before it (episodes, rows, n): what each variable is set to, or
# NaN, and what is added to it.
Policy = Callable[[int, Floats], tuple[Floats, Floats | float]]


@dataclass(frozen=True)
class Process:
    """Each variable keeps a share of its last value, and adds curves of its causes, and noise.

    Matrices are (causes, effects). An instant edge leads from a lower number to a higher.
    """

    persistence: Floats
    lags: Integers
    weights: Floats
    curves: Integers

    @classmethod
    def drawn(cls, n: int, lags: Sequence[int], rng: np.random.Generator) -> Self:
        probability = min(EDGE_PROBABILITY, MOST_MEAN_PARENTS / (n - 1))
        has_edge = (rng.random((n, n)) < probability) & ~np.eye(n, dtype=bool)
        lag = rng.choice(lags, (n, n))
        lag[np.tril(lag == 0)] = 1
        return cls(
            rng.uniform(*PERSISTENCE, n),
            np.where(has_edge, lag, NO_EDGE),
            rng.uniform(*WEIGHTS, (n, n)) * rng.choice([-1, 1], (n, n)),
            rng.integers(len(CURVES), size=(n, n)),
        )

    def run(
        self,
        rows: int,
        policy: Policy,
        rng: np.random.Generator,
        settle: Callable[[Floats], Floats] = lambda row: row,
    ) -> Floats:
        """Shape (episodes, rows, n). `settle` turns the row aimed at into the one reached."""
        n = len(self.persistence)
        causes, effects = np.nonzero(self.lags > 0)
        lagged_weights = self.weights[causes, effects, None] * np.eye(n)[effects]
        instant = np.argwhere(self.lags.T == 0)
        z = np.zeros((EPISODES, rows, n))
        for t in range(self.lags.max(initial=1), rows):
            held, added = policy(t, z[:, :t])
            values = z[:, t - self.lags[causes, effects], causes]
            curved = np.choose(self.curves[causes, effects], [curve(values) for curve in CURVES])
            row = self.persistence * z[:, t - 1] + curved @ lagged_weights + added
            row += NOISE * rng.standard_normal(row.shape)
            is_free = np.isnan(held)
            row = np.where(is_free, row, held)
            for j, i in instant:
                effect = self.weights[i, j] * CURVES[self.curves[i, j]](row[:, i])
                row[:, j] += is_free[:, j] * effect
            z[:, t] = settle(row)
        return z


def rows_per_episode(rows: int) -> int:
    """To simulate, so that the fitted episodes keep so many together."""
    return rows // (EPISODES - 1) + SETTLING_ROWS


def redrawing(target: Integers, n: int, rng: np.random.Generator) -> Policy:
    """`target` is (episodes, rows). A number from n up is no intervention."""
    values = np.where(
        target[..., None] == np.arange(n), rng.standard_normal((*target.shape, 1)), np.nan
    )
    return lambda t, _: (values[:, t], 0.0)


def as_task(
    x: NDArray[Any],
    action: Floats,
    z: Floats,
    lags: Integers,
    names: Sequence[str] = (),
    **facts: Any,
) -> Stored:
    """From arrays (episodes, rows, ...) of a run."""
    x, action, z = (each[:, SETTLING_ROWS:] for each in (x, action, z))
    return log_task(x[:-1], action[:-1], z[:-1], x[-1], z[-1], lags, names, **facts)


def log_task(
    x: NDArray[Any],
    action: Floats,
    z: Floats,
    test_x: NDArray[Any],
    test_z: Floats,
    lags: Integers,
    names: Sequence[str] = (),
    **facts: Any,
) -> Stored:
    """The first three are (episodes, rows, ...). A variable's effect on itself is no edge."""
    episodes, rows = x.shape[:2]
    train = {
        "x": x.reshape(episodes * rows, *x.shape[2:]),
        "action": action.reshape(episodes * rows, action.shape[2]),
        "episode": np.arange(episodes).repeat(rows),
    }
    splits = {"train": (train, {"z": np.concatenate(z)}), "test": ({"x": test_x}, {"z": test_z})}
    lags = np.where(np.eye(len(lags), dtype=bool), NO_EDGE, lags)
    return splits, facts_of("series", lags != NO_EDGE, names, lags=lags.tolist(), **facts)
