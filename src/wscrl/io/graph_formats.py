"""GraphML, GML, DOT and Tetrad's text, each as its nodes and a table of its edges."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from wscrl.errors import InputError
from wscrl.io.edge_list import COLUMNS, WEIGHTS
from wscrl.io.file_kinds import parsing
from wscrl.io.sheets import read_text

Nodes = dict[str, dict[str, Any]]
Edges = list[dict[str, Any]]
NAMES = {".graphml": "GraphML", ".gml": "GML", ".dot": "DOT", ".gv": "DOT"}
TETRAD_START = re.compile(r"\s*graph (nodes|edges):[\s,;]*$", re.IGNORECASE)
TETRAD_SECTION = re.compile(r'^ *"?([^\W\d][^:\n]*):"?[ \t,;]*$', re.MULTILINE)
TETRAD_EDGE = re.compile(r"(?:\d+\.\s+)?(.+?)\s+([-<o]-[->o])\s+(.+)")
# Whether the head's and the tail's symbols are drawn.
DOT_ENDS = {"forward": (1, 0), "back": (0, 1), "both": (1, 1), "none": (0, 0)}
# In DOT a weight only guides the drawing.
DOT_STYLE = {"dir", "arrowhead", "arrowtail", "weight"}


def read_formatted(path: Path) -> tuple[list[str], pd.DataFrame]:
    kind = NAMES[path.suffix.lower()]
    with parsing(path, f"{kind} file"):
        nodes, edges = _dot(path) if kind == "DOT" else _networkx(path, kind)
    names = _names(nodes)
    rows = [edge | {end: names[edge[end]] for end in COLUMNS} for edge in edges]
    return [*names.values()], _frame(rows)


def read_tetrad(path: Path, text: str) -> tuple[list[str], pd.DataFrame]:
    _, *parts = TETRAD_SECTION.split(text)
    sections = {
        title.lower().removeprefix("graph "): body
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }
    if not {"nodes", "edges"} <= sections.keys():
        raise InputError(f"{path} is Tetrad's text, but lacks 'Graph Nodes:' or 'Graph Edges:'.")
    listed = re.split("[;\n]" if ";" in sections["nodes"] else "[,\n]", sections["nodes"])
    # Latent variables stand in brackets.
    nodes = [
        re.sub(r"^\((.*)\)$", r"\1", name.strip(' \t,"')) for name in listed if name.strip(' \t,"')
    ]
    edges, known = [], set(nodes)
    for line in filter(None, (line.strip(" \t,;") for line in sections["edges"].splitlines())):
        source, mark, rest = match.groups() if (match := TETRAD_EDGE.fullmatch(line)) else ("",) * 3
        # Notes such as "dd nl" can follow the second node.
        starts = (rest.rsplit(None, count)[0] for count in range(len(rest.split())))
        target = next((start for start in starts if start in known), None)
        if source not in known or not target:
            raise InputError(f"{path}: {line[:80]!r} is no edge between the nodes that it lists.")
        if "[no edge]" in rest:
            raise InputError(
                f"{path} holds Tetrad's resampling shares. Save one graph without them."
            )
        edges.append({"source": source, "target": target, "mark": mark})
    return nodes, _frame(edges)


def as_formatted(graph: nx.DiGraph, suffix: str) -> str:
    """The nodes and edges alone."""
    plain = nx.DiGraph()
    plain.add_nodes_from(graph)
    plain.add_edges_from(graph.edges)
    if NAMES[suffix] != "DOT":
        return (
            "\n".join((nx.generate_gml if suffix == ".gml" else nx.generate_graphml)(plain)) + "\n"
        )
    quoted = {node: '"{}"'.format(node.replace("\\", "\\\\").replace('"', '\\"')) for node in graph}
    lines = [*quoted.values(), *(f"{quoted[s]} -> {quoted[t]}" for s, t in graph.edges)]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _frame(edges: Edges) -> pd.DataFrame:
    places = [f"the edge of {edge['source']!r} and {edge['target']!r}" for edge in edges]
    columns = [*dict.fromkeys([*COLUMNS, *(key for edge in edges for key in edge)])]
    frame = pd.DataFrame(edges, places, columns)
    # These formats list only edges that exist, so one without a weight does.
    return frame.fillna({key: 1 for key in columns if key.lower() in WEIGHTS})


def _names(nodes: Nodes) -> dict[str, str]:
    """igraph and causal-learn number their nodes, and keep the names in an attribute."""
    for key in ("name", "label") if all(re.fullmatch(r"n?\d+", node) for node in nodes) else ():
        names = {node: str(each[key]) for node, each in nodes.items() if key in each}
        if len(set(names.values())) == len(nodes):
            return names
    return {node: node for node in nodes}


def _networkx(path: Path, kind: str) -> tuple[Nodes, Edges]:
    graph = nx.parse_gml(read_text(path), label=None) if kind == "GML" else nx.read_graphml(path)
    mark = {} if graph.is_directed() else {"undirected": "---"}
    edges = [
        rest | mark | {"source": str(s), "target": str(t)} for s, t, rest in graph.edges(data=True)
    ]
    return {str(node): rest for node, rest in graph.nodes(data=True)}, edges


def _dot(path: Path) -> tuple[Nodes, Edges]:
    """networkx's reader would lose the edges in subgraphs, and each edge's direction."""
    import pydot

    with contextlib.redirect_stdout(said := io.StringIO()):  # pydot prints its errors.
        graphs = pydot.graph_from_dot_data(read_text(path))
    if not graphs or len(graphs) > 1:
        raise ValueError(said.getvalue() or "it must hold one graph")
    nodes: Nodes = {}
    edges: Edges = []

    def members(end: Any, defaults: dict[str, str]) -> list[str]:
        if not isinstance(end, str):
            return walk(pydot.Subgraph(obj_dict=end), defaults)
        nodes.setdefault(name := _dot_id(end), {})
        return [name]

    def walk(block: Any, defaults: dict[str, str]) -> list[str]:
        held = []
        statements = [*block.get_nodes(), *block.get_edges(), *block.get_subgraphs()]
        for each in sorted(statements, key=lambda statement: statement.get_sequence()):
            given = {
                key: _dot_id(value or "", ports=False)
                for key, value in each.get_attributes().items()
            }
            if isinstance(each, pydot.Edge):
                sources, targets = (
                    members(end, defaults) for end in (each.get_source(), each.get_destination())
                )
                edge = _dot_edge(defaults | given)
                edges.extend(edge | {"source": s, "target": t} for s in sources for t in targets)
                held += sources + targets
            elif not isinstance(each, pydot.Node):
                held += walk(each, defaults)
            elif each.get_name() == "edge":
                defaults = defaults | given
            elif each.get_name() not in ("node", "graph"):
                held += members(each.get_name(), defaults)
                nodes[held[-1]] |= given
        return held

    walk(graphs[0], {"dir": "forward" if graphs[0].get_type() == "digraph" else "none"})
    return nodes, edges


def _dot_id(text: str, ports: bool = True) -> str:
    if quoted := re.match(r'"((?:[^"\\]|\\.)*)"', text, re.DOTALL):
        return re.sub(r'\\(["\\])', r"\1", quoted[1])
    return text.partition(":")[0] if ports else text


def _dot_edge(attributes: dict[str, str]) -> dict[str, str]:
    head, tail = (
        {"none": "-", "odot": "o"}.get(attributes.get(key, ""), arrow) if is_drawn else "-"
        for key, arrow, is_drawn in zip(
            ("arrowhead", "arrowtail"), "><", DOT_ENDS[attributes["dir"]], strict=True
        )
    )
    return {key: attributes[key] for key in attributes.keys() - DOT_STYLE} | {
        "dir": f"{tail}-{head}"
    }
