"""A log's times as people write them, and the runs of rows that follow each other without a gap."""

import re
from warnings import catch_warnings, simplefilter

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.tables.numeric_table import number_in

GAP = 1.5  # In usual steps.
CLOCK = re.compile(r"(?i)\d{1,3}:\d\d(?P<third>:\d\d)?(?P<fraction>[.,]\d+)?(?P<half> ?[ap]m)?")
# A date, perhaps with its time, in digits alone. Seconds since 1970 have 10 or 13.
COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
COMPACT_FORM = "%Y%m%d%H%M%S"
SHORT_YEAR = re.compile(r"^(?P<before>\d\d?([./-])\d\d?\2)(?=\d\d\b)")
HALF_DAY = re.compile(r"(?i)\d\d?(?P<minutes>(:\d\d)+(\.\d+)? ?)[ap]m\b")
HOUR = 3600.0
DAY = 86_400.0
SAMPLE = 1000  # Cells, which show the form of all.
EXAMPLES = "Write numbers, or times such as 2024-03-01 14:05:00 or 14:05:00."


def readings_of(cells: pd.Series) -> list[Floats]:
    """As numbers or seconds, NaN where a cell is no time.

    There are two readings where days and months could be either way round.
    """
    if cells.dtype.kind in "Mm":
        return [_seconds(cells)]
    first = str(next(iter(cells.dropna()), "")).strip()
    if cells.dtype.kind in "iuf" and not COMPACT.fullmatch(first):
        return [cells.to_numpy(float, na_value=np.nan)]
    texts = cells.astype(str).str.strip().str.replace(r"(?<=\d),(?=\d+$)", ".", regex=True)
    if COMPACT.fullmatch(first):
        return [
            _seconds(pd.to_datetime(texts, format=COMPACT_FORM[: len(first) - 2], errors="coerce"))
        ]
    if " day" in first:
        return [_seconds(pd.to_timedelta(texts, errors="coerce"))]
    if np.isfinite(number_in(first)):
        return [pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)]
    if clock := CLOCK.fullmatch(first):
        return [_past_midnight(_clock_seconds(texts, clock))]
    return [_seconds(dates) for dates in dates_of(texts)]


def dates_of(texts: pd.Series) -> list[pd.Series]:
    """In UTC, one reading for each form that the first cell may have. All cells share that form."""
    forms = _forms_of(str(next(iter(texts.dropna()), "")))
    return [pd.to_datetime(texts, format=form, utc=True, errors="coerce") for form in forms]


def _forms_of(date: str) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d", date) and not date.lower().endswith("m"):
        return ["ISO8601"]  # Which also takes fractions of a second that come and go.
    # pandas guesses no form for a year of two digits, nor for most hours of a twelve-hour clock.
    date = HALF_DAY.sub(r"01\g<minutes>AM", date)
    in_full, is_short = SHORT_YEAR.subn(r"\g<before>20", date)
    orders = [False] if re.match(r"\d{4}", date) else [False, True]
    with catch_warnings():
        simplefilter("ignore")  # pandas warns when a date is not in the order that was tried.
        guesses = dict.fromkeys(guess_datetime_format(in_full, dayfirst=each) for each in orders)
    return [form.replace("%Y", "%y") if is_short else form for form in guesses if form] or ["mixed"]


def times_of(cells: pd.Series, where: str) -> Floats:
    """Of the readings that fit every cell, the shortest with the fewest steps back.

    The index of `cells` has the numbers that messages give, and `where` is what they follow.
    """
    readings = readings_of(cells)
    complete = [each for each in readings if np.isfinite(each).all()]
    if not complete:
        row = max(int(np.isfinite(each).argmin()) for each in readings)
        problem = (
            "the time is missing"
            if pd.isna(cells.iloc[row])
            else f"{cells.iloc[row]!r} cannot be read as a time"
        )
        raise InputError(f"{where} {cells.index[row]}: {problem}. {EXAMPLES}")
    return min(complete, key=lambda each: ((np.diff(each) < 0).sum(), np.ptp(each)))


def runs_of(times: Floats, episode: Integers, cells: pd.Series, where: str) -> Integers:
    """Rows that follow each other at the usual step share a number. Episodes come whole."""
    steps = np.diff(times)
    is_within = episode[1:] == episode[:-1]
    for row in np.flatnonzero(is_within & (steps <= 0))[:1]:
        before, here = (f"{cells.index[i]} ({str(cells.iloc[i]).strip()})" for i in (row, row + 1))
        count = int((is_within & (steps <= 0)).sum())
        fault, remedy = (
            ("repeats the time of", "Remove repeated rows, or write the times more finely")
            if steps[row] == 0
            else ("is earlier than", "Sort the rows by time")
        )
        if abs(np.median(steps) - steps[row] - HOUR) < np.median(steps) / 2:
            remedy = "If the clocks went back there, write the times in UTC or with their offsets"
        more = f", as {count - 1:,} more rows do not follow the one before" * (count > 1)
        raise InputError(
            f"{where} {here} {fault} {before}{more}. {remedy}. If a new episode starts there, "
            "name the column of the episodes."
        )
    usual = np.median(steps[is_within]) if is_within.any() else np.inf
    return np.r_[0, np.cumsum(~is_within | (steps > GAP * usual))]


def looks_like_times(cells: pd.Series) -> bool:
    """Whether its first cells are times, or numbers in even steps, that nearly always rise."""
    sample = cells.dropna()[:SAMPLE]
    if len(sample) < 10 or sample.dtype.kind == "b":
        return False
    steps = np.diff(readings_of(sample)[-1])
    return bool(
        (steps > 0).mean() > 0.8 and (np.abs(steps / np.nanmedian(steps) - 1) < 0.5).mean() > 0.7
    )


def _seconds(times: pd.Series) -> Floats:
    return (times - times.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _clock_seconds(texts: pd.Series, first: re.Match[str]) -> Floats:
    if first["half"]:
        return _seconds(pd.to_datetime(texts, format="mixed", errors="coerce"))
    if not first[
        "third"
    ]:  # Minutes and seconds if they have a fraction, or else hours and minutes.
        short = texts.str.count(":") == 1
        texts = texts.mask(short, "0:" + texts if first["fraction"] else texts + ":00")
    return _seconds(pd.to_timedelta(texts, errors="coerce"))


def _past_midnight(seconds: Floats) -> Floats:
    """A clock that goes back by most of a day has gone on to the next."""
    return seconds + DAY * np.r_[0, np.cumsum(np.diff(seconds) < -0.9 * DAY)]
