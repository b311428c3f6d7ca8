"""The columns of later data that say what a fit was told: environments, times and actions."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from wscrl.arrays import Booleans
from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.io.environment_files import labels_in
from wscrl.io.labels import NONE, Titles, is_blank
from wscrl.io.selection import Selection
from wscrl.progress import logger

ROLES = {"pairs": (), "environments": ("environment",), "series": ("time", "action", "episode")}
MOST_ACTIONS = 100  # A longer list of words is one label for each row.


def roles_among(**given: Any) -> dict[str, Any]:
    """The names of the arguments of `fit` that are columns, or Series with a name."""
    roles: dict[str, Any] = {}
    for role, value in given.items():
        names = [*getattr(value, "columns", ())] or [getattr(value, "name", value)]
        if isinstance(value, list | tuple) and len(value) <= MOST_ACTIONS and role == "action":
            names = [*value]
        if all(isinstance(name, str) for name in names):
            roles[role] = names if role == "action" else names[0]
    return roles


def check_roles(fitted: Fitted, given: Collection[str], span: Collection[int | None]) -> None:
    if fitted.kind != "series" and {*span} != {None}:
        raise InputError(f"start and stop are for a log, and this model is of {fitted.kind}.")
    for role in {*given} - {*ROLES[fitted.kind]}:
        raise InputError(f"This model is of {fitted.kind}, and takes no {role}.")


def roles_in(fitted: Fitted, columns: list[str]) -> dict[str, Any]:
    """The fitted ones. A table without the column of episodes is a single one."""
    episode = fitted.roles.get("episode")
    has_episodes = bool(episode and Selection((episode,)).asked(columns))
    return fitted.roles | ({} if has_episodes else {"episode": None})


def environments_in(
    fitted: Fitted, table: pd.DataFrame, asked: str | None, where: object
) -> Titles | None:
    """From the columns that are asked for, or else those of the fit if the table has them."""
    table = table.rename(columns=str)
    word = asked or fitted.roles.get("environment")
    naming = Selection((word,)).asked([*table]) if word else set()
    if asked and not naming:
        raise InputError(f"{where} has no {asked!r} that names the environments.")
    return labels_in(table[[name for name in table if name in naming]]) if naming else None


def cut_off(fitted: Fitted, environments: Titles | None, rows: int) -> Booleans:
    """Which variables each row's environment cuts off from their causes."""
    n = len(fitted.variables)
    if environments is None:
        if fitted.kind == "environments":
            logger.info("No environments are given, so all rows are taken to be the reference's.")
        return np.zeros((rows, n), bool)
    known = {each["title"]: each["targets"] for each in fitted.diagnostics.environments}
    if fitted.screen:  # Its controls are pooled, and its rare guides left out.
        guides = fitted.screen.guides
        known |= {title: [] for title in (*guides.controls, *guides.left_out)}
    targets = {title.casefold(): own for title, own in known.items()}
    titles, places = np.unique(environments.astype(str), return_inverse=True)
    is_cut = np.zeros((len(titles), n), bool)
    for own, title in zip(is_cut, titles, strict=True):
        if (key := NONE if is_blank(title) else title.casefold()) not in targets:
            listed = ", ".join([*known][:30])
            raise InputError(f"The model knows no environment {str(title)!r}; it has {listed}.")
        own[targets[key]] = True
    return is_cut[places]
