import copy
import math

import numpy as np
import pytest
import torch

from wscrl import training
from wscrl.config.datasets import ScalingSpec
from wscrl.config.loading import load_config
from wscrl.config.methods import IlcmSpec, TrainedSpec
from wscrl.data.datasets.scm import build_model
from wscrl.data.kinds import Environments, Pairs
from wscrl.evaluation.metrics.matching import intervention_accuracy, mcc
from wscrl.methods.base import Phase, Sizes, TrainedMethod, build_method
from wscrl.nn.adam import FlatAdam
from wscrl.nn.mlp import mlp
from wscrl.nn.whitening import Whitening
from wscrl.training import trainer
from wscrl.training.steps import Stepper

TINY = IlcmSpec(steps=36, batch_size=8, hidden=(4,), solution_hidden=(4,))


def random_pairs(device="cpu"):
    return Pairs(*torch.randn(2, 60, 3, generator=torch.Generator().manual_seed(0)).to(device))


def fit(spec=TINY, seed=0, name="ilcm", device="cpu"):
    model = build_method(name, spec, Sizes(3, 3), seed).to(device)
    return model, trainer.train(model, spec, random_pairs(device), random_pairs(device), seed)


def test_flat_adam_with_clipping_equals_torchs():
    ours = mlp([3, 5, 3], "silu")
    theirs = copy.deepcopy(ours)
    flat, reference = FlatAdam(ours.parameters()), torch.optim.Adam(theirs.parameters(), 0.05)
    x, y = random_pairs()

    for step in range(20):
        scale = 100 if step % 2 else 0.1  # Only every second gradient is clipped.
        flat.minimise(scale * (ours(x) - y).square().mean(), 0.05, max_norm=1)
        reference.zero_grad()
        (scale * (theirs(x) - y).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1)
        reference.step()

    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_adam_and_its_cosine_schedule_restart_at_phases_3_and_4(monkeypatch):
    seen, take = [], Stepper.take

    def spy(self, step, learning_rate):
        seen.append((int(self.optimizer.steps), learning_rate))
        return take(self, step, learning_rate)

    monkeypatch.setattr(Stepper, "take", spy)
    fit()

    cycle = [(t, 1e-3 * math.cos(math.pi * t / 24) ** 2) for t in range(12)]
    np.testing.assert_allclose(seen, 3 * cycle)


def test_the_rate_warms_up_in_a_line_after_each_restart():
    spec, cycle = TrainedSpec(learning_rate=1, warm_up_steps=3), range(100, 10**9)

    rates = [trainer.learning_rate(spec, step, cycle) for step in range(100, 105)]

    assert rates == pytest.approx([0.25, 0.5, 0.75, 1, 1])


@pytest.mark.parametrize(("phase", "step"), [(3, 23), (4, 35)])
def test_validation_uses_the_posterior_that_the_phase_trains_on(phase, step, monkeypatch):
    monkeypatch.setattr("wscrl.methods.beta_vae.LAST_TARGET_FLOOR", 0)  # Validation has no floor.
    spec = TINY.model_copy(update={"alpha": 0, "gamma": 0, "fix_order": False})
    model, pairs = build_method("ilcm", spec, Sizes(3, 3), 0), random_pairs()
    model.enter_phase(model.phases[phase - 1], pairs, torch.Generator())

    trained = model.loss(*pairs, step, torch.Generator().manual_seed(0))["total"]
    validated = model.validation_loss(*pairs, torch.Generator().manual_seed(0))

    torch.testing.assert_close(validated, trained)


def test_an_accumulated_gradient_is_that_of_the_whole_batch(monkeypatch):
    class LeastSquares(TrainedMethod):
        phases = (Phase(1, 0, 20, restarts=True),)
        represent = None

        def __init__(self):
            super().__init__()
            self.matrix = torch.nn.Parameter(torch.eye(3))

        def loss(self, x, x_after, step, generator):
            return {"total": self.validation_loss(x, x_after, generator)}

        def validation_loss(self, x, x_after, generator):
            return (x @ self.matrix - x_after).square().mean()

    gradients = []
    monkeypatch.setattr(FlatAdam, "step", lambda self, gradient, *_: gradients.append(gradient))
    for parts in (1, 4):
        spec = TrainedSpec(steps=20, batch_size=16, accumulate=parts)
        trainer.train(LeastSquares(), spec, random_pairs(), random_pairs(), seed=0)

    torch.testing.assert_close(gradients[:20], gradients[20:])


