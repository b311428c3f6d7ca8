# Snakemake loads this by itself. It never changes a result.
cores: all
# An interrupted job is simply run again.
rerun-incomplete: true
# One line of progress in place of an account of each job.
logger: wscrl
# The default solver takes longer than most of these jobs.
scheduler: greedy
# One job at a time on this machine's GPU, if it has one; and one at a time within a group.
resources:
  gpu: 1
  turn: 1
set-resource-scopes:
  gpu: local
  turn: local
