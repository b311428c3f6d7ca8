# yaml-language-server: $schema=../schema.json
# The supplement's settings. docs/method.md says how those that it leaves open were settled.
seeds: [0, 1, 2]

toy: # Section D.2
  data_seed: &fresh 11 # docs/method.md says which seeds were in view when settings were chosen.
  methods: [ilcm, dvae, beta-vae, raw, true-noise]
  pairs: {train: 100000, validation: 10000, test: 10000}
  training:
    steps: 90000
    batch_size: 100
    learning_rate: 1.0e-3
    beta: 1.0
    alpha: 0.01
    gamma: 0.0
    hidden: [100, 100]
    solution_hidden: [100, 100]
    fix_order: true
    <<: &authors # The supplement is silent on these, so they are those of the authors' code.
      initialisation: torch
      straight_through: false
      intervention_logarithms: false
      min_decoder_std: 1.0e-3
  enco: &enco # Ours. The authors' release stops early, and its schedule is shown beside this one.
    pretraining_epochs: 10
    epochs: 20
    settling_epochs: 10
    most_epochs: 100
    model_steps: 50
    model_batch_size: 256
    graph_steps: 10
    graph_batch_size: 256
    graphs: 40
    activation: silu
    initialisation: he
    edge_learning_rate: 0.08
    orientation_learning_rate: 0.1
  control: true
  released_enco_seeds: [0]

causal3dident: # Section D.3
  data_seed: &unseen 10
  enco: *enco
  control: true
  released_enco_seeds: [0]
  methods: [ilcm, dvae, beta-vae, slot-attention, true-noise]
  pairs: {train: 100000, validation: 10000, test: 10000}
  objects: download
  render: {renderer: composed, resolution: 64, samples: 512, positions: 256}
  reduce: {method: none}
  training:
    steps: 250000
    batch_size: 64
    learning_rate: 8.0e-5
    beta: 0.05
    alpha: 0.01
    gamma: 5.0
    hidden: [64, 64]
    solution_hidden: [100, 100]
    decoder_std: 1.0
    learn_decoder_std: false
    coordinates: true
    <<: *authors
  per_method:
    elcm: # Section E.2. Phase 4 is next to nothing, so the graph is chosen at the end.
      phase_lengths: &elcm_phases [1, 2, 6, 0.01]
      edge_penalty: 0.5
    elcm-plus: {phase_lengths: *elcm_phases}

causalcircuit: &circuit # Section D.4
  data_seed: *unseen
  enco: *enco
  control: true
  released_enco_seeds: [0]
  methods: [ilcm, dvae, beta-vae, slot-attention, raw, true-noise]
  pairs: {train: 100000, validation: 10000, test: 10000}
  render: {renderer: frames, resolution: 512, positions: 256}
  reduce:
    method: vae
    latents: 16
    vae:
      steps: 85000
      batch_size: 64 # Pairs, so 128 images.
      accumulate: 16
      learning_rate: 3.0e-4
      beta: 0.05
      hidden: [64, 64]
      decoder_std: 1.0
      learn_decoder_std: false
      coordinates: true
      initialisation: torch
  training:
    steps: 94000
    batch_size: 64
    learning_rate: 3.0e-4
    phase_lengths: [1, 1, 2, 2]
    beta: 3.0e-4
    alpha: 0.01
    gamma: 10.0
    hidden: [64, 64, 64, 64, 64]
    solution_hidden: [100, 100]
    decoder_std: 1.0
    learn_decoder_std: false
    beta_ramp: 1
    <<: *authors

circuit_codes: # D.4 with laptop's images and reducer, since the paper's need a GPU for days.
  <<: *circuit
  methods: [ilcm, dvae, beta-vae, raw, true-noise]
  render: {renderer: composed, resolution: 64, positions: 192, shard_positions: 96}
  reduce:
    method: vae
    latents: 16
    components: 32
    vae:
      steps: 6000
      batch_size: 128
      learning_rate: 0.006
      phase_lengths: [10, 88, 1, 1]
      hidden: [96, 96, 96]
      activation: silu
      isomap_start: true
      decoder_std: 0.35
      learn_decoder_std: false

