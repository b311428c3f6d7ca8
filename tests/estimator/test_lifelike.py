"""A fit is right on data with what real measurements have, or says that it is not."""

import pkgutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from marks import thorough

from wscrl import CausalRepresentation, training
from wscrl.config.methods import MethodSpec
from wscrl.config.tasks import AwkwardTask
from wscrl.data.datasets.lifelike import drifting_runs
from wscrl.data.kinds import Environments, Pairs
from wscrl.errors import InputError
from wscrl.estimator import scm as latent_scm
from wscrl.estimator.checks import Check
from wscrl.estimator.files import fit_files
from wscrl.estimator.fitting import fit
from wscrl.estimator.halves import agreement_of
from wscrl.estimator.kinds.base import Options
from wscrl.estimator.kinds.pairs.kind import PairsKind
from wscrl.estimator.kinds.pairs.preparing import prepare
from wscrl.estimator.units import Units
from wscrl.evaluation.metrics.matching import correlations_of, mcc
from wscrl.io.environment_files import Grouping
from wscrl.io.pair_files import checked_pairs
from wscrl.io.selection import Selection
from wscrl.io.targets_file import Targets, pair_targets, read_pair_targets
from wscrl.methods.base import EnvironmentSizes, Sizes, build_method
from wscrl.pipeline.stages.fit_as_user import AS_USER_DATA, codes_of, summary_of
from wscrl.pipeline.stages.score_task import scores_of
from wscrl.report.trust import is_right

SEED = 200


@pytest.fixture(autouse=True)
def brief_mechanisms(monkeypatch):
    monkeypatch.setattr(latent_scm, "STEPS", 20)


def drawn(family, draw, seed=SEED):
    """The training rows with their truth, the test rows with theirs, and the graph."""
    spec = AwkwardTask(family=family, draw=draw, seed=seed)
    splits, facts = pkgutil.resolve_name(spec.implementation)(spec)
    train, test = (observed | true for observed, true in splits.values())
    return train, test, np.array(facts["adjacency"], bool)


def fitted_to(train, method="auto"):
    kind, second = ("pairs", "x_after") if "x_after" in train else ("environments", "environment")
    return fit(AS_USER_DATA[kind](train["x"], train[second]), Options(method, workers=1))


def codes(fitted):
    return [check.code for check in fitted.checks]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "draw", "solver"),
    [
        ("traces", 0, "rare-changes"),
        ("curves", 1, "rare-changes"),
        ("doses", 0, "mean-shifts"),
        ("doses", 1, "mean-shifts"),
    ],
)
def test_levels_and_curves_are_one_variable_each(family, draw, solver):
    train, test, graph = drawn(family, draw)

    fitted = fitted_to(train)

    row = scores_of(summary_of(fitted), codes_of(fitted, test), test["z"], graph)
    assert is_right(row, len(graph), graph.sum()), row
    assert (fitted.solver, fitted.warnings) == (solver, [])
    assert fitted.trusted == fitted.variables


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["auto", "rare-changes"])
def test_a_chain_of_levels_is_found_whichever_method_fits_it(method):
    """A closed form passes every check here, so `auto` stops before it tries `rare-changes`."""
    train, test, graph = drawn("traces", 1)

    fitted = fitted_to(train, method)

    row = scores_of(summary_of(fitted), codes_of(fitted, test), test["z"], graph)
    assert is_right(row, len(graph), graph.sum()), row
    assert fitted.warnings == []
    assert fitted.trusted == fitted.variables


@pytest.mark.parametrize(("family", "draw"), [("traces", 17), thorough("traces", 27)])
def test_a_faint_cause_is_kept_apart_from_its_strong_effect(family, draw):
    train, test, graph = drawn(family, draw, seed=100)

    fitted = fitted_to(train, "rare-changes")

    row = scores_of(summary_of(fitted), codes_of(fitted, test), test["z"], graph)
    assert is_right(row, len(graph), graph.sum()), row


def test_what_lasts_and_is_never_intervened_on_is_set_aside():
    train, test, graph = drawn("subjects", 0)

    fitted = fitted_to(train, "rare-changes")

    assert len(fitted.variables) == len(graph)
    assert mcc(fitted.encode(test["x"]), test["z"]) > 0.9
    assert "nuisance" in codes(fitted)


def test_the_search_of_many_pairs_sees_every_group():
    rng = np.random.default_rng(SEED)
    group = np.arange(42_000) % 7
    x = np.c_[group, rng.standard_normal((len(group), 2))]
    data = checked_pairs(x, x + np.c_[0 * group, rng.standard_normal((len(group), 2))])

    kind = PairsKind(replace(data, group=group), Options())

    assert len(np.unique(kind.rare.first_search.pair[0, :, 0])) == 7


