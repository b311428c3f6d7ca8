"""A graph in any format reads back as it was written, or is refused by name."""

import json
import shlex
import zipfile

import networkx as nx
import numpy as np
import pytest
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.GraphUtils import GraphUtils
from hypothesis import given
from hypothesis import strategies as st
from tables import save

from wscrl import simulate, sortability
from wscrl.errors import InputError
from wscrl.evaluation.metrics import graph_files
from wscrl.io.graphs.graph_file import read_graph, write_graph

NAMES = ["rain", "wet grass", "# visits", "NA", "7", "01", "é", "a,b", "source", "target", "x-y"]
TRUE = "source,target\nsun,heat\nwind,heat\nheat,melt\nsun,tan\n"


def causal_learn(graph):
    nodes = {name: GraphNode(name) for name in graph}
    theirs = GeneralGraph([*nodes.values()])
    for source, target in graph.edges:
        head = Endpoint.TAIL if graph.has_edge(target, source) else Endpoint.ARROW
        if head == Endpoint.ARROW or source < target:
            theirs.add_edge(Edge(nodes[source], nodes[target], Endpoint.TAIL, head))
    return theirs


def gadjid_coded(graph):
    ones = nx.to_pandas_adjacency(graph, weight=None, dtype=int)
    return ones + np.triu(ones * ones.T) - np.tril(ones * ones.T)


def as_r(frame, path):
    frame.to_csv(path, sep=" ", index_label=False, quoting=2)


matrix, edge_list = nx.to_pandas_adjacency, nx.to_pandas_edgelist
# The suffix, the writer, and what it keeps: the nodes' names, only their order, or only the edges.
WRITERS = [
    (".csv", lambda g, p: edge_list(g).to_csv(p, index=False), "edges"),
    (".csv", lambda g, p: edge_list(g).to_csv(p, sep=";", decimal=","), "edges"),
    (".txt", lambda g, p: as_r(edge_list(g).rename(index=lambda i: str(i + 1)), p), "edges"),
    (".xlsx", lambda g, p: edge_list(g).to_excel(p, index=False), "edges"),
    (".parquet", lambda g, p: edge_list(g).to_parquet(p), "edges"),
    (".csv", lambda g, p: matrix(g).to_csv(p), "names"),
    (".txt", lambda g, p: as_r(matrix(g), p), "names"),
    (".xlsx", lambda g, p: matrix(g).to_excel(p), "names"),
    (".parquet", lambda g, p: matrix(g).to_parquet(p), "names"),
    (".csv", lambda g, p: gadjid_coded(g).to_csv(p), "names"),
    (
        ".csv",
        lambda g, p: matrix(g, weight=None, dtype=int).to_csv(p, header=False, index=False),
        "order",
    ),
    (".txt", lambda g, p: np.savetxt(p, matrix(g)), "order"),
    (".txt", lambda g, p: np.savetxt(p, causal_learn(g).graph, "%d"), "order"),
    (".npy", lambda g, p: np.save(p, matrix(g)), "order"),
    (".npz", lambda g, p: np.savez(p, adjacency=matrix(g), variables=list(g)), "names"),
    (".graphml", nx.write_graphml, "names"),
    (".gml", nx.write_gml, "names"),
    (".dot", nx.nx_pydot.write_dot, "names"),
    (
        ".gv",
        lambda g, p: GraphUtils.to_pydot(causal_learn(g), labels=list(g)).write_raw(
            p, encoding="utf-8"
        ),
        "names",
    ),
    (".txt", lambda g, p: p.write_text(str(causal_learn(g)), "utf-8"), "names"),
    *((suffix, lambda g, p: write_graph(p, g), "names") for suffix in (".graphml", ".gml", ".dot")),
    (".csv", lambda g, p: write_graph(p, g), "edges"),
]


