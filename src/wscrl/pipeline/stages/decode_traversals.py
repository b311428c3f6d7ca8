"""Let the median run make the pictures that figures show, so that drawing needs no model."""

from collections.abc import Callable
from typing import cast

import torch
from safetensors.torch import save
from torch import Tensor

from wscrl.data.kinds import Images, map_rows
from wscrl.io.store.layout import PICTURED_PAIRS, PICTURES, run_folder
from wscrl.methods.ilcm import Ilcm
from wscrl.methods.slot_attention import SlotAutoencoder
from wscrl.nn.conv import as_pixels
from wscrl.pipeline.jobs.runs import TraversalsJob
from wscrl.pipeline.stages.models import CPU, load_images, load_method, load_splits
from wscrl.pipeline.stages.reduce import load_reducer
from wscrl.pipeline.workspace import Workspace

SLOT_IMAGES = 4
SURVEYED_IMAGES = 1000
QUANTILES = (0.03, 0.15, 0.3, 0.5, 0.7, 0.85, 0.97)


@torch.no_grad()
def run(job: TraversalsJob, workspace: Workspace) -> None:
    (selection,) = workspace.inputs_from("select")
    seed = selection.content["seed"]
    fit = workspace.inputs[f"{run_folder(job.dataset, job.method, seed)}/fit.json"]
    if not fit.content["diverged"]:
        model = load_method(fit)
        if isinstance(model, SlotAutoencoder):
            images = cast(Images, load_images(workspace, job.dataset, CPU)["test"].x[:SLOT_IMAGES])
            pictures = slots(model, map_rows(torch.clone, images.shrunk(fit.content["resolution"])))
        else:
            pictures = causal_pictures(cast(Ilcm, model), job, workspace)
        workspace.write(PICTURES, save(pictures))
    workspace.finish({"seed": seed, "diverged": fit.content["diverged"]})


def causal_pictures(model: Ilcm, job: TraversalsJob, workspace: Workspace) -> dict[str, Tensor]:
    reads = model.spec.reads
    reducers = [load_reducer(record, reads) for record in workspace.inputs_from("reduce")]

    def show(e: Tensor) -> Tensor:
        decoded = (model.decode(row) for row in e.split(1))
        return torch.cat([as_pixels(reducers[0].decode(x) if reducers else x) for x in decoded])

    x, x_after = load_splits(workspace, job.dataset, CPU, reads)["test"]
    e = map_rows(model.encode, x[:SURVEYED_IMAGES])
    e_after = map_rows(model.encode, x_after[:PICTURED_PAIRS])
    target, replayed = replay(model, e[:PICTURED_PAIRS], e_after)
    return {
        "reconstruction": show(e[:PICTURED_PAIRS]),
        "target": target,
        "replay": show(replayed),
        "traversals": traverse(model, e, show),
        "quantiles": torch.tensor(QUANTILES),
    }


def replay(model: Ilcm, e: Tensor, e_after: Tensor) -> tuple[Tensor, Tensor]:
    """The inferred targets, and e with only the target's entry taken from e_after (D.3)."""
    target = model.intervention_encoder(e_after - e).argmax(dim=-1)
    intervened = target[:, None] == torch.arange(1, e.shape[1] + 1, device=e.device)
    return target, torch.where(intervened, e_after, e)


def traverse(model: Ilcm, e: Tensor, show: Callable[[Tensor], Tensor]) -> Tensor:
    """Pictures (n, quantiles, ...) of the most typical image, with one variable varied at a time.

    The other causal variables are held, so the change has no causal effects.
    """
    z = model.solution(e)
    typical = z[((z - z.median(dim=0).values) / z.std(dim=0)).norm(dim=1).argmin()]
    values = z.quantile(z.new_tensor(QUANTILES), dim=0)
    one_hots = torch.eye(z.shape[1], dtype=torch.bool, device=z.device)
    varied = (torch.where(one, values, typical) for one in one_hots)
    return torch.stack([show(model.solution.inverse(row)) for row in varied])


def slots(model: SlotAutoencoder, x: Tensor) -> dict[str, Tensor]:
    colours, masks = model.paint(x)
    return {
        "x": as_pixels(x),
        "reconstruction": as_pixels((colours * masks).sum(dim=1).flatten(1)),
        "masks": as_pixels(masks.expand_as(colours).flatten(2))[..., 0] / 255,
    }
