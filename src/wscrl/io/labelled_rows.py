"""Unpaired data as any reader gives them, before their environments are numbered."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from wscrl.io.labels import Titles


@dataclass(frozen=True)
class LabelledRows:
    """Features, images or a screen's matrix, with each row's environment and group by name.

    Attributes:
        where: What messages call them.
        are_cells: Whether their form shows a screen, as AnnData and a sparse matrix do.
        asked: The names that `--columns` chose.
    """

    where: object
    x: Any
    labels: Any
    names: list[str] | None = None
    groups: Titles | None = None
    max_pixel_value: int | None = None
    warnings: list[str] = field(default_factory=list)
    are_cells: bool = False
    asked: Collection[str] = ()
