# Every task of `real` that has variables to recover, except the sealed ones and `images`:
#   snakemake real --configfile benchmarks/real.yaml --config "real={folder: DIR}"
# With `methods: [real-floors]` beside the folder, only the floors and ceilings run.
real:
  methods: [auto]
  tasks:
    - sensors
    - hydraulic-pairs
    - hydraulic-pairs-2
    - hydraulic-pairs-3
    - hydraulic-pairs-4
    - hydraulic-pairs-5
    - hydraulic-chain
    - hydraulic-environments
    - hydraulic-chain-environments
    - tunnel-pairs
    - tunnel-chain
    - tunnel-environments
    - tunnel-chain-environments
    - mice-pairs
    - mice-chain
    - mice-environments
    - mice-chain-environments
    - faces-pairs
    - faces-chain
    - faces-environments
    - faces-chain-environments
    - objects-pairs
    - objects-chain
    - objects-environments
    - objects-chain-environments
