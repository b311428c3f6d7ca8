"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json as json_format
import logging
import sys
from collections.abc import Mapping
from pathlib import Path

from cyclopts import App, Parameter

from wscrl import __version__
from wscrl.errors import InputError

app = App(
    name="wscrl",
    help="Weakly supervised causal representation learning, reproduced end to end.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)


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
        The true graph: an edge list with columns source,target.
    guess
        The graph to judge, in the same format.
    json
        Print one JSON object.
    """
    from wscrl.cli.graph_distance import compare_files

    _print(compare_files(true, guess), json)


@app.command(show=False)
def stage() -> None:
    """Run the job given as JSON on standard input. Internal: Snakemake's rules call this."""
    from wscrl.cli.stage import run_stage

    run_stage(sys.stdin.read())


def _print(values: Mapping[str, float | None], as_json: bool) -> None:
    if as_json:
        print(json_format.dumps(values))
        return
    width = max(map(len, values))
    for name, value in values.items():
        shown = f"{value:.4g}" if isinstance(value, float) else value
        print(f"{name:<{width}}  {'undefined' if value is None else shown}")


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wscrl").setLevel(logging.INFO)
    try:
        app(sys.argv[1:])
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else str(error))
