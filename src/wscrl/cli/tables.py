"""Commands on a user's tables and graphs."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from wscrl.cli.conventions import (
    NO_FLAGS,
    NOT_NEGATIVE,
    TableFlags,
    Threshold,
    Words,
    as_lines,
    show,
)
from wscrl.io.selection import Selection


def score(
    codes: Path,
    factors: Path,
    /,
    *,
    reading: TableFlags = NO_FLAGS,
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

    show(score_files(codes, factors, reading), json, as_lines)


def graph_distance(
    true: Path,
    guess: Path,
    /,
    *,
    columns: Words = (),
    ignore: Words = (),
    threshold: Threshold = None,
    sep: str | None = None,
    sheet: Words = (),
    by_order: bool = False,
    json: bool = False,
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
    sep
        What separates the cells: one character, tab or space.
    sheet
        The sheet to read. Each workbook takes the first of these that it has.
    by_order
        A matrix without names has its nodes in the other graph's order.
    json
        Print one JSON object.
    """
    from wscrl.evaluation.metrics.graph_files import compare_files

    selection = Selection(
        columns, ignore, sep=sep, sheet=sheet, by_order=by_order, threshold=threshold
    )
    show(compare_files(true, guess, selection), json, as_lines)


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
    threshold: Threshold = None,
    reading: TableFlags = NO_FLAGS,
    overwrite: bool = False,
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
    overwrite
        Replace that file if it exists.
    json
        Print one JSON object.
    """
    from wscrl.sorting.files import measure_files

    selection = replace(reading, threshold=threshold)
    result = measure_files(
        data, graph, criterion, pairs, bootstrap, seed, plot, selection, overwrite
    )
    show(result, json, as_lines)


def discover(
    data: Path,
    /,
    *,
    method: Literal[
        "boss",
        "pc",
        "gies",
        "dcdi",
        "enco",
        "var-sortnregress",
        "r2-sortnregress",
        "random-sortnregress",
    ] = "boss",
    environment: str | None = None,
    reference: str | None = None,
    targets: Path | None = None,
    out: Path | None = None,
    graph: Path | None = None,
    threshold: Threshold = None,
    every: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    bootstrap: Annotated[int, NOT_NEGATIVE] = 0,
    seed: Annotated[int, NOT_NEGATIVE] = 0,
    plot: Path | None = None,
    reading: TableFlags = NO_FLAGS,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Find a graph over a table's columns.

    Parameters
    ----------
    data
        A table with one row per sample and one column per variable.
    method
        gies, dcdi and enco use interventions. Sorting is a test of benchmarks, and no finder.
    environment
        The column that names each row's environment.
    reference
        The environment without an intervention. It is needed unless the data show it.
    targets
        A table with the columns environment and target.
    out
        Write the graph to this file: an edge list, or .graphml, .gml or .dot.
    graph
        A true graph, to print SHD and SID against. The search never sees it.
    every
        Keep only rows that are so far apart, and take those for independent.
    bootstrap
        Resamples behind each edge's stability.
    seed
        Draws the resamples, and whatever the method draws.
    plot
        Write the adjacency matrix to this .png, .pdf or .svg file.
    overwrite
        Replace the files of --out and --plot if they exist.
    json
        Print one JSON object.
    """
    from wscrl.process import prepare_process

    prepare_process()
    from wscrl.estimator.discovery import Search, discover_file, edges_as_text
    from wscrl.io.environment_files import Grouping

    search = Search(method, bootstrap, seed, every)
    grouping = Grouping(environment, reference, targets)
    selection = replace(reading, threshold=threshold)
    result = discover_file(data, search, graph, out, plot, selection, grouping, overwrite)
    show(result, json, edges_as_text)
