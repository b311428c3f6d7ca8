# yaml-language-server: $schema=../schema.json
# What differs from laptop.yaml.
scaling:
  sizes: [2, 4, 6]
  draws: 1
  training:
    steps: 1200
