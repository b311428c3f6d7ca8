# Slot attention for ten times as many samples as in laptop, to see whether it converges:
#   snakemake causal3dident --directory slots --configfile benchmarks/slots.yaml
preset: laptop
seeds: [0]
causal3dident:
  methods: [slot-attention, raw]
  graphs: [chain]
  per_method:
    slot-attention: {steps: 18000}
