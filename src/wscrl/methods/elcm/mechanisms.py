"""Neural causal mechanisms, and the weakly supervised prior of an explicit SCM (E.1).

A leading axis runs over candidate SCMs, each with mechanisms of its own.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import Activation
from wscrl.migrations.weights import add_intervened_gaussians
from wscrl.nn.gaussian import Gaussian, standard_log_density
from wscrl.nn.mlp import StackedMlp

LOG_SCALE_RANGE = (-5.0, 3.0)
# Of a standard Gaussian.
MEAN_SIZE = math.sqrt(2 / math.pi)


class Mechanisms(nn.Module):
    """z_j = shift_j(parents) + scale_j(parents) ε_j. They start as the identity.

    Args:
        gated: The graph is learned by gradient. Then an even function of each parent is an input
            too: without it, a missing edge with a U-shaped effect would get no gradient at all.
        learn_after: Learn each variable's Gaussian after an intervention, instead of N(0, 1).

    Attributes:
        after: The means and log deviations of those Gaussians, shape (candidates, 2, n).
    """

    def __init__(
        self,
        candidates: int,
        variables: int,
        hidden: Sequence[int],
        activation: Activation,
        gated: bool = False,
        learn_after: bool = False,
    ) -> None:
        super().__init__()
        self.gated = gated
        self.nets = StackedMlp(
            candidates * variables, [(2 + gated) * variables, *hidden, 2], activation
        )
        after = torch.zeros(candidates, 2, variables)
        self.after = nn.Parameter(after) if learn_after else nn.Buffer(after, persistent=False)
        if learn_after:
            self.register_load_state_dict_pre_hook(add_intervened_gaussians)

    def forward(self, z: Tensor, graphs: Tensor) -> Gaussian:
        """p(z_j | parents) of z (candidates, batch, n), under (candidates, batch or 1, n, n)."""
        values, parents = torch.broadcast_tensors(z[:, None], graphs.permute(0, 3, 1, 2))
        # The flags tell an absent parent from a zero. A slope between 0 and 1 would mean nothing.
        inputs = [values * parents, parents.detach()]
        if self.gated:
            inputs.append((values.abs() - MEAN_SIZE) * 2 * parents)
        outputs = self.nets(torch.cat(inputs, dim=-1).flatten(0, 1))
        shift, log_scale = outputs.unflatten(0, values.shape[:2]).permute(3, 0, 2, 1)
        return Gaussian(shift, log_scale.clamp(*LOG_SCALE_RANGE).exp())

    def solve(self, noise: Tensor, graphs: Tensor) -> tuple[Tensor, Tensor]:
        """The causal variables and their mechanisms' scales. The graphs must be acyclic."""
        z = noise
        for _ in range(noise.shape[-1]):  # Each round settles one more level.
            shift, scale = self(z, graphs)
            z = shift + scale * noise
        return z, scale

    def log_density_after(self, z: Tensor) -> Tensor:
        """Of each of z (candidates, batch, n), had it been the target."""
        mean, log_std = self.after.split(1, dim=1)
        return Gaussian(mean, log_std.exp()).log_density(z)

    def take(self, rivals: "Mechanisms", candidate: int) -> None:
        """Become one of another's candidates."""
        for own, theirs in zip(self.parameters(), rivals.parameters(), strict=True):
            own.copy_(theirs.unflatten(0, (-1, len(own)))[candidate])


def pair_log_density(
    mechanisms: Mechanisms, pair: Tensor, graphs: Tensor, noise_std: float
) -> Tensor:
    """log p(z, z̃, I) for every target I, shape (candidates, batch, n + 1).

    An SCM keeps the noise of all but the target exactly. So that a density exists, and a
    gradient, that noise may drift by a Gaussian of deviation `noise_std`.

    Args:
        pair: z and z̃, shape (candidates or 1, 2, batch, n).
        graphs: Shape (candidates, batch or 1, n, n).
    """
    both = graphs if graphs.shape[1] == 1 else graphs.repeat(1, 2, 1, 1)
    shift, scale = (part.unflatten(1, (2, -1)) for part in mechanisms(pair.flatten(1, 2), both))
    log_scale = scale.log()
    new = mechanisms.log_density_after(pair[:, 1]) + log_scale[:, 1]
    return _by_target((pair - shift) / scale, new, noise_std) - log_scale.sum(dim=(1, 3))[..., None]


def noise_log_density(
    mechanisms: Mechanisms, noise: Tensor, graphs: Tensor, noise_std: float
) -> Tensor:
    """The same prior, as a density of the noise (1, 2, batch, n) that z and z̃ are solved from."""
    z_after, scale = mechanisms.solve(noise[:, 1], graphs)
    return _by_target(noise, mechanisms.log_density_after(z_after) + scale.log(), noise_std)


def _by_target(noise: Tensor, new: Tensor, noise_std: float) -> Tensor:
    """`new` is the log density of each variable's noise after an intervention on it."""
    before, after = noise.unbind(1)
    kept = standard_log_density((after - before) / noise_std) - math.log(noise_std)
    gain = functional.pad(new - kept, (1, 0))
    unchanged = (standard_log_density(before) + kept).sum(dim=-1, keepdim=True)
    return unchanged + gain - math.log(gain.shape[-1])
