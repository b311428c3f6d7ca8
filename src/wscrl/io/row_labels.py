"""Which column of a table names its rows, and what such labels say about the rows' order."""

import re
from collections.abc import Sequence

import numpy as np

from wscrl.arrays import Floats

WHOLE = re.compile(r"0*(\d+)(\.0*)?")
IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|bmp|gif|tiff?|webp|p[gp]m)$")
FILE_IN_A_FOLDER = re.compile(r".*[/\\]([^/\\]+\.[a-z]\w{1,4})")
# Among fewer rows, a variable's values can be distinct and evenly spaced by chance.
LEAST_COUNTED = 10


def plain_label(label: object) -> str:
    """Spreadsheets turn 0001 into 1, pandas 1 into 1.0, and people shorten a file's path."""
    text = str(label).casefold()
    text = IMAGE_SUFFIX.sub("", file[1] if (file := FILE_IN_A_FOLDER.fullmatch(text)) else text)
    return number[1] if (number := WHOLE.fullmatch(text)) else text


def numbers_in(labels: Sequence[object]) -> list[tuple[int, ...]]:
    return [tuple(map(int, re.findall(r"\d{1,30}", str(label)))) for label in labels]


def is_in_order(labels: Sequence[object]) -> bool:
    """Whether their numbers rise, as in img9, img10. Labels without numbers show no disorder."""
    numbers = numbers_in(labels)
    return numbers == sorted(numbers)


def counts_rows(column: Floats) -> bool:
    """As a sample's number or a time does: it never repeats, and fills its range in even steps."""
    ordered = np.sort(column)
    steps = np.diff(ordered)
    if len(column) < LEAST_COUNTED or not (steps > 0).all():
        return False
    if (ordered % 1 == 0).all() and ordered[-1] - ordered[0] < 2 * len(column):
        return True  # Also with rows left out.
    is_sorted = np.array_equal(column, ordered)
    return bool(is_sorted and np.ptp(steps) < 1e-3 * steps.mean())