def test_a_variable_that_is_left_out_still_shows():
    train, _, graph = drawn("curves", 0)
    model = CausalRepresentation(2, method="rare-changes")
    assert len(graph) == 3

    model.fit(train["x"], train["x_after"])

    assert "leave out still changes" in str(model.warnings_)


def test_a_fit_with_fewer_variables_than_a_closed_form_passed_with_is_doubted(monkeypatch):
    train, _, graph = drawn("traces", 1)
    kind = PairsKind(checked_pairs(train["x"], train["x_after"]), Options())
    rare = kind.rare.fit(restarts=1)
    assert kind.check(rare).checks == []

    monkeypatch.setattr(type(kind.closed_forms), "largest_passing", len(graph) + 1)

    assert [check.code for check in kind.check(rare).checks] == ["left_out_changes"]


def test_a_spare_variable_is_not_trusted():
    train, test, graph = drawn("traces", 0)

    model = CausalRepresentation(len(graph) + 1, method="rare-changes")
    model.fit(train["x"], train["x_after"])

    is_true = correlations_of(model.transform(test["x"]), test["z"]).max(axis=1) > 0.9
    assert is_true.sum() == len(graph)
    assert model.trusted_ == [f"z{i}" for i in np.flatnonzero(is_true)]


def test_a_hidden_cause_is_not_passed_off_as_an_edge():
    rng = np.random.default_rng(SEED)
    z = rng.standard_normal((2000, 3))
    z[:, :2] = (z[:, :2] + rng.standard_normal((2000, 1))) / 2**0.5
    is_hit = rng.integers(4, size=2000)[:, None] == np.arange(1, 4)
    halves = np.stack([z, np.where(is_hit, rng.standard_normal(z.shape), z)])
    x = halves @ rng.standard_normal((3, 12)) + 0.05 * rng.standard_normal((2, 2000, 12))

    model = CausalRepresentation(method="rare-changes").fit(*x)

    assert "hidden common cause" in str(model.warnings_)


@pytest.mark.parametrize("method", ["pair-shifts", "rare-changes"])
def test_one_noisy_variable_among_clean_ones_is_named(method):
    rng = np.random.default_rng(SEED)
    z = rng.standard_normal((2000, 4))
    is_hit = rng.integers(5, size=2000)[:, None] == np.arange(1, 5)
    x = np.stack([z, np.where(is_hit, rng.standard_normal(z.shape), z)])
    x += [0.02, 0.02, 0.02, 0.33] * rng.standard_normal(x.shape)

    fitted = fitted_to({"x": x[0], "x_after": x[1]}, method)

    noisiest = correlations_of(fitted.encode(x[0]), z)[:, 3].argmax()
    assert [check.variables for check in fitted.checks if check.code == "noisy"] == [[noisiest]]


def test_drift_is_set_aside_and_a_sham_run_changes_nothing():
    task = drifting_runs(np.random.default_rng(SEED))
    sham = task.environment.max()
    is_real = task.environment < sham

    alone = fitted_to({"x": task.x[is_real], "environment": task.environment[is_real]})
    beside = fitted_to({"x": task.x, "environment": task.environment})

    assert beside.warnings[0].startswith("2 direction(s) drift")
    assert beside.targets == alone.targets | {str(sham): []}
    np.testing.assert_array_equal(beside.adjacency, alone.adjacency)
    assert len(beside.variables) == len(task.adjacency)
    assert mcc(beside.encode(task.test_x), task.test_z) > 0.95


def test_a_method_that_takes_rows_for_independent_warns_of_drift():
    task = drifting_runs(np.random.default_rng(SEED))

    fitted = fitted_to({"x": task.x, "environment": task.environment}, "score-differences")

    assert "drift" in codes(fitted)


def test_batches_that_differ_as_much_as_the_environments_give_no_variables():
    rng = np.random.default_rng(SEED)
    batch = np.arange(24).repeat(100)
    x = rng.standard_normal((24, 8))[batch] + rng.standard_normal((len(batch), 8))
    order = rng.permutation(len(batch))

    with pytest.raises(InputError, match="by more than groups"):
        CausalRepresentation().fit(
            x[order], environment=batch[order] // 6, reference=0, group=batch[order]
        )


def test_an_environment_that_only_widens_a_variable_is_not_called_idle():
    train, _, _ = drawn("doses", 0)
    reference = train["x"][train["environment"] == 0]
    wider = reference.mean(axis=0) + 3 * (reference - reference.mean(axis=0))
    more = np.full(len(wider), train["environment"].max() + 1)

    fitted = fitted_to(
        {"x": np.r_[train["x"], wider], "environment": np.r_[train["environment"], more]}
    )

    assert codes(fitted) == ["changed_spread"]


