# The settings behind the results in this folder, which keep format version 1 tested.
seeds: [0]
toy:
  methods: [ilcm]
  pairs: {train: 100, validation: 100, test: 100}
  training: {steps: 20, batch_size: 32, hidden: [4], solution_hidden: [4]}
  enco: {epochs: 1, model_steps: 5, graph_steps: 5, graphs: 4, hidden: [8]}
