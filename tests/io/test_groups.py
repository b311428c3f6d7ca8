"""`--group` and `group=`: every row keeps its subject, and the column is no feature."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from wscrl import CausalRepresentation
from wscrl.errors import InputError
from wscrl.estimator import scm
from wscrl.io.environment_files import Grouping, environments_of, read_environments
from wscrl.io.in_memory import pairs_of, rows_of
from wscrl.io.pair_files import read_pairs
from wscrl.io.selection import Selection

ROWS = 400
# The first two would be one as numbers.
SUBJECTS = np.array(["1.1", "1.10", "2", "3", "4"])
BY_SUBJECT = Selection(group="subject")
DROPPING = Selection(group="subject", drop_incomplete=True)
HALVES = [Path("before.csv"), Path("after.csv")]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    """The whole part of `a` is the subject's number, so that a row out of step shows."""
    rng = np.random.default_rng(0)
    numbers = rng.integers(len(SUBJECTS), size=ROWS)
    columns = {"a": numbers + rng.random(ROWS), "b": rng.random(ROWS), "subject": SUBJECTS[numbers]}
    return pd.DataFrame(columns, index=[f"row{i}" for i in range(ROWS)])


def moved(table):
    return table.assign(b=table["b"] + 1)


def with_runs(table):
    return table.assign(run=np.resize(["on", "off"], ROWS))


def assert_in_step(data, rows=ROWS):
    assert data.x.shape == (rows, 2)
    assert data.group.tolist() == pd.factorize(data.x[:, 0].astype(int))[0].tolist()


@pytest.mark.parametrize("lacking", [None, 0, 1])
def test_either_table_of_pairs_may_name_the_groups(lacking, table):
    halves = [table, moved(table).sample(frac=1, random_state=0)]
    if lacking is not None:
        halves[lacking] = halves[lacking].drop(columns="subject")
    for half, path in zip(halves, HALVES, strict=True):
        half.to_csv(path)

    for pairs in (read_pairs(HALVES, selection=BY_SUBJECT), pairs_of(*halves, "Subject")):
        assert_in_step(pairs)
        assert pairs.names == ["a", "b"]
        np.testing.assert_allclose(pairs.x_after, pairs.x + np.array([0, 1]))


def test_incomplete_pairs_take_their_groups_with_them(table):
    after = moved(table)
    after.loc["row0", "b"] = np.nan
    np.savez(
        "pairs.npz", x=table[["a", "b"]], x_after=after[["a", "b"]], subject=[*table["subject"]]
    )
    table.loc["row7", "subject"] = None
    table.to_csv(HALVES[0])
    after.to_csv(HALVES[1])

    assert_in_step(read_pairs(HALVES, selection=DROPPING), ROWS - 2)
    assert_in_step(read_pairs([Path("pairs.npz")], selection=DROPPING), ROWS - 1)


@pytest.mark.parametrize("name", ["runs.csv", "runs.parquet", "runs.npz"])
def test_environments_keep_their_groups_and_the_order_of_their_file(name, table):
    runs = with_runs(table)
    runs.loc["row3", "b"] = np.nan
    runs.to_csv("runs.csv")
    runs.set_index("subject").to_parquet("runs.parquet")
    np.savez("runs.npz", x=runs[["a", "b"]], run=[*runs["run"]], subject=[*runs["subject"]])

    data = read_environments([Path(name)], Grouping("run"), DROPPING)

    assert_in_step(data, ROWS - 1)
    np.testing.assert_allclose(data.x, runs[["a", "b"]].dropna())


def test_a_subject_is_the_same_in_every_environments_file(table):
    table[:200].to_csv("off.csv")
    table[200:].sort_values("subject", ascending=False).to_csv("on.csv")

    files = [Path("off.csv"), Path("on.csv")]
    assert_in_step(read_environments(files, Grouping(reference="off"), BY_SUBJECT))


def test_python_takes_a_name_a_series_in_any_order_or_labels(table):
    runs = with_runs(table)

    for group in ("subject", runs["subject"][::-1]):
        assert_in_step(environments_of(rows_of(runs, "run", group)))
    x, labels = runs[["a", "b"]].to_numpy(), [*runs["subject"]]
    assert_in_step(environments_of(rows_of(x, runs["run"], labels)))
    assert_in_step(pairs_of(x, x + 1, labels))
    with pytest.raises(InputError, match=r"400 rows, but its groups have the shape \(399,\)"):
        pairs_of(x, x + 1, labels[1:])
    with pytest.raises(InputError, match="no named columns"):
        pairs_of(x, x + 1, "subject")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("before.csv after.csv --group subjct", "--group: there is no 'subjct' (did you mean"),
        ("before.csv other.csv --group subject", "pair 2 is in the group"),
        ("before.csv gap.csv --group subject", "gap.csv, line 3 (row 2) names no group"),
        ("runs.csv --environment subject --group run", "names 2 group(s), but it takes 4"),
        ("runs.csv --environment run --group RUN", "both the environments and the groups"),
        ("pairs.npz --group subject", "has no array 'subject'"),
        ("pairs.npz --group x", "its groups have the shape (400, 2)"),
        ("x.npy y.npy --group subject", "x.npy holds none"),
        ("on off --group subject", "on holds none"),
        ("on off --reference off --group subject", "on holds none"),
    ],
)
def test_groups_that_cannot_be_used_are_refused(arguments, message, table, wscrl):
    is_second = table.index == "row1"
    table.to_csv("before.csv")
    moved(table).to_csv("after.csv")
    moved(table).assign(subject=table["subject"].mask(is_second, "9")).to_csv("other.csv")
    moved(table).assign(subject=table["subject"].mask(is_second)).to_csv("gap.csv")
    with_runs(table).to_csv("runs.csv")
    x = table[["a", "b"]].to_numpy()
    np.savez("pairs.npz", x=x, x_after=x + 1)
    for name, folder in (("x", "on"), ("y", "off")):
        np.save(name, x)
        Path(folder).mkdir()
        Image.new("L", (8, 8), 99).save(f"{folder}/0.png")

    assert message in wscrl("fit", *arguments.split(), "--out", "model")[0]
    assert not Path("model").exists()


def test_pairs_with_groups_stay_pairs_and_new_data_need_no_groups(table, wscrl, monkeypatch):
    monkeypatch.setattr(scm, "STEPS", 20)
    rng = np.random.default_rng(0)
    z, new = rng.standard_normal((2, ROWS, 2))
    z_after = np.where(rng.integers(3, size=(ROWS, 1)) == [1, 2], new, z)
    for values, path in zip((z, z_after), HALVES, strict=True):
        table[["a", "b"]] = values @ [[1, 0.5], [-0.3, 1]]
        table.to_csv(path)
    pd.DataFrame(z, table.index, ["load", "valve"]).to_csv("factors.csv")

    flags = ["--group", "subject", "--method", "pair-shifts", "--latents", 2, "--restarts", 1]
    assert wscrl("fit", *HALVES, *flags, "--out", "model")[0] is None

    assert wscrl("apply", "model", *HALVES, "--out", "codes.npz")[0] is None
    assert wscrl("evaluate", "model", *HALVES, "--factors", "factors.csv")[0] is None
    model = CausalRepresentation.load("model")
    assert (model.fitted_.kind, model.fitted_.names) == ("pairs", ["a", "b"])
    for new_data in (table, table[["a", "b"]]):
        np.testing.assert_allclose(model.transform(new_data), np.load("codes.npz")["z_after"])
