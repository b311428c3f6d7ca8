"""Counterfactuals of the small objects of `trust`: their pixel error over that of changing nothing.

python benchmarks/small_objects.py SYSTEMS
"""

import sys

import numpy as np

from wscrl import CausalRepresentation
from wscrl.data.datasets.awkward import draw_system

PAIRS, DATA_SEED = 300, 0

if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        system = draw_system("small-objects", DATA_SEED, number)
        model = CausalRepresentation().fit(system.x[PAIRS:], system.x_after[PAIRS:])
        x, x_after = system.x[:PAIRS], system.x_after[:PAIRS]
        target, new, guess = model.infer_targets(x, x_after), model.transform(x_after), x / 255
        for column in range(new.shape[1]):
            if (rows := target == column + 1).any():
                guess[rows] = model.counterfactual(x[rows], {column: new[rows, column]})
        errors = [np.square(each - x_after / 255).mean() for each in (guess, x / 255)]
        print(f"system {number}: {errors[0] / errors[1]:.3f}", flush=True)
