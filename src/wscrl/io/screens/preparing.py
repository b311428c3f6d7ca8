"""From a screen as it was read to the cells, genes and values that are fitted."""

from dataclasses import replace

import numpy as np

from wscrl.arrays import Integers
from wscrl.errors import InputError
from wscrl.io.labelled_rows import LabelledRows
from wscrl.io.labels import MAX_ENVIRONMENTS, MIN_ROWS, Titles, is_blank, titles_of
from wscrl.io.screens.counts import LEAST_GENES, doubt_of_counts
from wscrl.io.screens.genes import LEAST_DETECTED, MOST_GENES, GeneStatistics
from wscrl.io.screens.guides import Guides, some
from wscrl.io.screens.matrices import is_whole, range_of, totals_of
from wscrl.io.screens.screen import Screen, check_not_negative, expression_of, factors_of
from wscrl.io.tables.table_file import MAX_COLUMNS
from wscrl.progress import logger


def holds_counts(rows: LabelledRows, asked: bool | None) -> bool:
    """As the user `asked`, or else as the values show."""
    if rows.x.ndim > 2 and asked:
        raise InputError(f"--counts is for cells by genes, and {rows.where} holds images.")
    if asked is not None:
        return asked
    if rows.x.ndim > 2 or rows.x.shape[1] < LEAST_GENES or not is_whole(rows.x):
        return False
    if not rows.are_cells and (doubt := doubt_of_counts(rows.x)):
        logger.info(
            f"{rows.where}: the whole numbers are read as they are, since {doubt}. If they are a "
            "screen's counts, give --counts."
        )
        return False
    return True


def prepared(
    rows: LabelledRows, reference: object, are_counts: bool
) -> tuple[LabelledRows, Screen]:
    """The cells keep their order."""
    x, where = rows.x, rows.where
    titles = titles_of(rows.labels, x.shape[0], where, "environments")
    cells = np.arange(x.shape[0])
    depth = factors = None
    notes = []
    if are_counts:
        check_not_negative(x, where)
        totals = totals_of(x)
        cells = np.flatnonzero(totals > 0)
        if empty := len(totals) - len(cells):
            notes.append(f"{empty:,} cell(s) without any count were left out.")
    guides = Guides.among(titles[cells], reference, where)
    notes += _notes_on(guides, titles[cells])
    cells = cells[guides.keeps(titles[cells])]
    labels = guides.pooled(titles[cells])
    if (count := len({*map(str.casefold, labels)})) > MAX_ENVIRONMENTS:
        raise InputError(
            f"{where} has {count:,} environments of {MIN_ROWS} cells or more; the limit is "
            f"{MAX_ENVIRONMENTS:,}. Name the column of the guides' genes, or keep fewer."
        )
    if are_counts:
        depth = float(np.median(totals[cells]))
        factors = factors_of(totals, depth)
    statistics = GeneStatistics.of(x, cells, factors)
    read = _genes_to_read(rows, statistics)
    was_whole = is_whole(x)
    notes = [_note_on_values(depth, was_whole), *notes, *_notes_on_genes(rows, read)]
    means = statistics.value_means.tolist()
    screen = Screen(rows.names, means, read.tolist(), depth, was_whole, guides, notes)
    expression = expression_of(x, cells, read, factors, where)
    for note in notes:
        logger.warning(f"{where}: {note}")
    groups = None if rows.groups is None else rows.groups[cells]
    return replace(
        rows, x=expression, labels=labels, names=screen.read_names, groups=groups
    ), screen


def _genes_to_read(rows: LabelledRows, statistics: GeneStatistics) -> Integers:
    read: Integers
    if rows.asked:
        read = np.flatnonzero([name in rows.asked for name in rows.names or ()])
    elif range_of(rows.x)[0] < 0:  # Scaled genes all have one variance, which cannot rank them.
        read = np.arange(rows.x.shape[1])
    else:
        read = statistics.most_variable()
    if not 2 <= len(read) <= MAX_COLUMNS:
        raise InputError(
            f"{rows.where} has {len(read):,} genes to read, but needs 2 to {MAX_COLUMNS:,}. Give "
            "raw counts, or choose genes with --columns."
        )
    return read


def _note_on_values(depth: float | None, was_whole: bool) -> str:
    if depth is not None:
        return (
            f"The values were read as raw counts. Each cell was scaled to {depth:,.0f} counts, and "
            "log(1 + count) was taken. --no-counts (counts=False) leaves them as they are."
        )
    if was_whole:
        return "The whole numbers were left as they are. --counts (counts=True) takes depth out."
    return "The values are no raw counts, and were left as they are."


def _notes_on(guides: Guides, titles: Titles) -> list[str]:
    notes = []
    if len(guides.controls) > 1:
        notes.append(f"The controls {some(guides.controls)} were pooled as the reference.")
    gone = titles[~guides.keeps(titles)]
    if unlabelled := sum(map(is_blank, gone)):
        notes.append(f"{unlabelled:,} cell(s) without a label were left out.")
    if small := [title for title in guides.left_out if not is_blank(title)]:
        notes.append(
            f"{len(small):,} label(s) with under {MIN_ROWS} cells were left out, with "
            f"{len(gone) - unlabelled:,} cell(s) in all: {some(small)}."
        )
    return notes


def _notes_on_genes(rows: LabelledRows, read: Integers) -> list[str]:
    if rows.asked or len(read) == rows.x.shape[1]:
        return []
    which = "the most variable of those" if len(read) == MOST_GENES else "those"
    return [
        f"{len(read):,} of the {rows.x.shape[1]:,} genes are read: {which} that at least "
        f"{LEAST_DETECTED:.0%} of the cells show."
    ]
