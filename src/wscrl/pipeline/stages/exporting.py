"""A generated dataset as plain arrays."""

from pathlib import Path

import numpy as np

from wscrl.config.tasks import stored_spec
from wscrl.data.kinds import map_rows
from wscrl.errors import InputError
from wscrl.io.array_files import check_size
from wscrl.io.store.layout import images_path
from wscrl.io.store.records import read_record
from wscrl.io.store.shards import Arrays, read_observations
from wscrl.io.store.truth import read_truth
from wscrl.nn.conv import as_pixels
from wscrl.pipeline.stages.models import images_of


def exported(folder: Path, most: int | None) -> Arrays:
    """The first `most` pairs of each split, one split after another.

    An array that not all splits have gets its split's name in front, as in `test_z`.
    """
    if not (folder / "manifest.json").is_file():
        raise InputError(f"{folder} is no dataset. Name one like results/quick/data/toy.")
    manifest = read_record(folder / "manifest.json")
    root = folder.resolve().parents[1]
    parts = {
        split: {
            key: array[:most]
            for key, array in (
                read_observations(manifest, split) | read_truth(manifest, split)
            ).items()
        }
        for split in manifest.content["splits"]
    }
    sizes = [len(part["x"]) for part in parts.values()]
    if stored_spec(manifest.job["dataset"]).rendered:
        if not (path := root / images_path(folder.resolve().name)).is_file():
            raise InputError(f"{path} is missing: the images have not been rendered.")
        record = read_record(path)
        check_size("Each half", sum(sizes) * 3 * record.content["resolution"] ** 2)
        for split, halves in images_of(manifest, record).items():
            for key, images in zip(("x", "x_after"), halves, strict=True):
                parts[split][key] = map_rows(as_pixels, images[:most]).numpy()
    shared = [key for key in parts["train"] if all(key in part for part in parts.values())]
    arrays = {key: np.concatenate([part.pop(key) for part in parts.values()]) for key in shared}
    arrays |= {f"{split}_{key}": part[key] for split, part in parts.items() for key in part}
    facts = {key: manifest.content[key] for key in ("adjacency", "variables")} | {"splits": sizes}
    return arrays | {key: np.array(value) for key, value in facts.items() if value is not None}
