"""Which columns and rows of a table to read: `--columns`, `--ignore`, `--drop-incomplete`."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from wscrl.errors import InputError, with_suggestion


@dataclass(frozen=True)
class Selection:
    """Each word is a name in any letter case, a pattern with `*`, or several between commas."""

    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    drop_incomplete: bool = False

    def asked(self, names: Collection[str]) -> set[str]:
        return _named(self.columns, names)

    def ignored(self, names: Collection[str]) -> set[str]:
        return _named(self.ignore, names)

    def kept(self, names: Collection[str]) -> set[str]:
        """A table with none of `columns` stays whole, since they may all be its partner's."""
        return (self.asked(names) or set(names)) - self.ignored(names)

    def check(self, names: Collection[str], where: object) -> None:
        """That every word names something."""
        for flag, words in (("--columns", self.columns), ("--ignore", self.ignore)):
            for word in (part for given in words for part in _parts(given, names)):
                if not _named([word], names):
                    raise InputError(
                        f"{flag}: there is no {with_suggestion(word, names)} in {where}."
                    )


EVERYTHING = Selection()


def ignore_flag(names: Iterable[object]) -> str:
    """Ready to paste into a shell."""
    words = [f"--ignore={name}" if name.startswith("-") else name for name in map(str, names)]
    plain, dashed = ([w for w in words if w.startswith("-") == side] for side in (False, True))
    return shlex.join(["--ignore"] * bool(plain) + plain + dashed)


def _parts(word: str, names: Collection[str]) -> list[str]:
    return [word] if word in names else [part.strip() for part in word.split(",")]


def _named(words: Iterable[str], names: Collection[str]) -> set[str]:
    exact, found = set(names), set()
    for word in (part for given in words for part in _parts(given, exact)):
        pattern = word.casefold().replace("[", "[[]")
        found |= {word} & exact or {n for n in names if fnmatchcase(n.casefold(), pattern)}
    return found
