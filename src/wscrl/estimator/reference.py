"""Which of a user's environments is the one without an intervention. Its size never decides."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.io.environment_files import UserEnvironments, matched_title
from wscrl.io.labels import is_blank
from wscrl.io.targets_file import Targets, targets_from, untargeted
from wscrl.methods.unpaired.invariance.reference import clear_reference, is_mixture_of_others
from wscrl.progress import logger

# They decide nothing, but one of them beside another choice is a reason to ask.
USUAL_NAMES = re.compile(
    r"(control|ctrl|ref(erence)?|base(line)?|obs(ervational)?|wt|wild.?type|untreated|vehicle|dmso"
    r"|mock|non.?targeting|ntc)([\W_\d].*)?",
    re.IGNORECASE,
)
# These limit time and memory.
ROWS_OF_EACH = 5000
MOST_FEATURES = 200
MOST_COMPARED = 200  # Environments, among which the data may show the reference.
MOST_COMPARED_GUIDES = 30  # More are small, and many do nothing.
MOST_LISTED = 8  # In a message.


def with_reference(
    data: UserEnvironments, reference: object, listed: Mapping[Any, Any] | None, where: object
) -> UserEnvironments:
    """The reference first. `listed` has the environments' targets, if the user gave them."""
    if data.screen and (controls := data.screen.guides.reference):
        title = controls
        if reference is None:
            logger.info(f"{where}: {title!r} is the reference, by its name.")
    elif reference is not None:
        title = matched_title(reference, data.titles, "--reference")
    elif listed is not None:
        title = _by_targets(data, listed, where)
    else:
        title = _by_labels_and_data(data, where)
    first = data.titles.index(title)
    order = [first, *(e for e in range(len(data.titles)) if e != first)]
    titles = [data.titles[e] for e in order]
    return replace(data, environment=np.argsort(order)[data.environment], titles=titles)


def with_targets(
    data: UserEnvironments,
    reference: object,
    listed: Mapping[Any, Any] | None,
    where: object,
    where_listed: object,
) -> tuple[UserEnvironments, Targets | None]:
    """The reference first, and the targets of those listed environments that were kept."""
    if listed is None:
        return with_reference(data, reference, None, where), None
    if data.screen:
        listed = {label: of for label, of in listed.items() if data.screen.guides.has_title(label)}
    data = with_reference(data, reference, listed, where)
    return data, targets_from(listed, data.titles, where_listed)


def _by_targets(data: UserEnvironments, listed: Mapping[Any, Any], where: object) -> str:
    candidates = untargeted(listed, data.titles, where)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(
            f"{where}: every environment has a target, but one without an intervention is needed."
        )
    raise InputError(
        f"{where}: {_some(candidates)} have no target. Name the one without an intervention with "
        "--reference."
    )


def _by_labels_and_data(data: UserEnvironments, where: object) -> str:
    x, environment = _features_of(data)
    most = MOST_COMPARED_GUIDES if data.screen else MOST_COMPARED
    place = clear_reference(x, environment) if len(data.titles) <= most else None
    by_data = [] if place is None else [data.titles[place]]
    # Beside A+B and A+C the others differ least from A, and the data cannot tell that A is treated.
    parts = {part.strip() for t in data.titles if "+" in t for part in t.casefold().split("+")}
    by_data = [title for title in by_data if "+" not in title and title.casefold() not in parts]
    by_label = [title for title in data.titles if is_blank(title)]
    usual = [title for title in data.titles if USUAL_NAMES.fullmatch(title)]
    suggested = [*dict.fromkeys([*by_label, *by_data, *usual])]
    is_lost = any(
        is_mixture_of_others(x, environment, data.titles.index(title)) for title in by_label
    )
    if len(suggested) == 1 and (by_data or (by_label and not is_lost)):
        cause = "it has no label" if by_label else "the others differ least from it"
        logger.info(f"{where}: {suggested[0]!r} is the reference, since {cause}.")
        return suggested[0]
    raise InputError(
        f"{where} does not show which environment has no intervention. Name it with --reference: "
        f"{_some([*dict.fromkeys([*suggested, *data.titles])])}."
    )


def _features_of(data: UserEnvironments) -> tuple[Floats, Any]:
    """Standardised, for some rows of each environment. Many features are mixed into fewer."""
    rng = np.random.default_rng(0)
    groups = (np.flatnonzero(data.environment == e) for e in range(len(data.titles)))
    rows = np.concatenate([rng.permutation(group)[:ROWS_OF_EACH] for group in groups])
    x = data.x[rows].reshape(len(rows), -1)
    if x.shape[1] > MOST_FEATURES:
        scales = 1.0 if data.x.ndim > 2 else x[:ROWS_OF_EACH].std(axis=0).clip(min=1e-300)[:, None]
        mixing = rng.standard_normal((x.shape[1], MOST_FEATURES)) / scales
        x = np.concatenate([part @ mixing for part in np.array_split(x, len(x) // 1000 + 1)])
    x = x[:, np.ptp(x, axis=0) > 0].astype(float)
    return (x - x.mean(axis=0)) / x.std(axis=0), data.environment[rows]


def _some(titles: list[str]) -> str:
    return ", ".join(map(repr, titles[:MOST_LISTED])) + ", …" * (len(titles) > MOST_LISTED)
