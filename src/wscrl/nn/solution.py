"""The solution functions z_i = s_i(e_i; e) of Eq. 15, and the order they imply."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import Activation, Mask
from wscrl.nn.gaussian import Gaussian
from wscrl.nn.mlp import StackedMlp

MIN_SCALE = 0.2
INITIAL_SCALE = 10.0
# Under a wrong candidate target the context can reach hundreds, where exp would overflow.
MAX_LOG_GROWTH = 10.0


class SolutionFunctions(nn.Module):
    """s_i(e_i; e) = (e_i - shift_i(e)) / scale_i(e), for all i at once.

    Attributes:
        context: `context[i, j]` is 1 if s_j may read e_i; the diagonal is 0.
    """

    # For the C kernel.
    min_scale, initial_scale, max_log_growth = MIN_SCALE, INITIAL_SCALE, MAX_LOG_GROWTH

    def __init__(
        self,
        variables: int,
        hidden: Sequence[int],
        activation: Activation,
        linear_skip: bool,
        features: int = 0,
    ) -> None:
        super().__init__()
        self.nets = StackedMlp(variables, [variables * (1 + features), *hidden, 2], activation)
        self.features = features
        self.skip = nn.Parameter(torch.zeros(variables, variables)) if linear_skip else None
        self.context = nn.Buffer(1 - torch.eye(variables))

    def conditional(self, e: Tensor, variable: int | None = None) -> Gaussian:
        """p(ẽ_i | e): the standard Gaussian over z̃_i, pulled back through s_i.

        Args:
            e: Shape (batch, n).
            variable: Evaluate only this solution function.

        Returns:
            Shifts and scales of shape (batch, n), or (batch, 1) for one variable.
        """
        members = None if variable is None else slice(variable, variable + 1)
        columns = members or slice(None)
        context = self.context[:, columns]
        shift, log_scale = self.nets(self._inputs(e, context), members).permute(2, 1, 0)
        if self.skip is not None:
            shift = shift + e @ (self.skip[:, columns] * context)
        growth = log_scale.clamp(max=MAX_LOG_GROWTH).exp()
        return Gaussian(shift, MIN_SCALE + (INITIAL_SCALE - MIN_SCALE) * growth)

    def forward(self, e: Tensor) -> Tensor:
        """Causal variables from noise encodings, both (batch, n)."""
        shift, scale = self.conditional(e)
        return (e - shift) / scale

    def inverse(self, z: Tensor) -> Tensor:
        """Noise encodings from causal variables. Exact once an order is fixed."""
        e = torch.zeros_like(z)
        for _ in range(z.shape[1]):  # Each round settles one more level of the graph.
            shift, scale = self.conditional(e)
            e = shift + scale * z
        return e

    def _inputs(self, e: Tensor, context: Tensor) -> Tensor:
        """What each function may read, shape (functions, batch, n * (1 + features))."""
        if not self.features:
            return e * context.T[:, None]
        # Triangles spread evenly over the quantiles, so that narrow bumps are easy to fit.
        peaks = torch.arange(self.features, device=e.device)
        places = (self.features - 1) * torch.special.ndtr(e)[..., None]
        triangles = (1 - (places - peaks).abs()).relu()
        inputs = torch.cat([e[..., None], triangles], dim=-1)
        return (inputs * context.T[:, None, :, None]).flatten(2)

    def restrict_to(self, order: Sequence[int]) -> None:
        """Let each function read only the variables before its own (Eq. 19)."""
        position = torch.tensor(order, device=self.context.device).argsort()
        self.context.mul_(position[:, None] < position[None, :])

    @torch.no_grad()
    def ancestry(self, e: Tensor, generator: torch.Generator, mask: Mask = "shuffle") -> Tensor:
        """How much z_j depends on e_i (Eq. 21), shape (n, n) with a zero diagonal."""
        z = self(e)
        changed = (self(masked(e, i, mask, generator)) for i in range(e.shape[1]))
        scores = [standardised_mse(z, other) for other in changed]
        return torch.stack(scores).fill_diagonal_(0)


def masked(values: Tensor, column: int, mask: Mask, generator: torch.Generator) -> Tensor:
    """A copy of (batch, n) values in which one column is uninformative."""
    changed = values.clone()
    if mask == "median":
        changed[:, column] = values[:, column].median()
    else:
        rows = torch.randperm(len(values), generator=generator, device=values.device)
        changed[:, column] = values[rows, column]
    return changed


def standardised_mse(reference: Tensor, other: Tensor) -> Tensor:
    """Mean squared difference per column, in units of the reference's variance."""
    return (reference - other).square().mean(dim=0) / reference.var(dim=0).clamp(min=1e-12)


def greedy_order(ancestry: Tensor) -> list[int]:
    """Repeatedly place the variable that depends least on those not yet placed."""
    remaining = list(range(len(ancestry)))
    order = []
    while remaining:
        dependence = ancestry[remaining][:, remaining].sum(dim=0)
        order.append(remaining.pop(int(dependence.argmin())))
    return order


class InterventionEncoder(nn.Module):
    """Scores each variable by a + b|Δ| + cΔ², and "no intervention" by 0.

    C.2 has a < 0 and b, c > 0. Were a to pass 0, no pair would count as unchanged any more.

    Args:
        learns_logarithms: Learn the logarithms of their sizes, which lets the few steps of a
            short run change them severalfold. The authors learn (a, b, c) themselves.
    """

    def __init__(
        self, start: tuple[float, float, float], learned: bool, learns_logarithms: bool = True
    ) -> None:
        super().__init__()
        self.learns_logarithms = learns_logarithms
        kind = nn.Parameter if learned else nn.Buffer
        values = torch.tensor(start, dtype=torch.float32)
        if learns_logarithms:
            self.log_coefficients = kind(values.abs().log())
        else:
            self.coefficients = kind(values)

    @property
    def stored(self) -> Tensor:
        return self.log_coefficients if self.learns_logarithms else self.coefficients

    def forward(self, change: Tensor) -> Tensor:
        """Log probabilities (batch, n + 1) from the change (batch, n) of the encoder's mean."""
        minus_a, b, c = self.stored.exp() if self.learns_logarithms else self.stored.abs()
        size = change.abs()
        return functional.pad(size * (b + c * size) - minus_a, (1, 0)).log_softmax(dim=-1)
