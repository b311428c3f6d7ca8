"""All that touches Snakemake: the rules' parts, its environments, and starting it."""

import atexit
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, Literal, NoReturn

import yaml
from snakemake.io import IOFile
from snakemake.logging import logger
from snakemake.shell import shell

from wscrl.checkout import CHECKOUT, IS_INSTALLED
from wscrl.config.environments import FLOORS, WITH_PAIRS
from wscrl.config.loading import ignored_settings, refuse_dotted_key
from wscrl.config.methods import METHODS
from wscrl.config.plugins import tell_jobs
from wscrl.data.scenes import robot
from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.io.store.layout import (
    HISTORY,
    MODEL,
    SCORECARD,
    codes_file,
    run_folder,
)
from wscrl.pipeline import previous, slurm
from wscrl.pipeline.costs import (
    DECODING_THREADS,
    DEFAULT_LIMIT,
    Resources,
)
from wscrl.pipeline.display import Display, Pending, TimeLeft
from wscrl.pipeline.edits import note_planning
from wscrl.pipeline.folders import write_settings
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.collections import COLLECTIONS, IN_ALL
from wscrl.pipeline.jobs.datasets import (
    AssembleJob,
    DownloadJob,
    FetchJob,
    GenerateJob,
    PhotographsJob,
    ReduceJob,
    RenderJob,
)
from wscrl.pipeline.jobs.reports import (
    CollectJob,
    FigureJob,
    PageJob,
    SnapshotJob,
    SummariseJob,
    TableJob,
)
from wscrl.pipeline.jobs.runs import DiscoverJob, FitJob, RunJob, ScoreJob, SelectJob, TraversalsJob
from wscrl.pipeline.jobs.studies import (
    CompareJob,
    ContestJob,
    ControlJob,
    MeasureJob,
    SimulateJob,
    TrialJob,
)
from wscrl.pipeline.leftovers import clear_killed_runs, is_any_running, note_run
from wscrl.pipeline.local import start_job_server
from wscrl.pipeline.plan import PAGE, Plan, check_target, products_of
from wscrl.pipeline.staleness import is_done, is_stale
from wscrl.report.outputs import FIGURES, TABLES

ENVS = CHECKOUT / "envs"
VARIABLE = "WSCRL_HARDWARE"
SCRATCH = Path(".snakemake", "wscrl")
Wildcards = Mapping[str, str]
RUN = run_folder("{dataset}", "{method}", "{seed}")
# Any other short job joins the group of its experiment.
GROUPS, JOBS_OF_A_RUN = {"generate": "datasets", "simulate": "studies"}, 3
# Images have the longest chain of jobs. Short ones precede them, to fill in while the toy waits.
PRIORITIES = {"generate": 2, "render": 1, "assemble": 1, "reduce": 1}
# Jobs can outgrow the limit on arguments. Their output goes to the terminal and to the log.
# The shell and tee outlive a signal, or Slurm would kill the job before its checkpoint is written.
RUN_JOB = (
    "trap : TERM INT; wscrl stage --threads {threads} --log {log:q} <<< {params.job:q} 2>&1"
    " | (trap '' TERM INT; tee {log:q} >&2)"
)
# Beside a progress line, only a job's warnings and errors reach the terminal.
QUIET_TEE = (
    """tee() {{ command tee "$@" | {{ grep --line-buffered -v '^\\[{preset}/' || true; }}; }}; """
)


@dataclass(frozen=True)
class Rule:
    """One kind of job. All paths are below the preset's results folder.

    Attributes:
        runs: On the login node, in a group if it is short, on a GPU, or as a job by itself.
        files: Its outputs beside the record. `shown` is the first's category in Snakemake's report.
        log: If it is not named after the record.
    """

    kind: type[Job]
    runs: Literal["locally", "grouped", "gpu", "alone"] = "alone"
    files: tuple[str, ...] = ()
    shown: str | None = None
    log: str | None = None

    @property
    def stage(self) -> str:
        return self.kind.model_fields["stage"].default

    @property
    def command(self) -> str:
        """A renderer bypasses the job server, since its libraries clash with torch's."""
        return RUN_JOB.replace("wscrl", "command wscrl") if self.stage == "render" else RUN_JOB

    @property
    def record(self) -> str:
        return self.kind.pattern.replace("{stage}", self.stage)


