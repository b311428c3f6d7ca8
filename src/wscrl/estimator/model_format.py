"""A model as two files: its tensors, and its facts with a seal and the tensors' checksum."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import load
from torch import nn

from wscrl.config.methods import METHODS
from wscrl.config.plugins import check_method
from wscrl.data.features import Features
from wscrl.data.objects import Objects
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.diagnostics import Confidence, Diagnostics
from wscrl.estimator.dynamics import Dynamics
from wscrl.estimator.error_model import ErrorModel
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.scales import Scale
from wscrl.estimator.scm import LatentScm
from wscrl.io.graphs.graph_file import MODEL_FACTS
from wscrl.io.screens.screen import Screen
from wscrl.io.store.provenance import library_versions
from wscrl.io.store.records import checksum, seal_of
from wscrl.methods.base import EnvironmentSizes, SeriesSizes, Sizes, build_method, weights_of
from wscrl.migrations.models import is_sealed, upgrade_facts

FORMAT_VERSION = 3
FACTS = MODEL_FACTS
WEIGHTS = "weights.safetensors"
PLAIN_FIELDS = (
    "kind",
    "method",
    "solver",
    "names",
    "variables",
    "max_pixel_value",
    "samples",
    "seed",
    "losses",
)
SIZES = {"pairs": Sizes, "environments": EnvironmentSizes, "series": SeriesSizes}
SCREEN: TypeAdapter[Screen | None] = TypeAdapter(Screen | None)
DYNAMICS: TypeAdapter[Dynamics | None] = TypeAdapter(Dynamics | None)
LOADINGS = "drives"  # Their name among the tensors,
ERRORS = "errors_"  # and how those of the error model start.


def to_files(fitted: Fitted) -> dict[str, bytes]:
    """By name. The same model gives the same bytes."""
    features = fitted.features
    weights = weights_of(_modules(fitted))
    facts = {
        "format_version": FORMAT_VERSION,
        "libraries": library_versions(),
        **{name: getattr(fitted, name) for name in PLAIN_FIELDS},
        "latents": len(fitted.variables),
        "confidence": fitted.confidence,
        "settings": fitted.spec.model_dump(mode="json"),
        "sizes": asdict(fitted.sizes),
        "shape": features.shape,
        "objects": [features.count, features.width] if isinstance(features, Objects) else None,
        "hides_depth": isinstance(features, Features) and features.hides_depth,
        "screen": fitted.screen and asdict(fitted.screen),
        "scales": [*map(asdict, fitted.scales)],
        "dynamics": fitted.dynamics and asdict(fitted.dynamics),
        "roles": fitted.roles,
        "checks": [*map(asdict, fitted.checks)],
        "diagnostics": asdict(fitted.diagnostics),
        "weights": checksum(weights),
    }
    text = json.dumps(facts | {"seal": seal_of(facts)}, indent=1) + "\n"
    return {WEIGHTS: weights, FACTS: text.encode()}


def from_files(files: Mapping[str, bytes], folder: Path = Path()) -> Fitted:
    """Of any format so far. `folder` is where messages say that they lie."""
    try:
        facts = json.loads(files[FACTS])
        if (version := facts["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, but this release of wscrl reads up to "
                f"{FORMAT_VERSION}. Upgrade wscrl."
            )
        if is_sealed(facts) and facts["seal"] != seal_of(facts):
            raise InputError(
                f"{folder / FACTS} is damaged or was edited. Restore it, or fit again. To name the "
                "variables, use `wscrl rename`."
            )
        if checksum(files[WEIGHTS]) != facts["weights"]:
            raise InputError(f"{folder / WEIGHTS} is damaged or another model's. Fit it again.")
        return _rebuild(upgrade_facts(facts), load(files[WEIGHTS]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{folder / FACTS} is damaged or does not fit: {error!r}") from None


def _rebuild(facts: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Fitted:
    solver = facts["solver"]
    check_method(solver, facts["kind"])
    shape = tuple(facts["shape"])
    objects, hides_depth = facts["objects"], facts.get("hides_depth", False)
    features = Objects(shape, *objects) if objects else Features(shape, is_screen=hides_depth)
    spec = METHODS[solver].spec.model_validate(facts["settings"])
    stored_sizes = {"features": features.width, "variables": facts["latents"], **facts["sizes"]}
    sizes = TypeAdapter(SIZES[facts["kind"]]).validate_python(stored_sizes)
    errors = {
        name.removeprefix(ERRORS): tensor.numpy()
        for name, tensor in tensors.items()
        if name.startswith(ERRORS)
    }
    fitted = Fitted(
        **{name: facts[name] for name in PLAIN_FIELDS},
        spec=spec,
        sizes=sizes,
        confidence=facts["confidence"] and Confidence(*facts["confidence"]),
        checks=[Check(**check) for check in facts["checks"]],
        diagnostics=Diagnostics(**facts["diagnostics"]),
        features=features,
        model=build_method(solver, spec, sizes, seed=0),
        scm=LatentScm(sizes.variables),
        stability=tensors["stability"].numpy(),
        loadings=tensors[LOADINGS].numpy(),
        scales=[Scale(**scale) for scale in facts.get("scales") or [{}] * sizes.variables],
        dynamics=DYNAMICS.validate_python(facts.get("dynamics")),
        errors=ErrorModel(**errors) if errors else None,
        roles=facts.get("roles", {}),
        screen=SCREEN.validate_python(facts.get("screen")),
    )
    _modules(fitted).requires_grad_(False).load_state_dict(tensors)
    return fitted


def _modules(fitted: Fitted) -> nn.Module:
    parts = nn.ModuleDict({"features": fitted.features, "model": fitted.model, "scm": fitted.scm})
    arrays = {"stability": fitted.stability, LOADINGS: fitted.loadings}
    if fitted.errors:
        arrays |= {ERRORS + name: values for name, values in vars(fitted.errors).items()}
    for name, values in arrays.items():
        parts.register_buffer(name, torch.from_numpy(values).contiguous())
    return parts
