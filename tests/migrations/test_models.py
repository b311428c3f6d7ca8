"""Models that earlier releases stored open whole, and are saved in the present format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load

from wscrl import CausalRepresentation
from wscrl.estimator.model_format import to_files
from wscrl.io.store.records import seal_of

STORED = Path(__file__).parents[1] / "stored"
# Each model, with the data whose codes lie beside it.
MODELS = {
    "version-2/models/ilcm-plus": "version-2/pairs.npz",
    "version-2/models/ilcm": "version-2/pairs.npz",
    "version-2/models/elcm": "version-2/pairs.npz",
    "model-2/pairs": "model-2/pairs-data.npz",
    "model-2/environments": "model-2/runs.csv",
}
WARNED = STORED / "model-2/warned"


def facts_of(folder):
    return json.loads((folder / "model.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_codes_before_and_after_it_is_saved_anew(name, wscrl, tmp_path):
    folder, again, out = STORED / name, tmp_path / "again", tmp_path / "codes.npz"
    CausalRepresentation.load(folder).save(again)

    for model in (folder, again):
        assert wscrl("apply", model, STORED / MODELS[name], "--out", out)[0] is None
        stored, now = np.load(folder.with_suffix(".npz")), np.load(out)
        assert stored.files == now.files
        for key in {*stored.files} - {"variables"}:
            np.testing.assert_allclose(now[key], stored[key], atol=1e-3, rtol=1e-3)
    assert (again / "graph.csv").read_bytes() == (folder / "graph.csv").read_bytes()


@pytest.mark.parametrize("name", [*MODELS, "model-2/warned"])
def test_saving_a_stored_model_anew_loses_no_tensor_and_no_fact(name):
    folder = STORED / name
    old, fitted = facts_of(folder), CausalRepresentation.load(folder).fitted_

    files = to_files(fitted)

    new = json.loads(files["model.json"])
    for key in old.keys() & {"names", "variables", "seed", "losses", "shape", "latents", "solver"}:
        assert new[key] == old[key]
    for key in old["diagnostics"].keys() - {"warnings", "unidentified"}:
        assert new["diagnostics"][key] == old["diagnostics"][key]
    assert (new["samples"], new["max_pixel_value"]) == (old["pairs"], old["white"])
    assert ": ".join(new["confidence"] or ()) == (old["sureness"] or "")
    # By their values, since some have new names.
    before, after = (
        sorted(tensor.tobytes() for tensor in load(content).values())
        for content in ((folder / "weights.safetensors").read_bytes(), files["weights.safetensors"])
    )
    assert before == after


@pytest.mark.parametrize(
    ("name", "method", "solver"),
    [
        ("version-2/models/ilcm-plus", "ilcm-plus", "ilcm-plus"),
        ("model-2/pairs", "auto", "pair-lines"),
        ("model-2/environments", "invariant-noise", "invariant-noise"),
    ],
)
def test_a_stored_method_keeps_its_meaning(name, method, solver):
    model = CausalRepresentation.load(STORED / name)

    assert (model.method, model.fitted_.solver) == (method, solver)


def test_stored_warnings_are_kept_and_follow_their_variables_names(tmp_path):
    stored = facts_of(WARNED)["diagnostics"]
    model = CausalRepresentation.load(WARNED)
    assert (model.warnings_, model.unidentified_) == (stored["warnings"], stored["unidentified"])

    model.rename(z0="{load}", z1="valve").save(tmp_path / "again")

    outliers, spared, idle = CausalRepresentation.load(tmp_path / "again").warnings_
    assert outliers == stored["warnings"][0]
    assert spared.startswith("No environment changes {load}. ")
    assert "the reference in 'z1'" in idle  # An environment's title, and no variable.
    assert [model.fitted_.is_doubted(i) for i in range(3)] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "version"), [("version-2/models/ilcm", 1), ("model-2/pairs", 2), ("model-2/pairs", 3)]
)
def test_warnings_that_were_stored_as_sentences_open_in_every_format(name, version, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / "model")
    facts = facts_of(folder) | {"format_version": version}
    facts["diagnostics"]["warnings"] = ["z1 → z0 {0}, not z7 or data/z1.csv"]
    if version == 3:
        facts["seal"] = seal_of(facts)
    (folder / "model.json").write_text(json.dumps(facts))

    model = CausalRepresentation.load(folder).rename(z0="z1", z1="a")

    assert model.warnings_ == ["a → z1 {0}, not z7 or data/z1.csv"]
