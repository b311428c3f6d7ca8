"""From the records of a rendered dataset to its images."""

import torch
from pydantic import TypeAdapter
from safetensors.torch import load
from torch import Tensor
from torch.nn import functional

from wscrl.config.scenes import SceneSpec, SpotlightSpec
from wscrl.data.frames import StoredFrames
from wscrl.data.kinds import Images
from wscrl.io.store.records import Record
from wscrl.io.store.shards import read_observations


def compose(scene: SceneSpec, basis: Tensor, controls: Tensor) -> Tensor:
    """Frames (batch, features) at the controls (batch, controls)."""
    if scene.kind == "spotlight":
        return compose_spotlight(scene, basis, controls)
    return compose_circuit(basis, controls)


def compose_spotlight(scene: SpotlightSpec, basis: Tensor, controls: Tensor) -> Tensor:
    """Causal3DIdent's frames (batch, features), from layers (positions, 4, height, width, 1)."""
    albedo = hue_to_rgb(scene.circle_share * controls[:, 1], 1.0)
    colour = hue_to_rgb(scene.circle_share * controls[:, 2], scene.spotlight_saturation)
    weights = torch.stack([torch.ones_like(albedo), albedo, colour, colour * albedo], dim=1)
    light = (interpolate(basis, controls[:, 0]).mT @ weights).flatten(1).clamp_(1e-9, 1)
    # The sRGB curve. A logarithm and an exponential are quicker than a power.
    curve = light.log().div_(2.4).exp_().mul_(1.055).sub_(0.055)
    return quantise(torch.minimum(curve.clamp_(min=12.92 * 0.0031308), light.mul_(12.92)))


def compose_circuit(basis: Tensor, controls: Tensor) -> Tensor:
    """CausalCircuit's frames (batch, features), from layers (positions, 4, height, width, 3)."""
    weights = functional.pad(controls[:, 1:], (1, 0), value=1.0)
    return quantise((weights[:, None] @ interpolate(basis, controls[:, 0]))[:, 0].clamp_(0, 1))


def interpolate(basis: Tensor, position: Tensor) -> Tensor:
    """The layers (batch, layers, values) between the two nearest positions."""
    place = position * (len(basis) - 1)
    below = place.floor().clamp(0, len(basis) - 2)
    neighbours = torch.stack([below, below + 1], dim=1)
    shares = 1 - (place[:, None] - neighbours).abs()
    blended = functional.embedding_bag(
        neighbours.long(), basis.flatten(1), per_sample_weights=shares, mode="sum"
    )
    return blended.view(len(position), basis.shape[1], -1)


def hue_to_rgb(hue: Tensor, saturation: float) -> Tensor:
    """HSV(hue, saturation, 1) as (batch, 3)."""
    sector = (6 * hue[:, None] + torch.arange(5, 0, -2, device=hue.device)) % 6
    return 1 - saturation * torch.minimum(sector, 4 - sector).clamp(0, 1)


def quantise(pixels: Tensor) -> Tensor:
    """Round to 8 bits, as a stored frame would be."""
    return pixels.mul_(255).round_().div_(255)


ImagePairs = tuple[Images, Images]


def read_images(
    manifest: Record, shards: list[Record], device: torch.device, threads: int = 1
) -> dict[str, ImagePairs]:
    """Every split's images. The scene's controls stay inside them."""
    scene: SceneSpec = TypeAdapter(SceneSpec).validate_python(shards[0].job["scene"])
    parts: dict[str, list[Record]] = {}
    for shard in sorted(shards, key=lambda shard: shard.job["start"]):
        parts.setdefault(shard.job["part"], []).append(shard)
    if "basis" not in parts:
        return {split: _stored(parts[split], scene.resolution, device, threads) for split in parts}

    layers = (load(shard.read(shard.content["shard"]))["layers"] for shard in parts["basis"])
    basis = torch.cat([*layers]).to(device).float()

    def composed(controls: Tensor) -> Images:
        rows = torch.arange(len(controls), device=device)
        return Images(lambda rows: compose(scene, basis, controls[rows]), rows, scene.resolution)

    images = {}
    for split in manifest.content["splits"]:
        arrays = read_observations(manifest, split)
        before, after = (torch.from_numpy(arrays[key]).to(device) for key in ("x", "x_after"))
        images[split] = composed(before), composed(after)
    return images


def _stored(
    shards: list[Record], resolution: int, device: torch.device, threads: int
) -> ImagePairs:
    frames = StoredFrames(shards, device, threads)
    rows = torch.arange(len(frames.places), device=device)
    return (
        Images(frames.load, rows[::2], resolution, frames.prefetch),
        Images(frames.load, rows[1::2], resolution, frames.prefetch),
    )
