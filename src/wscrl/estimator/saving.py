"""A model's folder: its weights and facts, its graph, and the page of diagnostics."""

import tempfile
from pathlib import Path

from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.model_format import FACTS, WEIGHTS, from_files, to_files
from wscrl.io.atomic import write_atomically
from wscrl.io.graphs.graph_file import MODEL_GRAPH, write_graph

GRAPHS = (MODEL_GRAPH, "graph.graphml")
PAGE = "diagnostics.html"


def check_free(folder: Path, overwrite: bool) -> None:
    """Only a model is ever replaced, and only when asked."""
    if not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*"))):
        return
    if not all((folder / name).is_file() for name in (FACTS, WEIGHTS, PAGE)):
        raise InputError(f"{folder} exists and is no model. Name a new or an empty folder.")
    if not overwrite:
        raise InputError(
            f"{folder} already holds a model. Name another, or give --overwrite (overwrite=True)."
        )


def write_model(fitted: Fitted, folder: Path, overwrite: bool) -> None:
    """All is made first and then moved in, and other files in the folder stay."""
    # Reading a model needs no matplotlib.
    from wscrl.estimator.page import page
    from wscrl.io.graphs.drawing import graph_drawings

    check_free(folder, overwrite)
    drawings = graph_drawings(fitted.graph)
    files = {f"graph.{suffix}": content for suffix, content in drawings.items()}
    files |= {PAGE: page(fitted, drawings["png"]).encode(), **to_files(fitted)}
    folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, which may be a volume of its own, so that moving in needs no space.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".wscrl-") as name:
        made = Path(name)
        for file in GRAPHS:
            write_graph(made / file, fitted.graph)
        for file, content in files.items():
            write_atomically(made / file, content)
        for file in (*GRAPHS, *files):  # The facts come last.
            (made / file).replace(folder / file)


def read_model(folder: Path) -> Fitted:
    if not (folder / FACTS).is_file():
        raise InputError(f"{folder} holds no model. Name a folder that `wscrl fit` wrote.")
    return from_files({name: (folder / name).read_bytes() for name in (FACTS, WEIGHTS)}, folder)
