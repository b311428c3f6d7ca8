"""One finger of the TriFinger robot, from its makers' model, and how it reaches a point."""

import mujoco
import numpy as np

from wscrl.arrays import Floats
from wscrl.data.scenes.robot import PACKAGE, robot_folder

COMPILER = '<mujoco><compiler discardvisual="false" strippath="false"/></mujoco>'
TIP_RADIUS = 0.0095
BENT_POSE = (0.0, 0.9, -1.6)
STIFFNESS, DAMPING = 40.0, 1.0
LIFT = 0.03
LOWERING_STEPS = 400


def finger_spec() -> mujoco.MjSpec:
    """The finger with position actuators and a site at its tip, for a scene to build on."""
    folder = robot_folder()
    urdf = (folder / "urdf/pro/fingerpro.urdf").read_text(encoding="utf-8")
    urdf = urdf.replace(f"package://{PACKAGE}/meshes/pro/", "")
    meshes = {path.name: path.read_bytes() for path in folder.glob("meshes/pro/*.stl")}
    spec = mujoco.MjSpec.from_string(urdf.replace("</robot>", f"{COMPILER}</robot>"), assets=meshes)
    for geom in spec.geoms:
        if geom.contype:  # These repeat the visible meshes, and overlap at the joints.
            spec.delete(geom)
    for body in spec.bodies[1:]:
        body.gravcomp = 1
    spec.body("finger_tip_link").add_site(name="tip", group=5)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for joint in spec.joints:
        actuator = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(kp=STIFFNESS, kv=DAMPING)
    return spec


def touch(model: mujoco.MjModel, data: mujoco.MjData, point: Floats) -> None:
    """Lift the tip above a point (3,) and let the actuators lower it, always from rest."""
    centre = point + np.array([0, 0, TIP_RADIUS])
    lowered = joint_angles(model, data, centre)
    lifted = joint_angles(model, data, centre + np.array([0, 0, LIFT]))
    mujoco.mj_resetData(model, data)
    data.qpos[:], data.ctrl[:] = lifted, lowered
    mujoco.mj_step(model, data, nstep=LOWERING_STEPS)
    mujoco.mj_forward(model, data)


def joint_angles(model: mujoco.MjModel, data: mujoco.MjData, tip: Floats) -> Floats:
    """Inverse kinematics by damped least squares. Overwrites `data`."""
    data.qpos[:] = BENT_POSE
    jacobian = np.zeros((3, model.nv))
    for _ in range(20):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, jacobian, None, model.site("tip").id)
        damped = jacobian @ jacobian.T + 1e-3 * np.eye(3)
        data.qpos[:] += jacobian.T @ np.linalg.solve(damped, tip - data.site("tip").xpos)
    return data.qpos.copy()
