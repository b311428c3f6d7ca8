"""`wscrl fit`, `wscrl apply` and the Python class, on files as users have them."""

import json
import re
import shutil
import signal
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from systems import pictures, sensors

from wscrl import CausalRepresentation, progress
from wscrl.metrics.matching import intervention_accuracy, mcc
from wscrl.own import fitted, latent_scm
from wscrl.specs.methods import PlusSpec
from wscrl.storage.graph_file import read_graph
from wscrl.storage.pair_files import read_pairs

NAMES = ["<script>", "$x^$", *(f"sensor {i}" for i in range(10))]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(latent_scm, "STEPS", 50)


@pytest.fixture(scope="module")
def system():
    return sensors(200, n=4)


@pytest.fixture(scope="module")
def model(system):
    halves = (pd.DataFrame(x, columns=NAMES) for x in (system.x, system.x_after))
    return CausalRepresentation().fit(*halves)


def matching(z, truth):
    n = truth.shape[1]
    return np.abs(np.corrcoef(truth.T, z.T)[:n, n:]).argmax(axis=1)


def test_noisy_sensors_give_their_variables_and_graph_from_two_tables(system, wscrl, tmp_path):
    before, after = (pd.DataFrame(x, columns=NAMES) for x in (system.x, system.x_after))
    before.to_csv("before.csv")
    after.iloc[::-1, ::-1].rename(columns=str.upper).to_csv("after.csv", sep=";", decimal=",")

    error, output, _ = wscrl("fit", "before.csv", "after.csv", "--out", "model", "--json")
    assert error is None
    assert wscrl("apply", "model", "before.csv", "after.csv", "--out", "codes.npz")[0] is None

    result, codes = json.loads(output), np.load("codes.npz")
    assert (result["latents"], result["sureness"][:4], result["warnings"]) == (4, "sure", [])
    assert mcc(codes["z"], system.z) > 0.99
    assert mcc(codes["z_after"], system.z_after) > 0.99
    assert intervention_accuracy(codes["target"], system.target) > 0.85
    column = matching(codes["z"], system.z)
    true = {(f"z{column[i]}", f"z{column[j]}") for i, j in np.argwhere(system.adjacency)}
    assert set(read_graph(tmp_path / "model/graph.csv").edges) == true
    assert {edge["stability"] for edge in result["edges"]} == {1}
    page = (tmp_path / "model/diagnostics.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert sorted(path.name for path in Path().iterdir()) == [
        "after.csv",
        "before.csv",
        "codes.npz",
        "model",
    ]


@pytest.mark.slow
def test_small_images_give_their_variables():
    images = pictures(200)

    model = CausalRepresentation(restarts=1).fit(images.x, images.x_after)

    z = model.transform(images.x)
    assert z.shape == (5000, 3)
    assert mcc(z, images.z) > 0.95
    assert np.abs(model.inverse_transform(z[:100]) - images.x[:100] / 255).mean() < 0.02
    model.save("model")
    np.testing.assert_array_equal(CausalRepresentation.load("model").transform(images.x), z)


def test_counterfactuals_are_the_pairs_other_halves(model, system):
    column = matching(model.transform(system.x), system.z)
    cause = int(system.adjacency.sum(axis=1).argmax())
    x, x_after = (half[system.target == cause + 1] for half in (system.x, system.x_after))
    new = model.transform(x_after)[:, column[cause]]

    guess = model.counterfactual(x, {f"z{column[cause]}": new})

    def error(values):
        return np.abs((values - x_after) / system.x.std(axis=0)).mean()

    assert error(guess) < 0.12
    assert error(x) > 0.5
    np.testing.assert_allclose(model.counterfactual(x, {}), x, rtol=1e-5)


def test_an_intervention_moves_only_descendants(model):
    cause, effect = next(iter(model.graph_.edges))
    i, j = int(cause[1:]), int(effect[1:])
    free = model.intervene({})

    assert np.array_equal(model.intervene({effect: 2})[:, i], free[:, i])
    assert set(model.intervene({effect: 2})[:, j]) == {2}
    assert abs(model.intervene({cause: 2})[:, j].mean() - free[:, j].mean()) > 0.5


