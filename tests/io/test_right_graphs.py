"""A graph file that could mean two things is read rightly or refused."""

import json

import networkx as nx
import numpy as np
import pytest
from tables import save

from wscrl.errors import InputError
from wscrl.io.graphs.graph_file import read_graph

TRUE = "source,target\nsun,heat\nheat,melt\n"
CHAIN = {("a", "b"), ("b", "c")}


@pytest.fixture
def shd(wscrl, tmp_path):
    def run(guess, *flags, true=TRUE):
        paths = save(tmp_path, true, "true.csv"), save(tmp_path, guess, "guess.csv")
        error, output, _ = wscrl("graph-distance", *paths, "--json", *flags)
        return error or json.loads(output)["shd"]

    return run


@pytest.mark.parametrize(
    ("guess", "threshold"),
    [
        (",sun,heat,melt\nsun,0,2,0\nheat,0,0,1\nmelt,0,0,0\n", 0),
        (",sun,heat,melt\nsun,0,0.9,0.1\nheat,0.05,0,0.8\nmelt,0.02,0.1,0\n", 0.5),
        ("source,target,probability\nsun,heat,0.99\nheat,melt,0.9\nsun,melt,0.01\n", 0.5),
        ("source,target,strength\nsun,heat,0.9\nheat,sun,0.1\nheat,melt,0.8\n", 0.5),
        ("from,to,strength\nsun,heat,1\nheat,melt,0.98\nsun,melt,0.02\n", 0.5),
    ],
    ids=["twos", "a matrix of chances", "a list of chances", "both directions", "bnlearn"],
)
def test_numbers_that_need_a_threshold_are_refused_without_one(guess, threshold, shd):
    assert "--threshold" in shd(guess)
    assert shd(guess, "--threshold", threshold) == 0


@pytest.mark.parametrize(
    "plain",
    [
        "source,target,weight\nsun,heat,0.3\nheat,melt,-0.4\n",
        "source,target,lag\nsun,heat,0\nheat,melt,2\n",
        ",sun,heat,melt\nsun,0,-1,0\nheat,1,0,-1\nmelt,0,1,0\n",
    ],
    ids=["weights", "lags", "causal-learn's marks"],
)
def test_a_threshold_leaves_the_graph_alone_that_does_not_need_it(plain, shd):
    chances = ",sun,heat,melt\nsun,0,0.9,0.1\nheat,0.05,0,0.8\nmelt,0.02,0.1,0\n"

    assert shd(chances, "--threshold", 0.5, true=plain) == 0
    assert shd(plain, "--threshold", 0.5, true=chances) == 0


def test_numbers_with_and_without_leading_zeros_are_not_two_nodes(shd):
    assert "leading zeros" in shd("source,target\nx01,x10\n", true="source,target\nx1,x10\n")


def test_a_p_value_is_never_taken_for_a_weight(shd):
    guess = "source,target,p_value\nsun,heat,0\nheat,melt,0.001\n"

    assert "`--ignore p_value`" in shd(guess)
    assert "--threshold keeps large" in shd(guess, "--threshold", 0.05)
    assert shd(guess, "--ignore", "p_value") == 0


@pytest.mark.parametrize(
    ("guess", "true", "cause", "as_they_are"),
    [
        ("source,target\nsun,heat\nheat,mlet\n", TRUE, "Did you mean 'melt'", 2),
        ("source,target\nsun,heat\nhaet,melt\n", TRUE, "Did you mean 'heat'", 2),
        ("source,target\nz0,z1\nz1,z2\n", TRUE, "the node 'z0', which", 4),
        ("source,target\nV1,V2\n", "source,target\nrain,wet\n", "the node 'V1', which", 2),
        ("source,target\n1,2\n1,3\n", "source,target\n0,1\n0,2\n", "from 0, and the other", 4),
        (TRUE + "melt,NA\n", TRUE, "could be a missing name", 1),
        ("source,target\na,b\nb,x\n", ",a,b,c\na,0,1,0\nb,0,0,0\nc,0,0,0\n", "the node 'x'", 1),
    ],
)
def test_a_node_that_may_be_a_slip_is_refused_unless_it_is_vouched_for(
    guess, true, cause, as_they_are, shd
):
    assert cause in shd(guess, true=true)
    assert shd(guess, "--columns", "*", true=true) == as_they_are


