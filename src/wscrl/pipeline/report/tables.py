"""One table as CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
from tabulate import tabulate

from wscrl.io.csv_text import as_csv

NOT_APPLICABLE = "–"
NOT_AVAILABLE = "not available"
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "β": r"$\beta$",
        "²": r"$^2$",
        "±": r"$\pm$",
        "→": r"$\to$",
        "–": "--",
        "†": r"\dag{}",
        "×": r"$\times$",
    }
)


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

    def positions(self) -> list[tuple[float, float]]:
        """Nodes on the unit circle, clockwise from the left."""
        angles = [math.pi - 2 * math.pi * i / len(self.names) for i in range(len(self.names))]
        return [(math.cos(angle), math.sin(angle)) for angle in angles]

    def __str__(self) -> str:
        return ", ".join(f"{self.labels[i]} → {self.labels[j]}" for i, j in self.edges()) or "empty"


Cell = str | GraphCell


@dataclass(frozen=True)
class Table:
    """`data` has full precision and goes to the CSV; `rows` are what people read."""

    data: pd.DataFrame
    rows: list[dict[str, Cell]]
    caption: str
    picture: str | None = None


def render(table: Table) -> dict[str, bytes]:
    """The table's files, by suffix."""
    texts = {"csv": as_csv(table.data), "md": _markdown(table), "tex": _latex(table)}
    return {suffix: text.encode() for suffix, text in texts.items()}


def _markdown(table: Table) -> str:
    def escape(cell: Cell) -> str:
        return re.sub(r"([\\|*<\[`])", r"\\\1", str(cell))

    rows = [{key: escape(cell) for key, cell in row.items()} for row in table.rows]
    parts = [escape(table.caption), tabulate(rows, "keys", "github", disable_numparse=True)]
    if table.picture:
        parts.append(f"![The graphs, drawn]({table.picture})")
    return "\n\n".join(parts) + "\n"


def _latex(table: Table) -> str:
    def line(cells: list[Cell]) -> str:
        return " & ".join(map(_latex_cell, cells)) + r" \\"

    header: list[Cell] = list(table.rows[0])
    lines = [
        r"% Needs \usepackage{booktabs,longtable,tikz}.",
        r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}",
        r"\begin{longtable}{" + "l" * len(header) + "}",
        r"\caption{" + _latex_cell(table.caption) + r"} \\",
        r"\toprule " + line(header) + r" \midrule \endfirsthead",
        r"\toprule " + line(header) + r" \midrule \endhead",
        *(line(list(row.values())) for row in table.rows),
        r"\bottomrule",
        r"\end{longtable}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell.translate(LATEX_ESCAPES)
    nodes = [
        rf"\node[draw, circle, inner sep=1pt] (n{i}) at ({0.45 * x:.2f}, {0.45 * y:.2f})"
        rf" {{\tiny {_latex_cell(name)}}};"
        for i, (name, (x, y)) in enumerate(zip(cell.labels, cell.positions(), strict=True))
    ]
    edges = [rf"\draw[-latex] (n{i}) -- (n{j});" for i, j in cell.edges()]
    return r"\tikz[baseline=-0.5ex]{" + " ".join(nodes + edges) + "}"


def keys_of(graphs: Iterable[GraphCell]) -> list[str]:
    """The distinct keys that these graphs need."""
    return [key for key in dict.fromkeys(graph.key() for graph in graphs) if key]
