"""Commands on observations, paired or not."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from wscrl.cli.conventions import (
    NO_FLAGS,
    NOT_NEGATIVE,
    Plugins,
    TableFlags,
    Words,
    show,
)
from wscrl.errors import InputError


def fit(
    *pairs: Path,
    out: Path,
    latents: Annotated[int | None, Parameter(validator=validators.Number(gte=2))] = None,
    environment: str | None = None,
    reference: str | None = None,
    targets: Path | None = None,
    group: str | None = None,
    time: str | None = None,
    action: Words = (),
    episode: str | None = None,
    lags: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=10))] = None,
    counts: Annotated[bool | None, Parameter(negative="--no-counts")] = None,
    method: str = "auto",
    restarts: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=100))] = None,
    seed: Annotated[int, NOT_NEGATIVE] = 0,
    plugin: Plugins = (),
    reading: TableFlags = NO_FLAGS,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Learn causal variables and their graph from your own pairs, environments or log.

    Parameters
    ----------
    pairs
        An .npz with x and x_after, or two tables or two image folders: before, then after.
        Unpaired: a table, an .npz with x and environment, or a table or folder per environment.
        A screen: an .h5ad. A log: a table, an .npz or a folder of frames.
    environment
        The column, of a table or of a screen's obs, that names each row's environment.
    reference
        The environment without an intervention. It is needed unless the data show it. In a screen,
        a pattern such as 'NT*' pools several.
    targets
        A table with the columns environment and target, if you know them. For pairs, one with the
        column target alone, and a row for each pair.
    group
        The column or array that names each row's or pair's subject or block.
    time
        The column or array of a log's times; or, for a folder of frames, the word name.
    action
        The columns or arrays that say what was done: labels or set-points. For frames, a table.
    episode
        The column or array that tells a log's separate runs apart.
    lags
        The most rows that an effect may take. By default 10.
    counts
        Whether the values are a screen's raw counts, whose depth is taken out. By default the
        values decide.
    out
        The model's folder. If a run is interrupted, the same command goes on with it.
    latents
        The number of variables. By default it is estimated.
    method
        auto tries methods from the cheapest, until one passes the checks on held-out data.
    restarts
        Runs to choose from on held-out data. By default 3 of auto, pair-shifts and ilcm-plus on
        pairs, and otherwise 1.
    seed
        Draws the validation split and the runs.
    plugin
        A Python file that defines the method.
    overwrite
        Replace a model that is in the folder.
    json
        Print one JSON object.
    """
    from wscrl.process import prepare_process

    prepare_process()
    from wscrl.estimator.files import as_text, fit_files
    from wscrl.estimator.kinds.base import Options
    from wscrl.io.environment_files import Grouping
    from wscrl.io.series_files import Timeline

    options = Options(method, latents, restarts, seed, lags=lags)
    grouping = Grouping(environment, reference, targets)
    if time is None and (action or episode or lags):
        raise InputError(
            "--action, --episode and --lags are for a log. Name its times with --time."
        )
    if time is not None and (grouping != Grouping() or group or counts):
        raise InputError(
            "A log takes --action and --episode, and none of --environment, --reference, "
            "--targets, --group and --counts."
        )
    timeline = None if time is None else Timeline(time, action, episode)
    selection = replace(reading, group=group)
    result = fit_files(
        pairs, out, options, plugin, overwrite, selection, grouping, counts, timeline
    )
    show(result, json, as_text)


def export(
    dataset: Path,
    /,
    *,
    out: Path,
    pairs: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
) -> None:
    """Write a generated dataset, with its truth, as one plain .npz.

    Parameters
    ----------
    dataset
        Its folder, such as results/quick/data/toy.
    out
        The .npz to write.
    pairs
        Keep only so many of each split.
    """
    from wscrl.pipeline.stages.exporting import exported

    _write_new_npz(out, lambda: exported(dataset, pairs))


def import_causalcircuit(folder: Path, /, *, out: Path) -> None:
    """Turn the official CausalCircuit files into one .npz of 64 × 64 pairs.

    Parameters
    ----------
    folder
        It holds train.npz or train-0.npz to train-9.npz, val.npz and test.npz.
    out
        The .npz to write.
    """
    from wscrl.io.official_circuit import read_official

    _write_new_npz(out, lambda: read_official(folder))


def _write_new_npz(path: Path, make: Callable[[], Mapping[str, Any]]) -> None:
    from wscrl.io.atomic import write_npz

    if path.exists() or path.suffix.lower() != ".npz":
        raise InputError(f"--out must be an .npz that does not exist yet, not {path}.")
    write_npz(path, make())
