"""The networks that read pixels, the reduction, and what is drawn from trained models."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.decomposition import PCA

from wscrl.config.methods import IlcmSpec, SlotSpec
from wscrl.data.kinds import Images, Pairs, map_rows
from wscrl.evaluation.metrics.dci import dci
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.embedding import landmark_isomap, straighten_axes
from wscrl.nn.solution import SolutionFunctions
from wscrl.nn.whitening import Pca
from wscrl.pipeline.stages.decode_traversals import replay, traverse
from wscrl.training.trainer import train

SIZES = Sizes(3 * 16**2, 3, resolution=16)
CONVOLUTIONAL = IlcmSpec(
    steps=36, batch_size=4, channels=(4, 4, 4, 4), hidden=(8,), learn_decoder_std=False
)


def random_images(seed=0, count=12):
    pixels = torch.rand(count, SIZES.features, generator=torch.Generator().manual_seed(seed))
    return Images(lambda rows: pixels[rows], torch.arange(count), 16)


def shaken(module):
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    return module.requires_grad_(False)


def test_phase_3_freezes_the_encoders_convolutions_and_nothing_else(monkeypatch):
    model, at_start = build_method("ilcm", CONVOLUTIONAL, SIZES, seed=0), {}
    enter_phase = model.enter_phase

    def spy(phase, *arguments):
        at_start[phase.number] = {name: p.clone() for name, p in model.named_parameters()}
        enter_phase(phase, *arguments)

    monkeypatch.setattr(model, "enter_phase", spy)
    pairs = random_images(0), random_images(1)
    train(model, CONVOLUTIONAL, Pairs(*pairs), Pairs(*pairs), seed=0)

    def unchanged(before, after):
        return {name for name in before if torch.equal(before[name], after[name])}

    frozen = {name for name in at_start[1] if name.startswith("encoder.convolutions")}
    assert frozen
    assert not frozen & unchanged(at_start[1], at_start[3])
    assert unchanged(at_start[3], dict(model.named_parameters())) == frozen


@pytest.mark.parametrize(
    ("name", "spec"),
    [("ilcm", CONVOLUTIONAL), ("slot-attention", SlotSpec(resolution=16, width=8))],
)
def test_an_images_code_does_not_depend_on_its_batch(name, spec):
    model = shaken(build_method(name, spec, SIZES, seed=0)).double()
    x = map_rows(torch.clone, random_images()).double()

    torch.testing.assert_close(model.represent(x)[5:6], model.represent(x[5:6]))


def test_slots_differ_by_their_learned_start_alone_and_their_masks_tile_the_image():
    model = shaken(build_method("slot-attention", SlotSpec(resolution=16, width=8), SIZES, 0))
    x = map_rows(torch.clone, random_images())
    slots, (_, masks) = model.represent(x), model.paint(x)

    model.attention.initial_slots.copy_(model.attention.initial_slots.flip(0))

    assert slots.shape == (12, 3, 6)
    torch.testing.assert_close(model.represent(x), slots.flip(1), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(masks.sum(dim=1), torch.ones(12, 256, 1))


def test_importances_add_up_within_a_slot():
    factors = np.random.default_rng(0).standard_normal((600, 2))
    halves = np.c_[factors.clip(max=0), factors.clip(min=0)]

    one_slot_each = dci(halves[:, [0, 2, 1, 3]], factors, 500, width=2)
    mixed = dci(halves, factors, 500, width=2)

    np.testing.assert_allclose(one_slot_each.importance, np.eye(2), atol=0.01)
    assert mixed.disentanglement < 0.1


def test_shrinking_averages_blocks_of_pixels():
    blocks = map_rows(torch.clone, random_images()).view(12, 4, 4, 4, 4, 3)

    shrunk = map_rows(torch.clone, random_images().shrunk(4))

    torch.testing.assert_close(shrunk, blocks.mean(dim=(2, 4)).flatten(1))


@pytest.mark.parametrize("whitening", [0, 1])
def test_principal_components_equal_scikit_learns(whitening):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((500, 30)) * 0.6 ** np.arange(30)) @ rng.standard_normal((30, 30)) + 5
    reference, pca = PCA(4, whiten=bool(whitening)).fit(x), Pca(30, 4)
    expected = reference.transform(x)

    pca.fit(torch.tensor(x).float(), whitening)

    codes = pca.encode(torch.tensor(x).float())
    np.testing.assert_allclose(codes.abs(), np.abs(expected) / expected.std(), atol=0.01)
    np.testing.assert_allclose(pca.decode(codes), reference.inverse_transform(expected), atol=0.01)


@pytest.mark.parametrize("straighten", [False, True])
def test_isomap_unrolls_a_swiss_roll(straighten):
    along, across = np.random.default_rng(0).random((2, 3000))
    angle = 1.5 * np.pi * (1 + 2 * along)
    roll = np.c_[angle * np.cos(angle), 20 * across, angle * np.sin(angle)]

    first, second = landmark_isomap(roll, 2, straighten).T[:: 1 if straighten else -1]

    assert abs(spearmanr(first, along)[0]) > 0.99
    assert abs(spearmanr(second, across)[0]) > 0.95


def test_a_faint_variable_is_preferred_to_the_bend_of_a_prominent_one():
    prominent, faint = np.random.default_rng(0).standard_normal((2, 5000))
    rotation = np.linalg.qr(np.random.default_rng(1).standard_normal((3, 3)))[0]
    axes = np.c_[5 * prominent, prominent**2, 0.3 * faint] @ rotation

    first, second = straighten_axes(axes, 2).T

    assert abs(np.corrcoef(first, prominent)[0, 1]) > 0.99
    assert abs(np.corrcoef(second, faint)[0, 1]) > 0.99


@pytest.mark.parametrize("straighten", [False, True])
def test_isomap_of_identical_points_is_finite(straighten):
    assert np.isfinite(landmark_isomap(np.ones((50, 4)), 3, straighten)).all()


@given(st.permutations(range(4)), st.sampled_from([0, 5]))
def test_ordered_solution_functions_invert_exactly_and_read_nothing_later(order, features):
    solution = shaken(SolutionFunctions(4, [6], "silu", True, features)).double()
    solution.restrict_to(order)
    e = torch.randn(20, 4, generator=torch.Generator().manual_seed(0)).double()

    torch.testing.assert_close(solution.inverse(solution(e)), e)
    e_after = e + torch.eye(4)[order[-1]]
    assert torch.equal(solution(e_after)[:, order[:-1]], solution(e)[:, order[:-1]])


def test_a_traversal_moves_one_causal_variable_and_a_replay_one_noise_variable():
    model = shaken(build_method("ilcm", IlcmSpec(solution_hidden=(6,)), Sizes(3, 3), 0)).double()
    model.solution.restrict_to([2, 0, 1])
    e = torch.randn(50, 3, generator=torch.Generator().manual_seed(0)).double()

    z = traverse(model, e, show=model.solution)
    target, replayed = replay(model, e, e + torch.tensor([0.01, 2, -0.01]))

    assert torch.equal(z.std(dim=1) > 1e-9, torch.eye(3).bool())
    assert (target == 2).all()
    torch.testing.assert_close(replayed, e + torch.tensor([0, 2, 0]))
