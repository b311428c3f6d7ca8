"""The flags that say how to read a user's files, such as `--columns` and `--sep`."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

from wscrl.errors import InputError, with_suggestion
from wscrl.io.file_kinds import MAX_MEGABYTES


@dataclass(frozen=True)
class Selection:
    """A word of `columns` or `ignore` is a name in any case, a pattern, or several between commas.

    Attributes:
        missing: Values that stand for a missing one.
        header: The line that names the columns, or 0 for none: for all tables, or for each. By
            default it is looked for.
        sheet: Each workbook is read at the first of these that it has.
        by_order: What no names or labels can match is matched by its place.
        allow_extremes: Values far from all others are real.
        threshold: A graph's weights up to this size are no edges.
        group: The column or array that names each row's subject or block. It is never data.
        megabytes: That a table may have.
    """

    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    drop_incomplete: bool = False
    missing: tuple[float, ...] = ()
    sep: str | None = None
    header: tuple[int, ...] = ()
    sheet: tuple[str, ...] = ()
    by_order: bool = False
    allow_extremes: bool = False
    threshold: float | None = None
    group: str | None = None
    megabytes: int = MAX_MEGABYTES

    @property
    def picks_cells(self) -> bool:
        return bool(self.columns or self.ignore or self.drop_incomplete or self.missing)

    def beside_a_table(self) -> Self:
        """For a command's graph or targets, which need not be laid out like its table."""
        return replace(self, sep=None, header=())

    def of_table(self, place: int) -> Self:
        """For one of a command's tables. The last header serves those that follow too."""
        return replace(self, header=self.header[place : place + 1] or self.header[-1:])

    def asked(self, names: Collection[str]) -> set[str]:
        return _named(self.columns, names)

    def ignored(self, names: Collection[str]) -> set[str]:
        return _named(self.ignore, names) | self.naming_groups(names)

    def naming_groups(self, names: Collection[str]) -> set[str]:
        return _named(self._group_words, names)

    def kept(self, names: Collection[str]) -> set[str]:
        """A table with none of `columns` stays whole, since they may all be its partner's."""
        return (self.asked(names) or set(names)) - self.ignored(names)

    def check(self, names: Collection[str], where: object, of_columns: str = "--columns") -> None:
        """That every word names something. `of_columns` is the flag that gave `columns`."""
        flags = {of_columns: self.columns, "--ignore": self.ignore, "--group": self._group_words}
        for flag, words in flags.items():
            for word in (part for given in words for part in _parts(given, names)):
                if not _named([word], names):
                    raise InputError(
                        f"{flag}: there is no {with_suggestion(word, names)} in {where}."
                    )

    @property
    def _group_words(self) -> tuple[str, ...]:
        return () if self.group is None else (self.group,)


EVERYTHING = Selection()


def ignore_flag(names: Iterable[object]) -> str:
    """Ready to paste into a shell."""
    words = [f"--ignore={name}" if name.startswith("-") else name for name in map(str, names)]
    plain, dashed = ([w for w in words if w.startswith("-") == side] for side in (False, True))
    return shlex.join(["--ignore"] * bool(plain) + plain + dashed)


def _parts(word: str, names: Collection[str]) -> list[str]:
    return [word] if word in names else [part.strip() for part in word.split(",")]


def _named(words: Iterable[str], names: Collection[str]) -> set[str]:
    exact = set(names)
    found = set()
    for word in (part for given in words for part in _parts(given, exact)):
        pattern = word.casefold().replace("[", "[[]")
        found |= {word} & exact or {n for n in names if fnmatchcase(n.casefold(), pattern)}
    return found
