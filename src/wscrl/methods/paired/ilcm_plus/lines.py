"""Under a linear decoder and linear mechanisms, x̃ - x lies on one of n lines. This finds them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

PAIRS_PER_LINE = 300
MIN_PAIRS = 5000  # Are read if there are so many, however few the lines.
ROTATION_ROUNDS = 30
LINE_ROUNDS = 4  # Of k-lines, between two swaps.
MAX_SWAPS = 12
CANDIDATES = 200  # Pairs whose direction a swap tries as a line.
REFINED = 20  # The best of those, which take one step further.
SLACK = 0.005  # Of a squared change: what a line may miss without much blame.
# Of the changes' variance. It keeps the residuals' covariance invertible on exact data.
FLOOR = 1e-8
TINY = 1e-30


@dataclass(frozen=True)
class Lines:
    """The lines, and what reads a change's position along them.

    Attributes:
        directions: Shape (n, features).
        inverse: Shape (features, n). It turns a change on line i into a change of coordinate i.
        evidence_map: Shape (n, n). From a change of the coordinates to each line's evidence.
        linear: What is left off the lines is noise, which does not grow with the change.
    """

    directions: Tensor
    inverse: Tensor
    evidence_map: Tensor
    linear: bool


def find_lines(pair: Tensor, count: int, generator: torch.Generator) -> Lines:
    """From pairs (2, pairs, features) whose first features hold most of the signal."""
    rows = max(MIN_PAIRS, count * PAIRS_PER_LINE)
    changes = (pair[1, :rows] - pair[0, :rows]).double()
    scores = _spikiest(changes[:, :count], generator)
    for _ in range(MAX_SWAPS):
        for _ in range(LINE_ROUNDS):
            directions, residuals, whitener = _fit(changes, scores)
            whitened = changes @ whitener
            axes = functional.normalize(directions @ whitener, dim=1)
            scores = whitened @ axes.T
        if not _swap(whitened, scores, generator):
            break
    weighted = whitener @ (directions @ whitener).T
    gram = directions @ weighted
    return Lines(
        directions,
        weighted @ torch.linalg.pinv(gram, hermitian=True),
        gram / gram.diagonal().sqrt().clamp(min=TINY),
        _is_linear(changes, scores, residuals, whitener),
    )


def _spikiest(changes: Tensor, generator: torch.Generator) -> Tensor:
    """Coordinates in which the changes' directions have the largest fourth moment."""
    # Whitening makes the lines orthogonal, however often and however far each one moves.
    whitened = torch.linalg.qr(changes).Q.float()
    lengths = whitened.norm(dim=1)
    # The second bound is for data in which most pairs have no intervention.
    long = lengths >= torch.maximum(lengths.quantile(0.4), lengths.square().mean().sqrt() / 2)
    units = functional.normalize(whitened[long], dim=1)
    count = whitened.shape[1]
    rotation = torch.randn(count, count, generator=generator, device=whitened.device)
    for _ in range(ROTATION_ROUNDS):
        left, _, right = torch.linalg.svd(rotation)
        orthogonal = left @ right
        along = units @ orthogonal
        # Without most of what evenly spread directions would give, it converges much faster.
        rotation = units.T @ along**3 / len(units) - 2 * orthogonal / (count * (count + 2))
    return (whitened @ orthogonal).double()


def _fit(changes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One round of k-lines. The residuals share a full covariance, so noise tilts no line."""
    chosen = scores.abs().argmax(dim=1)
    sizes = scores.gather(1, chosen[:, None])
    sums = changes.new_zeros(scores.shape[1], changes.shape[1])
    sums.index_add_(0, chosen, sizes * changes)
    weights = sums.new_zeros(len(sums), 1).index_add_(0, chosen, sizes.square())
    directions = sums / weights.clamp(min=TINY)
    residuals = changes - sizes * directions[chosen]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(changes))
    floor = FLOOR * changes.square().mean() + TINY
    return directions, residuals, axes * (variances.clamp(min=0) + floor).rsqrt()


def _swap(whitened: Tensor, scores: Tensor, generator: torch.Generator) -> bool:
    """Move the least useful line to where pairs are worst explained, if that explains more."""
    energy = whitened.square().sum(dim=1, keepdim=True)
    slack = SLACK * (energy + energy.mean()) + TINY

    def fit(along: Tensor) -> Tensor:
        # Logarithms, or a line that is nearly another would seem to explain nothing more.
        return -((energy - along.square()).clamp(min=0) + slack).log()

    best, second = fit(scores).topk(2, dim=1).values.T
    chosen = scores.abs().argmax(dim=1)
    losses = best.new_zeros(scores.shape[1]).index_add_(0, chosen, best - second)
    unexplained = (-best - slack[:, 0].log()).clamp(min=0) ** 2 + TINY
    rows = torch.multinomial(unexplained, CANDIDATES, replacement=True, generator=generator)
    along = whitened @ functional.normalize(whitened[rows], dim=1).T
    gains = (fit(along) - best[:, None]).clamp(min=0).sum(dim=0)
    # A single pair's direction is a rough guess at a line, so one step refines the best few.
    wins = fit(along := along[:, gains.topk(REFINED).indices]) > best[:, None]
    along = whitened @ functional.normalize((wins * along.sign()).T @ whitened, dim=1).T
    gains = (fit(along) - best[:, None]).clamp(min=0).sum(dim=0)
    if gains.max() <= 1.1 * losses.min():
        return False
    scores[:, losses.argmin()] = along[:, gains.argmax()]
    return True


def _is_linear(changes: Tensor, scores: Tensor, residuals: Tensor, whitener: Tensor) -> bool:
    if residuals.square().sum() <= 1e-5 * changes.square().sum():
        return True
    off_line = (residuals @ whitener).square().sum(dim=1)
    shorter, longer = off_line[scores.abs().amax(dim=1).argsort()].chunk(2)
    return bool(longer.mean() <= (1.1 + 3 / len(changes[0])) * shorter.mean())
