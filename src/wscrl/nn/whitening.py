"""A fixed affine map that decorrelates observations."""

import torch
from torch import Tensor, nn

SLOW_PAIRS = 20_000
# Of a standardised float32. Directions that vary less than this hold only rounding errors.
ROUNDING = 1e-6
MIN_GAIN = 0.05


class Whitening(nn.Module):
    """The identity until `fit` is called."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.matrix = nn.Buffer(torch.eye(features))

    def fit(self, x: Tensor) -> None:
        """Give x, shape (samples, features), zero mean and unit covariance."""
        # Variances of deep linear SCMs span too many orders of magnitude for float32.
        x = x.double()
        variances, axes = torch.linalg.eigh(x.T.cov())
        self.mean.copy_(x.mean(dim=0))
        self.matrix.copy_(axes * variances.clamp(min=1e-12 * variances[-1]).rsqrt())

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.matrix

    def undo(self, whitened: Tensor) -> Tensor:
        return whitened @ self.matrix.inverse() + self.mean


class Centring(nn.Module):
    """Whitening's stand-in for pixels: the mean image is removed, and one scale serves all."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.scale = nn.Buffer(torch.ones(()))

    def fit(self, x: Tensor) -> None:
        self.mean.copy_(x.mean(dim=0))
        self.scale.copy_(x.var(dim=0).mean().sqrt())

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale

    def undo(self, centred: Tensor) -> Tensor:
        return centred * self.scale + self.mean


class SlowWhitening(nn.Module):
    """Whitening for pairs. What lasts within a pair comes first, and noise is turned down."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.matrix = nn.Buffer(torch.eye(features))
        self.inverse = nn.Buffer(torch.eye(features))

    def fit(self, pair: Tensor, whiten: bool = True) -> None:
        """From (2, pairs, features). Without `whiten`, features only get a common scale."""
        pair = pair[:, :SLOW_PAIRS].double()
        self.mean.copy_(pair.mean(dim=(0, 1)))
        pair = pair - self.mean
        rows = pair.flatten(0, 1)
        variances = pair.var(dim=(0, 1))
        common_scale = (variances.topk(2).values.mean() + 1e-300).sqrt()
        matrix = torch.eye(len(variances)).to(pair) / common_scale
        if whiten:
            scales = torch.where(variances > 0, variances.rsqrt(), 0)
            shared = (pair[0] * scales).T @ (pair[1] * scales)
            axes = scales[:, None] * torch.linalg.eigh(shared + shared.T).eigenvectors.flip(1)
            # By QR, since a covariance would square the range of a deep SCM's scales.
            ridge = ROUNDING * torch.eye(len(axes)).to(pair)
            root = torch.linalg.qr(torch.cat([rows @ axes / len(rows) ** 0.5, ridge]), mode="r").R
            matrix = torch.linalg.solve_triangular(root, axes, upper=True, left=False)
            matrix *= ((pair[0] @ matrix) * (pair[1] @ matrix)).mean(dim=0).clamp(min=MIN_GAIN)
        self.matrix.copy_(matrix)
        whitened = rows @ matrix
        self.inverse.copy_(
            torch.linalg.pinv(whitened.T @ whitened, hermitian=True) @ whitened.T @ rows
        )

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.matrix

    def undo(self, whitened: Tensor) -> Tensor:
        return whitened @ self.inverse + self.mean


class Pca(nn.Module):
    """Codes have a mean variance of 1."""

    def __init__(self, features: int, components: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.axes = nn.Buffer(torch.zeros(features, components))
        self.scales = nn.Buffer(torch.ones(components))

    def fit(self, x: Tensor, whitening: float) -> None:
        """`whitening` runs from 0, which keeps distances, to 1, which equalises variances."""
        components = len(self.scales)
        self.mean.copy_(x.mean(dim=0))
        with torch.random.fork_rng():
            torch.manual_seed(0)
            _, sizes, axes = torch.svd_lowrank(x - self.mean, q=components + 10, niter=3)
        stds = sizes[:components].clamp(min=1e-6 * float(sizes[0])) / len(x) ** 0.5
        scales = stds**-whitening
        self.axes.copy_(axes[:, :components])
        self.scales.copy_(scales / (scales * stds).square().mean().sqrt())

    def encode(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.axes * self.scales

    def decode(self, codes: Tensor) -> Tensor:
        return (codes / self.scales) @ self.axes.T + self.mean


def standardised(z: Tensor, z_after: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the units of z before interventions, so that no finder can sort by variance."""
    mean = z.mean(dim=0)
    std = z.std(dim=0).clamp(min=1e-12)
    return (z - mean) / std, (z_after - mean) / std
