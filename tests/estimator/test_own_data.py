"""`wscrl fit`, `wscrl apply` and the Python class, on files as users have them."""

import json
import re
import resource
import shutil
import signal
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import imagecodecs
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.base import clone
from systems import pictures, sensors

from wscrl import CausalRepresentation, progress
from wscrl.config.methods import PlusSpec
from wscrl.errors import InputError
from wscrl.estimator import scm as latent_scm
from wscrl.estimator.kinds.pairs import kind as pairs_kind
from wscrl.estimator.restarts import Candidate
from wscrl.evaluation.metrics.matching import intervention_accuracy, mcc
from wscrl.io.graphs.graph_file import read_graph
from wscrl.io.pair_files import checked_pairs, read_pairs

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
    for each in json.loads(Path("model/model.json").read_text())["diagnostics"]["variables"]:
        assert f"<td>{each['noise']:.2f}<td>{each['clear']}<td>" in page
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
        ("model.json", lambda b: b.replace(b'version": 3', b'version": 4'), "format version 4"),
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
    monkeypatch.setattr(pairs_kind, "specs_for_pairs", lambda *_: [PlusSpec(steps=40, width=8)] * 2)
    arguments, calls = ("fit", "pairs.npz", "--method", "ilcm-plus", "--latents", 2, "--out"), []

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
    text = (repository / "docs/fitting.md").read_text().split("\n## Environments\n")[0]
    blocks = dict(re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL))

    for line in blocks["sh"].splitlines():
        assert wscrl(*line.split()[1:])[0] is None
    exec(blocks["python"], names := {})

    np.testing.assert_allclose(names["z"], np.load("codes.npz")["z"], atol=1e-4)


@pytest.mark.parametrize("method", ["ilcm", "dvae", "beta-vae", "elcm", "elcm-plus"])
def test_the_papers_methods_fit_and_load(method, monkeypatch):
    small = sensors(200, n=3, count=400)
    real = pairs_kind.specs_for_pairs
    monkeypatch.setattr(
        pairs_kind,
        "specs_for_pairs",
        lambda *a: [s.model_copy(update={"steps": 40}) for s in real(*a)],
    )

    model = CausalRepresentation(3, method=method, seed=4).fit(small.x, small.x_after)
    model.save("model")

    loaded = CausalRepresentation.load("model")
    assert loaded.get_params() == model.get_params() | {"restarts": 1}
    assert ("empty whatever the data" in str(loaded.warnings_)) == (method in ("dvae", "beta-vae"))
    np.testing.assert_array_equal(*(m.counterfactual(small.x, {0: 1}) for m in (model, loaded)))


@pytest.mark.parametrize("none", [0, 1, 16, 36])
@pytest.mark.parametrize("seed", [200, 201])
def test_any_share_of_pairs_may_have_no_intervention(none, seed):
    system = sensors(seed, rates=[none, 1, 1, 1, 1])

    model = CausalRepresentation(4, restarts=1).fit(system.x, system.x_after)

    assert mcc(model.transform(system.x), system.z) > 0.97
    assert (
        intervention_accuracy(model.infer_targets(system.x, system.x_after), system.target) > 0.88
    )


def test_swapped_halves_and_dropouts_are_named(system):
    x = system.x.copy()
    x[:5] = 0

    swapped = CausalRepresentation(4, restarts=1).fit(system.x_after, system.x)
    dropped = CausalRepresentation(4, restarts=1).fit(x, system.x_after)

    assert "swapped" in swapped.warnings_[0]
    assert dropped.warnings_ == ["Pairs left out for extreme values: 5, in rows 1, 2, 3, 4, 5."]
    assert mcc(dropped.transform(system.x), system.z) > 0.99


def test_few_pairs_of_many_features_are_pairs(system):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 150))
    halves = (
        z[:600] @ mixing + 0.1 * rng.normal(size=(600, 150)) for z in (system.z, system.z_after)
    )

    assert len(CausalRepresentation(method="pair-lines").fit(*halves).graph_) == 4


def test_data_frames_are_paired_by_their_index_whatever_their_types(model, system):
    x, x_after = (pd.DataFrame(half, columns=NAMES) for half in (system.x, system.x_after))

    targets = model.infer_targets(x.convert_dtypes(), x_after.sample(frac=1, random_state=0))

    assert np.array_equal(targets, model.infer_targets(system.x, system.x_after))


def test_apply_replaces_only_earlier_codes(model, system, wscrl):
    model.save("model")
    np.savez("pairs", x=system.x, x_after=system.x_after)
    np.savez("other", z=system.z, z_after=system.z_after, target=system.target)

    errors = [
        wscrl("apply", "model", "pairs.npz", "--by-order", "--out", f"{n}.npz")[0]
        for n in ("z", "z", "other")
    ]

    assert errors[:2] == [None, None]
    assert "did not write it" in errors[2]
    assert np.array_equal(np.load("other.npz")["z"], system.z)


