"""A table that could mean two things is read rightly or refused, and the flag named settles it."""

import json
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import read_numeric_table, save

from wscrl import simulate, sortability
from wscrl.errors import InputError
from wscrl.evaluation.metrics import files
from wscrl.io.pair_files import read_pairs
from wscrl.io.tables.dropouts import dropout_cells

RNG = np.random.default_rng(25)
FACTORS = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["size", "hue"]).round(4)
CODES = FACTORS.set_axis(["z0", "z1"], axis=1) * [2, -3]
ORDER = RNG.permutation(120)
DATA, GRAPH = simulate("chain", 4, seed=25, samples=300)
DATA = DATA.round(4)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    nx.to_pandas_edgelist(GRAPH)[["source", "target"]].to_csv("graph.csv", index=False)


def mcc_of(wscrl, *flags):
    error, output, _ = wscrl("score", "codes.csv", "factors.csv", "--json", *flags)
    return error or round(json.loads(output)["mcc"], 6)


def measured(wscrl, *flags, data="data.csv", graph="graph.csv"):
    words = ("sortability", data, "--graph", graph, "--bootstrap=0", "--json", *flags)
    error, output, _ = wscrl(*words)
    return error or json.loads(output)


def flags_in(error):
    return shlex.split(error.split("`")[1])


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (range(1, 121), range(1, 121)),
        (range(1000, 121_000, 1000), range(1000, 121_000, 1000)),
        ([f"test/shot{i}.png" for i in range(120)], [f"shot{i}.png" for i in range(120)]),
        ([f"C:\\lab\\shot{i}.png" for i in range(120)], [f"shot{i}" for i in range(120)]),
    ],
    ids=["numbers", "sparse numbers", "a folder", "a Windows path"],
)
def test_a_column_of_both_tables_pairs_their_rows_wherever_it_stands(ours, theirs, place, wscrl):
    codes, factors = CODES.copy(), FACTORS.copy()
    codes.insert(place, "sample", ours)
    factors.insert(place, "sample", theirs)
    codes.iloc[ORDER].to_csv("codes.csv", index=False)
    factors.to_csv("factors.csv", index=False)

    assert mcc_of(wscrl) == 1