def test_known_targets_name_the_variables():
    train, test, graph = drawn("traces", 1)
    names = np.array(["none", "load", "valve", "pump", "fan"])[: len(graph) + 1]

    model = CausalRepresentation(method="rare-changes")
    model.fit(train["x"], train["x_after"], targets=names[train["target"]])

    places = [[*model.graph_].index(name) for name in names[1:]]
    assert correlations_of(model.transform(test["x"]), test["z"])[places].diagonal().min() > 0.95
    assert sorted(model.graph_.edges) == sorted((*names[1:][edge],) for edge in np.argwhere(graph))


def test_targets_in_another_order_are_noticed():
    train, _, _ = drawn("traces", 1)
    names = np.array(["none", "a", "b", "c", "d"])[train["target"][::-1]]

    model = CausalRepresentation(method="rare-changes")
    model.fit(train["x"], train["x_after"], targets=names)

    assert "in another order" in str(model.warnings_)
    assert model.trusted_ == []


@pytest.mark.parametrize("by", ["group", "repeats"])
def test_no_subject_or_row_is_on_both_sides_of_a_split(by):
    train, _, _ = drawn("subjects", 0)
    unit = train["group"] if by == "group" else train["row"]
    data = checked_pairs(train["x"], train["x_after"])

    prepared = prepare(replace(data, group=unit if by == "group" else None), None, 0)

    unit = unit[prepared.rows]
    assert 0.05 < prepared.held / len(unit) < 0.3
    assert not {*unit[: prepared.held]} & {*unit[prepared.held :]}
    assert not {*unit[prepared.is_first_half]} & {*unit[~prepared.is_first_half]}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 8), st.integers(2, 5), st.booleans(), st.sampled_from([1 / 7, 1 / 2]))
def test_every_environment_is_on_both_sides_of_a_split(groups, environments, is_nested, share):
    rng = np.random.default_rng(groups)
    environment = np.arange(environments).repeat(60)
    group = rng.integers(groups, size=len(environment)) + is_nested * groups * environment

    is_taken = Units.of(rng.random((len(group), 2)), environment, group).share(share, 0)

    assert {*environment[is_taken]} == {*environment[~is_taken]} == {*environment}


def test_halves_agree_on_a_function_of_a_variable_and_not_on_noise():
    rng = np.random.default_rng(SEED)
    z = rng.standard_normal((4000, 3))

    def refit(_):
        return np.c_[rng.standard_normal(4000), -z[:, 0], z[:, 1] + rng.standard_normal(4000)]

    agreement = agreement_of(z, np.arange(10) < 5, refit)

    # A code that is half noise correlates 1 / √2 with its variable.
    np.testing.assert_allclose(agreement, [1, 0.5**0.5, 0], atol=0.08)


@pytest.mark.parametrize(
    "text",
    [
        "target\nvalve\nnone\nLoad\nload\n",
        "My targets\n\nTarget\r\nvalve\r\nNA\r\n\r\nLoad\r\nload\r\n\r\n",
        "\ufefftarget;\nvalve;\n-;\nLoad;\nload;\n",
    ],
)
def test_a_file_of_pairs_targets_is_read_however_it_was_saved(text, tmp_path):
    (path := tmp_path / "targets.csv").write_text(text, newline="")

    targets = pair_targets(read_pair_targets(path), np.ones(4, bool), path)

    assert targets == Targets(["Load", "valve"], ((1,), (), (0,), (0,)))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b"], "2 targets for 3 pairs"),
        ([0, 1, 2], "0 may be a variable or none"),
        (["a", "a, b", None], "one target only"),
        ({"run": "a"}, "as a list"),
    ],
)
def test_unclear_targets_of_pairs_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        pair_targets(labels, np.ones(3, bool), "targets")


def test_the_command_keeps_targets_with_their_pairs_when_rows_are_dropped(tmp_path):
    train, test, _ = drawn("traces", 1)
    for name in ("x", "x_after"):
        table = pd.DataFrame(train[name]).add_prefix("sensor")
        table.iloc[3, 0] = np.nan
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    names = np.array(["none", "a", "b", "c", "d"])
    pd.DataFrame({"target": names[train["target"]]}).to_csv(tmp_path / "targets.csv", index=False)

    result = fit_files(
        [tmp_path / "x.csv", tmp_path / "x_after.csv"],
        tmp_path / "model",
        Options("rare-changes"),
        (),
        False,
        Selection(drop_incomplete=True),
        Grouping(targets=tmp_path / "targets.csv"),
    )

    model = CausalRepresentation.load(tmp_path / "model")
    assert [*result["variables"]] == [*names[1 : test["z"].shape[1] + 1]]
    assert correlations_of(model.transform(test["x"]), test["z"]).diagonal().min() > 0.95


