"""Commands that run the workflow or look at its results."""

import sys
from collections.abc import Callable, Mapping
from contextlib import chdir
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from wscrl.cli.conventions import Assignments, Files, show
from wscrl.errors import InputError


def reproduce(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    """Run the workflow in this folder. It takes all of Snakemake's arguments.

    Parameters
    ----------
    arguments
        Targets and flags, as for snakemake.
    """
    from wscrl.pipeline.snakemake.launch import reproduce

    # As typed: the parser would swallow a `--`.
    reproduce(sys.argv[sys.argv.index("reproduce") + 1 :])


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
    from wscrl.pipeline.folders import given_settings
    from wscrl.pipeline.forecast import as_text, estimate

    settings = given_settings(configfile, config) | ({"preset": preset} if preset else {})
    with chdir(directory):
        show(estimate(settings, targets), json, as_text)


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
    from wscrl.pipeline.status import as_text, status_of

    _inspect(folder, configfile, config, status_of, json, as_text)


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
    from wscrl.pipeline.verify import as_text, findings_of

    findings = _inspect(folder, configfile, config, findings_of, json, as_text)
    if count := sum(len(each["problems"]) for each in findings.values()):
        raise InputError(f"{count} of the results cannot be trusted.")


def compare(a: Path, b: Path, /, *, differences: bool = False, json: bool = False) -> None:
    """Set the median runs of two results folders side by side.

    Parameters
    ----------
    a
        A folder with a metrics.csv, such as results/snapshot.
    b
        The folder to judge against it, such as results/laptop.
    differences
        Leave the values that match out of the table.
    json
        Print one JSON object.
    """
    from wscrl.report.two_folders import as_text, compare_folders

    show(compare_folders(a, b), json, lambda result: as_text(result, differences))


def stage(*, log: Path, threads: int = 1) -> None:
    """Run the job given as JSON on standard input. Internal: Snakemake's rules call this."""
    from wscrl.pipeline.runner import run_stage

    run_stage(sys.stdin.read(), threads, log)


def _inspect(
    folder: Path,
    files: tuple[Path, ...],
    assignments: tuple[str, ...],
    inspect: Callable[[Path, Mapping[str, Any] | None], dict[str, Any]],
    as_json: bool,
    as_text: Callable[[str, Mapping[str, Any]], str],
) -> dict[str, dict[str, Any]]:
    """Print and return what `inspect` finds in each results folder."""
    from wscrl.pipeline.folders import given_settings, results_folders

    settings = given_settings(files, assignments) if files or assignments else None
    found = {str(root): inspect(root, settings) for root in results_folders(folder)}
    show(found, as_json, lambda roots: "\n\n".join(starmap(as_text, roots.items())))
    return found
