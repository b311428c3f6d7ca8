"""The check for a collapsed run, on variables whose faults are made by hand."""

import pytest
import torch

from wscrl.evaluation.collapse import has_collapsed, off_target_change, post_intervention_r2


@pytest.fixture
def toy():
    """Noise and variables before and after, and the targets, of z₁ → z₂."""
    generator = torch.Generator().manual_seed(0)
    e, fresh = torch.randn(2, 9000, 2, generator=generator)
    target = torch.arange(9000) % 3
    z = torch.stack([e[:, 0], e[:, 0] + e[:, 1]], dim=1)
    first = torch.where(target == 1, fresh[:, 0], z[:, 0])
    second = torch.where(target == 2, fresh[:, 1], first + e[:, 1])
    e_after, z_after = torch.stack([first, second - first], 1), torch.stack([first, second], 1)
    return e, e_after, z, z_after, target


def test_the_true_variables_pass_in_any_units(toy):
    *variables, target = toy
    units = torch.tensor([0.001, 500])

    assert off_target_change(*toy[:2], target) == pytest.approx(0, abs=1e-6)
    assert post_intervention_r2(*toy[2:]) == pytest.approx(0, abs=0.005)
    assert not has_collapsed(*(units * each for each in variables), target)


def test_noise_that_is_a_mixture_is_flagged(toy):
    e, e_after, *rest = toy
    mixing = torch.tensor([[1, 0.3], [0, 1]])

    assert has_collapsed(e @ mixing, e_after @ mixing, *rest)


def test_the_noise_taken_for_the_variables_is_flagged(toy):
    e, e_after, _, _, target = toy

    # The new noise of z₂ is its fresh value less z₁, so z₁ explains half of it.
    assert post_intervention_r2(e, e_after, target) == pytest.approx(0.5, abs=0.03)
    assert has_collapsed(e, e_after, e, e_after, target)


def test_a_run_that_sees_no_intervention_or_has_a_dead_latent_is_flagged(toy):
    *variables, target = toy

    assert has_collapsed(*variables, 0 * target)
    assert has_collapsed(*(each * torch.tensor([1, 0]) for each in variables), target)
