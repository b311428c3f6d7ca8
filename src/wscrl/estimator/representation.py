"""Causal variables and their graph, from a user's pairs or environments."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from torch import Tensor

from wscrl.arrays import Floats, Integers
from wscrl.config.plugins import check_method
from wscrl.errors import InputError
from wscrl.estimator import fitting
from wscrl.estimator.evaluating import evaluated
from wscrl.estimator.familiarity import check_familiar
from wscrl.estimator.fitted import Fitted, codes_of, matched, renamed, targets_of
from wscrl.estimator.reference import with_reference
from wscrl.estimator.saving import read_model, write_model
from wscrl.estimator.scm import (
    Interventions,
    check_lengths,
    checked_rows,
    fresh_noise,
    held_values,
    whole,
)
from wscrl.io.environment_files import counter_among, grouped
from wscrl.io.pair_files import checked, checked_pairs
from wscrl.io.tables.partners import columns_for, partner_rows
from wscrl.io.targets_file import targets_from
from wscrl.sorting.inputs import as_digraph, over_columns

# In deviations of a variable.
FAR = 4.0


class CausalRepresentation(BaseEstimator):  # type: ignore[misc]
    """Learns variables z0, z1, … from pairs before and after single, unknown interventions.

    It also learns them from unpaired environments, for which the default method is invariant-noise.

    Observations are arrays or DataFrames (samples, features), or images (samples, height, width,
    3). DataFrames' columns are matched by name. An intervention maps a variable's name or column
    to a number, or to one number per sample.

    Args:
        latents: The number of variables. By default it is estimated.
        method: Any registered method that reads features.
        restarts: Runs to choose from by validation loss; by default 3 of ilcm-plus, else 1.
        seed: Draws the validation split and the runs.
    """

    def __init__(
        self,
        latents: int | None = None,
        *,
        method: str = "auto",
        restarts: int | None = None,
        seed: int = 0,
    ) -> None:
        self.latents, self.method, self.restarts, self.seed = latents, method, restarts, seed

    def fit(
        self,
        x: Any,
        x_after: Any = None,
        *,
        environment: Any = None,
        reference: Any = None,
        targets: Mapping[Any, Any] | None = None,
    ) -> Self:
        """From pairs, or from observations and their environments.

        Args:
            environment: One label per row, or the name of a DataFrame's column of them.
            reference: The label of the rows without an intervention. It is needed unless the
                targets, an empty label or the data show it.
            targets: For each environment that has any, a variable's name or a list of them.
        """
        if (x_after is None) == (environment is None) or (
            x_after is not None and (reference is not None or targets)
        ):
            raise InputError("Give either x_after, or environment with any reference and targets.")
        if x_after is None:
            return self._fit_environments(x, environment, reference, targets)
        check_method(self.method)
        names, after_names = _names(x), _names(x_after)
        if names and after_names:
            columns_for(after_names, names, "x")
            x_after = x_after.iloc[:, columns_for(names, after_names, "x_after")]
        self.fitted_ = fitting.fit(
            replace(checked_pairs(x, _aligned(x, x_after)), names=names), **self._settings()
        )
        return self

    def _fit_environments(
        self, x: Any, environment: Any, reference: Any, targets: Mapping[Any, Any] | None
    ) -> Self:
        check_method(self.method, "environments")
        if isinstance(environment, str) and not _names(x):
            raise InputError(
                f"x has no named columns, so give one label per row, not {environment!r}."
            )
        if isinstance(environment, str):
            (place,) = columns_for([environment], _names(x) or [], "x")
            x, environment = x.drop(columns=x.columns[place]), x.iloc[:, place]
        elif hasattr(environment, "to_frame"):
            environment = _aligned(x, environment.to_frame()).iloc[:, 0]
            x = x.drop(columns=environment.name, errors="ignore") if _names(x) else x
        seen = checked_pairs(x, x)
        data = grouped(seen.x, environment, "x")
        data = replace(
            data, names=_names(x), max_pixel_value=seen.max_pixel_value, warnings=seen.warnings
        )
        if data.names and (counter := counter_among(data.x, data.environment)) is not None:
            raise InputError(
                f"The column {data.names[counter]!r} counts the rows of an environment, like a "
                "time or an id. Drop it; or, if it is a variable, give an array."
            )
        data = with_reference(data, reference, targets or None, "x")
        known = targets_from(targets, data.titles, "targets") if targets else None
        self.fitted_ = fitting.fit(data, **self._settings(), targets=known)
        return self

    def _settings(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "latents": None if self.latents is None else whole("latents", self.latents, 2),
            "restarts": None if self.restarts is None else whole("restarts", self.restarts, 1),
            "seed": whole("seed", self.seed, 0),
        }

    def fit_transform(self, x: Any, x_after: Any = None, **grouping: Any) -> Floats:
        return self.fit(x, x_after, **grouping).transform(x, allow_extremes=True)

    @property
    def graph_(self) -> nx.DiGraph:
        """The DAG. Edges have their `effect`, `chance`, `p_value` and `stability`."""
        return self._fitted.graph

    @property
    def warnings_(self) -> list[str]:
        """What the checks found. Without any, the fit can be trusted under `assumptions_`."""
        return self._fitted.warnings

    @property
    def assumptions_(self) -> list[str]:
        """What the result rests on, and no data can show."""
        return list(self._fitted.assumptions)

    @property
    def targets_(self) -> dict[str, list[str]]:
        """The variables that each environment changes, the reference first. Pairs have none."""
        return self._fitted.targets

    @property
    def identification_(self) -> dict[str, str]:
        """For each variable, whether its intervention was seen to cut a cause."""
        return self._fitted.identification

    @property
    def unidentified_(self) -> list[str]:
        """What these environments cannot show."""
        return self._fitted.unidentified

    def rename(self, names: Mapping[str, str] | None = None, /, **more: str) -> Self:
        """Name variables, as in `rename(z0="load")`, for the graph, interventions and `save`."""
        self.fitted_ = renamed(self._fitted, {**(names or {}), **more})
        return self

    def evaluate(
        self, x: Any, factors: Any, graph: Any = None, *, allow_extremes: bool = False
    ) -> dict[str, Any]:
        """Scores against true factors (samples, factors), and which variable is which.

        `graph` is over the factors, in any form that `wscrl.sortability` takes.
        """
        observed = self._read(x, allow_extremes)
        values = checked(_aligned(x, factors), "factors")
        names = _names(factors) or [str(i) for i in range(values.shape[1])]
        true = None if graph is None else over_columns(as_digraph(graph, names), names)
        features = self._fitted.features.encode(observed).numpy()
        return evaluated(
            self._fitted, codes_of(self._fitted, observed), features, values, names, true
        )

    def transform(self, x: Any, *, allow_extremes: bool = False) -> Floats:
        """The variables, shape (samples, latents). Data far from the fitted ones are refused."""
        return codes_of(self._fitted, self._read(x, allow_extremes))

    def inverse_transform(self, z: Any) -> Floats:
        """The likeliest observations of these variables; images as floats from 0 to 1."""
        features = self._observed(checked_rows("z", z, (len(self._fitted.variables),)))
        return self._shown(self._fitted.features.decode(features))

    def infer_targets(self, x: Any, x_after: Any, *, allow_extremes: bool = False) -> Integers:
        """0 for no intervention, and i + 1 for column i of the variables."""
        before = self._read(x, allow_extremes)
        pairs = checked_pairs(before, self._read(_aligned(x, x_after), allow_extremes))
        targets = targets_of(self._fitted, pairs.x, pairs.x_after)
        if targets is None:
            raise InputError(f"{self._fitted.method} infers no targets.")
        return targets

    def intervene(self, do: Interventions, count: int = 1000, seed: int = 0) -> Floats:
        """Fresh samples of the variables, with these held at these values."""
        return self._solved(fresh_noise(count, len(self._fitted.variables), seed), do).numpy()

    def counterfactual(self, x: Any, do: Interventions, *, allow_extremes: bool = False) -> Floats:
        """What these observations would have been, with their own noise and details kept.

        An array, whose columns are in the order that `fit` saw.
        """
        observed = self._read(x, allow_extremes)
        z = torch.from_numpy(codes_of(self._fitted, observed))
        changed = self._solved(self._fitted.scm.abduct(z), do)
        features, decode = self._fitted.features.encode(observed), self._fitted.features.decode
        # What the variables miss of the features stays, and so does what those miss of the data.
        moved = features + self._observed(changed) - self._observed(z)
        return self._shown(observed + decode(moved) - decode(features))

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """As `wscrl fit` does, with the graph and the diagnostics."""
        write_model(self._fitted, Path(folder), overwrite)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        fitted = read_model(Path(folder))
        model = cls(
            len(fitted.variables),
            method=fitted.method,
            restarts=len(fitted.losses),
            seed=fitted.seed,
        )
        model.fitted_ = fitted
        return model

    @property
    def _fitted(self) -> Fitted:
        if "fitted_" not in vars(self):
            raise NotFittedError("Call fit(x, x_after) or load(folder) first.")
        return self.fitted_

    def _read(self, x: Any, allow_extremes: bool) -> NDArray[Any]:
        if self._fitted.names and (names := _names(x)):
            x = x.iloc[:, columns_for(self._fitted.names, names, "x")]
        observed = matched(self._fitted, checked(x, "x", self._fitted.white), None, "x")
        if not allow_extremes:
            check_familiar(self._fitted, observed, "x", "allow_extremes=True")
        return observed

    def _solved(self, noise: Tensor, do: Interventions) -> Tensor:
        held = held_values(do, self._fitted.variables)
        check_lengths(held, len(noise))
        for column, values in held.items():
            mean, spread = self._fitted.scm.mean[column], self._fitted.scm.spread[column]
            if (distance := float((values - mean).abs().max() / spread)) > FAR:
                warnings.warn(
                    f"{self._fitted.variables[column]} is set {distance:.3g} deviations from its "
                    "mean, far outside the data. The result is an extrapolation.",
                    stacklevel=3,
                )
        return self._fitted.scm.solve(noise, held)

    def _observed(self, z: Tensor) -> Tensor:
        if (features := self._fitted.model.observe(z)) is None:
            raise InputError(f"{self._fitted.method} has no decoder.")
        return features

    def _shown(self, x: Floats) -> Floats:
        return np.clip(x / 255, 0, 1) if self._fitted.features.is_image else x


def _names(x: Any) -> list[str] | None:
    return [str(name) for name in x.columns] if hasattr(x, "iloc") and x.ndim == 2 else None


def _aligned(x: Any, x_after: Any) -> Any:
    """DataFrames' rows are paired as those of two files are."""
    if not (_names(x) and _names(x_after)) or len(x) != len(x_after):
        return x_after
    return x_after.iloc[partner_rows(list(x.index), list(x_after.index), "x_after")]
