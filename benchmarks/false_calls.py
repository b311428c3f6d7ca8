"""How often the comparison's table calls a difference where there is none.

PYTHONPATH=tests python benchmarks/false_calls.py [tables of each kind]
"""

import sys

import numpy as np
import pandas as pd
from nulls import NULLS, differs

# Datasets, methods and seeds, and the number of metrics.
DESIGNS = [((1, 2, 8), 1), ((3, 2, 3), 1), ((4, 3, 3), 2), ((10, 2, 1), 1)]

if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 5000
    rng = np.random.default_rng(0)
    cases = [(null, null, 0) for null in NULLS] + [("A gain of two deviations", "Gaussian", 2)]
    shares = {
        f"{shape}, {metrics} metric(s)": {
            title: np.mean([differs(null, rng, shape, metrics, gain) for _ in range(tables)])
            for title, null, gain in cases
        }
        for shape, metrics in DESIGNS
    }
    print(pd.DataFrame(shares).to_string(float_format="{:.1%}".format))
