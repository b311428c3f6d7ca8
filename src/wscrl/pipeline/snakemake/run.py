"""One call of Snakemake: what comes before planning, before the first job and after the last."""

import atexit
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.io import IOFile
from snakemake.logging import logger

from wscrl.config.methods import METHODS
from wscrl.errors import InputError
from wscrl.io.store.layout import experiment_path
from wscrl.io.store.records import read_record
from wscrl.pipeline import previous
from wscrl.pipeline.conda_commands import environment_of
from wscrl.pipeline.folders import write_settings
from wscrl.pipeline.job_log import QUIET
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.reports import PageJob
from wscrl.pipeline.jobs.runs import FitJob
from wscrl.pipeline.plan import PAGE, Plan, check_target
from wscrl.pipeline.snakemake import slurm, workarounds
from wscrl.pipeline.snakemake.display import Display, Pending, TimeLeft
from wscrl.pipeline.snakemake.leftovers import clear_killed_runs, is_any_running, note_run
from wscrl.pipeline.snakemake.local import start_job_server
from wscrl.pipeline.staleness import is_done

ANSWER_WIDTH = 80


@contextmanager
def plainly() -> Iterator[None]:
    """Ends with the message alone, where Snakemake would print a traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}")


class Run:
    """`start` and `succeed` are the workflow's hooks."""

    def __init__(self, workflow: Any, plan: Plan) -> None:
        self._workflow = workflow
        self.plan = plan
        self._root = Path(plan.root)
        self._jobs: dict[str, Job] = {}
        self._slurm_name: str | None = None
        handlers = workflow.logger_manager.get_log_handlers()
        self._display = next((each for each in handlers if isinstance(each, Display)), None)
        if self._display:
            self._display.run = self

    @property
    def is_main(self) -> bool:
        """A cluster job reads the Snakefile too."""
        return bool(self._workflow.is_main_process)

    @property
    def is_remote(self) -> bool:
        """A dry run shows what a cluster would be asked for, as it shows the groups."""
        return bool(self._workflow.non_local_exec_or_dryrun or not self.is_main)

    @property
    def is_local(self) -> bool:
        """Whether this process runs the jobs itself, as far as Snakemake knows yet."""
        return self.is_main and self._executor == "local"

    @property
    def uses_conda(self) -> bool:
        return "conda" in map(str, self._workflow.deployment_settings.deployment_method)

    @property
    def _executor(self) -> str:
        return getattr(self._workflow.executor_plugin, "name", "local")

    def group_size(self, group: str) -> int:
        return self._workflow.group_settings.group_components.get(group, 1)

    def default_resource(self, name: str) -> Any:
        defaults = self._workflow.resource_settings.default_resources
        return defaults and defaults.get(name).value

    def plans(self, job: Job) -> Job:
        """Notes a job that Snakemake asks about."""
        if self.is_main and not self._jobs:
            self._before_planning()
        self._jobs[f"{self.plan.root}/{job.record}"] = job
        return job

    def start(self) -> None:
        jobs = {each: self._job_behind(each) for each in self._workflow.dag.needrun_jobs()}
        with plainly():
            note_run(self._root, self._slurm_name)
            write_settings(self._root, self.plan.config)
            _build_environments(filter(None, jobs.values()))
            self._set_aside(filter(None, jobs.values()))
        if not self.is_local:
            return
        if not self.uses_conda:
            start_job_server()
        if self._display and self._display.is_brief:
            os.environ[QUIET] = "1"
            pending = {each.jobid: self._pending(each.name, job) for each, job in jobs.items()}
            logs = ", ".join(map(os.path.relpath, self._workflow.logger_manager.get_logfile()))
            logger.info(
                f"Running {len(pending):,} jobs into {self._root}/. Snakemake's log is {logs}",
                extra={"time_left": TimeLeft(pending, self._workflow.cores)},
            )

    def succeed(self) -> None:
        logger.info(self.answer() or f"The results are in {self._root}/.", extra={"is_last": True})

    def answer(self) -> str | None:
        """That of a report which was asked for and is up to date, as `--until` can prevent."""
        is_asked = any(PAGE in self.plan.products(name) for name in self.plan.targets())
        if not (is_asked and is_done(self._root, self.plan.job_of(PAGE))):
            return None
        sentences = read_record(self._root / PageJob.pattern).content.get("answer", [])
        paragraphs = [textwrap.fill(sentence, ANSWER_WIDTH) for sentence in sentences]
        pointer = f"What each verdict covers is in {self._root}/report.html"
        return "\n" + "\n\n".join([*paragraphs, pointer])

    def advice_on(self, target: str) -> str | None:
        """For a word that no rule makes."""
        try:
            check_target(target)
        except InputError as error:
            return str(error)
        return None

    def _job_behind(self, snakemake_job: Any) -> Job | None:
        """None for a target's rule, or a user's."""
        return self._jobs.get(str(snakemake_job.output.get("record")))

    def _before_planning(self) -> None:
        """Snakemake knows its executor only after parsing, and takes its locks after planning."""
        workflow = self._workflow
        workarounds.leave_reruns_to_the_records(workflow, lambda job: bool(self._job_behind(job)))
        if workflow.executor_plugin is None:  # As for --dag or --summary, which run nothing.
            return
        workarounds.drop_default_rate_limit(workflow)
        if self.is_remote:
            workarounds.allow_cluster_threads(workflow)
        if workflow.dryrun:
            return
        if self._executor == "slurm":
            guarded = slurm.guarded_executor(self._note_slurm_name, not self.uses_conda)
            workarounds.replace_slurm_executor(workflow, guarded)
        with plainly():
            clear_killed_runs()
            if not is_any_running():
                self._put_back(previous.records_set_aside(self._root))

    def _note_slurm_name(self, name: str) -> None:
        self._slurm_name = name

    def _set_aside(self, jobs: Iterable[Job]) -> None:
        """The results that this run would replace."""
        records = [job.record for job in jobs]
        atexit.register(self._put_back, records, self._root.resolve())
        for record in records:
            previous.set_aside(self._root, record)

    def _put_back(self, records: Iterable[str], root: Path | None = None) -> None:
        """At exit, Snakemake has left the working directory, so `root` must be absolute then."""
        root = root or self._root
        for record in records:
            for path in previous.put_back(root, record):
                # Or Snakemake would take it for the interrupted job's, and make it again.
                output = self._root / path.relative_to(root)
                self._workflow.persistence.cleanup_metadata(IOFile(str(output), rule=None))

    def _pending(self, rule: str, job: Job | None) -> Pending:
        if job is None:
            return Pending(rule, seconds=0, is_ours=False)
        kind = f"{rule} {getattr(job, 'method', '')}"
        is_toy = job.record == experiment_path("toy")
        news = partial(_toy_verdict, self._root) if is_toy else None
        return Pending(kind, job.likely_seconds(self.plan), news=news)


def _build_environments(jobs: Iterable[Job]) -> None:
    """Those of plug-ins' commands, since a cluster's nodes may have no network."""
    methods = {job.method for job in jobs if isinstance(job, FitJob)}
    for command in filter(None, (METHODS[method].command for method in methods)):
        if command.conda:
            environment_of(command.conda)


def _toy_verdict(root: Path) -> str:
    # Late, since a run without the toy needs no pandas here.
    from wscrl.report.headlines import toy_verdict

    return toy_verdict(root, read_record(root / experiment_path("toy")))
