# `snakemake --profile slurm`. Edit it for your cluster; nothing here changes a result.
# profiles/default/ overrides this file a whole key at a time, so the two share no key.
executor: slurm
jobs: 100
# A job that times out or is cancelled starts again, with more time and memory, from its checkpoint.
retries: 5
keep-going: true
latency-wait: 60
# Slurm puts a pre-empted job back in the queue by itself.
slurm-requeue: true
# Works with and without accounting.
slurm-status-command: squeue

default-resources:
  # Snakemake's own default would reserve disk by the size of the inputs.
  disk_mb: 0
  # The time limit of your partitions, in minutes. No job or group asks for more.
  max_runtime: 1440
  # slurm_account: my-project
  # slurm_partition: cpu

set-resources:
  fit: &gpu
    gpu: 1
    # slurm_partition: gpu
    # If your cluster takes only --gres, set `gpu: 0` above, and:
    # gres: "'gpu:1'"
    # tasks_per_gpu: 0
  reduce: *gpu

# Each submission takes seconds, so short jobs travel together: so many datasets, studies or runs of
# one experiment take turns on one CPU. A job that is too long for its share of max_runtime goes alone.
group-components:
  - datasets=16
  - studies=12
  - toy=12
  - causal3dident=12
  - causalcircuit=12
  - scaling=12
  - limits=12
  - frontier=12
  - own=12
  - trust=12
  - environments=12
  - real=12
  - sequences=12
