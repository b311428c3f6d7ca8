"""The C kernels against torch, whose gradients come from the loss as it is written."""

import copy
import platform
import shutil
from ctypes import byref

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from wscrl import training
from wscrl.config.evaluation import EncoSpec
from wscrl.config.methods import IlcmSpec, VaeSpec
from wscrl.data.kinds import Pairs
from wscrl.evaluation.finders.conditionals import Conditionals, FusedConditionals
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.ilcm import Ilcm
from wscrl.native import library
from wscrl.nn.adam import FlatAdam
from wscrl.nn.mlp import seeded
from wscrl.training.fused import FusedSteps, can_fuse

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="the kernels need a C compiler")
CPU = torch.device("cpu")
WIDTHS = st.lists(st.integers(1, 70), min_size=1, max_size=3).map(tuple)
ACTIVATIONS = st.sampled_from(["relu", "silu"])
AUTOENCODERS = {
    "batch_size": st.sampled_from([2, 17, 64, 100, 192]),
    "hidden": WIDTHS,
    "activation": ACTIVATIONS,
    "linear_skip": st.booleans(),
    "whiten": st.booleans(),
    "learn_decoder_std": st.booleans(),
    "min_decoder_std": st.sampled_from([1e-4, 0.05]),
    "alpha": st.sampled_from([0, 0.5]),
    "beta": st.sampled_from([0.3, 1]),
}
PAIR_MODELS = AUTOENCODERS | {
    "solution_hidden": WIDTHS,
    "solution_features": st.sampled_from([0, 0, 5]),
    "gamma": st.sampled_from([0, 3]),
    "likeliest_targets": st.sampled_from(["all", 2, 3]),
    "straight_through": st.booleans(),
    "fix_order": st.booleans(),
    "learn_intervention_encoder": st.booleans(),
    "intervention_logarithms": st.booleans(),
    # The noise on the weights flips the signs of the small ones.
    "intervention_start": st.sampled_from([(-3, 15, 15), (-0.01, 0.01, 0.01)]),
}


def pairs(features, count=300):
    generator = torch.Generator().manual_seed(0)
    x, change = torch.randn(2, count, features, generator=generator)
    return Pairs(x, x + 0.3 * change)


def assert_same_gradient(kernel, name, spec, sizes, phase):
    """At random weights, since the solution functions start with an output of zero."""
    # A wide decoder, or the reconstruction's gradient would hide an error in any other term.
    spec = spec.model_copy(update={"steps": 90, "decoder_std": 1.0})
    data, method = pairs(sizes.features), build_method(name, spec, sizes, seed=0)
    method.prepare(data.x)
    with torch.no_grad(), seeded(1):
        for parameter in method.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
        method.enter_phase(method.phases[phase - 1], data, torch.Generator())
    step = method.phases[phase - 1].start + 4
    exact = copy.deepcopy(method).double()

    optimizer = FlatAdam(p for p in method.parameters() if p.requires_grad)
    fused = FusedSteps(kernel, method, data, optimizer, torch.Generator().manual_seed(2), 10)
    fused.draw(method.regime(step))
    kernel.add_ilcm_gradient(byref(fused.step))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randn", lambda *_, **__: fused.noise.double())
        patch.setattr(torch, "rand", lambda *_, **__: fused.shares.double())
        terms = exact.loss(*(half[fused.rows].double() for half in data), step, None)
    trained = [p for p in exact.parameters() if p.requires_grad]
    expected = torch.autograd.grad(terms["total"], trained, materialize_grads=True)

    assert fused.terms.keys() == terms.keys()
    for key, term in terms.items():
        assert fused.terms[key].item() == pytest.approx(term.item(), rel=1e-4, abs=1e-4), key
    found = fused.parameters.gradient.split([part.numel() for part in expected])
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs.flatten()).norm() <= 2e-4 * theirs.norm() + 1e-5


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(["ilcm", "dvae"]),
    spec=st.builds(IlcmSpec, **PAIR_MODELS),
    variables=st.integers(2, 20),
    extra_features=st.integers(0, 5),
    phase=st.integers(1, 4),
)
def test_the_pair_models_have_autograds_gradient(name, spec, variables, extra_features, phase):
    sizes = Sizes(variables + extra_features, variables)
    assert_same_gradient(library.kernel("ilcm"), name, spec, sizes, phase)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(spec=st.builds(VaeSpec, **AUTOENCODERS), spare=st.integers(0, 9), phase=st.integers(1, 4))
