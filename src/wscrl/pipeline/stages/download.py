"""Fetch the paper's six objects, which cannot ship with the project."""

import subprocess
import tempfile

from wscrl.errors import InputError
from wscrl.pipeline.jobs.datasets import DownloadJob
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger

REPOSITORY = "https://github.com/alecjacobson/common-3d-test-models"
# Git checks every file that it fetches against this hash.
COMMIT = "01f6c7e30ebbef533b76cba95ff74f97317b7e14"
STANFORD = (
    "Stanford Computer Graphics Laboratory. For research with credit; no commercial use "
    "without permission. See graphics.stanford.edu/data/3Dscanrep"
)
# Each object's file, whether its y axis points up, and its terms.
SOURCES = {
    "teapot": ("data/teapot.obj", True, "Martin Newell, 1975. No terms are stated."),
    "armadillo": ("data/armadillo.obj", True, STANFORD),
    "hare": ("data/stanford-bunny.obj", True, STANFORD),
    "cow": ("data/spot.obj", True, '"Spot" by Keenan Crane. Public domain.'),
    "dragon": ("data/xyzrgb_dragon.obj", True, STANFORD),
    "horse": ("data/horse.obj", False, "Scanned by Cyberware. No licence is stated."),
}
FACING_BACK = {"cow"}


def run(job: DownloadJob, workspace: Workspace) -> None:
    terms = "".join(f"{name}: {text}\n" for name, (_, _, text) in SOURCES.items())
    logger.info(f"downloading from {REPOSITORY}, under these terms:\n{terms}")
    workspace.write("TERMS.txt", terms.encode())
    with tempfile.TemporaryDirectory() as folder:
        _git(folder, "init")
        _git(folder, "remote", "add", "origin", REPOSITORY)
        _git(folder, "fetch", "--depth=1", "--filter=blob:none", "origin", COMMIT)
        for name, (path, y_is_up, _) in SOURCES.items():
            mesh = _git(folder, "cat-file", "blob", f"{COMMIT}:{path}")
            workspace.write(f"{name}.obj", stand_up(mesh, name in FACING_BACK) if y_is_up else mesh)
    workspace.finish({"repository": REPOSITORY, "commit": COMMIT})


def stand_up(mesh: bytes, faces_back: bool) -> bytes:
    """Turn an OBJ file's up from y to z and its front from z, or from -z, to x."""
    lines = [line.split() for line in mesh.splitlines()]
    for words in lines:
        if words[:1] in ([b"v"], [b"vn"]):
            words[1:4] = words[3], words[1], words[2]
            if faces_back:
                words[1:3] = (repr(-float(word)).encode() for word in words[1:3])
    return b"".join(b" ".join(words) + b"\n" for words in lines)


def _git(folder: str, *arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True)
    if done.returncode:
        raise InputError(
            f"The objects could not be downloaded: {done.stderr.decode(errors='replace').strip()}"
            "\nSet causal3dident.objects to shapes, or to a folder that holds the meshes."
        )
    return done.stdout
