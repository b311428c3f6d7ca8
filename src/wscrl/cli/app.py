"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json as json_format
import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter, validators

from wscrl import __version__
from wscrl.errors import InputError, Stopped

app = App(
    name="wscrl",
    help="Weakly supervised causal representation learning, reproduced end to end.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
NOT_NEGATIVE = Parameter(validator=validators.Number(gte=0))
# As in Snakemake, one flag takes every value that follows.
Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]
Plugins = Annotated[tuple[Path, ...], Parameter(show_default=False)]
Assignments = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]


@app.command
def fit(
    *pairs: Path,
    out: Path,
    latents: Annotated[int | None, Parameter(validator=validators.Number(gte=2))] = None,
    method: str = "ilcm-plus",
    restarts: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=100))] = None,
    seed: Annotated[int, NOT_NEGATIVE] = 0,
    plugin: Plugins = (),
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Learn causal variables and their graph from your own pairs.

    Parameters
    ----------
    pairs
        An .npz with x and x_after, or two tables or two image folders: before, then after.
    out
        The model's folder. If a run is interrupted, the same command goes on with it.
    latents
        The number of variables. By default it is estimated.
    method
        ilcm-plus, ilcm, dvae or any other that is registered.
    restarts
        Runs to choose from by validation loss. The default is 3 of ilcm-plus, and otherwise 1.
    seed
        Draws the validation split and the runs.
    plugin
        A Python file that defines the method.
    overwrite
        Replace a model that is in the folder.
    json
        Print one JSON object.
    """
    from wscrl.cli.stage import use_one_thread

    use_one_thread()
    from wscrl.cli.fitting import as_text, fit_files

    result = fit_files(pairs, out, latents, method, restarts, seed, plugin, overwrite)
    print(json_format.dumps(result) if json else as_text(result))


@app.command
def apply(model: Path, /, *pairs: Path, out: Path, plugin: Plugins = ()) -> None:
    """Encode pairs with a fitted model, and infer their targets.

    Parameters
    ----------
    model
        A folder that `wscrl fit` wrote.
    pairs
        An .npz with x and x_after, or two tables or two image folders: before, then after.
    out
        The .npz to write, with z, z_after and target.
    plugin
        The Python file that defines the model's method.
    """
    from wscrl.cli.fitting import apply_files

    apply_files(model, pairs, out, plugin)


@app.command(help_flags=[], version_flags=[])
def reproduce(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    """Run the workflow in this folder. It takes all of Snakemake's arguments."""
    from wscrl.cli.reproduce import reproduce

    # As typed: the parser would swallow a `--`.
    reproduce(sys.argv[sys.argv.index("reproduce") + 1 :])


@app.command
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
    from wscrl.stages.exporting import exported

    _write_new_npz(out, lambda: exported(dataset, pairs))


@app.command
def import_causalcircuit(folder: Path, /, *, out: Path) -> None:
    """Turn the official CausalCircuit files into one .npz of 64 × 64 pairs.

    Parameters
    ----------
    folder
        It holds train.npz or train-0.npz to train-9.npz, val.npz and test.npz.
    out
        The .npz to write.
    """
    from wscrl.storage.official_circuit import read_official

    _write_new_npz(out, lambda: read_official(folder))


@app.command
def score(codes: Path, factors: Path, /, *, json: bool = False) -> None:
    """Score learned codes against true factors: DCI and MCC.

    Parameters
    ----------
    codes
        A table with one row per sample and one column per latent.
    factors
        A table with the same rows and one column per true factor.
    json
        Print one JSON object.
    """
    from wscrl.cli.score import score_files

    _print(score_files(codes, factors), json)


@app.command
def graph_distance(true: Path, guess: Path, /, *, json: bool = False) -> None:
    """Compare two graphs: SHD and SID.

    Parameters
    ----------
    true
        The true graph: an edge list with columns source,target, or a labelled matrix.
    guess
        The graph to judge, in the same format.
    json
        Print one JSON object.
    """
    from wscrl.cli.graph_distance import compare_files

    _print(compare_files(true, guess), json)


@app.command
def sortability(
    data: Path,
    /,
    *,
    graph: Path,
    criterion: Annotated[
        tuple[Literal["var", "r2", "cev"], ...], Parameter(consume_multiple=True)
    ] = ("var", "r2"),
    pairs: Literal["lengths", "connected", "adjacent"] = "lengths",
    bootstrap: Annotated[int | None, NOT_NEGATIVE] = None,
    seed: Annotated[int, NOT_NEGATIVE] = 0,
    plot: Path | None = None,
    json: bool = False,
) -> None:
    """Measure how far variance and R² give away a table's causal order.

    Parameters
    ----------
    data
        A table with one row per sample and one named column per variable.
    graph
        The true graph: an edge list with columns source,target, or a labelled matrix.
    criterion
        Variance, R² or cause-explained variance; one or more.
    pairs
        Count a pair once per distinct path length, once, or only if it is an edge.
    bootstrap
        Resamples behind the 95% intervals. The default is 200, or 0 for a large table.
    seed
        Draws the resamples.
    plot
        Write each variable's criteria against its depth to this .png, .pdf or .svg file.
    json
        Print one JSON object.
    """
    from wscrl.cli.sorting import measure_files

    _print(measure_files(data, graph, criterion, pairs, bootstrap, seed, plot), json)


