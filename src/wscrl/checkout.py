"""Where the Snakefile, config/ and envs/ lie."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
