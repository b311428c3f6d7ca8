"""What the GPU path rests on, checked on a CPU; and the path itself, where there is a GPU."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from wscrl import training
from wscrl.config.methods import METHODS, ElcmSpec, IlcmSpec, SlotSpec
from wscrl.config.scenes import CircuitSpec, SpotlightSpec
from wscrl.data.images import compose
from wscrl.data.kinds import Environments, Images, Pairs, Series
from wscrl.methods.base import EnvironmentSizes, SeriesSizes, Sizes, build_method, weights_of
from wscrl.nn.device import mixed_precision
from wscrl.training import steps
from wscrl.training.checkpoints import Checkpoints
from wscrl.training.trainer import train

on_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]
SMALL = {"steps": 54, "batch_size": 8, "hidden": (8,), "solution_hidden": (4,), "gamma": 1}
VECTOR_SPECS = [
    IlcmSpec(**SMALL),
    IlcmSpec(
        **SMALL,
        isomap_start=True,
        likeliest_targets=2,
        solution_features=3,
        accumulate=2,
        linear_skip=True,
    ),
]
SMALL_ELCM = {"steps": 200, "batch_size": 8, "hidden": (8,), "mechanism_hidden": (4,)}
# Phase 3 is long, so that each of its stairs has steps to replay.
SMALL_ELCM |= {"phase_lengths": (1, 1, 10, 1), "isomap_start": True}
# Each class that trains, in each form that has a loss of its own.
REPLAYED = [
    *((name, spec) for name in ("ilcm", "dvae", "beta-vae") for spec in VECTOR_SPECS),
    ("elcm", ElcmSpec(**SMALL_ELCM)),
    ("elcm", ElcmSpec(**SMALL_ELCM, search="gumbel", intervention_encoder=True)),
    ("elcm", ElcmSpec(**SMALL_ELCM, search="oriented")),
    ("elcm", ElcmSpec(**SMALL_ELCM, search="permutation")),
    ("elcm-plus", ElcmSpec(**SMALL_ELCM, solved_encoder=True)),
]
NEVER_REPLAYED = [
    (name, METHODS[name].spec(steps=20, batch_size=16, **settings))
    for name, settings in {
        "ilcm-plus": {"width": 8, "blocks": 1, "solution_steps": 2, "isomap_start": True},
        "invariant-noise": {"encoder": "flow", "layers": 2, "width": 4},
        "contrastive": {"width": 4},
        "slot-attention": {"resolution": 16, "width": 4},
        "next-step": {},
        "time-flow": {},
        "biscuit": {},
        "tdrl": {},
    }.items()
]
PIXEL_CASES = [
    ("ilcm", IlcmSpec(**SMALL, channels=(8, 8, 8, 8), learn_decoder_std=False, coordinates=True)),
    ("ilcm", IlcmSpec(**SMALL, channels=(8, 8, 8, 8), learn_decoder_std=False)),
    ("slot-attention", SlotSpec(steps=20, batch_size=4, resolution=32, width=8)),
]
PIXELS = Sizes(3 * 32**2, 3, 32)


def random_pairs(features, device="cpu", rows=40):
    return tuple(
        torch.rand(2, rows, features, generator=torch.Generator().manual_seed(0)).to(device)
    )


def fit(spec, name="ilcm", device="cpu", checkpoints=None):
    sizes = Sizes(3 * 16**2, 3, 16) if METHODS[name].needs_pixels else Sizes(3, 3)
    data = Pairs(*random_pairs(sizes.features, device, rows=200))
    if "series" in METHODS[name].kinds:
        sizes = SeriesSizes(3, 3, lags=1, actions=1)
        data = Series(data.x, torch.cat([data.x.roll(1, 0), data[1][:, :1]], dim=1))
    elif "pairs" not in METHODS[name].kinds:
        environment = torch.arange(200, device=device) % 4
        sizes = EnvironmentSizes(3, 3, environments=4)
        data = Environments(data.x + torch.eye(4, device=device)[environment, 1:], environment)
    method = build_method(name, spec, sizes, seed=0).to(device)
    return method, training.fit(method, spec, data, data, 0, checkpoints)


class Tape(TorchDispatchMode):
    """Does on a CPU what a CUDA graph does: repeats the operators, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # Reading a value, making a tensor from the host's data, or a shape that depends on data.
        forbidden = ("_local_scalar_dense", "lift_fresh", "nonzero", "masked_select", "unique")
        assert not any(name in str(operator) for name in forbidden), operator
        result = operator(*args, **(kwargs or {}))
        self.calls.append((operator, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self, outputs):
        fresh = {}

        def current(value):
            return fresh.get(id(value), value) if isinstance(value, torch.Tensor) else value

        for operator, args, kwargs, recorded in self.calls:
            result = operator(*tree_map(current, args), **tree_map(current, kwargs))
            fresh.update(zip(map(id, tree_leaves(recorded)), tree_leaves(result), strict=True))
        return tree_map(current, outputs)


def test_the_replay_tests_cover_every_class_that_trains():
    covered = {METHODS[name].implementation for name, _ in REPLAYED + NEVER_REPLAYED}
    trained = {entry.implementation for entry in METHODS.values() if entry.trained}

    # Other tests leave their plug-ins registered.
    assert covered == {name for name in trained if name.startswith("wscrl.")}


@pytest.mark.parametrize(("name", "spec"), REPLAYED + NEVER_REPLAYED)
def test_replaying_recorded_operators_trains_the_same_model(name, spec, monkeypatch):
    monkeypatch.setenv("WSCRL_PLAIN_CPU", "1")
    tapes = []

    def capture(compute, generator):
        state = generator.get_state()
        with Tape() as tape:
            outputs = compute()
        generator.set_state(state)
        tapes.append(tape)
        return lambda: tape.replay(outputs)

    eager, eager_outcome = fit(spec, name)
    monkeypatch.setattr(steps, "is_tuned_gpu", lambda device: True)
    monkeypatch.setattr(steps, "capture", capture)
    replayed, outcome = fit(spec, name)

    assert len(tapes) >= 4 if (name, spec) in REPLAYED else not tapes
    assert not outcome.diverged
    assert (weights_of(replayed), outcome) == (weights_of(eager), eager_outcome)


def summed_in_float32(convolve):
    """As a GPU does. On a CPU without bfloat16, torch rounds a gradient's sum at every term."""

    def rounded(planes, weight, bias, *settings):
        if not torch.is_autocast_enabled("cpu"):
            return convolve(planes, weight, bias, *settings)
        with torch.autocast("cpu", enabled=False):
            factors = (each.bfloat16().float() for each in (planes, weight))
            return convolve(*factors, bias, *settings).bfloat16()

    return rounded


@pytest.mark.parametrize(("name", "spec"), PIXEL_CASES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_gpu)])
def test_convolutions_alone_are_mixed_and_channels_last_and_the_gradient_agrees(
    name, spec, device, monkeypatch
):
    monkeypatch.setattr(torch.nn.functional, "conv2d", summed_in_float32(torch.conv2d))
    method, seen = build_method(name, spec, PIXELS, seed=0).to(device), set()
    for layer in method.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(
                lambda _, inputs, output: seen.add(("linear", output.dtype))
            )
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.register_forward_hook(
                lambda _, inputs, output: seen.add(
                    (output.is_contiguous(memory_format=torch.channels_last), output.dtype)
                )
            )

    def gradient(mixed):
        with mixed_precision(mixed):
            loss = method.loss(
                *random_pairs(PIXELS.features, device), 19, torch.Generator(device).manual_seed(0)
            )
        parts = torch.autograd.grad(loss["total"], [*method.parameters()], materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    mixed = gradient(True)

    assert seen == {("linear", torch.float32), (True, torch.bfloat16)}
    assert 0 < (mixed - gradient(False)).norm() / mixed.norm() < 0.05


@pytest.mark.parametrize(
    ("scene", "channels", "controls"),
    [
        (CircuitSpec(resolution=32), 3, 4),
        (SpotlightSpec(resolution=32, samples=1, object="mug"), 1, 3),
    ],
)
@pytest.mark.parametrize(("name", "spec"), PIXEL_CASES)
def test_images_are_composed_and_learned_with_no_tensor_on_the_host(
    name, spec, scene, channels, controls
):
    # The meta device holds no values, so it fails on any read and on any stray CPU tensor.
    basis = torch.empty(5, 4, 32, 32, channels, device="meta")
    x = compose(scene, basis, torch.empty(2, controls, device="meta"))
    method = build_method(name, spec, PIXELS, seed=0).to("meta")

    for phase in method.phases:
        assert method.loss(x, x, phase.start, torch.Generator())["total"].is_meta


class TestOnAGpu:
    pytestmark = on_gpu

    @pytest.mark.parametrize(("name", "spec"), NEVER_REPLAYED)
    def test_the_other_methods_train(self, name, spec):
        assert not fit(spec, name, "cuda")[1].diverged

    @pytest.mark.parametrize(("name", "spec"), REPLAYED)
    def test_cuda_graphs_train_the_same_model_as_plain_steps(self, name, spec, monkeypatch):
        replayed, _ = fit(spec, name, "cuda")
        monkeypatch.setenv("WSCRL_PLAIN_GPU", "1")
        plain, _ = fit(spec, name, "cuda")

        torch.testing.assert_close(replayed.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)

    def test_training_resumes_in_the_middle_of_a_phase(self, tmp_path, monkeypatch):
        whole, _ = fit(VECTOR_SPECS[0], device="cuda")
        take = steps.Stepper.take
        with monkeypatch.context() as patch:
            patch.setattr(
                steps.Stepper,
                "take",
                lambda s, step, rate: take(s, step, rate) if step < 25 else 1 / 0,
            )
            with pytest.raises(ZeroDivisionError):
                fit(VECTOR_SPECS[0], device="cuda", checkpoints=Checkpoints(tmp_path, "key", 0))
        resumed, _ = fit(
            VECTOR_SPECS[0], device="cuda", checkpoints=Checkpoints(tmp_path, "key", 0)
        )

        torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-4, rtol=1e-3)

    @pytest.mark.parametrize(("name", "spec"), PIXEL_CASES)
    def test_a_model_of_pixels_loads_on_a_cpu_and_agrees(self, name, spec):
        halves = random_pairs(PIXELS.features, "cuda")
        pairs = tuple(Images(half.__getitem__, torch.arange(40).cuda(), 32) for half in halves)
        trained = build_method(name, spec, PIXELS, seed=0).cuda()
        assert (
            train(trained, spec, Pairs(*pairs), Pairs(*pairs), seed=0).validation_loss is not None
        )
        loaded = build_method(name, spec, PIXELS, seed=1)
        loaded.load_state_dict(load(weights_of(trained)))

        expected = trained.represent(halves[0]).cpu()
        torch.testing.assert_close(
            loaded.represent(halves[0].cpu()), expected, atol=1e-2, rtol=1e-2
        )


def test_the_gpu_check_times_the_models_of_images_where_no_renderer_is_installed():
    script = Path(__file__).parents[2] / "benchmarks/gpu_check.py"
    program = (
        "import runpy, sys; sys.modules.update(bpy=None, mujoco=None);"
        "print(*runpy.run_path(sys.argv[1])['largest_models']())"
    )

    timed = subprocess.check_output([sys.executable, "-c", program, script], text=True)

    assert "('causal3dident', 'ilcm', 'fit')" in timed
    assert "('causalcircuit', 'beta-vae', 'reduce')" in timed
