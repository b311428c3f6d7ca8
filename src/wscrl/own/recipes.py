"""The settings that each restart tries."""

from functools import cache
from typing import Any

from wscrl.checkout import PRESETS
from wscrl.errors import InputError
from wscrl.plan.config import load_config
from wscrl.specs.config import Config
from wscrl.specs.methods import METHODS, ElcmSpec, MethodSpec, PlusSpec, VaeSpec

# Isomap needs exponentially more points for each dimension.
MOST_EMBEDDED = 6
# ELCM tries every DAG, and four variables have 543, or 31 without labels.
MOST_SEARCHED = 3
DEFAULT_RESTARTS, FEW_PAIRS = 3, 20_000


@cache
def laptop_config() -> Config:
    """The paper's methods and ENCO take their settings from it."""
    return load_config(PRESETS, {"preset": "laptop"})


def recipes(
    method: str, latents: int, pairs: int, is_image: bool, restarts: int | None
) -> list[MethodSpec]:
    """One per restart. The paper's methods run once unless more are asked for, as in the paper."""
    if METHODS[method].spec is PlusSpec:
        embeds = latents <= MOST_EMBEDDED
        starts = [is_image and embeds, False, embeds]
        shared: dict[str, Any] = {"steps": min(12_000, max(2000, pairs // 10, 150 * latents))}
        if latents > 8:
            shared["width"] = 128
        elif pairs < FEW_PAIRS and not is_image:  # A larger network would learn the noise.
            shared |= {"width": 32, "blocks": 2, "learning_rate": 0.01}
        return [
            PlusSpec(**shared, isomap_start=embedded, whiten=not embedded)
            for number in range(restarts or DEFAULT_RESTARTS)
            for embedded in [starts[number % len(starts)]]
        ]
    config = laptop_config()
    spec = (config.causal3dident if is_image else config.toy).method_spec(method)
    if isinstance(spec, VaeSpec):
        embeds = is_image and latents <= MOST_EMBEDDED
        start = {"isomap_start": embeds, "straighten_start": False, "reads": "codes"}
        spec = spec.model_copy(update={"steps": 4000, **start})
    if isinstance(spec, ElcmSpec) and latents > MOST_SEARCHED:
        if spec.solved_encoder:
            raise InputError(
                f"{method} tries every graph, and takes up to {MOST_SEARCHED} latents, not "
                f"{latents}. Use ilcm-plus."
            )
        spec = spec.model_copy(update={"search": "permutation"})
    return [spec] * (restarts or 1)
