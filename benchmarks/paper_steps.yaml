# Every kind of job in the paper preset for a few steps, at its true image size and architecture:
#   snakemake all --directory paper-steps --configfile benchmarks/paper_steps.yaml
# Only counts shrink. The numbers that come out mean nothing.
preset: paper
seeds: [0]
toy: &few
  pairs: {train: 100, validation: 100, test: 100}
  training: {steps: 20}
  enco: {epochs: 1, model_steps: 20, graph_steps: 5}
scaling:
  <<: *few
  sizes: [2, 20]
  draws: 1
causal3dident:
  <<: *few
  graphs: [chain]
  render: {positions: 4}
  training: {steps: 20, batch_size: 4}
  per_method:
    elcm: &elcm {batch_size: 2}
    elcm-plus: *elcm
causalcircuit:
  <<: *few
  render: {shard_pairs: 50}
  reduce:
    vae: {steps: 20, batch_size: 2, accumulate: 2}
limits:
  <<: *few
  degrees: {imperfect: [], unintervened: [], multiple: [], unshared: [], noisy: [], confounded: [],
    circular: [], vector: [4], noninvertible: [], latents: []}
discovery:
  dcdi: {rounds: 1, steps: 20}
  search: {steps: 20}
sortability:
  chains: {graphs: 2}
  sizes: {graphs: 2}
  sortnregress: {graphs: 2}
