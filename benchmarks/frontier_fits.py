"""The default fit on new frontier systems: D, and whether it warns.

python benchmarks/frontier_fits.py FAMILY VARIABLES PAIRS FIRST_SEED SYSTEMS [METHOD]
"""

import sys
import time

import numpy as np

from wscrl import CausalRepresentation
from wscrl.config.datasets import FrontierSpec
from wscrl.data.datasets.scm import build_model
from wscrl.evaluation.metrics.dci import dci
from wscrl.evaluation.metrics.matching import mcc

SCORED = 2500

if __name__ == "__main__":
    family, (variables, count, first, systems) = sys.argv[1], map(int, sys.argv[2:6])
    for seed in range(first, first + systems):
        scm = build_model(FrontierSpec(family=family, variables=variables, seed=seed))
        pairs, started = (
            scm.sample_pairs(count + SCORED, np.random.default_rng(seed)),
            time.monotonic(),
        )
        x, x_after = scm.observe(pairs.z), scm.observe(pairs.z_after)
        model = CausalRepresentation(method=(sys.argv[6:] or ["auto"])[0]).fit(
            x[:count], x_after[:count]
        )
        seconds, z, truth = time.monotonic() - started, model.transform(x[count:]), pairs.z[count:]
        print(
            f"{family} n={variables} seed {seed}: {z.shape[1]} latents by {model.fitted_.solver}, "
            f"D {dci(z, truth, 2000).by_name()['disentanglement']:.3f}, MCC {mcc(z, truth):.3f}, "
            f"{len(model.warnings_)} warnings, {seconds:.0f} s",
            flush=True,
        )
