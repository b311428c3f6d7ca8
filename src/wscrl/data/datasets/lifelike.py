"""Simulated systems with what real measurements have and exact ones lack: more data for `trust`."""

from itertools import product

import numpy as np
from scipy.signal import lfilter

from wscrl.arrays import Floats, Integers
from wscrl.config.tasks import AwkwardFamily, AwkwardTask, Planting
from wscrl.data.datasets.environments import Task
from wscrl.data.datasets.planting import Recording, plant
from wscrl.io.store.shards import Stored

SENSORS = 40
# Each pair of numbers is a range that a system draws from.
VARIABLES = (2, 4)
LEVELS = (3, 5)
POSES = 12  # The levels of a variable that moves the sensors along a curve.
BUMP_WIDTH = 0.25  # Of a sensor's response to it, as a share of its range.
MEASURED_ROWS = 1200  # From which pairs and environments are drawn, so that rows repeat.
SUBJECTS = 12

# Sizes, beside the strongest variable's.
FAINTEST = 0.2
OWN_TRACE = 0.5  # Of each level, beside its variable's steady trend.
INTERACTION = 0.1  # By which one variable scales another's trace.
RUN_OFFSET = 0.03  # Of each setting, which was measured in one run.
NOISE = 0.05

# Of `drift`, whose runs follow each other.
RUN_ROWS = 1500
PERSISTENCE = 0.8  # Of each variable's noise, from one row to the next.
DRIFTS = 2  # Random walks that the sensors share. Within one run, each goes as far as a variable.
WEIGHTS = (0.6, 0.9)
SHIFTS = (1.5, 2.0)


def stored(spec: AwkwardTask) -> Stored:
    rng = np.random.default_rng([spec.seed, spec.draw, *spec.family.encode()])
    if spec.family == "drift":
        return drifting_runs(rng).stored()
    planting = Planting(
        source=spec.family, data_kind=spec.data_kind, is_chain=spec.draw % 2 == 1, draw=spec.draw
    )
    return plant(recording(spec.family, rng), planting, spec.seed)


def recording(family: AwkwardFamily, rng: np.random.Generator) -> Recording:
    """Every combination of the variables' levels, measured several times."""
    n = int(rng.integers(*VARIABLES, endpoint=True))
    counts = rng.integers(*LEVELS, n, endpoint=True)
    if family == "curves":
        counts = np.r_[POSES, counts[:2]][:n]
    subjects = SUBJECTS if family == "subjects" else 1
    settings = np.array([*product(*map(range, counts))])
    replicates = max(3, MEASURED_ROWS // (subjects * len(settings)))
    subject, run, replicate = np.indices((subjects, len(settings), replicates)).reshape(3, -1)
    levels = settings[run]
    strengths = rng.permutation(np.geomspace(1, FAINTEST, len(counts)))
    traces = [
        strength * _traces(count, rng)[column]
        for count, strength, column in zip(counts, strengths, levels.T, strict=True)
    ]
    z = (levels - levels.mean(axis=0)) / levels.std(axis=0)
    x = (np.array(traces) * (1 + INTERACTION * np.roll(z.T, 1, axis=0)[..., None])).sum(axis=0)
    x += RUN_OFFSET * rng.standard_normal((len(settings), SENSORS))[run]
    x += rng.standard_normal((subjects, 3))[subject] @ rng.standard_normal((3, SENSORS)) / 3**0.5
    x += NOISE * rng.standard_normal(x.shape)
    names = [f"z{i}" for i in range(len(counts))]
    return Recording(_in_units(x, rng), names, z, levels, subject, replicate % 3 == 2, subjects > 1)


def _traces(count: int, rng: np.random.Generator) -> Floats:
    """What each level adds to the sensors, shape (levels, sensors)."""
    places = np.linspace(0, 1, count)[:, None]
    traces: Floats
    if count == POSES:
        traces = np.exp(-np.square((places - rng.uniform(-0.2, 1.2, SENSORS)) / BUMP_WIDTH) / 2)
    else:
        traces = places / places.std() * rng.standard_normal(SENSORS)
        traces += OWN_TRACE * rng.standard_normal((count, SENSORS))
    traces -= traces.mean(axis=0)
    return traces / traces.std()


def drifting_runs(rng: np.random.Generator) -> Task:
    """One run for each variable, and a last one, a sham, in which nothing was touched."""
    n = int(rng.integers(*VARIABLES, endpoint=True)) + 1
    adjacency = np.triu(rng.random((n, n)) < 2 / n, k=1)
    weights = adjacency * rng.uniform(*WEIGHTS, (n, n)) * rng.choice([-1, 1], (n, n))
    shifts = rng.uniform(*SHIFTS, n) * rng.choice([-1, 1], n)
    # Runs are made in a random order, and a further one of the reference is scored.
    run: Integers = rng.permutation(n + 3).repeat(RUN_ROWS)
    fresh = rng.standard_normal((len(run), n))
    z = lfilter([np.sqrt(1 - PERSISTENCE**2)], [1, -PERSISTENCE], fresh, axis=0)
    for j in range(n):
        z[:, j] += np.where(run == j + 1, shifts[j], z @ weights[:, j])
    # A walk's variance about its mean is a sixth of that of its whole way.
    walks = rng.standard_normal((len(run), DRIFTS)).cumsum(axis=0) * np.sqrt(6 / RUN_ROWS)
    x = np.c_[z / z.std(axis=0), walks] @ rng.standard_normal((n + DRIFTS, SENSORS))
    x = _in_units(x + 2 * NOISE * rng.standard_normal(x.shape), rng)
    is_test = run == n + 2
    return Task(x[~is_test], run[~is_test], z[~is_test], x[is_test], z[is_test], adjacency)


def _in_units(x: Floats, rng: np.random.Generator) -> Floats:
    offset = rng.uniform(-100, 100, SENSORS)
    return np.multiply(x + offset, 10.0 ** rng.uniform(-3, 3, SENSORS))
