"""Kinds of flags that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

NOT_NEGATIVE = Parameter(validator=validators.Number(gte=0))
# As in Snakemake, one flag takes every value that follows.
Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]
Plugins = Annotated[tuple[Path, ...], Parameter(show_default=False)]
Assignments = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]
