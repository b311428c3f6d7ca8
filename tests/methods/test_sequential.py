"""The parts of the methods for series, against slow literal versions and known systems."""

import numpy as np
import pytest
import torch

from wscrl.config.methods import TimeFlowSpec
from wscrl.config.tasks import SeriesTask
from wscrl.data.datasets.series import redraws, voronoi
from wscrl.data.datasets.series.process import CURVES, NOISE, Process, redrawing
from wscrl.evaluation.metrics.matching import matched_r2
from wscrl.methods.base import SeriesSizes, build_method
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.innovations.components import linked_directions
from wscrl.methods.sequential.regimes import Regimes
from wscrl.methods.sequential.steps import Steps
from wscrl.methods.sequential.tdrl import NoiseMaps


def shaken(module):
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    return module


def test_the_slope_that_tdrl_carries_forwards_is_the_derivative():
    maps = shaken(NoiseMaps(3, 6, 8))
    z = torch.linspace(-2, 2, 30).view(10, 3).requires_grad_()

    noise, slope = maps(z, torch.linspace(1, -1, 60).view(10, 6))

    torch.testing.assert_close(slope, torch.autograd.grad(noise.sum(), z)[0])


def test_the_log_determinant_of_the_flow_is_that_of_its_jacobian():
    flow = shaken(build_method("time-flow", TimeFlowSpec(), SeriesSizes(4, 4), 0))._flow
    row = torch.tensor([[0.3, -1.0, 0.5, 2.0]])

    jacobian = torch.autograd.functional.jacobian(lambda x: flow(x)[0], row)[0, :, 0]

    assert flow(row)[1].item() == pytest.approx(jacobian.slogdet()[1].item(), abs=1e-3)


def test_gates_on_labels_are_the_means_of_their_rows():
    rng = np.random.default_rng(0)
    label, values = rng.integers(4, size=200), rng.random((200, 2))

    means = Gates(np.eye(4)[label][:, 1:]).mean_of(values)

    np.testing.assert_allclose(means, [values[label == each].mean(axis=0) for each in label])


@pytest.mark.parametrize("n", [3, 5])
def test_the_regimes_count_the_variables_behind_strong_curves(n):
    spec = SeriesTask(family="strong", variables=n, rows=20_000, draw=0, seed=100)
    train = redraws.stored(spec)[0]["train"][0]
    x = train["x"] - train["x"].mean(axis=0)
    steps = Steps(np.stack([x[1:], x[:-1]], axis=1), train["action"][1:])

    assert Regimes(steps).count == n
    assert Regimes(Steps(steps.window, steps.action[::-1])).count == 0


def test_a_process_follows_its_equations_unless_a_variable_is_redrawn():
    rng = np.random.default_rng(1)
    process = Process.drawn(5, [0, 2], rng)
    target = rng.integers(7, size=(5, 2000))
    z = process.run(2000, redrawing(target, 5, rng), rng)
    assert {0, 2} <= {*process.lags.flat}

    for j in range(5):
        left = z[:, 5:, j] - process.persistence[j] * z[:, 4:-1, j]
        for i in np.flatnonzero(process.lags[:, j] >= 0):
            cause = np.roll(z[..., i], process.lags[i, j], axis=1)[:, 5:]
            left -= process.weights[i, j] * CURVES[process.curves[i, j]](cause)
        is_redrawn = target[:, 5:] == j
        assert left[~is_redrawn].std() == pytest.approx(NOISE, rel=0.03)
        assert z[:, 5:, j][is_redrawn].std() == pytest.approx(1, rel=0.08)


def test_a_voronoi_frame_has_one_full_hue_for_each_tile_between_black_lines():
    spec = SeriesTask(family="voronoi", variables=6, rows=20, draw=0, seed=100)

    colours = np.unique(voronoi.stored(spec)[0]["train"][0]["x"][-1].reshape(-1, 3), axis=0)

    assert colours.max(axis=1).tolist() == [0] + [255] * 6
    assert not colours.min(axis=1).any()


def test_r2_forgives_a_warp_but_no_mixture():
    factors = np.random.default_rng(0).uniform(-1, 1, (4000, 2))

    assert matched_r2(np.exp(2 * factors[:, ::-1]), factors) > 0.99
    assert matched_r2(factors @ [[1, 1], [1, -1]], factors) == pytest.approx(0.5, abs=0.03)
    assert matched_r2(factors[:, :1], factors) == pytest.approx(0.5)


@pytest.mark.parametrize(("size", "count"), [(1.0, 3), (0.03, 2)])
def test_a_faint_link_makes_a_variable_only_of_a_wide_direction(size, count):
    rng = np.random.default_rng(0)
    z = rng.standard_normal((20000, 4))
    for row in range(1, len(z)):
        z[row] += np.array([0.7, 0.6, 0.09, 0]) * z[row - 1]
    x = z * [1, 1, size, 1] @ np.linalg.qr(rng.standard_normal((4, 4))).Q
    steps = Steps(np.stack([x[1:], x[:-1]], axis=1), np.empty((len(x) - 1, 0)))

    assert linked_directions(steps)[1] == count
