"""Pair shifts: `pair-lines` made robust, with nonlinear coordinates where asked, in closed form."""

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn

from wscrl.arrays import Floats
from wscrl.config.methods import ShiftsSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import Method, Sizes
from wscrl.methods.paired.ilcm_plus.lines import find_lines
from wscrl.methods.paired.ilcm_plus.pair_lines import LEAST_JITTER, Jitter, first_pairs
from wscrl.methods.paired.ilcm_plus.solving import fit_triangular
from wscrl.methods.paired.ilcm_plus.triangular import Triangular
from wscrl.methods.paired.shifts.discrete import discrete_directions, relabel_targets
from wscrl.methods.paired.shifts.signal import chart_of, signal_of
from wscrl.methods.paired.shifts.straightening import fit_coordinates
from wscrl.methods.paired.shifts.trimming import fit_robust_lines, likeliest
from wscrl.nn.random_features import RandomFeatures, as_array, random_hinges

CYCLES = 3  # Of finding lines and straightening the coordinates.
CLEAR = 4.0  # In deviations of a change that is only noise.
QUARTILE = 1.15  # Three quarters of a standard Gaussian's sizes are under it.
HINGES = (-2.0, 0.0, 2.0)  # At each feature's mean, and one deviation to either side.
MAX_CONDITION = 100  # Beyond it, the discrete directions are too alike to be coordinates.


