"""The slot attention baseline (D.1), after Locatello et al. (2020)."""

import torch
from torch import Tensor, nn

from wscrl.config.methods import SlotSpec
from wscrl.data.kinds import Observations, sample_of
from wscrl.methods.base import Phase, Sizes, TrainedMethod
from wscrl.nn.conv import as_planes, as_rows
from wscrl.nn.device import Convolutions
from wscrl.nn.mlp import mlp
from wscrl.nn.whitening import Centring

# The decoder starts from a grid this many times smaller than the image.
UPSAMPLING = 4


class Positions(nn.Module):
    """Adds a learned code of the coordinates to each cell of a square grid."""

    grid: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        cells = torch.cartesian_prod(*[torch.linspace(-1, 1, size)] * 2)
        # Waves as well as the coordinates themselves, or small networks paint only blurs.
        waves = torch.cat([frequency * torch.pi * cells for frequency in (1, 2)], dim=1)
        self.grid = nn.Buffer(torch.cat([cells, waves.sin(), waves.cos()], 1), persistent=False)
        self.linear = nn.Linear(self.grid.shape[1], width)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, cells or 1, width) to (batch, cells, width)."""
        return features + self.linear(self.grid)


class SlotAttention(nn.Module):
    """Slots compete for the cells. Each starts from a learned vector, not a random one."""

    def __init__(self, slots: int, spec: SlotSpec) -> None:
        super().__init__()
        self.iterations = spec.iterations
        self.initial_slots = nn.Parameter(torch.randn(slots, spec.slot_size))
        self.keys_and_values = nn.Linear(spec.width, 2 * spec.width, bias=False)
        self.query = nn.Linear(spec.slot_size, spec.width, bias=False)
        self.update = nn.GRUCell(spec.width, spec.slot_size)
        self.refine = mlp([spec.slot_size, spec.width, spec.slot_size], "silu")
        self.input_norm = nn.LayerNorm(spec.width)
        self.query_norm, self.refine_norm = (nn.LayerNorm(spec.slot_size) for _ in range(2))

    def forward(self, cells: Tensor) -> Tensor:
        """(batch, cells, width) to (batch, slots, slot size)."""
        keys, values = self.keys_and_values(self.input_norm(cells)).chunk(2, dim=-1)
        slots = self.initial_slots.expand(len(cells), -1, -1)
        for _ in range(self.iterations):
            logits = self.query(self.query_norm(slots)) @ keys.mT / keys.shape[-1] ** 0.5
            shares = logits.softmax(dim=1) + 1e-8
            read = shares @ values / shares.sum(dim=2, keepdim=True)
            slots = self.update(read.flatten(0, 1), slots.flatten(0, 1)).view(slots.shape)
            slots = slots + self.refine(self.refine_norm(slots))
        return slots


class SlotAutoencoder(TrainedMethod):
    """One slot per causal variable. Each paints a whole image and a mask."""

    def __init__(self, spec: SlotSpec, sizes: Sizes) -> None:
        super().__init__()
        self.spec = spec
        self.centring = Centring(sizes.features)
        self.phases = (Phase(1, 0, spec.steps, restarts=True),)
        width = spec.width
        self.grid_size = spec.resolution // UPSAMPLING
        self.convolutions = Convolutions(
            nn.Conv2d(3, width, 4, stride=2, padding=1),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.SiLU(),
        )
        self.cells = nn.Sequential(
            Positions(spec.resolution // 2, width), nn.LayerNorm(width), mlp([width] * 3, "silu")
        )
        self.attention = SlotAttention(sizes.variables, spec)
        self.broadcast = nn.Sequential(
            nn.Linear(spec.slot_size, width),
            Positions(self.grid_size, width),
            nn.SiLU(),
            mlp([width] * 3, "silu"),
            nn.SiLU(),
        )
        self.painter = Convolutions(
            nn.Conv2d(width, width, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(width, 4 * UPSAMPLING**2, 3, padding=1),
            nn.PixelShuffle(UPSAMPLING),
        )

    def prepare(self, x: Observations) -> None:
        if self.spec.whiten:
            self.centring.fit(sample_of(x))

    def represent(self, x: Tensor) -> Tensor:
        planes = self.convolutions(as_planes(self.centring(x)))
        return self.attention(self.cells(planes.flatten(2).mT))

    def paint(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each slot's colours (batch, slots, pixels, 3) and masks (batch, slots, pixels, 1)."""
        slots = self.represent(x)
        grids = self.broadcast(slots.flatten(0, 1)[:, None]).unflatten(1, (self.grid_size, -1))
        painted = as_rows(self.painter(grids.permute(0, 3, 1, 2))).view(*slots.shape[:2], -1, 4)
        colours = self.centring.undo(painted[..., :3].flatten(2)).unflatten(2, (-1, 3))
        return colours, painted[..., 3:].softmax(dim=1)

    def loss(
        self, x: Tensor, x_after: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        error = self.validation_loss(x, x_after, generator)
        return {"total": error, "reconstruction": error}

    def validation_loss(self, x: Tensor, x_after: Tensor, generator: torch.Generator) -> Tensor:
        """The summed squared error per pair."""
        images = torch.cat([x, x_after])
        colours, masks = self.paint(images)
        return ((colours * masks).sum(dim=1).flatten(1) - images).square().sum() / len(x)
