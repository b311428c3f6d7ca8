"""The few functions that connect Snakemake's rules to the plan."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import yaml

from wscrl.checkout import CHECKOUT, IS_INSTALLED
from wscrl.config.methods import METHODS
from wscrl.config.plugins import tell_jobs
from wscrl.data.scenes import robot
from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.pipeline.costs import DEFAULT_LIMIT, Demand, demand
from wscrl.pipeline.folders import write_settings
from wscrl.pipeline.jobs import Job
from wscrl.pipeline.outputs import ALSO, FIGURES, OUTPUTS, OUTSIDE_ALL, TABLES, TARGET_OF
from wscrl.pipeline.plan import Plan

Wildcards = Mapping[str, str]
FIGURE_FORMATS = ("pdf", "png", "csv")
TABLE_FORMATS = ("csv", "md", "tex")
SUMMARY_FILES = ("metrics.csv", "scorecard.csv", *(f"tables/scorecard.{s}" for s in TABLE_FORMATS))


def plan_or_exit(
    presets: Path, config: Mapping[str, Any], targets: Callable[[], Iterable[str]]
) -> Plan:
    """Exits with the message alone, where Snakemake would wrap it in a traceback."""
    try:
        plan = Plan(presets, config, targets)
        for dataset in plan.config.own.datasets():
            plan.generate(dataset.name)  # A missing file is named here, without a traceback.
        tell_jobs(plan.config.plugins)
        return plan
    except InputError as error:
        sys.exit(str(error))


def keep_settings(plan: Plan) -> None:
    """For `wscrl status` and `wscrl verify`."""
    try:
        write_settings(Path(plan.root), plan.config)
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}")


def put_command_on_path() -> None:
    """Jobs get the `wscrl` installed beside Snakemake, so no environment needs activating."""
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if shlex.quote(sys.executable) != sys.executable:
        # Snakemake pastes this path, unquoted, into every cluster job's command.
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])


def inputs_of(plan: Plan, make_job: Callable[..., Job]) -> Callable[[Wildcards], list[str]]:
    """An input function: the records that the job for these wildcards needs."""
    return lambda wildcards: plan.inputs(make_job(**wildcards))


def json_of(make_job: Callable[..., Job]) -> Callable[[Wildcards], str]:
    """A params function: the whole job, so that any change to it reruns the rule."""
    return lambda wildcards: make_job(**wildcards).model_dump_json()


def threads_of(plan: Plan, make_job: Callable[..., Job]) -> Callable[[Wildcards], int]:
    return lambda wildcards: demand(plan, make_job(**wildcards)).threads


def resources_of(
    plan: Plan, make_job: Callable[..., Job], limit: int
) -> dict[str, Callable[[Wildcards, int], int]]:
    """Memory and time, which follow the job's size and grow with each attempt."""

    def needs(wildcards: Wildcards) -> Demand:
        return demand(plan, make_job(**wildcards))

    return {
        "mem_mb": lambda wildcards, attempt: needs(wildcards).mem_mb(attempt),
        "runtime": lambda wildcards, attempt: needs(wildcards).minutes(attempt, limit),
    }


def max_runtime(default_resources: Any) -> int:
    """The profile's limit in minutes. It is among the default resources, where any name may be."""
    limit = default_resources and default_resources.get("max_runtime").value
    return int(limit or DEFAULT_LIMIT)


def experiment_of(plan: Plan) -> Callable[[Wildcards], str]:
    """A group function."""
    names = {
        dataset.name: name for name, each in plan.experiments.items() for dataset in each.datasets()
    }
    return lambda wildcards: names[wildcards["dataset"]]


