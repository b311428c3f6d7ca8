"""Pick the median seed by validation loss."""

import math

from wscrl.pipeline.jobs import SelectJob
from wscrl.pipeline.workspace import Workspace

RULE = (
    "the median by validation loss; ties break by seed, "
    "an even count takes the lower, and diverged runs rank last"
)


def rank(losses: dict[int, float | None]) -> list[int]:
    """Seeds from best to worst. A loss of None ranks last."""
    keys = [(math.inf if loss is None else loss, seed) for seed, loss in losses.items()]
    return [seed for _, seed in sorted(keys)]


def median_seed(losses: dict[int, float | None]) -> int:
    return rank(losses)[(len(losses) - 1) // 2]


def run(job: SelectJob, workspace: Workspace) -> None:
    fits = workspace.inputs_from("fit")
    losses = {fit.job["seed"]: fit.content["validation_loss"] for fit in fits}
    ranking = [{"seed": seed, "validation_loss": losses[seed]} for seed in rank(losses)]
    workspace.finish({"seed": median_seed(losses), "rule": RULE, "ranking": ranking})
