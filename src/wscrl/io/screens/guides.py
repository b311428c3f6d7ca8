"""Which of a screen's guides are its controls, and which have too few cells to be fitted."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wscrl.errors import InputError
from wscrl.io.labels import MIN_ROWS, NONE, Titles, is_blank, title_of
from wscrl.io.selection import Selection

# With a guide's number, as in NTC_3. Not "wt" or "ref", since WT1 and REF1 are genes.
CONTROL = re.compile(
    r"((neg(ative)?[\W_]?)?(control|ctrl)|non[\W_]?targeting|ntc?|unperturbed)([\W_]*g?\d+)?",
    re.IGNORECASE,
)
MOST_NAMED = 5  # In a sentence.


@dataclass(frozen=True)
class Guides:
    """What became of a screen's labels.

    Attributes:
        reference: The title of the controls, if the user or their names gave it.
        controls: The labels that it stands for.
        left_out: The labels whose cells are not fitted.
    """

    reference: str | None
    controls: list[str]
    left_out: list[str]

    @classmethod
    def among(cls, titles: Titles, reference: object, where: object) -> Self:
        spelt = {_key(title): title or NONE for title in reversed([*dict.fromkeys(titles)])}
        sizes = Counter(map(_key, titles))
        controls = _controls(sorted(spelt.values()), reference, where)
        if controls and (count := sum(sizes[_key(each)] for each in controls)) < MIN_ROWS:
            raise InputError(
                f"The controls of {where} ({some(controls)}) have {count} cell(s), but need "
                f"{MIN_ROWS}. Name others with --reference."
            )
        # Beside known controls, a cell without a label is one whose guide was not detected.
        left_out = [
            title
            for key, title in sorted(spelt.items())
            if title not in controls and (sizes[key] < MIN_ROWS or (controls and is_blank(title)))
        ]
        if len(spelt) - len(left_out) - len(controls) + bool(controls) < 2:
            raise InputError(
                f"{where} needs controls and a perturbation with {MIN_ROWS} cells each, and its "
                f"labels are {some(sorted(spelt.values()))}. Name another column, such as that of "
                "the guides' genes."
            )
        pooled = controls[0] if len(controls) == 1 else title_of(reference) or "controls"
        return cls(pooled if controls else None, controls, left_out)

    def keeps(self, titles: Titles) -> NDArray[np.bool_]:
        gone = {*map(_key, self.left_out)}
        return np.array([_key(title) not in gone for title in titles])

    def pooled(self, titles: Titles) -> Titles:
        """With one title for all controls."""
        controls = {*map(_key, self.controls)}
        return np.array([self.reference if _key(t) in controls else t for t in titles], object)

    def has_title(self, label: object) -> bool:
        """Whether it still names an environment, if it ever did."""
        gone = {*self.left_out, *self.controls} - {self.reference}
        return _key(title_of(label)) not in {_key(str(title)) for title in gone}


def some(titles: list[str]) -> str:
    more = len(titles) - MOST_NAMED
    return ", ".join(map(repr, titles[:MOST_NAMED])) + f" and {more:,} more" * (more > 0)


def _key(title: str) -> str:
    return title.casefold() or NONE


def _controls(titles: list[str], reference: object, where: object) -> list[str]:
    """A reference that names none is left to the message that suggests another."""
    if reference is None:
        return [title for title in titles if CONTROL.fullmatch(title)]
    named = Selection((title_of(reference) or NONE,))
    if controls := named.asked(titles):
        named.check(titles, where, "--reference")
    return sorted(controls)
