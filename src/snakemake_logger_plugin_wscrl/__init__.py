"""`--logger wscrl`, which the default profile sets. Snakemake finds a plug-in by this name."""

from wscrl.pipeline.snakemake.display import Display as LogHandler

__all__ = ["LogHandler"]
