"""Kill the workflow at seeded random moments, rerun it, and compare every byte.

PYTHONPATH=tests python benchmarks/crashes.py [TRIALS]
"""

import random
import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from kills import ARGUMENTS, JOBS, kill_during, seconds_of
from workflows import differences, files_in, snakemake


def main(trials: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        reference, folder = Path(scratch, "reference"), Path(scratch, "killed")
        snakemake(reference, *ARGUMENTS)
        chance, same = random.Random(0), 0
        for kind in islice(cycle(JOBS), trials):
            job = chance.choice(JOBS[kind])
            delay = chance.random() * seconds_of(reference, job)
            caught = kill_during(folder, job, delay)
            snakemake(folder, *ARGUMENTS)
            logs = folder.glob("results/quick/logs/**/*.log")
            resumed = sum("resuming after step" in log.read_text() for log in logs)
            changed = differences(reference, folder)
            same += not changed
            moment = (
                f"{delay:.2f} s after the start of {job}{'' if caught else ', just past its end'}"
            )
            print(f"{kind}: {moment}; {resumed} resumed; {changed or 'same bytes'}", flush=True)
            shutil.rmtree(folder)
        print(f"{same} of {trials} gave the same bytes in all {len(files_in(reference))} files")
    sys.exit(same != trials)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
