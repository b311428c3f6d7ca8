"""Users' images of any common kind, as small 8-bit RGB arrays."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wscrl.arrays import Pixels
from wscrl.errors import InputError

MAX_SIDE = 64
# Floats that peak below this more likely overshoot 1 than make a dark image of 0 to 255.
DARKEST_WHITE = 16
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


def read_image(
    file: Path | IO[bytes], name: object, white: int | None = None
) -> tuple[Pixels, str]:
    """The pixels, and the size that they had, such as "640 × 480"."""
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
            return _small_rgb(image, white), f"{image.width} × {image.height}"
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} is not a readable image: {error}") from None


def white_of_files(files: Iterable[Path], known: int | None = None) -> int | None:
    """One value of white for all images of more than 8 bits, so that a dark one stays dark."""
    whites = []
    for file in files:
        with suppress(OSError, Image.DecompressionBombError), Image.open(file) as image:
            if image.mode[0] in "IF":
                whites.append(white_of([np.asarray(image)], file, known))
    return max(whites, default=None)


def white_of(arrays: Sequence[NDArray[Any]], name: object, known: int | None = None) -> int:
    """The value that stands for white. Whole numbers of a wide type may hold 8, 12 or 16 bits.

    Args:
        known: That of a model's training images. Their depth holds for further deep ones.
    """
    low, high = min(float(a.min()) for a in arrays), max(float(a.max()) for a in arrays)
    whole = arrays[0].dtype.kind in "iu"
    tops = (255, 4095, 65535) if whole else (1, 255)
    if whole and arrays[0].itemsize > 1 and known and known > 255:
        if high > known:
            raise InputError(
                f"{name} has pixels up to {high:g}, but the model's images end at {known}."
            )
        return known
    # Rounding can leave floats a little outside their range.
    top = next((top for top in tops if high <= top * (1 if whole else 1.1)), 0)
    if not top or low < -0.1 * top or (top > 1 and not whole and high < DARKEST_WHITE):
        raise InputError(
            f"{name} has pixels from {low:g} to {high:g}. Give 0 to 255, or floats from 0 to 1."
        )
    return top


def as_images(array: NDArray[Any], white: int) -> Pixels:
    """From (images, height, width), or the same with 1, 3 or 4 channels last."""
    if array.dtype == np.uint8 and array.shape[3:] == (3,) and max(array.shape[1:]) <= MAX_SIDE:
        return array
    factor = 255 / white
    grey = array.shape[3:] in ((), (1,))
    frames = (np.rint(frame * factor).clip(0, 255).astype(np.uint8) for frame in array)
    images = (Image.fromarray(f.reshape(f.shape[:2]) if grey else f) for f in frames)
    return np.stack([_small_rgb(image) for image in images])


def _small_rgb(image: Image.Image, white: int | None = None) -> Pixels:
    if image.mode[0] in "IF":  # Pillow would clip these instead of scaling them.
        values = np.asarray(image)
        factor = 255 / (white or white_of([values], "An image"))
        image = Image.fromarray(np.rint(values * factor).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BOX)
    return np.asarray(image)