FITTED = tuple(f"{RUN}/{name}" for name in (MODEL, HISTORY, codes_file("test")))
DRAWN = tuple(f"figures/{{name}}.{suffix}" for suffix in ("png", "pdf", "csv"))
TABULATED = tuple(f"tables/{{name}}.{suffix}" for suffix in ("csv", "md", "tex"))
SUMMARISED = ("metrics.csv", SCORECARD, *(path.format(name="scorecard") for path in TABULATED))
# Users' profiles name these rules.
RULES = {
    "generate": Rule(GenerateJob, "grouped", log="data/{dataset}"),
    "download": Rule(DownloadJob, "locally", log="download"),  # Nodes may have no network.
    "render": Rule(RenderJob),
    "assemble": Rule(AssembleJob),
    "reduce": Rule(ReduceJob, "gpu", log="reduced/{dataset}"),
    "fit": Rule(FitJob, "gpu", FITTED),
    "encode": Rule(FitJob, "grouped", FITTED),
    "discover": Rule(DiscoverJob, "grouped"),
    "score": Rule(ScoreJob, "grouped"),
    "control": Rule(ControlJob),
    "select": Rule(SelectJob, "locally"),
    "decode_traversals": Rule(TraversalsJob),
    "compare": Rule(CompareJob),
    "simulate": Rule(SimulateJob, "grouped"),
    "trial": Rule(TrialJob),
    "contest": Rule(ContestJob),
    "fetch": Rule(FetchJob, "locally"),
    "fetch_photographs": Rule(PhotographsJob, "locally"),
    "measure": Rule(MeasureJob),
    "collect": Rule(CollectJob, "locally"),
    "draw": Rule(FigureJob, "locally", DRAWN, shown="Figures"),
    "tabulate": Rule(TableJob, "locally", TABULATED, shown="Tables"),
    "summarise": Rule(SummariseJob, "locally", SUMMARISED),
    "build_report": Rule(PageJob, "locally", ("report.html",), shown="Verdicts"),
    # The snapshot's files are no outputs, or Snakemake would first delete them.
    "keep": Rule(SnapshotJob, "locally"),
}


