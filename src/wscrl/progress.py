"""Progress lines that read as well in a log as in a terminal shared by several jobs."""

import logging
import time
from datetime import timedelta

SECONDS_BETWEEN_LINES = 10.0

logger = logging.getLogger("wscrl")


class Progress:
    """Reports on a loop of known length now and then, and at its end."""

    def __init__(self, unit: str, total: int) -> None:
        self.unit = unit
        self.total = total
        self.started = self.reported = time.monotonic()

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        if done < self.total and now - self.reported < SECONDS_BETWEEN_LINES:
            return
        self.reported = now
        left = timedelta(seconds=round((now - self.started) * (self.total - done) / done))
        logger.info(f"{self.unit} {done:,}/{self.total:,}, {left} left{note and ', ' + note}")
