"""All that touches Snakemake. The rules in workflow/ get their parts from `wiring`."""
