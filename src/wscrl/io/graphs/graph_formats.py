"""GraphML, GML, DOT and Tetrad's text, each as its nodes and a table of its edges."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

import networkx as nx
import pandas as pd

from wscrl.errors import InputError
from wscrl.io.file_kinds import parsing
from wscrl.io.graphs.dot import Dot
from wscrl.io.graphs.edge_list import COLUMNS, DOUBTS, WEIGHTS
from wscrl.io.graphs.graph_limits import MAX_NODES, check_nodes
from wscrl.io.tables.sheets import read_text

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
        nodes, edges = {"DOT": _dot, "GML": _gml, "GraphML": _graphml}[kind](path)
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
    names = (name.strip(' \t,"') for name in listed)
    nodes = [re.sub(r"^\((.*)\)$", r"\1", name) for name in names if name]
    edges = []
    known = set(nodes)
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
    """The nodes and edges alone, with any lags."""
    plain = nx.DiGraph()
    plain.add_nodes_from(graph)
    plain.add_edges_from(graph.edges)
    nx.set_edge_attributes(plain, nx.get_edge_attributes(graph, "lag"), "lag")
    if NAMES[suffix] != "DOT":
        generate = nx.generate_gml if suffix == ".gml" else nx.generate_graphml
        return "\n".join(generate(plain)) + "\n"
    quoted = {node: '"{}"'.format(node.replace("\\", "\\\\").replace('"', '\\"')) for node in graph}
    lines = [*quoted.values(), *(f"{quoted[s]} -> {quoted[t]}" for s, t in graph.edges)]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _frame(edges: Edges) -> pd.DataFrame:
    places = [f"the edge of {edge['source']!r} and {edge['target']!r}" for edge in edges]
    columns = [*dict.fromkeys([*COLUMNS, *(key for edge in edges for key in edge)])]
    # These formats list only edges that exist, so one without a weight does.
    blank = {
        key: 1 if key.lower() in WEIGHTS or DOUBTS.search(key.lower()) else "" for key in columns
    }
    return pd.DataFrame([blank | edge for edge in edges], places, columns)


def _names(nodes: Nodes) -> dict[str, str]:
    """igraph and causal-learn number their nodes, and keep the names in an attribute."""
    if all(re.fullmatch(r"n?\d+(::n\d+)*", node) for node in nodes):
        for key in ("name", "label"):
            names = {node: str(each[key]) for node, each in nodes.items() if key in each}
            if len(set(names.values())) == len(nodes):
                return names
    return {node: node for node in nodes}


def _gml(path: Path) -> tuple[Nodes, Edges]:
    text = read_text(path)
    check_nodes(len(re.findall(r"\bnode\s*\[", text)), path)
    graph = nx.parse_gml(text, label=None)
    mark = {} if graph.is_directed() else {"undirected": "---"}
    edges = [
        rest | mark | {"source": str(s), "target": str(t)} for s, t, rest in graph.edges(data=True)
    ]
    return {str(node): rest for node, rest in graph.nodes(data=True)}, edges


def _graphml(path: Path) -> tuple[Nodes, Edges]:
    """networkx's reader would lose what lies in nested graphs."""
    nodes: Nodes = {}
    edges: Edges = []
    titles = {}
    defaults = {}
    groups = set()
    are_directed = []
    for event, element in iterparse(path, ("start", "end")):
        tag = element.tag.rpartition("}")[2]
        given = element.attrib
        if tag == "graph" and event == "start":
            are_directed.append(given.get("edgedefault") != "undirected")
        elif event == "start":
            continue
        elif tag == "graph":
            are_directed.pop()
        elif tag == "hyperedge":
            raise ValueError("it has hyperedges")
        elif tag == "key" and "attr.name" in given:
            titles[given["id"]] = given["attr.name"]
            if given.get("for") == "edge" and (default := element.findtext("{*}default")):
                defaults[given["attr.name"]] = default
        elif tag in ("node", "edge"):
            cells = (each for each in element.iterfind("{*}data") if each.get("key") in titles)
            data = {titles[each.attrib["key"]]: each.text or "" for each in cells}
            if tag == "node":
                nodes[given["id"]] = _yed_label(element) | data
                groups |= {given["id"]} if element.find("{*}graph") is not None else set()
                check_nodes(len(nodes), path)
            else:
                is_directed = given.get("directed", str(are_directed[-1])).lower() in ("true", "1")
                mark = {"graphml direction": "-->" if is_directed else "---"}
                edges.append(defaults | data | mark | {end: given[end] for end in COLUMNS})
            element.clear()
    if not nodes and not element.findall("{*}graph"):
        raise ValueError("it holds no graph")
    ends = dict.fromkeys(edge[end] for edge in edges for end in COLUMNS)
    # A node that only holds others is a frame in a drawing, and no variable.
    kept = {name: data for name, data in nodes.items() if name not in groups or name in ends}
    return kept | {name: {} for name in ends if name not in kept}, edges


def _yed_label(node: Any) -> dict[str, str]:
    label = node.findtext("{*}data//{*}NodeLabel", "").strip()
    return {"label": label} if label else {}


def _dot(path: Path) -> tuple[Nodes, Edges]:
    try:
        graph = Dot(read_text(path), MAX_NODES)
    except OverflowError:
        check_nodes(MAX_NODES + 1, path)
    edges = [_dot_edge(given) | {"source": s, "target": t} for s, t, given in graph.edges]
    return graph.nodes, edges


def _dot_edge(attributes: dict[str, str]) -> dict[str, str]:
    def mark(end: str, arrow: str) -> str:
        return {"none": "-", "odot": "o"}.get(attributes.get(end, ""), arrow)

    has_head, has_tail = DOT_ENDS[attributes["dir"]]
    head = mark("arrowhead", ">") if has_head else "-"
    tail = mark("arrowtail", "<") if has_tail else "-"
    others = {key: attributes[key] for key in attributes.keys() - DOT_STYLE}
    return others | {"dir": f"{tail}-{head}"}
