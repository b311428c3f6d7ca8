"""One table as CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from tabulate import tabulate

from wscrl.io.tables.csv_text import as_csv
from wscrl.report.latex import breakable, escaped

NOT_APPLICABLE = "–"
NOT_AVAILABLE = "not available"
# Widths in points.
LINE_POINTS = 450  # An A4 page within margins of an inch.
FONTS = {"scriptsize": 4.0, "tiny": 3.41}  # Of a digit.
GRAPH_POINTS = 44
PADDING = 2
COLUMN_POINTS = 230  # Of a two-column paper.
FLOAT_DIGIT = 4.7  # Points, in the font \small.


@dataclass(frozen=True)
class GraphCell:
    """A graph, which LaTeX draws and the other formats spell out."""

    names: list[str]
    adjacency: list[list[int]]

    @property
    def labels(self) -> list[str]:
        """Names that fit a node: longer ones become their initials."""
        initials = ["".join(word[0] for word in name.split()).upper() for name in self.names]
        if max(map(len, self.names)) <= 3:
            return self.names
        distinct = len(set(initials) - {""}) == len(initials)
        return initials if distinct else [str(i + 1) for i in range(len(initials))]

    def key(self) -> str:
        """What the labels stand for, or nothing if they are the names."""
        pairs = zip(self.labels, self.names, strict=True)
        return ", ".join(f"{label}: {name}" for label, name in pairs if label != name)

    def edges(self) -> list[tuple[int, int]]:
        return [(i, j) for i, row in enumerate(self.adjacency) for j, on in enumerate(row) if on]

    def __str__(self) -> str:
        return ", ".join(f"{self.labels[i]} → {self.labels[j]}" for i, j in self.edges()) or "empty"


class Bold(str):
    """A cell that stands out."""


Cell = str | GraphCell


@dataclass(frozen=True)
class Table:
    """`data` has full precision and goes to the CSV; `rows` are what people read.

    With a `label` it is for a paper, and its LaTeX is a float that fits any column.
    """

    data: pd.DataFrame
    rows: list[dict[str, Cell]]
    caption: str
    picture: str | None = None
    label: str | None = None


def render(table: Table) -> dict[str, bytes]:
    """The table's files, by suffix."""
    latex = _float(table) if table.label else _latex(table)
    texts = {"csv": as_csv(table.data), "md": _markdown(table), "tex": latex}
    return {suffix: text.encode() for suffix, text in texts.items()}


def _markdown(table: Table) -> str:
    def escape(cell: Cell) -> str:
        text = re.sub(r"([\\|*<\[`])", r"\\\1", str(cell))
        return f"**{text}**" if isinstance(cell, Bold) else text

    rows = [{key: escape(cell) for key, cell in row.items()} for row in table.rows]
    parts = [escape(table.caption), tabulate(rows, "keys", "github", disable_numparse=True)]
    if table.picture:
        parts.append(f"![The graphs, drawn]({table.picture})")
    return "\n\n".join(parts) + "\n"


def _latex(table: Table) -> str:
    def line(cells: list[Cell]) -> str:
        return " & ".join(rf"\ragged {_latex_cell(cell)}" for cell in cells) + r" \\"

    header: list[Cell] = list(table.rows[0])
    size, shares = _column_shares([header, *(list(row.values()) for row in table.rows)])
    columns = "".join(rf"p{{\dimexpr{share:.4f}\linewidth-2\tabcolsep}}" for share in shares)
    # A table of the paper has its number already.
    command = r"\caption*" if re.match(r"Table \d", table.caption) else r"\caption"
    lines = [
        r"% Needs \usepackage{booktabs,longtable,tikz}.",
        rf"\begingroup\{size}\setlength{{\tabcolsep}}{{{PADDING}pt}}\setlength{{\LTcapwidth}}{{\linewidth}}",
        r"\def\ragged{\rightskip0pt plus1fil\relax}\setlength{\emergencystretch}{10em}",
        r"\begin{longtable}{" + columns + "}",
        command + "{" + _latex_cell(table.caption) + r"} \\",
        r"\toprule " + line(header) + r" \midrule \endfirsthead",
        r"\toprule " + line(header) + r" \midrule \endhead",
        *(line(list(row.values())) for row in table.rows),
        r"\bottomrule",
        r"\end{longtable}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _float(table: Table) -> str:
    """A row whose first cell is not empty starts a block, if any is empty."""
    header: list[Cell] = list(table.rows[0])
    rows = [list(row.values()) for row in table.rows]
    widths = np.max(
        [[sum(map(_digit_widths, str(cell))) for cell in row] for row in (header, *rows)], axis=0
    )
    kind = "table" if (FLOAT_DIGIT * widths + 8).sum() <= COLUMN_POINTS else "table*"
    has_blocks = not all(row[0] for row in rows)
    body = [
        r"\midrule " * (not number or (has_blocks and bool(row[0])))
        + " & ".join(map(_latex_cell, row))
        + r" \\"
        for number, row in enumerate(rows)
    ]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{kind}}}[tp]",
        r"\caption{" + _latex_cell(table.caption) + "}",
        rf"\label{{{table.label}}}",
        r"\smallskip\centering\small\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        r"\begin{tabular}{" + "l" * len(header) + "}",
        r"\toprule " + " & ".join(map(_latex_cell, header)) + r" \\",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _column_shares(rows: list[list[Cell]]) -> tuple[str, list[float]]:
    """The font's size, and each column's share of the line. Long cells wrap."""

    def width(cell: Cell, points: float, is_wrapped: bool) -> float:
        if isinstance(cell, GraphCell):
            return GRAPH_POINTS
        words = re.split(r"(?<=[-–_/])|\s|\0", breakable(cell)) if is_wrapped else [cell]
        return points * max(sum(map(_digit_widths, word)) for word in words)

    for size, points in FONTS.items():  # noqa: B007
        least, most = (
            np.max([[width(cell, points, wrapped) for cell in row] for row in rows], axis=0)
            + 2 * PADDING
            for wrapped in (True, False)
        )
        if least.sum() <= LINE_POINTS:
            break
    # The narrow columns get all that they want, and the wide ones share the rest.
    caps = np.linspace(0, most.max(), 400)[:, None]
    widths = np.minimum(most, np.maximum(least, caps))
    best = widths[max(0, (widths.sum(axis=1) <= LINE_POINTS).sum() - 1)]
    return size, (np.floor(1e4 * best / max(LINE_POINTS, best.sum())) / 1e4).tolist()


def _digit_widths(character: str) -> float:
    if character in "MW":
        return 2.1
    return 1.6 if character.isupper() or character in "mw%→±×" else 1.05


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, Bold):
        return rf"\textbf{{\boldmath {escaped(cell)}}}"
    if isinstance(cell, str):
        return escaped(cell)
    nodes = []
    for i, name in enumerate(cell.labels):
        angle = math.pi - 2 * math.pi * i / len(cell.names)  # Clockwise from the left.
        place = f"({0.45 * math.cos(angle):.2f}, {0.45 * math.sin(angle):.2f})"
        label = rf"{{\tiny {_latex_cell(name)}}}"
        nodes.append(rf"\node[draw, circle, inner sep=1pt] (n{i}) at {place} {label};")
    edges = [rf"\draw[-latex] (n{i}) -- (n{j});" for i, j in cell.edges()]
    return r"\tikz[baseline=-0.5ex]{" + " ".join(nodes + edges) + "}"


def keys_of(graphs: Iterable[GraphCell]) -> list[str]:
    """The distinct keys that these graphs need."""
    return [key for key in dict.fromkeys(graph.key() for graph in graphs) if key]
