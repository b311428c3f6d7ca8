"""Write the simulated screen of docs/screens.md and its truth into the working directory."""

import numpy as np
import pandas as pd

from wscrl.data.datasets.screen import simulate_screen

NAMES = np.array([*"ABCDE"])

screen = simulate_screen(seed=100, genes=300, guides=2, inert=2)
cells = screen.as_anndata()
cells.write_h5ad("screen.h5ad")
pd.DataFrame(screen.z, cells.obs_names, NAMES).to_csv("programs.csv")
edges = pd.DataFrame(NAMES[np.argwhere(screen.adjacency)], columns=["source", "target"])
edges.to_csv("true_graph.csv", index=False)
