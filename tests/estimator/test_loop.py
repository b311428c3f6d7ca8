"""The one loop, the method `auto`, and checks as data."""

import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from runs import runs_of, sensors_of
from systems import sensors

from wscrl import CausalRepresentation
from wscrl.config.methods import METHODS, AutoSpec, PlusSpec, ShiftsSpec
from wscrl.data.datasets.awkward import draw_system
from wscrl.estimator import scm as latent_scm
from wscrl.estimator.checks import WORDING, Check, check_edges
from wscrl.estimator.fitting import choose, fit
from wscrl.estimator.kinds.base import Options, Proposal
from wscrl.estimator.kinds.pairs import closed_form
from wscrl.estimator.kinds.pairs import kind as pairs_kind
from wscrl.estimator.model_format import from_files, to_files
from wscrl.evaluation.metrics.matching import mcc
from wscrl.io.environment_files import grouped
from wscrl.io.pair_files import checked_pairs
from wscrl.methods.paired.ilcm_plus.pair_lines import PairLines


@pytest.fixture(autouse=True)
def short_mechanisms(monkeypatch):
    monkeypatch.setattr(latent_scm, "STEPS", 20)


@pytest.fixture(scope="module")
def pairs():
    system = sensors(200, n=3, count=1000)
    return checked_pairs(system.x, system.x_after)


@pytest.mark.parametrize(
    ("errors", "winner", "tried"),
    [
        ([0.5, 0.1], 0.5, 1),
        ([5, 0.5, 0.1], 0.5, 2),
        ([5, 7, 3], 3, 3),
        ([5, 3, 4], 3, 3),
        ([5, 100, 0.1], 5, 2),
    ],
    ids=["the first passes", "the second", "none", "the last is worse", "a dead end"],
)
def test_candidates_are_tried_from_the_cheapest_until_one_passes(errors, winner, tried):
    left = iter(errors)
    proposal = Proposal(
        "the next",
        lambda: next(left),
        suffices=lambda best: best < 1,
        beats=lambda new, best: new < best,
        is_dead_end=lambda new, best: new > 10 * best,
    )

    assert choose([proposal] * len(errors)) == winner
    assert [*left] == errors[tried:]


def test_auto_needs_no_network_for_linear_pairs_and_ilcm_plus_is_the_network_alone(pairs):
    spec = PlusSpec(steps=20, width=8, solution_steps=2)

    default = fit(pairs, Options(specs=[AutoSpec(restarts=2)]))
    network = fit(pairs, Options("ilcm-plus", specs=[spec]))

    assert (default.method, len(default.losses), default.warnings) == ("auto", 2, [])
    assert default.solver in METHODS["auto"].candidates
    assert not METHODS[default.solver].trained
    assert (network.solver, network.spec, len(network.variables)) == ("ilcm-plus", spec, 3)


def test_networks_replace_a_closed_form_that_fails(monkeypatch):
    system = sensors(201, n=2, count=2000, curved=True)
    data, options = checked_pairs(system.x, system.x_after), Options(restarts=1)
    spec = PlusSpec(steps=500, width=32, blocks=2, learning_rate=0.01, solution_steps=60)
    monkeypatch.setattr(closed_form, "MOST_NONLINEAR", 0)  # Or a nonlinear closed form would pass.
    monkeypatch.setattr(pairs_kind, "specs_for_pairs", lambda *_: [spec])
    closed, *_ = pairs_kind.PairsKind(data, options).propose()
    assert not closed.fit().checks.passed

    fitted = fit(data, options)

    assert (fitted.solver, len(fitted.variables), fitted.warnings) == ("ilcm-plus", 2, [])
    assert mcc(fitted.encode(system.x), system.z) > 0.95


def test_a_closed_form_that_fails_is_kept_if_networks_do_worse(monkeypatch):
    system = draw_system("circle", 201, 0)
    specs = Mock(return_value=[PlusSpec(steps=20, width=8, solution_steps=2, without=("lines",))])
    monkeypatch.setattr(pairs_kind, "specs_for_pairs", specs)

    fitted = fit(checked_pairs(system.x[:1200], system.x_after[:1200]), Options(restarts=1))

    specs.assert_called_once()
    assert not METHODS[fitted.solver].trained
    assert "no_count_passes" in [check.code for check in fitted.checks]


def test_a_methods_own_attribute_is_not_read_as_that_of_ilcm_plus(pairs, monkeypatch):
    monkeypatch.setattr(PairLines, "nonlinear", torch.ones(3), raising=False)

    assert fit(pairs, Options("pair-lines")).confidence.level == "sure"


def test_an_intervention_of_the_wrong_length_is_refused_by_its_variables_name(pairs):
    model = CausalRepresentation(restarts=1).fit(pairs.x, pairs.x_after).rename(z0="load")

    with pytest.raises(ValueError, match="load has 2 values for 5 samples"):
        model.intervene({"load": [0, 1]}, count=5)


def test_given_settings_replace_the_search_of_pair_shifts(pairs):
    assert fit(pairs, Options("pair-shifts", 3, specs=[ShiftsSpec(bends=7)])).spec.bends == 7


def test_auto_fits_environments_as_invariant_noise_does():
    table = sensors_of(runs_of()).replace("plain", "0")  # Which makes it the first.
    data = grouped(table.drop(columns="run").to_numpy(), table["run"], "x")

    auto, named = (to_files(fit(data, Options(method))) for method in ("auto", "invariant-noise"))

    assert auto["weights.safetensors"] == named["weights.safetensors"]
    assert to_files(from_files(auto)) == auto


def test_a_failed_check_is_stored_as_data_and_the_same_fit_gives_the_same_bytes(pairs):
    options = Options("pair-lines", latents=2, restarts=1)
    fitted = fit(pairs, options)

    files = to_files(fitted)

    first = json.loads(files["model.json"])["checks"][0]
    assert (first["code"], first["value"], first["bound"]) == ("more_variables", 3, 2)
    assert from_files(files).warnings == fitted.warnings
    assert to_files(fit(pairs, options)) == files


def test_a_new_name_reaches_the_variables_in_a_warning_and_no_other_word(pairs):
    read = replace(pairs, warnings=["The file z0 is dark."])
    fitted = fit(read, Options(restarts=1))
    check = Check("off_target_mechanism", [0], 0.5, 0.06, details={"environment": "no z0 here"})

    renamed = replace(fitted, checks=[*fitted.checks, check]).renamed({"z0": "{load}"})

    assert renamed.warnings[0] == "The file z0 is dark."
    assert "of 'no z0 here', the mechanism of {load} changes too, by 0.50" in renamed.warnings[1]


def test_edges_in_doubt_are_listed_worst_first_and_mark_all_their_variables():
    chances = np.diag([0.2, 0.25, 0.3, 0.35, 0.4, 0.45], k=1)

    (check,) = check_edges(chances > 0.5, chances, "rows")

    assert check.value == pytest.approx(chances.sum())
    assert "edges f → g (45% likely), e → f (40% likely)" in check.worded("abcdefg")
    assert "and 1 more" in check.worded("abcdefg")
    assert all(map(check.is_about, range(7)))
    assert check_edges(chances > 0.5, chances / 10, "rows") == []


@pytest.mark.parametrize("code", WORDING)
def test_every_check_is_worded_as_a_whole_sentence(code):
    details = dict.fromkeys(("subject", "rows", "method", "environment", "environments"), "some")

    text = Check(code, [1, 0], 2, 1, [(0, 1, 0.5)], details).worded(["a", "b"])

    assert text.endswith((".", "?"))
    assert "{" not in text
