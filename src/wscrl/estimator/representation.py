"""Causal variables and their graph, from a user's pairs, environments or log."""

import math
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
from sklearn.utils import TransformerTags

from wscrl.arrays import Floats, Integers
from wscrl.config.plugins import check_method
from wscrl.errors import InputError
from wscrl.estimator import fitting, questions
from wscrl.estimator.counterfactuals import decoded, moved, solved
from wscrl.estimator.evaluating import evaluate
from wscrl.estimator.familiarity import familiar
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.kinds.base import Options, UserData
from wscrl.estimator.kinds.series.preparing import MOST_LAGS
from wscrl.estimator.pipelines import (
    Output,
    check_input_features,
    refuse_half_transformed,
    second_halves,
)
from wscrl.estimator.reference import with_targets
from wscrl.estimator.roles import roles_among
from wscrl.estimator.saving import read_model, write_model
from wscrl.estimator.scales import codes_of, values_of
from wscrl.estimator.scm import Interventions, checked_rows, fresh_noise, whole
from wscrl.estimator.what_if import WhatIf, extrapolations, held_codes
from wscrl.io.environment_files import environments_of
from wscrl.io.in_memory import aligned, labels_of, log_of, matrix_of, names_of, pairs_of, rows_of
from wscrl.io.pair_files import checked, checked_pairs
from wscrl.io.screens.h5ad import is_anndata
from wscrl.io.series_files import UserSeries
from wscrl.io.tables.partners import columns_for
from wscrl.io.targets_file import pair_targets
from wscrl.sorting.inputs import as_digraph, over_columns

OVERRULING = "allow_extremes=True"


