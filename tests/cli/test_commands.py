"""`wscrl score` and `wscrl graph-distance`, on files as people save them."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import read_numeric_table, save

from wscrl.errors import InputError
from wscrl.io.graphs.graph_file import read_graph

VALUES = [[0.5, -1.25], [2.0, 3e-5], [1.5, 4.0]]
TABLE = "a,b\n0.5,-1.25\n2,3e-5\n1.5,4\n"
TABLE_VARIANTS = {
    "clean": TABLE,
    "byte-order mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "tabs": TABLE.replace(",", "\t"),
    "spaces": TABLE.replace(",", "  "),
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "padded cells": TABLE.replace(",", " , "),
    "empty rows": "\n" + TABLE.replace("\n", "\n,\n\n"),
    "trailing separators": TABLE.replace("\n", ",,\n"),
    "an empty first column": "," + TABLE.replace("\n", "\n,"),
    "a title": "Codes of run 7\n\n" + TABLE,
    "a padded title": "Codes of run 7,\n2026,\n" + TABLE,
    "a separator hint": "sep=;\n" + TABLE.replace(",", ";"),
    "no header": TABLE.removeprefix("a,b\n"),
    "a title and no header": TABLE.replace("a,b", "Codes"),
    "numpy's header": "# " + TABLE,
    "pandas' header": TABLE.replace("a,b", "0,1"),
    "pandas' index": ",a,b\n0,0.5,-1.25\n1,2,3e-5\n2,1.5,4\n",
    "pandas' header and index": ",0,1\n0,0.5,-1.25\n1,2,3e-5\n2,1.5,4\n",
    "a named index": "ID,a,b\ns1,0.5,-1.25\ns2,2,3e-5\ns3,1.5,4\n",
    "R's row names": '"a","b"\n"1",0.5,-1.25\n"2",2,3e-5\n"3",1.5,4\n',
    "a typeset minus": TABLE.replace("-1", "−1"),
}
EDGES = "source,target\nrain,wet grass\nwet grass,slip\n"
EDGE_VARIANTS = {
    "clean": EDGES,
    "byte-order mark and CRLF": "\ufeff" + EDGES.replace("\n", "\r\n"),
    "semicolons": EDGES.replace(",", ";"),
    "tabs": EDGES.replace(",", "\t"),
    "capitals": EDGES.replace("source,target", "Source, TARGET"),
    "a title and empty rows": "My graph of why we slip\n\n" + EDGES.replace("\n", "\n,\n"),
    "other columns": ",target,weight,source\n0,wet grass,1,rain\n1,slip,2,wet grass\n",
    "joined files": EDGES + EDGES,
    "another separator in a note": "source,target,note\nrain,wet grass,a;b\nwet grass,slip,c;d\n",
}


def save_array(folder, array, name):
    lines = [[f"v{i}" for i in range(array.shape[1])], *array.astype(str)]
    return save(folder, "\n".join(map(",".join, lines)), name)


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_a_table_reads_the_same_however_it_was_saved(variant, tmp_path):
    assert read_numeric_table(save(tmp_path, TABLE_VARIANTS[variant])).values.tolist() == VALUES


@given(
    rows=st.integers(3, 8),
    columns=st.integers(1, 5),
    separator=st.sampled_from(",;\t|"),
    header=st.booleans(),
    title=st.sampled_from(["", "Results\n", "Results of the 3 runs\n\n"]),
    seed=st.integers(0, 1000),
)
def test_any_table_survives_being_saved(
    rows, columns, separator, header, title, seed, tmp_path_factory
):
    values = np.random.default_rng(seed).standard_normal((rows, columns))
    lines = [[f"z{i}" for i in range(columns)]] * header + values.astype(str).tolist()
    path = save(tmp_path_factory.mktemp("table"), title + "\n".join(map(separator.join, lines)))

    assert np.array_equal(read_numeric_table(path).values, values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        (TABLE.replace("3e-5", ""), r"line 3 \(row 2\), column 'b': the cell is empty"),
        (TABLE.replace("-1.25", ""), r"line 2 \(row 1\), column 'b': the cell is empty"),
        (TABLE.replace("0.5,-1.25", "NA,NA"), r"line 2 .* 'NA' is not a finite number"),
        (TABLE.replace("0.5,-1.25", "low,high"), r"line 2 .* 'low' is not a finite number"),
        (TABLE.replace("1.5", "inf"), "'inf' is not a finite number"),
        (TABLE + "1,2,3\n", "line 5 has 3 cells"),
        ("a;b\n1,234;2\n5;12,000\n", "'1,234' could mark decimals or thousands"),
        ("a;b\n1.234,5;2\n5;1\n", "could mark decimals or thousands"),
        ("a\n0,5\n1,25\n3,5\n", "If commas are decimal marks"),
        ("a,b\n0,5,1,25\n2,5,3,5\n", "the header has 2 cells, but the rows have 4"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"file.csv.*{cause}"):
        read_numeric_table(save(tmp_path, text))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(251 * 10**6)

    with pytest.raises(InputError, match="limit of 250 MB"):
        read_numeric_table(tmp_path / "huge.csv")


@pytest.mark.parametrize("variant", EDGE_VARIANTS)
def test_an_edge_list_reads_the_same_however_it_was_saved(variant, tmp_path):
    edges = list(read_graph(save(tmp_path, EDGE_VARIANTS[variant])).edges)

    assert edges == [("rain", "wet grass"), ("wet grass", "slip")]


@pytest.mark.parametrize(
    ("true", "guess", "expected"),
    [
        ("a,b\nb,c", "b,a\nb,c", {"shd": 1, "sid": 3}),
        ("a,b", "a,d", {"shd": 2, "sid": 1}),
        ("a,b", "", {"shd": 1, "sid": 1}),
        ("", "", {"shd": 0, "sid": 0}),
        ("X,x", "", {"shd": 1, "sid": 1}),
        ("NA,01\n01,1", "NA,01\n01,1", {"shd": 0, "sid": 0}),
        ("a,b\nb,c", "a,b\nb,c\nc,a", {"shd": 1, "sid": None}),
    ],
)
def test_graph_distance_over_the_union_of_nodes(true, guess, expected, tmp_path, wscrl):
    files = [save(tmp_path, f"source,target\n{e}", n) for e, n in ((true, "t"), (guess, "g"))]

    error, output, warnings = wscrl("graph-distance", *files, "--json")

    assert (error, json.loads(output)) == (None, expected)
    assert ("a → b → c → a" in warnings) == (expected["sid"] is None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("left,right\na,b", "no header with the columns source and target"),
        ("source,target\na,", "line 2: an edge needs both"),
        ("source,target\na,a", "'a' cannot be its own cause"),
        ("source,target\na,b\nb", "line 3: an edge needs both"),
        ("source,target\nRain,slip", "'Rain' and 'rain' differ only in letter case"),
        ("source,target\n" + "".join(f"{i},{i + 1}\n" for i in range(2000)), "limit is 2000"),
    ],
    ids=range(6),
)
def test_a_bad_graph_is_refused_with_its_cause(text, cause, tmp_path, wscrl):
    error, output, _ = wscrl("graph-distance", save(tmp_path, text), save(tmp_path, EDGES, "g"))

    assert cause in error
    assert not output


def test_score_prints_one_json_object_and_nothing_else(tmp_path):
    factors = np.random.default_rng(0).standard_normal((500, 2))
    codes = np.c_[np.zeros(500), -3 * factors[:, ::-1]]
    files = [save_array(tmp_path, codes, "codes.csv"), save_array(tmp_path, factors, "f.csv")]

    done = subprocess.run(
        [sys.executable, "-m", "wscrl", "score", *files, "--json"], capture_output=True, check=True
    )

    assert json.loads(done.stdout) == pytest.approx(
        {"disentanglement": 1, "completeness": 1, "informativeness": 0, "mcc": 1}, abs=0.01
    )


def test_the_order_of_the_columns_does_not_change_a_score(tmp_path, wscrl):
    factors = np.random.default_rng(0).standard_normal((40, 2))
    codes = factors @ [[1, 0.2], [0.1, 1]]
    factors_file = save_array(tmp_path, factors, "f.csv")

    first, second = (
        json.loads(wscrl("score", save_array(tmp_path, table, "c.csv"), factors_file, "--json")[1])
        for table in (codes, codes[:, ::-1])
    )

    assert first == pytest.approx(second)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table[:40], "c.csv has 50 rows and"),
        (lambda table: table * [1, 0], "column 'v1' is constant"),
        (lambda table: np.tile(table, 501), "the limit is 1000"),
    ],
)
def test_factors_that_cannot_be_scored_are_refused(change, cause, tmp_path, wscrl):
    table = np.random.default_rng(0).standard_normal((50, 2))

    error, _, _ = wscrl(
        "score", save_array(tmp_path, table, "c.csv"), save_array(tmp_path, change(table), "f.csv")
    )

    assert cause in error


@pytest.mark.parametrize("name", ["row", "id"])
def test_a_variable_named_like_an_index_is_kept(name, tmp_path):
    table = read_numeric_table(save(tmp_path, f"{name},size\n0.5,0.5\n1,0.1\n0,0.7\n"))

    assert table.values[:, 0].tolist() == [0.5, 1, 0]


def test_too_few_rows_are_refused(tmp_path, wscrl):
    table = save_array(tmp_path, np.random.default_rng(0).standard_normal((5, 2)), "c.csv")

    assert "needs at least 20" in wscrl("score", table, table)[0]


def test_a_missing_file_is_named(tmp_path, wscrl):
    assert "gone.csv: No such file" in wscrl("score", tmp_path / "gone.csv", tmp_path)[0]
