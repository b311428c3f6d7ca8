"""From coordinates u, each a function of one variable and its ancestors, to the variables z."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.nn.additive import MAX_KNOTS, expand
from wscrl.nn.mlp import mlp

WARP_PIECES = 10
HIDDEN = 32
LOG_SLOPE_LIMIT = 3.0
NET_BREAKPOINTS = (-3.5, -2.2, -1.3, -0.6, 0.0, 0.6, 1.3, 2.2, 3.5)
# Single pieces learn more slowly than the common slope, since each sees fewer samples.
PIECE_PACE = 0.3
ENDS = (((1, 0), -torch.inf), ((0, 1), torch.inf))


class Triangular(nn.Module):
    """z_i = net_i(warp_i(u_i) - curves_i(z); z), solved along `order`.

    Attributes:
        mixing: Row t is how u moves with u_t under target t. It is undone first.
        bends, slopes: The breakpoints and slopes of each warp, which is piecewise linear and rises.
        knots, weights, intercepts: Of the curves. `weights[i, j]` is z_j's part in z_i.
        nets: Each gives a further warp that depends on z, where `netted` says that it was kept.
            Its last two outputs serve only in fitting.
    """

    def __init__(self, variables: int, networks: bool) -> None:
        super().__init__()
        self.mixing = nn.Buffer(torch.eye(variables))
        self.order = nn.Buffer(torch.arange(variables))
        self.bends = nn.Buffer(torch.zeros(variables, WARP_PIECES - 1))
        self.slopes = nn.Buffer(torch.ones(variables, WARP_PIECES))
        self.knots = nn.Buffer(torch.zeros(variables, MAX_KNOTS))
        self.weights = nn.Buffer(torch.zeros(variables, variables, 1 + MAX_KNOTS))
        self.intercepts = nn.Buffer(torch.zeros(variables))
        self.deviations = nn.Buffer(torch.ones(variables))
        self.netted = nn.Buffer(torch.zeros(variables, dtype=torch.bool))
        self.nets = nn.ModuleList(
            mlp([variables, HIDDEN, HIDDEN, 5 + len(NET_BREAKPOINTS)], "silu")
            for _ in range(variables * networks)
        ).requires_grad_(False)

    def forward(self, u: Tensor) -> Tensor:
        z = torch.zeros_like(u)
        u = u @ self.mixing.inverse()
        for i in self.order.tolist():
            z[:, i] = self.solve(i, u[:, i], z)
        return z

    def solve(self, i: int, u: Tensor, z: Tensor) -> Tensor:
        """Variable i from its coordinate (batch,) and the variables before it."""
        rest = pieces(u, self.bends[i]) @ self.slopes[i] - self.curves(i, z)
        return apply_warp(rest, self.nets[i](self.inputs(i, z)))[0] if self.netted[i] else rest

    def inverse(self, z: Tensor) -> Tensor:
        u = torch.empty_like(z)
        for i, (breakpoints, slopes) in enumerate(zip(self.bends, self.slopes, strict=True)):
            rest = z[:, i]
            if self.netted[i]:
                shift, log_slopes = _shift_and_slopes(self.nets[i](self.inputs(i, z)))
                rest = invert_pieces(rest - shift, z.new_tensor(NET_BREAKPOINTS), log_slopes.exp())
            u[:, i] = invert_pieces(rest + self.curves(i, z), breakpoints, slopes[None])
        return u @ self.mixing

    def curves(self, i: int, z: Tensor) -> Tensor:
        reads = self.reads(i)
        features = expand(z[:, reads], self.knots[reads]).flatten(1)
        return self.intercepts[i] + features @ self.weights[i, reads].ravel()

    def inputs(self, i: int, z: Tensor) -> Tensor:
        return z * (self.reads(i) / self.deviations)

    def reads(self, i: int) -> Tensor:
        return self.weights[i].any(dim=1)


def pieces(values: Tensor, breakpoints: Tensor) -> Tensor:
    """How far each value reaches into each piece, from the first breakpoint: (batch, pieces)."""
    endless = breakpoints.new_full((1,), torch.inf)
    reached = values[:, None].clamp(
        torch.cat([-endless, breakpoints]), torch.cat([breakpoints, endless])
    )
    return reached - torch.cat([breakpoints[:1], breakpoints])


def invert_pieces(values: Tensor, breakpoints: Tensor, slopes: Tensor) -> Tensor:
    """The inverse of `pieces` times slopes, which have the shape (1 or batch, pieces)."""
    heights = slopes @ pieces(breakpoints, breakpoints).T
    lower, upper = (functional.pad(heights, pad, value=end) for pad, end in ENDS)
    reached = values[:, None].clamp(lower, upper) - torch.cat([heights[:, :1], heights], dim=1)
    return breakpoints[0] + (reached / slopes).sum(dim=1)


def apply_warp(rest: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Values under the warps that a net's outputs stand for, and the log slopes there."""
    breakpoints = rest.new_tensor(NET_BREAKPOINTS)
    shift, log_slopes = _shift_and_slopes(outputs)
    piece = torch.bucketize(rest.contiguous(), breakpoints)[:, None]
    warped = shift + (pieces(rest, breakpoints) * log_slopes.exp()).sum(dim=1)
    return warped, log_slopes.gather(1, piece)[:, 0]


def _shift_and_slopes(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Outputs of zero give the identity."""
    log_slopes = outputs[:, 1:2] + PIECE_PACE * outputs[:, 2:-2]
    log_slopes = log_slopes.clamp(-LOG_SLOPE_LIMIT, LOG_SLOPE_LIMIT)
    at_zero = pieces(outputs.new_zeros(1), outputs.new_tensor(NET_BREAKPOINTS))
    return outputs[:, 0] - (at_zero * log_slopes.exp()).sum(dim=1), log_slopes
