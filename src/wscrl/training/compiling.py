"""A step's loss and gradient as one compiled function.

`torch.compile` would break its graph at every draw from a generator. So the draws are made
beforehand, in the same order, and passed in.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from wscrl.methods.base import TrainedMethod

Gradient = tuple[Tensor, dict[str, Tensor]]


class _Draws(TorchFunctionMode):
    """Notes every call that takes a generator, and answers it from `given` if that has values."""

    def __init__(self, *given: Tensor) -> None:
        super().__init__()
        self.given = list(given)
        self.calls: list[Callable[[], Tensor]] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        call = partial(function, *args, **(kwargs or {}))
        if "generator" not in call.keywords:
            return call()
        self.calls.append(call)
        return self.given.pop(0) if self.given else call()


class _Loss(nn.Module):
    def __init__(self, method: TrainedMethod, step: int, generator: torch.Generator) -> None:
        super().__init__()
        self.method, self.step, self.generator = method, step, generator

    def forward(self, x: Tensor, x_after: Tensor) -> dict[str, Tensor]:
        return self.method.loss(x, x_after, self.step, self.generator)


def compiled(
    method: TrainedMethod, batch: tuple[Tensor, Tensor], step: int, generator: torch.Generator
) -> Callable[[Tensor, Tensor], Gradient]:
    """For all steps with this one's schedule. It leaves the generator where it was."""
    from torch import _inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    loss, position = _Loss(method, step, generator), generator.get_state()
    state = dict(loss.named_parameters()) | dict(loss.named_buffers())
    with _Draws() as draws:
        names = list(loss(*batch))

    def gradient(x: Tensor, x_after: Tensor, *rest: Tensor) -> list[Tensor]:
        tensors = dict(zip(state, rest, strict=False))
        with _Draws(*rest[len(state) :]):
            terms = torch.func.functional_call(loss, tensors, (x, x_after))
        trained = [tensor for tensor in tensors.values() if tensor.requires_grad]
        parts = torch.autograd.grad(terms["total"], trained, materialize_grads=True)
        return [torch.cat([part.flatten() for part in parts]), *map(Tensor.detach, terms.values())]

    noise = [draw() for draw in draws.calls]
    generator.set_state(position)
    trace = make_fx(gradient, tracing_mode="fake", _allow_non_fake_inputs=True)
    graph = trace(*batch, *state.values(), *noise)
    views = [tensor.detach() for tensor in state.values()]
    with torch.no_grad():
        kernel = _inductor.compile(graph, [*batch, *views, *noise], {"cpp_wrapper": True})

    @torch.no_grad()
    def run(x: Tensor, x_after: Tensor) -> Gradient:
        flat, *terms = kernel(x, x_after, *views, *(draw() for draw in draws.calls))
        return flat, dict(zip(names, terms, strict=True))

    return run
