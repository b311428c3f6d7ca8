"""Users' images of any common kind, as small 8-bit RGB arrays."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wscrl.arrays import Pixels
from wscrl.errors import InputError

MAX_SIDE = 64
SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


def image_files(folder: Path) -> dict[str, Path]:
    """By name without the suffix, in lower case. Hidden and other files are skipped."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        is_image = path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
        if is_image and (twin := files.setdefault(path.stem.casefold(), path)) != path:
            raise InputError(f"{twin} and {path} have the same name. Keep one.")
    if not files:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))}).")
    return files


def read_image(file: Path | IO[bytes], name: object, side: int = MAX_SIDE) -> tuple[Pixels, str]:
    """The pixels, and the size that they had, such as "640 × 480"."""
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
            return _small_rgb(image, side), f"{image.width} × {image.height}"
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} is not a readable image: {error}") from None


def as_images(array: NDArray[Any], name: str) -> Pixels:
    """From (images, height, width), or the same with 1, 3 or 4 channels last."""
    if array.ndim == 4 and array.shape[3] not in (1, 3, 4):
        raise InputError(
            f"{name} has the shape {array.shape}, but images must be (pairs, height, width, 3)."
        )
    if array.dtype == np.uint8 and array.shape[3:] == (3,) and max(array.shape[1:]) <= MAX_SIDE:
        return array
    low, high = array.min(), array.max()
    if not 0 <= low <= high <= 255 and array.dtype != np.uint16:
        raise InputError(
            f"{name} has pixels from {low} to {high}. Give 0 to 255, or floats from 0 to 1."
        )
    factor = 1 / 257 if array.dtype == np.uint16 else 255 if high <= 1 else 1
    grey = array.shape[3:] in ((), (1,))
    frames = (np.rint(frame * float(factor)).astype(np.uint8) for frame in array)
    images = (Image.fromarray(f.reshape(f.shape[:2]) if grey else f) for f in frames)
    return np.stack([_small_rgb(image, MAX_SIDE) for image in images])


def _small_rgb(image: Image.Image, side: int) -> Pixels:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits instead of scaling them.
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.thumbnail((side, side), Image.Resampling.BOX)
    return np.asarray(image)