def test_a_saved_model_is_the_same_and_is_never_overwritten_unasked(model, system, tmp_path):
    model.save("model")
    (tmp_path / "model/notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="already holds a model"):
        model.save("model")
    with pytest.raises(ValueError, match="is no model"):
        model.save(".", overwrite=True)
    model.save("model", overwrite=True)

    loaded, shuffled = CausalRepresentation.load("model"), pd.DataFrame(system.x, columns=NAMES)
    np.testing.assert_array_equal(
        loaded.transform(shuffled.iloc[:, ::-1]), model.transform(system.x)
    )
    np.testing.assert_array_equal(loaded.intervene({0: 1}), model.intervene({0: 1}))
    assert (tmp_path / "model/notes.txt").read_text() == "mine"
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(ValueError, match="first"):
        clone(model).transform(system.x)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda b: b.replace(b'version": 1', b'version": 2'), "format version 2"),
        ("model.json", lambda b: b[:50], "model.json is damaged"),
        ("weights.safetensors", lambda b: b[:-1], "weights.safetensors is damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_named(file, change, message, model, tmp_path):
    model.save("model")
    (path := tmp_path / "model" / file).write_bytes(change(path.read_bytes()))

    with pytest.raises(ValueError, match=message):
        CausalRepresentation.load("model")


def test_broken_assumptions_get_warnings(system):
    shuffled = CausalRepresentation(4, method="pair-lines").fit(system.x, system.x_after[::-1])
    still = sensors(200, n=4, rates=[1, 1, 0, 1, 1])
    unmoved = CausalRepresentation(4, method="pair-lines").fit(still.x, still.x_after)

    assert "do not look like pairs" in shuffled.warnings_[0]
    assert "never move" in unmoved.warnings_[0]
    with pytest.raises(ValueError, match="same order"):
        CausalRepresentation().fit(system.x, system.x_after[::-1])


def test_an_interrupted_fit_goes_on_to_the_same_model(wscrl, monkeypatch, tmp_path):
    curved = sensors(200, n=2, count=600, curved=True, noise=0)
    np.savez("pairs.npz", x=curved.x, x_after=curved.x_after)
    monkeypatch.setattr(fitted, "recipes", lambda *_: [PlusSpec(steps=40, width=8)] * 2)
    arguments, calls = ("fit", "pairs.npz", "--latents", 2, "--out"), []

    def interrupt(*_):
        calls.append(None)
        if len(calls) == 60:
            signal.raise_signal(signal.SIGTERM)

    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    monkeypatch.setattr(progress, "watchers", [interrupt])
    try:
        assert "will resume it" in wscrl(*arguments, "resumed")[0]
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert not (tmp_path / "resumed").exists()
    log = wscrl(*arguments, "resumed")[2]
    wscrl(*arguments, "whole")

    assert "finished earlier" in log
    assert "resuming after step 20" in log
    assert (
        len({(tmp_path / n / "weights.safetensors").read_bytes() for n in ("resumed", "whole")})
        == 1
    )


ROWS = np.random.default_rng(0).normal(size=(300, 3))
HOLED = np.where(np.arange(900).reshape(300, 3) == 22, np.nan, ROWS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": ROWS, "x_after": ROWS[1:]}, "(300, 3) and x_after (299, 3)"),
        ({"x": ROWS, "after": ROWS}, "no array 'x_after'; it holds x, after"),
        ({"x": ROWS, "x_after": HOLED}, "x_after, row 8, column 2"),
        ({"x": ROWS.astype(object), "x_after": ROWS}, "pickled"),
        ({"x": ROWS.astype(str), "x_after": ROWS}, "real numbers only"),
        ({"x": ROWS[:, :2], "x_after": -ROWS[:, :2]}, "more latents (3) than features (2)"),
        ({"x": ROWS[:50], "x_after": -ROWS[:50]}, "50 pairs are too few"),
        ({"x": ROWS, "x_after": ROWS}, "identical in every pair"),
        ({"x": np.zeros((2, 6000)), "x_after": ROWS}, "the limit is 5,000"),
        ({"x": np.zeros((300, 3, 8, 8)), "x_after": ROWS}, "(pairs, height, width, 3)"),
    ],
)
def test_a_bad_npz_is_named_and_leaves_nothing(arrays, message, wscrl):
    np.savez("pairs.npz", **arrays)

    assert message in wscrl("fit", "pairs.npz", "--latents", 3, "--out", "model")[0]
    assert [*Path().iterdir()] == [Path("pairs.npz")]


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (None, "wscrl sortability"),
        ("a,b\n1.5,2\n", "has 2 rows and after.csv has 1"),
        ("a,c\n1.5,2\n3.5,4\n", "has no column 'c'"),
        ("a,b\n1.5,2\n3.5,high\n", "line 3 (row 2), column 'b'"),
    ],
)
def test_bad_tables_are_named(after, message, wscrl, tmp_path):
    (tmp_path / "before.csv").write_text("a,b\n1.5,2\n3.5,4\n")
    (tmp_path / "after.csv").write_text(after or "")

    assert message in wscrl("fit", "before.csv", *["after.csv"] * bool(after), "--out", "m")[0]