@pytest.mark.parametrize(
    ("top", "kind"), [(1.0000001, "f4"), (255, "i4"), (4095, "u2"), (65535, "u2")]
)
def test_deep_images_keep_their_levels_as_arrays_and_as_files(top, kind, tmp_path):
    ramp = np.linspace(0, 1, 64).reshape(8, 8)
    frames = np.stack([ramp, 0.04 * ramp]) * top
    frames = (frames if kind == "f4" else frames.round()).astype(kind)
    np.savez("pairs.npz", x=frames, x_after=frames)
    for folder in ("before", "after"):
        (tmp_path / folder).mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(tmp_path / folder / f"{number}.tif")

    for paths in (["pairs.npz"], ["before", "after"]):
        pixels = read_pairs([*map(Path, paths)]).x[..., 0]
        np.testing.assert_allclose(pixels, 255 * np.stack([ramp, 0.04 * ramp]), atol=1)


def test_the_depth_of_images_is_one_for_both_halves_and_stays_with_the_model():
    x = np.random.default_rng(0).integers(3000, size=(200, 5, 5), dtype=np.uint16)
    x_after = x.copy()
    x_after[:, 0] = x[::-1, 0]
    x_after[0, 0, :2] = 60_000

    pairs = checked_pairs(x, x_after)
    CausalRepresentation(2, method="pair-lines").fit(x, x_after).save("model")
    model = CausalRepresentation.load("model")

    assert np.array_equal(pairs.x[:, 1:], pairs.x_after[:, 1:])
    alone, beside_bright = model.transform(x_after[1:]), model.transform(x_after)[1:]
    np.testing.assert_allclose(alone, beside_bright, atol=1e-4)
    with pytest.raises(InputError, match="model's images end at 4095"):
        checked_pairs(x, x_after, max_pixel_value=4095)
    with pytest.raises(InputError, match=r"to 1\.2\. Give 0 to 255"):
        checked_pairs(x / 3000, x_after / 50_000)


@pytest.mark.parametrize(
    ("name", "place", "labels", "spelt"),
    [
        ("subject", 0, ["ann", "bo", "cy"], ["Ann", "BO", "cy"]),
        ("Sample_ID", 0, ["0007", "0008", "0009"], ["7", "8", "9"]),
        ("id", 2, ["7", "8", "9"], ["7.0", "8.0", "9.0"]),
        ("key", 0, ["cd7b9d202edb", "1b2c3d4e5f60", "9f000000a000"], None),
        ("when", 0, ["2020-01-01 10:00", "2020-01-02 10:00", "2020-01-03 10:00"], None),
    ],
)
def test_a_column_of_labels_pairs_the_rows(name, place, labels, spelt, tmp_path):
    values, paths = [[1.5, 2], [3.5, 4], [5.5, 6]], [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, cells, rows in zip(paths, (labels, spelt), ([0, 1, 2], [2, 0, 1]), strict=True):
        table = pd.DataFrame(values, columns=["a", "b"])
        table.insert(place, name, cells or labels)
        table.iloc[rows].to_csv(path, index=False)

    data = read_pairs(paths)

    assert data.x.tolist() == data.x_after.tolist() == values


def test_a_text_cell_of_a_data_frame_is_named():
    table = pd.DataFrame({"a": [1, 2], "b": [3, "n/a"]})

    with pytest.raises(InputError, match=r"row 2, column 2 .* is 'n/a'"):
        CausalRepresentation().fit(table, table)


def test_a_given_number_of_latents_that_linear_data_contradict_gets_a_warning(system):
    model = CausalRepresentation(3, method="pair-lines").fit(system.x, system.x_after)

    assert "show 4 variables, not 3" in model.warnings_[0]


def test_data_of_two_levels_give_finite_variables(monkeypatch):
    system = sensors(0, count=2000)
    monkeypatch.setattr(
        pairs_kind, "specs_for_pairs", lambda *_: [PlusSpec(steps=40, solution_steps=5)]
    )
    x, x_after = (half > system.x.mean(axis=0) for half in (system.x, system.x_after))

    assert np.isfinite(CausalRepresentation(4).fit_transform(x, x_after)).all()


def test_the_lowest_loss_wins_among_restarts_that_lose_no_variable():
    def restart(loss, encode):
        model = SimpleNamespace(represent=lambda x: encode(x)[..., None], observe=lambda z: z)
        return Candidate("ilcm-plus", PlusSpec(), None, model, loss)

    runs = [restart(-9, torch.abs), restart(2, torch.clone), restart(1, lambda x: 0.9 * x)]
    x = torch.linspace(-1, 1, 20).view(10, 2)

    assert [run.loss for run in pairs_kind.ranked([*runs, restart(np.inf, None)], x)] == [1, 2, -9]


LEVELS = np.arange(20, 212, 4).reshape(6, 8)


@pytest.mark.parametrize(
    ("suffix", "bits", "channels"),
    [
        ("png", 12, 3),
        ("png", 16, 3),
        ("tif", 12, 3),
        ("tif", 14, 3),
        ("tif", 10, 1),
        ("png", 10, 1),
    ],
)
@pytest.mark.parametrize("is_hot", [False, True])
def test_deep_colours_and_a_hot_pixel_keep_all_levels(suffix, bits, channels, is_hot, tmp_path):
    frame = np.rint(np.dstack([LEVELS] * channels) * (2**bits - 1) / 255).astype(np.uint16)
    expected, after = LEVELS.copy(), frame.copy()
    if is_hot:
        after[2, 3], expected[2, 3] = 65535, 255
    encode = imagecodecs.png_encode if suffix == "png" else imagecodecs.tiff_encode
    for name, values in (("before", frame), ("after", after)):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"0.{suffix}").write_bytes(encode(values.squeeze()))

    for pairs in (read_pairs([Path("before"), Path("after")]), checked_pairs([frame], [after])):
        assert np.array_equal(pairs.x[0, ..., 1], LEVELS)
        assert np.array_equal(pairs.x_after[0, ..., 1], expected)
        assert ("lone pixels" in str(pairs.warnings)) == (is_hot and bits < 16)


