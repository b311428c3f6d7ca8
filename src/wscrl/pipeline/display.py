"""What a local run shows in place of Snakemake's account of each job, which stays in its log."""

import atexit
import logging
import shutil
import sys
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wscrl.io.store.layout import experiment_path
from wscrl.io.store.records import read_record
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.reports import PageJob

ANSWER_WIDTH = 80
# Without a terminal, each update takes a line of its own.
SECONDS_BETWEEN_UPDATES, SECONDS_BETWEEN_LINES = 1, 60
START_SECONDS = 0.3
# So much of the cost model counts as measured, or the first imports would set the pace.
TRUSTED_SECONDS = 5
PREAMBLE = (
    "Assuming",
    "Building DAG",
    "Using shell",
    "Group jobs",
    "Conda environments",
    "Singularity",
)
OPENING_EVENTS = ("workflow_started", "run_info", "resources_info")
NOTHING_TO_DO, STOPPING = "Nothing to be done", ("Terminating", "Will exit")


@dataclass(frozen=True)
class Pending:
    """A job that is to run, and its seconds by the cost model."""

    job: Job
    seconds: float

    @property
    def kind(self) -> tuple[str, str]:
        return self.job.stage, getattr(self.job, "method", getattr(self.job, "entrant", ""))


class TimeLeft:
    """The cost model's seconds, scaled by how long finished jobs of each kind really took."""

    def __init__(self, pending: Mapping[int, Pending], cores: int) -> None:
        self.pending, self.cores, self.total = dict(pending), cores, len(pending)
        self.started: dict[int, float] = {}
        # By kind, and under None for all kinds together.
        self.expected: dict[object, float] = defaultdict(float)
        self.taken: dict[object, float] = defaultdict(float)

    def finish(self, number: int, now: float) -> Pending:
        done, taken = self.pending.pop(number), now - self.started.pop(number)
        for key in (done.kind, None):
            self.expected[key] += START_SECONDS + done.seconds
            self.taken[key] += taken
        return done

    def seconds(self, now: float) -> float:
        left = [0.0]
        for number, each in self.pending.items():
            key = each.kind if each.kind in self.expected else None
            pace = (self.taken[key] + TRUSTED_SECONDS) / (self.expected[key] + TRUSTED_SECONDS)
            spent = now - self.started.get(number, now)
            left.append(max(0, pace * (START_SECONDS + each.seconds) - spent))
        return max(sum(left) / self.cores, *left)


class Display(logging.Handler):
    """It reads Snakemake's log records, and `lets_through` filters those for the terminal."""

    def __init__(self, root: Path, has_report: Callable[[], bool]) -> None:
        super().__init__()
        self.root, self.has_report = root, has_report
        self.left: TimeLeft | None = None
        self.began, self.ended = time.monotonic(), threading.Event()
        self.writing = threading.RLock()

    def start(self, left: TimeLeft, log: str) -> None:
        self.left = left
        self._say(f"Running {left.total:,} jobs into {self.root}/. Snakemake's log is {log}")
        threading.Thread(target=self._keep_updating, args=(left,), daemon=True).start()
        atexit.register(self._end)

    def succeed(self) -> None:
        self._end()
        self._say(f"Done in {_duration(time.monotonic() - self.began)}.{self._outcome()}")

    def lets_through(self, record: logging.LogRecord) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if text.startswith(NOTHING_TO_DO):
            self._say(text + self._outcome() * self.has_report())
            return False
        if self.left is None:
            return event not in OPENING_EVENTS and not text.startswith(PREAMBLE)
        # A failed job has named its cause. Snakemake would add its command, with pages of JSON.
        is_dump = event == "job_error" or "CalledProcessError" in text
        is_shown = not is_dump and (record.levelno > logging.INFO or text.startswith(STOPPING))
        if is_shown:
            self._say("", end="")
        return is_shown

    def emit(self, record: logging.LogRecord) -> None:
        fields, now = vars(record), time.monotonic()
        event, number = fields.get("event"), fields.get("jobid", fields.get("job_id"))
        if self.left is None or number not in self.left.pending:
            return
        with self.writing:
            if event == "job_info":
                self.left.started[number] = now
            elif event == "job_error":
                self._say(f"A job failed. Its log is {fields['log'][0]}")
            elif event == "job_finished":
                record_name = self.left.finish(number, now).job.record
                if record_name == experiment_path("toy"):
                    # Late, since a run without the toy needs no pandas here.
                    from wscrl.report.headlines import toy_verdict

                    self._say(toy_verdict(self.root, read_record(self.root / record_name)))

    def _outcome(self) -> str:
        if not self.has_report():
            return f" The results are in {self.root}/."
        answer = read_record(self.root / PageJob.pattern).content.get("answer", [])
        paragraphs = [textwrap.fill(sentence, ANSWER_WIDTH) for sentence in answer]
        return "\n\n".join(
            ["", *paragraphs, f"What each verdict covers is in {self.root}/report.html"]
        )

    def _keep_updating(self, left: TimeLeft) -> None:
        is_terminal = sys.stderr.isatty()
        while not self.ended.wait(
            SECONDS_BETWEEN_UPDATES if is_terminal else SECONDS_BETWEEN_LINES
        ):
            with self.writing:
                now, done = time.monotonic(), left.total - len(left.pending)
                line = (
                    f"{done:,} of {left.total:,} jobs in {_duration(now - self.began)}, "
                    f"about {_duration(left.seconds(now))} left"
                )
                if not self.ended.is_set():
                    width = shutil.get_terminal_size().columns - 1 if is_terminal else None
                    self._say(line[:width], end="\r" if is_terminal else "\n")

    def _end(self) -> None:
        self.ended.set()
        self._say("", end="")

    def _say(self, text: str, end: str = "\n") -> None:
        """Over the progress line, if there is one."""
        with self.writing:
            print("\033[K" * sys.stderr.isatty() + text, end=end, file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"