scaling: # Section D.5
  data_seed: *fresh
  enco: *enco
  control: true
  released_enco_seeds: [0]
  heuristic: {min_paternity: 0.1}
  sizes: [2, 4, 6, 8, 10, 12, 15, 20]
  draws: 3
  methods: [ilcm, dvae, beta-vae, raw]
  pairs: {train: 100000, validation: 10000, test: 10000}
  training:
    steps: 140000
    batch_size: 64
    learning_rate: 3.0e-4
    beta: 1.0
    alpha: 0.01
    gamma: 1.0
    hidden: [64, 64]
    solution_hidden: [100, 100]
    fix_order: false
    <<: *authors

limits: # The paper runs no such experiment, so these are the CPU presets' settings, for longer.
  enco: *enco
  methods: [ilcm, raw]
  degrees:
    imperfect: [0.25, 0.5, 1]
    unintervened: [1, 2, 3]
    multiple: [0.1, 0.3, 1]
    unshared: [0.03, 0.1, 0.3]
    noisy: [0.03, 0.1, 0.3]
    confounded: [0.25, 0.5, 0.9]
    circular: [1, 2, 4]
    discrete: [1, 2, 4]
    vector: [1, 2, 4]
    noninvertible: [0.1, 0.3, 1]
    latents: [2, 3, 6, 8]
  training: &small
    steps: 30000
    batch_size: 256
    learning_rate: 0.01
    phase_lengths: [1, 20, 40, 39]
    gamma: 1.0
    hidden: [32, 32]
    solution_hidden: [16]
    activation: silu
    linear_skip: true
    whiten: true
    decoder_std: 0.035
    learn_decoder_std: false
    likeliest_targets: 2
    fix_order: false

frontier: # Not in the paper. The dense families outgrow float32 above 50 variables.
  enco: *enco
  data_seed: *unseen
  sizes:
    paper: &dense [10, 20, 50]
    sparse: &sparse [10, 20, 50, 100]
    standardised: *sparse
    noisy: *dense
    nonlinear: *sparse
    mild: *sparse
    strong: *sparse
  pairs: {train: 400000}
  per_method:
    ilcm-plus: {steps: 60000, width: 256, blocks: 4, learning_rate: 0.003}

environments: # Not in the paper.
  methods: &unpaired [auto, score-differences, contrastive]
  data_seed: *unseen
  sizes:
    buchholz: [5, 10]
    quarter: [5, 20, 50]
    fivefold: [5, 20, 50]
    dense: [20]
    soft: [5]
    several: [4]
    strong: [5, 10]
    tunnel: [5]
  unpaired: [toy, scaling-n10-d0, causal3dident-chain, causalcircuit]

trust:
  data_seed: 1 # The logs of seed 0 led to a new check.

sequences: # Not in the paper.
  data_seed: 1
  sizes: {linear: [6, 20], strong: [6], dead-times: [6], tdrl: [8], voronoi: [6], tunnel: [5]}
  peers: {strong: [biscuit, tdrl], tdrl: [tdrl], voronoi: [biscuit]}

real:
  methods: *unpaired

own: # A user's datasets, which have been standardised or reduced.
  enco: *enco
  methods: [auto, ilcm-plus, ilcm, dvae, beta-vae, pair-lines, raw]
  training: {<<: *small, fix_order: true}

sortability: # Reisach et al.'s slides. docs/sortability.md says which of these they leave open.
  chains: {graphs: 30, nodes: 50, weights: [0.5, 2], signed: false}
  sizes: {graphs: 50, nodes: [5, 10, 20, 30, 50, 100, 200], weights: [0.5, 2]}
  sortnregress: {graphs: 500, nodes: 20, weights: [0.5, 1]}