@pytest.fixture
def folders(tmp_path):
    grey = np.full((128, 96), 120, np.uint8)
    kinds = {
        "a.png": Image.fromarray(grey),
        "b.JPG": Image.fromarray(grey).convert("RGB"),
        "c.png": Image.fromarray(grey).convert("RGBA"),
        "d.png": Image.fromarray(grey.astype(np.uint16) * 257),
    }
    (before := tmp_path / "before").mkdir()
    for name, image in kinds.items():
        image.save(before / name)
    shutil.copytree(before, tmp_path / "after")
    for stray in (".DS_Store", "Thumbs.db", "._a.png"):
        (before / stray).write_bytes(b"\0")
    return before, tmp_path / "after"


def test_all_kinds_of_images_read_alike_among_stray_files(folders):
    data = read_pairs(folders)

    assert data.x.shape == (4, 64, 48, 3)
    assert set(data.x.ravel()) == set(data.x_after.ravel()) == {120}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.unlink(), "c.png has no partner"),
        (lambda path: Image.new("L", (9, 9)).save(path), "c.png is 9 × 9, but"),
        (lambda path: path.write_bytes(path.read_bytes()[:60]), "c.png is not a readable image"),
    ],
)
def test_a_bad_image_is_named(change, message, folders, wscrl):
    change(folders[1] / "c.png")

    assert message in wscrl("fit", *folders, "--out", "model")[0]


@pytest.mark.parametrize("train", [["train"], ["train-0", "train-1"]])
def test_the_official_circuit_is_imported_in_both_layouts(train, wscrl):
    def jpeg(level):
        Image.new("RGB", (512, 512), (level,) * 3).save(file := BytesIO(), "JPEG")
        return file.getvalue()

    for number, name in enumerate([*train, "val", "test"]):
        np.savez(
            name,
            imgs=np.array([[jpeg(10 * number), jpeg(200)]] * 2),
            original_latents=np.full((2, 2, 4), number) + np.array([[0], [0.5]]),
            intervention_masks=np.array([[0, 0, 0, 0], [0, 0, 1, 0]], dtype=bool),
        )

    assert wscrl("import-causalcircuit", ".", "--out", "circuit.npz")[0] is None

    arrays, files = np.load("circuit.npz"), len(train) + 2
    assert arrays["x"].shape == (2 * files, 64, 64, 3)
    assert arrays["x"][::2, 0, 0, 0].tolist() == [10 * i for i in range(files)]
    assert arrays["z_after"][::2, 0].tolist() == [i + 0.5 for i in range(files)]
    assert arrays["target"].tolist() == [0, 3] * files
    assert arrays["splits"].tolist() == [2 * len(train), 2, 2]
    assert arrays["adjacency"].sum(axis=1).tolist() == [0, 1, 1, 3]
    assert "does not exist yet" in wscrl("import-causalcircuit", ".", "--out", "circuit.npz")[0]


def test_the_manuals_commands_and_python_run(system, wscrl, repository):
    np.savez("pairs.npz", x=system.x, x_after=system.x_after)
    blocks = dict(
        re.findall(
            r"```(sh|python)\n(.*?)```", (repository / "docs/own-data.md").read_text(), re.DOTALL
        )
    )

    for line in blocks["sh"].splitlines():
        assert wscrl(*line.split()[1:])[0] is None
    exec(blocks["python"], names := {})

    np.testing.assert_allclose(names["z"], np.load("codes.npz")["z"], atol=1e-4)
