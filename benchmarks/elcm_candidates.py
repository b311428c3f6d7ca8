"""Why ELCM misses a graph: did none of its candidate models find it, or was that one not chosen?

python benchmarks/elcm_candidates.py results/laptop
"""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.stats import spearmanr
from tabulate import tabulate

from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import graph_over_factors
from wscrl.io.store.layout import manifest_path
from wscrl.io.store.records import Record, read_record
from wscrl.io.store.shards import read_shards
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.pipeline.stages.models import load_method

COLUMNS = ["dataset", "seed", "chosen: SHD", "chosen: worst variable", "any candidate: least SHD"]


@torch.no_grad()
def candidates(root: Path, fit: Record) -> list[tuple[float, int, float]]:
    """Each one's penalised loss, its SHD, and the rank correlation of its worst variable."""
    dataset, model = fit.job["dataset"], load_method(fit)
    manifest = read_record(root / manifest_path(dataset))
    reduced = read_record(root / "reduced" / dataset / "reduce.json")
    x = read_shards(reduced, reduced.content["splits"]["test"][model.spec.reads])["x"]
    z = read_truth(manifest, "test")["z"]
    rows = []
    dags = model.graphs.likeliest().bool().numpy()
    for (encoder, _), dag, loss in zip(model.rivals, dags, model.rival_losses, strict=True):
        codes = encoder(model.whitening(torch.from_numpy(x))).mean.numpy()
        similarity = np.abs(spearmanr(codes, z).statistic[: len(dag), len(dag) :])
        errors = shd(true_graph(manifest), graph_over_factors(dag, similarity))
        rows.append((float(loss), errors, similarity.max(axis=0).min()))
    return rows


if __name__ == "__main__":
    root, table = Path(sys.argv[1]), []
    for path in sorted(root.glob("runs/causal3dident-*/elcm/seed-*/fit.json")):
        fit = read_record(path)
        each = candidates(root, fit)
        _, errors, worst = min(each)
        fewest = min(errors for _, errors, _ in each)
        table.append([fit.job["dataset"], fit.job["seed"], errors, worst, fewest])
    print(tabulate(table, COLUMNS, floatfmt=".2f"))