class PairShifts(Method):
    """Observations → coordinates u → causal variables z.

    Attributes:
        evidence_map: Turns a change of u into the evidence for each target.
        clear: The change of each variable that neither noise nor a later target explains.
    """

    def __init__(self, spec: ShiftsSpec, sizes: Sizes) -> None:
        super().__init__()
        features = sizes.features
        variables = sizes.variables
        self.spec = spec
        self.sizes = sizes
        self.encoder = RandomFeatures(features, spec.bends, variables)
        self.decoder = RandomFeatures(variables, spec.bends, features)
        self.evidence_map = nn.Buffer(torch.eye(variables))
        self.clear = nn.Buffer(torch.zeros(variables))
        self.jitter = Jitter(variables)
        self.solution = Triangular(variables, networks=False)

    @torch.no_grad()
    def begin(self, pairs: Data, generator: torch.Generator) -> None:
        x = first_pairs(pairs, self.sizes.variables)
        rng = np.random.default_rng(generator.initial_seed())
        self._find_coordinates(x, rng)
        self._solve(x, *self._take_discrete(x, generator), generator)
        self.decoder.regress(self.encoder(x).flatten(0, 1), as_array(x.flatten(0, 1)), rng)

    def represent(self, x: Tensor) -> Tensor:
        return self.solution(self.encoder(x))[..., None]

    def observe(self, z: Tensor) -> Tensor:
        return self.decoder(self.solution.inverse(z))

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        u = self.encoder(torch.stack([x, x_after]))
        return self._earliest(u, self._by_lines(u))

    def _by_lines(self, u: Tensor) -> Tensor:
        evidence = (u[1] - u[0]) @ self.evidence_map
        return torch.where(self.jitter.explains(evidence), 0, evidence.abs().argmax(dim=1) + 1)

    def _earliest(self, u: Tensor, target: Tensor) -> Tensor:
        """An effect can move further than its cause, and then wins among the lines."""
        order = self.solution.order
        change = (self.solution(u[1]) - self.solution(u[0])).abs()
        moved = (change > self.clear)[:, order] | (target[:, None] == order + 1)
        return torch.where(target > 0, order[moved.byte().argmax(dim=1)] + 1, 0)

    def _find_coordinates(self, x: Tensor, rng: np.random.Generator) -> None:
        """Lines in a linear chart; then, in turn, straighter coordinates and their lines."""
        pair = as_array(x)
        n = self.sizes.variables
        n_features = self.spec.bends
        signal = signal_of(pair, least=n)
        axes = signal.axes if signal.axes.shape[1] == n else chart_of(pair, signal, n).axes
        if n_features:
            self._place_hinges(pair[0], axes, rng)
        features = as_array(self.encoder.features(x))
        # Noise that does not last gets no linear weight.
        readable = block_diag(signal.axes, np.eye(n_features))
        ridges = np.r_[np.zeros(signal.axes.shape[1]), np.full(n_features, n_features)]
        weights = np.r_[axes, np.zeros((n_features, n))]
        directions = _first_lines(features @ weights, rng)
        for left in reversed(range(1 + CYCLES * bool(n_features))):
            u = features @ weights
            directions, evidence_map = fit_robust_lines(u[1] - u[0], directions)
            chosen = likeliest((u[1] - u[0]) @ evidence_map)
            unmixing = np.linalg.pinv(directions)
            unmixing /= (u[0] @ unmixing).std(axis=0).clip(min=1e-30)
            if left:
                weights = readable @ fit_coordinates(
                    features @ readable, u @ unmixing, chosen, ridges
                )
                directions = np.eye(n)
        self.encoder.set(weights=weights @ unmixing, shift=-u[0].mean(axis=0) @ unmixing)
        self.evidence_map.copy_(torch.from_numpy(np.linalg.pinv(unmixing) @ evidence_map))
        evidence = (self.encoder(x[1]) - self.encoder(x[0])) @ self.evidence_map
        self.jitter.measure_on_lines(evidence, evidence.abs().argmax(dim=1), self.evidence_map)
        self.jitter.deviations.clamp_(min=LEAST_JITTER * float(evidence.std(dim=0).min()))

    def _place_hinges(self, x: Floats, axes: Floats, rng: np.random.Generator) -> None:
        """Across the chart and, since sensors saturate one by one, along single features."""
        singles = len(HINGES) * x.shape[1]
        singles *= 2 * singles <= self.spec.bends
        normals, offsets = random_hinges(x @ axes, self.spec.bends - singles, rng)
        own = np.tile(np.diag(2 / x.std(axis=0).clip(min=1e-6)), len(HINGES))[:, :singles]
        own_offsets = np.repeat(HINGES, x.shape[1])[:singles] - x.mean(axis=0) @ own
        self.encoder.set(normals=np.c_[axes @ normals, own], offsets=np.r_[offsets, own_offsets])

    def _take_discrete(self, x: Tensor, generator: torch.Generator) -> tuple[list[int], Tensor]:
        """Makes each discrete variable its own coordinate. Gives those, and the pairs' targets."""
        u = self.encoder(x)
        target = self._by_lines(u)
        turn = torch.eye(u.shape[2]).to(u)
        fit_triangular(self.solution, u, target, 0, generator)
        guesses = torch.cat([u[1], self.solution(u[1])], dim=1)
        labels = target.cpu().numpy()
        discrete = discrete_directions(as_array(u), as_array(guesses), labels)
        for j, weights in discrete.items():
            turn[:, j] = torch.from_numpy(weights)
        if not discrete or not torch.linalg.cond(turn) < MAX_CONDITION:
            return [], target
        for buffer in (self.encoder.weights, self.encoder.shift):
            buffer.copy_(buffer @ turn)
        self.evidence_map.copy_(turn.inverse() @ self.evidence_map)
        labels = relabel_targets(as_array(u @ turn), [*discrete], labels)
        return [*discrete], torch.from_numpy(labels).to(target)

    def _solve(
        self, x: Tensor, discrete: list[int], target: Tensor, generator: torch.Generator
    ) -> None:
        """Twice, since the first solution's order corrects the targets."""
        u = self.encoder(x)
        n = self.sizes.variables
        by_lines = self._by_lines(u)
        for _ in range(2):
            self.solution = Triangular(n, networks=False).to(u.device)
            fit_triangular(self.solution, u, target, 0, generator, self.spec.bends > 0, discrete)
            change = (self.solution(u[1]) - self.solution(u[0])).abs()
            places = torch.cat([target.new_tensor([n]), self.solution.order.argsort()])
            for j in range(n):
                quiet = change[places[by_lines] > places[j + 1], j]
                noise = float(quiet.quantile(0.75)) / QUARTILE if len(quiet) else 0
                self.clear[j] = CLEAR * max(noise, LEAST_JITTER)
            target = self._earliest(u, by_lines)


def _first_lines(u: Floats, rng: np.random.Generator) -> Floats:
    root = np.linalg.cholesky(np.cov(u[0].T) + 1e-12 * np.eye(u.shape[2])).T
    generator = torch.Generator().manual_seed(int(rng.integers(2**32)))
    lines = find_lines(torch.from_numpy(u @ np.linalg.inv(root)), u.shape[2], generator)
    return lines.directions.numpy() @ root
