"""How near what-ifs come to the truth, and how often their 90% intervals cover it.

    PYTHONPATH=tests python benchmarks/what_if.py [--seed 0] [--folder <real.folder>]

Without a folder it takes simulated linear systems, and with one the planted real tasks. Each model
is a default fit, calibrated on a few known rows. The floor is changing nothing.
"""

import argparse
import logging
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from worlds import World, scores, tally

from wscrl import CausalRepresentation
from wscrl.config.real import COPIES, TUNNEL
from wscrl.config.tasks import PLANTINGS, SeriesTask
from wscrl.data.datasets.planting import Recording, plant
from wscrl.data.datasets.real import tunnel_reference
from wscrl.data.datasets.recordings import READERS, checked_files
from wscrl.data.datasets.series.process import EPISODES
from wscrl.data.datasets.series.tunnel import PlantedSeries
from wscrl.errors import InputError
from wscrl.process import prepare_process

KINDS = ("pairs", "environments", "series")
SIZES = (3, 5, 8)
NOISES = (0, 0.01, 0.05)  # Of each sensor's deviation.
SYSTEMS = 3
REAL_KNOWN_ROWS = 60
SOURCES = ("hydraulic", "tunnel", "mice", "faces", "objects", "vowels", "digits")
Row = dict[str, Any]


def simulated(seed: int, kinds: list[str]) -> Iterator[Row]:
    cases = product(kinds, SIZES, NOISES, range(SYSTEMS))
    for number, (kind, n, noise, _) in enumerate(cases):
        world = World(kind, 1000 * seed + number % 27, n, noise, rows=2000 * (n + 1))
        row = {"kind": kind, "variables": n, "noise": noise}
        try:
            yield row | dict(
                zip(("error", "covered"), scores(world, world.calibrated()), strict=True)
            )
        except InputError as refusal:
            yield row | {"refusal": str(refusal)[:70]}


def recording_of(source: str, folder: Path) -> Recording:
    if source == "tunnel":
        return tunnel_reference(next(folder.rglob(TUNNEL)).read_bytes())
    return READERS[source](checked_files(COPIES[source], str(folder)))


def calibrated_names(model: CausalRepresentation, x: Any, z: Any, names: list[str]) -> list[str]:
    """Those that could be calibrated. A refused one is asked no question."""
    done = {}
    for name, values in zip(names, z.T, strict=True):
        try:
            model.calibrate(x, done | {name: values}, allow_extremes=True)
        except InputError:
            continue
        done[name] = values
    return [*done]


def summed(tallies: list[Any], row: Row, variables: int) -> Row:
    row = row | {"variables": variables, "answered": len(tallies)}
    if not tallies:
        return row
    error, floor, covered, best = np.sum(tallies, axis=0)
    return row | {"error": error / floor, "noise": best / floor, "covered": covered / len(tallies)}


def standard(x: Any, like: Any, is_outcome: bool = False) -> pd.DataFrame:
    """Sensors count alike whatever their units, and so do all pixels."""
    if like.ndim > 2:
        return pd.DataFrame(x.reshape(len(x), -1) / (1 if is_outcome else 255))
    return pd.DataFrame(x / like.std(axis=0).clip(min=1e-12))


def judged(x: Any, outcome: Any, true: Any, again: Any, like: Any) -> Any:
    """`again` is another measurement of the same state as `true`, and shows the noise."""
    x, true, again = (standard(each, like) for each in (x, true, again))
    parts = [standard(each, like, is_outcome=True) for each in outcome]
    return np.r_[tally(x, parts, true), np.square(again - true).to_numpy().sum()]


def repeats(recording: Recording, rows: Any) -> Any:
    """For each, another held-out row of the nearest settings and the same lasting subject."""
    pool = np.flatnonzero(recording.is_held_out)
    z = recording.settings / recording.settings.std(axis=0)
    z = np.c_[z, 1e3 * recording.group * recording.group_lasts]
    jitter = 1e-6 * np.random.default_rng(0).random((len(rows), len(pool)))
    distances = np.square(z[rows, None] - z[pool]).sum(axis=2) + jitter
    return recording.x[pool[(distances + 1e9 * (rows[:, None] == pool)).argmin(axis=1)]]