def test_planar_colours_keep_their_levels_and_dark_images_are_named(tmp_path):
    planes = np.stack([LEVELS * 257] * 3).astype(np.uint16)
    for name in ("before", "after"):
        (tmp_path / name).mkdir()
        content = imagecodecs.tiff_encode(planes, photometric="rgb", planarconfig="separate")
        (tmp_path / name / "0.tif").write_bytes(content)
    dark = (LEVELS // 16).astype(np.uint8)[None]

    assert np.array_equal(read_pairs([Path("before"), Path("after")]).x[0, ..., 2], LEVELS)
    assert "of 256 levels" in checked_pairs(dark, dark).warnings[0]


def test_a_stack_is_named(folders):
    pages = [Image.new("L", (96, 128), level) for level in (10, 20)]
    for folder in folders:
        pages[0].save(folder / "e.tif", save_all=True, append_images=pages[1:])

    with pytest.raises(InputError, match=r"e\.tif is a stack"):
        read_pairs(folders)


def test_apply_takes_extra_columns_and_its_codes_keep_their_rows(model, system, wscrl):
    model.save("model")
    before, after = (pd.DataFrame(x[:60], columns=NAMES) for x in (system.x, system.x_after))
    truth = pd.DataFrame(system.z[:60]).add_prefix("true")
    before, truth = before.copy(), truth.copy()
    before.iloc[4, 2] = truth.iloc[50] = np.nan
    before.assign(site="north", spare=1.5).to_csv("before.csv", index=False)
    after.to_parquet("after.parquet")
    truth.to_csv("truth.csv", index=False)

    wscrl("apply", "model", "before.csv", "after.parquet", "--out", "z.npz", "--drop-incomplete")

    scores = json.loads(wscrl("score", "z.npz", "truth.csv", "--drop-incomplete", "--json")[1])
    assert scores["mcc"] > 0.98
    assert "row 5 is empty" in wscrl("score", "z.npz", "truth.csv")[0]


def test_apply_names_a_row_that_has_no_finite_code(model, system, wscrl):
    model.save("model")
    x = system.x.astype(float)
    x[6, 1] = 1e44
    np.save("before", x)
    np.save("after", system.x_after)

    assert (
        "before.npy, row 7 "
        in wscrl("apply", "model", "before.npy", "after.npy", "--by-order", "--out", "z.npz")[0]
    )
    assert not Path("z.npz").exists()


def test_a_full_disk_in_apply_is_one_line(model, system):
    model.save("model")
    np.savez("pairs", x=system.x, x_after=system.x_after)
    command = [sys.executable, "-m", "wscrl", "apply", "model", "pairs.npz", "--out", "z.npz"]
    command.append("--by-order")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)

    assert done.stderr == "Error: z.npz: File too large\n"
    assert sorted(path.name for path in Path().iterdir()) == ["model", "pairs.npz"]


def test_a_second_fit_into_the_same_folder_says_so(system, wscrl, monkeypatch):
    np.savez("pairs", x=system.x, x_after=system.x_after)
    command, errors = ("fit", "pairs.npz", "--method", "pair-lines", "--out", "model"), []
    real = pairs_kind.prepare

    def meanwhile(*arguments):
        errors.append(wscrl(*command)[0])
        return real(*arguments)

    monkeypatch.setattr(pairs_kind, "prepare", meanwhile)

    assert wscrl(*command)[0] is None
    assert "Another `wscrl fit` is writing model" in errors[0]


def test_a_models_graph_keeps_its_variables_without_edges(model):
    model.save("model")
    Path("model/graph.csv").write_text("source,target\n")

    assert list(read_graph(Path("model/graph.csv"))) == ["z0", "z1", "z2", "z3"]
    assert nx.read_graphml("model/graph.graphml").nodes.keys() == model.graph_.nodes.keys()
