"""A user's log: a table, an .npz or a folder of frames, with times, actions and episodes."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.actions import Action, ActionForm, actions_like, actions_of
from wscrl.io.array_files import read_npz
from wscrl.io.file_kinds import LOG_MEGABYTES, is_partitioned
from wscrl.io.labels import title_of
from wscrl.io.pair_files import UserPairs, checked_pairs, read_observations
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.tables.numeric_table import as_numbers, without_incomplete
from wscrl.io.tables.row_labels import numbers_in, plain_label
from wscrl.io.tables.sheets import read_sheet
from wscrl.io.tables.table_file import RawTable, read_table
from wscrl.io.times import looks_like_times, runs_of, times_of

BY_NAME = "name"  # As the time of frames.
# A date and a time of day in a frame's name, perhaps with a fraction of a second.
STAMP = re.compile(
    r"((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)(?:[._-](\d{3,6}))?"
)
TITLE_LINES = 20  # Among which the header of their actions is looked for.


@dataclass(frozen=True)
class Timeline:
    """The flags that make data a series. Each names columns, or arrays of an .npz.

    Beside frames, `actions` is the file of a table. With `forms`, they are read as a model has.
    """

    time: str
    actions: tuple[str, ...] = ()
    episode: str | None = None
    forms: Sequence[ActionForm] | None = None


@dataclass(frozen=True)
class UserSeries:
    """Features or images as in `UserPairs`, episode by episode in the order of time.

    Attributes:
        run: Rows that follow each other without a gap share a number.
        rows: Each one's place among the user's.
        episode: Numbered from 0.
        times: As numbers or seconds.
    """

    x: NDArray[Any]
    run: Integers
    rows: Integers
    actions: list[Action]
    episode: Integers
    times: Floats
    names: list[str] | None = None
    max_pixel_value: int | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def step(self) -> float | None:
        """The usual time between two rows."""
        steps = np.diff(self.times)[np.diff(self.episode) == 0]
        return float(np.median(steps)) if len(steps) else None


def series_of(
    seen: UserPairs,
    times: pd.Series,
    actions: pd.DataFrame,
    episodes: Any,
    where: str,
    forms: Sequence[ActionForm] | None = None,
) -> UserSeries:
    """`where` is what the numbers in the index of `times` follow, such as "log.csv, line"."""
    episode = np.zeros(len(times), int) if episodes is None else _numbered(episodes, times, where)
    order = np.argsort(episode, kind="stable")  # Several machines may write into one log.
    seconds = times_of(times, where)
    file = where.rpartition(",")[0]
    read = actions_of(actions, file) if forms is None else actions_like(forms, actions, file)
    return UserSeries(
        seen.x if (np.diff(order) > 0).all() else seen.x[order],
        runs_of(seconds[order], episode[order], times.iloc[order], where),
        order,
        [each.at(order) for each in read],
        episode[order],
        seconds[order],
        seen.names,
        seen.max_pixel_value,
        seen.warnings,
    )


def _numbered(episodes: Any, times: pd.Series, where: str) -> Integers:
    codes, distinct = pd.factorize(np.asarray(episodes), use_na_sentinel=False)
    titles = np.array([title_of(each).casefold() for each in distinct], object)
    for row in np.flatnonzero((titles == "")[codes])[:1]:
        raise InputError(
            f"{where} {times.index[row]} names no episode. Name it, or remove the row."
        )
    return pd.factorize(titles)[0][codes]


def read_series(paths: Sequence[Path], timeline: Timeline, selection: Selection) -> UserSeries:
    if len(paths) != 1:
        raise InputError(
            "With --time, give one table, .npz or folder of frames. Put several logs into one "
            "table, and name the column that tells them apart with --episode."
        )
    if not (path := paths[0]).exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() and not is_partitioned(path):
        return _from_frames(path, timeline, selection)
    if path.suffix.lower() == ".npz":
        return _from_arrays(path, timeline, selection)
    texts = ",".join(filter(None, [timeline.time, timeline.episode]))
    selection = replace(selection, megabytes=LOG_MEGABYTES)
    raw = read_table(path, [timeline.time], selection, text_columns=texts)
    selection.check(raw.names, path)
    time = _one_column(raw, timeline.time, "--time")
    episode = [_one_column(raw, timeline.episode, "--episode")] if timeline.episode else []
    actions = _columns(raw, timeline.actions, "--action")
    if shared := {*actions} & {time, *episode} or {time} & {*episode}:
        raise InputError(
            f"{path}: {shared.pop()!r} is named by two of --time, --action and --episode."
        )
    others = replace(selection, ignore=(*selection.ignore, time, *episode, *actions))
    try:
        table = without_incomplete(as_numbers(raw, (), others), path)
    except InputError as error:
        hint = " If one says what was done, name it with --action." * ("--ignore" in str(error))
        raise InputError(f"{error}{hint}") from None
    seen = checked_pairs(table.values, table.values, f"{path}: ")
    seen = replace(seen, names=table.names if table.has_header else None)
    cells = table.skipped
    where = f"{path}, {'line' if raw.has_lines else 'row'}"
    episodes = cells[episode[0]] if episode else None
    series = series_of(seen, cells[time], cells[actions], episodes, where, timeline.forms)
    return replace(series, rows=table.places[series.rows])


def _columns(raw: RawTable, words: Sequence[str], flag: str) -> list[str]:
    (named := Selection(tuple(words))).check(raw.names, raw.path, flag)
    return [name for name in raw.names if name in named.asked(raw.names)]


def _one_column(raw: RawTable, word: str, flag: str) -> str:
    if len(names := _columns(raw, [word], flag)) > 1:
        raise InputError(f"{flag} takes one column, and {word!r} names {', '.join(names)}.")
    return names[0]


def _from_arrays(path: Path, timeline: Timeline, selection: Selection) -> UserSeries:
    actions = [key.strip() for word in timeline.actions for key in word.split(",")]
    keys = [timeline.time, *actions, *filter(None, [timeline.episode])]
    arrays = read_npz(path, ["x", *keys])
    rows = next(iter(arrays.pop("x").shape), 0)
    for key, array in arrays.items():
        if array.shape[:1] != (rows,) or array.ndim > 1 + (key in actions):
            raise InputError(
                f"{path} has {rows:,} rows of x, but {key} has the shape {array.shape}."
            )
    seen = read_observations([path], None, selection, ())
    kept = np.ones(rows, bool) if seen.kept is None else seen.kept
    times = pd.Series(arrays[timeline.time], range(1, rows + 1))[kept]
    columns = [named_columns(arrays[key][kept], key) for key in actions]
    episodes = arrays[timeline.episode][kept] if timeline.episode else None
    cells = pd.concat(columns, axis=1) if columns else pd.DataFrame()
    series = series_of(seen, times, cells, episodes, f"{path}, row", timeline.forms)
    return replace(series, rows=np.flatnonzero(kept)[series.rows])


def named_columns(array: Any, name: str) -> pd.DataFrame:
    """One column by that name, or several with numbers after it."""
    frame = pd.DataFrame(array)
    count = frame.shape[1]
    return frame.set_axis(
        [name] if count == 1 else [f"{name} {i + 1}" for i in range(count)], axis=1
    )


def frames_in_order(seen: UserPairs) -> UserPairs:
    """By the numbers in their names, so that frame 10 follows frame 9."""
    names = seen.labels or []
    keys = [*zip(map(_stem, names), numbers_in([Path(name).stem for name in names]), strict=True)]
    order = sorted(range(len(names)), key=keys.__getitem__)
    frames = seen.x[order]
    return replace(seen, x=frames, x_after=frames, labels=[names[i] for i in order])


def _stem(name: str) -> str:
    return "".join(letter for letter in Path(name).stem.casefold() if not letter.isdigit())


def _from_frames(folder: Path, timeline: Timeline, selection: Selection) -> UserSeries:
    """The last number in a name is its time, and all before it names its episode."""
    if timeline.time.casefold() != BY_NAME or timeline.episode or len(timeline.actions) > 1:
        raise InputError(
            f"Frames take `--time {BY_NAME}` and, with --action, one table. Their names give the "
            "episodes, as run2_0001.png does."
        )
    seen = frames_in_order(read_observations([folder], None, EVERYTHING, ()))
    names = seen.labels or []
    numbers = numbers_in([Path(name).stem for name in names])
    for name in [name for name, own in zip(names, numbers, strict=True) if not own][:1]:
        raise InputError(f"{folder / name} has no number in its name, so its time is unknown.")
    times = pd.Series([float(own[-1]) for own in numbers], names)
    episodes = [f"{_stem(name)} {own[:-1]}" for name, own in zip(names, numbers, strict=True)]
    if all(stamps := [*map(STAMP.search, names)]):
        times = pd.Series([_iso(stamp) for stamp in stamps if stamp], names)
        episodes = [STAMP.sub("", Path(name).stem) for name in names]
    actions = pd.DataFrame()
    if timeline.actions:
        actions = _actions_of_frames(Path(timeline.actions[0]), names, selection)
    return series_of(seen, times, actions, episodes, f"{folder}, frame", timeline.forms)


def _iso(stamp: re.Match[str]) -> str:
    return "{}-{}-{} {}:{}:{}.{}".format(*stamp.groups("0"))


def _actions_of_frames(path: Path, frames: list[str], selection: Selection) -> pd.DataFrame:
    """A column that names the frames matches the rows. Without one, their order does."""
    # Labels are no numbers, so nothing but its place shows the header.
    rows = (row for row in read_sheet(path, (), selection).rows() if not row.is_comment)
    first = [*islice(rows, TITLE_LINES)]
    line = max(first, key=lambda row: len(row.cells)).line if first else 1
    raw = read_table(path, (), replace(selection, header=selection.header or (line,)))
    selection.check(raw.names, path)
    cells = raw.cells.set_axis(raw.names, axis=1)
    by_name = pd.Index(map(plain_label, frames))
    by_number = pd.Index(str(own[-1]) for own in numbers_in([Path(each).stem for each in frames]))
    for wanted, (name, column) in product((by_name, by_number), cells.items()):
        labels = column.dropna().map(plain_label)
        if labels.is_unique and wanted.is_unique and wanted.isin(labels).mean() > 0.5:
            for frame in np.array(frames)[~wanted.isin(labels)][:1]:
                raise InputError(f"{path}: the column {name!r} has no row for the frame {frame}.")
            cells = cells.loc[labels.index].set_axis(labels).loc[wanted].drop(columns=name)
            break
    if len(cells) != len(frames):
        raise InputError(
            f"{path} has {len(cells):,} rows for {len(frames):,} frames. Give one for each, or a "
            "column with the frames' names."
        )
    kept = selection.kept([*cells])
    for name in [n for n in kept - selection.asked(kept) if looks_like_times(cells[n])][:1]:
        raise InputError(f"{path}: the column {name!r} looks like a time. Skip it with --ignore.")
    return cells[[name for name in cells if name in kept]]


def refuse_log(paths: Sequence[Path], selection: Selection) -> None:
    """Of one path that was given without any flag for its kind of data."""
    if len(paths) != 1 or not (path := paths[0]).exists():
        return
    if path.is_dir():
        raise InputError(
            f"{path} is a single folder. If it holds the frames of a video, give "
            f"`--time {BY_NAME}`. Pairs need two folders: before, then after."
        )
    if name := _time_in(path, selection):
        raise InputError(
            f"{path} looks like a log, with its times in {name!r}. Give "
            f"`--time {shlex.quote(name)}`, and name the columns that say what was done with "
            "--action. If its rows come from several environments instead, give their column with "
            "--environment."
        )


def _time_in(path: Path, selection: Selection) -> str | None:
    try:
        if path.suffix.lower() == ".npz":
            with ZipFile(path) as archive:
                keys = {name.removesuffix(".npy") for name in archive.namelist()}
            return None if "x_after" in keys else min(keys & {"t", "time", "times"}, default=None)
        raw = read_table(path, (), selection)
    except (InputError, BadZipFile):  # Whoever reads it next names its fault.
        return None
    columns = zip(raw.header or (), (raw.cells[i] for i in raw.cells), strict=False)
    return next((name for name, cells in columns if name and looks_like_times(cells)), None)
