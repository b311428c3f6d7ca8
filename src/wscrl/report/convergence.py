"""Whether a run was still improving when it stopped."""

from statistics import median

from wscrl.storage.experiments import Collected, Result
from wscrl.storage.runs import read_history

# The rate falls to zero, so every curve flattens at its very end. This looks further back.
EARLIER, LAST_POINTS = 0.7, 3
MIN_SHARE, MIN_DROP = 0.03, 0.1


def still_improving(experiment: Collected, run: Result) -> bool:
    """Its validation loss fell by over 3%, and over 0.1, in the last 30% of its steps."""
    losses = [point["validation_loss"] for point in read_history(experiment.fit(run))]
    if len(losses) < 4 * LAST_POINTS:
        return False
    middle = round(EARLIER * len(losses))
    earlier, last = median(losses[middle - 2 : middle + 1]), median(losses[-LAST_POINTS:])
    return earlier - last > max(MIN_SHARE * abs(last), MIN_DROP)
