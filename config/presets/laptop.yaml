# yaml-language-server: $schema=../schema.json
# What differs from paper.yaml. Tuned on data seeds from 100 up; results use data seed 0.
toy:
  training: &training
    steps: 2200
    batch_size: 192
    learning_rate: 0.015
    phase_lengths: [1, 14, 20, 65]
    hidden: [32, 32, 32]
    solution_hidden: [32]
    activation: silu
    linear_skip: true
    whiten: true
    decoder_std: 0.035
    learn_decoder_std: false
    likeliest_targets: 2
  enco: &enco
    epochs: 10
    model_steps: 80
    graph_steps: 20
    graph_batch_size: 64
    graphs: 20
    hidden: [64]
    model_learning_rate: 0.005
    edge_learning_rate: 0.08
    orientation_learning_rate: 0.1

scaling:
  methods: [ilcm, dvae, raw]
  training:
    <<: *training
    steps: 2000
    batch_size: 256
    learning_rate: 0.02
    phase_lengths: [1, 20, 40, 39]
    hidden: [32]
    solution_hidden: [16]
  enco:
    <<: *enco
    epochs: 30
  dci:
    fit_samples: 2000
