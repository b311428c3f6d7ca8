"""CausalCircuit's scene in MuJoCo: a finger, three buttons and three lights (D.4).

MuJoCo adds lights up in pixel values. No pixel saturates, so frames can be composed."""

import atexit

import mujoco
import numpy as np

from wscrl.arrays import Floats, Pixels
from wscrl.config.scenes import CircuitSpec
from wscrl.data.datasets.board import BUTTON_RADIUS, BUTTONS, on_arc
from wscrl.data.scenes.robot import PACKAGE, robot_folder

COMPILER = '<mujoco><compiler discardvisual="false" strippath="false"/></mujoco>'
TIP_RADIUS = 0.0095
BENT_POSE = (0.0, 0.9, -1.6)
STIFFNESS = 40.0
DAMPING = 1.0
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


# Small frames are averaged down from at least this size, against jagged edges.
MIN_RENDER_SIZE = 256
COLOURS = np.array([(1.0, 0.1, 0.08), (0.08, 1.0, 0.15), (0.12, 0.3, 1.0)])
BUTTON_HEIGHT = 0.008
LAMP_ARC_RADIUS = 0.245
LAMP_RADIUS = 0.034
# As bright as they can be without saturating a pixel.
LAMP_ALBEDO = 0.22
LAMP_EMISSION = 2.9
GLOW = 0.45
CAMERA = np.array([0.075, 0.49, 0.36])
CAMERA_TARGET = np.array([0.075, 0.125, 0.055])
GEOM = mujoco.mjtGeom


class CircuitScene:
    """Controls: arm position, then the red, green and blue light."""

    def __init__(self, spec: CircuitSpec) -> None:
        self.resolution = spec.resolution
        self.oversampling = -(-MIN_RENDER_SIZE // spec.resolution)
        size = self.resolution * self.oversampling
        self.model = _build(size, multisample=self.oversampling == 1)
        self.data = mujoco.MjData(self.model)
        self.renderer = mujoco.Renderer(self.model, size, size)
        atexit.register(self.renderer.close)  # While EGL is still there.

    def frame(self, controls: Floats) -> Pixels:
        self.move_arm(controls[0])
        return np.round(255 * self._render(controls[1:])).astype(np.uint8)

    def layers(self, position: float) -> Floats:
        """Pixel values (4, height, width, 3): all lights off, then what each one adds."""
        self.move_arm(position)
        dark = self._render(np.zeros(3))
        return np.stack([dark, *(self._render(one_light) - dark for one_light in np.eye(3))])

    def move_arm(self, position: float) -> None:
        touch(self.model, self.data, np.append(on_arc(position), BUTTON_HEIGHT))

    def _render(self, lights: Floats) -> Floats:
        for i, (level, colour) in enumerate(zip(lights, COLOURS, strict=True)):
            self.model.material(f"lamp{i}").emission = LAMP_EMISSION * level
            self.model.light(f"glow{i}").diffuse = GLOW * level * colour
        self.renderer.update_scene(self.data, camera="camera")
        blocks = (self.resolution, self.oversampling) * 2
        return self.renderer.render().reshape(*blocks, 3).mean(axis=(1, 3)) / 255


def _build(size: int, multisample: bool) -> mujoco.MjModel:
    spec = finger_spec()
    spec.visual.global_.offwidth = spec.visual.global_.offheight = size
    spec.visual.quality.offsamples = 4 if multisample else 0
    spec.visual.quality.shadowsize = 4 * size
    spec.visual.headlight.ambient = [0.33] * 3
    spec.visual.headlight.diffuse = [0.35] * 3
    spec.visual.headlight.specular = [0] * 3
    world = spec.worldbody
    forward = CAMERA_TARGET - CAMERA
    world.add_camera(
        name="camera", pos=CAMERA, xyaxes=[-1, 0, 0, *np.cross([-1, 0, 0], forward)], fovy=44
    )
    world.add_light(
        pos=[0.15, 0.75, 0.9],
        dir=[-0.08, -0.7, -0.9],
        diffuse=[0.35] * 3,
        specular=[0] * 3,
        cutoff=45,
        exponent=0,
    )
    world.add_geom(type=GEOM.mjGEOM_PLANE, size=[0.8, 0.8, 0.025], rgba=[0.42, 0.44, 0.48, 1])
    for i, (position, colour) in enumerate(zip(BUTTONS, COLOURS, strict=True)):
        _add_branch(spec, i, position, colour)
    return spec.compile()


def _add_branch(spec: mujoco.MjSpec, i: int, position: float, colour: Floats) -> None:
    """A button, its lamp, the lamp's glow and the wires that leave it."""
    world = spec.worldbody
    dark = [0.12, 0.12, 0.13, 1]
    button = on_arc(position)
    lamp = on_arc(position, LAMP_ARC_RADIUS)
    for place, radius, height, rgba in (
        (button, BUTTON_RADIUS + 0.004, BUTTON_HEIGHT / 2, dark),
        (button, BUTTON_RADIUS, BUTTON_HEIGHT, [*(0.15 + 0.5 * colour), 1]),
        (lamp, LAMP_RADIUS + 0.005, BUTTON_HEIGHT, dark),
    ):
        world.add_geom(
            type=GEOM.mjGEOM_CYLINDER, pos=[*place, 0], size=[radius, height, 0], rgba=rgba
        )
    spec.add_material(name=f"lamp{i}", specular=0)
    world.add_geom(
        name=f"lamp{i}",
        material=f"lamp{i}",
        pos=[*lamp, 0.015],
        size=[LAMP_RADIUS, 0, 0],
        rgba=[*(LAMP_ALBEDO * colour), 1],
    )
    world.add_light(
        name=f"glow{i}",
        pos=[*lamp, 0.14],
        cutoff=80,
        exponent=8,
        specular=[0] * 3,
        castshadow=False,
    )
    wires = [(button, lamp)]
    if i:  # Green and blue also feed red.
        wires.append((lamp, on_arc(BUTTONS[0], LAMP_ARC_RADIUS)))
    for start, end in wires:
        world.add_geom(
            type=GEOM.mjGEOM_CAPSULE, fromto=[*start, 0, *end, 0], size=[0.003, 0, 0], rgba=dark
        )
