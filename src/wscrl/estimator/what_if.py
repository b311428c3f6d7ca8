"""A user's rows as they would have been, with intervals; or a refusal."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Booleans, Floats
from wscrl.errors import InputError
from wscrl.estimator.checks import UNIDENTIFIED
from wscrl.estimator.counterfactuals import moved, solved
from wscrl.estimator.error_model import ErrorModel
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.measuring_errors import REACH, errors_of_rows
from wscrl.estimator.roles import cut_off
from wscrl.estimator.scm import Interventions, check_lengths, held_values, whole
from wscrl.io.labels import Titles
from wscrl.io.series_files import UserSeries
from wscrl.progress import logger

FAR = 4.0  # In deviations. Hardly any of a Gaussian variable's data lie beyond.
STEP_RATIO = 1.2  # By which a log's step in time may differ from the fitted one.
MOST_CELLS = 50_000_000
LEAST_ROWS = 30  # That show the noise, where a model has not stored it.
# After these, no variable has known effects,
BARS_ALL = {"no_finder", "no_interventions", "not_paired", "swapped"}
# and after these, the ones that they name are not known to be variables at all.
BARS_THE_NAMED = UNIDENTIFIED | {"few_interventions", "halves_differ", "ill_conditioned"}


# The first and the last row that are held, counted from 1.
Span = tuple[int | None, int | None]


class WhatIf(NamedTuple):
    """The observations as they would have been, and where 90% of new measurements would lie."""

    rows: Any
    low: Any
    high: Any


def held_codes(fitted: Fitted, do: Interventions, rows: int) -> Floats:
    """Shape (rows, variables), with NaN for the free ones."""
    values = held_values(do, fitted.variables, float)
    check_lengths(values, fitted.variables, rows)
    held = np.full((rows, len(fitted.variables)), np.nan)
    for variable, own in values.items():
        held[:, variable] = fitted.scales[variable].codes_of(own.numpy())
    return held


def extrapolations(fitted: Fitted, held: Floats) -> list[str]:
    """A sentence for each variable that is held far from all its data."""
    mean, spread = fitted.scm.mean.numpy(), fitted.scm.spread.numpy()
    distances = np.nan_to_num(np.abs(held - mean) / spread).max(axis=0)
    sentences = []
    for i in np.flatnonzero(distances > FAR):
        usual = np.sort(fitted.scales[i].values_of(mean[i] + np.array([-2, 2]) * spread[i]))
        sentences.append(
            f"{fitted.variables[i]} is set {distances[i]:.3g} deviations from its mean, far "
            f"outside the data, most of which lie from {usual[0]:.3g} to {usual[1]:.3g}."
        )
    return sentences


def of_rows(
    fitted: Fitted,
    x: NDArray[Any],
    do: Interventions,
    environments: Titles | None,
    overruling_flag: str | None,
) -> WhatIf:
    """A row's environment says which of its variables were cut off from their causes."""
    held = _checked(fitted, x, do, overruling_flag)
    codes = fitted.codes(x)
    is_cut = cut_off(fitted, environments, len(x)) & np.isnan(held)

    def solve(held: Floats) -> Floats:
        return solved(fitted, codes, np.where(is_cut, codes, held))

    return _outcome(fitted, x, codes, held, solve, np.ones(len(x), bool))


def of_log(
    fitted: Fitted,
    x: NDArray[Any],
    log: UserSeries,
    do: Interventions,
    span: Span,
    overruling_flag: str | None,
) -> WhatIf:
    """x and the outcome are in the user's order of rows, and `log` goes episode by episode."""
    if fitted.dynamics is None:
        raise InputError("This model has not stored its mechanisms in time. Fit it again.")
    order = log.rows.argsort()
    held = _checked(fitted, x, do, overruling_flag)[order.argsort()]
    x = x[order.argsort()]
    numbers = log.rows + 1
    first = 1 if span[0] is None else whole("start", span[0], 1)
    last = numbers.max() if span[1] is None else whole("stop", span[1], first)
    if not (is_held := (first <= numbers) & (numbers <= last)).any():
        raise InputError(f"The log has no row from {first} on: its last is {numbers.max()}.")
    held[~is_held] = np.nan
    step = fitted.dynamics.step
    if overruling_flag and log.step and step and abs(np.log(log.step / step)) > np.log(STEP_RATIO):
        raise InputError(
            f"These rows lie {log.step:g} apart in time, and the fitted ones {step:g}, so every "
            f"lag would be wrong. If only the time's unit differs, give {overruling_flag}."
        )
    if episodes := log.episode.max():
        logger.info(f"The change starts afresh in each of the {episodes + 1:,} episodes.")
    latest = np.maximum.accumulate(np.where(is_held, log.episode, -1))
    codes = fitted.codes(x)
    solve = partial(fitted.dynamics.played, codes, log=log)
    outcome = _outcome(fitted, x, codes, held, solve, latest == log.episode)
    return WhatIf(*(each[order] for each in outcome))


def _checked(fitted: Fitted, x: NDArray[Any], do: Interventions, flag: str | None) -> Floats:
    if x.size > MOST_CELLS:
        raise InputError(f"There are {x.size:,} values; the limit is {MOST_CELLS:,}. Split them.")
    held = held_codes(fitted, do, len(x))
    if not (variables := np.flatnonzero(~np.isnan(held[0])).tolist()):
        raise InputError("Set at least one variable.")
    for check in fitted.checks:
        for i in variables:
            if check.code in BARS_ALL or (check.code in BARS_THE_NAMED and check.is_about(i)):
                raise InputError(
                    f"This fit cannot say what setting {fitted.variables[i]} would do. "
                    + check.worded(fitted.variables)
                )
    for sentence in extrapolations(fitted, held) if flag else ():
        raise InputError(f"{sentence} Check its unit; or, to extrapolate, give {flag}.")
    for i in variables:
        logger.info(f"{fitted.variables[i]} is {fitted.scales[i].description}.")
    if {fitted.variables[i] for i in variables} - {*fitted.trusted}:
        logger.warning("Warning: the fit has warnings, which the intervals do not allow for.")
    return held


def _outcome(
    fitted: Fitted,
    x: NDArray[Any],
    codes: Floats,
    held: Floats,
    solve: Callable[[Floats], Floats],
    is_affected: Booleans,
) -> WhatIf:
    errors = fitted.errors or _errors_from(fitted, x)
    new_codes = solve(held)
    rows = moved(fitted, x, codes, new_codes)
    changes = np.square(new_codes - codes)
    growth = changes @ errors.growth + (changes * ~np.isnan(held)) @ errors.held_growth
    variances = (errors.floor + growth).reshape(x.shape)
    # A held code misses the value that was meant, and that reaches all its effects.
    for i in np.flatnonzero(~np.isnan(held).all(axis=0)):
        if miss := max(errors.code_errors[i], fitted.scales[i].error):
            nudged = solve(held + miss * np.eye(len(held.T))[i])
            variances += np.square(moved(fitted, x, codes, nudged) - rows)
    reach = REACH * np.sqrt(variances)
    reach[~is_affected] = 0
    return WhatIf(rows, rows - reach, rows + reach)


def _errors_from(fitted: Fitted, x: NDArray[Any]) -> ErrorModel:
    if len(x) < LEAST_ROWS:
        raise InputError(
            f"This model has not stored its errors. Give at least {LEAST_ROWS} rows, which show "
            "the noise, or fit it again."
        )
    return errors_of_rows(fitted, x)
