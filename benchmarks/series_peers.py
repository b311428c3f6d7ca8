"""The default fit's time beside that of BISCUIT's and TDRL's own code, on the same logs.

python benchmarks/series_peers.py --biscuit CHECKOUT --tdrl CHECKOUT

The checkouts are github.com/phlippe/BISCUIT and github.com/weirayao/tdrl. Their models take a few
real steps, and the time of a whole training is extrapolated from the median one. Lightning and
their logging are left out, which only flatters them.
"""

import argparse
import pkgutil
import sys
import time
from collections.abc import Callable
from statistics import median
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch

from wscrl.config.sequences import OTHER_ROWS
from wscrl.config.tasks import SeriesFamily, SeriesTask
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options
from wscrl.io.store.shards import Arrays
from wscrl.pipeline.stages.fit_as_user import logged
from wscrl.process import prepare_process

STEPS = 12
EPOCHS = 100  # Of both, as their READMEs and configurations say.
ABSENT = ("ipdb", "optuna", "torchvision", "torchmetrics", "imageio", "pytorch_lightning")


class Lightning(torch.nn.Module):
    """As much of a LightningModule as a step needs."""

    def save_hyperparameters(self) -> None:
        arguments = sys._getframe(1).f_locals
        self.hparams = SimpleNamespace(**{k: v for k, v in arguments.items() if k != "self"})

    def log(self, *arguments: object, **keywords: object) -> None:
        pass


def mock_what_is_absent() -> None:
    parts = ("", ".callbacks", ".functional", ".functional.classification")
    sys.modules.update({name + part: MagicMock() for name in ABSENT for part in parts})
    sys.modules["experiments.datasets"] = MagicMock()  # It imports simulators of other benchmarks.
    sys.modules["pytorch_lightning"] = MagicMock(LightningModule=Lightning, Callback=object)


def step_seconds(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> float:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    times = []
    for _ in range(STEPS):
        start = time.process_time()
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        times.append(time.process_time() - start)
    return median(times)


def biscuit(log: Arrays) -> tuple[float, int]:
    """The seconds of a step, and the steps of an epoch."""
    model = pkgutil.resolve_name("models.biscuit_vae:BISCUITVAE")(
        c_hid=32, num_latents=12, lr=1e-3, action_size=2, img_width=32
    )
    rows = np.arange(256)[:, None] + [0, 1]
    frames = torch.from_numpy(log["x"][rows]).permute(0, 1, 4, 2, 3) / 127.5 - 1
    action = torch.from_numpy(log["action"][rows[:, 1:]]).float() / 32
    return step_seconds(model, lambda: model._get_loss((frames, action))), len(log["x"]) // 256


def tdrl(log: Arrays) -> tuple[float, int]:
    model = pkgutil.resolve_name("LiLY.modules.stationary:StationaryProcess")(
        input_dim=8, length=1, z_dim=8, lag=2, hidden_dim=128, beta=3e-3, gamma=1e-2
    )
    triples = torch.from_numpy(log["x"]).float().view(-1, 3, 8)
    batch = {"xt": triples[:64], "yt": None}
    return step_seconds(model, lambda: model.training_step(batch, 0)), len(triples) // 64


def compare(peer: Callable[[Arrays], tuple[float, int]], family: SeriesFamily, n: int) -> None:
    spec = SeriesTask(family=family, variables=n, rows=OTHER_ROWS[family], draw=0, seed=0)
    log = pkgutil.resolve_name(spec.implementation)(spec)[0]["train"][0]
    start = time.process_time()
    fit(logged(**log), Options(workers=1))
    ours = time.process_time() - start
    step, steps = peer(log)
    theirs = step * steps * EPOCHS
    print(
        f"{spec.name}: ours {ours:.0f} CPU s, measured. {peer.__name__} {step:.2f} s a step, so "
        f"{theirs / 3600:.1f} h for {steps * EPOCHS:,} steps, extrapolated.",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--biscuit", required=True)
    parser.add_argument("--tdrl", required=True)
    checkouts = parser.parse_args()
    prepare_process()
    sys.path += [checkouts.biscuit, checkouts.tdrl]
    mock_what_is_absent()
    compare(tdrl, "tdrl", 8)
    compare(biscuit, "voronoi", 6)
