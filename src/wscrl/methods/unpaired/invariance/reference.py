"""Which environment has no intervention, where the data alone show it.

Each other environment differs from that one in a single noise, and from the rest in two.
"""

from dataclasses import replace

import numpy as np

from wscrl.arrays import Floats, Integers
from wscrl.methods.unpaired.invariance.directions import LEAST_GAIN, reference_misfit
from wscrl.methods.unpaired.invariance.moments import ROWS_PER_DIRECTION, Moments, divergence

MOST_DIRECTIONS = 100
MOST_CANDIDATES = 6  # Only the environments nearest to all others are tried as the reference.
# Of the pooled variance, so that a variable which is held at one value stays finite.
RIDGE = 1e-3
# The next best must leave so many times as much unexplained.
CLEAR_LEAD = 3.0


def clear_reference(x: Floats, environment: Integers) -> int | None:
    """None unless one environment explains the others far better than any other does."""
    moments = _whitened_together(x, environment)
    count = len(moments.counts)
    if count < 3 or not moments.means.size:
        return None
    distances = np.array([_distances_from(_seen_from(moments, e)) for e in range(count)])
    distances = np.log1p(distances[np.arange(count)[:, None], _places(count)])
    nearest = np.argsort((distances + distances.T).sum(axis=1))[:MOST_CANDIDATES]
    left = {e: reference_misfit(_seen_from(moments, e)) for e in nearest.tolist()}
    best = min(left, key=left.__getitem__)
    # One that does not differ from the best is the same choice.
    rivals = [left[e] for e in left if distances[best, e] + distances[e, best] > LEAST_GAIN]
    is_clear = rivals and min(rivals) > CLEAR_LEAD * left[best] + LEAST_GAIN
    return best if is_clear else None


def is_mixture_of_others(x: Floats, environment: Integers, which: int) -> bool:
    """Whether an environment looks like rows drawn from all the others, as lost labels would."""
    moments = _whitened_together(x, (environment == which).astype(int))
    return bool(_distances_from(_seen_from(moments, 0))[1] <= LEAST_GAIN)


def _whitened_together(x: Floats, environment: Integers) -> Moments:
    """Every environment has the same weight in that, whatever its size."""
    moments = Moments.of(x, environment)
    pooled = moments.covariances.mean(axis=0) + np.atleast_2d(np.cov(moments.means.T))
    most = min(MOST_DIRECTIONS, int(moments.counts.min()) // ROWS_PER_DIRECTION)
    whitened = moments.mapped(replace(moments, covariances=pooled[None]).whitener(most))
    covariances = whitened.covariances + RIDGE * np.eye(whitened.means.shape[1])
    # Or a small environment would be forgiven more, and win by that.
    return Moments(
        np.full_like(whitened.counts, whitened.counts.min()), whitened.means, covariances
    )


def _seen_from(moments: Moments, first: int) -> Moments:
    order = [first, *(e for e in range(len(moments.counts)) if e != first)]
    turned = Moments(moments.counts[order], moments.means[order], moments.covariances[order])
    return turned.mapped(turned.whitener(turned.means.shape[1]))


def _places(count: int) -> Integers:
    """Where `_seen_from` puts each environment (columns), for each first one (rows)."""
    first, other = np.indices((count, count))
    return np.where(other == first, 0, other + (other < first))


def _distances_from(whitened: Moments) -> Floats:
    """In nats, beyond what sampling gives."""
    size = whitened.means.shape[1]
    plain = np.array([*map(divergence, whitened.means, whitened.covariances)])
    return (plain - size * (size + 3) * whitened.chance).clip(min=0)