@given(
    names=st.lists(st.sampled_from(NAMES), min_size=3, max_size=6, unique=True),
    undirected=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_a_graph_reads_back_equal_from_every_format(names, undirected, seed, tmp_path_factory):
    rng, graph, folder = np.random.default_rng(seed), nx.DiGraph(), tmp_path_factory.mktemp("graph")
    graph.add_nodes_from(names)
    order = rng.permutation(names).tolist()
    for i, j in [(0, 1), *np.argwhere(np.triu(rng.random((len(names),) * 2) < 0.4, 1))]:
        graph.add_edge(order[i], order[j], weight=float(rng.normal()))
    if undirected:
        graph.add_edge(order[1], order[0], **graph.edges[order[0], order[1]])

    for number, (suffix, write, keeps) in enumerate(WRITERS):
        write(graph, path := folder / f"{number}{suffix}")
        try:
            read = read_graph(path)
        except InputError as error:
            refusals = {"or an edge": "# visits" in names, "gadjid": undirected}
            if any(words in str(error) and is_due for words, is_due in refusals.items()):
                continue
            raise

        if keeps == "order":
            read = nx.relabel_nodes(read, dict(zip(read, names, strict=True)))
        assert set(read.edges) == set(graph.edges), path.name
        assert keeps == "edges" or set(read) == set(graph), path.name


@pytest.fixture
def distance(wscrl, tmp_path):
    def run(guess, *flags, name="guess.csv", true=TRUE):
        paths = save(tmp_path, true, "true.csv"), save(tmp_path, guess, name)
        error, output, warnings = wscrl("graph-distance", *paths, "--json", *flags)
        return error or tuple(json.loads(output).values()), warnings

    return run


def with_column(name, *cells, extra=""):
    lines = [*TRUE.splitlines(), *extra.split()]
    return "\n".join(map(",".join, zip(lines, (name, *map(str, cells)), strict=True)))


TETRAD = "Graph Nodes:\nsun;wind;heat;melt;tan\n\nGraph Edges:\n1. sun --> heat dd nl\n"
TETRAD += "2. wind --> heat\n3. heat --> melt\n4. tan --- sun\n\nGraph Attributes:\nBIC: -1.5\n"
DOT = """digraph { subgraph cluster_a { {sun wind} -> heat -> "melt":n }
    edge [dir=none]; sun -> tan }"""


@pytest.mark.parametrize(
    ("name", "text", "shd_and_has_sid", "said"),
    [
        ("g.txt", TETRAD, (1, False), "undirected edge"),
        (
            "g.txt",
            ("My search\n" + TETRAD).replace("\n", "\r\n").replace("Graph", "GRAPH"),
            (1, False),
            "",
        ),
        ("g.dot", DOT, (1, False), "undirected edge"),
        ("g.csv", with_column("type", "-->", "-->", "-->", "<--"), (1, True), ""),
        ("g.csv", with_column("Strength", 1, 1, 1, 1, 0, extra="tan,melt"), (0, True), ""),
        ("g.csv", with_column("lag", 0, 1, 2, 0), (0, True), ""),
        ("g.csv", TRUE + "# checked twice\n# sun,melt\n", (0, True), ""),
        ("g.csv", TRUE + '"# rays",tan\n', (1, True), ""),
        ("g.csv", "source,target\n", (4, True), ""),
    ],
    ids=range(9),
)
def test_marks_and_further_columns_are_used_where_they_matter(
    name, text, shd_and_has_sid, said, distance
):
    result, warnings = distance(text, name=name)

    assert (result[0], result[1] is not None) == shd_and_has_sid
    assert said in warnings


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.csv", with_column("weight", 1, 1, "NA", 1), "line 4: the weight 'na' is no number"),
        ("g.csv", with_column("kept", 1, 1, 0, 1), "'kept' may say which edges are absent"),
        ("g.csv", with_column("edge", "-->", "o->", "-->", "-->"), "'o->' is not read"),
        ("g.txt", TETRAD.replace("---", "<->"), "'<->' is not read"),
        ("g.txt", TETRAD.replace("wind -->", "snow -->"), "is no edge between the nodes"),
        ("g.csv", ",a,b,c\na,0,2,0\nb,3,0,1\nc,0,1,0\n", "marks of a PAG"),
        ("g.csv", ",a,b,c\na,0,1,0\nb,0,1\nc,0,0,0\n", "line 3 is short"),
        ("g.csv", "0,1,0\n0,0\n0,0,0\n", "line 2 is short"),
        ("g.csv", "1,2\n1,3\n2,3\n", "put the header source,target"),
        ("g.csv", "source,target\n1,2,0.5\n2,3,0.5\n", "line 2 has 3 cells"),
        ("g.csv", "0,1,0\n0,0,1\n0,0,0\n", "a matrix without names"),
        ("g.csv", 'source,target,note\na,b,"x\nb,c,y\n', "never closed"),
        ("g.csv", "source,target\na b,c\nc,a\xa0b\n", "differ only in spaces"),
        ("g.dag", "dag { a -> b }", "dagitty"),
        ("g.dot", "digraph { a -> }", "not a readable DOT file"),
        ("g.graphml", "<graphml", "not a readable GraphML file"),
        ("g.csv", TRUE + "# rays,tan\n", "line 6 could be a comment or an edge"),
        ("g.csv", "", "g.csv is empty"),
    ],
    ids=range(18),
)
def test_what_could_be_misread_is_refused_by_name(name, text, cause, distance):
    assert cause in distance(text, name=name)[0]


def test_bare_matrices_keep_their_first_row(distance):
    # 1 → 3 and 2 → 1, against 1 → 2 and 3 → 1: both edges are reversed.
    assert distance("0,1,0\n0,0,0\n1,0,0", true="0,0,1\n1,0,0\n0,0,0")[0] == (2, 6)
    assert distance("0 1\n0 0", "--by-order", true=",b,a\nb,0,1\na,0,0")[0] == (0, 0)


