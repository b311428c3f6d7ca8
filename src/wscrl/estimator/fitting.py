"""From a user's data to a model: prepare, count, fit candidates from the cheapest, and check."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wscrl.config.methods import AUTO, AutoSpec, MethodSpec
from wscrl.estimator.checks import Check, default_names
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.kinds.base import C, Kind, Options, Proposal
from wscrl.estimator.kinds.environments.kind import EnvironmentsKind
from wscrl.estimator.kinds.pairs.kind import PairsKind
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.pair_files import UserPairs
from wscrl.io.targets_file import Targets
from wscrl.progress import logger

KINDS: dict[type, type[Kind[Any, Any]]] = {UserPairs: PairsKind, UserEnvironments: EnvironmentsKind}


def fit(
    data: UserPairs | UserEnvironments,
    method: str = AUTO,
    latents: int | None = None,
    *,
    restarts: int | None = None,
    seed: int = 0,
    specs: Sequence[MethodSpec] | None = None,
    targets: Targets | None = None,
    scratch: Path | None = None,
    workers: int = -1,
) -> Fitted:
    """Learn the variables, their graph and their mechanisms. `Options` explains the arguments."""
    if specs and isinstance(specs[0], AutoSpec):
        restarts = restarts or specs[0].restarts
        specs = None
    options = Options(method, latents, restarts, seed, specs or (), targets, scratch, workers)
    kind = KINDS[type(data)](data, options)
    # What the data show is told at once, since the user may not want to wait for such a fit.
    of_data = [*map(Check.of_text, data.warnings), *kind.data_checks]
    _warn(of_data)
    count, of_count = kind.count()
    _warn(of_count)
    best = choose(kind.propose(count))
    result = kind.check(best)
    fitted = Fitted(
        kind=kind.name,
        method=method,
        solver=best.method,
        spec=best.spec,
        sizes=best.sizes,
        names=data.names,
        variables=default_names(best.latents),
        max_pixel_value=data.max_pixel_value,
        samples=sum(len(split.x) for split in kind.splits),
        seed=seed,
        losses=best.losses,
        confidence=None if latents or targets else result.confidence,
        checks=of_data + of_count + result.checks,
        diagnostics=result.diagnostics,
        features=kind.features,
        model=best.model,
        scm=result.scm,
        stability=result.stability,
        loadings=result.loadings,
    ).renamed(result.names)
    _warn(result.checks, fitted.variables)
    return fitted


def choose(proposals: Sequence[Proposal[C]]) -> C:
    """Fit them in turn, until the best so far suffices or costlier ones promise nothing."""
    last, *costlier = proposals
    best = last.fit()
    for proposal in costlier:
        if last.suffices(best):
            break
        logger.info(f"trying {proposal.title}")
        candidate = proposal.fit()
        is_dead_end = proposal.is_dead_end(candidate, best)
        if proposal.beats(candidate, best):
            best = candidate
        if is_dead_end:
            break
        last = proposal
    return best


def _warn(checks: list[Check], names: Sequence[str] = ()) -> None:
    for check in checks:
        logger.warning(f"Warning: {check.worded(names)}")
