"""Examples 1 and 2 of section B: two different models whose paired data cannot be told apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import ks_2samp

PAIRS = 50_000
TURN = 2 * np.pi


@dataclass(frozen=True)
class TwoVariables:
    """z1 = ε1 and z2 = mechanism(ε2, z1). An intervention on z2 sets it to forced(new, z1)."""

    noise: Callable
    new: Callable
    mechanism: Callable
    forced: Callable
    decoder: Callable

    def sample(self, seed):
        """The variables before interventions, and the observed pairs (pairs, features)."""
        rng = np.random.default_rng(seed)
        (z1, noise), new, target = self.noise(rng), self.new(rng), rng.integers(3, size=PAIRS)
        z1_after = np.where(target == 1, new, z1)
        z2_after = np.where(target == 2, self.forced(new, z1), self.mechanism(noise, z1_after))
        z2 = self.mechanism(noise, z1)
        return (z1, z2), np.stack([*self.decoder(z1, z2), *self.decoder(z1_after, z2_after)], 1)


def least_p_value(one, other):
    """Of two-sample tests on independent draws, along random curved directions of the pairs."""
    first, second = one.sample(seed=1)[1], other.sample(seed=2)[1]
    directions = np.random.default_rng(0).standard_normal((40, first.shape[1])) / 2
    return min(
        ks_2samp(np.sin(first @ w + 1), np.sin(second @ w + 1), method="asymp").pvalue
        for w in directions
    )


def agree(one, other):
    return least_p_value(one, other) > 0.01 / 40


def differ(one, other):
    return least_p_value(one, other) < 1e-12


def bend(z1, z2):
    return z1 + np.tanh(z2), z2 - 0.5 * z1


def test_example_1_imperfect_interventions():
    first = TwoVariables(
        noise=lambda rng: rng.standard_normal((2, PAIRS)),
        new=lambda rng: rng.standard_normal(PAIRS),
        mechanism=lambda noise, z1: noise + np.tanh(z1),
        forced=lambda new, z1: new + 0.3 * z1,
        decoder=bend,
    )
    second = replace(
        first,
        mechanism=lambda noise, z1: first.mechanism(noise, z1) + z1,
        forced=lambda new, z1: first.forced(new, z1) + z1,
        decoder=lambda z1, z2: bend(z1, z2 - z1),
    )

    assert agree(first, second)
    # One observation, but second variables that no elementwise map relates: their ranks differ.
    ((_, ours), x), ((_, theirs), same_x) = first.sample(seed=0), second.sample(seed=0)
    np.testing.assert_allclose(x, same_x, atol=1e-12)
    assert np.mean((np.diff(ours) > 0) != (np.diff(theirs) > 0)) > 0.1
    # With perfect interventions, as the theorem assumes, the data tell the two apart.
    assert differ(*(replace(model, forced=lambda new, z1: new) for model in (first, second)))


def torus(z1, z2):
    return np.cos(z1), np.sin(z1), np.cos(z2), np.sin(z2)


def test_example_2_circle_valued_variables():
    with_edge = TwoVariables(
        noise=lambda rng: (rng.uniform(0, TURN, PAIRS), rng.vonmises(0, 1, PAIRS)),
        new=lambda rng: rng.uniform(0, TURN, PAIRS),
        mechanism=lambda noise, z1: (noise + z1) % TURN,
        forced=lambda new, z1: new,
        decoder=torus,
    )
    without_edge = replace(
        with_edge,
        mechanism=lambda noise, z1: noise % TURN,
        decoder=lambda z1, z2: torus(z1, z2 + z1),
    )

    def dependence(model):
        z1, z2 = model.sample(seed=0)[0]
        return abs(np.exp(1j * (z2 - z1)).mean())

    assert agree(with_edge, without_edge)
    assert dependence(with_edge) > 0.4 > 0.02 > dependence(without_edge)
    # It rests on the new values being the same after any turn of the circle.
    lopsided = (
        replace(m, new=lambda rng: rng.vonmises(0, 2, PAIRS)) for m in (with_edge, without_edge)
    )
    assert differ(*lopsided)