class Wiring:
    """Connects Snakemake's workflow to the plan. It exits with a message, never a traceback."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow, presets = workflow, Path(workflow.basedir, "config", "presets")
        note_planning()
        with _plainly():
            self.plan = Plan(presets, config, lambda: workflow.dag_settings.targets)
            for dataset in self.plan.config.own.datasets():
                self.plan.generate(dataset.name)  # A missing file is named here.
        self._root = Path(self.plan.root).resolve()
        tell_jobs(self.plan.config.plugins)
        _put_command_on_path()
        slurm.keep_configuration(is_job=not workflow.is_main_process)
        if workflow.is_main_process:
            for warning in ignored_settings(self.plan.config, config):
                print(f"Warning: {warning}", file=sys.stderr)
        self.display = self._new_display()
        self._inputs_of_target, self._prepare = cache(self._files_of), cache(self._before_planning)

    def _before_planning(self) -> None:
        """Snakemake knows its executor only after parsing, and takes its locks after planning."""
        if self.workflow.is_main_process and self._is_remote():
            # Or a request would be cut down to the login node's cores.
            self.workflow.global_resources["_cores"] = DECODING_THREADS
        if self.workflow.is_main_process and not self.workflow.dryrun:
            with _plainly():
                clear_killed_runs()
                if not is_any_running():
                    self._put_back(previous.records_set_aside(self._root))

    def _set_aside(self) -> None:
        """The results that took long to make, and that this run would replace."""
        records = [
            self._job(rule, each.wildcards_dict).record
            for each in self.workflow.dag.needrun_jobs()
            if (rule := RULES.get(each.rule.name)) and rule.runs in ("gpu", "alone", "grouped")
        ]
        atexit.register(self._put_back, records)
        for record in records:
            previous.set_aside(self._root, record)

    def _put_back(self, records: Iterable[str]) -> None:
        for record in records:
            for path in previous.put_back(self._root, record):
                # Or Snakemake would take it for the interrupted job's, and make it again.
                output = Path(self.plan.root) / path.relative_to(self._root)
                self.workflow.persistence.cleanup_metadata(IOFile(str(output), rule=None))

    def _is_local(self) -> bool:
        """Whether this process runs the jobs itself, as far as Snakemake knows yet."""
        executor = getattr(self.workflow.executor_plugin, "name", "local")
        return bool(self.workflow.is_main_process and executor == "local")

    def _new_display(self) -> Display | None:
        """For a local run, unless the user has chosen what Snakemake prints."""
        asked = self.workflow.output_settings
        chosen = (asked.verbose, asked.quiet, asked.printshellcmds, asked.show_failed_logs)
        if any(chosen) or asked.log_handler_settings:
            return None
        display = Display(Path(self.plan.root), self._has_report)
        for handler in (each for each in logger.handlers if each.name == "DefaultStreamHandler"):
            handler.addFilter(lambda record: not self._is_local() or display.lets_through(record))
        logger.addHandler(display)
        return display

    def _has_report(self) -> bool:
        """One that was asked for and is up to date, which `--until` can prevent."""
        is_asked = any(PAGE in products_of(name) for name in self.plan.targets() or ["all"])
        return is_asked and is_done(Path(self.plan.root), self.plan.build_report())

    def _is_remote(self) -> bool:
        """A dry run shows what a cluster would be asked for, as it shows the groups."""
        return bool(self.workflow.non_local_exec_or_dryrun or not self.workflow.is_main_process)

    def start(self) -> None:
        with _plainly():
            executor, dag = self.workflow.scheduler._executor, self.workflow.dag
            if is_slurm := type(executor).__module__ == "snakemake_executor_plugin_slurm":
                slurm.mend(executor)
                submitted = (
                    dag.get_job_group(job) or job for job in dag.needrun_jobs() if not job.is_local
                )
                slurm.check_requests(executor, dict.fromkeys(submitted), not self._uses_conda())
            note_run(Path(self.plan.root), executor.run_uuid if is_slurm else None)
            write_settings(Path(self.plan.root), self.plan.config)
            self._set_aside()
        # No run reaches the default limit, under which every job leaves a timer that never ends.
        limit = self.workflow.scheduler.job_rate_limiter
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            self.workflow.scheduler.job_rate_limiter = None
        if self._is_local():
            self._start_locally()

    def _start_locally(self) -> None:
        dag = self.workflow.dag
        # A fork runs no exit hooks, so any workers that a plug-in starts would never end.
        functions = "" if self._uses_conda() or self.plan.config.plugins else start_job_server()
        if self.display:
            functions += QUIET_TEE.format(preset=self.plan.config.preset)
            pending = {
                dag.jobid(each): Pending(job, job.likely_seconds(self.plan))
                for each in dag.needrun_jobs()
                if each.rule.name in RULES
                for job in [self._job(RULES[each.rule.name], each.wildcards_dict)]
            }
            logs = map(os.path.relpath, self.workflow.logger_manager.get_logfile())
            self.display.start(TimeLeft(pending, self.workflow.cores), ", ".join(logs))
        shell.prefix("set -euo pipefail; " + functions.replace("{", "{{").replace("}", "}}"))

    def succeed(self) -> None:
        if self.display and self._is_local():
            self.display.succeed()

    def priority(self, rule: Rule) -> Callable[[Wildcards], int]:
        """The toy first, for an early result."""

        def of(wildcards: Wildcards) -> int:
            named = dict(wildcards.items())
            is_toy = "toy" in (named.get("dataset"), named.get("experiment"))
            if is_toy and named.get("method") in (None, *self.plan.config.toy.methods):
                return max(PRIORITIES.values()) + 1
            return PRIORITIES.get(rule.stage, 0)

        return of

    def target(self, name: str) -> Callable[[Wildcards], list[str]]:
        return lambda _: self._inputs_of_target(name)

    def unknown_target(self, wildcards: Wildcards) -> list[str]:
        return self._files_of(wildcards["target"])

    def inputs(self, rule: Rule) -> Callable[[Wildcards], list[str]]:
        """The records that a job needs. A stale job also gets a file newer than its own."""

        def files(wildcards: Wildcards) -> list[str]:
            job = self._job(rule, wildcards)
            stale = self.workflow.is_main_process and is_stale(Path(self.plan.root), job)
            return self.plan.inputs(job) + ([_fresh_file()] if stale else [])

        return files

    def outputs(self, rule: Rule, report: Callable[..., str]) -> list[str]:
        paths = [f"{self.plan.root}/{path}" for path in (rule.record, *rule.files)]
        if rule.shown:
            paths[1] = report(paths[1], category=rule.shown)
        return paths

    def log(self, rule: Rule) -> str:
        name = rule.log or rule.record.removesuffix(".json").replace("/median", "")
        return f"{self.plan.root}/logs/{name}.log"

    def constraints(self, rule: Rule) -> dict[str, str]:
        methods = [
            name
            for name, entry in METHODS.items()
            if rule.stage != "fit"
            or (entry.trained == (rule.runs == "gpu") and not entry.reads_truth)
        ]
        names: dict[str, Iterable[str]] = {
            "dataset": self.plan.datasets,
            "family": self.plan.config.trust.families,
            "experiment": COLLECTIONS,
            "method": methods,
            "name": FIGURES if rule.stage == "draw" else TABLES,
            "study": self.plan.studies,
            "case": [*self.plan.config.environments.cases(), *self.plan.datasets],
            "entrant": [*self.plan.config.environments.methods, FLOORS, WITH_PAIRS],
            "task": self.plan.config.real.tasks,
        }
        patterns = {key: "|".join(map(re.escape, each)) for key, each in names.items()}
        return patterns | {"seed": r"\d+", "start": r"\d+"}

    def group(self, rule: Rule) -> Callable[[Wildcards], str | None] | None:
        return (
            (lambda wildcards: self._place(rule, wildcards)[0]) if rule.runs == "grouped" else None
        )

    def _place(self, rule: Rule, wildcards: Wildcards) -> tuple[str | None, int]:
        """Its group, and the most minutes that it may ask for. Snakemake adds up a group's."""
        # The profile's limit is among the default resources, where any name may be.
        defaults = self.workflow.resource_settings.default_resources
        limit = int((defaults and defaults.get("max_runtime").value) or DEFAULT_LIMIT)
        if rule.runs != "grouped":
            return None, limit
        linked = [job := self._job(rule, wildcards)]
        name, each = GROUPS.get(rule.stage) or self.plan.experiment_of[wildcards["dataset"]], 1
        if isinstance(job, RunJob):  # A run's jobs travel together or not at all.
            linked, each = job.short_jobs(self.plan), JOBS_OF_A_RUN
        share = limit // (each * self.workflow.group_settings.group_components.get(name, 1))
        needs = [other.cost(self.plan) for other in linked]
        is_short = all(need.minutes(1) <= share and need.threads == 1 for need in needs)
        return (name, share) if is_short else (None, limit)

    def environment(self, rule: Rule) -> str:
        return environment(for_training=rule.runs == "gpu", deployed=self._uses_conda())

    def _uses_conda(self) -> bool:
        return "conda" in map(str, self.workflow.deployment_settings.deployment_method)

    def threads(self, rule: Rule) -> Callable[[Wildcards], int]:
        return lambda wildcards: self._needs(rule, wildcards).threads

    def resources(self, rule: Rule) -> dict[str, object]:
        """Memory and time follow the job's size and grow with each attempt."""
        return {
            "mem_mb": lambda wildcards, attempt: self._needs(rule, wildcards).mem_mb(attempt),
            "runtime": lambda wildcards, attempt: self._needs(rule, wildcards).minutes(
                attempt, self._place(rule, wildcards)[1]
            ),
            **({"gpu": _gpus_per_job()} if rule.runs == "gpu" else {}),
            # There is one of these in each cluster job, so a group takes its jobs in turn.
            **({"turn": lambda _: int(self._is_remote())} if rule.runs == "grouped" else {}),
        }

    def job(self, rule: Rule) -> Callable[[Wildcards], str]:
        return lambda wildcards: self._job(rule, wildcards).model_dump_json()

    def _job(self, rule: Rule, wildcards: Wildcards) -> Job:
        self._prepare()
        return getattr(self.plan, rule.stage)(**wildcards)

    def _needs(self, rule: Rule, wildcards: Wildcards) -> Resources:
        return self._job(rule, wildcards).cost(self.plan)

    def _files_of(self, target: str) -> list[str]:
        """`all` leaves out what cannot run, and any other target says why not."""
        with _plainly():
            check_target(target)
        if reason := self.plan.obstacle(target):
            sys.exit(f"{target} cannot run. {reason}")
        if target == "all":
            for name in sorted({COLLECTIONS[each].target for each in IN_ALL} - {"own"}):
                if reason := self.plan.obstacle(name):
                    print(f"Leaving out {name}. {reason}", file=sys.stderr)
        rules = {rule.stage: rule for rule in RULES.values()}
        return [
            f"{self.plan.root}/{path.format(name=name)}"
            for stage, name in self.plan.products(target)
            for path in rules[stage].files or [rules[stage].record]
        ]


@contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}")


@cache
def _fresh_file() -> str:
    """Beside the results, since a cluster job waits until it sees all its inputs."""
    write_atomically(path := SCRATCH / f"stale-{os.getpid()}", b"")
    atexit.register(path.resolve().unlink, missing_ok=True)
    return str(path)


def _put_command_on_path() -> None:
    """Jobs get the `wscrl` installed beside Snakemake, so no environment needs activating."""
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if shlex.quote(sys.executable) != sys.executable:
        # Snakemake pastes this path, unquoted, into every cluster job's command.
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])


@cache
def _gpus_per_job() -> int:
    """1 if this machine has an NVIDIA GPU. The Slurm profile sets its own number."""
    listing = subprocess.run("nvidia-smi --list-gpus", shell=True, capture_output=True)
    return int(listing.returncode == 0)


def environment(for_training: bool, deployed: bool) -> str:
    """The file for a rule's `conda:`. Nothing is written unless conda will be used."""
    if not deployed:
        return str(ENVS / "cpu.yaml")
    if IS_INSTALLED:
        sys.exit("--sdm conda needs a checkout of wscrl. An installed one runs in its environment.")
    with suppress(InputError):  # Only CausalCircuit needs it, and its job will say so.
        os.environ[robot.VARIABLE] = str(robot.robot_folder())
    return str(completed(training_hardware() if for_training else "cpu", SCRATCH.resolve()))


