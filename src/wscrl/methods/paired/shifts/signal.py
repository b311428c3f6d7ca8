"""What lasts within a pair, and how many coordinates it takes to chart that.

Pairs have the shape (2, pairs, features). Noise is drawn afresh, so whatever lasts is signal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from wscrl.arrays import Floats
from wscrl.nn.random_features import residuals

MOST_PAIRS = 20_000
CHART_PAIRS = 3000  # Fewer, since each coordinate of a chart takes a nonlinear regression.
# Of the largest variance. Directions below it hold only rounding errors.
RANK = 1e-12
MIN_CORRELATION = 0.08
# Among too many directions some last by chance, so only the widest are looked at.
PAIRS_PER_DIRECTION = (25, 80)
CHART_FEATURES = 200  # The most random features of those regressions.
MOST_NONLINEAR = 30  # The most coordinates of a nonlinear chart.
# Of one variable's variance among the features. A wider coordinate always counts.
WIDE = 0.009
SLIGHT = 0.001  # A slighter one never does.
NOVEL = 0.55  # One in between counts if curves of the others leave this share of it.


@dataclass(frozen=True)
class Signal:
    """`axes` (features, k) give standardised projections, with these correlations within a pair."""

    axes: Floats
    correlations: Floats


def signal_of(pair: Floats, least: int = 0) -> Signal:
    """With at least `least` directions, even if they do not last."""
    pair = pair[:, :MOST_PAIRS].astype(float)
    # Rounding errors last too in pairs that are identical.
    moved = (pair[0] != pair[1]).any(axis=1)
    pair = pair[:, moved] if moved.sum() > 1 else pair
    pair = pair - pair.mean(axis=(0, 1))
    rows = pair.reshape(-1, pair.shape[2])
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(rows.T @ rows / len(rows)))
    rank = max(least, int((variances > RANK * variances[0]).sum()))
    whitener = axes[:, :rank] / np.sqrt(variances[:rank].clip(min=RANK * variances[0]))
    whitened = pair @ whitener
    cross = whitened[0].T @ whitened[1] / pair.shape[1]

    def among(count: int) -> Signal:
        # Not its symmetric part, in which a strong edge can cancel what lasts.
        part = cross[:count, :count]
        squares, turns = np.linalg.eigh((part @ part.T + part.T @ part) / 2)
        correlations = np.sqrt(squares.clip(min=0))[::-1]
        chance = max(MIN_CORRELATION, 2.3 * (count / pair.shape[1]) ** 0.5)
        kept = max(least, int((correlations > chance).sum()))
        return Signal(whitener[:, :count] @ turns[:, ::-1][:, :kept], correlations[:kept])

    counts = {min(rank, max(2, least, pair.shape[1] // each)) for each in PAIRS_PER_DIRECTION}
    return max(map(among, sorted(counts, reverse=True)), key=lambda found: len(found.correlations))


@dataclass(frozen=True)
class Chart:
    """Linear coordinates, each chosen where curves of the earlier ones explain the least.

    Attributes:
        axes: Shape (features, k).
        variances: The lasting variance that each one adds, in the features' units.
        novelties: The share of it that those curves leave. A mere bend of the others has little.
    """

    axes: Floats
    variances: Floats
    novelties: Floats


def chart_of(pair: Floats, signal: Signal, most: int) -> Chart:
    pair = pair[:, :CHART_PAIRS] - pair.mean(axis=(0, 1))
    shared = pair @ signal.axes
    flat = shared.reshape(-1, shared.shape[2])
    loadings = np.linalg.lstsq(flat, pair.reshape(len(flat), -1), rcond=None)[0]
    scaling = np.linalg.qr(loadings.T).R.T
    values = shared @ scaling
    turns = np.empty((len(scaling), 0))
    variances = []
    novelties = []
    for _ in range(min(most, len(scaling))):
        linear = left = values
        if (known := values @ turns).size:
            linear = residuals(known, values, 0)
            left = residuals(known, values, n_features_for(known.shape[2], pair.shape[1]))
        sizes, directions = np.linalg.eigh(shared_covariance(left))
        # Where nothing lasts any more, the top direction could be one that is taken already.
        turn = directions[:, -1] if sizes[-1] > 1e-12 else null_space(turns.T)[:, 0]
        variances.append(sizes[-1])
        novelties.append(sizes[-1] / (turn @ shared_covariance(linear) @ turn + 1e-300))
        turns = np.c_[turns, turn]
    return Chart(signal.axes @ scaling @ turns, np.array(variances), np.array(novelties))


def dimensions_of(pair: Floats, signal: Signal) -> list[int]:
    """The likeliest first: coordinates count until one is slight and mostly a bend of others."""
    chart = chart_of(pair, signal, MOST_NONLINEAR)
    shares = chart.variances * np.arange(1, len(chart.variances) + 1) / pair[0].var(axis=0).sum()
    is_new = (shares > WIDE) | ((shares > SLIGHT) & (chart.novelties > NOVEL))
    count = max(2, int(np.r_[is_new, False].argmin()))
    may_be_fewer = (chart.novelties[count - 1 : count] < NOVEL).any()
    return [count, count + 1] + [count - 1] * int(may_be_fewer)


def n_features_for(dimensions: int, pairs: int) -> int:
    """As many hinges as a regression on so many pairs can bear."""
    return min(CHART_FEATURES, 12 * dimensions**2, pairs // 6)


def shared_covariance(values: Floats) -> Floats:
    cross = values[0].T @ values[1] / values.shape[1]
    return (cross + cross.T) / 2
