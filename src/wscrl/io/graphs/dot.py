"""The nodes and edges of a DOT file, by Graphviz's grammar.

pydot refuses parts of that grammar, such as `a, b -> c` and `[a=1; b=2]`.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

Attributes = dict[str, str]
TOKEN = re.compile(
    r"""(?P<skipped> ^\#.* | \s | //.* | /\*[\s\S]*?\*/ )
    | "(?P<quoted> (?:[^"\\]|\\[\s\S])* )"
    | (?P<symbol> -> | -- | [{}\[\];,=:+<] )
    | (?P<word> -?(?:\.\d+|\d+\.\d*) | -?[\w\x80-\U0010ffff]+ )""",
    re.VERBOSE | re.MULTILINE,
)
KEYWORDS = {"strict", "graph", "digraph", "subgraph", "node", "edge"}
NAME = "name"
END = "the end"


class Token(NamedTuple):
    """`kind` is a symbol or keyword itself, or else NAME or END."""

    kind: str
    text: str


class Dot:
    """`nodes` has each node's attributes. Reading stops once it has more than `most_nodes`."""

    def __init__(self, text: str, most_nodes: int) -> None:
        self.nodes: dict[str, Attributes] = {}
        self.edges: list[tuple[str, str, Attributes]] = []
        self._most_nodes = most_nodes
        self._tokens = _tokens(text)
        self._next = next(self._tokens)
        self._skip("strict")
        is_directed = self._take("graph", "digraph").kind == "digraph"
        self._arrow = "->" if is_directed else "--"
        self._skip(NAME)
        self._block({"dir": "forward" if is_directed else "none"})
        self._take(END)

    def _block(self, defaults: Attributes) -> list[str]:
        """Returns the nodes that it names. `defaults` are the attributes of its edges."""
        held: list[str] = []
        self._take("{")
        while not self._skip("}"):
            if self._skip("edge"):
                defaults = defaults | self._attributes()
            elif self._skip("node") or self._skip("graph"):
                self._attributes()
            elif not self._skip(";"):
                held += self._statement(defaults)
        return [*dict.fromkeys(held)]

    def _statement(self, defaults: Attributes) -> list[str]:
        is_subgraph = self._next.kind != NAME
        ends = [self._end(defaults)]
        while self._skip(self._arrow):
            ends.append(self._end(defaults))
        given = self._attributes()
        for sources, targets in pairwise(ends):
            self.edges += [(*pair, defaults | given) for pair in product(sources, targets)]
        if len(ends) == 1 and not is_subgraph:
            for node in ends[0]:
                self.nodes[node] |= given
        return [node for end in ends for node in end]

    def _end(self, defaults: Attributes) -> list[str]:
        """A subgraph or a list of nodes. A setting such as `rankdir=LR` holds none."""
        if self._skip("subgraph"):
            self._skip(NAME)
        if self._next.kind == "{":
            return self._block(defaults)
        names = [self._name()]
        if self._skip("="):
            self._name()
            return []
        while self._next.kind in (":", ","):
            is_port = self._take(":", ",").kind == ":"
            name = self._name()
            names += [] if is_port else [name]
        for name in names:
            self.nodes.setdefault(name, {})
        if len(self.nodes) > self._most_nodes:
            raise OverflowError
        return names

    def _attributes(self) -> Attributes:
        given = {}
        while self._skip("["):
            while not self._skip("]"):
                key = self._name()
                given[key] = self._name() if self._skip("=") else ""
                if self._next.kind in (",", ";"):
                    self._take(",", ";")
        return given

    def _name(self) -> str:
        name = self._take(NAME).text
        return name + self._name() if self._skip("+") else name

    def _skip(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._take(kind))

    def _take(self, *kinds: str) -> Token:
        if (token := self._next).kind not in kinds:
            raise ValueError(f"expected {' or '.join(kinds)}, but found {token.text or END}")
        self._next = next(self._tokens, token)
        return token


def _tokens(text: str) -> Iterator[Token]:
    at = 0
    while at < len(text):
        if not (match := TOKEN.match(text, at)):
            raise ValueError(f"cannot read {text[at : at + 30]!r}")
        at = match.end()
        if match["symbol"] == "<":
            start = at
            at = _end_of_html(text, at)
            yield Token(NAME, text[start : at - 1])
        elif match["quoted"] is not None:
            yield Token(NAME, re.sub(r'\\(["\\])|\\\n', r"\1", match["quoted"]))
        elif match["symbol"] or match[0].lower() in KEYWORDS:
            yield Token(match[0].lower(), match[0])
        elif match["word"]:
            yield Token(NAME, match[0])
    yield Token(END, "")


def _end_of_html(text: str, start: int) -> int:
    depth = 1
    for bracket in re.compile("[<>]").finditer(text, start):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return bracket.end()
    raise ValueError("a < is never closed")
