"""What principal components leave out of an image, estimated from the components."""

import torch
from torch import Tensor, nn

LANDMARKS = 400
RIDGE = 1e-3


class Detail(nn.Module):
    """A kernel regression. It sharpens pictures and has no part in any score."""

    def __init__(self, components: int, features: int) -> None:
        super().__init__()
        self.landmarks = nn.Buffer(torch.zeros(LANDMARKS, components))
        self.weights = nn.Buffer(torch.zeros(LANDMARKS, features))

    def fit(self, codes: Tensor, residuals: Tensor) -> None:
        self.landmarks.copy_(codes[torch.arange(LANDMARKS) % len(codes)])
        kernel = self._kernel(codes).double()
        gram = kernel.T @ kernel + RIDGE * torch.eye(LANDMARKS, device=codes.device)
        self.weights.copy_(torch.linalg.solve(gram, kernel.T).float() @ residuals)

    def forward(self, codes: Tensor) -> Tensor:
        return self._kernel(codes) @ self.weights

    def _kernel(self, codes: Tensor) -> Tensor:
        return (-torch.cdist(codes, self.landmarks).square() / codes.shape[1]).exp()
