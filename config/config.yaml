# yaml-language-server: $schema=schema.json
# Your settings. They override the preset's, and the command line overrides them.
# docs/configuration.md lists every key.
preset: quick

# seeds: [0, 1, 2, 3, 4]
# scaling:
#   sizes: [2, 4, 6, 30]
#   methods: [ilcm, dvae, beta-vae, raw]
# toy:
#   per_method:
#     dvae: {learning_rate: 0.003}