def test_the_beta_vae_has_autograds_gradient(spec, spare, phase):
    assert_same_gradient(library.kernel("ilcm"), "beta-vae", spec, Sizes(14, 3, spare=spare), phase)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("processor", ["x86-64", "sandybridge"])
def test_narrower_vectors_give_the_same_gradient(processor):
    kernel = library.build("ilcm", (f"-march={processor}",))
    assert_same_gradient(kernel, "ilcm", IlcmSpec(linear_skip=True), Sizes(7, 5), phase=3)


def test_a_whole_run_ends_where_torchs_does(monkeypatch):
    def run(plain):
        monkeypatch.setenv("WSCRL_PLAIN_CPU", plain)
        spec = IlcmSpec(steps=40, hidden=(16,), solution_hidden=(8,), activation="silu", gamma=1)
        method = build_method("ilcm", spec, Sizes(4, 3), seed=0)
        start = torch.nn.utils.parameters_to_vector(method.parameters()).clone()
        outcome = training.fit(method, spec, pairs(4), pairs(4), seed=0)
        return torch.nn.utils.parameters_to_vector(method.parameters()) - start, outcome

    (moved, outcome), (expected, plain) = run("0"), run("1")

    assert not torch.equal(moved, expected)  # Or the kernel did not run.
    assert (moved - expected).norm() < 1e-3 * expected.norm()
    assert outcome.validation_loss == pytest.approx(plain.validation_loss, rel=1e-4)


def test_a_subclass_keeps_its_own_loss():
    class Other(Ilcm):
        pass

    assert can_fuse(Ilcm(IlcmSpec(), Sizes(2, 2)), pairs(2))
    assert not can_fuse(Other(IlcmSpec(), Sizes(2, 2)), pairs(2))


def test_the_largest_fused_model_fits_the_stack():
    spec = IlcmSpec(hidden=(1372,), solution_hidden=(300,), solution_features=36, batch_size=64)
    sizes = Sizes(32, 32)
    assert can_fuse(Ilcm(spec, sizes), pairs(32))
    assert not can_fuse(Ilcm(spec, Sizes(33, 32)), pairs(33))

    method = build_method("ilcm", spec.model_copy(update={"steps": 20}), sizes, seed=0)
    assert not training.fit(method, method.spec, pairs(32), pairs(32, 10), seed=0).diverged


def test_without_a_compiler_torch_trains(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.setattr(library, "_loaded", library._loaded.__wrapped__)
    spec = IlcmSpec(steps=20, hidden=(4,), solution_hidden=(4,))

    assert library.kernel("ilcm") is None
    method = build_method("ilcm", spec, Sizes(2, 2), seed=0)
    assert not training.fit(method, spec, pairs(2), pairs(2), seed=0).diverged


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    spec=st.builds(EncoSpec, hidden=WIDTHS, activation=ACTIVATIONS),
    variables=st.integers(2, 12),
    batch=st.integers(20, 150),
)
def test_encos_conditionals_learn_and_score_as_torchs(spec, variables, batch):
    with seeded(0):
        plain = Conditionals(variables, spec, CPU)
    with seeded(0):
        fused = FusedConditionals(library.kernel("enco"), variables, spec)
        z = torch.randn(batch, variables)
        graphs = (torch.rand(batch, variables, variables) < 0.5).float()
    for each in (plain, fused):
        for _ in range(3):
            each.fit(z, graphs, 0.01)
    moments = fused.optimizer.first_moment, plain.optimizer.first_moment

    assert (moments[0] - moments[1]).norm() < 1e-3 * moments[1].norm()
    with torch.no_grad():
        literal = fused(z[None], graphs[:15, None])
    torch.testing.assert_close(fused.under_each(z, graphs[:15]), literal, rtol=1e-4, atol=1e-4)
