"""A smoothed decoder, against sensors whose true curves are known."""

import numpy as np
import pytest
import torch

from wscrl.nn.random_features import DECODER_FEATURES, RandomFeatures
from wscrl.nn.smoothing import regress_smoothly

VARIABLES, SENSORS = 3, 12


def error_of(regress, z, x, new_z, new_x):
    decoder = RandomFeatures(VARIABLES, DECODER_FEATURES, SENSORS)
    regress(decoder, torch.from_numpy(z).float(), x, np.random.default_rng(0))
    return np.square(decoder(torch.from_numpy(new_z).float()).numpy() - new_x).mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_quirks_of_a_few_subjects_are_not_learned_as_curves(seed):
    rng = np.random.default_rng(seed)
    subjects, repeats = 50, 40
    mixing = rng.normal(size=(VARIABLES, SENSORS))
    z = rng.normal(size=(subjects, VARIABLES)).repeat(repeats, axis=0)
    z += 0.02 * rng.normal(size=z.shape)
    x = z @ mixing + rng.normal(size=(subjects, SENSORS)).repeat(repeats, axis=0)
    new_z = rng.normal(size=(1000, VARIABLES))
    data = z, x, new_z, new_z @ mixing
    # Least squares on the true line misses by the quirks' variance for each slope and the shift.
    of_a_line = (VARIABLES + 1) / subjects
    assert error_of(regress_smoothly, *data) < 2 * of_a_line
    assert error_of(RandomFeatures.regress, *data) > 10 * of_a_line


@pytest.mark.parametrize("outliers", [0, 3])
@pytest.mark.parametrize("seed", range(3))
def test_true_curves_are_kept(seed, outliers):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(VARIABLES, SENSORS)) / 2
    z, new_z = rng.normal(size=(2, 3000, VARIABLES))
    data = z, np.tanh(z @ mixing), new_z, np.tanh(new_z @ mixing)
    for each in data[:2]:
        each[:outliers] *= 10
    assert error_of(regress_smoothly, *data) < 0.002 * data[3].var()


@pytest.mark.parametrize("rows", [2, 7, 60])
def test_rows_that_are_few_or_all_alike_give_their_mean(rows):
    z = np.random.default_rng(0).normal(size=(rows, VARIABLES))
    x = np.ones((rows, SENSORS))
    assert error_of(regress_smoothly, z, x, z, x) < 1e-6
