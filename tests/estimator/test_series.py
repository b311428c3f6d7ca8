"""Fits of logs, against the systems that wrote them."""

import json
import pkgutil

import numpy as np
import pandas as pd
import pytest
import torch
from logs import EDGES, machine

from wscrl import CausalRepresentation
from wscrl.config.methods import METHODS
from wscrl.config.tasks import AwkwardTask, SeriesTask
from wscrl.errors import InputError
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options
from wscrl.estimator.kinds.series.kind import SeriesKind
from wscrl.estimator.model_format import from_files, to_files
from wscrl.io.in_memory import log_of
from wscrl.pipeline.stages.fit_as_user import codes_of, logged, summary_of
from wscrl.pipeline.stages.score_task import scores_of, series_scores
from wscrl.report.trust import is_right


def fitted_to(log, truth, method="auto", **more):
    """With its variables named after the true ones."""
    model = CausalRepresentation(method=method).fit(log, time="time", **{"action": "did", **more})
    matching = model.evaluate(log, truth)["matching"]
    return model.rename({variable: name for name, variable in matching.items() if variable})


def lags_of(model):
    return {(cause, effect): lag for cause, effect, lag in model.graph_.edges(data="lag")}


def codes_in(model):
    return {check.code for check in model.fitted_.checks}


def scored(spec, options=None):
    splits, facts = pkgutil.resolve_name(spec.implementation)(spec)
    fitted = fit(logged(**splits["train"][0]), options or Options(workers=1))
    (test, truth), lags = splits["test"], np.array(facts["lags"])
    arguments = summary_of(fitted), codes_of(fitted, test), truth["z"]
    row = scores_of(*arguments, lags >= 0) | series_scores(*arguments, lags)
    return row | {"right": is_right(row, len(lags), (lags >= 0).sum()), "fitted": fitted}


@pytest.fixture(scope="module")
def model():
    return fitted_to(*machine())


def test_it_finds_the_variables_their_lags_and_which_action_moves_which(model):
    log, truth = machine()

    scores = model.evaluate(log, truth)

    assert scores["mcc"] > 0.99 > scores["raw_mcc"]
    assert lags_of(model) == EDGES
    assert model.targets_ == {"did = none": [], **{f"did = reset {name}": [name] for name in "abc"}}
    assert model.warnings_ == []


def test_a_saved_model_has_its_lags_its_plot_and_the_same_codes(model, wscrl, tmp_path):
    log, truth = machine()
    log.to_csv(tmp_path / "log.csv", index=False)
    truth.to_csv(tmp_path / "truth.csv", index=False)
    (tmp_path / "true.csv").write_text("source,target,lag\na,b,0\nb,c,2\nc,a,1\nb,a,1\n")
    model.save(folder := tmp_path / "model")

    wscrl("apply", folder, tmp_path / "log.csv", "--out", tmp_path / "codes.npz")
    _, output, _ = wscrl(
        *("evaluate", folder, tmp_path / "log.csv", "--factors", tmp_path / "truth.csv"),
        *("--graph", tmp_path / "true.csv", "--json"),
    )

    np.testing.assert_allclose(np.load(tmp_path / "codes.npz")["z"], model.transform(log))
    assert (
        pd.read_csv(folder / "graph.csv").set_index(["source", "target"])["lag"].to_dict() == EDGES
    )
    assert lags_of(CausalRepresentation.load(folder)) == EDGES
    assert "Over time" in (folder / "diagnostics.html").read_text("utf-8")
    scores = json.loads(output)
    assert (scores["shd"], scores["wrong_lags"], scores["empty_shd"]) == (1, 1, 4)


def test_single_rows_have_no_counterfactual(model):
    with pytest.raises(InputError, match="model of a log"):
        model.intervene({"a": 1})


def test_an_action_that_acts_later_gets_its_delay():
    model = fitted_to(*machine(delay=2))

    assert model.fitted_.delays["did = reset a"] == 2
    assert lags_of(model) == EDGES


def test_each_label_has_a_delay_of_its_own():
    log, truth = machine(4000)
    log["did"] = (
        log["did"].replace("reset b", "").mask(log["did"].shift(-3) == "reset b", "reset b")
    )

    model = fitted_to(log, truth)

    assert [model.fitted_.delays[f"did = reset {name}"] for name in "abc"] == [0, 3, 0]
    assert model.targets_["did = reset b"] == ["b"]