def test_a_variable_that_an_edge_list_cannot_hold_is_no_slip(shd):
    assert shd(TRUE + "melt,wind\n") == 1
    assert shd("source,target\nx1,x2\nx2,x12\n", true="source,target\nx1,x2\nx2,x11\n") == 2


def test_numbered_nodes_that_could_count_from_0_or_1_are_refused(shd):
    matrix = "0,1,0\n0,0,0\n0,0,0\n"

    assert "could count from 0 or from 1" in shd(matrix, true="source,target\n1,2\n")
    assert shd(matrix, "--by-order", true="source,target\n1,2\n") == 0
    assert shd(matrix, true="source,target\n1,2\n2,3\n") == 1


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a -> b [color=red; penwidth=2]; b -> c [color=red][style=bold]", CHAIN),
        ("a, b -> c", {("a", "c"), ("b", "c")}),
        ("a -> b, c", {("a", "b"), ("a", "c")}),
        ("rankdir=LR; node [shape=box] a -> b -> c // c -> a\n /* c -> b */", CHAIN),
        ('\n# c -> a\n"a":p:n -> "b" [label=<<b>x</b> y>]; "" + "b" -> c', CHAIN),
        ("subgraph s { edge [dir=back]; b -> a } b -> c", CHAIN),
        ('0 [label="a"]; 1 [label=b]; 2 [label=c]; 0 -> 1 -> 2', CHAIN),
        ("a -> b [probability=1, color=red]; b -> c", CHAIN),
    ],
)
def test_valid_dot_is_read(body, expected, tmp_path):
    path = save(tmp_path, f"strict DiGraph G {{ {body} }}", "g.dot")

    assert set(read_graph(path).edges) == expected


NESTED = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="k" for="edge" attr.name="note" attr.type="string"/>
<graph edgedefault="directed">
  <node id="group"><graph edgedefault="directed">
    <node id="a"/><node id="b"/>
    <edge source="a" target="b"><data key="k">checked</data></edge>
  </graph></node>
  <node id="c"/><edge source="b" target="c"/>
</graph></graphml>"""


def test_nested_graphml_keeps_its_inner_edges(tmp_path):
    graph = read_graph(save(tmp_path, NESTED, "g.graphml"))

    assert (set(graph), set(graph.edges)) == ({"a", "b", "c"}, CHAIN)


@pytest.mark.parametrize(
    ("name", "write"), [("g.graphml", nx.write_graphml), ("g.gml", nx.write_gml)]
)
def test_an_attribute_may_be_on_only_some_edges(name, write, tmp_path):
    graph = nx.DiGraph([("a", "b", {"note": "checked", "lag": 2}), ("b", "c")])
    write(graph, path := tmp_path / name)

    assert set(read_graph(path).edges) == CHAIN


@pytest.mark.parametrize("suffix", ["csv", "matrix.csv", "npy", "graphml", "gml", "dot"])
def test_too_many_nodes_are_refused_before_the_graph_is_built(suffix, tmp_path, monkeypatch):
    count, path = 2100, tmp_path / f"g.{suffix}"
    edges = [*nx.utils.pairwise(range(count))]
    writers = {
        "csv": lambda: path.write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in edges)),
        "matrix.csv": lambda: path.write_text(("0," * (count - 1) + "0\n") * count),
        "npy": lambda: np.save(path, np.tri(count, k=-1, dtype=bool)),
        "graphml": lambda: nx.write_graphml(nx.DiGraph(edges), path),
        "gml": lambda: nx.write_gml(nx.DiGraph(edges), path),
        "dot": lambda: path.write_text("digraph {" + "".join(f"{a}->{b};" for a, b in edges) + "}"),
    }
    writers[suffix]()
    monkeypatch.setattr(nx.DiGraph, "__init__", None)

    with pytest.raises(InputError, match="too many nodes; the limit is 2000"):
        read_graph(path)
