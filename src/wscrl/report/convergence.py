"""Whether a run was still improving when it stopped."""

from statistics import median

# The rate falls to zero, so every curve flattens at its very end. This looks further back.
EARLIER, LAST_POINTS = 0.7, 3
MIN_SHARE, MIN_DROP = 0.03, 0.1


def still_improving(history: list[dict[str, float]]) -> bool:
    """The last 30% of the steps beat the best earlier validation loss by over 3%, and over 0.1.

    The best and not the latest, because each restart of the rate throws the loss up for a while.
    """
    losses = [point["validation_loss"] for point in history]
    if len(losses) < 4 * LAST_POINTS:
        return False
    earlier, last = min(losses[: round(EARLIER * len(losses))]), median(losses[-LAST_POINTS:])
    return earlier - last > max(MIN_SHARE * abs(last), MIN_DROP)
