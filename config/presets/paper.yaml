# yaml-language-server: $schema=../schema.json
# The supplement's settings. docs/method.md says how those that it leaves open were settled.
seeds: [0, 1, 2]

toy: # Section D.2
  methods: [ilcm, dvae, beta-vae, raw]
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

scaling: # Section D.5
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
