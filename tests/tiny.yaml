# The whole workflow at a size for tests. Its numbers mean nothing.
seeds: [0, 1]
toy: &tiny
  methods: [ilcm, dvae, beta-vae, raw, true-noise]
  pairs: {train: 500, validation: 200, test: 200}
  training: {steps: 40, batch_size: 32, hidden: [8], solution_hidden: [8]}
  enco: {pretraining_epochs: 0, epochs: 1, settling_epochs: 0, model_steps: 5, graph_steps: 5, graphs: 4, hidden: [8]}
  per_method: &plus
    ilcm-plus: {steps: 20, batch_size: 32, width: 8, blocks: 1, solution_steps: 2}
scaling:
  <<: *tiny
  methods: [ilcm]
  sizes: [3]
  draws: 1
causal3dident: # On pixels.
  <<: *tiny
  methods: [ilcm]
  graphs: [chain]
  render: {resolution: 16, samples: 2, positions: 4, shard_positions: 2}
  reduce: {method: none}
  training: &small {steps: 20, batch_size: 4, hidden: [8], solution_hidden: [8], channels: [4, 4, 4, 4]}
  per_method:
    elcm: &elcm {steps: 20, batch_size: 4, mechanism_hidden: [4]}
    elcm-plus: *elcm
causalcircuit:
  <<: *tiny
  methods: [dvae, slot-attention]
  render: {resolution: 16, positions: 4, shard_positions: 2}
  reduce:
    vae: {steps: 20, hidden: [8]}
  training: *small
  per_method:
    <<: *plus
    slot-attention: {steps: 20, resolution: 16, width: 4}
sortability:
  chains: {graphs: 2, nodes: 4, samples: 50}
  sizes: {graphs: 2, nodes: [4, 6], samples: 50}
  sortnregress: {graphs: 2, nodes: 5, samples: 50}
limits:
  <<: *tiny
  methods: [ilcm]
  degrees: {imperfect: [], unintervened: [], multiple: [], unshared: [], noisy: [], confounded: [],
    circular: [], discrete: [], vector: [], noninvertible: [], latents: [3]}
discovery:
  dcdi: {rounds: 2, steps: 3}
  search: {steps: 5}
frontier:
  <<: *tiny
  methods: [ilcm-plus, pair-lines, raw]
  sizes: {paper: []}
  ablation: [strong, 3]
  most_seeds: 1
environments:
  methods: [invariant-noise]
  sizes: {quarter: [3]}
  systems: 1
  samples: 500
sequences:
  sizes: {dead-times: [3]}
  rows: {dead-times: 4000}
