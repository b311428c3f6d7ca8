# With tests/tiny.yaml, every registered method and every kind of job, for benchmarks/same_bytes.py.
toy:
  methods: [ilcm, dvae, beta-vae, pair-shifts, raw, true-noise]
environments:
  methods: [invariant-noise, score-differences, contrastive]
  sizes: {quarter: [3], strong: [3]}
  systems: 2
  unpaired: [toy]
  per_method:
    invariant-noise: {steps: 20}
    contrastive: {steps: 20}
trust:
  families: [exact, nonlinear-sensors, discrete, confounder]
  systems: 2
real:
  methods: [invariant-noise, score-differences, contrastive]
  tasks: [sensors, sachs]
  per_method:
    invariant-noise: {steps: 20}
    contrastive: {steps: 20}
