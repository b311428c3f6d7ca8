"""Weakly supervised causal representation learning, reproduced end to end.

The supported interface is the `wscrl` command, the workflow's targets and its
configuration keys. The modules of this package are internal.
"""

from pathlib import Path

__version__ = "0.1.0"

# Where the Snakefile, config/ and envs/ lie.
CHECKOUT = Path(__file__).parents[2]
