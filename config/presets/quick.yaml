# yaml-language-server: $schema=../schema.json
# What differs from laptop.yaml.
scaling:
  sizes: [2, 4, 6]
  draws: 1
  training:
    steps: 1200

causal3dident:
  graphs: [chain]
  reduce: &reduce
    vae: {steps: 4000}
  training: {steps: 2000, batch_size: 192}
  per_method: &slots
    slot-attention: {steps: 900}
  enco: {epochs: 10}
  dci: &dci {fit_samples: 2000}

causalcircuit:
  reduce: *reduce
  training: {steps: 3000, batch_size: 192, hidden: [48, 48, 48]}
  per_method: *slots
  enco: {epochs: 10}
  dci: *dci

sortability:
  sizes: {graphs: 20, nodes: [5, 10, 20, 50]}
  sortnregress: {graphs: 32}
