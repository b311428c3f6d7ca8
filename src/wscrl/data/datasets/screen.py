"""A simulated knock-down screen: a linear causal model behind negative-binomial counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wscrl.arrays import Adjacency, Floats
from wscrl.data.datasets.environments import LinearScm

CONTROL = "control"
VARIABLES = 5
EDGES = 3
PROGRAM_SHARE = 0.2  # Of the genes, which each variable drives. The programs overlap.
LOADING = 0.4  # The deviation of a driven gene's log fold change, for one of its variable.
ABUNDANCE_SPREAD = 1.2  # Of the genes' log means.
COUNTS_PER_GENE = 3.0  # In a cell of the median depth.
DEPTH_SPREAD = 0.6  # Of the cells' log depths, so that the central 95% span a factor of ten.
SHAPE = 10.0  # A count of the mean m has the variance m + m² / SHAPE.
KNOCK_DOWN = (1.5, 3.0)  # The range of a guide's strength, in deviations of its target's noise.
NOISE_LEFT = 0.5  # Of the target's noise variance.


@dataclass(frozen=True)
class SimulatedScreen:
    """Sparse counts (cells, genes) with each cell's guide, and the truth.

    Attributes:
        targets: The variable of each guide that has one.
    """

    counts: Any
    guides: NDArray[np.str_]
    z: Floats
    adjacency: Adjacency
    targets: dict[str, int]

    def as_anndata(self) -> Any:
        from anndata import AnnData

        data = AnnData(sparse.csr_matrix(self.counts))
        data.obs_names = [f"cell{i}" for i in range(data.n_obs)]
        data.var_names = [f"gene{i}" for i in range(data.n_vars)]
        data.obs["guide"] = self.guides
        return data


def simulate_screen(
    seed: int,
    genes: int = 500,
    guides: int = 3,
    inert: int = 5,
    cells: int = 400,
    controls: int = 2000,
    draw: int = 0,
) -> SimulatedScreen:
    """So many `guides` for each variable and `inert` ones, each with so many `cells`.

    A guide cuts its target off from its causes. Each has a random stream of its own, so that more
    of them leave the others' cells as they are. Another `draw` has other cells of the same system.
    """
    rng = np.random.default_rng(seed)
    weights = _weights(rng)
    is_driven = rng.random((VARIABLES, genes)) < PROGRAM_SHARE
    loadings = LOADING * rng.standard_normal((VARIABLES, genes)) * is_driven
    abundances = ABUNDANCE_SPREAD * rng.standard_normal(genes)
    targets = {f"{'ABCDE'[i]}_{k + 1}": i for i in range(VARIABLES) for k in range(guides)}
    sizes = {CONTROL: controls} | dict.fromkeys(targets, cells)
    sizes |= {f"inert_{k + 1}": cells for k in range(inert)}
    z, counts = [], []
    for guide, size in sizes.items():
        own = np.random.default_rng([seed, *guide.encode(), draw])
        ones = np.ones(VARIABLES)
        scm = LinearScm(weights, ones, -own.uniform(*KNOCK_DOWN) * ones, NOISE_LEFT * ones)
        z.append(scm.sample(size, np.arange(VARIABLES) == targets.get(guide, -1), own))
        counts.append(_sequenced(abundances + z[-1] @ loadings, own))
    labels = np.repeat([*sizes], [*sizes.values()])
    matrix = sparse.vstack(counts, format="csr")
    return SimulatedScreen(matrix, labels, np.concatenate(z), weights != 0, targets)


def _weights(rng: np.random.Generator) -> Floats:
    causes, effects = np.triu_indices(VARIABLES, k=1)
    chosen = rng.choice(len(causes), EDGES, replace=False)
    order = rng.permutation(VARIABLES)
    weights = np.zeros((VARIABLES, VARIABLES))
    sizes = rng.uniform(0.5, 1, EDGES) * rng.choice([-1, 1], EDGES)
    weights[order[causes[chosen]], order[effects[chosen]]] = sizes
    return weights


def _sequenced(log_abundances: Floats, rng: np.random.Generator) -> Any:
    cells, genes = log_abundances.shape
    shares = np.exp(log_abundances)
    shares /= shares.sum(axis=1, keepdims=True)
    means = shares * COUNTS_PER_GENE * genes * rng.lognormal(0, DEPTH_SPREAD, (cells, 1))
    counts = rng.negative_binomial(SHAPE, SHAPE / (SHAPE + means))
    return sparse.csr_array(counts.astype(np.float32))
