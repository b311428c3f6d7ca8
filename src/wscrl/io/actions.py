"""The columns of a log that say what was done: labels, and set-points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.io.labels import NONE, is_blank, title_of
from wscrl.io.tables.numeric_table import MISSING, number_in
from wscrl.io.tables.partners import columns_for

MOST_CODES = 32  # So many whole numbers are still labels. More are a set-point.
MOST_LABELS = 100  # Of all columns together, with one for each set-point.


@dataclass(frozen=True)
class Action:
    """One column. `values` are places among its `labels`, or else a set-point, NaN where blank."""

    name: str
    values: Floats
    labels: list[str] | None = None

    def at(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows])

    def title(self, label: int) -> str:
        return f"{self.name} = {(self.labels or [])[label]}"

    @property
    def columns(self) -> Floats:
        """An indicator for each label, or the standardised set-point.

        A blank may mean that nothing is set, or that nothing changed, so then there are three:
        whether it is set, its value or 0, and its last value.
        """
        if self.labels:
            return np.eye(len(self.labels), dtype=np.float32)[self.values.astype(int)]
        values = pd.Series(self.values - np.nanmean(self.values)) / (np.nanstd(self.values) or 1)
        parts = [values.notna(), values, values.ffill()] if values.isna().any() else [values]
        return pd.concat(parts, axis=1).astype(np.float32).fillna(0).to_numpy()


@dataclass(frozen=True)
class ActionForm:
    """How a model has read a column. A set-point has no labels."""

    name: str
    labels: list[str] | None


def actions_like(forms: Sequence[ActionForm], cells: pd.DataFrame, where: object) -> list[Action]:
    """As in the fitted log, however few of its labels these rows have."""
    names = [form.name for form in forms]
    if len(forms) != cells.shape[1]:
        raise InputError(
            f"{where}: the model needs the actions {', '.join(names)}, which say when a variable "
            "was cut off from its causes. Name them with --action, or action= in Python."
        )
    places = columns_for(names, [*map(str, cells)], where) if len(forms) > 1 else [0] * len(forms)
    return [_like(form, cells.iloc[:, i], where) for form, i in zip(forms, places, strict=True)]


def _like(form: ActionForm, column: pd.Series, where: object) -> Action:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values = _numbers(distinct, column)
    if form.labels:
        places = {label.casefold(): place for place, label in enumerate(form.labels)}
        titles = _titles(distinct, values)
        values = np.array([places.get(title.casefold(), np.inf) for title in titles], float)
    for unknown in np.flatnonzero(np.isinf(values))[:1]:
        known = ", ".join(form.labels) if form.labels else "numbers"
        raise InputError(
            f"{where}: the action {form.name!r} is {title_of(distinct[unknown])!r} in row "
            f"{(codes == unknown).argmax() + 1}, and the model knows only {known}."
        )
    return Action(form.name, values[codes], form.labels)


def actions_of(cells: pd.DataFrame, where: object) -> list[Action]:
    """Columns that never change are refused, since they are most likely the wrong ones."""
    actions = [_action(str(name), column, where) for name, column in cells.items()]
    if (count := sum(len(each.labels or [0]) for each in actions)) > MOST_LABELS:
        raise InputError(
            f"{where}: the actions have {count:,} labels and set-points; the limit is "
            f"{MOST_LABELS}. Merge labels, or give a set-point as a number without its unit."
        )
    return actions


def _action(name: str, column: pd.Series, where: object) -> Action:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    numbers = _numbers(distinct, column)
    is_text = np.isinf(numbers)
    given = np.unique(numbers[np.isfinite(numbers)])
    if len(given) > MOST_CODES and is_text.any():
        raise InputError(
            f"{where}: the set-point {name!r} is {title_of(distinct[is_text.argmax()])!r} in row "
            f"{is_text[codes].argmax() + 1}. Write a number there, or leave it blank."
        )
    are_codes = len(given) <= MOST_CODES and not (given % 1).any()
    if np.isnan(numbers).any():  # Beside blanks, a large number is a value that may last.
        is_set_point = len(given) > 1 and not (are_codes and np.abs(given).max() <= MOST_CODES)
    else:
        is_set_point = len(given) > 2 and not are_codes
    if is_set_point and not is_text.any():
        return Action(name, numbers[codes])
    titles = _titles(distinct, numbers)
    # Labels that differ only in letter case are one, and keep their first spelling.
    spelling = {title.casefold(): title for title in reversed(titles)}
    place_of = {key: place for place, key in enumerate(sorted(spelling))}
    if len(place_of) < 2:
        raise InputError(f"{where}: the action {name!r} never changes. Leave it out.")
    places = np.array([place_of[title.casefold()] for title in titles], float)
    return Action(name, places[codes], [spelling[key] for key in place_of])


def _numbers(distinct: Any, column: pd.Series) -> Floats:
    """Of its distinct cells: NaN where nothing is done, and infinite for text."""
    if column.dtype.kind in "iuf":
        return np.asarray(distinct.astype(float))
    texts = map(title_of, distinct)
    return np.array([np.nan if _is_idle(text) else number_in(text) for text in texts])


def _titles(distinct: Any, numbers: Floats) -> list[str]:
    return [
        NONE if np.isnan(number) else title_of(cell if np.isinf(number) else number)
        for cell, number in zip(distinct, numbers, strict=True)
    ]


def _is_idle(title: str) -> bool:
    return is_blank(title) or title.casefold() in MISSING - {"na"}
