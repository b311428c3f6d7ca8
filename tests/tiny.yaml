# The whole workflow at a size for tests. Its numbers mean nothing.
seeds: [0, 1]
toy: &tiny
  methods: [ilcm, dvae, beta-vae, raw]
  pairs: {train: 500, validation: 200, test: 200}
  training: {steps: 40, batch_size: 32, hidden: [8], solution_hidden: [8]}
  enco: {epochs: 1, model_steps: 5, graph_steps: 5, graphs: 4, hidden: [8]}
scaling:
  <<: *tiny
  methods: [ilcm]
  sizes: [3]
  draws: 1
