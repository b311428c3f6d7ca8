"""What Python users ask of a fitted model, with their own arrays and DataFrames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.estimator.calibrating import calibrated
from wscrl.estimator.counterfactuals import decoded, moved, solved
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.roles import check_roles, environments_in, roles_in
from wscrl.estimator.scm import Interventions
from wscrl.estimator.what_if import Span, WhatIf, of_log, of_rows
from wscrl.io.in_memory import labels_of, log_of, matrix_of, names_of
from wscrl.io.labels import Titles, titles_of
from wscrl.io.screens.h5ad import is_anndata
from wscrl.io.tables.partners import columns_for


def calibrated_on(fitted: Fitted, x: Any, observed: NDArray[Any], known: Any) -> Fitted:
    """The index of a shorter DataFrame names rows of x."""
    codes = fitted.codes(observed)
    try:
        table = pd.DataFrame(known).astype(float)
    except (ValueError, TypeError):
        raise InputError("known must be a table of numbers, with a column for each name.") from None
    if not (
        all(isinstance(name, str) for name in table)
        and table.columns.is_unique
        and len(table.columns)
    ):
        raise InputError("known must have a column for each variable, with its name.")
    if np.isinf(table.to_numpy()).any():
        raise InputError("known must be finite, or NaN where a value is unknown.")
    index = x.obs.index if is_anndata(x) else x.index if names_of(x) else pd.RangeIndex(len(codes))
    columns = known.values() if isinstance(known, Mapping) else [known]
    has_index = all(hasattr(each, "iloc") for each in columns)
    if has_index and index.is_unique and table.index.isin(index).all():
        codes = codes[index.get_indexer(table.index)]
    elif len(table) != len(codes):
        raise InputError(
            f"x has {len(codes):,} rows, and known {len(table):,}. Give the same rows of both, or "
            "an index of known that names rows of x."
        )
    return calibrated(fitted, codes, {name: own.to_numpy() for name, own in table.items()})


def what_if_of(
    fitted: Fitted,
    x: Any,
    observed: NDArray[Any],
    do: Interventions,
    given: Mapping[str, Any],
    span: Span,
    flag: str | None,
) -> WhatIf:
    """In the form of x. A role that is not given is the fitted one, if x has that column."""
    given = {key: value for key, value in given.items() if value is not None}
    check_roles(fitted, given, span)
    do = in_order_of(x, do)
    if fitted.kind != "series":
        labels = _environments(fitted, x, given.get("environment"), len(observed))
        outcome = of_rows(fitted, observed, do, labels, flag)
    else:
        roles = (roles_in(fitted, names) if (names := names_of(x)) else {}) | given
        if roles.get("time") is None:
            raise InputError("This model is of a log. Give its time.")
        forms = fitted.dynamics.actions if fitted.dynamics else []
        action = roles.get("action") if forms else None
        log = log_of(x, roles["time"], action, roles.get("episode"), forms, fitted.names)
        outcome = of_log(fitted, observed, log, do, span, flag)
    return WhatIf(*(_like(fitted, x, shown(fitted, x, each)) for each in outcome))


def in_order_of(x: Any, do: Interventions) -> Interventions:
    """A Series of values is matched by its index."""
    if not isinstance(do, Mapping):
        return do
    return {key: labels_of(x, own) if hasattr(own, "to_frame") else own for key, own in do.items()}


def shown(fitted: Fitted, x: Any, observations: Floats) -> Floats:
    """Images as floats from 0 to 1, and a screen's cells at the depths of those in x."""
    if screen := fitted.screen:
        return screen.changed_cells(*matrix_of(x, screen.genes), observations)
    return np.clip(observations / 255, 0, 1) if fitted.features.is_image else observations


def _environments(fitted: Fitted, x: Any, given: Any, rows: int) -> Titles | None:
    annotations = x.obs if is_anndata(x) else x
    if given is None or isinstance(given, str):
        table = annotations if names_of(annotations) else pd.DataFrame()
        return environments_in(fitted, table, given, "x")
    return titles_of(labels_of(annotations, given), rows, "x", "environments")


def _like(fitted: Fitted, x: Any, values: Floats) -> Any:
    if fitted.screen or not (names := names_of(x)):
        return values
    columns = columns_for(fitted.names, names, "x") if fitted.names else range(len(names))
    table = x.copy()
    table.isetitem([*columns], pd.DataFrame(values, x.index))
    return table


def explained_change(fitted: Fitted, x: NDArray[Any], x_after: NDArray[Any]) -> float:
    """Of the features' squared change within pairs, by the one intervention that explains most."""
    codes, after = fitted.codes(x), fitted.codes(x_after)
    features = fitted.features.encode(x_after)

    def errors_of(guess: NDArray[Any]) -> Floats:
        return (fitted.features.encode(guess) - features).square().sum(dim=1).numpy()

    unchanged = least = errors_of(x)
    for is_target in np.eye(codes.shape[1], dtype=bool):
        new_codes = solved(fitted, codes, np.where(is_target, after, np.nan))
        least = np.minimum(least, errors_of(moved(fitted, x, codes, new_codes)))
    return float(1 - least.sum() / max(unchanged.sum(), 1e-30))


def explained_variance(fitted: Fitted, x: NDArray[Any]) -> float:
    """Of the features, by decoding the variables. One row has none."""
    if len(x) < 2:
        return np.nan
    features = fitted.features.encode(x)
    left = (decoded(fitted, fitted.codes(x)) - features).square().sum()
    return float(1 - left / (features - features.mean(dim=0)).square().sum().clamp(min=1e-30))
