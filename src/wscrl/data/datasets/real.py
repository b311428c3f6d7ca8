"""Real measurements: the tasks that they make, and the readers of those that are downloaded."""

from dataclasses import dataclass
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.real import COPIES, SACHS, SACHS_GRAPH, TUNNEL, why_missing
from wscrl.config.tasks import RealTask
from wscrl.data.datasets import environments
from wscrl.data.datasets.planting import Recording, plant
from wscrl.data.datasets.recordings import READERS, checked_files
from wscrl.errors import InputError
from wscrl.io.graphs.graph_file import read_graph
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Stored, facts_of

PHOTOGRAPHS = "photographs.safetensors"
TUNNEL_CREDIT = "Light tunnel: Gamella, Peters and Bühlmann (2025), Causal Chambers, CC BY 4.0."
IMAGES_CREDIT = "Tunnel images: Gamella, Bing and Runge (2025), Causal Chambers, CC BY 4.0."
SACHS_CREDIT = "Protein data: Sachs et al. (2005), from CMU's example causal datasets, CC0."
CREDITS = (TUNNEL_CREDIT, IMAGES_CREDIT, SACHS_CREDIT)
COLOURS = ["red", "green", "blue"]
POLARISERS = ["pol_1", "pol_2"]
LIGHT_SENSORS = [f"{kind}_{place}" for kind in ("ir", "vis") for place in "123"]
INPUTS = [*COLOURS, *POLARISERS]
SENSORS = ["current", "angle_1", "angle_2", *LIGHT_SENSORS]
LEDS = [f"l_{place}{side}" for place in "123" for side in "12"]
# The makers' graph, over the columns that vary in the reference.
TUNNEL_EDGES = [
    *product(COLOURS, ["current", *LIGHT_SENSORS]),
    *product(POLARISERS, ["ir_3", "vis_3"]),
    *zip(POLARISERS, ["angle_1", "angle_2"], strict=True),
    *((led, f"{kind}_{led[2]}") for led in LEDS for kind in ("ir", "vis")),
]
# In bins of each input, the reference's 10,000 rows have about ten for each combination.
TUNNEL_LEVELS = 4
TUNNEL_BLOCKS = 100
# Each reagent's target, as in Wang et al. (2017). CD3/CD28 and ICAM-2 stimulate the cell at large.
REAGENTS = {
    "aktinhib": "akt",
    "g0076": "pkc",
    "psitect": "pip2",
    "u0126": "mek",
    "ly": "pip3",
    "pma": "pkc",
    "b2camp": "pka",
}


@dataclass(frozen=True)
class Measurements:
    """Observed variables by environment, of which 0 is the reference.

    Attributes:
        hit: The targets, shape (environments, variables).
    """

    table: pd.DataFrame
    environment: Integers
    hit: Adjacency

    def adjacency(self, edges: Any) -> Adjacency:
        return np.array([[(a, b) in edges for b in self.table] for a in self.table])

    def stored(self, edges: Any, credit: str) -> Stored:
        """As a task whose graph is to be found."""
        observations = {"x": self.table.to_numpy(), "environment": self.environment}
        facts = facts_of(
            "environments",
            self.adjacency(edges),
            [*self.table],
            targets=self.hit.tolist(),
            credit=credit,
        )
        return {"train": (observations, {})}, facts


def planted(spec: RealTask, downloads: Record | None = None) -> Stored:
    assert spec.planting
    source = spec.planting.source
    if downloads:
        recording = tunnel_reference(downloads.read(TUNNEL))
        return plant(recording, spec.planting, spec.seed, credit=TUNNEL_CREDIT)
    if reason := why_missing(source, spec.folder):
        raise InputError(reason)
    recording = READERS[source](checked_files(COPIES[source], str(spec.folder)))
    return plant(recording, spec.planting, spec.seed, credit=COPIES[source].credit)


def tunnel_reference(archive: bytes) -> Recording:
    """Its inputs were drawn at random. The last third of the run is held out."""
    table = tunnel(archive, []).table
    inputs = table[INPUTS]
    levels = inputs.apply(pd.qcut, q=TUNNEL_LEVELS, labels=False).to_numpy()
    block = np.arange(len(table)) * TUNNEL_BLOCKS // len(table)
    is_late = block >= 2 * TUNNEL_BLOCKS / 3
    return Recording(table[SENSORS].to_numpy(), INPUTS, inputs.to_numpy(), levels, block, is_late)


