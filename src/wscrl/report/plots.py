"""A figure's style, and its files."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from wscrl.config.look import Look
from wscrl.errors import InputError
from wscrl.io.figures import GREY, PALETTE
from wscrl.io.tables.csv_text import as_csv
from wscrl.report.latex import COLUMN_INCHES, escaped

ASKED_INCHES: ContextVar[float | None] = ContextVar("inches", default=None)
PLAIN = Look()
PRINT_SCALE = 8 / 9.6  # From seaborn's font for papers to 8 points.
OURS = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 200,
}
# Seaborn sets these in points, so that they would not follow a style's font.size.
RELATIVE_SIZES = dict.fromkeys(
    ["axes.labelsize", "axes.titlesize", "legend.title_fontsize"], "medium"
)
RELATIVE_SIZES |= dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], "small")
# No style changes these.
FIXED: dict[Any, Any] = {
    "figure.constrained_layout.use": True,  # It makes room for the legends.
    "figure.autolayout": False,
    "savefig.bbox": "standard",  # Cropping would change the width.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "pdf.use14corefonts": False,  # And fonts that are not embedded.
    "text.usetex": False,  # The labels are plain text, which LaTeX would read as commands.
}


@dataclass(frozen=True)
class Plot:
    """A figure and the numbers that it shows. `caption` replaces its usual one."""

    figure: Figure
    data: pd.DataFrame
    caption: str = ""


@contextmanager
def styled(look: Look = PLAIN) -> Iterator[None]:
    """Figures must be both drawn and rendered inside it."""
    token = ASKED_INCHES.set(look.inches)
    try:
        with matplotlib.rc_context():
            sns.set_theme(
                context="paper",
                style="ticks",
                palette=list(PALETTE),
                font="DejaVu Sans",  # Ships with matplotlib, so it is the same everywhere.
                font_scale=PRINT_SCALE if look.inches else 1,
                rc=OURS,
            )
            if look.style:
                _use(Path(look.style))
            matplotlib.rcParams.update(FIXED)
            yield
    finally:
        ASKED_INCHES.reset(token)


def _use(style: Path) -> None:
    try:
        settings = matplotlib.rc_params_from_file(style, True, use_default_template=False)
    except (ValueError, KeyError) as error:
        raise InputError(f"style: {style} is no matplotlib style: {error}") from None
    if not settings:
        raise InputError(f"style: {style} sets nothing. Write lines such as `font.size: 8`.")
    layers: list[Any] = [RELATIVE_SIZES if "font.size" in settings else {}, settings]
    matplotlib.style.use(layers)


def render(
    plot: Plot, name: str, caption: str, preset: str, look: Look = PLAIN
) -> dict[str, bytes]:
    """The figure's files by suffix, each naming the preset and none carrying a date."""
    figure = plot.figure
    stamp = f"preset: {preset}"
    if look.preset_in == "picture":
        figure.supxlabel(stamp, x=0.995, ha="right", size="small", color=GREY)
    pdf, png = BytesIO(), BytesIO()
    figure.savefig(png, format="png", metadata={"Title": name, "Description": stamp})
    figure.set_layout_engine("none")  # Laid out once is enough.
    metadata = {"Title": name, "Subject": stamp, "CreationDate": None}
    figure.savefig(pdf, format="pdf", metadata=metadata)
    text = f"{plot.caption or caption} Preset {preset}."
    return {
        "pdf": pdf.getvalue(),
        "png": png.getvalue(),
        "csv": as_csv(plot.data.assign(preset=preset)).encode(),
        "tex": _float(name, text, figure.get_figwidth()).encode(),
    }


def _float(name: str, caption: str, inches: float) -> str:
    kind = "figure" if inches <= COLUMN_INCHES else "figure*"
    # It is never enlarged, so that its fonts keep their size.
    width = rf"\ifdim\linewidth<{inches:.2f}in\linewidth\else{inches:.2f}in\fi"
    lines = [
        r"% Needs \usepackage{graphicx}, and the PDF in \graphicspath.",
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        rf"\includegraphics[width={width},height=0.85\textheight,keepaspectratio]{{{name}.pdf}}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{fig:{name.removeprefix('figure').strip('_')}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"
