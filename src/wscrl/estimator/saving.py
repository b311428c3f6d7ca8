"""A model's folder: its weights and facts, its graph, and the page of diagnostics."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load
from torch import nn

from wscrl.config.methods import METHODS
from wscrl.config.plugins import check_method
from wscrl.data.features import Features
from wscrl.data.objects import Objects
from wscrl.errors import InputError
from wscrl.estimator.diagnostics import Diagnostics
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.scm import LatentScm
from wscrl.io.atomic import write_atomically
from wscrl.io.graphs.graph_file import MODEL_FACTS, MODEL_GRAPH, write_graph
from wscrl.io.store.provenance import library_versions
from wscrl.io.store.records import checksum, seal_of
from wscrl.methods.base import EnvironmentSizes, Sizes, build_method, weights_of

# Version 2 lacks the seal. Version 1 also lacks `solver`, `variables`, `objects`, `given` and the
# later parts of `diagnostics`.
FORMAT_VERSION = 3
FACTS, WEIGHTS, GRAPH, WHOLE_GRAPH, *DRAWINGS, PAGE = FILES = (
    MODEL_FACTS,
    "weights.safetensors",
    MODEL_GRAPH,
    "graph.graphml",
    "graph.png",
    "graph.pdf",
    "graph.svg",
    "diagnostics.html",
)
PLAIN_FIELDS = ("method", "names", "pairs", "seed", "losses")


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
    from wscrl.estimator.graph_drawing import graph_drawings
    from wscrl.estimator.page import page

    check_free(folder, overwrite)
    features = fitted.features
    weights, drawings = weights_of(_modules(fitted)), graph_drawings(fitted.graph)
    facts = {
        "format_version": FORMAT_VERSION,
        "libraries": library_versions(),
        **{name: getattr(fitted, name) for name in PLAIN_FIELDS},
        "sureness": fitted.confidence and fitted.sureness,
        "settings": fitted.spec.model_dump(mode="json"),
        "shape": fitted.features.shape,
        "objects": [features.count, features.width] if isinstance(features, Objects) else None,
        "solver": fitted.solver,
        "variables": fitted.variables,
        "given": fitted.given,
        "white": fitted.white,
        "latents": len(fitted.variables),
        "diagnostics": asdict(fitted.diagnostics),
        "weights": checksum(weights),
    }
    folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, which may be a volume of its own, so that moving in needs no space.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".wscrl-") as name:
        made = Path(name)
        write_atomically(made / WEIGHTS, weights)
        for file in (GRAPH, WHOLE_GRAPH):
            write_graph(made / file, fitted.graph)
        for file in DRAWINGS:
            write_atomically(made / file, drawings[file[-3:]])
        write_atomically(made / PAGE, page(fitted, drawings["png"]).encode())
        write_atomically(
            made / FACTS, (json.dumps(facts | {"seal": seal_of(facts)}, indent=1) + "\n").encode()
        )
        for file in reversed(FILES):
            (made / file).replace(folder / file)


def read_model(folder: Path) -> Fitted:
    if not (folder / FACTS).is_file():
        raise InputError(f"{folder} holds no model. Name a folder that `wscrl fit` wrote.")
    try:
        facts = json.loads((folder / FACTS).read_bytes())
        if (version := facts["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, but this release of wscrl reads up to "
                f"{FORMAT_VERSION}. Upgrade wscrl."
            )
        if (version > 2 or "seal" in facts) and facts["seal"] != seal_of(facts):
            raise InputError(
                f"{folder / FACTS} is damaged or was edited. Restore it, or fit again. To name the "
                "variables, use `wscrl rename`."
            )
        if checksum(weights := (folder / WEIGHTS).read_bytes()) != facts["weights"]:
            raise InputError(f"{folder / WEIGHTS} is damaged or another model's. Fit it again.")
        count = len(facts["diagnostics"].get("environments", ()))
        check_method(
            solver := facts.get("solver", facts["method"]), "environments" if count else "pairs"
        )
        tensors, shape = load(weights), tuple(facts["shape"])
        features = Objects(shape, *facts["objects"]) if facts.get("objects") else Features(shape)
        spec = METHODS[solver].spec.model_validate(facts["settings"])
        given = facts.get("given") and tuple(map(tuple, facts["given"]))
        sizes = Sizes(features.width, facts["latents"])
        if count:
            sizes = EnvironmentSizes(
                sizes.features, sizes.variables, environments=count, targets=given
            )
        fitted = Fitted(
            **{name: facts[name] for name in PLAIN_FIELDS},
            spec=spec,
            solver=solver,
            variables=facts.get("variables", [f"z{i}" for i in range(sizes.variables)]),
            confidence=facts["sureness"],
            white=facts.get("white"),
            diagnostics=Diagnostics(**facts["diagnostics"]),
            features=features,
            model=build_method(solver, spec, sizes, seed=0),
            scm=LatentScm(sizes.variables),
            stability=tensors["stability"].numpy(),
            drives=tensors["drives"].numpy(),
            given=given,
        )
        _modules(fitted).requires_grad_(False).load_state_dict(tensors)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{folder / FACTS} is damaged or does not fit: {error!r}") from None
    return fitted


def _modules(fitted: Fitted) -> nn.Module:
    parts = nn.ModuleDict({name: getattr(fitted, name) for name in ("features", "model", "scm")})
    for name in ("stability", "drives"):
        parts.register_buffer(name, torch.from_numpy(getattr(fitted, name)).contiguous())
    return parts
