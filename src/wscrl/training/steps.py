"""One training step: on a GPU replayed from a CUDA graph, on a CPU fused where that can be."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from wscrl.config.methods import TrainedSpec
from wscrl.data.kinds import Data
from wscrl.errors import check_shape
from wscrl.methods.base import TrainedMethod
from wscrl.native.library import kernel
from wscrl.nn.adam import FlatAdam
from wscrl.nn.device import is_tuned_gpu, mixed_precision, supports_mixing
from wscrl.training.fused import FusedSteps, can_fuse

Gradient = tuple[Tensor, dict[str, Tensor]]
MAX_GRADIENT_NORM = 10.0
WARM_UP_RUNS = 2


class Stepper:
    """Takes the steps of one phase."""

    def __init__(
        self,
        method: TrainedMethod,
        spec: TrainedSpec,
        data: Data,
        optimizer: FlatAdam,
        generator: torch.Generator,
    ) -> None:
        self.method, self.spec, self.data = method, spec, data
        self.optimizer, self.generator = optimizer, generator
        # A small network's step is hundreds of tiny kernels, whose launches are all its time.
        self.replays = isinstance(data.x, Tensor) and is_tuned_gpu(data.x.device)
        self.fused: FusedSteps | None = None
        if not self.replays and can_fuse(method, data) and (library := kernel("ilcm")):
            self.fused = FusedSteps(library, method, data, optimizer, generator, MAX_GRADIENT_NORM)
        self.owners = method.owners()
        self.mixes = supports_mixing(data.x.device)
        self.regime: Hashable = None
        self.replay: Callable[[], Gradient] | None = None

    def take(self, step: int, learning_rate: float) -> dict[str, Tensor]:
        """Returns the terms of the loss, which the next step may overwrite."""
        if self.fused:
            weights = self.fused.method.regime(step)
            if not self.fused.method.regresses(weights):
                return self.fused.take(weights, learning_rate)
        gradient, terms = self._replayed(step) if self.replays else self._gradient(step)
        self.optimizer.step(gradient, learning_rate, MAX_GRADIENT_NORM, self.owners)
        return terms

    def _replayed(self, step: int) -> Gradient:
        """A graph freezes Python's numbers, so it serves only while the schedules stand still."""
        regime = self.method.regime(step)
        if regime is None or regime != self.regime:
            self.regime, self.replay = regime, None
            return self._gradient(step)
        self.replay = self.replay or capture(lambda: self._gradient(step), self.generator)
        return self.replay()

    def _gradient(self, step: int) -> Gradient:
        parts = self.spec.accumulate
        gradient = torch.zeros_like(self.optimizer.values)
        # Loaded whole, so that stored frames are decoded many at a time.
        halves = self.data.batch(self.spec.batch_size, self.generator, step)
        for x, x_after in zip(*(half.chunk(parts) for half in halves), strict=True):
            with mixed_precision(self.mixes):
                terms = self.method.loss(x, x_after, step, self.generator)
            check_shape('The "total" of `loss`', terms.get("total"), (), Tensor)
            gradient.add_(self.optimizer.gradient(terms["total"]), alpha=1 / parts)
        # A live autograd graph would tie the next capture to this step's stream.
        return gradient, {name: term.detach() for name, term in terms.items()}


def capture(compute: Callable[[], Gradient], generator: torch.Generator) -> Callable[[], Gradient]:
    """`compute` as a CUDA graph. Capturing leaves the generator where it was."""
    state, stream = generator.get_state(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_RUNS):
            compute()
    torch.cuda.current_stream().wait_stream(stream)
    generator.set_state(state)
    graph = torch.cuda.CUDAGraph()
    if torch.__version__ < "2.14":  # Later versions register a generator when it is first used.
        graph.register_generator_state(generator)
    with torch.cuda.graph(graph, stream=stream):
        outputs = compute()

    def replay() -> Gradient:
        graph.replay()
        return outputs

    return replay
