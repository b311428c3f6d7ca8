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
MANY_ROWS = 100  # From here, even steps overall are enough, whatever their jitter.
# The spread of a clock's steps, as a share of one. Those of a sorted sample have about 1.6.
MOST_JITTER = 0.3
# A sorted Gaussian sample has a correlation of 0.98 with its rank.
LEAST_EVENNESS = 0.995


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
    if len(column) < LEAST_COUNTED or not np.isfinite(column).all():
        return False
    ordered = np.sort(column)
    steps = np.diff(ordered)
    if not (steps > 0).all():
        return False
    if (ordered % 1 == 0).all() and ordered[-1] - ordered[0] < 2 * len(column):
        return True  # Also with rows left out.
    if not (np.array_equal(column, ordered) or np.array_equal(column[::-1], ordered)):
        return False
    # A table may also be sorted by a variable, whose steps are irregular and longest in its tails.
    low, middle, high = np.quantile(steps, [0.25, 0.5, 0.75])
    is_even = np.corrcoef(ordered, np.arange(len(ordered)))[0, 1] > LEAST_EVENNESS
    return bool(high - low < MOST_JITTER * middle or (is_even and len(column) >= MANY_ROWS))
