"""The intervention encoder q(I | x, x̃) of C.2."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class InterventionEncoder(nn.Module):
    """Scores each variable by a + b|Δ| + cΔ², and "no intervention" by 0."""

    def __init__(self, start: tuple[float, float, float], learned: bool) -> None:
        super().__init__()
        # Logarithms of (-a, b, c), which keeps a < 0 and b, c > 0.
        logarithms = torch.tensor(start, dtype=torch.float32).abs().log()
        self.log_coefficients = nn.Parameter(logarithms) if learned else nn.Buffer(logarithms)

    def forward(self, change: Tensor) -> Tensor:
        """Log probabilities (batch, n + 1) from the change (batch, n) of the encoder's mean."""
        minus_a, b, c = self.log_coefficients.exp()
        size = change.abs()
        return functional.pad(size * (b + c * size) - minus_a, (1, 0)).log_softmax(dim=-1)
