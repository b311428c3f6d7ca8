"""The few functions that connect Snakemake's rules to the plan."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from wscrl.errors import InputError
from wscrl.plan.jobs import Plan
from wscrl.specs.jobs import Job
from wscrl.specs.outputs import FIGURES, TABLES

Wildcards = Mapping[str, str]
FIGURE_FORMATS = ("pdf", "png", "csv")
TABLE_FORMATS = ("csv", "md", "tex")
SUMMARY_FILES = ("metrics.csv", "scorecard.csv", *(f"tables/scorecard.{s}" for s in TABLE_FORMATS))


def plan_or_exit(
    presets: Path, config: Mapping[str, Any], targets: Callable[[], Iterable[str]]
) -> Plan:
    """Exits with the message alone, where Snakemake would wrap it in a traceback."""
    try:
        return Plan(presets, config, targets)
    except InputError as error:
        sys.exit(str(error))


def put_command_on_path() -> None:
    """Jobs get the `wscrl` installed beside Snakemake, so no environment needs activating."""
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])


def inputs_of(plan: Plan, make_job: Callable[..., Job]) -> Callable[[Wildcards], list[str]]:
    """An input function: the records that the job for these wildcards needs."""
    return lambda wildcards: plan.inputs(make_job(**wildcards))


def json_of(make_job: Callable[..., Job]) -> Callable[[Wildcards], str]:
    """A params function: the whole job, so that any change to it reruns the rule."""
    return lambda wildcards: make_job(**wildcards).model_dump_json()


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint."""
    return "|".join(map(re.escape, names))


@cache
def gpus_per_job() -> int:
    """1 if this machine has an NVIDIA GPU, by the same test as the set-up's."""
    listing = subprocess.run("nvidia-smi --list-gpus", shell=True, capture_output=True)
    return int(listing.returncode == 0)


def target_files(plan: Plan) -> dict[str, list[str]]:
    """Every name that users can ask for, but `all`, with the files it stands for."""
    files = {"scorecard": list(SUMMARY_FILES)}
    files |= {experiment: list(SUMMARY_FILES) for experiment in plan.experiments}
    for folder, outputs, formats in (
        ("figures", FIGURES, FIGURE_FORMATS),
        ("tables", TABLES, TABLE_FORMATS),
    ):
        for name, output in outputs.items():
            paths = [f"{folder}/{name}.{suffix}" for suffix in formats]
            files.setdefault(name, []).extend(paths)
            for experiment in output.experiments:
                files[experiment] += paths
    return {name: [f"{plan.root}/{path}" for path in paths] for name, paths in files.items()}
