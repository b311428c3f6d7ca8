"""Grids of pictures with labelled rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wscrl.arrays import Pixels
from wscrl.report.style import Plot, say

PICTURE_INCHES = 0.85
LABEL_INCHES, TITLE_INCHES = 1.3, 0.65


@dataclass(frozen=True)
class Sheet:
    """`pictures` has the shape (rows, columns, height, width, 3); None leaves only the title."""

    title: str
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    pictures: Pixels | None = None


def draw_sheets(sheets: Sequence[Sheet], per_row: int = 1) -> Plot:
    """The CSV lists each picture's labels and mean colour."""
    per_row = min(per_row, len(sheets))
    down = -(-len(sheets) // per_row)
    width = LABEL_INCHES + PICTURE_INCHES * max(3, *(len(sheet.columns) for sheet in sheets))
    height = TITLE_INCHES + PICTURE_INCHES * max(1, *(len(sheet.rows) for sheet in sheets))
    figure = Figure(figsize=(per_row * width, down * height + 0.15))
    data = []
    for number, sheet in enumerate(sheets, start=1):
        axes = figure.add_subplot(down, per_row, number)
        if sheet.pictures is None:
            say(axes, sheet.title)
            continue
        # One image per sheet: an axes per picture would take seconds to lay out.
        axes.imshow(mosaic(sheet.pictures), extent=(0, len(sheet.columns), len(sheet.rows), 0))
        axes.set_xticks(np.arange(len(sheet.columns)) + 0.5, sheet.columns, size=7.5)
        axes.set_yticks(np.arange(len(sheet.rows)) + 0.5, sheet.rows)
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(sheet.title, loc="left", weight="bold")
        data += [
            (sheet.title, row, column, *sheet.pictures[i, j].mean(axis=(0, 1)).round(2))
            for i, row in enumerate(sheet.rows)
            for j, column in enumerate(sheet.columns)
        ]
    frame = pd.DataFrame(data, columns=["sheet", "row", "column", "red", "green", "blue"])
    return Plot(figure, frame.replace("\n", " ", regex=True))


def mosaic(pictures: Pixels) -> Pixels:
    """One image, with a white border round each picture."""
    border = (max(1, pictures.shape[2] // 64),) * 2
    framed = np.pad(pictures, [(0, 0), (0, 0), border, border, (0, 0)], constant_values=255)
    return np.vstack([np.hstack(row) for row in framed])