def tunnel_sensors(spec: RealTask, files: Record) -> Stored:
    """The tunnel's inputs, which are set independently, behind its sensors."""
    data = tunnel(files.read(TUNNEL), INPUTS)
    n = len(INPUTS)
    x = data.table[SENSORS].to_numpy()
    z = data.table[INPUTS].to_numpy()
    task = _with_test_rows(x, data.environment, z, np.zeros((n, n), bool))
    return task.stored(INPUTS, targets=data.hit[:, :n].tolist(), credit=TUNNEL_CREDIT)


def tunnel_pictures(spec: RealTask, files: Record) -> Stored:
    n = len(INPUTS)
    graph = np.array([[(i, j) in environments.TUNNEL_EDGES for j in range(n)] for i in range(n)])
    task = _with_test_rows(**load(files.read(PHOTOGRAPHS)), adjacency=graph)
    targets = np.eye(n + 1, dtype=bool)[:, 1:]
    return task.stored(INPUTS, targets=targets.tolist(), credit=IMAGES_CREDIT)


def tunnel_graph(spec: RealTask, files: Record) -> Stored:
    return tunnel(files.read(TUNNEL), [*INPUTS, *LEDS]).stored(TUNNEL_EDGES, TUNNEL_CREDIT)


def sachs_graph(spec: RealTask, files: Record) -> Stored:
    graph = read_graph(files.path.with_name(SACHS_GRAPH))
    return sachs(files.read(SACHS)).stored(graph.edges, SACHS_CREDIT)


def _with_test_rows(
    x: NDArray[Any], environment: Integers, z: Floats, adjacency: Adjacency
) -> environments.Task:
    """They are rows of the reference, which no fit sees."""
    reference = np.flatnonzero(environment == 0)
    test = np.random.default_rng(0).permutation(reference)[: environments.TEST_SAMPLES]
    kept = ~np.isin(np.arange(len(x)), test)
    return environments.Task(x[kept], environment[kept], z[kept], x[test], z[test], adjacency)


def tunnel(archive: bytes, targets: list[str]) -> Measurements:
    """The reference, and every run that shifts one of these columns."""
    names = [*INPUTS, *LEDS, *SENSORS]
    with ZipFile(BytesIO(archive)) as files:
        members = {Path(name).stem.removeprefix("uniform_"): name for name in files.namelist()}
        runs = [
            (t, run)
            for t in targets
            for size in ("mid", "strong")
            if (run := f"{t}_{size}") in members
        ]
        runs.insert(0, ("", "reference"))
        tables = [pd.read_csv(files.open(members[run]), usecols=names)[names] for _, run in runs]
    return Measurements(
        pd.concat(tables, ignore_index=True).astype(float),
        np.arange(len(tables)).repeat([*map(len, tables)]),
        np.array([[name == target for name in names] for target, _ in runs]),
    )


def sachs(text: bytes) -> Measurements:
    """The reference is both conditions without a reagent."""
    table = pd.read_csv(BytesIO(text), sep="\t")
    proteins = table.loc[:, :"jnk"]
    environment = table[[*REAGENTS]].to_numpy() @ np.arange(1, len(REAGENTS) + 1)
    hit = np.array([proteins.columns == target for target in ("", *REAGENTS.values())])
    return Measurements(proteins, environment, hit)


def tunnel_photographs(downloads: str) -> dict[str, NDArray[Any]]:
    """The real images of the design `buchholz_1`, their environments and their inputs."""
    try:
        from causalchamber.datasets import Dataset  # type: ignore[import-not-found]
    except ImportError:
        raise InputError(
            "The tunnel's images come through its makers' package. Run: pip install causalchamber"
        ) from None
    dataset = Dataset("lt_crl_benchmark_v1", root=downloads, download=True)
    runs = [dataset.get_experiment(f"buchholz_1_{name}") for name in ("obs", *INPUTS)]
    inputs = [run.as_pandas_dataframe()[INPUTS].to_numpy(float) for run in runs]
    images = np.concatenate([run.as_image_array(size="64") for run in runs])
    environment = np.arange(len(runs)).repeat([*map(len, inputs)])
    arrays = {"x": images, "environment": environment, "z": np.concatenate(inputs)}
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}
