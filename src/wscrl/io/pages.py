"""Self-contained pages, in which all text is escaped."""

import base64
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

MOST_PIXELS = (1400, 1900)


def embedded(picture: bytes) -> str:
    """A `src` that holds the picture at a screen's size, in about a tenth of a PNG's bytes."""
    image = Image.open(BytesIO(picture)).convert("RGB")
    small = BytesIO()
    image.thumbnail(MOST_PIXELS)
    image.save(small, "webp", quality=80)
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode()}"


def render_page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("wscrl.io"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = lambda png: (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )
    environment.filters["percent"] = lambda x: "not available" if x is None else f"{x:.1%}"
    return environment.get_template(template).render(values)
