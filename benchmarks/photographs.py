"""Front ends for photographs side by side, under `rare-changes` and `mean-shifts`.

OMP_NUM_THREADS=1 python benchmarks/photographs.py <sources> --weights <ResNet-18's safetensors>

`sources` is the `real.folder` that holds `faces` and `objects`. A line is printed for each fit,
and then the table. The methods get no count, targets or groups.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from front_ends import FrontEnd, Seen, front_ends

from wscrl.arrays import Adjacency, Floats
from wscrl.config.real import COPIES
from wscrl.config.tasks import PLANTINGS
from wscrl.data.datasets.planting import Recording, plant
from wscrl.data.datasets.recordings import READERS, checked_files
from wscrl.io.store.shards import Arrays
from wscrl.methods.paired.rare_changes import solution as rare_changes
from wscrl.methods.paired.rare_changes.search import Search
from wscrl.methods.unpaired.mean_shifts import solution as mean_shifts
from wscrl.methods.unpaired.mean_shifts.shifts import Shifts
from wscrl.pipeline.stages.real_floors import floors
from wscrl.report.real import CEILING_MARGIN, REFERENCES, rank_scores

SOURCES = "faces", "objects"
TUNING_SEEDS = 100, 101, 102


@dataclass(frozen=True)
class Task:
    """Both splits hold their truth, and each row's number in the recording."""

    name: str
    seed: int
    train: Arrays
    test: Arrays
    graph: Adjacency

    @property
    def seen(self) -> Seen:
        rows = np.stack([self.train[key] for key in ("row", "row_after") if key in self.train])
        environment = self.train.get("environment")
        return Seen(torch.tensor(rows), None if environment is None else torch.tensor(environment))


def tasks_of(source: str, recording: Recording, seeds: list[int]) -> Iterator[Task]:
    names = [name for name, planting in PLANTINGS.items() if planting.source == source]
    for name, seed in product(names, seeds):
        splits, _ = plant(recording, PLANTINGS[name], seed)
        train, test = (splits[key][0] | splits[key][1] for key in ("train", "test"))
        graph = np.eye(len(recording.names), k=1, dtype=bool) & PLANTINGS[name].is_chain
        yield Task(name, seed, train, test, graph)


def references_of(task: Task) -> dict[str, float]:
    # The three channels are equal, so one gives the same scores in a third of the time.
    train, test = (
        {key: array[..., :1] if array.ndim == 4 else array for key, array in split.items()}
        for split in (task.train, task.test)
    )
    return {row["method"]: row["mcc"] for row in floors(train, test, task.graph) if "mcc" in row}


def solve(features: Floats, seen: Seen) -> tuple[Floats, Adjacency]:
    """The unmixing and the graph. Pairs get one search, where `wscrl fit` chooses among three."""
    x = features[seen.rows.numpy()]
    if seen.environment is not None:
        solution = mean_shifts.solve(Shifts.of(x[0], seen.environment.numpy()))
        return solution.variables, solution.edges.graph
    pair = x - x[0].mean(axis=0)
    search = Search(pair, np.random.default_rng(0))
    # Like the fit, it makes up two variables with directions that the search had rejected.
    solution = rare_changes.solve(pair, search.best(max(2, len(search.found))))
    return solution.variables, solution.edges.graph


def fits_of(end: FrontEnd, recording: Recording, tasks: list[Task]) -> Iterator[dict]:
    """Each fit is charged the whole time of the fixed part."""
    started = time.process_time()
    values = end.fixed(torch.from_numpy(recording.x[:, None, :, :, 0]) / 255)
    fixed_seconds = time.process_time() - started
    for task in tasks:
        started = time.process_time()
        features = end.fitted(values, task.seen).double().numpy()
        unmixing, graph = solve(features, task.seen)
        seconds = fixed_seconds + time.process_time() - started
        codes = features[task.test["row"]] @ unmixing
        scores = rank_scores(codes, graph, task.test["z"], task.graph)
        yield {
            "task": task.name,
            "seed": task.seed,
            "mcc": scores["mcc"],
            "count": len(graph),
            "is_counted": len(graph) == len(task.graph),
            "wrong_edges": scores["shd"],
            "seconds": seconds,
        }


def table_of(fits: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Each task's mean MCC over the seeds, and totals over all fits."""
    is_near = fits["mcc"] >= fits["task"].map(references.loc["supervised"]) - CEILING_MARGIN
    fits = fits.assign(is_right=is_near & fits["is_counted"] & (fits["wrong_edges"] == 0))
    totals = {
        "True count": ("is_counted", "sum"),
        "Wrong edges": ("wrong_edges", "sum"),
        f"Right, of {len(fits) // fits['end'].nunique()}": ("is_right", "sum"),
        "CPU seconds": ("seconds", "mean"),
    }
    scores = fits.pivot_table("mcc", "end", "task", sort=False)
    table = scores.join(fits.groupby("end").agg(**totals))
    return pd.concat([table, references.rename(index=REFERENCES)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=TUNING_SEEDS)
    parser.add_argument("--only", nargs="+", help="front ends, by their names in the table")
    arguments = parser.parse_args()
    ends = front_ends(arguments.weights)
    if unknown := set(arguments.only or ()) - set(ends):
        parser.error(f"--only: {sorted(unknown)} are not among {[*ends]}. Some need --weights.")
    ends = {name: ends[name] for name in arguments.only or ends}
    fits, references = [], {}
    for source in SOURCES:
        recording = READERS[source](checked_files(COPIES[source], arguments.sources))
        tasks = [*tasks_of(source, recording, arguments.seeds)]
        # The floors cost more than most fits, so only the first seed gets them.
        references |= {task.name: references_of(task) for task in tasks[:: len(arguments.seeds)]}
        for name, end in ends.items():
            for fit in fits_of(end, recording, tasks):
                print(
                    f"{name}, {fit['task']}, seed {fit['seed']}: MCC {fit['mcc']:.2f}, "
                    f"{fit['count']} variables, {fit['wrong_edges']} wrong edges",
                    flush=True,
                )
                fits.append(fit | {"end": name})
    table = table_of(pd.DataFrame(fits), pd.DataFrame(references))
    formats = ["", *[".2f"] * len(references), ".0f", ".0f", ".0f", ".1f"]
    print(table.astype(object).where(table.notna(), None).to_markdown(floatfmt=formats))


if __name__ == "__main__":
    main()
