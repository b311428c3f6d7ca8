"""The sources of real measurements: their files, checksums and credit, and which are at hand."""

from dataclasses import dataclass
from pathlib import Path

from wscrl.config.base import DataKind
from wscrl.config.tasks import PLANTINGS, RealTask

SACHS_FOLDER = (
    "https://raw.githubusercontent.com/cmu-phil/example-causal-datasets/"
    "a23adc349a23fc34d258193b45c60522ca6355b4/real/sachs"
)
# The files that are downloaded, each with its folder and its SHA-256.
TUNNEL, SACHS, SACHS_GRAPH = SOURCES = {
    "lt_interventions_standard_v1.zip": (
        "https://causalchamber.s3.eu-central-1.amazonaws.com/downloadables",
        "8781960b5fff5d752f57566393d4b0f8706cac9b2cd2a3d3226442f17c7bab60",
    ),
    "sachs.2005.continuous.discrete.experimental.mixed.maximum.2.txt": (
        f"{SACHS_FOLDER}/data",
        "c1c4b12bdbb2c5411f7410fa65792a3191500e4b5276df2f7d1bf35a41a42c71",
    ),
    "sachs.2005.ground.truth.graph.txt": (
        f"{SACHS_FOLDER}/ground.truth",
        "2406ec0f9cd34bcbcd33fb74282386232330a630dba68c0f2d01a0d985a652b9",
    ),
}
# The rig's slow sensors are as its makers wrote them. The copy's owners took the others to 1 Hz.
RIG_SENSORS = (
    *(f"data/{name}.txt" for name in ("TS1", "TS2", "TS3", "TS4", "VS1", "CE", "CP", "SE")),
    *(
        f"data_compressed_1hz/{name}_normalized.csv"
        for name in ("PS1", "PS2", "PS3", "PS4", "PS5", "PS6", "EPS1", "FS1", "FS2")
    ),
)


@dataclass(frozen=True)
class Copy:
    """A source that is never downloaded, and that `real.folder` must hold.

    Attributes:
        patterns: Of its files, at any depth.
        repository, commit: The copy on GitHub that the checksum was taken from.
        checksum: The SHA-256 of what `sha256sum` prints for those files, by their bare names in
            the order of their bytes.
    """

    patterns: tuple[str, ...]
    repository: str
    commit: str
    checksum: str
    credit: str

    @property
    def address(self) -> str:
        return f"https://github.com/{self.repository} at commit {self.commit}"


COPIES = {
    "hydraulic": Copy(
        ("data/profile.txt", *RIG_SENSORS),
        "Machine-Learning-FGA/Hydraulic-systems",
        "7d2af1342f5d10a604979ebb46f9f8b8aeb6f729",
        "d2f0356ac2664653b5299926fb7bdd3b81fcd216faf557fce71f74a9510bbe44",
        "Hydraulic rig: Helwig, Pignanelli and Schütze (2015), UCI data set 447, CC BY 4.0.",
    ),
    "mice": Copy(
        ("Data_Cortex_Nuclear.xls",),
        "soluslab/CStrees",
        "7b54326efa4d44d3766e8eab5eedac7d54ebfa8a",
        "ccab3ae63892e971a0bd383c052e259b7d62b0413da2f591589d107682f276be",
        "Mice: Higuera, Gardiner and Cios (2015), UCI data set 342, CC BY 4.0.",
    ),
    "faces": Copy(
        ("yaleB??_P00A????E???.pgm",),
        "saikaisa/eigenface",
        "9e1d10d53a1e2fa42ed94e39ba9b48569fba20ad",
        "f4feceb1190cbb8402374507eb869b9e9b5005916bb9f2b98f2890a4f2ad2f9b",
        "Faces: the Extended Yale Face Database B, Georghiades, Belhumeur and Kriegman (2001), "
        "cropped by Lee, Ho and Kriegman (2005), for research only.",
    ),
    "objects": Copy(
        ("COIL20.mat",),
        "jundongl/scikit-feature",
        "48cffad4e88ff4b9d2f1c7baffb314d1b3303792",
        "0eaa9f418d73b4ce5dfee08318cd15312efd08ee0a87fece6c1a5c4a13f0c44f",
        "Objects: COIL-20, Nene, Nayar and Murase (1996), for research only.",
    ),
    "vowels": Copy(
        ("hillenbrand/vowdata.csv",),
        "compi1234/pyspch",
        "290ab53496b0c948c19317de4b7f638a78c44be5",
        "3b3f8cfeb6050929c543c34aa356b3e75be90868d40eaa8c38a495cf99e17444",
        "Vowels: Hillenbrand, Getty, Clark and Wheeler (1995), © James Hillenbrand.",
    ),
    "digits": Copy(
        ("recordings/[357]_*_*.wav",),
        "Jakobovski/free-spoken-digit-dataset",
        "26eb9aaf76e81b692f806f9140c2d2777410d7a1",
        "21c71b87b1253e0a20bcb6d8ba18fca5103357b4aadbfc28cb23407501acc09b",
        "Spoken digits: the Free Spoken Digit Dataset, CC BY-SA 4.0.",
    ),
}
# The downloads of each other source. The tunnel's photographs come through their makers' package.
DOWNLOADS = {"tunnel": (TUNNEL,), "sachs": (SACHS, SACHS_GRAPH), "images": ()}


class PlannedTask(RealTask):
    """With what only the plan asks. It lies here because every job's code hash covers its base."""

    @property
    def data_kind(self) -> DataKind:
        return self.planting.data_kind if self.planting else "environments"


def source_of(task: str) -> str:
    if task in PLANTINGS:
        return PLANTINGS[task].source
    return task if task in DOWNLOADS else "tunnel"


def holds(folder: str, pattern: str) -> bool:
    return any(Path(folder).rglob(pattern))


def why_missing(source: str, folder: str | None) -> str | None:
    """What a user must do to have a source, or None if it is at hand."""
    if copy := COPIES.get(source):
        if folder is None:
            return f"Set real.folder to a folder that holds a clone of {copy.address}."
        addresses = dict.fromkeys(copy.patterns, copy.address)
    elif folder is None:
        return None
    else:
        addresses = {name: f"{SOURCES[name][0]}/{name}" for name in DOWNLOADS[source]}
    for pattern, address in addresses.items():
        if not holds(folder, pattern):
            return f"real.folder: {Path(folder).resolve()} holds no {pattern}. It is at {address}"
    return None
