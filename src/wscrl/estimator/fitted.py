"""A model of a user's data, and its codes for more observations."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.methods import MethodSpec
from wscrl.data.features import Features
from wscrl.data.objects import Objects
from wscrl.errors import InputError
from wscrl.estimator.checks import ASSUMPTIONS, UNPAIRED_ASSUMPTIONS
from wscrl.estimator.diagnostics import Diagnostics
from wscrl.estimator.scm import LatentScm
from wscrl.io.tables.partners import columns_for
from wscrl.methods.base import Method

STORED_NAME = re.compile(r"(?<![\w/.'-])z(\d+)(?![\w/'])")


@dataclass(frozen=True)
class Fitted:
    """Observations → `features` → `model` → variables, which follow `scm`.

    Attributes:
        solver: The registered method that `model` is. The default method chooses among several.
        white: As in `UserPairs`. Deep images that it reads later are scaled alike.
        losses: Every restart's validation loss, or None where it has none or diverged.
        confidence: Of the number of latents; None if it was given.
        stability: The share of restarts that found each edge, (latents, latents).
        drives: Each variable's effect on each feature or pixel.
        pairs: Or rows, of unpaired data.
        given: The environments' targets, if the user gave them.
    """

    method: str
    solver: str
    spec: MethodSpec
    names: list[str] | None
    variables: list[str]
    white: int | None
    pairs: int
    seed: int
    losses: list[float | None]
    confidence: str | None
    diagnostics: Diagnostics
    features: Features | Objects
    model: Method
    scm: LatentScm
    stability: Floats
    drives: Floats
    given: tuple[tuple[int, ...], ...] | None = None

    def encode(self, x: NDArray[Any]) -> Floats:
        return codes_of(self, x)

    def infer_targets(self, x: NDArray[Any], x_after: NDArray[Any]) -> Integers | None:
        return targets_of(self, x, x_after)

    @property
    def adjacency(self) -> Adjacency:
        return self.scm.parents.numpy()

    @property
    def is_paired(self) -> bool:
        return not self.diagnostics.environments

    @property
    def sureness(self) -> str:
        """Of the number of variables. No count is sure while a check fails."""
        if self.confidence is None:
            return "given"
        is_claimed = not self.confidence.startswith("unsure")
        return "unsure: see the warnings" if is_claimed and self.warnings else self.confidence

    @property
    def identification(self) -> dict[str, str]:
        """For each variable, what its interventions were seen to do.

        One that leaves the causes acting looks like a perfect one on a variable without causes.
        """
        is_targeted = {name for names in self.targets.values() for name in names}
        said, graph = {}, self.graph
        for name in self.variables:
            causes = ", ".join(graph.predecessors(name))
            if not self.is_paired and name not in is_targeted:
                said[name] = "no environment changes it, so it may be a mixture with others"
            elif causes:
                said[name] = f"its intervention was seen to cut it off from {causes}"
            else:
                said[name] = "no cut was seen, so it may be a root or a mixture with its causes"
        return said

    @property
    def assumptions(self) -> tuple[str, ...]:
        return ASSUMPTIONS if self.is_paired else UNPAIRED_ASSUMPTIONS

    @property
    def targets(self) -> dict[str, list[str]]:
        """Of each environment, the reference first."""
        return {
            each["title"]: [self.variables[i] for i in each["targets"]]
            for each in self.diagnostics.environments
        }

    @property
    def graph(self) -> nx.DiGraph:
        """Edges have their `stability` and, if tested, their `effect`, `chance` and `p_value`."""
        tests = {(e["source"], e["target"]): e for e in self.diagnostics.edges}
        graph = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        for i, j in self.scm.parents.nonzero().tolist():
            test = {k: v for k, v in tests.get((i, j), {}).items() if k not in ("source", "target")}
            graph.add_edge(
                self.variables[i], self.variables[j], stability=float(self.stability[i, j]), **test
            )
        return graph

    @property
    def warnings(self) -> list[str]:
        return [*map(self._named, self.diagnostics.warnings)]

    @property
    def unidentified(self) -> list[str]:
        return [*map(self._named, self.diagnostics.unidentified)]

    def is_doubted(self, variable: int) -> bool:
        """Whether a warning names it."""
        named = (STORED_NAME.findall(warning) for warning in self.diagnostics.warnings)
        return any(str(variable) in numbers for numbers in named)

    def _named(self, text: str) -> str:
        """Texts are stored with z0, z1, …, whatever the variables are called since."""

        def named(match: re.Match[str]) -> str:
            return (self.variables[int(match[1]) :] or [match[0]])[0]

        return STORED_NAME.sub(named, text)


def renamed(fitted: Fitted, names: Mapping[str, str]) -> Fitted:
    for old, new in names.items():
        if old not in fitted.variables:
            raise InputError(
                f"There is no variable {old!r}; they are {', '.join(fitted.variables)}."
            )
        if not (isinstance(new, str) and new.isprintable() and 0 < len(new.strip()) <= MAX_NAME):
            raise InputError(
                f"{old}'s name must be 1 to {MAX_NAME} printable characters, not {new!r}."
            )
    variables = [names.get(old, old).strip() for old in fitted.variables]
    for name in variables:
        if [other.casefold() for other in variables].count(name.casefold()) > 1:
            raise InputError(f"Two variables would be called {name!r}.")
    return replace(fitted, variables=variables)


CHUNK, MAX_NAME = 2000, 60


def matched(fitted: Fitted, x: NDArray[Any], names: list[str] | None, where: object) -> Any:
    """In the model's order of columns. Columns that it never saw are left out."""
    if fitted.names and names:
        x = x[:, columns_for(fitted.names, names, where)]
    if x.shape[1:] != fitted.features.shape:
        raise InputError(
            f"The model reads observations of the shape {fitted.features.shape}, but those of "
            f"{where} have {x.shape[1:]}."
        )
    return x


@torch.no_grad()
def codes_of(fitted: Fitted, x: NDArray[Any], where: object = "x", kept: Any = None) -> Floats:
    """`kept` marks these among the rows of `where`, if they are not all."""
    parts = (fitted.features.encode(x[i : i + CHUNK]) for i in range(0, len(x), CHUNK))
    codes = torch.cat([fitted.model.represent(part)[..., 0] for part in parts]).numpy()
    if len(rows := np.flatnonzero(~np.isfinite(codes).all(axis=1))):
        first = rows[0] if kept is None else np.flatnonzero(kept)[rows[0]]
        raise InputError(
            f"{where}, row {first + 1} (counting from 1) has no finite code: it holds a value of "
            f"{np.abs(x[rows[0]]).max():.3g}, far outside the data that the model was fitted to. "
            "Correct or remove it" + f", and {len(rows) - 1} more" * (len(rows) > 1) + "."
        )
    return codes


@torch.no_grad()
def targets_of(fitted: Fitted, x: NDArray[Any], x_after: NDArray[Any]) -> Integers | None:
    targets: list[int] = []
    for i in range(0, len(x), CHUNK):
        halves = (fitted.features.encode(half[i : i + CHUNK]) for half in (x, x_after))
        if (target := fitted.model.infer_targets(*halves)) is None:
            return None
        targets += target.tolist()
    return np.array(targets)
