"""The files that a command on tables writes. None replaces a user's file unasked."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.io.file_kinds import ARRAYS, EXCEL, PARQUET

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_FORMATS = (".png", ".pdf", ".svg")


def check_outputs(
    inputs: Iterable[Path | None], graph: Path | None, plot: Path | None, overwrite: bool
) -> None:
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot {plot} must end in one of {', '.join(PLOT_FORMATS)}.")
    if graph and graph.suffix.lower() in EXCEL | PARQUET | ARRAYS:
        raise InputError(f"--out writes .csv, .graphml, .gml or .dot, not {graph.suffix}.")
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, (graph, plot)):
        if path.resolve() in taken:
            raise InputError(
                f"{path} is named twice, and would be overwritten. Choose another name."
            )
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Name the file to write.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Name another file, or give --overwrite.")
        taken.append(path.resolve())


def save_figure(figure: "Figure", path: Path) -> None:
    content = BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=200)
    write_atomically(path, content.getvalue())
