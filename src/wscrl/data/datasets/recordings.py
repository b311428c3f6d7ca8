"""Readers of the sources in which graphs are planted. Each holds out about a third for scoring."""

from collections.abc import Callable
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from scipy.io import loadmat, wavfile
from scipy.signal import spectrogram

from wscrl.arrays import Floats, Pixels
from wscrl.config.real import RIG_SENSORS, Copy
from wscrl.data.datasets.planting import Recording
from wscrl.errors import InputError
from wscrl.io.store.records import checksum

# By their bare names.
Files = dict[str, bytes]

RIG_WINDOWS = 6
# Six proteins lack 75 of the 1,080 rows or more, and the rest at most 18.
MOST_MISSING = 0.05
FACE_SIZE = 32, 36
# Bins in degrees, such that some light stands in every combination.
AZIMUTHS = [-65, -17, 17, 65]
ELEVATIONS = [-15, 17]
# COIL-20's duck and cat, which do not look alike from opposite sides.
OBJECTS = 1, 4
# Half a turn in steps of 5°, so that the angle does not come round again.
POSES = 36
# Each vowel's openness and backness, by its place in the chart of American English.
VOWELS = {
    "iy": (0, 0),
    "ih": (1, 0),
    "eh": (2, 0),
    "ae": (3, 0),
    "uw": (0, 1),
    "oo": (1, 1),
    "aw": (2, 1),
    "ah": (3, 1),
}
VOICES = {"m": 0, "w": 1, "b": 2, "g": 2}
# "Three", "seven" and "five", by how open their stressed vowel is.
WORDS = {"3": 0, "7": 1, "5": 2}
# American and German. The other two speakers each have an accent of their own.
ACCENTS = {"jackson": 0, "theo": 0, "lucas": 1, "yweweler": 1}


def checked_files(copy: Copy, folder: str) -> Files:
    """Of two files with one name, the first by its path."""
    paths = sorted(path for pattern in copy.patterns for path in Path(folder).rglob(pattern))
    first = {path.name: path for path in reversed(paths)}
    files = {name: first[name].read_bytes() for name in sorted(first)}
    if listing_checksum(files) != copy.checksum:
        raise InputError(
            f"real.folder: the {len(files)} files like {copy.patterns[0]} in "
            f"{Path(folder).resolve()} are not those of {copy.address}. Clone it again, with "
            "git's core.autocrlf off."
        )
    return files


def listing_checksum(files: Files) -> str:
    return checksum("".join(f"{checksum(files[name])}  {name}\n" for name in files).encode())


def hydraulic(files: Files) -> Recording:
    """Settled cycles. Each setting was run once, so the last cycles of its run are held out."""
    names = ["cooler", "valve", "pump", "accumulator"]
    profile = np.loadtxt(BytesIO(files["profile.txt"]))
    is_settled = profile[:, -1] == 0
    seconds = [np.loadtxt(BytesIO(files[Path(name).name]))[is_settled] for name in RIG_SENSORS]
    x = np.hstack([each.reshape(len(each), RIG_WINDOWS, -1).mean(axis=2) for each in seconds])
    settings = profile[is_settled, :-1]
    runs = pd.DataFrame(settings).groupby([*range(len(names))])
    is_late = runs.cumcount(ascending=False) < runs.transform("size") // 3
    return Recording(x, names, settings, settings, runs.ngroup().to_numpy(), is_late.to_numpy())


def mice(files: Files) -> Recording:
    """Proteins in 15 replicates a mouse. Every third mouse of each class is held out."""
    names = ["Genotype", "Treatment", "Behavior"]
    (content,) = files.values()
    table = pd.read_excel(BytesIO(content), engine="calamine")
    table = table.loc[:, table.isna().mean() < MOST_MISSING].dropna()
    settings = np.stack([pd.factorize(table[name], sort=True)[0] for name in names], axis=1)
    mouse = table["MouseID"].str.split("_").str[0]
    return _by_subject(table.filter(regex="_N$").to_numpy(), names, settings, mouse, table["class"])


