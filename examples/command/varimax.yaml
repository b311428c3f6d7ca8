# snakemake table_comparison --config plugins=examples/command/varimax.yaml
name: varimax
command: Rscript varimax.R
conda: environment.yaml
finder: paired
settings: {still: 0.05}
