"""The official CausalCircuit files, as one plain .npz of pairs."""

from io import BytesIO
from pathlib import Path

import numpy as np

from wscrl.errors import InputError
from wscrl.io.array_files import read_npz
from wscrl.io.pictures import read_image
from wscrl.io.store.shards import Arrays
from wscrl.progress import logger

VARIABLES = ["red", "green", "blue", "arm"]
EDGES = [(3, 0), (3, 1), (3, 2), (1, 0), (2, 0)]
KEYS = ("imgs", "original_latents", "intervention_masks")
PIECES = 10
# Whole files of 512 × 512 JPEGs.
MAX_GIGABYTES = 32


def read_official(folder: Path) -> Arrays:
    """From train.npz or train-0.npz, train-1.npz, …, with val.npz and test.npz."""
    pieces = [folder / f"train-{i}.npz" for i in range(len(list(folder.glob("train-*.npz"))))]
    train = [folder / "train.npz"] if (folder / "train.npz").exists() or not pieces else pieces
    splits = [train, [folder / "val.npz"], [folder / "test.npz"]]
    for path in (path for paths in splits for path in paths):
        if not path.is_file():
            raise InputError(f"{path} is missing.")
    if train is pieces and len(pieces) != PIECES:
        logger.warning(f"Warning: {folder} has {len(pieces)} of the {PIECES} training files.")
    parts = [[_read(path) for path in paths] for paths in splits]
    every = [part for split in parts for part in split]
    adjacency = np.zeros((4, 4), dtype=bool)
    adjacency[tuple(zip(*EDGES, strict=True))] = True
    return {key: np.concatenate([part[key] for part in every]) for key in every[0]} | {
        "adjacency": adjacency,
        "variables": np.array(VARIABLES),
        "splits": np.array([sum(len(part["x"]) for part in split) for split in parts]),
    }


def _read(path: Path) -> Arrays:
    logger.info(f"reading {path}")
    arrays = read_npz(path, KEYS, gigabytes=MAX_GIGABYTES)
    files, z, masks = (arrays[key] for key in KEYS)
    for key, shape in zip(KEYS, ((2,), (2, 4), (4,)), strict=True):
        if arrays[key].shape != (len(files), *shape) or not len(files):
            wanted = (len(files), *shape)
            raise InputError(f"{path}: {key} has the shape {arrays[key].shape}, not {wanted}.")
    if (several := (masks != 0).sum(axis=1) > 1).any():
        raise InputError(f"{path}: pair {several.argmax() + 1} has more than one target.")
    x, x_after = (
        np.stack([read_image(BytesIO(f), f"{path}, pair {i}")[0] for i, f in enumerate(half, 1)])
        for half in files.T
    )
    target = (masks != 0) @ np.arange(1, 5)
    return {"x": x, "x_after": x_after, "z": z[:, 0], "z_after": z[:, 1], "target": target}
