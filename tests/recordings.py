"""Small made-up files in the formats of the real sources, whose values tell their settings."""

from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.io import savemat, wavfile

from wscrl.config.real import RIG_SENSORS


def written(write, *arguments, **named):
    write(file := BytesIO(), *arguments, **named)
    return file.getvalue()


def hydraulic():
    """A run is an unsettled cycle and six settled ones. Sensor i reads setting i % 4, and rises."""
    runs = product((3, 100), (73, 100), (0, 1, 2), (90, 130))
    profile = np.array([(*run, cycle == 0) for run in runs for cycle in range(7)])
    noise = np.random.default_rng(0).normal(0, 0.01, (len(RIG_SENSORS), len(profile), 1))
    files = {"data/profile.txt": profile}
    for i, name in enumerate(RIG_SENSORS):
        files[name] = profile[:, [i % 4]] + np.arange(60) + noise[i]
    return {
        name: written(np.savetxt, values, fmt="%.3f", delimiter="\t")
        for name, values in files.items()
    }


def mice():
    classes = product(("Control", "Ts65Dn"), ("Memantine", "Saline"), ("C/S", "S/C"))
    table = pd.DataFrame(
        {
            "MouseID": f"{number}{mouse}_{replicate}",
            "A_N": number + 0.5,
            "Sparse_N": np.nan if replicate else 1.0,
            "B_N": np.nan if number == mouse == replicate == 0 else mouse,
            **dict(zip(("Genotype", "Treatment", "Behavior"), labels, strict=True)),
            "class": "-".join(labels),
        }
        for number, labels in enumerate(classes)
        for mouse, replicate in product(range(3), range(2))
    )
    return {"Data_Cortex_Nuclear.xls": written(table.to_excel, index=False, engine="openpyxl")}


def faces():
    return {
        f"yaleB{person:02}/yaleB{person:02}_P00A{azimuth:+04}E{elevation:+03}.pgm": written(
            Image.new("L", (168, 192), 128 + azimuth + elevation // 5).save, "PPM"
        )
        for person, azimuth, elevation in product((1, 2, 3), (-110, -35, 0, 20, 70), (-20, 0, 45))
    }


def objects():
    """MATLAB's columns come first. A picture's top row is its pose, and the rest its object."""
    number, pose = np.array([*product(range(1, 5), range(72))]).T
    pictures = np.zeros((len(pose), 32, 32)) + number[:, None, None]
    pictures[:, :, 0] = pose[:, None]
    arrays = {"X": pictures.reshape(len(pose), -1) / 255, "Y": number[:, None]}
    return {"COIL20.mat": written(savemat, arrays)}


def vowels():
    formants = [f"F{formant}-{time}" for time in "123" for formant in "123"]
    spoken = ["iy", "ih", "eh", "ae", "uw", "oo", "aw", "ah", "er"]
    table = pd.DataFrame(
        {"fid": f"{voice}0{talker}{vowel}", "vid": vowel, "gid": voice, "sid": f"{voice}0{talker}"}
        | dict.fromkeys(["dur", "f0", "F1", "F2", "F3", "F4", *formants, "Start", "End"], number)
        for voice, talker, (number, vowel) in product("mwbg", "123", enumerate(spoken))
    )
    table["F4"] = table.loc[0, "F2"] = np.nan
    text = table.to_csv(index=False, na_rep="#N/A")
    return {"hillenbrand/vowdata.csv": text.encode("utf-8-sig")}


def digits():
    """The digit d is a tone in the middle of band d, of 250 Hz each."""
    speakers = "george", "jackson", "lucas"
    return {
        f"recordings/{digit}_{speaker}_{take}.wav": written(
            wavfile.write,
            8000,
            (1000 * np.sin(2 * np.pi * (digit + 0.6) / 32 * np.arange(1000))).astype(np.int16),
        )
        for digit, speaker, take in product((3, 5, 7), speakers, (0, 14, 15, 49))
    }


def by_name(files):
    return dict(sorted((Path(name).name, content) for name, content in files.items()))
