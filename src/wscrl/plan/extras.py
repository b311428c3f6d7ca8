"""Which experiments cannot run, for want of the rendering extras."""

from functools import cache
from importlib.util import find_spec

from wscrl.errors import InputError
from wscrl.scenes.robot import robot_folder
from wscrl.specs.outputs import DEPARTURES, PARTS

RENDER = "pip install 'wscrl[render]' from where wscrl came, under Python 3.11"


@cache
def lacking() -> dict[str, str]:
    """For each such collection, what to install."""
    remedies: dict[str, str] = {}
    if not find_spec("bpy"):
        remedy = f"Blender is missing. Run: {RENDER}"
        remedies |= dict.fromkeys(("causal3dident", *PARTS["elcm"], DEPARTURES), remedy)
    problems = [] if find_spec("mujoco") else [f"MuJoCo is missing. Run: {RENDER}."]
    try:
        robot_folder()
    except InputError as error:
        problems.append(str(error))
    return remedies | ({"causalcircuit": " ".join(problems)} if problems else {})
