"""`wscrl reproduce`: Snakemake on the workflow that came with the package."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from wscrl.checkout import CHECKOUT


def reproduce(arguments: Sequence[str]) -> NoReturn:
    words = " ".join(["", *arguments, ""])
    if not Path("slurm").is_dir() and (
        " --profile slurm " in words or " --profile=slurm " in words
    ):
        # A copy in the working directory, edited for the site, comes first.
        shipped = str(CHECKOUT / "slurm")
        replacements = {"slurm": shipped, "--profile=slurm": f"--profile={shipped}"}
        arguments = [
            replacements.get(word, word) if "--profile" in (before, word.split("=")[0]) else word
            for before, word in zip(["", *arguments], arguments, strict=False)
        ]
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(CHECKOUT / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])
