"""The peers' own code beside ours, on the systems of `environments`.

    python benchmarks/environment_peers.py PEER CHECKOUT FAMILY VARIABLES SYSTEMS

PEER is lscale (acarturk-e/score-based-crl), umni (acarturk-e/umni-crl, which needs causaldag) or
contrastive (simonbing/CRLSanityCheck). Each is told the number of variables and whether the
interventions are hard. Its graph is scored at the best of several thresholds, which favours it.
"""

import importlib
import sys
import time
from contextlib import redirect_stderr
from io import StringIO
from unittest.mock import MagicMock

import numpy as np
import torch

from wscrl.data.datasets.environments import Task, draw_task
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import graph_over_factors, mcc
from wscrl.pipeline.stages.fit_as_user import codes_of, numbered, summary_of
from wscrl.pipeline.stages.score_task import scores_of

SAMPLES, DATA_SEED = 10_000, 0
# What their modules import for other purposes, or lack.
UNUSED = (
    "utils.util_analysis",
    "dcor",
    "wandb",
    "torchvision",
    "torchvision.models",
    "score_estimators.ssm",
)


def score_differences(task: Task, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples, and the differences of Gaussian scores on the reference, as both want them."""
    x = task.x.reshape(n + 1, SAMPLES, -1)
    axes = np.linalg.svd(x[0, :1000], full_matrices=False).Vh[:n]
    scores = [
        -(x[0] - each.mean(axis=0)) @ axes.T @ np.linalg.inv(np.cov(axes @ each.T)) @ axes
        for each in x
    ]
    return x[..., None], (scores[0] - np.array(scores[1:]))[..., None]


def lscale(task: Task, n: int, is_hard: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    run, data, found = (
        importlib.import_module("l_scale_i").l_scale_i,
        score_differences(task, n),
        [],
    )
    for threshold in (0.1, 0.01, 0.03, 0.3, 1):
        soft, hard, _ = run(
            *data,
            hard_intervention=is_hard,
            hard_graph_postprocess=True,
            soft_graph_postprocess=True,
            full_rank_scores=False,
            ATOL_EIGV=0.01,
            ATOL_EDGE=threshold,
        )
        graph, encoder, *_ = hard or soft
        found.append((task.test_x @ encoder.T, graph))
    return found


def umni(task: Task, n: int, is_hard: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    run, data = importlib.import_module("umni_crl").umni_crl, score_differences(task, n)
    results = (run(*data, is_hard, True, threshold, 0.05)[-1] for threshold in (0.05, 0.01, 0.1))
    return [(task.test_x @ encoder.T, graph) for encoder, graph in results]


def contrastive(task: Task, n: int, is_hard: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """At the settings of its settings.yaml, with a fifth of the rows for validation."""
    models, training = (
        importlib.import_module(f"crc.baselines.contrastive_crl.src.{name}")
        for name in ("models", "training")
    )
    x = torch.from_numpy(task.x).float().view(n + 1, SAMPLES, -1)

    def loader(part: torch.Tensor) -> torch.utils.data.DataLoader:
        rows = (
            part[0].repeat(n, 1),
            part[1:].flatten(0, 1),
            torch.arange(n).repeat_interleave(part.shape[1]),
        )
        order = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(rows[2]), 512, False)
        return torch.utils.data.DataLoader(
            torch.utils.data.TensorDataset(*rows), None, sampler=order
        )

    torch.manual_seed(0)
    settings = {
        "epochs": 200,
        "eta": 1e-4,
        "kappa": 0.1,
        "mu": 1e-5,
        "optimizer": "Adam",
        "lr_nonparametric": 5e-4,
    }
    model = models.get_contrastive_synthetic(x.shape[2], n, 512)
    with redirect_stderr(StringIO()):
        model = training.train_model(
            model, "cpu", *map(loader, x.split([8000, 2000], dim=1)), settings
        )[0]
    z = model.get_z(torch.from_numpy(task.test_x).float()).detach().numpy()
    weights = model.parametric_part.A.detach().abs().fill_diagonal_(0).numpy().T
    return [(z, weights > threshold) for threshold in (0.3, 0.1, 0.2, 0.4)]


if __name__ == "__main__":
    peer, checkout, family, *counts = sys.argv[1:]
    (n, systems), rows = map(int, counts), []
    sys.path[:0] = [checkout, f"{checkout}/LSCALE-I"]
    sys.modules |= {name: MagicMock() for name in UNUSED}
    torch.set_num_threads(1)
    for number in range(systems):
        task, started = draw_task(family, n, SAMPLES, DATA_SEED, number), time.process_time()
        found = {"lscale": lscale, "umni": umni, "contrastive": contrastive}[peer](
            task, n, family != "soft"
        )
        middle = time.process_time()
        fitted = fit(numbered(task.x, task.environment), Options(workers=1))
        codes = codes_of(fitted, {"x": task.test_x})
        ours = scores_of(summary_of(fitted), codes, task.test_z, task.adjacency)
        seconds = (
            (middle - started) / (1 if peer == "contrastive" else len(found)),
            time.process_time() - middle,
        )
        scores = [
            (mcc(z, task.test_z), shd(task.adjacency, graph_over_factors(graph, matches)))
            for z, graph in found
            for matches in [np.abs(np.corrcoef(z.T, task.test_z.T)[:n, n:])]
        ]
        rows.append([*np.transpose(scores), [ours["mcc"], ours["shd"], *seconds]])
    theirs_mcc, theirs_shd, rest = (np.mean(column, axis=0) for column in zip(*rows, strict=True))
    print(
        f"{family} n={n}: {peer} MCC {theirs_mcc.max():.3f}, SHD {theirs_shd.min():.1f}, "
        f"{rest[2]:.1f} s; "
        f"ours MCC {rest[0]:.3f}, SHD {rest[1]:.1f}, {rest[3]:.1f} s"
    )
