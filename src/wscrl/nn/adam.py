"""Adam on one flat tensor.

For small networks the per-tensor bookkeeping of `torch.optim.Adam` costs more than its
arithmetic, and constructing it imports the compiler stack, which doubles a job's start-up.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam


def cosine_rate(peak: float, step: int, steps: int) -> float:
    return peak * (1 + math.cos(math.pi * step / steps)) / 2


class FlatAdam:
    """Takes over the parameters' storage: each becomes a view of one vector."""

    def __init__(self, parameters: Iterable[Tensor], second_moment_decay: float = 0.999) -> None:
        self.parameters = list(parameters)
        self.second_moment_decay = second_moment_decay
        self.values = parameters_to_vector(self.parameters).detach()
        vector_to_parameters(self.values, self.parameters)
        self.first_moment = torch.zeros_like(self.values)
        self.second_moment = torch.zeros_like(self.values)
        self.steps = torch.zeros((), device=self.values.device)

    def state(self) -> dict[str, Tensor]:
        """The live tensors that it keeps beside the parameters."""
        return {"first": self.first_moment, "second": self.second_moment, "steps": self.steps}

    def minimise(self, loss: Tensor, learning_rate: float, max_norm: float | None = None) -> None:
        """One step down the loss, with the gradient's norm clipped at `max_norm`."""
        self.step(self.gradient(loss), learning_rate, max_norm)

    def gradient(self, loss: Tensor) -> Tensor:
        """Of all parameters in their order, flat."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        return torch.cat([part.reshape(-1) for part in gradients])

    def step(
        self,
        gradient: Tensor,
        learning_rate: float,
        max_norm: float | None = None,
        owners: Tensor | None = None,
    ) -> None:
        """One step down a flat gradient. Entries with different `owners` are clipped apart."""
        if max_norm is not None and owners is not None:
            norms = torch.zeros_like(gradient).index_add_(0, owners, gradient.square()).sqrt()
            gradient *= (max_norm / norms).clamp(max=1.0).index_select(0, owners)
        elif max_norm is not None:
            gradient *= (max_norm / gradient.norm()).clamp(max=1.0)
        adam(
            [self.values],
            [gradient.reshape(-1)],
            [self.first_moment],
            [self.second_moment],
            [],
            [self.steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=self.second_moment_decay,
            lr=learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
