"""Progress lines that read as well in a log as in a terminal shared by several jobs."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

SECONDS_BETWEEN_LINES = 10.0

logger = logging.getLogger("wscrl")
# Each is told the unit, the count done and the total, in place of the lines.
watchers: list[Callable[[str, int, int], None]] = []


class Progress:
    """Reports on a loop of known length now and then, and at its end."""

    def __init__(self, unit: str, total: int, resumed_at: int = 0) -> None:
        self.unit = unit
        self.total = total
        self.resumed_at = resumed_at
        self.started = self.reported = time.monotonic()

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        for watcher in watchers:
            watcher(self.unit, done, self.total)
        if watchers or (done < self.total and now - self.reported < SECONDS_BETWEEN_LINES):
            return
        self.reported = now
        pace = (now - self.started) / (done - self.resumed_at)
        left = timedelta(seconds=round(pace * (self.total - done)))
        logger.info(f"{self.unit} {done:,}/{self.total:,}, {left} left{note and ', ' + note}")
