"""`wscrl reproduce`: Snakemake on the workflow that came with the package."""

import os
import sys
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NoReturn

from wscrl.checkout import CHECKOUT
from wscrl.config.loading import refuse_dotted_key


def reproduce(arguments: Sequence[str]) -> NoReturn:
    # Snakemake would refuse a dotted key before it reads the Snakefile, and not say why.
    after_flag = dropwhile(lambda word: word not in ("--config", "-C"), arguments)
    for assignment in takewhile(lambda word: word[:1] != "-", [*after_flag][1:]):
        refuse_dotted_key(assignment)
    # A copy in the working directory, edited for the site, comes first.
    if not Path("slurm").is_dir():
        arguments = _with_shipped_profile(arguments)
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(CHECKOUT / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])


def _with_shipped_profile(arguments: Sequence[str]) -> list[str]:
    words = list(arguments)
    for place, word in enumerate(words):
        if word == "--profile=slurm":
            words[place] = f"--profile={CHECKOUT / 'slurm'}"
        elif word == "slurm" and words[place - 1] == "--profile":
            words[place] = str(CHECKOUT / "slurm")
    return words
