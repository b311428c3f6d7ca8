"""A user's graph file: an edge list with the columns source and target."""

from pathlib import Path

from wscrl.errors import InputError
from wscrl.storage.delimited import read_rows

COLUMNS = ("source", "target")


def read_edges(path: Path) -> list[tuple[str, str]]:
    """The distinct edges. Other columns, and any title above the header, are ignored."""
    rows = read_rows(path, COLUMNS)
    if not rows:
        return []
    for start, header in enumerate(rows, start=1):  # noqa: B007
        names = [cell.lower() for cell in header.cells]
        if set(COLUMNS) <= set(names):
            break
    else:
        raise InputError(
            f"{path} has no header with the columns source and target; "
            f"line {rows[0].line} reads {','.join(rows[0].cells)[:80]!r}."
        )
    edges = []
    for row in rows[start:]:
        source, target = (row.cell(names.index(column)) for column in COLUMNS)
        where = f"{path}, line {row.line}"
        if len(row.cells) > len(names):
            raise InputError(f"{where} has {len(row.cells)} cells; the header has {len(names)}.")
        if not (source and target):
            raise InputError(f"{where}: an edge needs both a source and a target.")
        if source == target:
            raise InputError(f"{where}: {source!r} cannot be its own cause.")
        if (source.lower(), target.lower()) != COLUMNS:  # Joined files repeat their header.
            edges.append((source, target))
    return list(dict.fromkeys(edges))
