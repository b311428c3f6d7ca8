"""ILCM-plus: the pairs' lines as a start, then networks that keep non-descendants still.

ILCM asks that an intervention move one coordinate, so its encoder must undo the decoder and every
mechanism. Here a target may move any coordinates, with a penalty for each. The cheapest solution
keeps all non-descendants still, and `solving` gets the variables from any such coordinates.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import PlusSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import Phase, Sizes, TrainedMethod
from wscrl.methods.embedding import POINTS, embed
from wscrl.methods.paired.ilcm_plus import losses
from wscrl.methods.paired.ilcm_plus.lines import find_lines
from wscrl.methods.paired.ilcm_plus.networks import Blocks, LatentCurves, Movement, ObservedCurves
from wscrl.methods.paired.ilcm_plus.pair_lines import CHUNK, LEAST_JITTER, PairLines, first_pairs

PHASE_ENDS = (0, 0.25, 0.37, 1)
# Of each cosine cycle. After that, targets may be as uneven as they really are.
BALANCED_SHARE = 0.5
# Of a typical squared change: pairs that move less than this count for little.
SHORT = 0.05
SETTLED_SHARE = 0.95
# In deviations. Further out only interventions reach, and stretching that would pay for ever.
REACH = 4.0
SHAPE_WEIGHT = 3.0
DECODED_SHARE = 4
SOLVING_MULTIPLE = 10


class IlcmPlus(PairLines, TrainedMethod):
    """If the data are linear, it has no phases. Otherwise:

    1. Curves among the observations learn the targets, or the encoder learns Isomap coordinates.
    2. The encoder learns from those targets, and so do curves among its coordinates.
    3. Those curves and the encoder teach each other, unless the lines had the targets right.

    Attributes:
        change_metric: Turns a whitened change into coordinates in which its length is measured.
        nonlinear: Whether the networks are trained and in use.
        settled: Whether the observed curves kept nearly all of the lines' targets.
    """

    validation_chunk = 20_000

    def __init__(self, spec: PlusSpec, sizes: Sizes) -> None:
        super().__init__(spec, sizes, networks=True)
        features = sizes.features
        variables = sizes.variables
        self.spec = spec
        self.encoder = Blocks(features, spec.width, spec.blocks)
        self.decoder = Blocks(features, spec.width, spec.blocks)
        self.observed_curves = ObservedCurves(features, variables, spec.width)
        self.curves = LatentCurves(variables, spec.width)
        self.movement = Movement(variables)
        self.change_metric = nn.Buffer(torch.eye(features))
        self.nonlinear = nn.Buffer(torch.tensor(True))
        self.settled = nn.Buffer(torch.tensor(False))
        ends = pairwise(round(share * spec.steps) for share in PHASE_ENDS)
        self.phases = tuple(Phase(i, *steps, restarts=i < 3) for i, steps in enumerate(ends, 1))
        self.embedded: tuple[Tensor, Tensor] | None = None

    @torch.no_grad()
    def begin(self, pairs: Data, generator: torch.Generator) -> None:
        pair = first_pairs(pairs, self.sizes.variables)
        self.whitening.fit(pair, whiten=self.spec.whiten)
        pair = self.whitening(pair)
        if self.spec.isomap_start:
            self._take_embedding(pair[:, : POINTS // 2], generator)
        elif "lines" not in self.spec.without:
            linear = self.take_lines(pair, generator).linear
            spare = pair.shape[2] - len(self.evidence_map)
            self.change_metric.copy_(functional.pad(self.unmixing, (0, spare)))
            if linear or "networks" in self.spec.without:
                self.nonlinear.fill_(False)
                self.phases = ()
                return
        change = pair[1] - pair[0]
        lengths = (change @ self.change_metric).norm(dim=1)
        self.change_metric.div_(lengths[lengths > 0.1 * lengths.mean()].median() * 2**0.5)
        self.observed_curves.start_from(self.mixing, change)

    def enter_phase(self, phase: Phase, pairs: Data, generator: torch.Generator) -> None:
        if phase.number == 2 and not self.embedded:
            pair = self.whitening(first_pairs(pairs, self.sizes.variables)[:, :CHUNK])
            by_lines = ((pair[1] - pair[0]) @ self.unmixing @ self.evidence_map).abs().argmax(dim=1)
            agrees = by_lines == self.observed_curves(pair).argmax(dim=1)
            moved = self._lengths(pair)[1][:, 0]
            self.settled.copy_((agrees * moved).sum() > SETTLED_SHARE * moved.sum())
        if phase.number == 2:
            self.evidence_map.copy_(torch.eye(len(self.evidence_map)))

    @torch.no_grad()
    def conclude(self, pairs: Data, generator: torch.Generator) -> None:
        if self.nonlinear:
            pair = first_pairs(pairs, self.sizes.variables, SOLVING_MULTIPLE)
            self.solve(pair, self.spec.solution_steps, generator, LEAST_JITTER)
        else:
            super().conclude(pairs, generator)

    def encode(self, x: Tensor) -> Tensor:
        return self._coordinates(self.whitening(x)) if self.nonlinear else super().encode(x)

    def decode(self, u: Tensor) -> Tensor:
        return self.whitening.undo(self.decoder(u @ self.mixing))

    def represent(self, x: Tensor) -> Tensor:
        return self.encode(x)[..., None] if "solving" in self.spec.without else super().represent(x)

    def evidence(self, u: Tensor) -> Tensor:
        follows_curves = self.nonlinear and "curves" not in self.spec.without
        return self.curves(u) if follows_curves else super().evidence(u)

    def loss(
        self, x: Tensor, x_after: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        first, second, third = self.phases
        pair = self.whitening(torch.stack([x, x_after]))
        if step >= first.stop:
            progress = (step - second.start) / (third.stop - second.start)
            terms = self._encoder_terms(pair, step < second.stop, progress < BALANCED_SHARE)
        elif self.embedded:
            terms = self._embedding_terms(*self.embedded, len(x), generator)
        else:
            density = self.observed_curves(pair)
            moved = self._lengths(pair)[1]
            posterior = _target_posterior(density, moved, step < BALANCED_SHARE * first.stop)
            terms = {"curves": -(posterior * density).sum(dim=1).mean() / pair.shape[2]}
        return {"total": torch.stack([*terms.values()]).sum(), **terms}

    def validation_loss(self, x: Tensor, x_after: Tensor, generator: torch.Generator) -> Tensor:
        """The loss at even penalty weights, with the sizes that these pairs show."""
        u = torch.stack([self.encode(x), self.encode(x_after)])
        length, moved = self._lengths(self.whitening(torch.stack([x, x_after])))
        squares = ((u[1] - u[0]) / length).square()
        variances = u[0].var(dim=0)
        target = torch.cat([self.evidence(part).argmax(dim=1) for part in u.split(CHUNK, dim=1)])
        posterior = functional.one_hot(target, u.shape[2]) * moved
        sizes = (posterior.T @ squares + squares.mean(dim=0)) / (posterior.sum(dim=0)[:, None] + 1)
        log_sizes = (sizes + losses.RIDGE * variances).log() / 2
        own = (posterior * (squares + losses.OWN_FLOOR * variances).log()).sum() / 2
        spread = (posterior @ log_sizes).sum()
        return (spread - u.shape[2] * own) / posterior.sum() + losses.redundancy(u[0])

    def _encoder_terms(self, pair: Tensor, taught: bool, balancing: bool) -> dict[str, Tensor]:
        u = self._coordinates(pair)
        length, moved = self._lengths(pair)
        bounded = u.clamp(-REACH, REACH)
        squares = ((bounded[1] - bounded[0]) / length).square()
        rows = bounded.flatten(0, 1)
        density = self.curves(u.detach())
        with torch.no_grad():
            if "curves" in self.spec.without:
                guide = squares.log() * len(self.evidence_map)
            elif (taught or self.settled) and not self.embedded:
                guide = self.observed_curves(pair)
            else:
                guide = density
            posterior = _target_posterior(guide.clamp(min=-1e6), moved, balancing)
            log_sizes = self.movement.log_sizes()
            uneven = not taught and "prices" not in self.spec.without
            weights = losses.penalty_weights(log_sizes, self.spec.extra_price * uneven)
        return {
            "curves": -(posterior * density).sum(dim=1).mean(),
            "sizes": self.movement.misfit(squares.detach(), posterior),
            "stillness": losses.invariance_loss(
                squares, posterior, rows.var(dim=0), log_sizes, weights
            ),
            "redundancy": losses.redundancy(rows),
            "shape": SHAPE_WEIGHT * losses.non_gaussianity(u[0]),
            "reconstruction": self._reconstruction(pair, u.detach()),
        }

    def _embedding_terms(
        self, points: Tensor, coordinates: Tensor, batch: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        rows = torch.randint(points.shape[1], (batch,), generator=generator, device=points.device)
        pair, u = points[:, rows], coordinates[:, rows]
        return {
            "embedding": (self._coordinates(pair) - u).square().mean(dim=(0, 1)).log().sum(),
            "reconstruction": self._reconstruction(pair, u),
        }

    def _reconstruction(self, pair: Tensor, u: Tensor) -> Tensor:
        """It trains the decoder alone, which only pictures and counterfactuals need."""
        count = -(-pair.shape[1] // DECODED_SHARE)
        decoded = self.decoder(u[:, :count] @ self.mixing)
        return ((decoded - pair[:, :count]).square().mean() + losses.RIDGE).log() / 2

    def _take_embedding(self, pair: Tensor, generator: torch.Generator) -> None:
        points = pair.flatten(0, 1)
        variables = self.sizes.variables
        coordinates = embed(points, variables).unflatten(0, (2, -1))
        coordinates = coordinates @ find_lines(coordinates, variables, generator).inverse.to(pair)
        coordinates /= coordinates.std(dim=(0, 1)).clamp(min=1e-30)
        self.embedded = pair, coordinates
        self.mixing.copy_(coordinates.flatten(0, 1).pinverse() @ points)
        self.unmixing.copy_(self.mixing.pinverse())

    def _coordinates(self, whitened: Tensor) -> Tensor:
        return self.encoder(whitened) @ self.unmixing

    def _lengths(self, pair: Tensor) -> tuple[Tensor, Tensor]:
        """What to divide each change by, and from 0 to 1 how much it moved; both (batch, 1)."""
        squares = ((pair[1] - pair[0]) @ self.change_metric).square().sum(dim=1, keepdim=True)
        return (squares + SHORT).sqrt(), squares / (squares + SHORT)


def _target_posterior(log_density: Tensor, moved: Tensor, balancing: bool) -> Tensor:
    log_posterior = log_density.detach().log_softmax(dim=1)
    return (
        moved * (losses.balance_targets(log_posterior, moved) if balancing else log_posterior).exp()
    )
