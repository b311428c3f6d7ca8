"""The settings with which a user's data are fitted. No preset of the workflow changes them.

The paper's methods were tuned for a CPU, on the toy data for features and on Causal3DIdent for
images. The graph finders were tuned on Causal3DIdent and the scaling experiment.
"""

from typing import Any

from wscrl.config.evaluation import DcdiSpec, EncoSpec
from wscrl.config.methods import (
    METHODS,
    ElcmSpec,
    IlcmSpec,
    MethodSpec,
    NextStepSpec,
    PlusSpec,
    VaeSpec,
)
from wscrl.errors import InputError

RESTARTS = 3  # Of closed forms and of ILCM-plus, whose three starts differ.
MOST_EMBEDDED = 6  # Isomap needs exponentially more points for each dimension.
MOST_SEARCHED = 3  # ELCM tries every DAG, and four variables have 543, or 31 without labels.
FEW_PAIRS = 20_000  # With fewer, ILCM-plus's usual network would learn the noise.
LONG_LOG = 60_000  # Rows, with which a wider network no longer learns them by heart.
MANY_LATENTS = 8  # With more, it is twice as wide.
VAE_STEPS = 4000  # Of all the paper's methods, on any data.

ENCO = EncoSpec(
    pretraining_epochs=5,
    settling_epochs=5,
    most_epochs=60,
    model_steps=80,
    graph_steps=20,
    graph_batch_size=64,
    graphs=20,
    hidden=(64,),
    model_learning_rate=0.005,
    edge_learning_rate=0.08,
    orientation_learning_rate=0.1,
)
ENCO_ON_CODES = ENCO.model_copy(update={"epochs": 20})
DCDI = DcdiSpec(rounds=20, steps=150, learning_rate=0.01)

_SHARED: dict[str, Any] = {
    "activation": "silu",
    "linear_skip": True,
    "learn_decoder_std": False,
    "min_decoder_std": 0.001,
    "likeliest_targets": 2,
    "straight_through": False,
}
# Each method, and each plug-in, takes those of these that it has.
ON_FEATURES = IlcmSpec(
    **_SHARED,
    steps=16_000,
    batch_size=192,
    learning_rate=0.012,
    warm_up_steps=200,
    whiten=True,
    phase_lengths=(4, 29, 34, 33),
    hidden=(32, 32, 32),
    decoder_std=0.035,
    solution_hidden=(4,),
)
ON_IMAGES = IlcmSpec(
    **_SHARED,
    steps=4000,
    batch_size=256,
    learning_rate=0.015,
    phase_lengths=(4, 26, 35, 35),
    hidden=(48, 48, 48),
    decoder_std=0.04,
    gamma=1,
    solution_hidden=(32, 32),
    solution_features=8,
)
PER_METHOD_ON_IMAGES: dict[str, dict[str, Any]] = {
    "beta-vae": {
        "batch_size": 128,
        "learning_rate": 0.012,
        "phase_lengths": (3, 10, 86, 1),
        "hidden": (64, 64),
        "linear_skip": False,
        "decoder_std": 0.4,
    },
    "elcm": {
        "batch_size": 128,
        "phase_lengths": (5, 40, 55, 0.01),
        "hidden": (32, 32),
        "linear_skip": False,
        "decoder_std": 0.15,
        "mechanism_hidden": (32, 32),
        "edge_penalty": 0.5,
    },
    "elcm-plus": {
        "learning_rate": 0.01,
        "phase_lengths": (3, 40, 12, 45),
        "decoder_std": 0.15,
        "mechanism_hidden": (16, 16),
        "thickness": (1, 0.025),
        "edge_penalty": 0.005,
    },
}


def specs_for_pairs(
    method: str, latents: int, pairs: int, is_image: bool, restarts: int | None
) -> list[MethodSpec]:
    """One per restart. The paper's methods run once unless more are asked for, as in the paper."""
    entry = METHODS[method]
    if entry.spec is PlusSpec:
        return [_plus_spec(latents, pairs, is_image, i) for i in range(restarts or RESTARTS)]
    shared = ON_IMAGES if is_image else ON_FEATURES
    settings = shared.model_dump(include=entry.spec.taken_from_training()) | entry.changes
    if is_image:
        settings |= PER_METHOD_ON_IMAGES.get(method, {})
    if issubclass(entry.spec, VaeSpec):
        settings |= {"steps": VAE_STEPS, "isomap_start": is_image and latents <= MOST_EMBEDDED}
    if issubclass(entry.spec, ElcmSpec) and latents > MOST_SEARCHED:
        if settings.get("solved_encoder"):
            raise InputError(
                f"{method} tries every graph, and takes up to {MOST_SEARCHED} latents, not "
                f"{latents}. Use auto or ilcm-plus."
            )
        settings["search"] = "permutation"
    return [entry.spec.model_validate(settings)] * (restarts or 1)


def spec_for_series(method: str, rows: int) -> MethodSpec:
    if method == "next-step" and rows > LONG_LOG:
        return NextStepSpec(steps=8000, hidden=(128, 128))
    return METHODS[method].spec()


def _plus_spec(latents: int, pairs: int, is_image: bool, restart: int) -> PlusSpec:
    settings: dict[str, Any] = {"steps": min(12_000, max(2000, pairs // 10, 150 * latents))}
    if latents > MANY_LATENTS:
        settings["width"] = 128
    elif pairs < FEW_PAIRS and not is_image:
        settings |= {"width": 32, "blocks": 2, "learning_rate": 0.01}
    isomap_start = latents <= MOST_EMBEDDED and (is_image, False, True)[restart % 3]
    return PlusSpec(**settings, isomap_start=isomap_start, whiten=not (isomap_start and is_image))
