"""From a user's data to a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wscrl.config.methods import AUTO, AutoSpec, MethodSpec
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.kinds.environments import kind as unpaired
from wscrl.estimator.kinds.pairs import kind as paired
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.pair_files import UserPairs
from wscrl.io.targets_file import Targets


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
    """With a `scratch` folder, a later call with the same arguments goes on where this one was."""
    if specs and isinstance(specs[0], AutoSpec):
        restarts, specs = restarts or specs[0].restarts, None
    if isinstance(data, UserPairs):
        name = paired.DEFAULT_METHOD if method == AUTO else method
        fitted = paired.fit_pairs(data, latents, name, restarts, seed, scratch, workers)
    else:
        name = unpaired.DEFAULT_METHOD if method == AUTO else method
        fitted = unpaired.fit_environments(
            data,
            latents,
            name,
            restarts,
            seed,
            targets=targets,
            specs=specs or (),
            scratch=scratch,
            workers=workers,
        )
    return replace(fitted, method=method)
