# The convolutional ILCM on pixels, small enough for one CPU core:
#   snakemake causal3dident --directory pixels --configfile benchmarks/pixels.yaml
preset: laptop
seeds: [0]
causal3dident:
  methods: [ilcm]
  graphs: [edge]
  render: {resolution: 32}
  reduce: {method: none}
  training:
    steps: 9000
    batch_size: 24
    learning_rate: 0.004
    phase_lengths: [15, 55, 10, 20]
    channels: [16, 16, 32, 32]
    stem_stride: 2
    hidden: [64, 64]
    whiten: true
    straighten_start: false
    decoder_std: 2.0
    gamma: 5.0
