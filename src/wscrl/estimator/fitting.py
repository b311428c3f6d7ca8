"""From a user's data to a model: prepare, fit candidates from the cheapest, and check."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wscrl.config.methods import AutoSpec
from wscrl.estimator.checks import default_names, warn
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.kinds.base import C, Kind, Options, Proposal, UserData
from wscrl.estimator.kinds.environments.kind import EnvironmentsKind
from wscrl.estimator.kinds.pairs.kind import PairsKind
from wscrl.estimator.kinds.series.kind import SeriesKind
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.pair_files import UserPairs
from wscrl.io.series_files import UserSeries
from wscrl.progress import logger

KINDS: dict[type, type[Kind[Any, Any]]] = {
    UserPairs: PairsKind,
    UserEnvironments: EnvironmentsKind,
    UserSeries: SeriesKind,
}


def fit(data: UserData, options: Options) -> Fitted:
    """Learn the variables, their graph and their mechanisms."""
    if options.specs and isinstance(auto := options.specs[0], AutoSpec):
        options = replace(options, restarts=options.restarts or auto.restarts, specs=())
    kind = KINDS[type(data)](data, options)
    best = choose(kind.propose())
    result = kind.check(best)
    fitted = Fitted(
        kind=kind.name,
        method=options.method,
        solver=best.method,
        spec=best.spec,
        sizes=best.sizes,
        names=data.names,
        variables=default_names(best.latents),
        max_pixel_value=data.max_pixel_value,
        samples=sum(len(split.x) for split in kind.splits),
        seed=options.seed,
        losses=best.losses,
        confidence=None if options.latents or options.targets else result.confidence,
        checks=kind.data_checks + result.checks,
        diagnostics=result.diagnostics,
        features=kind.features,
        model=best.model,
        scm=result.scm,
        stability=result.stability,
        loadings=result.loadings,
    ).renamed(result.names)
    warn(result.checks, fitted.variables)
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
