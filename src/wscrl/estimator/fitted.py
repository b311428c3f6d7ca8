"""A model of a user's data, and its codes for more observations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import networkx as nx
import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.base import DataKind
from wscrl.config.methods import MethodSpec
from wscrl.data.features import Features
from wscrl.data.objects import Objects
from wscrl.errors import InputError
from wscrl.estimator.checks import (
    ASSUMPTIONS,
    COARSE,
    COARSE_EDGES,
    LOCAL,
    UNIDENTIFIED,
    Check,
    listed,
)
from wscrl.estimator.diagnostics import Confidence, Diagnostics
from wscrl.estimator.dynamics import Dynamics
from wscrl.estimator.error_model import ErrorModel
from wscrl.estimator.halves import LEAST_AGREEMENT
from wscrl.estimator.scales import Scale, values_of
from wscrl.estimator.scm import LatentScm
from wscrl.io.screens.screen import Screen
from wscrl.methods.base import Method, Sizes

CHUNK = 2000  # Rows that are encoded at once.
MAX_NAME = 60  # Characters, so that a name fits in a figure.
DEPTH_IS_TECHNICAL = "A cell's total count says nothing of its variables, so it was taken out."


@dataclass(frozen=True)
class Fitted:
    """Observations → `features` → `model` → variables, which follow `scm`.

    Attributes:
        solver: The registered method that `model` is. `auto` chooses among several.
        names: Of the observations' columns, if they have any.
        max_pixel_value: As in `UserPairs`. Deep images that it reads later are scaled alike.
        samples: The number of pairs or rows that were used.
        losses: Every restart's validation loss, or None where it has none or diverged.
        confidence: None if the number of latents was given.
        checks: Those that failed.
        stability: The share of restarts that found each edge, (latents, latents).
        loadings: Each variable's effect on each feature or pixel.
        scales: From each code to the value that users see.
        dynamics: The mechanisms of a series.
        errors: Of its what-ifs. None without a decoder, and in the models of earlier releases.
        roles: The columns that were named as the environment, time, action and episode.
        screen: Makes the observations from a screen's cells, if the data were one.
    """

    kind: DataKind
    method: str
    solver: str
    spec: MethodSpec
    sizes: Sizes
    names: list[str] | None
    variables: list[str]
    max_pixel_value: int | None
    samples: int
    seed: int
    losses: list[float | None]
    confidence: Confidence | None
    checks: list[Check]
    diagnostics: Diagnostics
    features: Features | Objects
    model: Method
    scm: LatentScm
    stability: Floats
    loadings: Floats
    scales: list[Scale]
    dynamics: Dynamics | None = None
    errors: ErrorModel | None = None
    roles: dict[str, Any] = field(default_factory=dict)
    screen: Screen | None = None

    def encode(self, x: NDArray[Any], where: object = "x", kept: Any = None) -> Floats:
        """The variables. `kept` marks these among the rows of `where`, if they are not all."""
        return values_of(self.scales, self.codes(x, where, kept))

    @torch.no_grad()
    def codes(self, x: NDArray[Any], where: object = "x", kept: Any = None) -> Floats:
        """As `model` and `scm` have them, before their scales."""
        parts = (self.features.encode(x[i : i + CHUNK]) for i in range(0, len(x), CHUNK))
        codes = torch.cat([self.model.represent(part)[..., 0] for part in parts]).numpy()
        if len(rows := np.flatnonzero(~np.isfinite(codes).all(axis=1))):
            first = rows[0] if kept is None else np.flatnonzero(kept)[rows[0]]
            more = f", and {len(rows) - 1} more" if len(rows) > 1 else ""
            raise InputError(
                f"{where}, row {first + 1} (counting from 1) has no finite code: it holds a value "
                f"of {np.abs(x[rows[0]]).max():.3g}, far outside the data that the model was "
                f"fitted to. Correct or remove it{more}."
            )
        return codes

    @torch.no_grad()
    def infer_targets(self, x: NDArray[Any], x_after: NDArray[Any]) -> Integers | None:
        """0 for no intervention and i + 1 for variable i; None if the method cannot tell."""
        targets: list[int] = []
        for i in range(0, len(x), CHUNK):
            halves = (self.features.encode(half[i : i + CHUNK]) for half in (x, x_after))
            if (target := self.model.infer_targets(*halves)) is None:
                return None
            targets += target.tolist()
        return np.array(targets)

    def renamed(self, names: Mapping[str, str]) -> Self:
        for old, new in names.items():
            if old not in self.variables:
                raise InputError(
                    f"There is no variable {old!r}; they are {', '.join(self.variables)}."
                )
            if not (
                isinstance(new, str) and new.isprintable() and 0 < len(new.strip()) <= MAX_NAME
            ):
                raise InputError(
                    f"{old}'s name must be 1 to {MAX_NAME} printable characters, not {new!r}."
                )
        variables = [names.get(old, old).strip() for old in self.variables]
        for name in variables:
            if [other.casefold() for other in variables].count(name.casefold()) > 1:
                raise InputError(f"Two variables would be called {name!r}.")
        return replace(self, variables=variables)

    @property
    def is_paired(self) -> bool:
        return self.kind == "pairs"

    @property
    def columns(self) -> list[str] | None:
        """The names that new data should have. Of a screen's, only some are `names`."""
        return self.screen.genes if self.screen else self.names

    @property
    def preparation(self) -> list[str]:
        """What was done to a screen or a log before the fit."""
        return self.screen.notes if self.screen else self.diagnostics.notes

    @property
    def adjacency(self) -> Adjacency:
        return self.scm.parents.numpy()

    @property
    def lags(self) -> Integers:
        """Of a series' edges, and 0 where there is none."""
        return nx.to_numpy_array(self.graph, dtype=int, weight="lag")

    @property
    def graph(self) -> nx.DiGraph:
        """Edges have their `stability` and `slope`, and if tested `effect`, `chance` and `p_value`.

        Those of a series have their `lag`, and may form cycles.
        """
        tests = {(e["source"], e["target"]): e for e in self.diagnostics.edges}
        graph = nx.DiGraph(has_lags=True) if self.kind == "series" else nx.DiGraph()
        graph.add_nodes_from(self.variables)
        for i, j in np.argwhere(self.adjacency).tolist():
            test = {k: v for k, v in tests.get((i, j), {}).items() if k not in ("source", "target")}
            slope = float(self.scm.weights[i, j]) * self.scales[j].slope / self.scales[i].slope
            if "effect" in test:
                test["effect"] = math.copysign(test["effect"], slope)
            facts = {"stability": float(self.stability[i, j]), "slope": slope, **test}
            graph.add_edge(self.variables[i], self.variables[j], **facts)
        return graph

    @property
    def targets(self) -> dict[str, list[str]]:
        """Of each environment, the reference first; or of each label and set-point."""
        return {
            each["title"]: [self.variables[i] for i in each["targets"]]
            for each in self.diagnostics.environments or self.diagnostics.actions
        }

    @property
    def delays(self) -> dict[str, int]:
        """Of a series: the rows from each label or set-point to its effect."""
        return {each["title"]: each["delay"] for each in self.diagnostics.actions}

    @property
    def warnings(self) -> list[str]:
        return [check.worded(self.variables) for check in self.checks]

    @property
    def unidentified(self) -> list[str]:
        """The warnings that no better fit of these data would remove."""
        return [check.worded(self.variables) for check in self.checks if check.code in UNIDENTIFIED]

    def is_doubted(self, variable: int) -> bool:
        return any(check.is_about(variable) for check in self.checks)

    @property
    def trusted(self) -> list[str]:
        """Beside a warning, those that both halves of the data give and no warning names."""
        doubts = [each for each in self.checks if each.code not in ("outliers", "unsettled_edges")]
        if not doubts:
            return self.variables
        if any(check.code not in LOCAL for check in doubts):
            return []
        return [
            self.variables[i]
            for i, agreement in enumerate(self.diagnostics.agreement)
            if agreement >= LEAST_AGREEMENT and not any(check.is_about(i) for check in doubts)
        ]

    @property
    def sureness(self) -> str:
        """Of the number of variables. No count is sure while a check fails.

        Most screens have inert guides, so an idle environment leaves a count fairly sure.
        """
        if self.confidence is None:
            return "given"
        if not self.checks or self.confidence.level == "unsure":
            return ": ".join(self.confidence)
        if all(check.code == "idle_environments" for check in self.checks):
            return f"fairly sure: {self.confidence.reason}"
        return "unsure: see the warnings"

    @property
    def identification(self) -> dict[str, str]:
        """For each variable, what its interventions were seen to do.

        One that leaves the causes acting looks like a perfect one on a variable without causes.
        """
        targeted = {name for names in self.targets.values() for name in names}
        said = {}
        for name, causes in self.graph.pred.items():
            if self.kind == "series":
                movers = [title for title, names in self.targets.items() if name in names]
                said[name] = f"moved by {listed(movers) or 'no action, so it may be a mixture'}"
            elif self.targets and name not in targeted:
                said[name] = "no environment changes it, so it may be a mixture with others"
            elif causes:
                said[name] = f"its intervention was seen to cut it off from {', '.join(causes)}"
            else:
                said[name] = "no cut was seen, so it may be a root or a mixture with its causes"
        return said

    @property
    def assumptions(self) -> tuple[str, ...]:
        has_depth = self.screen is not None and self.screen.depth is not None
        *usual, of_edges = ASSUMPTIONS[self.kind]
        of_edges = COARSE_EDGES if self.solver in COARSE else of_edges
        return (*usual, of_edges) + (DEPTH_IS_TECHNICAL,) * has_depth
