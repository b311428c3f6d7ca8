"""Commands on a user's tables and graphs."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from wscrl.cli.conventions import NOT_NEGATIVE, Columns, DropIncomplete, Ignore, as_lines, show
from wscrl.errors import InputError
from wscrl.io.selection import Selection


def score(
    codes: Path,
    factors: Path,
    /,
    *,
    columns: Columns = (),
    ignore: Ignore = (),
    drop_incomplete: DropIncomplete = False,
    json: bool = False,
) -> None:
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
    from wscrl.evaluation.metrics.files import score_files

    show(score_files(codes, factors, Selection(columns, ignore, drop_incomplete)), json, as_lines)


def graph_distance(
    true: Path, guess: Path, /, *, columns: Columns = (), ignore: Ignore = (), json: bool = False
) -> None:
    """Compare two graphs: SHD and SID.

    Parameters
    ----------
    true
        The true graph: an edge list, a matrix, GraphML, GML, DOT or Tetrad's text.
    guess
        The graph to judge, in any of these formats.
    columns
        Compare only these nodes.
    ignore
        Skip these nodes, or these further columns of an edge list.
    json
        Print one JSON object.
    """
    from wscrl.evaluation.metrics.files import compare_files

    show(compare_files(true, guess, Selection(columns, ignore)), json, as_lines)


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
    columns: Columns = (),
    ignore: Ignore = (),
    drop_incomplete: DropIncomplete = False,
    json: bool = False,
) -> None:
    """Measure how far variance and R² give away a table's causal order.

    Parameters
    ----------
    data
        A table with one row per sample and one named column per variable.
    graph
        The true graph: an edge list, a matrix, GraphML, GML, DOT or Tetrad's text.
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
    from wscrl.sorting.files import measure_files

    selection = Selection(columns, ignore, drop_incomplete)
    result = measure_files(data, graph, criterion, pairs, bootstrap, seed, plot, selection)
    show(result, json, as_lines)


def discover(
    data: Path,
    /,
    *,
    method: Literal[
        "var-sortnregress",
        "r2-sortnregress",
        "random-sortnregress",
        "pc",
        "boss",
        "gies",
        "dcdi",
        "enco",
    ] = "r2-sortnregress",
    environment: str | None = None,
    reference: str | None = None,
    targets: Path | None = None,
    out: Path | None = None,
    graph: Path | None = None,
    bootstrap: Annotated[int, NOT_NEGATIVE] = 0,
    seed: Annotated[int, NOT_NEGATIVE] = 0,
    plot: Path | None = None,
    columns: Columns = (),
    ignore: Ignore = (),
    drop_incomplete: DropIncomplete = False,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Find a graph over a table's columns.

    Parameters
    ----------
    data
        A table with one row per sample and one column per variable.
    method
        A way of sorting, or a graph finder. gies, dcdi and enco use interventions.
    environment
        The column that names each row's environment.
    reference
        The environment without an intervention. By default it is the largest.
    targets
        A table with the columns environment and target.
    out
        Write the graph to this file: an edge list, or .graphml, .gml or .dot.
    graph
        A true graph, to print SHD and SID against. The search never sees it.
    bootstrap
        Resamples behind each edge's stability and the 95% interval of its weight.
    seed
        Draws the resamples and the random order.
    plot
        Write the adjacency matrix to this .png, .pdf or .svg file.
    overwrite
        Replace --out even if it is no graph.
    json
        Print one JSON object.
    """
    from wscrl.sorting.files import discover_file, edges_as_text

    selection = Selection(columns, ignore, drop_incomplete)
    if method in ("var-sortnregress", "r2-sortnregress", "random-sortnregress"):
        result = discover_file(
            data,
            method,
            out,
            graph,
            bootstrap,
            seed,
            plot,
            selection,
            overwrite,
            environment,
            reference,
        )
    elif bootstrap:
        raise InputError(f"--bootstrap is for the sortnregress methods, not for {method}.")
    else:
        from wscrl.process import prepare_process

        prepare_process()
        from wscrl.estimator import discovery, files

        grouping = files.Grouping(environment, reference, targets)
        result = discovery.discover_file(
            data, method, out, graph, seed, plot, selection, grouping, overwrite
        )
    show(result, json, edges_as_text)
