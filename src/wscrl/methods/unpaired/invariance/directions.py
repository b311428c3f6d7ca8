"""A first guess at each variable's noise, and at the environments that change it.

In coordinates that whiten the reference, the noises are orthogonal directions. An intervention
leaves all noises but its targets' as they were, so the rest of the space stays standard Gaussian.
"""

from functools import cache

import numpy as np
from scipy.linalg import null_space

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.unpaired.invariance.moments import Moments, divergence

LEAST_GAIN = 0.02  # In nats. A smaller change is no intervention.
CLEAR = 3.0  # A gain must also be this multiple of what chance gives.
# One direction explains an environment if it leaves less than this share of its gain.
CLEAN = 0.1
# A further target must explain this share of what is left.
FURTHER = 0.5
SHARED = 0.9  # A known direction is a target if it explains this share of what the best one does.
PARALLEL = 0.95  # Or if it has this cosine with the best one.
ROUNDS = 12  # The most Newton steps.
EXTREMES = 4  # Peaks are sought among so many of the widest axes, and of the narrowest.
Known = tuple[int, ...]


def noise_directions(
    whitened: Moments, given: Adjacency | None, further: bool = True
) -> tuple[Floats, Adjacency]:
    """Unit vectors (d, n), and the targets (environments, n), which may be given.

    Without `further`, no environment adds more than one direction.
    """
    search = _Search(whitened)
    return search.unaided(further) if given is None else (search.aided(given), given)


def reference_misfit(whitened: Moments) -> float:
    """0 if each environment changes a single noise, and any two noises are one or orthogonal."""
    search = _Search(whitened)
    others = range(1, len(whitened.counts))
    beyond_one = np.log1p([search.rest(e, ()) for e in others]).sum()
    changed = [search.best(e, ())[1] for e in others if search.is_offered(e, ())]
    noises = np.array(_untangle(changed)).reshape(-1, search.size)
    squares = np.square(noises @ noises.T)
    return float(beyond_one + (squares * (1 - squares)).sum() / len(others))


class _Search:
    """Environments with one target give theirs. The others give what those leave, one by one."""

    def __init__(self, whitened: Moments) -> None:
        self.whitened = whitened
        self.size = whitened.means.shape[1]
        self.found: list[Floats] = []
        self.left, self.best = cache(self._left), cache(self._best)

    def unaided(self, further: bool) -> tuple[Floats, Adjacency]:
        known: dict[int, Known] = dict.fromkeys(range(1, len(self.whitened.counts)), ())
        clean = [e for e in known if self.is_offered(e, ()) and self._roughness(e, ()) < CLEAN]
        clean.sort(key=lambda e: self._roughness(e, ()))
        directions = _untangle([self.best(e, ())[1] for e in clean])
        for e, direction in zip(clean, directions, strict=True):
            cosines = [float(abs(direction @ other)) for other in self.found]
            place = int(np.argmax([*cosines, PARALLEL]))
            known[e] = (place,)
            if place == len(self.found):
                self.found.append(direction)
        while True:
            known = {e: self._adopt_targets(e, targets) for e, targets in known.items()}
            offers = [
                e for e in known if (further or not known[e]) and self.is_offered(e, known[e])
            ]
            if not offers or len(self.found) >= self.size:
                break
            first = min(offers, key=lambda e: self._roughness(e, known[e]))
            self._add(first, known[first])
            known[first] += (len(self.found) - 1,)
        targets = np.zeros((len(self.whitened.counts), len(self.found)), bool)
        for e, columns in known.items():
            targets[e, list(columns)] = True
        return np.array(self.found).reshape(-1, self.size).T, targets

    def aided(self, given: Adjacency) -> Floats:
        alone = {int(row.argmax()): e for e, row in enumerate(given) if row.sum() == 1}
        self.found = _untangle([self.best(e, ())[1] for e in alone.values()])
        order = [*alone]
        while (waiting := given & ~np.isin(np.arange(given.shape[1]), order)).any():
            e = int(np.where(waiting.any(axis=1), waiting.sum(axis=1), np.inf).argmin())
            self._add(e, tuple(np.flatnonzero(given[e, order]).tolist()))
            order.append(int(waiting[e].argmax()))
        return np.array(self.found)[np.argsort(order)].T

    def _add(self, e: int, targets: Known) -> None:
        self.found = _untangle([*([each] for each in self.found), self.best(e, targets)[1]])

    def _adopt_targets(self, e: int, targets: Known) -> Known:
        """With the known directions that it needs."""
        while others := [j for j in range(len(self.found)) if j not in targets]:
            left = self.left(e, targets)
            if self._excess(e, left) < self._least(e):
                break
            basis, mean, covariance = self._beside(e, targets)
            vectors = basis.T @ np.array(self.found)[others].T
            vectors /= np.linalg.norm(vectors, axis=0) + 1e-30
            gains = _gains(mean, covariance, vectors)
            best, options = self.best(e, targets)
            more = (*targets, others[gains.argmax()])
            if gains.max() < max(self._least(e), CLEAN * left):
                break
            is_close = abs(options[0] @ basis @ vectors[:, gains.argmax()]) > PARALLEL
            # One of several targets is not the best direction, but it leaves a cleaner rest.
            is_cleaner = self.rest(e, more) + LEAST_GAIN < self.rest(e, targets) / 2
            is_cleaner = is_cleaner and self.rest(e, more) < CLEAN * left
            if not (gains.max() > SHARED * best or is_close or is_cleaner):
                break
            targets = more
        return targets

    def is_offered(self, e: int, targets: Known) -> bool:
        further = FURTHER * self._excess(e, self.left(e, targets)) * bool(targets)
        return self.best(e, targets)[0] > max(self._least(e), further)

    def _roughness(self, e: int, targets: Known) -> float:
        return (self.rest(e, targets) + LEAST_GAIN / 10) / min(1, self.best(e, targets)[0])

    def rest(self, e: int, targets: Known) -> float:
        return self._excess(e, self.left(e, targets) - self.best(e, targets)[0])

    def _least(self, e: int) -> float:
        return LEAST_GAIN + CLEAR * 2 * self.size * float(self.whitened.chance[e])

    def _excess(self, e: int, left: float) -> float:
        return max(0, left - self.size * (self.size + 3) / 2 * float(self.whitened.chance[e]))

    def _beside(self, e: int, targets: Known) -> tuple[Floats, Floats, Floats]:
        """A basis of what is orthogonal to these directions, and the moments in it."""
        basis = null_space(np.array(self.found)[list(targets)]) if targets else np.eye(self.size)
        return basis, self.whitened.means[e] @ basis, basis.T @ self.whitened.covariances[e] @ basis

    def _left(self, e: int, targets: Known) -> float:
        return divergence(*self._beside(e, targets)[1:])

    def _best(self, e: int, targets: Known) -> tuple[float, list[Floats]]:
        """The most that one more direction explains, and the directions that nearly do."""
        basis, mean, covariance = self._beside(e, targets)
        if not len(mean):
            return 0, []
        gains = _gains(mean, covariance, peaks := _peaks(mean, covariance))
        ranks = [i for i in np.argsort(-gains) if gains[i] >= gains.max() - LEAST_GAIN]
        return float(gains.max()), [basis @ peaks[:, i] for i in ranks]