NAMES = [f"shot {i}" for i in range(120)]
STEPS = {"episode": np.arange(120) // 20, "step": np.arange(120) % 20}
TIMES = {"time": 0.1 * np.arange(120)}


@pytest.mark.parametrize("order", [ORDER, np.arange(120)], ids=["shuffled", "in order"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (STEPS, STEPS),
        (TIMES, TIMES),
        ({"file": NAMES}, {"File": NAMES}),
        ({"file": NAMES}, {"image": NAMES}),
    ],
    ids=["two columns", "decimals", "letter case", "other names"],
)
def test_any_key_pairs_the_rows_or_is_refused_until_it_is_skipped(ours, theirs, order, wscrl):
    CODES.assign(**ours).iloc[order].to_csv("codes.csv", index=False)
    FACTORS.assign(**theirs).iloc[order[::-1]].to_csv("factors.csv", index=False)

    by_default = mcc_of(wscrl)

    assert by_default == 1 or "--ignore" in by_default
    assert mcc_of(wscrl, "--ignore", *ours, *theirs) == 1


def test_a_skipped_column_that_shows_another_order_is_not_overlooked(wscrl):
    subjects = {"subject": np.arange(120) // 6}
    CODES.assign(**subjects).iloc[ORDER].to_csv("codes.csv", index=False)
    FACTORS.assign(**subjects).to_csv("factors.csv", index=False)

    assert "in another order" in mcc_of(wscrl, "--ignore", "subject")


def test_a_parquet_index_of_several_levels_labels_the_rows(wscrl):
    CODES.assign(**STEPS).set_index([*STEPS]).iloc[ORDER].to_parquet("codes.parquet")
    FACTORS.assign(**STEPS).set_index([*STEPS]).to_parquet("factors.parquet")
    DATA.assign(day=np.arange(300) // 3).set_index("day").to_parquet("data.parquet")

    output = wscrl("score", "codes.parquet", "factors.parquet", "--json")[1]

    assert json.loads(output)["mcc"] == pytest.approx(1)
    assert measured(wscrl, data="data.parquet") == measured(wscrl)


def test_each_table_can_have_its_own_header(wscrl):
    CODES.set_axis([400, 500], axis=1).to_csv("codes.csv", index=False)
    FACTORS.to_csv("factors.csv", index=False, header=False)

    assert mcc_of(wscrl, "--header", 1, "--header", 0) == 1


def test_a_total_is_refused_though_the_graph_never_names_its_column(wscrl):
    table = DATA.rename(index="sample {}".format).rename_axis("sample")
    table.loc["Total"] = table.sum()
    table.to_csv("data.csv")

    assert "the row 'Total' is no sample" in measured(wscrl)


@pytest.mark.slow
def test_a_few_columns_can_be_picked_from_a_table_of_genes(tmp_path):
    header = ",".join(f"gene{i}" for i in range(51_000))
    path = save(tmp_path, f"{header}\n" + ("1.5," * 50_999 + "2\n") * 3)

    assert read_numeric_table(path, columns=("gene50999",)).values.tolist() == [[2]] * 3


@pytest.mark.parametrize(("levels", "code"), [(2, -999), (9, 99), (9, -999)])
def test_a_code_among_a_few_levels_is_a_dropout(levels, code):
    ratings = np.r_[code, code, 1 + np.arange(100) % levels].astype(float)

    assert np.flatnonzero(dropout_cells(ratings)).tolist() == [0, 1]
    assert not dropout_cells(np.resize([0.0, 33, 66, 99], 100)).any()


def test_a_skipped_column_of_labels_pairs_the_rows(wscrl):
    labels = {"label": [f"cell {i}" for i in range(120)]}
    CODES.assign(**labels).iloc[ORDER].to_csv("codes.csv", index=False)
    FACTORS.assign(**labels).to_csv("factors.csv", index=False)

    assert mcc_of(wscrl, "--ignore", "LABEL") == 1


@pytest.mark.parametrize("labels", [ORDER, [f"img{i}" for i in ORDER], range(0, 240, 2)])
def test_disordered_labels_beside_a_table_without_any_are_refused(labels, wscrl):
    CODES.set_axis(labels).to_csv("codes.csv")
    FACTORS.to_csv("factors.csv", index=False)

    assert "--by-order" in mcc_of(wscrl)
    assert mcc_of(wscrl, "--by-order") == 1


def test_a_variable_that_no_pair_changes_is_not_taken_for_labels(tmp_path):
    FACTORS.to_csv("before.csv", index=False)
    FACTORS.assign(hue=FACTORS["hue"] + 1).to_csv("after.csv", index=False)

    assert read_pairs([tmp_path / "before.csv", tmp_path / "after.csv"]).names == ["size", "hue"]


@pytest.mark.parametrize(
    "column",
    [
        {"sample": RNG.permutation(300)},
        {"time": 0.05 * np.arange(300) + RNG.uniform(0, 0.002, 300)},
        {"subject_id": np.arange(300) // 10},
    ],
    ids=lambda column: next(iter(column)),
)
def test_a_counter_or_an_id_is_no_variable_unless_it_is_named(column, wscrl):
    clean = wscrl("discover", "data.csv")[1]
    DATA.assign(**column).to_csv("data.csv", index=False)

    error = wscrl("discover", "data.csv")[0]

    assert "looks like row labels or a time" in error
    assert wscrl("discover", "data.csv", *flags_in(error))[1] == clean
    assert wscrl("discover", "data.csv", "--columns", "*")[0] is None


def test_a_table_that_is_sorted_by_a_variable_is_still_a_sample(wscrl):
    clean = wscrl("discover", "data.csv")[1]
    DATA.sort_values("x1").to_csv("data.csv", index=False)

    assert wscrl("discover", "data.csv")[:2] == (None, clean)


@pytest.mark.parametrize(
    ("first", "values"),
    [
        ("0,1,2", RNG.integers(0, 9, (30, 3))),
        ("7157,1956,672", RNG.normal(size=(30, 3))),
        ("400.5,401.0,401.5", RNG.random((30, 3))),
    ],
    ids=["pandas' names above counts", "genes", "wavelengths"],
)
def test_a_numeric_first_row_is_settled_by_the_header_flag(first, values, tmp_path):
    path = save(tmp_path, f"{first}\n" + pd.DataFrame(values).to_csv(header=False, index=False))

    with pytest.raises(InputError, match="`--header 1` or `--header 0`"):
        read_numeric_table(path)
    named, unnamed = (read_numeric_table(path, header=(line,)) for line in (1, 0))

    assert (named.names, named.values.tolist()) == (first.split(","), values.tolist())
    assert unnamed.values[1:].tolist() == values.tolist()


def test_the_separator_and_the_headers_line_can_be_named(wscrl, tmp_path):
    clean = measured(wscrl)
    save(tmp_path, "1:2:3:4\nsite:a:b:c\n" + DATA.to_csv(index=False, sep=":"), "data.csv")

    assert measured(wscrl, "--sep", ":", "--header", 3) == clean
    assert "--sep takes one character" in measured(wscrl, "--sep", "::")


def test_of_several_sheets_one_must_be_named_unless_only_one_holds_a_table(wscrl):
    for name, first in (("two.xlsx", 2 * DATA.iloc[:, ::-1]), ("one.xlsx", pd.DataFrame(["note"]))):
        with pd.ExcelWriter(name) as book:
            first.to_excel(book, sheet_name="Draft", index=False)
            DATA.to_excel(book, sheet_name="Final", index=False)

    assert "'Draft', 'Final'. Name one of them with --sheet" in measured(wscrl, data="two.xlsx")
    assert measured(wscrl, "--sheet", "final", data="two.xlsx") == measured(wscrl)
    assert measured(wscrl, data="one.xlsx") == measured(wscrl)


def test_a_short_line_is_refused_unless_it_lacks_only_a_remark(tmp_path):
    text = "a,b,c,note\n1.5,2,3,fine\n4.5,5,6\n{}\n2.5,1,1,odd\n3.5,2,2,odd\n"
    whole, shifted = (save(tmp_path, text.format(row), row) for row in ("7.5,8,9", "7.5,9"))

    assert len(read_numeric_table(whole, columns=("a", "b")).values) == 5
    with pytest.raises(InputError, match="line 4 has 2 of 4 cells"):
        read_numeric_table(shifted, columns=("a", "b"))
    kept = read_numeric_table(shifted, columns=("a", "b"), drop_incomplete=True)
    assert kept.values[:, 0].tolist() == [1.5, 4.5, 2.5, 3.5]


def test_a_commented_line_is_refused_only_where_it_could_be_a_labelled_row(tmp_path):
    plain = save(tmp_path, "a,b\n1.5,2\n# 9.5,9\n2.5,3\n3.5,1\n", "plain.csv")
    labelled = save(tmp_path, "name,a,b\nann,1.5,2\n# 2,9.5,9\nbob,2.5,3\ncy,3.5,1\n", "names.csv")

    assert len(read_numeric_table(plain).values) == 3
    with pytest.raises(InputError, match="line 3 could be a comment or a row"):
        read_numeric_table(labelled)


def test_remarks_that_the_graph_never_names_are_left_alone(wscrl):
    clean = measured(wscrl)
    remarks = ["", "lamp changed", "", ""] * 75
    DATA.assign(remarks=remarks, spare="").to_csv("data.csv", index=False)

    assert measured(wscrl) == clean
    assert sortability(DATA.assign(remarks=remarks), GRAPH) == clean["var_sortability"]


def test_a_column_that_the_graph_lacks_counts_only_if_it_is_unrelated(wscrl):
    clean = measured(wscrl)
    DATA.assign(alone=RNG.normal(size=300)).to_csv("alone.csv", index=False)
    DATA.assign(copy=DATA["x0"] + 0.1 * RNG.normal(size=300)).to_csv("copy.csv", index=False)

    error = measured(wscrl, data="copy.csv")

    assert measured(wscrl, data="alone.csv") == clean
    assert measured(wscrl, *flags_in(error), data="copy.csv") == clean


def test_a_matrix_without_names_follows_the_columns_only_on_request(wscrl):
    np.savetxt("matrix.txt", nx.to_numpy_array(GRAPH))

    assert "give --by-order" in measured(wscrl, graph="matrix.txt")
    assert measured(wscrl, "--by-order", graph="matrix.txt") == measured(wscrl)


@pytest.mark.parametrize(("code", "count"), [(-999, 2), (9999, 40), (-500, 3), (1e6, 1)])
def test_dropouts_are_named_and_the_flag_leaves_them_out(code, count, wscrl):
    DATA[count:].to_csv("data.csv", index=False)
    faulty = DATA.copy()
    faulty.iloc[:count, 0] = code
    faulty.to_csv("faulty.csv", index=False)

    error = measured(wscrl, data="faulty.csv")

    assert "column 'x0': the values in row 1" in error
    assert wscrl("discover", "faulty.csv")[0] == error
    assert measured(wscrl, *flags_in(error), data="faulty.csv") == measured(wscrl)
    assert measured(wscrl, "--allow-extremes", data="faulty.csv") != measured(wscrl)
    with pytest.raises(InputError, match="allow_extremes=True"):
        sortability(faulty, GRAPH)


@given(st.sampled_from(["normal", "lognormal", "exponential", "laplace"]), st.integers(0, 1000))
def test_an_ordinary_tail_holds_no_dropout(distribution, seed):
    values = getattr(np.random.default_rng(seed), distribution)(size=2000)

    assert not dropout_cells(values).any()
    assert not dropout_cells(values.round(1)).any()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n" + "1.5,2\n" * 3000 + "1," * 1_500_000, "line 3002 has 3,000,000 characters"),
        ("a,b\n" + "1.5,2\n" * 3000 + "1," * 500_000, "line 3002 has 500000 cells"),
        (("1.5," * 60_000 + "1\n") * 3, "60,001 columns"),
    ],
    ids=["characters", "cells", "columns"],
)
def test_an_overlong_line_is_refused_before_the_table_is_built(text, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(pd, "read_csv", None)

    with pytest.raises(InputError, match=cause):
        read_numeric_table(save(tmp_path, text))


def test_many_columns_are_scored_by_binned_trees_which_agree_with_exact_ones(monkeypatch):
    factors = RNG.normal(size=(600, 3))
    codes = factors @ [[1, 0.3, 0], [0, 1, 0], [0.5, 0, 1]]
    exact = files.scores_of(codes, factors)
    monkeypatch.setattr(files, "MOST_EXACT_VARIABLES", 2)
    monkeypatch.setattr("wscrl.evaluation.metrics.dci._exact_trees", None)

    assert files.scores_of(codes, factors) == pytest.approx(exact, abs=0.01)
    with pytest.raises(InputError, match="may be at most 40,000"):
        files.scores_of(*RNG.normal(size=(2, 30, 201)))


@pytest.mark.parametrize(
    "words",
    [
        ("discover", "data.csv", "--out", "mine.csv"),
        ("discover", "data.csv", "--plot", "mine.png"),
        ("sortability", "data.csv", "--graph", "graph.csv", "--bootstrap=0", "--plot", "mine.png"),
    ],
    ids=["graph", "its plot", "sortability's plot"],
)
def test_no_file_is_replaced_unasked(words, wscrl, tmp_path):
    mine = save(tmp_path, "source,target\nsun,heat\n", words[-1])

    assert "give --overwrite" in wscrl(*words)[0]
    assert mine.read_bytes() == b"source,target\nsun,heat\n"
    assert wscrl(*words, "--overwrite")[0] is None
    assert b"sun,heat" not in mine.read_bytes()
