plugins: [change_ica.py]
seeds: [0, 1, 2]
scaling: {sizes: [4], draws: 3}
comparison:
  datasets: [scaling-n4-*]
  methods: [ilcm, change-ica]
  metrics: [mcc, shd]
  caption: Our method beside ILCM, on linear systems of four variables.
style: paper.mplstyle
width: column
preset_in: caption
