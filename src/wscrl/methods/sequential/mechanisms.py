"""Each variable's mechanism in time, and the rows in which an action replaces it.

A mechanism is a sum of splines of a few terms. A term is a variable at some lag, or an action. In a
replaced row, the variable follows the actions and keeps some share of its mechanism, often none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import expit

from wscrl.arrays import Booleans, Floats, Integers
from wscrl.methods.linear import causal_order
from wscrl.methods.sequential.gates import Gates, evidence_for, first_guess, variances_of
from wscrl.methods.sequential.steps import Steps, ridge_solution
from wscrl.nn.additive import Selection, expand, knots_of

KNOTS = 6
LEAST_TERMS = 8  # That are tried for each variable, beside all that are clear,
MOST_TERMS = 40  # up to so many.
CLEAR = 25.0  # The χ² of such a term.
LEAST_GAIN = 0.002  # Of the variance that is left, which a term must explain to stay.
ROUNDS = 2  # Of choosing the terms, with `REGIME_ROUNDS` of EM after each.
REGIME_ROUNDS = 4
LEAST_SWING = 0.04  # By which the actions must sway the rows' own votes for an intervention.
LEAST_NATS = 0.005  # That a second regime must gain in a row, beyond chance.
SCREENED_ROWS = 10_000


@dataclass(frozen=True)
class Mechanism:
    """Of one variable: a regression on centred columns, each a part of some term's spline.

    Attributes:
        piece_of: Each column's place in its spline, where the line comes first.
        precision: The inverse of the columns' covariance.
        variance: Of the residuals.
    """

    mean: float
    columns: Floats
    term_of: Integers
    piece_of: Integers
    slopes: Floats
    precision: Floats
    variance: float

    @property
    def prediction(self) -> Floats:
        return self.mean + self.columns @ self.slopes

    def part_of(self, terms: Integers | int) -> Floats:
        """What these terms add to each row."""
        return self.columns @ (self.slopes * np.isin(self.term_of, terms))

    def gain_of(self, terms: Integers | int) -> float:
        """By what share the residual variance would grow without them."""
        own = np.isin(self.term_of, terms)
        slopes = self.slopes[own]
        return float(slopes @ np.linalg.solve(self.precision[own][:, own], slopes) / self.variance)


class Mechanisms:
    """Of standardised variables. Term l·n + i is variable i at lag l, and the actions follow.

    Rows outside `is_fitted` get innovations too, but shape no mechanism. Variables that are
    `alike` hold parts of each other, so they get no instant edges among them.

    Attributes:
        each: The variables' own.
        innovations: What those leave, also of the rows in which they do not hold.
        posterior: The chance that a variable was intervened on, (rows, n).
        is_gated: Whether the actions say when a variable's mechanism is replaced. Only then can it
            have instant causes, since those otherwise look like a mixture.
        standardised: The innovations, each under its row's likelier regime.
    """

    def __init__(
        self,
        steps: Steps,
        gates: Gates,
        is_fitted: Booleans | None = None,
        alike: Sequence[int] = (),
    ) -> None:
        self.steps = steps
        self.gates = gates
        self.z = steps.now
        self.n = self.z.shape[1]
        self.fitted = np.ones(len(steps)) if is_fitted is None else is_fitted.astype(float)
        self.values = np.asfortranarray(np.c_[steps.window.reshape(len(steps), -1), steps.action])
        self.knots = knots_of(torch.from_numpy(self.values[:SCREENED_ROWS]), KNOTS)
        self._fit(np.zeros((self.n, self.n), bool))
        places = np.argsort(causal_order(self._instant_gains()))
        is_alike = np.isin(np.arange(self.n), alike)
        self._fit((places[:, None] < places) & self.is_gated & ~np.outer(is_alike, is_alike))

    def terms_of(self, cause: int) -> Integers:
        """At each lag from 0."""
        return cause + self.n * np.arange(self.steps.window.shape[1])

    @property
    def action_terms(self) -> Integers:
        return np.arange(self.steps.window[0].size, self.values.shape[1])

    def _fit(self, may_be_instant: Booleans) -> None:
        is_barred = np.pad(~may_be_instant, [(0, self.values.shape[1] - self.n), (0, 0)])
        scores = np.where(is_barred, -1, self._scores)
        tried = [self._tried(column) for column in scores.T]
        self.posterior = np.zeros_like(self.z)
        for done in range(ROUNDS):
            self.each = [self._mechanism(j, terms) for j, terms in enumerate(tried)]
            self.innovations = self.z - np.array([each.prediction for each in self.each]).T
            if not done:
                # A clamp shows in a variable's steps, whatever its innovations.
                stillness = -self.gates.growth_of(self.z - self.steps.window[:, 1])
                growth = np.abs(self.gates.growth_of(self.innovations))
                self.posterior = first_guess(np.maximum(growth, stillness))
            for _ in range(REGIME_ROUNDS):
                self._update_regimes()
        votes = expit(evidence_for(self.replaced, self.innovations, self.posterior))
        is_swayed = self.gates.explained(votes) * votes.var(axis=0) > LEAST_SWING**2
        # Among many cells, EM splits even a Gaussian by chance, but gains little by it.
        self.is_gated = is_swayed & (
            self._gain_of_regimes() > LEAST_NATS + self.gates.terms / len(votes)
        )

    def _gain_of_regimes(self) -> Floats:
        """In nats a row, over one Gaussian."""
        chances = self.gates.mean_of(self.posterior).clip(1e-6, 1 - 1e-6)
        evidence = evidence_for(self.replaced, self.innovations, self.posterior)
        usual = variances_of(self.innovations, 1 - self.posterior)
        ratios = np.square(self.innovations).mean(axis=0) / usual
        mixed = np.logaddexp(np.log1p(-chances), np.log(chances) + evidence).mean(axis=0)
        return mixed + (1 + np.log(ratios) - ratios) / 2

    def _tried(self, scores: Floats) -> Integers:
        count = np.clip((scores > CLEAR).sum(), LEAST_TERMS, MOST_TERMS)
        return np.argsort(-scores)[: min(count, (scores >= 0).sum())]

    @cached_property
    def _scores(self) -> Floats:
        """A χ² of each term (rows) for each variable: of its line, and then of its spline."""
        every = -(-len(self.z) // SCREENED_ROWS)
        values = self.values[::every] - self.values[::every].mean(axis=0)
        z, earlier = values[:, : self.n], values[:, self.n :]
        precision = np.linalg.inv(earlier.T @ earlier + 1e-6 * np.eye(earlier.shape[1]))
        slopes = precision @ (earlier.T @ z)
        left = z - earlier @ slopes
        gains = np.r_[np.zeros((self.n, self.n)), slopes**2 / precision.diagonal()[:, None]]
        for term in range(len(gains)):
            spline = self.splines([term], slice(None, None, every))
            spline -= spline.mean(axis=0)
            gains[term] += (ridge_solution(spline, left) * (spline.T @ left)).sum(axis=0)
        return gains / left.var(axis=0).clip(min=1e-12)

    def splines(self, terms: Integers | list[int], rows: slice = slice(None)) -> Floats:
        values = torch.from_numpy(self.values[rows][:, terms].astype(float))
        return expand(values, self.knots[terms]).flatten(1).numpy()

    def _mechanism(self, j: int, tried: Integers) -> Mechanism:
        columns = np.c_[self.splines(tried), self.z[:, j]]
        weights = self.fitted * (1 - self.posterior[:, j]) + 1e-9
        shares = weights / weights.sum()
        means = shares @ columns
        rooted = columns * np.sqrt(shares)[:, None]
        moments = rooted.T @ rooted - np.outer(means, means)
        selection = Selection(max(2, round(weights.sum())), 1 + KNOTS, LEAST_GAIN)
        chosen = np.flatnonzero(selection(torch.from_numpy(moments)).numpy())
        precision = np.linalg.inv(moments[chosen][:, chosen] + 1e-8 * np.eye(len(chosen)))
        slopes = precision @ moments[chosen, -1]
        variance = max(moments[-1, -1] - slopes @ moments[chosen, -1], 1e-12)
        places, pieces = np.divmod(chosen, 1 + KNOTS)
        centred = columns[:, chosen] - means[chosen]
        return Mechanism(means[-1], centred, tried[places], pieces, slopes, precision, variance)

    def replacing_inputs(self, j: int) -> Floats:
        """What an intervened variable may read: a constant, its usual past and the actions."""
        past = self.each[j].part_of(np.arange(self.n, self.values.shape[1]))
        return np.c_[np.ones(len(self.z)), past, self.steps.action]

    def _update_regimes(self) -> None:
        replaced = np.empty_like(self.z)
        for j, (z, weights) in enumerate(zip(self.z.T, self.posterior.T, strict=True)):
            inputs = self.replacing_inputs(j)
            rows = weights > 0.01
            replaced[:, j] = z - inputs @ ridge_solution(inputs[rows], z[rows], weights[rows])
        evidence = evidence_for(replaced, self.innovations, self.posterior)
        self.posterior = self.gates.posterior(self.posterior, evidence)
        self.replaced = replaced

    @property
    def standardised(self) -> Floats:
        usual = self.innovations / np.sqrt(variances_of(self.innovations, 1 - self.posterior))
        replaced = self.replaced / np.sqrt(variances_of(self.replaced, self.posterior))
        return np.where(self.posterior > 0.5, replaced, usual)

    def _instant_gains(self) -> Floats:
        """How well each variable (rows) explains each other's innovations, if left alone.

        A cause explains its effect also where it is itself intervened on, and an effect its cause
        only where it is not. The weights read the action alone, since an effect's large innovations
        would otherwise pass for its own interventions.
        """
        weights = (1 - self.gates.mean_of(self.posterior)).clip(1e-6, 1) ** 2
        gains = np.zeros((self.n, self.n))
        for i, j in np.argwhere(self._scores[: self.n] + self._scores[: self.n].T > CLEAR):
            inputs = np.c_[np.ones(len(self.z)), self.innovations[:, i], self.splines([i])]
            own = self.innovations[:, j]
            left = own - inputs @ ridge_solution(inputs, own, weights[:, j])
            gains[i, j] = (i != j) * (
                1 - weights[:, j] @ left**2 / (weights[:, j] @ own**2 + 1e-12)
            )
        return gains
