"""A table in any format reads back as it was written, and its rows keep their partners."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import read_numeric_table, save

from wscrl.errors import InputError
from wscrl.io.pair_files import read_pairs
from wscrl.io.selection import Selection
from wscrl.io.tables.csv_text import as_csv
from wscrl.report.tables import Table, render

RNG = np.random.default_rng(3)
FRAME = pd.DataFrame(RNG.normal(size=(40, 3)).round(4), columns=["u", "v", "w"])
FRAME["w"] = (FRAME.w / 3 + 2 * FRAME.v).round(4)
NAMES = ["Id", "row", "Na", "flow rate", "é", "a,b", "a;b", 'say "x"', "=1+1", "x_id", "7up", "T°C"]


def savetxt(frame, path, **options):
    np.savetxt(path, frame.to_numpy(), **options)


# The suffix, the writer, and whether it stores the columns' names.
WRITERS = [
    (".csv", lambda f, p: f.to_csv(p), True),
    (".csv", lambda f, p: f.to_csv(p, index=False, float_format="%.18e"), True),
    (".csv", lambda f, p: f.to_csv(p, index=False, header=False), False),
    (".CSV", lambda f, p: f.to_csv(p, sep=";", decimal=",", lineterminator="\r\n"), True),
    (".tsv", lambda f, p: f.to_csv(p, sep="\t", index=False, encoding="utf-8-sig"), True),
    (
        ".txt",
        lambda f, p: f.set_axis(f.index + 1).to_csv(p, sep=" ", index_label=False, quoting=2),
        True,
    ),
    (".txt", savetxt, False),
    (".npy", lambda f, p: np.save(p, f.to_numpy()), False),
    (".npy", lambda f, p: np.save(p, f.to_numpy().astype(">f8", order="F")), False),
    (".npz", lambda f, p: np.savez(p, f.to_numpy()), False),
    (".npz", lambda f, p: np.savez(p, z=f.to_numpy(), variables=[*f.columns]), True),
    (".parquet", lambda f, p: f.to_parquet(p), True),
    (".parquet", lambda f, p: f.rename(index="s{}".format).to_parquet(p), True),
    (".xlsx", lambda f, p: f.rename(columns=lambda n: n.lstrip("=")).to_excel(p, startrow=2), True),
]


@settings(max_examples=40)
@given(
    names=st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True),
    rows=st.integers(3, 30),
    kind=st.sampled_from(["decimals", "tiny", "huge", "counts"]),
    seed=st.integers(0, 1000),
)
def test_a_table_reads_back_equal_from_every_format(names, rows, kind, seed, tmp_path_factory):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("table")
    values = rng.normal(size=(rows, len(names))) * {"tiny": 1e-9, "huge": 1e9}.get(kind, 1)
    if kind == "counts":
        values = rng.integers(3, 9, values.shape)
        values[1] = values[0]  # Whole numbers that never repeat, under "Id", are labels.
    frame = pd.DataFrame(values, columns=names)

    for suffix, write, is_named in WRITERS:
        write(frame, path := folder / f"table{suffix}")
        is_like_labels = kind == "counts" and is_named and {"Id", "x_id"} & {*names}
        columns = ("Id", "x_id", *names, "1+1") if is_like_labels else ()
        table = read_numeric_table(path, columns=columns)

        np.testing.assert_allclose(table.values, values, rtol=1e-15 * (suffix == ".xlsx"))
        assert table.has_header == is_named
        if is_named:
            assert [name.lstrip("=") for name in table.names] == [n.lstrip("=") for n in names]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mcc_of(wscrl, *flags):
    error, output, _ = wscrl("score", "codes.csv", "factors.csv", "--json", *flags)
    return error or round(json.loads(output)["mcc"], 9)


def emptied(frame, *rows):
    return frame.mask(frame.index.to_series().isin(rows), axis=0)


@pytest.mark.parametrize("empty", [",,", ""])
@pytest.mark.parametrize("rows", [(1, 30), (5, 39), (39, 0)])
def test_rows_are_never_paired_past_an_empty_one(empty, rows, wscrl, tmp_path):
    for name, row in zip(("codes.csv", "factors.csv"), rows, strict=True):
        text = emptied(FRAME, row).to_csv(index=False)
        save(tmp_path, text if row == 39 else text.replace("\n,,\n", f"\n{empty}\n"), name)
    paths = [tmp_path / "codes.csv", tmp_path / "factors.csv"]

    assert f"line {min(rows) + 2} (row {min(rows) + 1}) is empty" in mcc_of(wscrl)
    assert mcc_of(wscrl, "--drop-incomplete") == 1
    with pytest.raises(InputError, match="is empty, but its partner"):
        read_pairs(paths)
    pairs = read_pairs(paths, selection=Selection(drop_incomplete=True))
    assert pairs.x.tolist() == pairs.x_after.tolist() == FRAME.drop([*rows]).to_numpy().tolist()


def test_spacing_in_one_table_or_alike_in_both_shifts_nothing(wscrl, tmp_path):
    clean = FRAME.to_csv(index=False)
    spaced = clean.replace("\n", "\n\n,,\n", 4)
    save(tmp_path, spaced, "codes.csv")

    for text in (clean, spaced, clean + "\n\n"):
        save(tmp_path, text, "factors.csv")
        assert mcc_of(wscrl) == 1


def test_a_missing_cell_takes_its_partner_along_on_request(wscrl):
    FRAME.assign(u=emptied(FRAME, 2).u).to_csv("codes.csv", index=False, na_rep="NA")
    FRAME.assign(w=emptied(FRAME, 9).w).to_csv("factors.csv", index=False)

    assert "'NA' is not a finite number. Leave out rows" in mcc_of(wscrl)
    assert mcc_of(wscrl, "--drop-incomplete") == 1


def test_text_is_never_dropped_as_a_missing_cell(tmp_path):
    with pytest.raises(InputError, match="'1_0' is not a finite number"):
        read_numeric_table(save(tmp_path, "a,b\n1.5,2\n,3\n2,1_0\n4,5\n"), drop_incomplete=True)


def test_labels_pair_rows_across_suffixes_and_lost_rows(wscrl):
    FRAME.rename(index="shot{}.PNG".format).sort_index().to_csv("codes.csv")
    FRAME.rename(index="shot{}".format).to_csv("factors.csv")
    assert mcc_of(wscrl) == 1

    FRAME.drop(3).to_csv("codes.csv")
    FRAME.drop(20).to_csv("factors.csv")
    assert "2 row labels are in only one table" in mcc_of(wscrl)
    assert mcc_of(wscrl, "--drop-incomplete") == 1

    FRAME.rename(index="a{}".format).to_csv("codes.csv")
    FRAME.rename(index="b{}".format).to_csv("factors.csv")
    assert mcc_of(wscrl) == 1
    FRAME.rename(index="b{}".format)[::-1].to_csv("factors.csv")
    assert "other row labels ('b39', not 'a0')" in mcc_of(wscrl)


def test_the_label_column_is_named_and_can_be_data(tmp_path, wscrl):
    FRAME.assign(run_id=range(40)).to_csv("data.csv", index=False)

    assert "column 'run_id' holds row labels" in wscrl("discover", "data.csv")[2]
    table = read_numeric_table(tmp_path / "data.csv", columns=("u", "RUN_*"))
    assert (table.names, table.labels) == (["u", "run_id"], None)


def test_all_unusable_columns_are_named_with_a_flag_that_works(wscrl):
    extra = {
        "the site": "north",
        "-when": "noon",
        "fixed": 3,
        "sum": FRAME.u - FRAME.v,
        "unit": "kg",
    }
    FRAME.assign(**extra).to_csv("data.csv", index=False)
    FRAME.to_csv("clean.csv", index=False)

    flag = shlex.split(wscrl("discover", "data.csv")[0].split("`")[-2])

    clean = wscrl("discover", "clean.csv")[1]
    assert {*flag} == {"--ignore", "the site", "--ignore=-when", "fixed", "sum", "unit"}
    assert wscrl("discover", "data.csv", *flag)[1] == clean
    assert wscrl("discover", "data.csv", "--columns", "U,v", "w")[1] == clean
    assert "no 'fxed' (did you mean 'fixed'?)" in wscrl("discover", "data.csv", "--ignore=fxed")[0]


def test_columns_of_one_partner_leave_the_other_whole(wscrl):
    FRAME.to_csv("codes.csv", index=False)
    FRAME.add_prefix("true ").assign(note="x").to_csv("factors.csv", index=False)

    assert mcc_of(wscrl, "--columns", "true *") == mcc_of(wscrl, "--ignore", "note") == 1


@pytest.mark.parametrize("spelling", ["%.2f", "%.3g", "%.1f"])
def test_a_rounded_total_is_pointed_out_and_a_tight_effect_is_not(spelling, wscrl):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    dial = np.arange(300) % 50
    tables = {
        "total": {"a": a, "b": b, "total": a + b},
        "effect": {"a": 9 * a, "dial": dial, "effect": 9 * a + 3 * dial + 2 * noise},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv("data.csv", index=False, float_format=spelling)
        warnings = wscrl("discover", "data.csv")[2]
        assert (f"{name!r} is a linear function of 'a'" in warnings) == (name == "total")


def test_rare_columns_are_named_when_they_spoil_the_bootstrap(wscrl, tmp_path):
    rare = {f"event {i}": FRAME.index == i for i in range(5)}
    FRAME.assign(**rare).to_csv("data.csv", index=False)
    save(tmp_path, "source,target\nv,w\n", "graph.csv")

    warnings = wscrl("sortability", "data.csv", "--graph", "graph.csv")[2]

    assert "'event 0' has one value in all but 1 of 40 rows" in warnings
    assert "'event 4'`" in warnings


@pytest.mark.slow
def test_five_thousand_long_names_are_within_the_limits(tmp_path):
    names = [f"{'a_long_name_of_a_sensor_' * 3}{i}" for i in range(5000)]
    frame = pd.DataFrame(RNG.normal(size=(3, 5000)).round(3), columns=names)
    for name in ("before.csv", "after.csv"):
        frame.to_csv(name, index=False)

    assert read_pairs([tmp_path / "before.csv", tmp_path / "after.csv"]).names == names


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.xlsx", "a,b\n1,2\n", "not a readable workbook"),
        ("t.parquet", "a,b\n1,2\n", "not a readable Parquet file"),
        ("t.npy", "a,b\n1,2\n", "is damaged"),
        ("t.zip", "", "an archive"),
        ("t.pkl", "", "a pickle"),
        ("t.csv", 'a,b\n1,"2\n3,4\n', "never closed"),
    ],
)
def test_a_file_that_is_not_what_its_suffix_says_is_named(name, content, cause, tmp_path):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_numeric_table(save(tmp_path, content, name))


def test_no_memory_is_one_line(wscrl, monkeypatch, tmp_path):
    FRAME.to_csv("data.csv")
    monkeypatch.setattr(pd, "read_csv", lambda *_, **__: np.empty(2**50))

    assert wscrl("discover", "data.csv")[0].startswith("Error: there is not enough memory.")


def test_names_stay_text_in_the_workflows_tables():
    frame = pd.DataFrame({"=name": ["=cmd()", "@x", "-1e-05", None], "value": [-1.5, 2, -3e-9, 4]})
    text = "'=name,value\n'=cmd(),-1.5\n'@x,2.0\n-1e-05,-3e-09\n,4.0\n"

    assert as_csv(frame) == text
    assert render(Table(frame, [{"name": "x"}], "Names"))["csv"].decode() == text


def test_an_empty_last_row_counts_in_tsv_and_is_suspected_in_excel(wscrl):
    for name, row in (("codes", 3), ("factors", 39)):
        emptied(FRAME, row).to_csv(f"{name}.csv", sep="\t", index=False)
        emptied(FRAME, row).to_excel(f"{name}.xlsx", index=False)

    assert "(row 4) is empty" in mcc_of(wscrl)
    assert "unless they are its last" in wscrl("score", "codes.xlsx", "factors.xlsx")[0]


def test_skipped_columns_and_parquets_index_still_pair_the_rows(wscrl):
    named = FRAME.assign(file=[f"shot {i}" for i in range(40)])
    named.to_csv("codes.csv", index=False)
    named.sample(frac=1, random_state=0).to_csv("factors.csv", index=False)
    FRAME.to_parquet("a.parquet")
    FRAME.sample(frac=1, random_state=0).to_parquet("b.parquet")
    FRAME.drop(2).to_csv("a.csv")
    FRAME.drop(38).to_csv("b.csv", index=False)

    assert mcc_of(wscrl, "--ignore", "file") == 1
    assert json.loads(wscrl("score", "a.parquet", "b.parquet", "--json")[1])["mcc"] > 0.999
    assert "row labels have gaps" in wscrl("score", "a.csv", "b.csv")[0]


@pytest.mark.parametrize("top", ["true,pred\n", "Study 4, wave 2\n\ntrue,pred\n"])
def test_a_header_is_found_below_a_title_of_its_width_and_may_say_true(top, tmp_path):
    table = read_numeric_table(save(tmp_path, top + "0.5,1\n1.5,2\n2.5,4\n"))

    assert (table.names, len(table.values)) == (["true", "pred"], 3)


def test_columns_of_lists_and_arrays_of_single_columns_are_named(wscrl):
    FRAME.assign(tags=[[1, 2]] * 40).to_parquet("d.parquet")
    np.savez("d.npz", x=FRAME.u, y=FRAME.v, z=FRAME.w)

    assert "`--ignore tags`" in wscrl("discover", "d.parquet")[0]
    assert "holds 3 arrays" in wscrl("discover", "d.npz")[0]