def faces(files: Files) -> Recording:
    """The angles of one light. The face lasts within a pair, and every third is held out."""
    pictures = (Image.open(BytesIO(content)) for content in files.values())
    x = np.stack([np.asarray(picture.resize(FACE_SIZE)) for picture in pictures])
    # The names are like yaleB01_P00A+035E-20.pgm.
    person = np.array([int(name[5:7]) for name in files])
    angles = np.array([(name[12:16], name[17:20]) for name in files], float)
    levels = np.stack([*map(np.digitize, angles.T, (AZIMUTHS, ELEVATIONS))], axis=1)
    names = ["azimuth", "elevation"]
    return Recording(_rgb(x), names, angles, levels, person, person % 3 == 0, group_lasts=True)


def objects(files: Files) -> Recording:
    """Two photographs side by side. A level is three poses, of which the middle is held out."""
    (content,) = files.values()
    arrays = loadmat(BytesIO(content))
    pictures = (255 * arrays["X"]).round().astype(np.uint8).reshape(-1, 32, 32).swapaxes(1, 2)
    left, right = (pictures[arrays["Y"].ravel() == number] for number in OBJECTS)
    poses = np.array([*product(range(POSES), repeat=2)])
    is_middle = poses % 3 == 1
    poses = poses[
        is_middle[:, 0] == is_middle[:, 1]
    ]  # No photograph is on both sides of the split.
    x = _rgb(np.concatenate([left[poses[:, 0]], right[poses[:, 1]]], axis=2))
    group = np.arange(len(x))  # Any wider group would tell a fit the angles.
    return Recording(x, ["left", "right"], 5.0 * poses, poses // 3, group, poses[:, 0] % 3 == 1)


def vowels(files: Files) -> Recording:
    """Duration, pitch and formants. Every third man, woman and child is held out."""
    (content,) = files.values()
    table = pd.read_csv(BytesIO(content), encoding="utf-8-sig")
    # F4 is missing in a seventh of the rows, and the last columns are times within the recording.
    measures = table.loc[:, "dur":"F3-3"].columns.drop("F4")
    table = table[table["vid"].isin(VOWELS)].dropna(subset=measures)
    voice = table["gid"].map(VOICES)
    settings = np.column_stack([voice, table["vid"].map(VOWELS).tolist()])
    names = ["voice", "openness", "backness"]
    return _by_subject(table[measures].to_numpy(float), names, settings, table["sid"], voice)


def digits(files: Files) -> Recording:
    """Spectra of spoken words. Each speaker's first 15 takes of 50 are held out."""
    labels = pd.DataFrame(
        [(name, *Path(name).stem.split("_")) for name in files],
        columns=["name", "word", "speaker", "take"],
    )
    labels = labels[labels["speaker"].isin(ACCENTS)]
    x = np.stack([_spectra(files[name]) for name in labels["name"]])
    settings = np.column_stack([labels["speaker"].map(ACCENTS), labels["word"].map(WORDS)])
    five_takes = labels["take"].astype(int).to_numpy() // 5
    block = 10 * pd.factorize(labels["speaker"])[0] + five_takes
    names = ["accent", "openness"]
    return Recording(x, names, settings.astype(float), settings, block, five_takes < 3)


def _spectra(content: bytes) -> Floats:
    """The log power in 16 bands, in each quarter of a recording."""
    _, sound = wavfile.read(BytesIO(content))
    power = spectrogram(sound.astype(float), nperseg=128, noverlap=64)[2][1:]
    bands = power.reshape(16, -1, power.shape[1]).sum(axis=1)
    return np.log1p([part.mean(axis=1) for part in np.array_split(bands, 4, axis=1)]).ravel()


def _by_subject(
    x: Floats, names: list[str], settings: NDArray[Any], subject: pd.Series, stratum: pd.Series
) -> Recording:
    """Holds out every third subject of each stratum."""
    number = pd.Series(pd.factorize(subject, sort=True)[0])
    is_held_out = number.groupby(stratum.to_numpy()).rank(method="dense") % 3 == 0
    truth = settings.astype(float)
    return Recording(x, names, truth, settings, number.to_numpy(), is_held_out.to_numpy())


def _rgb(grey: Pixels) -> Pixels:
    return grey[..., None].repeat(3, axis=-1)


READERS: dict[str, Callable[[Files], Recording]] = {
    reader.__name__: reader for reader in (hydraulic, mice, faces, objects, vowels, digits)
}
