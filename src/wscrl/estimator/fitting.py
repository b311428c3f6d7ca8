"""From a user's data to a model: prepare, fit candidates from the cheapest, and check."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from wscrl.config.methods import AutoSpec
from wscrl.estimator.checks import default_names, warn
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.kinds.base import C, Kind, Options, Proposal, UserData
from wscrl.estimator.kinds.environments.kind import EnvironmentsKind
from wscrl.estimator.kinds.pairs.kind import PairsKind
from wscrl.estimator.kinds.series.kind import SeriesKind
from wscrl.estimator.measuring_errors import errors_of_pairs, errors_of_rows
from wscrl.estimator.outliers import outlying_rows
from wscrl.estimator.scales import Scale, signed_scales
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.pair_files import UserPairs
from wscrl.io.series_files import UserSeries
from wscrl.progress import logger

SAMPLE_ROWS = (400, 4000)  # The least and the most,
SAMPLE_VALUES = 4_000_000  # as far as they hold about so many values.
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
        scales=[Scale()] * best.latents,
        dynamics=result.dynamics,
    ).renamed(result.names)
    warn(result.checks, fitted.variables)
    return _with_signs_and_errors(fitted, data)


@torch.no_grad()
def _with_signs_and_errors(fitted: Fitted, data: UserData) -> Fitted:
    """Both come from a sample of the observations as the user has them, without outliers."""
    count = np.clip(SAMPLE_VALUES // data.x[0].size, *SAMPLE_ROWS)
    rows = np.random.default_rng(0).permutation(len(data.x))[:count]
    halves = [data.x, data.x_after] if isinstance(data, UserPairs) else [data.x]
    if not fitted.features.is_image:
        rows = np.delete(rows, outlying_rows(*(half[rows] for half in halves)))
    x, *after = (half[rows] for half in halves)
    codes = fitted.codes(x)
    fitted = replace(fitted, scales=signed_scales(codes, x, data.names))
    if fitted.model.observe(torch.from_numpy(codes[:2])) is None:
        return fitted
    errors = errors_of_pairs(fitted, x, after[0]) if after else None
    return replace(fitted, errors=errors or errors_of_rows(fitted, x))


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
