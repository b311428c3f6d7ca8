"""Where a job's output goes: all of it to its log, and its messages to the terminal too."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wscrl.errors import InputError, Stopped

# Set beside a progress line, where only warnings and errors may reach the terminal.
QUIET = "WSCRL_QUIET_JOBS"


@contextmanager
def logging_to(log: Path, label: str, expects_warnings: bool) -> Iterator[None]:
    """By file descriptor, so that the log also gets what Blender or a crashing library prints."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        os.fdopen(os.dup(2), "w", encoding="utf-8") as terminal,
        log.open("wb", buffering=0) as file,
    ):
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
        on_terminal = logging.StreamHandler(terminal)
        if os.environ.get(QUIET):
            on_terminal.setLevel(logging.ERROR if expects_warnings else logging.WARNING)
        logging.basicConfig(handlers=[logging.StreamHandler(), on_terminal], force=True)
        for handler in logging.root.handlers:
            handler.setFormatter(_Labelled(label))
        try:
            yield
        except BaseException as error:
            is_for_users = isinstance(error, InputError | Stopped | OSError)
            with suppress(OSError):  # The disk may be full.
                file.write(f"{error if is_for_users else traceback.format_exc()}\n".encode())
            raise
        finally:
            logging.root.removeHandler(on_terminal)
            with suppress(OSError):
                sys.stdout.flush()
            os.dup2(terminal.fileno(), 2)


class _Labelled(logging.Formatter):
    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = f"[{label}]"

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        if record.levelno < logging.WARNING:
            return f"{self.label} {message}"
        return f"Warning: {self.label} {message.removeprefix('Warning: ')}"
