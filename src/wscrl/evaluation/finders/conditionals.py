"""ENCO's conditionals: for each variable, a Gaussian given any subset of the others."""

from ctypes import CDLL, POINTER, Structure, byref, c_float, c_long, c_void_p

import numpy as np
import torch
from torch import Tensor, nn

from wscrl.config.evaluation import EncoSpec
from wscrl.native.library import kernel
from wscrl.native.networks import MOST_UNITS, Adam, Network, Parameters, is_plain
from wscrl.nn.adam import FlatAdam
from wscrl.nn.gaussian import Gaussian
from wscrl.nn.mlp import StackedMlp

LOG_STD_RANGE = (-7.0, 3.0)
ROWS_IN_CACHE = 1536


class Conditionals(nn.Module):
    """In torch, on any device."""

    def __init__(self, variables: int, spec: EncoSpec, device: torch.device) -> None:
        super().__init__()
        widths = [2 * variables, *spec.hidden, 2]
        self.nets = StackedMlp(variables, widths, spec.activation, spec.initialisation).to(device)
        self.optimizer = FlatAdam(self.parameters())

    def forward(self, z: Tensor, graphs: Tensor) -> Tensor:
        """Negative log-likelihoods (..., n) of z (..., n) under graphs (..., n, n)."""
        z, parents = torch.broadcast_tensors(z, graphs.movedim(-1, 0))
        inputs = torch.cat([z * parents, parents], dim=-1).flatten(1, -2)
        mean, log_std = self.nets(inputs).permute(2, 1, 0).reshape(2, *z.shape[1:])
        return -Gaussian(mean, log_std.clamp(*LOG_STD_RANGE).exp()).log_density(z[0])

    def fit(self, z: Tensor, graphs: Tensor, learning_rate: float) -> None:
        """One step on z (batch, n), each row under its own of graphs (batch, n, n)."""
        self.optimizer.minimise(self(z, graphs).mean(), learning_rate)

    def under_each(self, z: Tensor, graphs: Tensor) -> Tensor:
        """The losses of all of z (batch, n) under each graph, shape (graphs, batch, n).

        Sampled graphs share most of their parent sets, and each is computed only once.
        """
        columns = []
        for j in range(z.shape[1]):
            sets, index = np.unique(graphs[:, :, j].cpu().numpy(), axis=0, return_inverse=True)
            parts = torch.from_numpy(sets).to(z).split(max(1, ROWS_IN_CACHE // len(z)))
            columns.append(torch.cat([self._given(z, j, part) for part in parts])[index.ravel()])
        return torch.stack(columns, dim=-1)

    def _given(self, z: Tensor, variable: int, parent_sets: Tensor) -> Tensor:
        values, parents = torch.broadcast_tensors(z, parent_sets[:, None])
        inputs = torch.cat([values * parents, parents], dim=-1).view(1, -1, 2 * z.shape[1])
        outputs = self.nets(inputs, slice(variable, variable + 1))
        mean, log_std = outputs.view(len(parent_sets), len(z), 2).unbind(-1)
        return -Gaussian(mean, log_std.clamp(*LOG_STD_RANGE).exp()).log_density(z[:, variable])


class _Conditionals(Structure):
    _fields_ = (
        ("variables", c_long),
        ("networks", POINTER(Network)),
        ("min_log_std", c_float),
        ("max_log_std", c_float),
        ("adam", Adam),
    )


class FusedConditionals(Conditionals):
    """The same in native/enco.c, on a CPU."""

    def __init__(self, library: CDLL, variables: int, spec: EncoSpec) -> None:
        super().__init__(variables, spec, torch.device("cpu"))
        self.library = library
        self.trained = Parameters(self.optimizer)
        networks = self.trained.stacked(self.nets)
        self.structure = _Conditionals(variables, networks, *LOG_STD_RANGE, self.trained.adam())

    def fit(self, z: Tensor, graphs: Tensor, learning_rate: float) -> None:
        z, graphs = z.contiguous(), graphs.contiguous()
        self.library.fit_conditionals(
            byref(self.structure),
            c_void_p(z.data_ptr()),
            c_void_p(graphs.data_ptr()),
            c_long(len(z)),
            c_float(learning_rate),
        )

    def under_each(self, z: Tensor, graphs: Tensor) -> Tensor:
        z, graphs = z.contiguous(), graphs.contiguous()
        losses = z.new_empty(z.shape[1], len(graphs), len(z))
        self.library.losses_under_each(
            byref(self.structure),
            c_void_p(z.data_ptr()),
            c_long(len(z)),
            c_void_p(graphs.data_ptr()),
            c_long(len(graphs)),
            c_void_p(losses.data_ptr()),
        )
        return losses.permute(1, 2, 0)


def conditionals_for(z: Tensor, spec: EncoSpec) -> Conditionals:
    """The fastest that can read samples like z (samples, n)."""
    variables = z.shape[1]
    is_small = 2 * variables + sum(spec.hidden) <= MOST_UNITS
    if is_small and is_plain(z) and (library := kernel("enco")):
        return FusedConditionals(library, variables, spec)
    return Conditionals(variables, spec, z.device)
