"""Users' images of any common kind, as small 8-bit RGB arrays."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

from wscrl.arrays import Pixels
from wscrl.errors import InputError

MAX_SIDE = 64  # Larger images are averaged down to this.
DEEPEST = 65535  # White, at 16 bits.
# Rounding can leave floats a little outside their range.
OVERSHOOT = 1.1
BRIGHTEST = 5  # The pixel of this rank is no longer a hot one.
FEW_LEVELS = 32  # Images that stay below it have lost three of their eight bits.
# Floats that peak below this more likely overshoot 1 than make a dark image of 0 to 255.
LEAST_BYTE_PEAK = 16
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
    file: Path | IO[bytes], name: object, max_pixel_value: int | None = None
) -> tuple[Pixels, str]:
    """The pixels, and the size that they had, such as "640 × 480"."""
    with _opened(file, name) as opened:
        if isinstance(file, Path) and _is_deep_colour(opened):
            image = _eight_bit(_deep_values(file, opened), max_pixel_value or DEEPEST)
        else:
            image = ImageOps.exif_transpose(opened)
        return _small_rgb(image, max_pixel_value), f"{image.width} × {image.height}"


def survey(files: Iterable[Path], known: int | None = None) -> tuple[int | None, list[str]]:
    """One white for all images of more than 8 bits, so that a dark one stays dark; and warnings."""
    maxima, peaks = [], {}
    for file in files:
        with _opened(file, file) as image:
            if image.mode[0] in "IF" or _is_deep_colour(image):
                values = _deep_values(file, image)
                colours = values[..., :3] if values.ndim == 3 else values
                # A model that knows no depth saw such colours by their upper 8 bits.
                is_unscaled = known == 255 and values.ndim == 3
                maxima.append(
                    DEEPEST if is_unscaled else max_pixel_value_of([colours[None]], file, known)
                )
                peaks[file] = colours.max()
            # A camera's JPEG can hold its preview as a second frame.
            if getattr(image, "is_animated", False) and image.format != "MPO":
                raise InputError(f"{file} is a stack of images. Save the page that matters alone.")
    max_pixel_value = max(maxima, default=None)
    warnings = []
    if max_pixel_value and (
        hot := [file for file, peak in peaks.items() if peak > max_pixel_value * OVERSHOOT]
    ):
        warnings.append(hot_pixel_warning(f"{len(hot)} images, such as {hot[0]},", max_pixel_value))
    return max_pixel_value, warnings


def hot_pixel_warning(subject: str, max_pixel_value: int) -> str:
    return (
        f"{subject} have lone pixels far brighter than all others. "
        f"Those are cut off at {max_pixel_value}."
    )


def dark_warnings(images: Pixels) -> list[str]:
    """Whatever made them so, images that use few levels have lost most of their detail."""
    brightness = np.sort(images[:200].max(axis=3).reshape(len(images[:200]), -1), axis=1)
    if (top := np.quantile(brightness[:, -BRIGHTEST:][:, 0], 0.9)) >= FEW_LEVELS:
        return []
    return [
        f"The images use only about {top + 1:.0f} of 256 levels. If they hold more, clip their "
        "brightest pixels or save them as 16-bit PNG."
    ]


def max_pixel_value_of(
    arrays: Sequence[NDArray[Any]], name: object, known: int | None = None
) -> int:
    """The value that stands for white. Whole numbers of a wide type may hold 8 to 16 bits.

    Args:
        arrays: Each of the shape (images, height, width, ...).
        known: That of a model's training images. Their depth holds for further deep ones.
    """
    low = min(float(a.min()) for a in arrays)
    high = max(float(a.max()) for a in arrays)
    whole = arrays[0].dtype.kind in "iu"
    tops = (255, 1023, 4095, 16383, DEEPEST) if whole else (1, 255)
    if whole and arrays[0].itemsize > 1:
        # A hot pixel is brighter than its neighbour, and must not darken all the rest.
        pairs = (np.minimum(f[:, 1:], f[:, :-1]).max(initial=0) for a in arrays for f in a)
        high = shared if (shared := float(max(pairs))) > low else high
        if known and known > 255:
            if high > known:
                raise InputError(
                    f"{name} has pixels up to {high:g}, but the model's images end at {known}."
                )
            return known
    margin = 1 if whole else OVERSHOOT
    top = next((top for top in tops if high <= top * margin), 0)
    if not top or low < -0.1 * top or (top > 1 and not whole and high < LEAST_BYTE_PEAK):
        raise InputError(
            f"{name} has pixels from {low:g} to {high:g}. Give 0 to 255, or floats from 0 to 1."
        )
    return top


def as_images(array: NDArray[Any], max_pixel_value: int) -> Pixels:
    """From (images, height, width), or the same with 1, 3 or 4 channels last."""
    if array.dtype == np.uint8 and array.shape[3:] == (3,) and max(array.shape[1:]) <= MAX_SIDE:
        return array
    return np.stack([_small_rgb(_eight_bit(frame, max_pixel_value)) for frame in array])


@contextmanager
def _opened(file: Path | IO[bytes], name: object) -> Iterator[ImageFile]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, RuntimeError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} is not a readable image: {error}") from None


def _is_deep_colour(image: ImageFile) -> bool:
    """Pillow keeps only the upper 8 bits of these."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImageFile):
        return max(image.tag_v2.get(BITSPERSAMPLE, (8,))) > 8
    return image.format == "PNG" and ";16" in str(image.tile)


def _deep_values(file: Path, image: ImageFile) -> NDArray[Any]:
    if image.mode[0] in "IF":
        return np.asarray(image)
    import imagecodecs

    decode = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode
    values = decode(file.read_bytes())
    values = values if values.shape[-1] <= 4 else np.moveaxis(values, 0, -1)
    return values[..., [0, 0, 0, 1]] if values.shape[-1] == 2 else values


def _eight_bit(frame: NDArray[Any], max_pixel_value: int) -> Image.Image:
    levels = np.rint(frame * (255 / max_pixel_value)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(levels[..., 0] if levels.shape[2:] == (1,) else levels)


def _small_rgb(image: Image.Image, max_pixel_value: int | None = None) -> Pixels:
    if image.mode[0] in "IF":  # Pillow would clip these instead of scaling them.
        values = np.asarray(image)
        image = _eight_bit(
            values, max_pixel_value or max_pixel_value_of([values[None]], "An image")
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BOX)
    return np.asarray(image)
