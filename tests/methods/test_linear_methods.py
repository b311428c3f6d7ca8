"""The parts of `rare-changes` and `mean-shifts`, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from wscrl.methods.linear import causal_order
from wscrl.methods.paired.rare_changes.moves import Moves, erased, verdict_on
from wscrl.methods.unpaired.mean_shifts.drift import Drift
from wscrl.methods.unpaired.mean_shifts.grouping import falls_apart, groups_of
from wscrl.methods.unpaired.mean_shifts.shifts import Shifts
from wscrl.methods.unpaired.mean_shifts.solution import solve

PAIRS = 6000


@pytest.fixture(scope="module")
def redrawn():
    """Three uniform variables (2, pairs, 3), of which each is redrawn in a quarter of the pairs."""
    rng = np.random.default_rng(0)
    before, new = rng.uniform(-1, 1, (2, PAIRS, 3))
    is_hit = rng.integers(4, size=PAIRS)[:, None] == np.arange(1, 4)
    return np.stack([before, np.where(is_hit, new, before)])


def moves_of(code):
    return Moves.of(code, np.random.default_rng(1).permutation(PAIRS))


@pytest.mark.parametrize("curve", [lambda v: v, np.square, lambda v: 1.0 * (v > 0.3)])
def test_any_function_of_one_variable_changes_at_the_rate_of_its_redraws(redrawn, curve):
    assert moves_of(curve(redrawn[..., 0])).change == pytest.approx(1 / 4, abs=0.02)


def test_a_sum_of_two_variables_changes_more(redrawn):
    # Of two such uniforms, E|u - u'| = 2/3, and that of their sum is 14/15.
    expected = (2 / 4 * 2 / 3) / (14 / 15)

    assert moves_of(redrawn[..., :2].sum(axis=2)).change == pytest.approx(expected, abs=0.02)


def test_only_a_code_with_redraws_of_its_own_is_a_variable(redrawn):
    first, second, third = redrawn.transpose(2, 0, 1)
    known = [moves_of(first), moves_of(second)]
    jitter = np.random.default_rng(2).laplace(0, 0.12, first.shape)

    assert verdict_on(moves_of(third), known) == "variable"
    assert verdict_on(moves_of(third[[0, 0]] + jitter), known) == "nuisance"
    assert verdict_on(moves_of(np.cos(3 * first)), known) != "variable"
    assert verdict_on(moves_of(first * second), known) != "variable"


def test_an_intervention_erases_its_noise_and_its_parents_share():
    parent, noise, new = np.random.default_rng(0).standard_normal((3, 20_000))
    codes = np.array([[parent, noise], [parent, new - 0.7 * parent]]).transpose(0, 2, 1)

    np.testing.assert_allclose(erased(codes, 1), [0.7, 1], atol=0.03)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.permutations(range(5)))
def test_the_order_puts_each_ancestor_first(order):
    shares = np.zeros((5, 5))
    shares[np.ix_(order, order)] = np.triu(np.full((5, 5), 0.2))

    assert causal_order(shares) == [*order]


@pytest.mark.parametrize(
    ("shifts", "groups"),
    [
        ([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0], [1], [2]]),
        ([[1, 0.5, 0], [0, 0, 1], [-1, 0.5, 0], [0, 0, 2]], [[0, 2], [1, 3]]),  # A curve, a line.
        ([[1, 0, 0], [2, 0, 0], [1, 0.6, 0], [2, 1.2, 0]], [[0, 1], [2, 3]]),  # Two alike.
    ],
)
def test_levels_are_shifts_that_stand_apart_together(shifts, groups):
    units = np.array(shifts) / np.linalg.norm(shifts, axis=1, keepdims=True)

    assert groups_of(units @ units.T) == groups


@pytest.mark.parametrize(("tilt", "is_two"), [(0.05, False), (0.4, True)])
def test_two_look_alikes_in_one_group_show(tilt, is_two):
    shifts = np.array([[1, 0], [-1, 0], [1, tilt], [-1, -tilt]])
    units = shifts / np.linalg.norm(shifts, axis=1, keepdims=True)

    assert falls_apart(units @ units.T) == is_two


def test_the_bootstrap_gives_the_long_run_variance_of_rows_that_follow_each_other():
    persistence, rows = 0.8, 6000
    x = lfilter([1], [1, -persistence], np.random.default_rng(0).standard_normal((4 * rows, 6)), 0)

    shifts = Shifts.of(x, np.arange(4).repeat(rows))

    expected = 2 / rows / (1 - persistence) ** 2
    assert np.square(shifts.by_chance[:, 1:]).mean() == pytest.approx(expected, rel=0.3)
    assert shifts.drift.is_serial
    assert not shifts.is_shifted.any()


def test_only_a_random_walk_is_drift():
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((12_000, 3))
    sources[:, 0] = sources[:, 0].cumsum() / 20
    sources[:, 1] = lfilter([0.6], [1, -0.8], sources[:, 1])
    mixing = rng.standard_normal((3, 8))
    x = sources @ mixing + 0.1 * rng.standard_normal((12_000, 8))

    drift = Drift.of(x, np.arange(8).repeat(1500), None, 1e-3)

    assert drift.directions == 1
    assert np.linalg.norm(mixing[0] @ drift.steady) < 0.1 * np.linalg.norm(mixing[0])


def test_shifts_give_a_linear_chain_with_its_standardised_slopes():
    rng = np.random.default_rng(0)
    environment = np.arange(4).repeat(5000)
    z = rng.standard_normal((len(environment), 3))
    for j in range(3):
        z[:, j] += np.where(environment == j + 1, 1.5, z[:, j - 1] * (j > 0))
    x = z @ rng.standard_normal((3, 10)) + 0.01 * rng.standard_normal((len(z), 10))

    solution = solve(Shifts.of(x, environment))

    slopes = np.abs(solution.edges.slopes) * solution.edges.graph
    np.testing.assert_allclose(slopes, np.diag(np.sqrt([1 / 2, 2 / 3]), k=1), atol=0.05)
