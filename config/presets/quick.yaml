# yaml-language-server: $schema=../schema.json
# What differs from laptop.yaml. It saves on seeds and cases, and trains the rest until it is solved.
toy:
  methods: [ilcm, dvae, beta-vae, raw, true-noise] # auto would take over three minutes.
  dci: {binned: true}

scaling:
  sizes: [2, 4, 6]
  draws: 1
  most_seeds: 1
  training:
    steps: 1200

causal3dident:
  graphs: [chain]
  most_seeds: 1
  reduce:
    vae: {steps: 4000}
  training: {steps: 2000, batch_size: 192}
  per_method:
    beta-vae: {steps: 4000}
    elcm: {steps: 1500}
    elcm-plus: {steps: 3000, batch_size: 192}
    slot-attention: &slots {steps: 900}
  enco: {epochs: 10}
  dci: &dci {fit_samples: 2000}

causalcircuit:
  most_seeds: 1
  per_method: {slot-attention: *slots}
  dci: *dci

sortability:
  sizes: {graphs: 20, nodes: [5, 10, 20, 50]}
  sortnregress: {graphs: 32}

limits:
  methods: [ilcm]
  most_seeds: 1
  pairs: {train: 20000, validation: 3000, test: 2000}
  degrees:
    imperfect: [0.5]
    unintervened: [2]
    multiple: [0.3]
    unshared: [0.1]
    noisy: [0.1]
    confounded: [0.5]
    circular: [2]
    discrete: [2]
    vector: [2]
    noninvertible: [0.3]
    latents: [3]
  training: {steps: 800, hidden: [32]}
  enco: {epochs: 6}
  dci: {fit_samples: 1000}

frontier:
  sizes: {paper: [20], sparse: [], standardised: [], noisy: [], nonlinear: [], mild: [], strong: []}
  ablation: [mild, 6]
  draws: 1
  pairs: {train: 30000, validation: 5000, test: 2000}
  per_method:
    ilcm-plus: {steps: 1000, width: 64, solution_steps: 100}
  enco: {epochs: 4}
  dci: {fit_samples: 500}

sequences:
  sizes: {linear: [], strong: [], dead-times: [4], tdrl: [], voronoi: [], tunnel: []}
  systems: 1
  rows: {dead-times: 8000}

environments:
  sizes: {buchholz: [], quarter: [5], fivefold: [], dense: [], soft: [], several: [], strong: [], tunnel: []}
  systems: 2
  unpaired: []
  per_method:
    contrastive: {steps: 1500}
