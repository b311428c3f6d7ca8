"""Networks and optimisers as the structures of networks.h, which point into their tensors."""

from collections.abc import Sequence
from ctypes import POINTER, Array, Structure, c_double, c_long, c_void_p, pointer

import torch
from torch import Tensor, nn

from wscrl.nn.adam import FlatAdam
from wscrl.nn.mlp import StackedMlp

# A pass keeps 256 bytes of each unit several times over on the stack, which may have only 8 MB.
MOST_UNITS = 1500
# A weight's gradient is written in whole vectors, of at most this many numbers.
WIDEST_VECTOR = 16


class Layer(Structure):
    _fields_ = (
        ("inputs", c_long),
        ("outputs", c_long),
        ("input_stride", c_long),
        ("output_stride", c_long),
        ("weight", c_void_p),
        ("weight_gradient", c_void_p),
        ("bias", c_void_p),
        ("bias_gradient", c_void_p),
        ("spacing", c_long),
    )


class Network(Structure):
    _fields_ = (
        ("depth", c_long),
        ("layers", POINTER(Layer)),
        ("skip", POINTER(Layer)),
        ("uses_silu", c_long),
        ("units", c_long),
    )


class Adam(Structure):
    _fields_ = (
        ("size", c_long),
        ("values", c_void_p),
        ("gradient", c_void_p),
        ("first_moment", c_void_p),
        ("second_moment", c_void_p),
        ("steps", c_void_p),
        ("second_moment_decay", c_double),
    )


def is_plain(tensor: object) -> bool:
    """Whether a kernel can read it."""
    return isinstance(tensor, Tensor) and tensor.is_cpu and tensor.dtype == torch.float32


class Parameters:
    """An optimiser's parameters, and a gradient of the same layout that kernels add to."""

    def __init__(self, optimizer: FlatAdam) -> None:
        self.optimizer = optimizer
        self.gradient = torch.zeros(len(optimizer.values) + WIDEST_VECTOR)[:-WIDEST_VECTOR]

    def adam(self) -> Adam:
        optimizer = self.optimizer
        return Adam(
            size=len(optimizer.values),
            values=optimizer.values.data_ptr(),
            gradient=self.gradient.data_ptr(),
            first_moment=optimizer.first_moment.data_ptr(),
            second_moment=optimizer.second_moment.data_ptr(),
            steps=optimizer.steps.data_ptr(),
            second_moment_decay=optimizer.second_moment_decay,
        )

    def gradient_of(self, view: Tensor) -> int:
        """The address of the gradient of a parameter, or of a part of one."""
        offset = view.data_ptr() - self.optimizer.values.data_ptr()
        if not 0 <= offset < self.gradient.nbytes:
            raise ValueError("The optimiser does not hold this parameter.")
        return self.gradient.data_ptr() + offset

    def sequential(self, net: nn.Sequential, skip: Tensor | None) -> Network:
        """One that `mlp` made, beside a linear path (inputs, first outputs)."""
        linear = [layer for layer in net if isinstance(layer, nn.Linear)]
        layers = [self._layer(layer.weight.T, layer.bias) for layer in linear]
        return self._network(layers, net[1], skip)

    def stacked(self, nets: StackedMlp, skips: Tensor | None = None) -> Array[Network]:
        """Each member, whose first output may have a column of `skips` as its linear path."""
        members = []
        for member in range(len(nets.weights[0])):
            tensors = zip(nets.weights, nets.biases, strict=True)
            layers = [self._layer(weight[member], bias[member]) for weight, bias in tensors]
            skip = None if skips is None else skips[:, member : member + 1]
            members.append(self._network(layers, nets.activation, skip))
        return (Network * len(members))(*members)

    def _network(
        self, layers: Sequence[Layer], activation: nn.Module, skip: Tensor | None
    ) -> Network:
        path = None
        if skip is not None:
            # A solution function's inputs are each followed by their triangles, which it skips.
            path = pointer(self._layer(skip, None, spacing=layers[0].inputs // len(skip)))
        return Network(
            depth=len(layers),
            layers=(Layer * len(layers))(*layers),
            skip=path,
            uses_silu=isinstance(activation, nn.SiLU),
            units=layers[0].inputs + sum(layer.outputs for layer in layers),
        )

    def _layer(self, weight: Tensor, bias: Tensor | None, spacing: int = 1) -> Layer:
        """`weight` has the shape (inputs, outputs)."""
        layer = Layer(*weight.shape, *weight.stride(), weight.data_ptr(), self.gradient_of(weight))
        layer.spacing = spacing
        if bias is not None:
            layer.bias = bias.data_ptr()
            layer.bias_gradient = self.gradient_of(bias)
        return layer