def method_names(trained: bool) -> str:
    """A wildcard constraint."""
    return one_of(
        name
        for name, entry in METHODS.items()
        if entry.trained == trained and not entry.reads_truth
    )


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint."""
    return "|".join(map(re.escape, names))


@cache
def gpus_per_job() -> int:
    """1 if this machine has an NVIDIA GPU. The Slurm profile sets its own number."""
    listing = subprocess.run("nvidia-smi --list-gpus", shell=True, capture_output=True)
    return int(listing.returncode == 0)


def target_files(plan: Plan) -> dict[str, list[str]]:
    """Every name that users can ask for, but `all`, with the files it stands for."""
    files = {"scorecard": list(SUMMARY_FILES), "report": ["report.html"]}
    files["snapshot"] = ["snapshot.json"]
    files |= {TARGET_OF.get(name, name): list(SUMMARY_FILES) for name in plan.scored}
    for folder, outputs, formats in (
        ("figures", FIGURES, FIGURE_FORMATS),
        ("tables", TABLES, TABLE_FORMATS),
    ):
        for name, output in outputs.items():
            paths = [f"{folder}/{name}.{suffix}" for suffix in formats]
            files.setdefault(name, []).extend(paths)
            for experiment in output.experiments:
                files.setdefault(TARGET_OF.get(experiment, experiment), []).extend(paths)
    for name, others in ALSO.items():
        files[name] += [path for other in others for path in files[other]]
    return {name: [f"{plan.root}/{path}" for path in paths] for name, paths in files.items()}


def inputs_of_target(plan: Plan, target: str) -> Callable[[Wildcards], list[str]]:
    """An input function. `all` leaves out what cannot run, and any other target says why not."""

    @cache
    def paths() -> list[str]:
        files = target_files(plan)
        if reason := plan.obstacle(target):
            sys.exit(f"{target} cannot run. {reason}")
        if target != "all":
            return files[target]
        # The snapshot changes committed files.
        outside = {"snapshot", *(TARGET_OF[name] for name in OUTSIDE_ALL)}
        for name in outside | {name for name, output in OUTPUTS.items() if not output.in_all}:
            del files[name]
        for name in sorted(files.keys() - {*OUTPUTS, "own"}):
            if reason := plan.obstacle(name):
                print(f"Leaving out {name}. {reason}", file=sys.stderr)
        return [path for name in files if not plan.obstacle(name) for path in files[name]]

    return lambda _: paths()


def lift_default_rate_limit(scheduler: Any) -> None:
    """No run reaches it, and under it every job leaves Snakemake a timer that fires for ever."""
    limit = scheduler.job_rate_limiter
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        scheduler.job_rate_limiter = None


ENVS = CHECKOUT / "envs"
VARIABLE = "WSCRL_HARDWARE"
COMPLETED = Path(".snakemake", "wscrl")


def environment(for_training: bool, deployed: bool) -> str:
    """The file for a rule's `conda:`. Nothing is written unless conda will be used."""
    if not deployed:
        return str(ENVS / "cpu.yaml")
    if IS_INSTALLED:
        sys.exit("--sdm conda needs a checkout of wscrl. An installed one runs in its environment.")
    with suppress(InputError):  # Only CausalCircuit needs it, and its job will say so.
        os.environ[robot.VARIABLE] = str(robot.robot_folder())
    return str(completed(training_hardware() if for_training else "cpu", COMPLETED.resolve()))


def training_hardware() -> str:
    """Decided once and exported, so that a compute node looks for the login node's choice."""
    if not os.environ.get(VARIABLE):
        found = subprocess.run(["bash", ENVS / "hardware.sh"], capture_output=True, text=True)
        os.environ[VARIABLE] = found.stdout.strip()
    if (hardware := os.environ[VARIABLE]) not in ("cpu", "cuda"):
        raise InputError(f"{VARIABLE} must be cpu or cuda, not {hardware!r}.")
    return hardware


@cache
def completed(hardware: str, folder: Path) -> Path:
    """A copy of an environment that holds the pins and this checkout's path itself.

    Snakemake moves the file before it builds, which breaks relative paths, and rebuilds only
    when the file's own text changes.
    """
    content = yaml.safe_load((ENVS / f"{hardware}.yaml").read_bytes())
    packages = content["dependencies"][-1]["pip"]
    packages.remove("-r requirements.txt")
    pins = (ENVS / "requirements.txt").read_text(encoding="utf-8").splitlines()
    packages += [pin for pin in pins if pin and not pin.startswith("#")]
    packages.append(f"--editable {CHECKOUT.as_uri()}")
    path, text = folder / f"{hardware}.yaml", yaml.safe_dump(content).encode()
    # Cluster jobs read the Snakefile too, and must find nothing to write.
    if not path.exists() or path.read_bytes() != text:
        write_atomically(path, text)
    return path


def reproduce(arguments: Sequence[str]) -> NoReturn:
    words = " ".join(["", *arguments, ""])
    if not Path("slurm").is_dir() and (
        " --profile slurm " in words or " --profile=slurm " in words
    ):
        # A copy in the working directory, edited for the site, comes first.
        shipped = str(CHECKOUT / "slurm")
        replacements = {"slurm": shipped, "--profile=slurm": f"--profile={shipped}"}
        arguments = [
            replacements.get(word, word) if "--profile" in (before, word.split("=")[0]) else word
            for before, word in zip(["", *arguments], arguments, strict=False)
        ]
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(CHECKOUT / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])
