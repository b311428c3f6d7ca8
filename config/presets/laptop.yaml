# yaml-language-server: $schema=../schema.json
# What differs from paper.yaml. Tuned on data seeds from 100 up; results use data seed 0.
toy:
  training:
    steps: 2000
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
