"""scikit-learn's own checks, and what it expects of `set_output` and `score`."""

import re
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import clone, config_context
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.utils import estimator_checks
from systems import sensors
from workflows import REPOSITORY

from wscrl import CausalRepresentation
from wscrl.io.in_memory import names_of
from wscrl.io.pair_files import checked

GUIDE = (REPOSITORY / "docs/fitting.md").read_text(encoding="utf-8")
CANNOT_APPLY = {
    name: reason
    for names, reason in re.findall(r"^\| (`check_.*?) \| (.*) \|$", GUIDE, re.MULTILINE)
    for name in re.findall(r"\w+", names)
}
FURTHER = [
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
]


@cache
def model_of(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100 * (columns + 1), columns))
    hit = rng.integers(columns + 1, size=(len(x), 1)) == np.arange(columns)
    model = CausalRepresentation(columns, method="pair-lines")
    return model.fit(x, np.where(hit, rng.normal(size=x.shape), x)).fitted_


class Answered(CausalRepresentation):
    """The checks' rows show no intervention, so it takes a real model in their place and units."""

    def fit(self, x, y=None):
        values = checked(x, "x")
        fitted = deepcopy(model_of(values.shape[1]))
        fitted.features.mean.copy_(torch.from_numpy(values.mean(axis=0, dtype=float)))
        fitted.features.scale.copy_(torch.from_numpy(values.std(axis=0, dtype=float) + 1e-3))
        self.fitted_ = replace(fitted, names=names_of(x))
        return self


@estimator_checks.parametrize_with_checks(
    [Answered()], expected_failed_checks=lambda _: CANNOT_APPLY, xfail_strict=True
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", FURTHER)
def test_its_checks_of_output(check):
    check("Answered", Answered())


def test_the_variables_come_by_name_with_the_rows_index():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 2)), [*"abcdefghi"], ["p", "q"])
    model = clone(Answered().set_output(transform="pandas")).fit(x).rename(z1="load")

    z = model.transform(x=x)

    assert ([*z], [*z.index]) == (["z0", "load"], [*x.index])
    np.testing.assert_allclose(model.inverse_transform(z[["load", "z0"]]), x, atol=0.05)
    with config_context(transform_output="pandas"):
        assert isinstance(Answered().fit_transform(x), pd.DataFrame)


@pytest.mark.slow
def test_a_grid_search_finds_the_number_of_variables_without_the_truth():
    system = sensors(0, n=3, count=1500, rates=[1, 1, 1, 1])
    model, once = CausalRepresentation(method="pair-lines"), ShuffleSplit(1, random_state=0)

    search = GridSearchCV(model, {"latents": [2, 3]}, cv=once).fit(system.x, system.x_after)

    assert search.best_params_ == {"latents": 3}
    assert search.best_score_ > 0.95 > min(search.cv_results_["mean_test_score"])
    assert search.best_estimator_.score(system.x) > 0.99
