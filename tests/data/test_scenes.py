"""The Blender and MuJoCo scenes, and frames composed from their layers."""

import colorsys
import os
import subprocess
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from marks import thorough

from wscrl.config.loading import load_config
from wscrl.config.scenes import OBJECTS, CircuitSpec, SpotlightSpec
from wscrl.data.datasets.board import BUTTON_RADIUS, BUTTONS, on_arc, pressed
from wscrl.data.images import compose, hue_to_rgb
from wscrl.data.scenes import libraries
from wscrl.data.scenes.base import open_scene
from wscrl.errors import InputError
from wscrl.io.store.records import read_record
from wscrl.pipeline.jobs.datasets import DownloadJob
from wscrl.pipeline.stages import download
from wscrl.pipeline.stages.render import render_layers
from wscrl.pipeline.workspace import Workspace

pytestmark = pytest.mark.render


@pytest.fixture(scope="module")
def laptop(repository):
    return load_config(repository / "config/presets", {"preset": "laptop"})


@pytest.fixture(scope="module")
def circuit():
    return open_scene(CircuitSpec(resolution=64))


def composed(scene, spec, positions, controls):
    """From a basis of that many positions, of which only the two in use are rendered."""
    below = int(controls[0] * (positions - 1))
    layers = render_layers(scene, np.linspace(0, 1, positions)[below : below + 2])
    basis = torch.zeros(positions, *layers.shape[1:])
    basis[below : below + 2] = torch.from_numpy(layers)
    return compose(spec, basis, torch.tensor(controls[None]).float())[0].numpy()


def psnr(frame, pixels):
    return -10 * np.log10(np.mean((frame - pixels.ravel() / 255) ** 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "graph"),
    [
        case if case in {("shape", "fork"), ("mesh", "full")} else thorough(*case)
        for case in product(["shape", "mesh"], OBJECTS)
    ],
)
def test_a_composed_spotlight_frame_is_within_48_db_of_a_direct_one(graph, kind, laptop, request):
    name, mesh = OBJECTS[graph][kind == "mesh"], None
    if kind == "mesh":
        mesh = request.getfixturevalue("third_party_data") / "meshes" / f"{name}.obj"
    render = laptop.causal3dident.render
    spec = SpotlightSpec(resolution=64, samples=render.samples, object=name)
    scene = open_scene(spec, mesh)
    controls = np.random.default_rng([*name.encode()]).random(3)

    frame = composed(scene, spec, render.positions, controls)

    scene.spec = spec.model_copy(update={"samples": 1024})
    assert psnr(frame, scene.frame(controls)) >= 48


@pytest.mark.parametrize("shape", sorted({shape for shape, _ in OBJECTS.values()}))
def test_a_shape_has_its_faces_in_the_same_order_on_every_call(shape):
    import bpy

    def faces():
        open_scene(SpotlightSpec(resolution=16, samples=1, object=shape))
        return [[(*face.vertices,) for face in mesh.polygons] for mesh in bpy.data.meshes]

    first = faces()

    assert all(faces() == first for _ in range(4))


def test_composed_circuit_frames_are_within_48_db_of_direct_ones(circuit, laptop):
    spec, positions = CircuitSpec(resolution=64), laptop.causalcircuit.render.positions

    for controls in np.random.default_rng(0).random((10, 4)):
        assert psnr(composed(circuit, spec, positions, controls), circuit.frame(controls)) >= 48


@given(st.floats(0, 0.999), st.floats(0, 1))
def test_hues_equal_the_standard_librarys(hue, saturation):
    ours = hue_to_rgb(torch.tensor([hue], dtype=torch.float64), saturation)[0]

    np.testing.assert_allclose(ours, colorsys.hsv_to_rgb(hue, saturation, 1), atol=1e-9)


@given(st.floats(0, 1))
def test_the_finger_lands_where_the_causal_model_says_within_its_joint_limits(circuit, position):
    circuit.move_arm(position)

    distances = np.linalg.norm(circuit.data.site("tip").xpos[:2] - on_arc(BUTTONS), axis=1)
    states = np.clip(1 - distances / BUTTON_RADIUS, 0, 1)
    np.testing.assert_allclose(states, pressed(np.array([position]))[0], atol=0.005)
    low, high = circuit.model.jnt_range.T
    assert ((low < circuit.data.qpos) & (circuit.data.qpos < high)).all()


@pytest.mark.parametrize("light", range(3))
def test_each_light_shows_in_its_own_colour_and_saturates_nothing(light, circuit):
    dark, lit = (circuit.frame(np.r_[0.5, level * np.eye(3)[light]]) for level in (0, 1))

    assert (lit.astype(int) - dark).sum(axis=(0, 1)).argmax() == light
    assert circuit.frame(np.r_[BUTTONS[light], 1, 1, 1]).max() < 255


def test_mesa_gets_a_runtime_folder_that_exists_so_that_jobs_do_not_race_for_it(monkeypatch):
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("MUJOCO_GL", "osmesa")

    libraries.prepare_mujoco()

    assert os.access(os.environ["XDG_RUNTIME_DIR"], os.W_OK)


def test_a_missing_library_names_its_package_before_anything_loads(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setitem(libraries.BLENDER, "libabsent.so.1", "libabsent1")

    with pytest.raises(InputError, match=r"Blender needs .* apt-get install libabsent1$"):
        open_scene(SpotlightSpec(resolution=16, samples=1, object="pawn"))


@pytest.mark.parametrize("content", ["", "v 0 0 0\nv 1 1 1\n", "not a mesh\n"])
def test_a_file_without_faces_is_named(content, tmp_path):
    (tmp_path / "cow.obj").write_text(content)

    with pytest.raises(InputError, match=r"cow\.obj holds no faces"):
        open_scene(SpotlightSpec(resolution=16, samples=1, object="cow"), tmp_path / "cow.obj")


def test_the_download_takes_the_pinned_commit_and_shows_the_terms(tmp_path, monkeypatch, caplog):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", "-C", source, *identity, *arguments], text=True)

    source, commits = tmp_path / "source", []
    (source / "data").mkdir(parents=True)
    git("init")
    git("config", "uploadpack.allowAnySHA1InWant", "true")
    for mesh in ("v 1 2 3\nf 1 1 1\n", "tampered\n"):
        for path, _, _ in download.SOURCES.values():
            (source / path).write_text(mesh)
        git("add", ".")
        git("commit", "-m", "meshes")
        commits.append(git("rev-parse", "HEAD").strip())
    monkeypatch.setattr(download, "REPOSITORY", source.as_uri())
    monkeypatch.setattr(download, "COMMIT", commits[0])
    caplog.set_level("INFO")
    job = DownloadJob(preset="paper")

    download.run(job, Workspace(tmp_path, job))

    assert read_record(tmp_path / job.record).read("hare.obj") == b"v 3 1 2\nf 1 1 1\n"
    # Spot looks down -z, which must end at +x, where the camera is.
    assert read_record(tmp_path / job.record).read("cow.obj") == b"v -3.0 -1.0 2\nf 1 1 1\n"
    assert "no commercial use" in caplog.text
    monkeypatch.setattr(download, "COMMIT", "1" * 40)
    with pytest.raises(InputError, match=r"(?s)could not be downloaded.*objects to shapes"):
        download.run(job, Workspace(tmp_path, job))
