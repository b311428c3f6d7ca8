"""What held-out pairs show of a model's variables, whatever method learned them.

Variables are standardised, so sizes are in their deviations.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
import torch
from scipy.stats import binom, chi2
from torch import Tensor

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.estimator.checks import Check, check_edges, exceeded
from wscrl.estimator.halves import LEAST_AGREEMENT
from wscrl.estimator.restarts import Candidate
from wscrl.evaluation.finders.evidence import EdgeEvidence, edge_evidence
from wscrl.methods.base import Method
from wscrl.methods.paired.ilcm_plus.pair_lines import MEDIAN_SIZE
from wscrl.methods.paired.shifts.signal import n_features_for, shared_covariance
from wscrl.nn.random_features import as_array, residuals

# The bounds were tuned on the families of `trust`, with other data seeds than it reports.
MAX_OFF_TARGET = 0.2  # Beyond it, two targets are likely merged.
MAX_UNEXPLAINED = 0.03  # Of one variable's variance. Beyond it, one is missing or folded.
MAX_R2 = 0.1  # Of a target's new values. Beyond it, causes are mixed in.
MIN_TARGETED = 30  # Pairs for each variable.
MIN_DISCRETE = 100  # Of a discrete one, which answers its causes only now and then.
MAX_NOISE = 0.36  # Of any variable. Real sensors hid a fainter one in more.
MAX_DEPENDENCE = 0.25  # The correlation of two noises. Beyond it, a common cause is hidden.
MIN_SINGLE = 0.5  # Most pairs must look like one intervention or none.
MIN_MARK = 0.03  # So that a ratio of two marks near 0 shows no swap.

CLEAR = 3.5  # A move is clear at so many times a variable's noise.
CHANCE_MOVES = 0.002  # The share of pairs in which noise alone is taken to do that.
MOVES_P = 0.02  # The level at which clear moves are more than those.
R2_P = 0.001  # The level at which an R² is no chance.
DEPENDENCE_ERRORS = 4.5  # Standard errors of a correlation that are no chance.
POSSIBLE_EDGE = 0.2  # With this chance, a variable may be another's effect.
LEAST_NOISE = 0.01  # So that exact data give finite ratios.
MIN_GROUP = 8  # Pairs of one target that a median is taken of.

# These limit time and memory.
MOST_PAIRS = 100_000
REGRESSION_PAIRS = 6000
CHUNK = 2000


@dataclass(frozen=True)
class Checks:
    """Arrays have one entry for each variable. Without `edges`, they are all 0.

    Attributes:
        z: The standardised variables, (2, pairs, n).
        unexplained_shared_variance: The most that the halves share in one direction and is no
            function of the variables, as a share of one variable's variance among the features.
        leeway: How many times the usual share of that may remain.
        edges: None if the method infers no targets.
        noise: The usual change of a variable that should stay still.
        off_target_change: Beyond noise, how far each target (rows) moves each variable off its
            mechanism.
        targeted: The number of pairs that target it.
        clear_moves: The number of held-out ones that move it clearly.
        p_values: Of those moves, against noise.
        post_intervention_r2: The share of its new values that variables which it does not affect
            explain, or 0 if that could be chance.
        misfit: The mean logarithm of what the mechanisms leave of a change, over an own change.
    """

    z: Floats
    is_nonlinear: bool
    unexplained_shared_variance: float
    leeway: float
    edges: EdgeEvidence | None
    noise: Floats
    off_target_change: Floats
    targeted: Integers
    clear_moves: Integers
    p_values: Floats
    post_intervention_r2: Floats
    misfit: float

    @property
    def unsupported(self) -> list[int]:
        """The variables that too few pairs intervene on."""
        lacks = (self.targeted < MIN_TARGETED) | (self.p_values > MOVES_P)
        return np.flatnonzero(lacks).tolist() if self.edges else []

    @property
    def worst_ratio(self) -> float:
        """Of a value to its bound. Those above 1 add up, and an unsupported variable adds 2."""
        ratios = [
            self.off_target_change.max() / MAX_OFF_TARGET,
            self.unexplained_shared_variance / MAX_UNEXPLAINED / self.leeway,
            self.post_intervention_r2.max() / MAX_R2,
        ]
        excess = sum(ratio for ratio in ratios if ratio > 1)
        return float(max(np.max(ratios), excess) + 2 * len(self.unsupported))

    @property
    def passed(self) -> bool:
        """Whether the variables seem right and as many as there are, whatever their graph."""
        return self.worst_ratio <= 1

    def of_variables(self) -> list[Check]:
        failed = []
        unexplained = self.unexplained_shared_variance
        bound = MAX_UNEXPLAINED * self.leeway
        if unexplained > bound:
            failed.append(Check("unexplained_shared_variance", (), unexplained, bound))
        if unsupported := self.unsupported:
            fewest = int(self.targeted[unsupported].min())
            failed.append(Check("few_interventions", unsupported, fewest, MIN_TARGETED))
        changes = self.off_target_change
        if changes.max() > MAX_OFF_TARGET:
            worst = np.argwhere(changes == changes.max())[0].tolist()
            failed.append(Check("off_target_change", worst, changes.max(), MAX_OFF_TARGET))
        if noisy := np.flatnonzero(self.noise > MAX_NOISE).tolist():
            failed.append(Check("noisy", noisy, self.noise[noisy].min(), MAX_NOISE))
        return failed + exceeded("depends_on_non_effects", self.post_intervention_r2, MAX_R2)

    def of_graph(self, graph: Adjacency) -> list[Check]:
        if not self.edges:
            return []
        failed = check_edges(graph, self.edges.chances, "pairs")
        if rare := [j for j in self.edges.discrete if self.targeted[j] < MIN_DISCRETE]:
            failed.append(Check("rare_discrete", rare, int(min(self.targeted[rare])), MIN_DISCRETE))
        # A discrete variable has no noise that could be read off.
        smooth = [j for j in range(len(graph)) if j not in self.edges.discrete]
        noises = self.edges.noises[:, smooth] - self.edges.noises[:, smooth].mean(axis=0)
        noises = noises / np.linalg.norm(noises, axis=0).clip(min=1e-30)
        sizes = np.triu(np.abs(noises.T @ noises), 1)
        bound = max(MAX_DEPENDENCE, DEPENDENCE_ERRORS / np.sqrt(len(noises)))
        if links := [(smooth[i], smooth[j], sizes[i, j]) for i, j in np.argwhere(sizes > bound)]:
            failed.append(Check("correlated_noises", (), sizes.max(), bound, links))
        return failed


@dataclass(frozen=True)
class Checked(Candidate):
    """`agreement` is as in `Diagnostics`."""

    checks: Checks
    agreement: Floats = field(default_factory=lambda: np.zeros(0), kw_only=True)

    @property
    def repeatable(self) -> int:
        """The number of its variables that both halves of the pairs give."""
        return int((self.agreement >= LEAST_AGREEMENT).sum())

    @classmethod
    def of(cls, run: Candidate, checks: Checks) -> Self:
        return cls(run.method, run.spec, run.sizes, run.model, run.loss, checks)


def encode_pairs(model: Method, pair: Tensor) -> Tensor:
    """From features (2, pairs, features) to variables (2, pairs, n)."""
    return torch.stack([model.represent(half)[..., 0] for half in pair])


@torch.no_grad()
def run_checks(
    model: Method, pair: Tensor, held: int, is_nonlinear: bool, leeway: float = 1
) -> Checks:
    """From features (2, pairs, features), of which the first `held` were not trained on."""
    pair = pair[:, :MOST_PAIRS]
    chunks = pair.split(CHUNK, dim=1)
    z = as_array(torch.cat([encode_pairs(model, chunk) for chunk in chunks], dim=1))
    z = np.nan_to_num((z - z[0].mean(axis=0)) / z[0].std(axis=0).clip(min=1e-30))
    n = z.shape[2]
    unexplained = _unexplained_shared_variance(z, pair, held)
    sizes, counts = np.zeros(n), np.zeros(n, int)
    checks = Checks(
        z, is_nonlinear, unexplained, leeway, None, sizes, sizes, counts, counts, sizes, sizes, 0
    )
    if model.infer_targets(pair[0, :2], pair[1, :2]) is None:
        return checks
    target = torch.cat([cast(Tensor, model.infer_targets(*chunk)) for chunk in chunks]).numpy()
    edges = edge_evidence(z, target, held, is_nonlinear)
    is_target = target[:held, None] == np.arange(1, n + 1)
    # What the mechanisms leave of the changes of all variables but the target.
    left: Any = np.ma.masked_array(np.abs(edges.unexplained), is_target)
    noise = np.minimum(_robust_std(left), _quietest_change(z, target)).clip(min=LEAST_NOISE)
    moves = np.abs(z[1] - z[0])[:held] * is_target
    mean_move = (moves.sum(axis=0) / is_target.sum(axis=0).clip(min=1)).clip(min=LEAST_NOISE)
    mean_left = np.minimum(left, 1).mean(axis=0).filled(1) + LEAST_NOISE
    clear_moves = (moves > CLEAR * noise).sum(axis=0)
    return replace(
        checks,
        edges=edges,
        noise=noise,
        off_target_change=_off_target_change(left, is_target, noise, edges),
        targeted=np.bincount(target, minlength=n + 1)[1:],
        clear_moves=clear_moves,
        p_values=binom.sf(clear_moves - 1, held, CHANCE_MOVES),
        post_intervention_r2=_post_intervention_r2(z[1], target, edges),
        misfit=float((np.log(mean_left) - np.log(mean_move)).mean()),
    )


@torch.no_grad()
def check_order(model: Method, pair: Tensor) -> list[Check]:
    """Before, pairs look alike whatever their target. After, each target has left its mark."""
    if (target := model.infer_targets(pair[0], pair[1])) is None:
        return []
    z = encode_pairs(model, pair).double()
    groups = [target == each for each in target.unique()]
    groups = [rows for rows in groups if rows.sum() > 10 * z.shape[2]]  # Enough for a covariance.
    if not groups:
        return []

    def mark(half: Tensor) -> float:
        """How much wider all pairs spread than those of one target, as a logarithm."""
        ridge = 1e-6 * torch.diag(half.var(dim=0))
        within = [float((half[rows].T.cov() + ridge).logdet()) for rows in groups]
        mean = np.average(within, weights=[int(rows.sum()) for rows in groups])
        return float((half.T.cov() + ridge).logdet()) - float(mean)

    before = mark(z[0])
    bound = 2 * mark(z[1]) + MIN_MARK
    return [Check("swapped", (), before, bound)] if before > bound else []


def check_single(share: float | None) -> list[Check]:
    is_low = share is not None and share < MIN_SINGLE
    return [Check("several_targets", (), share, MIN_SINGLE)] if is_low else []


def _robust_std(sizes: Any) -> Floats:
    """Of each column of masked absolute values."""
    return np.ma.median(sizes, axis=0).filled(0) / MEDIAN_SIZE


def _quietest_change(z: Floats, target: Integers) -> Floats:
    """Under the quieter targets, which are not a variable's causes; endless if none is known."""
    groups = [np.flatnonzero(target == t)[:CHUNK] for t in range(z.shape[2] + 1)]
    groups = [rows for rows in groups if len(rows) >= 3 * MIN_GROUP]
    sizes = [np.median(np.abs(z[1, rows] - z[0, rows]), axis=0) / MEDIAN_SIZE for rows in groups]
    return np.min(sizes, axis=0, initial=np.inf)


