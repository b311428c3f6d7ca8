"""The estimator among scikit-learn's steps."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from systems import ranges, sensors

from wscrl import CausalRepresentation
from wscrl.errors import InputError

SYSTEM = sensors(0, n=3, count=2000)
X, X_AFTER, Y = SYSTEM.x, SYSTEM.x_after, SYSTEM.z[:, 0]


@pytest.fixture(scope="module")
def alone():
    return CausalRepresentation().fit(X, X_AFTER)


def test_as_the_first_step_it_leaves_y_to_the_later_ones(alone):
    pipeline = make_pipeline("passthrough", CausalRepresentation(), Ridge())

    pipeline.fit(X, Y, causalrepresentation__x_after=X_AFTER)

    assert pipeline.score(X, Y) > 0.98
    assert np.array_equal(pipeline[:-1].transform(X), alone.transform(X))
    assert [*pipeline[:-1].get_feature_names_out()] == ["z0", "z1", "z2"]


def test_a_pipeline_that_transforms_both_halves_gives_the_same_graph(alone):
    with config_context(enable_metadata_routing=True):
        model = CausalRepresentation().set_fit_request(x_after=True)
        steps = SimpleImputer(), StandardScaler(), model, Ridge()
        make_pipeline(*steps, transform_input=["x_after"]).fit(X, Y, x_after=X_AFTER)

    assert set(model.graph_.edges) == set(alone.graph_.edges) != set()


@pytest.mark.parametrize("nested", [False, True])
def test_a_scaler_of_one_half_is_refused(nested):
    model = make_pipeline(CausalRepresentation()) if nested else CausalRepresentation()
    pipeline = make_pipeline(StandardScaler(), model)
    name = "pipeline__" * nested + "causalrepresentation__x_after"

    with pytest.raises(InputError, match="only the first half"):
        pipeline.fit(X, X_AFTER)
    with pytest.raises(InputError, match="only the first half"):
        pipeline.fit(X, Y, **{name: X_AFTER})


def test_environments_may_follow_a_scaler():
    x, environment, z = ranges(0, count=300)
    pipeline = make_pipeline(StandardScaler(), CausalRepresentation(), Ridge())

    pipeline.fit(
        x, z[:, 0], causalrepresentation__environment=environment, causalrepresentation__reference=0
    )

    assert pipeline.score(x, z[:, 0]) > 0.9
