"""The units in which finders see the variables."""

from torch import Tensor


def standardised(z: Tensor, z_after: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the units of z before interventions, so that no finder can sort by variance."""
    mean, std = z.mean(dim=0), z.std(dim=0).clamp(min=1e-12)
    return (z - mean) / std, (z_after - mean) / std
