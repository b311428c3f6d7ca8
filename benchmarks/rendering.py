"""Composed against direct frames: their speed, their likeness, and a trained model's scores.

Run it where `snakemake causal3dident causalcircuit` has finished:

    python benchmarks/rendering.py results/laptop causal3dident-chain --pairs 100
"""

import time
from pathlib import Path

import cyclopts
import numpy as np
import torch

from wscrl.data.kinds import chunks, map_rows
from wscrl.data.scenes.base import open_scene
from wscrl.evaluation.metrics.dci import dci
from wscrl.evaluation.metrics.matching import intervention_accuracy, mcc
from wscrl.io.store.layout import manifest_path, run_folder
from wscrl.io.store.records import read_record
from wscrl.io.store.shards import read_observations
from wscrl.io.store.truth import read_truth
from wscrl.pipeline.jobs.datasets import ReduceJob, RenderJob
from wscrl.pipeline.stages.models import CPU, load_images, load_method
from wscrl.pipeline.stages.reduce import load_reducer
from wscrl.pipeline.stages.render import render_pairs
from wscrl.pipeline.workspace import Workspace

ORIGINAL_SAMPLES = 512


@torch.no_grad()
def main(root: Path, dataset: str, /, *, pairs: int = 100) -> None:
    """Render the first test pairs directly, at the original settings, and compare."""
    torch.set_num_threads(1)
    reduced = read_record(root / "reduced" / dataset / "reduce.json")
    workspace = Workspace(root, ReduceJob.model_validate(reduced.job))
    manifest, images = (
        workspace.inputs[manifest_path(dataset)],
        load_images(workspace, dataset, CPU),
    )
    basis = RenderJob.model_validate(read_record(root / "rendered" / dataset / "basis-0.json").job)
    scene = open_scene(basis.scene, Path(basis.mesh) if basis.mesh else None)

    started = time.process_time()
    for position in np.linspace(0, 1, basis.total):
        scene.layers(position)
    halves = [half for split in manifest.content["splits"] for half in images[split]]
    frames = sum(len(chunk) for half in halves for chunk in chunks(half, len(half)))
    composing = time.process_time() - started

    if basis.scene.kind == "spotlight":
        scene.spec = basis.scene.model_copy(update={"samples": ORIGINAL_SAMPLES})
    controls = read_observations(manifest, "test")
    before, after = controls["x"][:pairs], controls["x_after"][:pairs]
    started = time.process_time()
    rendered = np.stack(list(render_pairs(scene, before, after)))
    per_frame = (time.process_time() - started) / (pairs + (before != after).any(axis=1).sum())
    print(f"{frames:,} composed frames and their basis: {composing:.0f} CPU s")
    print(f"a direct frame: {per_frame:.3f} CPU s; ratio {per_frame * frames / composing:,.0f}")

    direct = (torch.from_numpy(rendered).flatten(1) / 255).unflatten(0, (pairs, 2)).transpose(0, 1)
    composed = torch.stack([map_rows(torch.clone, half[:pairs]) for half in images["test"]])
    psnr = -10 * (direct - composed).square().mean(dim=2).log10()
    print(f"PSNR: median {psnr.median():.1f} dB, lowest {psnr.min():.1f} dB")

    seed = read_record(root / "runs" / dataset / "ilcm/median/select.json").content["seed"]
    model = load_method(read_record(root / run_folder(dataset, "ilcm", seed) / "fit.json"))
    reducer, truth = load_reducer(reduced), read_truth(manifest, "test")
    factors = np.concatenate([truth["z"][:pairs], truth["z_after"][:pairs]])
    for name, both in (("composed", composed), ("direct", direct)):
        codes = [reducer.encode(half) for half in both]
        z = model.represent(torch.cat(codes))[..., 0].numpy()
        accuracy = intervention_accuracy(
            model.infer_targets(*codes).numpy(), truth["target"][:pairs]
        )
        disentanglement = dci(z, factors, len(z)).disentanglement
        print(
            f"{name}: D {disentanglement:.3f}, MCC {mcc(z, factors):.3f}, accuracy {accuracy:.3f}"
        )


if __name__ == "__main__":
    cyclopts.run(main)
