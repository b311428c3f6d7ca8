"""A model's folder: its weights and facts, its graph, and the page of diagnostics."""

import json
from collections.abc import Mapping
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
from wscrl.io.graphs.graph_file import MODEL_FACTS
from wscrl.io.store.provenance import library_versions
from wscrl.io.store.records import checksum, seal_of
from wscrl.methods.base import EnvironmentSizes, Sizes, build_method, weights_of

# Version 2 lacks the seal. Version 1 also lacks `solver`, `variables`, `objects`, `given` and the
# later parts of `diagnostics`.
FORMAT_VERSION = 3
FACTS = MODEL_FACTS
WEIGHTS = "weights.safetensors"
PLAIN_FIELDS = ("method", "names", "pairs", "seed", "losses")


def to_files(fitted: Fitted) -> dict[str, bytes]:
    features = fitted.features
    weights = weights_of(_modules(fitted))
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
    text = json.dumps(facts | {"seal": seal_of(facts)}, indent=1) + "\n"
    return {WEIGHTS: weights, FACTS: text.encode()}


def from_files(files: Mapping[str, bytes], folder: Path = Path()) -> Fitted:
    try:
        facts = json.loads(files[FACTS])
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
        if checksum(weights := files[WEIGHTS]) != facts["weights"]:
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
