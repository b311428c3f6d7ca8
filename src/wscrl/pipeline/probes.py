"""Time a few steps of each kind of work, at its true size, on made-up data."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from wscrl.config.evaluation import Discovery, EncoSpec
from wscrl.config.methods import Search, TrainedSpec, VaeSpec
from wscrl.config.scenes import CircuitSpec
from wscrl.config.sortability import Study
from wscrl.data.images import compose
from wscrl.data.kinds import Images, Observations
from wscrl.evaluation.finders import dcdi, explicit
from wscrl.evaluation.finders.enco import Enco
from wscrl.evaluation.metrics.dci import dci
from wscrl.methods.base import Sizes, TrainedMethod, build_method
from wscrl.methods.embedding import POINTS, landmark_isomap
from wscrl.nn.adam import FlatAdam
from wscrl.pipeline.costs import Workload
from wscrl.sorting.studies import rows_of
from wscrl.training.steps import Stepper
from wscrl.training.trainer import HISTORY_POINTS, validation_samples

ENOUGH_SECONDS = 0.05
# On a CPU, the time of a batch of images is proportional to its size.
CPU_BATCH_PIXELS = 2**14
ROWS = 500


@dataclass(frozen=True)
class ModelCost:
    """Seconds of the whole training and of encoding one observation, and the weights' bytes."""

    training: float
    encoding: float
    size: int


def seconds_of(work: Callable[[], object], device: torch.device | None = None) -> float:
    """The mean of a few runs. A run that is slow enough needs no warming up."""

    def once() -> float:
        started = time.perf_counter()
        work()
        if device and device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    on_gpu = device is not None and device.type == "cuda"
    if (first := once()) > 1 and not on_gpu:
        return first
    if on_gpu:
        once()  # Captures the CUDA graph.
    times = [once()]
    while sum(times) < ENOUGH_SECONDS:
        times.append(once())
    return sum(times) / len(times)


@cache
def model_cost(work: Workload, device: torch.device) -> ModelCost:
    spec, x = work.spec, made_up(work, device)
    embeds = isinstance(spec, VaeSpec) and spec.isomap_start
    sizes = Sizes(work.features, work.variables, work.resolution)
    method = build_method(work.method, spec, sizes, seed=0).to(device)
    size = sum(tensor.nbytes for tensor in method.state_dict().values())
    batch = x.index_select(0, torch.arange(2 if work.resolution else ROWS, device=device))
    with torch.no_grad():
        encoding = seconds_of(lambda: method.represent(batch), device) / len(batch)
    if not (isinstance(method, TrainedMethod) and isinstance(spec, TrainedSpec)):
        return ModelCost(0, encoding, size)
    seconds = embedding_seconds(min(POINTS, work.pairs.train), work.variables) if embeds else 0
    seconds += stepping_seconds(method, spec, x, device)
    whole = replace(x, rows=torch.arange(work.pairs.validation)) if isinstance(x, Images) else x
    watched, judged = validation_samples(spec, (whole, whole))
    validated = HISTORY_POINTS * len(watched[0])
    validated += len(judged[0]) if work.resolution else work.pairs.validation
    generator = torch.Generator(device)
    with torch.no_grad():
        one_batch = seconds_of(lambda: method.validation_loss(batch, batch, generator), device)
    return ModelCost(seconds + validated * one_batch / len(batch), encoding, size)