@app.command
def discover(
    data: Path,
    /,
    *,
    method: Literal[
        "var-sortnregress", "r2-sortnregress", "random-sortnregress"
    ] = "r2-sortnregress",
    out: Path | None = None,
    graph: Path | None = None,
    bootstrap: Annotated[int, NOT_NEGATIVE] = 0,
    seed: Annotated[int, NOT_NEGATIVE] = 0,
    plot: Path | None = None,
    json: bool = False,
) -> None:
    """Find a graph by sorting a table's columns and regressing each on those before it.

    Parameters
    ----------
    data
        A table with one row per sample and one column per variable.
    method
        What to sort by.
    out
        Write the edges to this file, with columns source,target.
    graph
        A true graph, to print SHD and SID against. The search never sees it.
    bootstrap
        Resamples behind each edge's stability and the 95% interval of its weight.
    seed
        Draws the resamples and the random order.
    plot
        Write the adjacency matrix to this .png, .pdf or .svg file.
    json
        Print one JSON object.
    """
    from wscrl.cli.sorting import discover_file, edges_as_text

    result = discover_file(data, method, out, graph, bootstrap, seed, plot)
    print(json_format.dumps(result) if json else edges_as_text(result))


@app.command
def plan(
    *targets: str,
    preset: str | None = None,
    configfile: Files = (),
    config: Assignments = (),
    directory: Path = Path(),
    json: bool = False,
) -> None:
    """Estimate the jobs, hours and disk that a run needs, from a few timed steps.

    Parameters
    ----------
    targets
        Experiments, tables or figures. The default is all.
    preset
        quick, laptop or paper. Short for --config preset=NAME.
    configfile
        Files of settings, as for snakemake.
    config
        KEY=VALUE settings, as for snakemake.
    directory
        The run's working directory, whose finished jobs cost nothing.
    json
        Print one JSON object.
    """
    from contextlib import chdir

    from wscrl.cli.plan import as_text, estimate
    from wscrl.operations.folders import given_settings

    settings = given_settings(configfile, config) | ({"preset": preset} if preset else {})
    with chdir(directory):
        result = estimate(settings, targets)
    print(json_format.dumps(result) if json else as_text(result))


@app.command
def status(
    folder: Path = Path("results"),
    /,
    *,
    configfile: Files = (),
    config: Assignments = (),
    json: bool = False,
) -> None:
    """Show which jobs are done, running and failed, with each failure's log.

    Parameters
    ----------
    folder
        One preset's results, or a folder that holds several.
    configfile
        Count the jobs of these settings, not those of the latest run.
    config
        The same, as KEY=VALUE.
    json
        Print one JSON object.
    """
    from wscrl.cli.status import as_text, status_of

    _inspect(folder, configfile, config, status_of, None if json else as_text)


@app.command
def verify(
    folder: Path = Path("results"),
    /,
    *,
    configfile: Files = (),
    config: Assignments = (),
    json: bool = False,
) -> None:
    """Name every result that is corrupt, stale or mixed from different configurations.

    Parameters
    ----------
    folder
        One preset's results, or a folder that holds several.
    configfile
        Compare with these settings, not with those of the latest run.
    config
        The same, as KEY=VALUE.
    json
        Print one JSON object.
    """
    from wscrl.cli.verify import as_text, findings_of

    findings = _inspect(folder, configfile, config, findings_of, None if json else as_text)
    if count := sum(len(each["problems"]) for each in findings.values()):
        raise InputError(f"{count} of the results cannot be trusted.")


@app.command
def compare(a: Path, b: Path, /, *, json: bool = False) -> None:
    """Set the median runs of two results folders side by side.

    Parameters
    ----------
    a
        A folder with a metrics.csv, such as results/snapshot.
    b
        The folder to judge against it, such as results/laptop.
    json
        Print one JSON object.
    """
    from wscrl.cli.side_by_side import as_text, compare_folders

    result = compare_folders(a, b)
    print(json_format.dumps(result) if json else as_text(result))


@app.command(show=False)
def stage(*, log: Path, threads: int = 1) -> None:
    """Run the job given as JSON on standard input. Internal: Snakemake's rules call this."""
    from wscrl.cli.stage import run_stage

    run_stage(sys.stdin.read(), threads, log)


def _write_new_npz(path: Path, make: Callable[[], Mapping[str, Any]]) -> None:
    from wscrl.storage.atomic import write_npz

    if path.exists() or path.suffix.lower() != ".npz":
        raise InputError(f"--out must be an .npz that does not exist yet, not {path}.")
    write_npz(path, make())


def _inspect(
    folder: Path,
    files: tuple[Path, ...],
    assignments: tuple[str, ...],
    inspect: Callable[[Path, Mapping[str, Any] | None], dict[str, Any]],
    as_text: Callable[[str, Mapping[str, Any]], str] | None,
) -> dict[str, dict[str, Any]]:
    """Print and return what `inspect` finds in each results folder."""
    from wscrl.operations.folders import given_settings, results_folders

    settings = given_settings(files, assignments) if files or assignments else None
    found = {str(root): inspect(root, settings) for root in results_folders(folder)}
    if as_text:
        print("\n\n".join(as_text(root, each) for root, each in found.items()))
    else:
        print(json_format.dumps(found, default=str))
    return found


def _print(values: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json_format.dumps(values))
        return
    width = max(map(len, values))
    for name, value in values.items():
        shown = f"{value:.4g}" if isinstance(value, float) else value
        if isinstance(value, list):
            shown = " to ".join(f"{bound:.4g}" for bound in value)
        print(f"{name:<{width}}  {'undefined' if value is None else shown}")


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wscrl").setLevel(logging.INFO)
    try:
        app(sys.argv[1:])
    except InputError as error:
        sys.exit(f"Error: {error}")
    except Stopped as reason:
        sys.exit(str(reason))
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else str(error))