def test_a_cyclic_truth_has_shd_and_no_sid(distance):
    result, warnings = distance(TRUE, true=TRUE + "melt,sun\n")

    assert result == (1, None)
    assert "true.csv has the cycle sun → heat → melt → sun" in warnings


def test_flags_skip_nodes_and_further_columns(distance):
    assert distance(TRUE.replace("sun,tan\n", ""), "--ignore", "tan")[0] == (0, 0)
    assert distance("source,target\nsun,heat", "--columns", "sun", "heat")[0] == (0, 0)
    assert distance(with_column("kept", 1, 1, 0, 1), "--ignore", "kept")[0] == (0, 0)


def test_a_slow_sid_says_so_and_is_the_same(distance, monkeypatch):
    quick = distance("source,target\nheat,sun")[0]
    monkeypatch.setattr(graph_files, "SLOW_SID", 0)

    result, said = distance("source,target\nheat,sun")

    assert result == quick
    assert "Computing SID" in said


def test_a_data_frame_of_edges_is_checked_like_a_file():
    data, graph = simulate("erdos-renyi", 5, seed=4, in_degree=1, samples=60)
    edges = edge_list(graph)[["source", "target"]]
    turned = edges.set_axis(["target", "source"], axis=1).assign(mark="<--")

    assert sortability(data, turned) == sortability(data, graph)
    with pytest.raises(InputError, match="row 0: the weight 'nan' is no number"):
        sortability(data, edges.assign(weight=np.nan))


def test_a_format_that_can_keeps_the_variables_without_edges(wscrl, tmp_path):
    data = simulate("erdos-renyi", 4, seed=1, in_degree=1, samples=60)[0]
    data.assign(alone=np.cos(np.arange(60.0) ** 2)).to_csv(tmp_path / "data.csv", index=False)

    assert wscrl("discover", tmp_path / "data.csv", "--out", tmp_path / "g.graphml")[0] is None
    assert "alone" in nx.read_graphml(tmp_path / "g.graphml")


def test_the_real_files_need_at_most_the_flag_that_is_suggested(third_party_data, wscrl, tmp_path):
    tunnel, sachs = (third_party_data / "real" / name for name in ("light-tunnel", "sachs"))
    with zipfile.ZipFile(tunnel / "lt_interventions_standard_v1.zip") as archive:
        table = archive.extract("lt_interventions_standard_v1/uniform_red_strong.csv", tmp_path)
    out = tmp_path / "guess.csv"

    for data, graph in (
        (table, tunnel / "adjacency_lt_standard.csv"),
        (next(sachs.glob("*.2.txt")), next(sachs.glob("*graph.txt"))),
    ):
        for command in (
            ("sortability", "--bootstrap=0"),
            ("discover", f"--out={out}", "--overwrite"),
        ):
            words = *command, data, "--graph", graph
            if error := wscrl(*words)[0]:
                words = *words, *shlex.split(error.split("`")[-2])
                error = wscrl(*words)[0]
            # Sachs's file joins nine experiments, whose rows are refused once its columns are fine.
            if error and "sachs" in str(data) and command[0] == "discover":
                assert "The rows are not independent" in error
                error = wscrl(*words, "--every=1")[0]
            assert error is None
        if error := wscrl("graph-distance", graph, out)[0]:
            assert (
                wscrl("graph-distance", graph, out, *shlex.split(error.split("`")[-2]))[0] is None
            )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.dot", "digraph { a -> b [weight=0]; b -> c }"),
        (
            "g.gml",
            'graph [ directed 1 node [ id 0 label "a" ] node [ id 1 label "b" ] '
            'node [ id 2 label "c" ] edge [ source 0 target 1 Source "KEGG" weight 2 ] '
            "edge [ source 1 target 2 ] ]",
        ),
        ("g.csv", "source,target\na,b\nSource,Target\nb,c\n"),
        ("g.txt", "from to weight\n1 a b 0.5\n2 b c 0.7\n"),
        ("g.xls", "from\tto\na\tb\nb\tc\n"),
        ("g.json", "source,target\na,b\nb,c\n"),
        (
            "g.csv",
            "Graph Nodes:,\na;b;c,\n,\nGraph Edges:,\n1. a --> b,\n2. b --> c,\n"
            "Ambiguous triples (i.e. unsure):,\n<a b c>,\n",
        ),
    ],
    ids=range(7),
)
def test_a_chain_among_other_tools_habits(name, text, tmp_path):
    assert set(read_graph(save(tmp_path, text, name)).edges) == {("a", "b"), ("b", "c")}


@pytest.mark.parametrize(
    "text", ['"source","target"\n"1","2",0.5\n"2","3",0.7\n', "0,0.5,1.2\n0,0,0\n0,0,0\n0,0,0\n"]
)
def test_weights_never_become_nodes(text, tmp_path):
    with pytest.raises(InputError):
        read_graph(save(tmp_path, text))