def stepping_seconds(
    method: TrainedMethod, spec: TrainedSpec, x: Observations, device: torch.device
) -> float:
    pairs = spec.batch_size // spec.accumulate
    if isinstance(x, Images) and device.type == "cpu":
        pairs = min(pairs, -(-CPU_BATCH_PIXELS // x.resolution**2))
    part = spec.model_copy(update={"batch_size": pairs, "accumulate": 1})
    generator, seconds = torch.Generator(device), 0.0
    for phase in (phase for phase in method.phases if phase.stop > phase.start):
        with torch.no_grad():
            method.enter_phase(phase, (x[:2], x[:2]), generator)
        optimizer = FlatAdam(p for p in method.parameters() if p.requires_grad)
        stepper = Stepper(method, part, (x, x), optimizer, generator)
        step = seconds_of(partial(stepper.take, phase.stop - 1, 0.0), device)
        seconds += (phase.stop - phase.start) * step * spec.batch_size / pairs
    return seconds


def made_up(work: Workload, device: torch.device) -> Observations:
    if not work.resolution:
        return torch.randn(ROWS, work.features, device=device)
    return made_up_images(work.resolution, device)


def made_up_images(resolution: int, device: torch.device) -> Images:
    basis = torch.rand(2, 4, resolution, resolution, 3, device=device)
    controls, scene = torch.rand(ROWS, 4, device=device), CircuitSpec(resolution=16)

    def load(rows: Tensor) -> Tensor:
        return compose(scene, basis, controls[rows])

    return Images(load, torch.arange(ROWS, device=device), resolution)


@cache
def image_seconds(resolution: int, components: int, device: torch.device) -> float:
    """To make one image and project it on so many principal components."""
    images = made_up_images(resolution, device)
    rows = images.rows[: -(-8 * CPU_BATCH_PIXELS // resolution**2)]
    axes = torch.rand(images.shape[1], components, device=device)
    return seconds_of(lambda: images.load(rows) @ axes, device) / len(rows)


@cache
def embedding_seconds(points: int, variables: int) -> float:
    sample = np.random.default_rng(0).random((ROWS * 4, 4))
    return seconds_of(lambda: landmark_isomap(sample, variables)) * points / len(sample)


@cache
def enco_seconds(spec: EncoSpec, variables: int) -> float:
    search = Enco(variables, spec, torch.device("cpu"), seed=0)
    z, intervened = torch.randn(ROWS, variables), torch.zeros(ROWS, variables)
    fitting = spec.model_steps * seconds_of(lambda: search.fit_conditionals(z))
    searching = spec.graph_steps * seconds_of(lambda: search.fit_graph(z, intervened))
    return spec.pretraining_epochs * fitting + spec.epochs * (fitting + searching)


@cache
def tree_seconds(rows: int, binned: bool) -> tuple[float, float]:
    """One factor's boosted trees: a fixed part, and a part for each code."""
    codes = np.random.default_rng(0).random((rows * 5 // 4, 3))
    one, three = (
        seconds_of(partial(dci, codes[:, :k], codes[:, :1], rows, binned=binned)) for k in (1, 3)
    )
    each = max(three - one, 0) / 2
    return max(one - each, 0), each


@cache
def study_cost(study: Study) -> tuple[float, int]:
    """The seconds and the rows of one random model."""
    rows = len(list(rows_of(study, seed=0, graph=0)))
    return seconds_of(lambda: [list(rows_of(study, 0, graph)) for graph in range(3)]) / 3, rows


@cache
def finder_seconds(settings: Discovery, variables: int, steps: int = 20) -> float:
    """DCDI and ELCM's searches, of those that are asked for. GIES takes next to no time."""
    z, target = torch.randn(ROWS, variables), torch.ones(ROWS, dtype=torch.long)
    short = settings.search.model_copy(update={"steps": steps})
    searches = (name for name in get_args(Search) if name in settings.finders)
    seconds = sum(
        seconds_of(partial(explicit.find_graph, z, z, name, short, 0)) for name in searches
    )
    seconds *= settings.search.steps / steps
    if "dcdi" in settings.finders:
        one_round = settings.dcdi.model_copy(update={"rounds": 1, "steps": steps})
        scale = settings.dcdi.rounds * settings.dcdi.steps / steps
        seconds += scale * seconds_of(partial(dcdi.find_graph, z, z, target, one_round, 0))
    return seconds
