"""Commands on a fitted model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wscrl.cli.conventions import NO_FLAGS, Plugins, TableFlags, Threshold, Words, show


def apply(
    model: Path,
    /,
    *pairs: Path,
    out: Path,
    plugin: Plugins = (),
    reading: TableFlags = NO_FLAGS,
) -> None:
    """Encode observations with a fitted model, and infer pairs' targets.

    Parameters
    ----------
    model
        A folder that `wscrl fit` wrote.
    pairs
        An .npz with x and x_after, or two tables or two image folders: before, then after.
        For a model of environments or of a log, one table, array, folder or .h5ad.
    out
        The .npz to write, with z and, of pairs, z_after and target; or a .csv or .parquet.
    plugin
        The Python file that defines the model's method.
    """
    from wscrl.estimator.files import apply_files

    apply_files(model, pairs, out, plugin, reading)


def evaluate(
    model: Path,
    /,
    *data: Path,
    factors: Path,
    graph: Path | None = None,
    threshold: Threshold = None,
    plugin: Plugins = (),
    reading: TableFlags = NO_FLAGS,
    json: bool = False,
) -> None:
    """Score a fitted model against true factors, and say which variable is which.

    Parameters
    ----------
    model
        A folder that `wscrl fit` wrote.
    data
        A table, an array, an image folder or an .h5ad; or pairs, of which the first halves count.
    factors
        A table with one row per observation and one column per true factor.
    graph
        The true graph over the factors.
    plugin
        The Python file that defines the model's method.
    json
        Print one JSON object.
    """
    from wscrl.estimator.evaluating_files import as_text, evaluate_files

    selection = replace(reading, threshold=threshold)
    show(evaluate_files(model, data, factors, graph, plugin, selection), json, as_text)


def rename(model: Path, /, *names: str, plugin: Plugins = ()) -> None:
    """Name a model's variables, in its graph, its figures and all that it writes.

    Parameters
    ----------
    model
        A folder that `wscrl fit` wrote.
    names
        Such as z0=load z1=valve.
    plugin
        The Python file that defines the model's method.
    """
    from wscrl.estimator.files import rename_files

    print(", ".join(rename_files(model, names, plugin)))


def calibrate(
    model: Path,
    /,
    *data: Path,
    against: Path,
    plugin: Plugins = (),
    reading: TableFlags = NO_FLAGS,
    json: bool = False,
) -> None:
    """Give a model's variables their names, signs and units, from a few rows of known values.

    Parameters
    ----------
    model
        A folder that `wscrl fit` wrote. It is changed in place.
    data
        A table, an array, an image folder or an .h5ad; or pairs, of which the first halves count.
    against
        A table with a column for each known variable, such as "speed (rpm)". Its rows are those of
        the data, or its first column names them: by `row` from 1, an id or the time.
    plugin
        The Python file that defines the model's method.
    json
        Print one JSON object.
    """
    from wscrl.estimator.calibrating_files import as_text, calibrate_files

    show(calibrate_files(model, data, against, plugin, reading), json, as_text)


def what_if(
    model: Path,
    data: Path,
    /,
    *,
    assignments: Annotated[tuple[str, ...], Parameter(name="--set", consume_multiple=True)],
    out: Path,
    start: int | None = None,
    stop: int | None = None,
    environment: str | None = None,
    time: str | None = None,
    action: Words = (),
    episode: str | None = None,
    plugin: Plugins = (),
    reading: TableFlags = NO_FLAGS,
) -> None:
    """Write your rows as they would have been, had some variables been held, with 90% intervals.

    Parameters
    ----------
    model
        A folder that `wscrl fit` wrote.
    data
        A table, an array, an image folder or an .h5ad. Of an .npz of pairs, the first halves count.
    assignments
        Such as speed=1.5, in the variable's units if it is calibrated.
    out
        A new .csv or .parquet, with the data's columns and then each sensor's interval; or an .npz.
    start
        Of a log: the first row in which the variables are held, counted from 1.
    stop
        The last such row. After it they follow their own mechanisms again.
    environment
        The column of each row's environment, if it has another name than in the fit.
    time
        The same for a log's times.
    action
        The same for a log's only action. For frames, the table of their actions.
    episode
        The same for its episodes.
    plugin
        The Python file that defines the model's method.
    """
    from wscrl.estimator.what_if_files import what_if_files

    roles = {"environment": environment, "time": time, "action": action, "episode": episode}
    what_if_files(model, data, assignments, out, (start, stop), roles, plugin, reading)
