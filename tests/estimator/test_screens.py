"""A model of a simulated screen, from its raw counts to its counterfactuals."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.linear_model import LinearRegression

from wscrl import CausalRepresentation
from wscrl.data.datasets.screen import CONTROL, simulate_screen
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator import scm

SCREEN = simulate_screen(100, genes=300, guides=2, inert=2)
IS_CONTROL = SCREEN.guides == CONTROL
UNSEEN = ["unseen0", "unseen1"]


@pytest.fixture(scope="module")
def cells():
    """With two genes that no cell shows, which the model does not read."""
    simulated = SCREEN.as_anndata()
    counts = sparse.hstack([sparse.csr_matrix((simulated.n_obs, 2)), simulated.X], format="csr")
    return AnnData(counts, simulated.obs, pd.DataFrame(index=[*UNSEEN, *simulated.var_names]))


@pytest.fixture(scope="module")
def model(cells):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scm, "STEPS", 200)
        return CausalRepresentation().fit(cells, environment="guide")


def column_of(model, guide):
    (name,) = model.targets_[guide]
    return model.fitted_.variables.index(name)


def log_normalised(counts):
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1000)


def test_raw_counts_give_the_variables_their_guides_and_the_graph(model):
    of_truth = [column_of(model, f"{name}_1") for name in "ABCDE"]
    unseen = simulate_screen(100, genes=300, guides=0, inert=0, controls=500, draw=1)

    z = model.transform(unseen.as_anndata())[:, of_truth]

    assert sorted(of_truth) == [*range(len(model.graph_))]
    assert (model.fitted_.adjacency[np.ix_(of_truth, of_truth)] == SCREEN.adjacency).all()
    for guide, target in SCREEN.targets.items():
        assert column_of(model, guide) == of_truth[target]
    assert model.targets_["inert_1"] == model.targets_["inert_2"] == []
    assert np.abs(np.corrcoef(z.T, unseen.z.T).diagonal(5)).min() > 0.85


def test_the_features_of_a_screen_hide_a_cells_depth():
    counts = SCREEN.counts.toarray()[IS_CONTROL]
    expression, depths = log_normalised(counts), np.log(counts.sum(axis=1))

    def shown(is_screen):
        features = Features(counts.shape[1:], is_screen)
        features.fit(expression)
        leading = features.encode(expression)[:, :10]
        return LinearRegression().fit(leading, depths).score(leading, depths)

    assert shown(is_screen=True) < 0.1 < 0.5 < shown(is_screen=False)


def test_a_constant_gene_does_not_bring_the_depth_back():
    expression = log_normalised(SCREEN.counts.toarray()[IS_CONTROL])[:, :100]
    expression[:, :3] = 0
    features = Features((100,), is_screen=True)
    features.fit(expression)
    mean = expression.mean(axis=0, keepdims=True)

    deeper = features.encode(mean - np.expm1(-mean))

    np.testing.assert_allclose(deeper, features.encode(mean), atol=1e-3)


def fitted_briefly(cells, monkeypatch, **hints):
    monkeypatch.setattr(scm, "STEPS", 20)
    return CausalRepresentation().fit(cells, environment="guide", **hints)


@pytest.mark.parametrize("how", ["by all cells", "by the controls", "after regressing out depth"])
def test_scaled_genes_give_the_graph_too(how, monkeypatch):
    screen = simulate_screen(102, genes=300, guides=2, inert=0)
    counts = screen.counts.toarray()
    logs = log_normalised(counts)
    if how == "after regressing out depth":
        depths = counts.sum(axis=1, keepdims=True)
        logs -= LinearRegression().fit(depths, logs).predict(depths)
    usual = logs[screen.guides == CONTROL] if how == "by the controls" else logs
    scaled = (logs - usual.mean(axis=0)) / usual.std(axis=0)

    model = fitted_briefly(AnnData(scaled, screen.as_anndata().obs), monkeypatch)

    of_truth = [column_of(model, f"{name}_1") for name in "ABCDE"]
    assert (model.fitted_.adjacency[np.ix_(of_truth, of_truth)] == screen.adjacency).all()


def test_a_target_whose_guides_do_nothing_gets_no_variable(cells, monkeypatch):
    targets = {"inert_1": "F", "inert_2": "F"} | {guide: guide[0] for guide in SCREEN.targets}

    model = fitted_briefly(cells, monkeypatch, targets=targets)

    assert [*model.graph_] == [*"ABCDE"]
    assert (model.fitted_.adjacency == SCREEN.adjacency).all()
    assert "'inert_1', 'inert_2'" in str(model.warnings_)
    with pytest.raises(InputError, match="only 1 of the targets"):
        fitted_briefly(cells, monkeypatch, targets={"A_1": "A", "inert_1": "F"})


def test_codes_follow_the_genes_names_and_not_a_cells_depth(model, cells):
    some = cells[:300]
    z = model.transform(some)

    for same in (some[:, ::-1], some[:, 2:], some.to_df().assign(guide="x"), some.X, 3 * some.X):
        np.testing.assert_allclose(model.transform(same), z, atol=1e-3)
    np.testing.assert_allclose(model.transform(some[7:8]), z[7:8], atol=1e-3)


def test_cells_that_were_prepared_otherwise_are_refused(model, cells):
    some = cells[:300].copy()
    with pytest.raises(InputError, match=r"lacks 1 of the 300 genes .* 'gene299'"):
        model.transform(some[:, :-1])
    with pytest.raises(InputError, match="fitted to 302 genes"):
        model.transform(some.X[:, 2:])
    with pytest.raises(InputError, match="looks log-normalised"):
        model.transform(log_normalised(some.X.toarray()))

    of_logs = CausalRepresentation()
    screen = replace(model.fitted_.screen, depth=None, was_whole=False)
    of_logs.fitted_ = replace(model.fitted_, screen=screen)
    with pytest.raises(InputError, match="holds raw counts, and those were normalised"):
        of_logs.transform(some)


def test_a_saved_model_applies_and_evaluates_files(model, cells, wscrl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    some = cells[:300, ::-1].copy()
    some.write_h5ad("new.h5ad")
    some.to_df().assign(guide="x").to_csv("new.csv")
    z = model.transform(some)
    pd.DataFrame(z, some.obs_names).add_prefix("f")[::-1].to_csv("factors.csv")

    for name in ("new.h5ad", "new.csv"):
        assert wscrl("apply", "model", name, "--out", "codes.npz")[0] is None
        codes = np.load("codes.npz")
        np.testing.assert_allclose(codes["z"], z, atol=1e-3)
        assert [*codes["label"]] == [*some.obs_names]
    _, scores, _ = wscrl("evaluate", "model", "new.h5ad", "--factors", "factors.csv", "--json")

    assert json.loads(scores)["mcc"] == pytest.approx(1, abs=1e-3)
    assert CausalRepresentation.load("model").preparation_ == model.preparation_
    assert "total count says nothing" in (tmp_path / "model/diagnostics.html").read_text()


def test_decoded_variables_are_counts_that_encode_to_them(model, cells):
    z = model.transform(cells[:300])

    counts = model.inverse_transform(z)

    depth = np.median(cells.X.toarray().sum(axis=1))
    np.testing.assert_allclose(counts.sum(axis=1), depth, rtol=1e-4)
    assert counts.min() == 0 == counts[:, :2].max()
    again = model.transform(counts)
    assert min(np.corrcoef(pair)[0, 1] for pair in zip(z.T, again.T, strict=True)) > 0.9


def test_a_counterfactual_knock_down_changes_the_genes_as_the_guide_does(model, cells):
    controls, treated = cells[IS_CONTROL], cells[SCREEN.guides == "C_1"]
    counts = controls.X.toarray()
    column = column_of(model, "C_1")

    same = model.counterfactual(controls, {column: model.transform(controls)[:, column]})
    changed = model.counterfactual(controls, {column: model.transform(treated)[:, column].mean()})

    np.testing.assert_allclose(same, counts, rtol=1e-2, atol=1e-2)
    before, predicted, seen = (
        log_normalised(each).mean(axis=0) for each in (counts, changed, treated.X.toarray())
    )
    assert np.corrcoef(predicted - before, seen - before)[0, 1] > 0.9
    assert np.corrcoef(changed.sum(axis=1), counts.sum(axis=1))[0, 1] > 0.95
