"""`wscrl sortability` and `wscrl discover`, on files as people save them."""

import csv
import json
import shutil

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wscrl import discover, simulate, sortability, sortability_interval
from wscrl.errors import InputError
from wscrl.io.graphs.graph_file import read_graph, write_graph

DATA, GRAPH = simulate("erdos-renyi", 5, seed=4, in_degree=1, samples=60)
DATA = DATA.round(5)
CLEAN = DATA.to_csv(index=False)
MATRIX = nx.to_pandas_adjacency(GRAPH)
EDGES = nx.to_pandas_edgelist(GRAPH)
ONES = (MATRIX != 0).astype(int)

TABLES = {
    "semicolons and decimal commas": DATA.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": DATA.to_csv(index=False, decimal=","),
    "tabs": DATA.to_csv(index=False, sep="\t"),
    "a byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n,,,,\n" + CLEAN.replace("\n", "\n\n", 3) + ",,,,\n",
    "a title": "Cells of plate 3, May\n\n" + CLEAN,
    "a header as numpy writes it": "# " + CLEAN,
    "a title as wide as the table": "Cells, plate 3, May, site 2, raw\n" + CLEAN,
    "R's row names of a subset": DATA.set_axis(range(7, 187, 3)).to_csv(sep=" ", index_label=False),
    "an index column": DATA.to_csv(),
    "a named index column": DATA.to_csv(index_label="ID"),
    "other column order and capitals": DATA[DATA.columns[::-1]].to_csv(index=False).upper(),
}
GRAPHS = {
    "a weighted edge list with an index": EDGES.to_csv(),
    "from and to": EDGES.set_axis(["From", "To", "Weight"], axis=1).to_csv(index=False),
    "a melted matrix": MATRIX.stack().rename_axis(["source", "target"]).rename("weight").to_csv(),
    "a labelled matrix": MATRIX.to_csv(),
    "a matrix with a named corner and a title": "The graph\n" + ONES.to_csv(index_label="from"),
    "a matrix with its rows in another order": MATRIX.iloc[::-1].to_csv(sep=";", decimal=","),
    "a matrix without row labels": ONES.to_csv(index=False),
    "a matrix with numbered rows": ONES.reset_index(drop=True).to_csv(),
    "a matrix as R writes it": ONES.to_csv(sep=" ", index_label=False),
    "a matrix of truth values": (MATRIX != 0).to_csv().upper(),
    "a matrix with blanks for zeros": ONES.to_csv().replace(",0", ","),
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(CLEAN)
    EDGES.to_csv(tmp_path / "graph.csv", index=False)
    return tmp_path


def answer(wscrl, *arguments):
    error, out, _ = wscrl(*arguments, "--json")
    assert error is None
    return json.loads(out)


def measured(wscrl, *arguments):
    return answer(wscrl, "sortability", "data.csv", "--graph", "graph.csv", *arguments)


def test_the_command_gives_what_the_functions_give(files, wscrl):
    expected = {}
    for name in ("var", "r2"):
        expected[f"{name}_sortability"] = sortability(DATA, GRAPH, name)
        expected[f"{name}_interval"] = list(sortability_interval(DATA, GRAPH, name))

    assert measured(wscrl) == expected
    assert measured(wscrl, "--criterion", "cev", "--pairs", "adjacent", "--bootstrap", 0) == {
        "cev_sortability": sortability(DATA, GRAPH, "cev", pairs="adjacent")
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("data.csv", text) for text in TABLES.values()),
        *(("graph.csv", text) for text in GRAPHS.values()),
    ],
    ids=[*TABLES, *GRAPHS],
)
def test_files_as_people_save_them_give_the_clean_result(name, text, files, wscrl):
    def results():
        found = answer(wscrl, "discover", "data.csv", "--graph", "graph.csv")
        edges = {(edge["source"].lower(), edge["target"].lower()) for edge in found.pop("edges")}
        return measured(wscrl, "--bootstrap", 5), found, edges

    clean = results()
    (files / name).write_bytes(text.encode())

    assert results() == clean


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("data.csv", DATA.to_csv(index=False, header=False), "data.csv has no header"),
        ("data.csv", CLEAN.replace("x4", "x0"), "data.csv: The data have two columns named 'x0'"),
        ("data.csv", DATA.to_csv() + "Total,1,2,3,4,5", "line 62: the row 'Total' is no sample"),
        ("data.csv", DATA.assign(x1="cell").to_csv(index=False), "column 'x1': 'cell' is not"),
        ("graph.csv", ONES[:4].to_csv(index=False, header=False), "is no square matrix"),
        ("graph.csv", "0,1,0\n0,0,1\n0,0,0", "3 unnamed nodes, but data.csv has 5"),
        ("graph.csv", ONES.rename(index={"x1": "y"}).to_csv(), "the same names as the columns"),
        ("graph.csv", ONES.to_csv().replace("x2,0", "x2,no"), "line 4, column 'x0': 'no' is not"),
        ("graph.csv", (ONES + ONES.T).to_csv(), "must be acyclic"),
        ("graph.csv", ",x0,x1\nx0,1,1\nx1,0,0", "'x0' cannot be its own cause"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(name, text, message, files, wscrl):
    (files / name).write_text(text)

    assert message in wscrl("sortability", "data.csv", "--graph", "graph.csv")[0]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("empty-cell.csv", ["'x2'", "row "]),
        ("constant-column.csv", ["'x3' is constant"]),
        ("too-few-rows.csv", ["more rows than columns"]),
        ("graph-cycle.csv", ["cycle x", " → "]),
        ("graph-empty.csv", ["sortability is undefined"]),
        ("graph-unknown-node.csv", ["'x9'"]),
    ],
)
def test_the_files_that_fool_the_peer_are_refused(name, parts, third_party_data, wscrl):
    folder = third_party_data / "bad-input"
    data, graph = ("clean.csv", name) if name.startswith("graph") else (name, "graph.csv")

    error, out, _ = wscrl("sortability", folder / data, "--graph", folder / graph, "--json")

    assert out == ""
    assert all(part in error for part in [name, *parts])
    assert data == "clean.csv" or wscrl("discover", folder / data)[0] == error


