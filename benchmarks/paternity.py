"""How ILCM-H's wrong edges turn on its threshold, on the tuning seeds of the scaling data.

    python benchmarks/paternity.py [PRESET]

The presets take the threshold with the fewest wrong edges over all sizes.
"""

import sys

import numpy as np
import pandas as pd
import torch

from wscrl import training
from wscrl.checkout import PRESETS
from wscrl.config.datasets import ScalingSpec
from wscrl.config.loading import load_config
from wscrl.config.methods import IlcmSpec
from wscrl.data.kinds import Pairs
from wscrl.evaluation.finders.heuristic import paternity
from wscrl.evaluation.metrics.dci import dci
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import match_latents
from wscrl.methods.base import Sizes, build_method
from wscrl.pipeline.stages.generate import sampled

TUNING_SEEDS = (100, 101, 102)
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.5, 1)


def wrong_edges(dataset: ScalingSpec, spec: IlcmSpec) -> dict[object, int]:
    splits, facts = sampled(dataset)
    pairs = {k: Pairs(*map(torch.from_numpy, each.values())) for k, (each, _) in splits.items()}
    model = build_method("ilcm", spec, Sizes(dataset.variables, dataset.variables), seed=0)
    training.fit(model, spec, pairs["train"], pairs["validation"], seed=0)
    model.requires_grad_(False)

    noise = model.encode(pairs["validation"].x)
    scores = paternity(model.solution, noise, torch.Generator().manual_seed(0)).numpy()
    codes = model.represent(pairs["test"].x)[..., 0].numpy()
    latent_of = match_latents(dci(codes, splits["test"][1]["z"], 2000, binned=True).importance)
    true, scores = np.array(facts["adjacency"], dtype=bool), scores[np.ix_(latent_of, latent_of)]
    return {each: shd(true, scores > each) for each in THRESHOLDS} | {"empty": true.sum()}


def main(preset: str = "laptop") -> None:
    torch.set_num_threads(1)
    scaling = load_config(PRESETS, {"preset": preset}).scaling
    spec = scaling.method_spec("ilcm")
    errors = pd.DataFrame(
        {"variables": n} | wrong_edges(ScalingSpec(variables=n, seed=seed), spec)
        for n in scaling.sizes
        for seed in TUNING_SEEDS
    )
    means = errors.groupby("variables").mean()
    means.loc["sum"] = means.sum()
    print(means.round(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
