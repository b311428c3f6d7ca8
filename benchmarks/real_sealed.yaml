# The snapshot's tasks: those of real.yaml, both graph tasks, and the sealed ones. Never tune on it.
#   snakemake real --configfile benchmarks/real_sealed.yaml --config preset=laptop "real={folder: DIR}"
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
    - vowels-pairs
    - vowels-chain
    - vowels-environments
    - vowels-chain-environments
    - digits-pairs
    - digits-chain
    - digits-environments
    - digits-chain-environments
    - tunnel-graph
    - sachs