def held(values, seed):
    """Three columns, each of which keeps a value for 25 rows."""
    return np.random.default_rng(seed).choice(values, (120, 3)).repeat(25, axis=0)


def test_set_points_shift_their_own_variables_and_leave_instant_edges_open():
    points = held([40, 50, 60], 0)
    shifts = (np.roll(points, 1, axis=0) - 50) / 20
    shifts[:, 2] += (np.roll(points[:, 0], 5) - 50) / 20
    log, truth = machine(edges={("a", "b"): 1}, acted=[], shifts=shifts)
    logged_on_change = pd.DataFrame(points, columns=[*"uvw"]).where(lambda u: u.diff() != 0)

    model = fitted_to(log.drop(columns="did").join(logged_on_change), truth, action=[*"uvw"])

    assert model.targets_ == {"u": ["a"], "u (5 rows before)": ["c"], "v": ["b"], "w": ["c"]}
    assert lags_of(model) == {("a", "b"): 1}
    assert codes_in(model) == {"maybe_instant"}


@pytest.mark.parametrize("seed", range(3))
def test_the_label_that_shifts_nothing_is_found_whatever_its_name(seed):
    label = held(range(4), seed)[:, 0]
    log, truth = machine(seed=seed, edges={}, acted=[], shifts=0.7 * np.eye(4)[label, :3])

    model = fitted_to(log.assign(did=np.array([*"wxyz"])[label]), truth)

    assert [*model.targets_.values()] == [["a"], ["b"], ["c"], []]


def test_a_meter_that_only_counts_up_is_set_aside():
    log, truth = machine()
    log["litres"] = np.arange(len(log)) + 0.5

    model = fitted_to(log, truth)

    assert model.evaluate(log, truth)["mcc"] > 0.99
    assert codes_in(model) == {"drift_in_series"}


def test_no_row_takes_its_past_from_across_a_gap_or_from_another_episode():
    log, _ = machine(2000)
    log["episode"] = log.index // 700
    log = log[log.index % 97 != 50].assign(s0=lambda kept: kept.index + 0.5)
    kind = SeriesKind(log_of(log, "time", "did", "episode"), Options())

    for x, context in kind.splits:
        past = kind._sizes(2).split(context)[0]
        rows, earliest = (kind.features.decode(each)[:, 0].round(1) for each in (x, past[:, -1]))
        np.testing.assert_array_equal(rows - earliest, past.shape[1])
        np.testing.assert_array_equal(rows // 700, earliest // 700)
    held = kind.features.decode(kind.splits[1].x)[:, 0]
    assert (np.diff(held) > 20).sum() == 2


@pytest.mark.parametrize(
    ("system", "flags", "code"),
    [
        ({}, {"action": None}, "no_interventions"),
        ({"acted": ["a", "b"]}, {}, "never_acted_on"),
        ({"edges": {("a", "b"): 14}}, {}, "longer_lag"),
        ({}, {"lags": 1}, "longer_lag"),
    ],
)
def test_what_a_log_cannot_show_is_said_and_saved(system, flags, code):
    log, truth = machine(**system)

    model = fitted_to(
        log.drop(columns=["did"] * ("action" in flags)), truth, "innovations", **flags
    )

    assert code in codes_in(model)
    assert from_files(to_files(model.fitted_)).warnings == model.warnings_


def test_variables_that_one_label_resets_together_are_doubted():
    log, truth = machine()

    model = fitted_to(log.replace("reset b", "reset a"), truth)

    assert "targeted_together" in codes_in(model)


def test_a_short_or_a_shuffled_log_is_refused():
    log, _ = machine(1000)
    sensors = log.columns[2:]

    with pytest.raises(InputError, match="A fit needs 500"):
        CausalRepresentation().fit(log[:300], time="time", action="did")
    with pytest.raises(InputError, match="1 of the log's sensors vary"):
        CausalRepresentation().fit(log[["time", "s0"]], time="time")
    log[sensors] = log[sensors].sample(frac=1, random_state=0).to_numpy()
    with pytest.raises(InputError, match="in the order of time"):
        CausalRepresentation().fit(log, time="time", action="did")


@pytest.mark.parametrize(
    ("family", "draw", "codes"),
    [
        ("log-set-points", 2, {"maybe_instant"}),
        ("log-held", 3, set()),
        ("log-operator", 1, set()),
        ("log-sticky", 2, set()),
        ("log-drift", 3, {"drift_in_series"}),
    ],
)
def test_the_awkward_logs_of_trust_are_fitted_right(family, draw, codes):
    row = scored(AwkwardTask(family=family, draw=draw, seed=100))

    assert row["right"]
    assert {check.code for check in row["fitted"].checks} == codes


def test_an_edge_from_a_hidden_cause_is_doubted():
    row = scored(AwkwardTask(family="log-confounder", draw=0, seed=100))

    assert "no_response" in {check.code for check in row["fitted"].checks}


def test_two_variables_behind_one_direction_are_counted_and_called_alike():
    log, truth = machine(6000, edges={})
    noise = 0.02 * np.random.default_rng(0).standard_normal((len(log), 4))
    seen = truth @ np.array([[1, 0], [0.7, 0.7], [0, 1]]) @ [[1, 0, 1, 1], [0, 1, 1, -1]] + noise

    model = fitted_to(log[["time", "did"]].join(seen.add_prefix("s")), truth)

    assert len(model.graph_) == 3
    assert "ill_conditioned" in codes_in(model)
    # No variable alone moves a sensor by much more than that sensor ever varies.
    steps = model.fitted_.model.observe(torch.cat([torch.eye(3), torch.zeros(1, 3)]))
    assert (steps[:3] - steps[3]).abs().max() < 2


@pytest.mark.parametrize("method", ["next-step", "time-flow", "biscuit", "tdrl"])
def test_every_network_trains_saves_and_is_called_approximate(method, tmp_path):
    log, _ = machine(1200)
    options = Options(method, 3, specs=[METHODS[method].spec(steps=30)], workers=1)
    model = CausalRepresentation()

    model.fitted_ = fit(log_of(log, "time", "did"), options)
    model.save(tmp_path / "model")

    assert "network" in codes_in(model)
    loaded = CausalRepresentation.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(log), model.transform(log))