def training_hardware() -> str:
    """Decided once and exported, so that a compute node looks for the login node's choice."""
    if not os.environ.get(VARIABLE):
        found = subprocess.run(["bash", ENVS / "hardware.sh"], capture_output=True, text=True)
        os.environ[VARIABLE] = found.stdout.strip()
    if (hardware := os.environ[VARIABLE]) not in ("cpu", "cuda", "cuda12"):
        raise InputError(f"{VARIABLE} must be cpu, cuda or cuda12, not {hardware!r}.")
    return hardware


@cache
def completed(hardware: str, folder: Path) -> Path:
    """A copy of an environment that holds the pins and this checkout's path itself.

    Snakemake moves the file before it builds, which breaks relative paths, and rebuilds only
    when the file's own text changes.
    """
    content = yaml.safe_load((ENVS / f"{hardware}.yaml").read_bytes())
    packages = content["dependencies"][-1]["pip"]
    if sys.platform == "linux":
        content["dependencies"][-1:-1] = _lines_of(ENVS / "linux-graphics.txt")
    packages.remove("-r requirements.txt")
    packages += _lines_of(ENVS / "requirements.txt")
    packages.append(f"--editable {CHECKOUT.as_uri()}")
    path, text = folder / f"{hardware}.yaml", yaml.safe_dump(content).encode()
    # Cluster jobs read the Snakefile too, and must find nothing to write.
    if not path.exists() or path.read_bytes() != text:
        write_atomically(path, text)
    return path


def _lines_of(path: Path) -> list[str]:
    return [
        line for line in path.read_text(encoding="utf-8").splitlines() if line[:1] not in ("", "#")
    ]


def reproduce(arguments: Sequence[str]) -> NoReturn:
    """Snakemake on the workflow that came with the package."""
    # Snakemake would refuse a dotted key before it reads the Snakefile, and not say why.
    after_flag = dropwhile(lambda word: word not in ("--config", "-C"), arguments)
    for assignment in takewhile(lambda word: word[:1] != "-", [*after_flag][1:]):
        refuse_dotted_key(assignment)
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