def test_a_seed_fixes_the_run_and_global_random_state_plays_no_part():
    torch.manual_seed(1)
    first, state = fit(seed=5)[1], torch.get_rng_state()

    assert torch.equal(state, torch.manual_seed(1).get_state())
    torch.manual_seed(2)
    assert fit(seed=5)[1] == first
    assert fit(seed=6)[1] != first


@pytest.mark.parametrize(
    ("name", "fix_order", "readable"), [("ilcm", True, 3), ("ilcm", False, 6), ("dvae", True, 0)]
)
def test_what_the_solution_functions_may_read_after_training(name, fix_order, readable):
    model, _ = fit(TINY.model_copy(update={"fix_order": fix_order}), name=name)

    assert model.solution.context.sum() == readable


def test_a_diverging_run_stops_early_with_a_finite_history():
    _, outcome = fit(TINY.model_copy(update={"learning_rate": 1e30}))

    assert outcome.validation_loss is None
    assert len(outcome.history) < 5
    assert all(math.isfinite(value) for point in outcome.history for value in point.values())


def test_whitening_copes_with_the_variances_of_twenty_variables():
    model = build_model(ScalingSpec(variables=20))
    x = torch.tensor(model.observe(model.sample_pairs(5000, np.random.default_rng(0)).z)).float()
    whitening = Whitening(20)

    whitening.fit(x)

    torch.testing.assert_close(whitening(x).T.cov(), torch.eye(20), atol=1e-3, rtol=0)


@pytest.mark.slow
def test_ilcm_finds_the_causal_variables_where_dvae_cannot(repository):
    truth = build_model(ScalingSpec(variables=4, seed=7))
    pairs = truth.sample_pairs(20_000, np.random.default_rng(0))
    x = tuple(torch.tensor(truth.observe(z)).float() for z in (pairs.z, pairs.z_after))
    spec = load_config(repository / "config/presets", {}).scaling.training
    correlation = {}

    for name in ("ilcm", "dvae"):
        model = build_method(name, spec, Sizes(4, 4), seed=0)
        model.prepare(x[0])
        trainer.train(model, spec, Pairs(*x), Pairs(*x), seed=0)
        model.requires_grad_(False)
        assert intervention_accuracy(model.infer_targets(*x).numpy(), pairs.target) > 0.93
        correlation[name] = mcc(model.represent(x[0])[..., 0].numpy(), pairs.z)

    assert correlation["ilcm"] > 0.99
    assert correlation["dvae"] < 0.9


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_training_on_a_gpu_is_repeatable_and_its_model_agrees_with_the_cpu():
    model, outcome = fit(device="cuda")
    x, _ = random_pairs()
    on_gpu = model.represent(x.cuda()).cpu()

    assert outcome.validation_loss is not None
    assert fit(device="cuda")[1] == outcome
    torch.testing.assert_close(model.cpu().represent(x), on_gpu, atol=1e-4, rtol=1e-4)


class EnvironmentMeans(TrainedMethod):
    phases = (Phase(1, 0, 300, restarts=True),)

    def __init__(self):
        super().__init__()
        self.means = torch.nn.Parameter(torch.zeros(3, 1))

    def represent(self, x):
        return x[..., None]

    def loss(self, x, environment, step, generator):
        return {"total": self.validation_loss(x, environment, generator)}

    def validation_loss(self, x, environment, generator):
        return (x - self.means[environment]).square().mean()


def test_the_same_fit_trains_on_environments():
    environment, model = torch.arange(90) % 3, EnvironmentMeans()
    data = Environments(environment[:, None] - 1.0, environment)

    outcome = training.fit(model, TrainedSpec(steps=300, learning_rate=0.05), data, data, seed=0)

    assert model.means.flatten().tolist() == pytest.approx([-1, 0, 1], abs=0.01)
    assert outcome.validation_loss == pytest.approx(0, abs=1e-4)
