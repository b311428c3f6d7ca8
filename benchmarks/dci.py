"""DCI's binned trees beside the exact ones, on the test codes of finished runs.

OMP_NUM_THREADS=1 python benchmarks/dci.py results/laptop scaling-n20-d0 ilcm dvae raw
"""

import sys
import time
from pathlib import Path

from wscrl.evaluation.metrics.dci import dci
from wscrl.io.store.layout import manifest_path, read_codes, run_folder
from wscrl.io.store.records import read_record
from wscrl.io.store.truth import read_truth

root, dataset, methods = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
factors = read_truth(read_record(root / manifest_path(dataset)), "test")["z"]
for binned in (False, True):  # So that no import is timed.
    dci(factors[:100, :2], factors[:100, :2], 50, binned=binned)
for method in methods:
    run = root / run_folder(dataset, method, 0)
    codes = read_codes(read_record(run / "fit.json"), "test")["z"]
    samples = read_record(run / "score.json").job["dci"]["fit_samples"]
    for binned in (False, True):
        started = time.process_time()
        scores = dci(codes.reshape(len(codes), -1), factors, samples, codes.shape[2], binned=binned)
        values = ", ".join(f"{name} {value:.4f}" for name, value in scores.by_name().items())
        seconds = time.process_time() - started
        print(f"{method}, {'binned' if binned else 'exact'}: {seconds:.1f} s; {values}")
