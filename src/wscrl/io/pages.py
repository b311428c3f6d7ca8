"""Self-contained pages, in which all text is escaped."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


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
