"""The system libraries that Blender and MuJoCo need to render without a display."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from wscrl.errors import InputError

# Each library with the Debian package that holds it.
BLENDER = {
    "libstdc++.so.6": "libstdc++6",
    "libX11.so.6": "libx11-6",
    "libXext.so.6": "libxext6",
    "libXfixes.so.3": "libxfixes3",
    "libXi.so.6": "libxi6",
    "libXrender.so.1": "libxrender1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libICE.so.6": "libice6",
    "libSM.so.6": "libsm6",
    "libGL.so.1": "libgl1",
}
MUJOCO = {"libEGL.so.1": "libegl1", "libGL.so.1": "libgl1"}


def missing_packages(libraries: Mapping[str, str]) -> list[str]:
    """Loads what it can, so that a conda environment's copies need no search path."""
    if sys.platform != "linux":
        return []
    missing = []
    for library, package in libraries.items():
        own = Path(sys.prefix, "lib", library)
        try:
            ctypes.CDLL(str(own) if own.exists() else library, mode=ctypes.RTLD_GLOBAL)
        except OSError:
            missing.append(package)
    return missing


def require(program: str, libraries: Mapping[str, str]) -> None:
    if missing := missing_packages(libraries):
        raise InputError(
            f"{program} needs system libraries that are missing. On Debian or Ubuntu, run: "
            f"sudo apt-get install {' '.join(missing)}"
        )


def prepare_blender() -> None:
    """Call before importing bpy."""
    require("Blender", BLENDER)


def prepare_mujoco() -> None:
    """Call before importing mujoco, which picks its OpenGL backend on import."""
    if sys.platform != "linux":
        return
    os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa would take every core.
    # Without this folder, jobs that start together race to create Mesa's own, and one crashes.
    os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())
    if (vendors := Path(sys.prefix, "share/glvnd/egl_vendor.d")).is_dir():
        os.environ.setdefault("__EGL_VENDOR_LIBRARY_DIRS", str(vendors))
    if os.environ["MUJOCO_GL"] == "egl":
        require("MuJoCo", MUJOCO)


if __name__ == "__main__":
    print(*missing_packages(BLENDER | MUJOCO))
