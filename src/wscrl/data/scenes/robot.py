"""Where the TriFinger's model lies."""

import os
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from wscrl.errors import InputError

PACKAGE = "robot_properties_fingers"
# A conda environment file cannot install the package without its heavy dependencies, so jobs
# under `--sdm conda` are lent the files of the environment that Snakemake runs in.
VARIABLE = "WSCRL_ROBOT_FOLDER"


def robot_folder() -> Path:
    try:
        return Path(os.environ.get(VARIABLE) or str(distribution(PACKAGE).locate_file(PACKAGE)))
    except PackageNotFoundError:
        raise InputError(
            "The TriFinger's model is missing. Run: "
            "pip install --no-deps robot-properties-fingers==2.0.2"
        ) from None