def _off_target_change(left: Any, is_target: Any, noise: Floats, edges: EdgeEvidence) -> Floats:
    changes = np.zeros((len(noise), len(noise)))
    for t, rows in enumerate(is_target.T):
        if rows.sum() >= MIN_GROUP:
            by_chance = noise * (1 + 4 / np.sqrt(rows.sum()))
            changes[t] = (_robust_std(left[rows]) - by_chance).clip(min=0)
            # A discrete effect jumps, which no curve foresees.
            later = edges.order[edges.order.index(t) + 1 :]
            changes[t, [j for j in later if j in edges.discrete]] = 0
    return changes


def _unexplained_shared_variance(z: Floats, pair: Tensor, held: int) -> float:
    tested = min(held, REGRESSION_PAIRS)
    rows = np.r_[:tested, held : min(held + REGRESSION_PAIRS, z.shape[1])]
    x = as_array(pair[:, rows])
    left = residuals(z[:, rows], x, n_features_for(z.shape[2], len(rows) - tested), first=tested)
    # The direction comes from the other pairs, so that chance does not pick it.
    direction = np.linalg.eigh(shared_covariance(left[:, tested:]))[1][:, -1]
    products = (left[0, :tested] @ direction) * (left[1, :tested] @ direction)
    products = products.clip(*np.quantile(products, [0.02, 0.98]))
    lower_bound = products.mean() - 2 * products.std() / np.sqrt(tested)
    return float(max(0, lower_bound) * z.shape[2] / x[0].var(axis=0).sum())


def _post_intervention_r2(after: Floats, target: Integers, edges: EdgeEvidence) -> Floats:
    n = after.shape[1]
    shares = np.zeros(n)
    reaches = np.linalg.matrix_power(np.eye(n) + (edges.chances > POSSIBLE_EDGE) / n, n) > 0
    for j in set(range(n)) - set(edges.discrete):
        new = after[target == j + 1][:REGRESSION_PAIRS]
        others = np.flatnonzero(~reaches[j])
        if len(others) and len(new) >= MIN_GROUP + 2 * len(others):
            new = new - new.mean(axis=0)
            fitted = new[:, others] @ np.linalg.lstsq(new[:, others], new[:, j], rcond=None)[0]
            share = fitted.var() / max(new[:, j].var(), 1e-30)
            if chi2.sf(share * len(new), len(others)) < R2_P:
                shares[j] = share - len(others) / len(new)
    return shares