def linear_runs(targets, rows=1000, noise=0.0, seed=1):
    """A chain of three variables behind ten sensors. Each run shifts these variables."""
    rng = np.random.default_rng(seed)
    environment = np.arange(len(targets) + 1).repeat(rows)
    z = rng.standard_normal((len(environment), 3))
    for j in range(3):
        is_hit = np.array([j in each for each in ((), *targets)])[environment]
        z[:, j] = np.where(
            is_hit, 0.6 * z[:, j] - 2 * (-1) ** j, z[:, j] + 0.8 * z[:, j - 1] * (j > 0)
        )
    x = z @ rng.standard_normal((3, 10))
    return x + noise * rng.standard_normal(x.shape), environment, z


SINGLE = [(0,), (1,), (2,)]


@pytest.mark.parametrize("column", [0, 3])
def test_rows_that_are_sorted_by_a_column_are_not_taken_for_drift(column):
    x, environment, z = linear_runs(SINGLE)
    order = np.lexsort((x[:, column], environment))

    model = CausalRepresentation().fit(x[order], environment=environment[order], reference=0)

    assert (model.warnings_, len(model.graph_)) == ([], 3)
    assert mcc(model.transform(x), z) > 0.99


def test_groups_do_not_cost_an_environment_its_second_target():
    x, environment, _ = linear_runs([*SINGLE, (0, 2)])
    group = np.arange(len(x)) % 10

    model = CausalRepresentation().fit(x, environment=environment, reference=0, group=group)

    assert [*map(len, model.targets_.values())] == [0, 1, 1, 1, 2]


def test_means_that_merge_several_targets_are_not_trusted():
    x, environment, _ = linear_runs([(0,), (0, 1), (1, 2)], noise=0.05)

    fitted = fitted_to({"x": x, "environment": environment}, "mean-shifts")

    assert fitted.warnings or len(fitted.variables) == 3


def test_copies_of_rows_do_not_make_a_sham_significant():
    x, environment, _ = linear_runs([*SINGLE, ()], rows=100, noise=0.2)
    copies = np.random.default_rng(SEED).permutation(np.arange(len(x)).repeat(10))

    fitted = fitted_to({"x": x[copies], "environment": environment[copies]})

    assert [*map(len, fitted.targets.values())] == [0, 1, 1, 1, 0]


@pytest.mark.parametrize("method", ["auto", "mean-shifts"])
def test_an_idle_environment_is_named_and_leaves_the_count_fairly_sure(method):
    x, environment, _ = linear_runs([*SINGLE, ()])

    fitted = fitted_to({"x": x, "environment": environment}, method)

    assert codes(fitted) == ["idle_environments"]
    assert fitted.sureness.startswith("fairly sure")
    assert replace(fitted, checks=[Check("drift")]).sureness.startswith("unsure")


def test_drift_is_found_among_subjects_who_take_turns():
    task = drifting_runs(np.random.default_rng(SEED))
    group = np.arange(len(task.x)) % 10

    model = CausalRepresentation()
    model.fit(task.x, environment=task.environment, reference=0, group=group)

    assert mcc(model.transform(task.test_x), task.test_z) > 0.95
    assert len(model.graph_) == len(task.adjacency)


def test_a_flag_that_names_an_environment_is_no_variable():
    x, environment, z = linear_runs(SINGLE, noise=0.05)
    x = np.c_[x, environment == 2]

    fitted = fitted_to({"x": x, "environment": environment}, "mean-shifts")

    assert correlations_of(fitted.encode(x), z).max(axis=0).min() > 0.95


@pytest.mark.parametrize("sizes", [(997, 1, 1, 1), (940, 20, 20, 20), (700, 100, 100, 100)])
def test_uneven_groups_leave_enough_on_both_sides(sizes):
    x = np.random.default_rng(SEED).random((1000, 2))
    units = Units.of(x, np.zeros(1000, int), np.arange(4).repeat(sizes))

    for seed in range(8):
        assert 50 <= units.share(0.15, seed).sum() <= 250
        assert 165 <= units.share(0.5, seed).sum() <= 835


@pytest.mark.parametrize(
    ("method", "family"), [("rare-changes", "traces"), ("mean-shifts", "doses")]
)
def test_the_workflow_can_train_the_method_by_itself(method, family):
    train, test, graph = drawn(family, 0)
    mean, scale = train["x"].mean(axis=0), train["x"].std(axis=0)

    def features(x):
        return torch.from_numpy((x - mean) / scale).float()

    if family == "traces":
        sizes = Sizes(len(mean), len(graph))
        data = Pairs(features(train["x"]), features(train["x_after"]))
    else:
        sizes = EnvironmentSizes(len(mean), len(graph), environments=2 * len(graph) + 1)
        data = Environments(features(train["x"]), torch.from_numpy(train["environment"]))
    model = build_method(method, MethodSpec(), sizes, 0)

    training.fit(model, MethodSpec(), data, data, 0)

    assert mcc(model.represent(features(test["x"]))[..., 0].numpy(), test["z"]) > 0.95