def _untangle(options: list[list[Floats]]) -> list[Floats]:
    """A change of variances alone has two explanations. True ones are orthogonal or the same."""
    chosen = [np.mean([np.outer(q, q) for q in each], axis=0) for each in options]
    picks = [each[0] for each in options]
    for _ in range(4):
        for i, each in enumerate(options):
            squares = np.einsum("oi,eij,oj->oe", each, chosen, each, optimize=True)
            squares[:, i] = 0
            picks[i] = each[(squares - squares**2 / 2).sum(axis=1).argmin()]
            chosen[i] = np.outer(picks[i], picks[i])
    return picks


def _gains(mean: Floats, covariance: Floats, units: Floats) -> Floats:
    """The divergence that goes if each unit vector's noise may change in any way."""
    squares = np.square(mean @ units) + (units * (covariance @ units)).sum(axis=0)
    precisions = (units * np.linalg.solve(covariance, units)).sum(axis=0)
    return (squares + np.log(precisions.clip(min=1e-300)) - 1) / 2


def _peaks(mean: Floats, covariance: Floats) -> Floats:
    """The gain's local maxima, from where they would be if only one noise had changed."""
    variances, axes = np.linalg.eigh(covariance)
    variances = variances.clip(min=1e-12)
    mean = mean @ axes
    size = len(mean)
    wide, narrow = np.sqrt(np.clip([variances[-1] - 1, 1 - variances[0]], 1e-9, None))
    starts = np.zeros((size, 3))
    starts[-1, :2] += wide
    starts[0, :2] += narrow, -narrow
    starts[:, 2] = mean + 1e-12
    # They lie among the directions that have changed most.
    ends = np.eye(size)[:, sorted({*range(size)[:EXTREMES], *range(size)[-EXTREMES:]})]
    basis = np.linalg.qr(np.c_[ends, starts[:, 2]]).Q
    squares = basis.T * variances @ basis + np.outer(mean @ basis, mean @ basis)
    precision = basis.T / variances @ basis
    peaks = starts.T @ basis
    eye = np.eye(basis.shape[1])
    for q in peaks:
        q /= np.linalg.norm(q) + 1e-300
        # Newton's method on the sphere, with each curvature taken as if it were negative.
        for _ in range(ROUNDS):
            turned = precision @ q / (q @ precision @ q + 1e-300)
            matrix = squares + precision / (q @ precision @ q + 1e-300)
            matrix -= (q @ matrix @ q) * eye
            across = eye - np.outer(q, q)
            hessian = across @ (matrix - 2 * np.outer(turned, turned)) @ across
            curvatures, turns = np.linalg.eigh(hessian)
            step = turns @ (matrix @ q @ turns / (np.abs(curvatures) + 1e-3))
            q += step / max(1, 3 * np.linalg.norm(step))
            q /= np.linalg.norm(q) + 1e-300
            if np.abs(step).max() < 1e-7:
                break
    return axes @ basis @ peaks.T
