# yaml-language-server: $schema=../schema.json
# What differs from paper.yaml. docs/method.md says which data seeds these were tuned on.
toy:
  methods: [ilcm, dvae, beta-vae, auto, raw, true-noise]
  released_enco_seeds: []
  training:
    steps: 16000
    batch_size: 192
    learning_rate: 0.012
    warm_up_steps: 200
    phase_lengths: [4, 29, 34, 33]
    isomap_start: true
    hidden: [32, 32, 32]
    solution_hidden: [4] # A wider one bends where no pair reaches, which mixes the variables' tails.
    <<: &small_networks
      activation: silu
      linear_skip: true
      whiten: true
      decoder_std: 0.035
      learn_decoder_std: false
      likeliest_targets: 2
      intervention_logarithms: true
      initialisation: he
  per_method: # For `departures`. Each value is that of paper.yaml, but for the steps.
    ilcm-paper-weights: {decoder_std: 0.1, learn_decoder_std: true}
    ilcm-all-targets: {likeliest_targets: all}
    ilcm-paper-networks: &networks
      hidden: [100, 100]
      solution_hidden: [100, 100]
      solution_features: 0
      activation: relu
      initialisation: torch
      linear_skip: false
      whiten: false
    ilcm-no-isomap: {isomap_start: false}
    ilcm-longer: {steps: 48000}
  enco: &enco
    pretraining_epochs: 5 # Unfitted conditionals vote a weak edge down, and it is slow to return.
    settling_epochs: 5
    most_epochs: 60
    model_batch_size: 128
    activation: relu
    initialisation: torch
    epochs: 10
    model_steps: 80
    graph_steps: 20
    graph_batch_size: 64
    graphs: 20
    hidden: [64]
    model_learning_rate: 0.005
    edge_learning_rate: 0.08
    orientation_learning_rate: 0.1

causal3dident:
  released_enco_seeds: []
  methods: [ilcm, dvae, beta-vae, slot-attention, raw, true-noise]
  objects: shapes
  render: {samples: 128, positions: 64, shard_positions: 32}
  reduce:
    method: vae
    components: 16
    whitening: 0.5
    vae: &reducer
      steps: 10000
      batch_size: 128
      accumulate: 1
      learning_rate: 0.006
      phase_lengths: [10, 88, 1, 1] # The Isomap start, then β rises over half of the rest.
      beta: 1.0
      hidden: [96, 96, 96]
      activation: silu
      isomap_start: true
      straighten_start: true
      decoder_std: 0.2
      learn_decoder_std: false
      coordinates: false
      initialisation: he
  training: &images
    steps: 4000
    batch_size: 256
    learning_rate: 0.015
    phase_lengths: [4, 26, 35, 35]
    beta: 1.0
    gamma: 1.0
    hidden: [48, 48, 48]
    solution_hidden: [32, 32]
    solution_features: 8
    activation: silu
    linear_skip: true
    isomap_start: true
    straighten_start: true
    decoder_std: 0.04
    likeliest_targets: 2
    intervention_logarithms: true
    beta_ramp: 0.5
    coordinates: false
    initialisation: he
  per_method:
    ilcm-plus: &plus {isomap_start: true, whiten: false}
    beta-vae: &beta_vae # A wide decoder lets the prior turn its axes.
      reads: components
      steps: 8000
      batch_size: 128
      learning_rate: 0.012
      phase_lengths: [3, 10, 86, 1]
      hidden: [64, 64]
      linear_skip: false
      decoder_std: 0.4
    elcm:
      reads: components
      steps: 4000
      batch_size: 128
      phase_lengths: [5, 40, 55, 0.01]
      hidden: [32, 32]
      mechanism_hidden: [32, 32]
      linear_skip: false
      decoder_std: 0.15
      thickness: [0.5, 0.05]
    elcm-plus:
      steps: 5000
      decoder_std: 0.15
      phase_lengths: [3, 40, 12, 45]
      mechanism_hidden: [16, 16]
      learning_rate: 0.01
      thickness: [1, 0.025]
      edge_penalty: 0.005
    slot-attention: &slots
      steps: 1800
      batch_size: 4
      accumulate: 1
      learning_rate: 0.003
      whiten: true
      resolution: 32
      width: 16
    # For `departures`.
    ilcm-no-isomap: {isomap_start: false}
    ilcm-no-reducer: {reads: components}
    ilcm-no-isomap-or-reducer: {isomap_start: false, reads: components}
    ilcm-paper-weights: {beta: 0.05, gamma: 5, decoder_std: 1}
    ilcm-all-targets: {likeliest_targets: all}
    ilcm-paper-networks: {<<: *networks, hidden: [64, 64]}
    ilcm-longer: {steps: 12000}
    ilcm-pixels: # As small as a CPU needs it.
      reads: pixels
      steps: 5000
      batch_size: 24
      accumulate: 1
      learning_rate: 0.004
      phase_lengths: [15, 45, 10, 30]
      channels: [16, 16, 32, 32]
      stem_stride: 4
      hidden: [64, 64]
      whiten: true
      decoder_std: 4
      gamma: 5
    ilcm-frozen: {learn_intervention_encoder: false, intervention_start: [-5, 150, 15]}
  enco:
    <<: *enco
    epochs: 20
  dci: &image_dci {fit_samples: 3000, binned: true}

causalcircuit:
  released_enco_seeds: []
  render: {renderer: composed, resolution: 64, positions: 192, shard_positions: 96}
  reduce:
    components: 32
    vae:
      <<: *reducer
      steps: 6000
      straighten_start: false
      decoder_std: 0.35
  training:
    <<: *images
    steps: 7000
    straighten_start: false
    learning_rate: 0.012
    hidden: [64, 64, 64]
    solution_features: 16
    decoder_std: 0.03
  per_method:
    beta-vae: {<<: *beta_vae, batch_size: 256, decoder_std: 0.7}
    slot-attention: *slots
    ilcm-plus: *plus
  enco: # The buttons' narrow bumps need better conditionals.
    <<: *enco
    epochs: 15
    model_steps: 250
    hidden: [32, 32]
  dci: *image_dci

scaling:
  released_enco_seeds: []
  methods: [ilcm, dvae, raw]
  training:
    <<: *small_networks
    steps: 2000
    batch_size: 256
    learning_rate: 0.02
    phase_lengths: [1, 20, 40, 39]
    hidden: [32]
    solution_hidden: [16]
    straight_through: true
  enco:
    <<: *enco
    epochs: 30
  dci: &dci {fit_samples: 2000, binned: true}

limits:
  training: {steps: 2000, learning_rate: 0.02}
  enco: *enco
  dci: *dci

environments:
  unpaired: [toy, scaling-n10-d0, causal3dident-chain]

real:
  data_seed: 3 # The scores on seeds 0, 1 and 2 each led to a new rule.

frontier:
  sizes:
    paper: [20]
    sparse: [100]
    standardised: [20]
    noisy: [20]
    nonlinear: [20]
    mild: [50]
    strong: [20]
  most_seeds: 1
  pairs: {train: 100000}
  per_method:
    ilcm-plus: {steps: 3000, width: 128, blocks: 4, learning_rate: 0.006}
  per_case:
    strong-n20:
      pairs: {train: 300000}
      per_method:
        ilcm-plus: {steps: 24000}
  enco: *enco
  dci: *dci

own:
  training: {steps: 3000, decoder_std: 0.1}
  enco: *enco
  dci: {fit_samples: 2000}

discovery:
  dcdi: {rounds: 20, steps: 150, learning_rate: 0.01}
  search: {steps: 1500}