def planted(source: str, recording: Recording, seed: int) -> Iterator[Row]:
    """The truth is the second half of each held-out pair whose target has changed."""
    for graph, suffixes in (
        ("none", ("pairs", "environments")),
        ("chain", ("chain", "chain-environments")),
    ):
        tasks = [plant(recording, PLANTINGS[f"{source}-{each}"], seed)[0] for each in suffixes]
        (pairs, known), (test, truth) = tasks[0]["train"], tasks[0]["test"]
        runs = tasks[1]["train"][0]
        fits = {
            "pairs": {"x": pairs["x"], "x_after": pairs["x_after"]},
            "environments": {"x": runs["x"], "environment": runs["environment"], "reference": 0},
        }
        for kind, data in fits.items():
            row = {"source": source, "kind": kind, "graph": graph}
            try:
                model = CausalRepresentation().fit(**data)
            except InputError:
                yield summed([], row, len(recording.names))
                continue
            few = slice(REAL_KNOWN_ROWS)
            tallies = []
            for name in calibrated_names(model, pairs["x"][few], known["z"][few], recording.names):
                i = recording.names.index(name)
                values = truth["z_after"][:, i]
                rows = np.flatnonzero((truth["target"] == i + 1) & (values != truth["z"][:, i]))
                x = test["x"][rows]
                try:
                    outcome = model.what_if(x, {name: values[rows]}, allow_extremes=True)
                except InputError:
                    continue
                again = repeats(recording, truth["row_after"][rows])
                tallies.append(judged(x, outcome, test["x_after"][rows], again, pairs["x"]))
            yield summed(tallies, row, len(recording.names))


def planted_series(recording: Recording, seed: int) -> Row:
    """Each input is held at its upper quartile through the scored episode."""
    n = len(recording.names)
    spec = SeriesTask(family="tunnel", variables=n, rows=20_000, draw=0, seed=seed)
    series = PlantedSeries(spec, recording)
    measured = series.measured(series.policy)
    fitted, shown = measured[:-1].ravel(), slice(1, 1001)
    model = CausalRepresentation().fit(
        recording.x[fitted],
        time=np.arange(len(fitted)),
        action=series.label[:-1].ravel(),
        episode=np.arange(EPISODES - 1).repeat(series.rows),
    )
    few = fitted[1 :: len(fitted) // REAL_KNOWN_ROWS]
    tallies = []
    for name in calibrated_names(model, recording.x[few], recording.settings[few], recording.names):
        is_held = np.array(recording.names) == name

        def holding(t: int, past: Any, is_held: Any = is_held) -> Any:
            return np.where(is_held, ndtri(0.75), series.policy(t, past)[0]), 0.0

        x, true = recording.x[measured[-1, shown]], series.measured(holding)[-1, shown]
        do = {name: np.quantile(recording.settings[:, is_held], 0.75)}
        try:
            outcome = model.what_if(
                x, do, time=np.arange(len(x)), action=series.label[-1, shown, 0]
            )
        except InputError:
            continue
        tallies.append(judged(x, outcome, recording.x[true], repeats(recording, true), recording.x))
    return summed(tallies, {"source": "tunnel", "kind": "series", "graph": "drawn"}, n)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    parser.add_argument("--sources", nargs="+", default=SOURCES)
    asked = parser.parse_args()
    prepare_process()
    logging.disable(logging.WARNING)
    if not asked.folder:
        table = pd.DataFrame(simulated(asked.seed, asked.kinds))
        print(table.to_string(float_format="{:.3f}".format))
        for keys in (["kind", "noise"], ["kind"]):
            print(
                table.groupby(keys)[["error", "covered"]]
                .agg(["count", "mean", "min", "max"])
                .round(3)
            )
        return
    rows = []
    for source in asked.sources:
        recording = recording_of(source, asked.folder)
        rows += planted(source, recording, asked.seed)
        rows += [planted_series(recording, asked.seed)] if source == "tunnel" else []
    print(pd.DataFrame(rows).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