def test_small_units_change_nothing_and_variance_needs_no_r2(third_party_data, files, wscrl):
    def results(name, *criteria):
        shutil.copy(third_party_data / "bad-input" / name, "data.csv")
        method = f"--method={criteria[-1]}-sortnregress"
        edges = [
            (e["source"], e["target"])
            for e in answer(wscrl, "discover", "data.csv", method)["edges"]
        ]
        return measured(wscrl, "--criterion", *criteria), edges

    shutil.copy(third_party_data / "bad-input/graph.csv", "graph.csv")

    assert results("small-units.csv", "var", "r2") == results("clean.csv", "var", "r2")
    assert not any("x3" in edge for edge in results("constant-column.csv", "var")[1])


@pytest.mark.parametrize(
    "header",
    [
        ["7157", "1956", "672", "4609", "5290"],
        ["5", "3", "1", "2", "4"],
        ["K", "Na", "Cl", "2020", "Mg"],
        ["Index", *"abcd"],
    ],
)
def test_names_that_look_like_values_or_an_index_stay_names(header, files, wscrl):
    renamed = DATA.set_axis(header, axis=1)
    renamed.to_csv("data.csv", index=False)

    is_numeric = all(map(str.isdigit, header))
    assert ("--header 1" in (wscrl("discover", "data.csv")[0] or "")) == is_numeric

    edges = answer(wscrl, "discover", "data.csv", *["--header", 1] * is_numeric)["edges"]

    assert [(edge["source"], edge["target"]) for edge in edges] == list(discover(renamed).edges)


def test_a_column_computed_from_others_and_rounded_is_pointed_out(files, wscrl):
    DATA.assign(total=(DATA.x0 + DATA.x1) / 3).to_csv("data.csv", index=False, float_format="%.6g")

    for command in ("sortability", "discover"):
        warnings = wscrl(command, "data.csv", "--graph", "graph.csv", "--columns", "*")[2]
        assert "'total' is a linear function of 'x0', 'x1', or very nearly" in warnings


def test_a_discovered_graph_is_an_edge_list_that_graph_distance_reads(files, wscrl):
    found = answer(wscrl, "discover", "data.csv", "--out", "new/guess.csv", "--graph", "graph.csv")
    edges = discover(DATA).edges

    assert (files / "new/guess.csv").read_text() == "source,target\n" + "".join(
        f"{s},{t}\n" for s, t in edges
    )
    assert answer(wscrl, "graph-distance", "graph.csv", "new/guess.csv")["shd"] == found["shd"]
    assert "stability" in wscrl("discover", "data.csv", "--bootstrap", 5)[1]


def test_graph_distance_keeps_a_matrixs_isolated_nodes(files):
    (files / "graph.csv").write_text(",a,b,c\na,0,1,0\nb,0,0,0\nc,0,0,0\n")

    graph = read_graph(files / "graph.csv")

    assert (list(graph), list(graph.edges)) == (["a", "b", "c"], [("a", "b")])


names = st.text("ab1 ,;\"'=+-@#$\\é", min_size=1, max_size=4).filter(
    lambda name: name == name.strip()
)


@given(st.lists(names, min_size=2, max_size=5, unique=True))
def test_any_names_survive_a_file_and_none_becomes_a_formula(tmp_path_factory, nodes):
    path, edges = tmp_path_factory.mktemp("graph") / "graph.csv", list(nx.utils.pairwise(nodes))

    write_graph(path, nx.DiGraph(edges))

    assert list(read_graph(path).edges) == edges
    cells = (cell for row in csv.reader(path.read_text().splitlines()) for cell in row)
    assert not any(cell[0] in "=+-@" and cell[1:].strip("1") for cell in cells)


@pytest.mark.parametrize("command", ["sortability", "discover"])
def test_a_plot_takes_any_name_as_text(command, files, wscrl):
    for path in files.iterdir():
        path.write_text(path.read_text().replace("x0", r"$\bad{$"))

    answer(wscrl, command, "data.csv", "--graph", "graph.csv", "--bootstrap", 3, "--plot", "p.PNG")

    assert (files / "p.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "./data.csv"], "would be overwritten"),
        (["--graph", "graph.csv", "--out", "graph.csv"], "would be overwritten"),
        (["--out", "."], "not a plain file"),
        (["--plot", "plot.docx"], "must end in one of .png"),
        (["--bootstrap", "1000000"], "1 to 100,000 resamples"),
    ],
)
def test_a_bad_flag_loses_nothing(arguments, message, files, wscrl):
    before = {path: path.read_bytes() for path in files.iterdir()}

    assert message in wscrl("discover", "data.csv", *arguments)[0]
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_barely_enough_rows_give_a_value_and_no_interval(files, wscrl):
    DATA[:6].to_csv("data.csv", index=False)

    assert measured(wscrl).keys() == {"var_sortability", "r2_sortability"}


def test_a_binary_file_is_named(files):
    (files / "graph.csv").write_bytes("source,target\na,b".encode("utf-16-le"))

    with pytest.raises(InputError, match="binary data"):
        read_graph(files / "graph.csv")


def test_sortability_takes_twos_for_weights(files, wscrl):
    clean = measured(wscrl, "--bootstrap", 0)
    (2 * ONES).to_csv("graph.csv")

    assert measured(wscrl, "--bootstrap", 0) == clean
