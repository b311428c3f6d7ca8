"""A model's errors in what-ifs: measured on pairs, and otherwise worked out from its fit."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import norm

from wscrl.arrays import Floats, Integers, capped, standardise
from wscrl.estimator.counterfactuals import decoded, moved, solved
from wscrl.estimator.error_model import ErrorModel
from wscrl.estimator.fitted import Fitted
from wscrl.methods.sequential.steps import ridge_solution

COVERAGE = 0.9
REACH = float(norm.ppf((1 + COVERAGE) / 2))  # Of an interval, in standard deviations.
LEAST_PAIRS = 50
# Without noise, an error is the same share of every change, and would lie right at the bound.
MARGIN = 1.2
SETTLING_ROWS = 20  # Over which an error in a series builds up.
# These were tuned on simulated linear systems with seeds from 100 up. The first two are in units of
# the variance that as many rows leave a regression's slope.
MIXING = {"environments": 0.1, "series": 0.8, "pairs": 0.1}
MECHANISMS = {"environments": 1.0, "series": 2.0, "pairs": 1.0}
LINEAR_SHARE = 0.01  # Of the variance, that such components may leave.
MISFIT = 0.2  # Of what decoding misses, for a change of all variables by a deviation.
BENT_MIXING = 0.2  # Of the share of a code's variance that is no line of the features.
FULL_AGREEMENT = 0.97  # That of two exact halves, as steps measure it.


def errors_of_pairs(fitted: Fitted, x: NDArray[Any], x_after: NDArray[Any]) -> ErrorModel | None:
    """Each pair is a what-if that was really measured. None if too few have a known target."""
    targets = fitted.infer_targets(x, x_after)
    if targets is None or (is_used := targets > 0).sum() < LEAST_PAIRS:
        return None
    x, x_after = x[is_used], x_after[is_used]
    codes, after = fitted.codes(x), fitted.codes(x_after)
    is_target = targets[is_used, None] == 1 + np.arange(codes.shape[1])
    new_codes = solved(fitted, codes, np.where(is_target, after, np.nan))
    errors = np.abs(moved(fitted, x, codes, new_codes) - x_after).reshape(len(x), -1)
    sizes = np.c_[np.ones(len(x)), np.square(new_codes - codes) * is_target]
    squares = np.square(capped(errors, axis=0))
    # Large changes have the most varied errors, and would otherwise decide the floor.
    weights = 1 / (1 + sizes[:, 1:] @ (1 / codes.var(axis=0).clip(min=1e-30)))[:, None]
    slopes = np.linalg.lstsq(sizes * weights, squares * weights, rcond=None)[0].clip(min=0)
    slopes[0] += 1e-3 * squares.mean(axis=0) + 1e-300
    # Scaled so that the intervals cover as much as they claim, whatever the errors' shape.
    slopes *= np.square(np.quantile(errors / np.sqrt(sizes @ slopes), COVERAGE, axis=0) / REACH)
    return ErrorModel(slopes[0], 0 * slopes[1:], MARGIN * slopes[1:], np.zeros(codes.shape[1]))


def errors_of_rows(fitted: Fitted, x: NDArray[Any]) -> ErrorModel:
    """From the sensors' noise, and from how well so many rows fix the variables and mechanisms."""
    codes = fitted.codes(x)
    n = codes.shape[1]
    spread = fitted.scm.spread.numpy().astype(float)
    steps = np.diag(spread / 2)
    centre = np.median(codes, axis=0)
    high, low = (fitted.features.decode(decoded(fitted, centre + s * steps)) for s in (1, -1))
    loadings = (high - low).reshape(n, -1)
    mixing = _mixing(fitted, x, codes)
    others = np.square(loadings).sum(axis=0) - np.square(loadings)
    growth = mixing[:, None] / (n - 1) * others.clip(min=0) + _of_mechanisms(fitted, loadings)
    noise, misfit = _noise_and_misfit(fitted, x, codes)
    # Only a change of the variables meets another part of the decoder's misfit.
    growth = (growth + MISFIT * misfit / n) / np.square(spread)[:, None]
    return ErrorModel(noise, growth, 0 * growth, np.sqrt(mixing) * spread)


def _noise_and_misfit(fitted: Fitted, x: NDArray[Any], codes: Floats) -> tuple[Floats, Floats]:
    """The variance between two measurements of one state, and what decoding misses beyond that.

    Where the sensors are linear, as many principal components as variables leave only the noise.
    """
    n = codes.shape[1]
    features = fitted.features.encode(x)
    centred = features - features.mean(dim=0)
    axes = torch.linalg.svd(centred, full_matrices=False).Vh[:n]
    projected = features - centred + centred @ axes.T @ axes
    by_decoder, by_components = (
        _between_rows((x - fitted.features.decode(guess)).reshape(len(x), -1))
        for guess in (decoded(fitted, codes), projected)
    )
    is_linear = (projected - features).square().sum() < LINEAR_SHARE * centred.square().sum()
    noise = np.minimum(by_decoder, by_components) if is_linear else by_decoder
    # The codes take up a part of the noise.
    whole = len(noise) / max(1, len(noise) - n)
    return whole * noise, (by_decoder - noise).clip(min=0)


def _between_rows(left: Floats) -> Floats:
    """The variance of two rows' difference, as far as an interval's width tells it."""
    others = np.random.default_rng(0).permutation(len(left))
    return np.square(np.quantile(np.abs(left - left[others]), COVERAGE, axis=0) / REACH)


def _rows_behind(fitted: Fitted) -> Floats | Integers:
    """Each variable's identification: those of its own environments, or its share of all."""
    n = len(fitted.variables)
    rows = np.zeros(n)
    for each in fitted.diagnostics.environments:
        rows[each["targets"]] += each["rows"]
    return np.where(rows > 0, rows, fitted.samples / (n + 1))


def _mixing(fitted: Fitted, x: NDArray[Any], codes: Floats) -> Floats:
    """The share of each code's variance that is other variables'."""
    mixing = MIXING[fitted.kind] * (len(fitted.variables) - 1) / _rows_behind(fitted)
    if agreement := fitted.diagnostics.agreement:
        return mixing + (1 - np.square(np.array(agreement) / FULL_AGREEMENT)).clip(min=0)
    # A network is about as inexact as it is curved.
    features, z = standardise(fitted.features.encode(x).numpy()), standardise(codes)
    bent = (z - features @ ridge_solution(features, z)).var(axis=0)
    return mixing + BENT_MIXING * bent


def _of_mechanisms(fitted: Fitted, loadings: Floats) -> Floats:
    """A cause's change meets each of its edges' errors, and those reach all that follows."""
    scm = fitted.scm
    rows = fitted.samples
    if dynamics := fitted.dynamics:
        slopes, noise = dynamics.slopes(), np.array(dynamics.innovations)
    else:
        slopes = (scm.weights * scm.spread[:, None] / scm.spread).numpy()
        noise = (scm.residual / scm.spread).numpy()
        rows = next((each["rows"] for each in fitted.diagnostics.environments), rows)
    reached = loadings
    for _ in range(max(SETTLING_ROWS, len(slopes))):
        reached = loadings + slopes @ reached
    edge_errors = MECHANISMS[fitted.kind] * fitted.adjacency * np.square(noise) / rows
    return edge_errors @ np.square(reached)