PLUGIN = """
import torch
from wscrl.plugins import Method

class Predictable(Method):
    name = "predictable"
    kinds = ("series",)

    def __init__(self, spec, sizes):
        super().__init__()
        self.sizes = sizes
        self.weights = torch.nn.Buffer(torch.zeros(sizes.features, sizes.variables))

    def begin(self, series, generator):
        x, context = series
        past, action = self.sizes.split(context)
        assert action.shape[1] == 3
        self.weights.copy_(torch.linalg.svd(x.T @ past[:, 0]).U[:, : self.sizes.variables])

    def represent(self, x):
        return (x @ self.weights)[..., None]
"""


def test_an_instant_edge_with_a_later_one_back_is_found_but_doubted():
    edges = {("a", "b"): 0, ("b", "a"): 2}

    model = fitted_to(*machine(edges=edges))

    assert lags_of(model) == edges
    assert codes_in(model) == {"instant_feedback"}


def test_a_plug_in_fits_a_log_from_the_command_line(wscrl, tmp_path):
    machine(1500)[0].to_csv(tmp_path / "log.csv", index=False)
    (plugin := tmp_path / "predictable.py").write_text(PLUGIN)

    error, output, _ = wscrl(
        *("fit", tmp_path / "log.csv", "--time", "time", "--action", "did", "--json"),
        *("--method", "predictable", "--plugin", plugin, "--out", tmp_path / "model"),
    )
    METHODS.pop("predictable")

    assert error is None
    result = json.loads(output)
    assert result["latents"] == 3
    assert result["warnings"], "Its variables are mixtures."


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("family", "n", "rows", "solver", "least"),
    [("strong", 6, 20_000, "next-step", 0.88), ("tdrl", 8, 300_000, "time-flow", 0.95)],
)
def test_curved_sensors_get_a_network_that_straightens_them(family, n, rows, solver, least):
    row = scored(SeriesTask(family=family, variables=n, rows=rows, draw=1, seed=100))

    assert (row["solver"], row["latents"]) == (solver, n)
    assert row["mcc"] > least > row["raw_mcc"]
