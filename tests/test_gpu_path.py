"""What the GPU path rests on, checked on a CPU; and the path itself, where there is a GPU."""

import pytest
import torch
from safetensors.torch import load
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from wscrl.config.methods import IlcmSpec, SlotSpec
from wscrl.config.scenes import CircuitSpec, SpotlightSpec
from wscrl.data.images import compose
from wscrl.data.kinds import Images, Pairs
from wscrl.methods.base import Sizes, build_method, weights_of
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
PIXEL_CASES = [
    ("ilcm", IlcmSpec(**SMALL, channels=(8, 8, 8, 8), learn_decoder_std=False)),
    ("slot-attention", SlotSpec(steps=20, batch_size=4, resolution=32, width=8)),
]
PIXELS = Sizes(3 * 32**2, 3, 32)


def random_pairs(features, device="cpu"):
    return tuple(torch.rand(2, 40, features, generator=torch.Generator().manual_seed(0)).to(device))


def fit(spec, name="ilcm", device="cpu", checkpoints=None):
    pairs = random_pairs(3, device)
    method = build_method(name, spec, Sizes(3, 3), seed=0).to(device)
    method.prepare(pairs[0])
    return method, train(method, spec, Pairs(*pairs), Pairs(*pairs), 0, checkpoints)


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


@pytest.mark.parametrize("name", ["ilcm", "dvae", "beta-vae"])
@pytest.mark.parametrize("spec", VECTOR_SPECS)
def test_replaying_recorded_operators_trains_the_same_model(name, spec, monkeypatch):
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

    assert len(tapes) == 4  # One for each phase.
    assert (weights_of(replayed), outcome) == (weights_of(eager), eager_outcome)


@pytest.mark.parametrize(("name", "spec"), PIXEL_CASES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_gpu)])
def test_convolutions_alone_are_mixed_and_channels_last_and_the_gradient_agrees(name, spec, device):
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

    @pytest.mark.parametrize("spec", VECTOR_SPECS)
    def test_cuda_graphs_train_the_same_model_as_plain_steps(self, spec, monkeypatch):
        replayed, _ = fit(spec, device="cuda")
        monkeypatch.setenv("WSCRL_PLAIN_GPU", "1")
        plain, _ = fit(spec, device="cuda")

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
