"""How a method's D on the toy turns on the random flow, under the laptop preset.

python benchmarks/toy_flows.py ilcm 3        # ten flows, three seeds each
python benchmarks/toy_flows.py beta-vae 2
"""

import sys

import numpy as np
import torch

from wscrl import training
from wscrl.checkout import PRESETS
from wscrl.config.datasets import ToySpec
from wscrl.config.loading import load_config
from wscrl.data.kinds import Pairs
from wscrl.evaluation.collapse import has_collapsed
from wscrl.evaluation.metrics.dci import dci
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.ilcm import Ilcm
from wscrl.pipeline.stages.generate import sampled

# Neither tuned on nor reported elsewhere.
FLOWS = range(30, 40)
GOOD_DISENTANGLEMENT = 0.95


@torch.no_grad()
def is_flagged(model: Ilcm, pairs: Pairs) -> bool:
    noise = (model.encode(half) for half in pairs)
    variables = (model.represent(half)[..., 0] for half in pairs)
    return has_collapsed(*noise, *variables, model.infer_targets(*pairs))


def main(method: str, seeds: int) -> None:
    torch.set_num_threads(1)
    toy = load_config(PRESETS, {"preset": "laptop"}).toy
    spec, scores, flags = toy.method_spec(method), [], []

    def disentanglement(codes: np.ndarray) -> float:
        return dci(codes, truth["z"], toy.dci.fit_samples).disentanglement

    for flow in FLOWS:
        splits, _ = sampled(ToySpec(seed=flow))
        pairs = {k: Pairs(*map(torch.from_numpy, each.values())) for k, (each, _) in splits.items()}
        x, truth = pairs["test"][0], splits["test"][1]
        for seed in range(seeds):
            model = build_method(method, spec, Sizes(2, 2), seed)
            training.fit(model, spec, pairs["train"], pairs["validation"], seed)
            scores.append(disentanglement(model.represent(x)[..., 0].detach().numpy()))
            flags.append(method == "ilcm" and is_flagged(model, pairs["validation"]))
        floor = disentanglement(x.numpy())
        print(
            f"flow {flow}: D {np.round(scores[-seeds:], 3)}, flagged {flags[-seeds:]}, "
            f"raw {floor:.3f}",
            flush=True,
        )
    is_good, flagged = np.array(scores) >= GOOD_DISENTANGLEMENT, np.array(flags)
    print(f"{is_good.sum()} of {len(scores)} reach {GOOD_DISENTANGLEMENT}")
    print(f"flagged: {flagged[is_good].sum()} of those, and {flagged[~is_good].sum()} of the rest")
    print(f"lowest {min(scores):.3f}, mean {np.mean(scores):.3f}, highest {max(scores):.3f}")
    # Every rotation of the true noise fits a β-VAE's prior exactly.
    for degrees in range(0, 90, 15):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turned = truth["noise"] @ np.array([[cos, sin], [-sin, cos]])
        print(f"the true noise, turned by {degrees}°: D {disentanglement(turned):.3f}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
