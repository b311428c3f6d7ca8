metric: disentanglement
wscrl:
  preset: quick
  scaling: {sizes: [2, 4]}
