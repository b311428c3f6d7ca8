# The settings behind the results in this folder, which keep format version 1 tested.
seeds: [0]
toy:
  methods: [ilcm]
  pairs: {train: 100, validation: 100, test: 100}
  data_seed: 0
  training: {steps: 20, batch_size: 32, hidden: [4], solution_hidden: [4],
    phase_lengths: [1, 14, 20, 65], straight_through: true}
  enco: {epochs: 1, model_steps: 5, graph_steps: 5, graphs: 4, hidden: [8]}
  dci: {binned: false}
