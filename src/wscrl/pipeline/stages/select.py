"""Pick the median seed by validation loss."""

from wscrl.evaluation.median import RULE, median_seed, rank
from wscrl.pipeline.jobs.runs import SelectJob
from wscrl.pipeline.workspace import Workspace


def run(job: SelectJob, workspace: Workspace) -> None:
    fits = workspace.inputs_from("fit")
    losses = {fit.job["seed"]: fit.content["validation_loss"] for fit in fits}
    ranking = [{"seed": seed, "validation_loss": losses[seed]} for seed in rank(losses)]
    workspace.finish({"seed": median_seed(losses), "rule": RULE, "ranking": ranking})
