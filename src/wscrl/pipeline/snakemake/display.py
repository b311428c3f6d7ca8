"""The logger plug-in `wscrl`: a local run shows one line, and the rest stays in the log."""

import logging
import re
import shutil
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from snakemake.logging import ColorizingTextHandler
from snakemake_interface_logger_plugins.base import LogHandlerBase

SECONDS_BETWEEN_UPDATES = 1
# Without a terminal, each update takes a line of its own.
SECONDS_BETWEEN_LINES = 60
# What any job takes, however little it computes.
START_SECONDS = 0.3
# So much of the cost model counts as measured, or the first imports would set the pace.
TRUSTED_SECONDS = 5
PREAMBLE = ("Assuming", "Building DAG", "Using shell", "Group jobs", "Conda env", "Singularity")
OPENING_EVENTS = ("workflow_started", "run_info", "resources_info")
NOTHING_TO_DO = "Nothing to be done"
STOPPING = ("Terminating", "Will exit")
UNKNOWN_WORD = re.compile(r"No rule to produce ([\w-]+)\s")


class Narrator(Protocol):
    """What the display asks of the run."""

    @property
    def is_local(self) -> bool: ...
    def answer(self) -> str | None: ...
    def advice_on(self, target: str) -> str | None: ...


@dataclass(frozen=True)
class Pending:
    """A job that is to run, its seconds by the cost model, and what to say when it has."""

    kind: str
    seconds: float
    is_ours: bool = True
    news: Callable[[], str] | None = None


class TimeLeft:
    """The cost model's seconds, scaled by how long finished jobs of each kind really took."""

    def __init__(self, pending: Mapping[int, Pending], cores: int) -> None:
        self.pending = dict(pending)
        self.cores = cores
        self.total = len(pending)
        self.started: dict[int, float] = {}
        # By kind, and under None for all kinds together.
        self.expected: dict[str | None, float] = defaultdict(float)
        self.taken: dict[str | None, float] = defaultdict(float)

    def finish(self, number: int, now: float) -> Pending:
        done = self.pending.pop(number)
        taken = now - self.started.pop(number, now)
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


class Display(LogHandlerBase):
    """Snakemake's own output passes through on a cluster, or if a flag chose what to print."""

    writes_to_stream = True
    writes_to_file = False
    has_filter = False
    has_formatter = False
    needs_rulegraph = False

    def __post_init__(self) -> None:
        asked = self.common_settings
        chosen = (asked.verbose, asked.quiet, asked.printshellcmds, asked.show_failed_logs)
        self.is_brief = not (asked.dryrun or any(chosen))
        self.run: Narrator | None = None
        self._plain = ColorizingTextHandler(
            asked.nocolor, sys.stdout if asked.stdout else sys.stderr
        )
        self._left: TimeLeft | None = None
        self._began = time.time()
        self._ended = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            is_brief = self.is_brief and self.run and self.run.is_local
            if not (self._advises(record) or (is_brief and self._absorbs(record))):
                self._plain.setFormatter(self.formatter)
                self._plain.emit(record)
        except Exception:  # It would end the thread that prints everything.
            self.handleError(record)

    def close(self) -> None:
        self._ended.set()
        self._say("", end="")
        super().close()

    def _advises(self, record: logging.LogRecord) -> bool:
        """Names the nearest target to one that was mistyped."""
        unknown = record.levelno >= logging.ERROR and UNKNOWN_WORD.search(f"{record.msg}\n")
        advice = unknown and self.run and self.run.advice_on(unknown[1])
        if advice:
            self._say(advice)
        return bool(advice)

    def _absorbs(self, record: logging.LogRecord) -> bool:
        """Whether the terminal is spared the record as Snakemake would print it."""
        fields = vars(record)
        text = str(record.msg)
        if text.startswith(NOTHING_TO_DO) and self.run:
            self._say("\n".join(filter(None, [text, self.run.answer()])))
        elif "time_left" in fields:
            self._left = fields["time_left"]
            self._say(text)
            threading.Thread(target=self._keep_updating, args=(self._left,), daemon=True).start()
        elif "is_last" in fields:
            self._ended.set()
            separator = "\n" if text.startswith("\n") else " "
            self._say(f"Done in {_duration(record.created - self._began)}.{separator}{text}")
        elif self._left is None:
            return fields.get("event") in OPENING_EVENTS or text.startswith(PREAMBLE)
        else:
            return self._follows(record, self._left)
        return True

    def _follows(self, record: logging.LogRecord, left: TimeLeft) -> bool:
        fields = vars(record)
        event = fields.get("event")
        number = fields.get("jobid", fields.get("job_id", -1))
        job = left.pending.get(number)
        if job and event == "job_info":
            left.started[number] = record.created
        elif job and event == "job_finished":
            left.finish(number, record.created)
            if job.news:
                self._say(job.news())
        # A job of ours has named its cause. Snakemake would add its command, with pages of JSON.
        elif job and job.is_ours and event == "job_error":
            self._say(f"A job failed. Its log is {fields['log'][0]}")
        elif "exec wscrl stage" in str(record.msg):
            if "died with <Signals.SIGKILL" in str(record.msg):
                self._say("Error: the job was killed, perhaps for lack of memory.")
        elif record.levelno > logging.INFO or str(record.msg).startswith(STOPPING):
            self._say("", end="")
            return False
        return True

    def _keep_updating(self, left: TimeLeft) -> None:
        is_terminal = sys.stderr.isatty()
        pause = SECONDS_BETWEEN_UPDATES if is_terminal else SECONDS_BETWEEN_LINES
        while not self._ended.wait(pause):
            with self.lock:  # type: ignore[union-attr]
                now = time.time()
                line = (
                    f"{left.total - len(left.pending):,} of {left.total:,} jobs in "
                    f"{_duration(now - self._began)}, about {_duration(left.seconds(now))} left"
                )
                if not self._ended.is_set():
                    width = shutil.get_terminal_size().columns - 1 if is_terminal else None
                    self._say(line[:width], end="\r" if is_terminal else "\n")

    def _say(self, text: str, end: str = "\n") -> None:
        """Over the progress line, if there is one."""
        print("\033[K" * sys.stderr.isatty() + text, end=end, file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"