class CausalRepresentation(BaseEstimator):  # type: ignore[misc]
    """Learns variables z0, z1, … and their graph, from pairs, unpaired environments or a log.

    Observations are arrays or DataFrames (samples, features), or images (samples, height, width,
    3). A screen may also be AnnData or a sparse matrix. Columns and genes are matched by name. An
    intervention maps a variable's name or column to a number, or to one number per sample.

    Once it is fitted, it has the attributes `graph_`, `warnings_`, `trusted_`, `assumptions_`,
    `identification_`, `targets_`, `unidentified_` and `preparation_`.

    Args:
        latents: The number of variables. By default it is estimated.
        method: `auto` tries methods from the cheapest, until one passes the checks on held-out
            data. Any registered method that reads features can be named instead.
        restarts: Runs to choose from on held-out data. By default 3 of `auto`, `pair-shifts` and
            `ilcm-plus` on pairs, and otherwise 1.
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
        self.latents = latents
        self.method = method
        self.restarts = restarts
        self.seed = seed

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        x_after: Any = None,
        environment: Any = None,
        reference: Any = None,
        targets: Any = None,
        group: Any = None,
        counts: bool | None = None,
        time: Any = None,
        action: Any = None,
        episode: Any = None,
        lags: int | None = None,
    ) -> Self:
        """From pairs, from observations and their environments, or from a log.

        Args:
            x: The observations; of pairs, those before the intervention.
            y: Stands for `x_after`, so that `fit(x, x_after)` works. Beside `x_after`,
                `environment` or `time`, it is a later step's target in a pipeline, and is not read.
            x_after: The observations after the intervention.
            environment: One label per row, or the name of a column of a DataFrame or of `obs`.
            reference: The label of the rows without an intervention. It is needed unless the
                targets, an empty label or the data show it.
            targets: For each environment that has any, a variable's name or a list of them. For
                pairs, one name or None for each.
            group: The subject or block of each row or pair, given as `environment` is.
            counts: Whether x holds a screen's raw counts, whose depth is taken out. By default
                its values decide.
            time: Of a log: each row's time, or the name of their column. It may be `x.index`.
            action: What was done in each row: labels or set-points, or their columns' names.
            episode: Tells a log's separate runs apart, given as `time` is.
            lags: The most rows that an effect may take, from 1 to 10.
        """
        is_named = x_after is not None
        x_after = second_halves(y, x_after, environment is not None or time is not None)
        if time is not None:
            others = x_after, environment, reference, targets, group, counts
            if any(each is not None for each in others):
                raise InputError("A log takes time, action, episode and lags, and nothing else.")
            roles = roles_among(time=time, action=action, episode=episode)
            return self._fit_log(log_of(x, time, action, episode), lags, roles)
        if any(each is not None for each in (action, episode, lags)):
            raise InputError("action, episode and lags are for a log. Give its time too.")
        is_paired = x_after is not None
        has_grouping = environment is not None or reference is not None
        if has_grouping if is_paired else environment is None:
            raise InputError("Give either x_after, or environment with any reference, or time.")
        if counts and is_paired:
            raise InputError("counts is for a screen, whose cells are unpaired. Give environment.")
        check_method(self.method, "pairs" if is_paired else "environments")
        data: UserData
        known = screen = None
        if is_paired:
            refuse_half_transformed(CausalRepresentation, is_named)
            data = pairs_of(x, x_after, group)
            if targets is not None and len(targets):
                # A Series is matched by its index, as a column of groups is.
                labels = labels_of(x, targets) if hasattr(targets, "to_frame") else targets
                known = pair_targets(labels, np.ones(len(data.x), bool), "targets")
        else:
            if not isinstance(targets, Mapping | None):
                raise InputError("targets must map each environment to its variables.")
            data = environments_of(rows_of(x, environment, group), reference, counts)
            data, known = with_targets(data, reference, targets or None, "x", "targets")
            screen = data.screen
        fitted = fitting.fit(data, self._options(targets=known))
        roles = roles_among(environment=environment)
        self.fitted_ = replace(fitted, screen=screen, roles=roles)
        return self

    def _fit_log(self, log: UserSeries, lags: int | None, roles: dict[str, Any]) -> Self:
        check_method(self.method, "series")
        if lags is not None and (lags := whole("lags", lags, 1)) > MOST_LAGS:
            raise InputError(f"lags must be at most {MOST_LAGS}, not {lags}.")
        self.fitted_ = replace(fitting.fit(log, self._options(lags=lags)), roles=roles)
        return self

    def _options(self, **more: Any) -> Options:
        return Options(
            self.method,
            None if self.latents is None else whole("latents", self.latents, 2),
            restarts=None if self.restarts is None else whole("restarts", self.restarts, 1),
            seed=whole("seed", self.seed, 0),
            **more,
        )

    def fit_transform(self, x: Any, y: Any = None, **more: Any) -> Floats:
        """Fit as `fit` does, and give the variables of x."""
        return self.fit(x, y, **more).transform(x, allow_extremes=True)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The variables' names, in the order of `transform`'s columns."""
        if input_features is not None:
            check_input_features(input_features, self.n_features_in_, self._fitted.columns)
        return np.array(self._fitted.variables, object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas" or "polars", `transform` gives a DataFrame of the named variables."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # `clone` keeps this name.
        return self

    def score(self, x: Any, y: Any = None, *, x_after: Any = None) -> float:
        """For choosing settings without any truth: at most 1, and higher is better.

        Of pairs, given as to `fit`, it is the share of their change that one intervention explains.
        Of x alone, it is the share of its variance that the variables explain, which more of them
        always raise.
        """
        observed = self._read(x, allow_extremes=True)
        if (x_after := second_halves(y, x_after, is_unpaired=True)) is None:
            return questions.explained_variance(self._fitted, observed)
        if not self._fitted.is_paired:
            raise InputError(f"This model is of {self._fitted.kind}. Score it on x alone.")
        refuse_half_transformed(CausalRepresentation, is_named=y is not x_after)
        pairs = checked_pairs(observed, self._read(aligned(x, x_after), allow_extremes=True))
        return questions.explained_change(self._fitted, pairs.x, pairs.x_after)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float32"])
        tags.input_tags.sparse = True
        return tags

    @property
    def n_features_in_(self) -> int:
        """The number of columns that it reads, or of an image's values."""
        screen = self._fitted.screen
        return len(screen.means) if screen else math.prod(self._fitted.features.shape)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """Their names, if they had any."""
        if not self._fitted.columns:
            raise AttributeError("The fitted columns had no names.")
        return np.array(self._fitted.columns, object)

    @property
    def graph_(self) -> nx.DiGraph:
        """Edges have their signed `effect` and `slope`, `chance`, `p_value` and `stability`.

        It is a DAG, except of a log, whose edges also have their `lag`.
        """
        return self._fitted.graph

    @property
    def warnings_(self) -> list[str]:
        """What the checks found. Without any, the fit can be trusted under `assumptions_`."""
        return self._fitted.warnings

    @property
    def trusted_(self) -> list[str]:
        """The variables that can be trusted in spite of any warnings."""
        return self._fitted.trusted

    @property
    def assumptions_(self) -> list[str]:
        """What the result rests on, and no data can show."""
        return list(self._fitted.assumptions)

    @property
    def targets_(self) -> dict[str, list[str]]:
        """The variables that each environment, label or set-point changes. Pairs have none."""
        return self._fitted.targets

    @property
    def identification_(self) -> dict[str, str]:
        """For each variable, whether its intervention was seen to cut a cause."""
        return self._fitted.identification

    @property
    def unidentified_(self) -> list[str]:
        """What these environments or actions cannot show."""
        return self._fitted.unidentified

    @property
    def preparation_(self) -> list[str]:
        """What was done to a screen: to its depth, genes and guides; or to a log's sensors."""
        return self._fitted.preparation

    def rename(self, names: Mapping[str, str] | None = None, /, **more: str) -> Self:
        """Name variables, as in `rename(z0="load")`, for the graph, interventions and `save`."""
        self.fitted_ = self._fitted.renamed({**(names or {}), **more})
        return self

    def calibrate(self, x: Any, known: Any, *, allow_extremes: bool = False) -> Self:
        """Give variables their names, signs and units, from at least five rows of known values.

        `known` is a DataFrame or a dict with a column such as "speed (rpm)" for each. It has the
        rows of x, with NaN where a value is unknown, or its index names some of them.
        """
        observed = self._read(x, allow_extremes)
        self.fitted_ = questions.calibrated_on(self._fitted, x, observed, known)
        return self

    def evaluate(
        self, x: Any, factors: Any, graph: Any = None, *, allow_extremes: bool = False
    ) -> dict[str, Any]:
        """Scores against true factors (samples, factors), and which variable is which.

        `graph` is over the factors, in any form that `wscrl.sortability` takes.
        """
        observed = self._read(x, allow_extremes)
        values = checked(aligned(x, factors), "factors")
        names = names_of(factors) or [str(i) for i in range(values.shape[1])]
        true = None if graph is None else over_columns(as_digraph(graph, names), names)
        return evaluate(self._fitted, observed, values, names, true)

    def transform(self, x: Any, *, allow_extremes: bool = False) -> Floats:
        """The variables, shape (samples, latents). Data far from the fitted ones are refused."""
        values = self._fitted.encode(self._read(x, allow_extremes))
        output = Output(self.get_feature_names_out())
        return output.set_output(**getattr(self, "_sklearn_output_config", {})).transform(x, values)

    def inverse_transform(self, z: Any) -> Floats:
        """The likeliest observations of these variables; images as floats from 0 to 1.

        Of raw counts, they are those of a cell at the fitted depth.
        """
        fitted = self._fitted
        if (names := names_of(z)) and {*names} == {*fitted.variables}:
            z = z[fitted.variables]
        values = checked_rows("z", z, (len(fitted.variables),), float).numpy()
        x = fitted.features.decode(decoded(fitted, codes_of(fitted.scales, values)))
        return fitted.screen.typical_cells(x) if fitted.screen else questions.shown(fitted, x, x)

    def infer_targets(self, x: Any, x_after: Any, *, allow_extremes: bool = False) -> Integers:
        """0 for no intervention, and i + 1 for column i of the variables."""
        before = self._read(x, allow_extremes)
        pairs = checked_pairs(before, self._read(aligned(x, x_after), allow_extremes))
        targets = self._fitted.infer_targets(pairs.x, pairs.x_after)
        if targets is None:
            raise InputError(f"{self._fitted.method} infers no targets.")
        return targets

    def intervene(self, do: Interventions, count: int = 1000, seed: int = 0) -> Floats:
        """Fresh samples of the variables, with these held at these values."""
        noise = fresh_noise(count, len(self._fitted.variables), seed)
        held = torch.from_numpy(self._held(do, count)).float()
        codes = self._fitted.scm.solve(noise, dict(enumerate(held.T)))
        return values_of(self._fitted.scales, codes.numpy())

    def counterfactual(self, x: Any, do: Interventions, *, allow_extremes: bool = False) -> Floats:
        """What these observations would have been, with their own noise and details kept.

        An array, whose columns are in the order that `fit` saw. Raw counts keep their cell's
        depth, and are no longer whole.
        """
        observed = self._read(x, allow_extremes)
        codes = self._fitted.codes(observed)
        new_codes = solved(
            self._fitted, codes, self._held(questions.in_order_of(x, do), len(codes))
        )
        return questions.shown(self._fitted, x, moved(self._fitted, observed, codes, new_codes))

    def what_if(
        self,
        x: Any,
        do: Interventions,
        *,
        start: int | None = None,
        stop: int | None = None,
        environment: Any = None,
        time: Any = None,
        action: Any = None,
        episode: Any = None,
        allow_extremes: bool = False,
    ) -> WhatIf:
        """`rows, low, high`: x as it would have been, and 90% intervals, as `wscrl what-if` gives.

        A DataFrame, but for a screen's, keeps its index and its other columns.
        Over a log the change plays forward, and
        is held from the row `start` to `stop`, counted from 1. The other arguments are those of
        `fit`, and are not needed where x has the same columns as then.
        """
        roles = {"environment": environment, "time": time, "action": action, "episode": episode}
        observed = self._read(x, allow_extremes)
        flag = None if allow_extremes else OVERRULING
        return questions.what_if_of(self._fitted, x, observed, do, roles, (start, stop), flag)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """As `wscrl fit` does, with the graph and the diagnostics."""
        write_model(self._fitted, Path(folder), overwrite)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """The model that `save` or `wscrl fit` wrote, in this or an earlier release."""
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
        flag = None if allow_extremes else OVERRULING
        if self._fitted.screen or is_anndata(x):
            return familiar(self._fitted, *matrix_of(x, self._fitted.columns), "x", flag)
        if self._fitted.names and (names := names_of(x)):
            x = x.iloc[:, columns_for(self._fitted.names, names, "x")]
        observed = checked(x, "x", self._fitted.max_pixel_value)
        return familiar(self._fitted, observed, None, "x", flag)

    def _held(self, do: Interventions, rows: int) -> Floats:
        if self._fitted.kind == "series":
            raise InputError(
                "A model of a log has no interventions or counterfactuals of single rows. "
                "what_if plays a change forward."
            )
        held = held_codes(self._fitted, do, rows)
        for sentence in extrapolations(self._fitted, held):
            warnings.warn(f"{sentence} The result is an extrapolation.", stacklevel=3)
        return held
