"""How figures look."""

import os
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from wscrl.config.base import Spec

# In inches: one column of a two-column paper, and both.
WIDTHS = {"column": 3.25, "page": 6.75}
Width = Literal["column", "page"] | Annotated[float, Field(ge=3, le=20)]
StyleFile = Annotated[str, AfterValidator(os.path.expanduser)]
PresetPlace = Literal["picture", "caption"]


class Look(Spec):
    """As a figure's job gets it."""

    style: str | None = None
    style_checksum: str = ""
    inches: float | None = None
    preset_in: PresetPlace = "picture"
