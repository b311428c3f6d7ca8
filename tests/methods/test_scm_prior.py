"""The SCM prior of `invariant-noise`, and the phase that trains a flow under it."""

import numpy as np
import torch
from scipy.stats import multivariate_normal

from wscrl import training
from wscrl.config.methods import InvariantSpec
from wscrl.data.kinds import Environments
from wscrl.methods.base import EnvironmentSizes, build_method
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.methods.unpaired.invariance.prior import ScmPrior


def test_the_prior_starts_at_the_densities_of_a_mixed_linear_scm():
    rng = np.random.default_rng(0)
    weights = np.triu(rng.normal(size=(3, 3)), k=1)
    mixing = rng.normal(size=(3, 3))
    targets = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 1]], bool)
    gaussians = []
    for hit in targets:  # Soft interventions, which halve a target's slopes.
        from_noise = np.linalg.inv(np.eye(3) - weights * np.where(hit, 0.5, 1)) @ mixing
        covariance = from_noise.T @ np.diag(1.0 + hit) @ from_noise
        gaussians.append(multivariate_normal(1 + 2 * hit @ from_noise, covariance))
    means = np.array([each.mean for each in gaussians])
    moments = Moments(np.full(4, 1000.0), means, np.array([each.cov for each in gaussians]))
    u = gaussians[0].rvs(20, random_state=rng)

    prior = ScmPrior(4, 3)
    prior.start_from(moments, np.linalg.inv(mixing), targets)

    densities = prior(torch.tensor(u).float()).detach() - 3 * np.log(2 * np.pi) / 2
    expected = np.array([each.logpdf(u) for each in gaussians]).T
    np.testing.assert_allclose(densities, expected, atol=1e-3)


def test_a_second_phase_that_learns_few_rows_by_heart_is_undone():
    generator = torch.Generator().manual_seed(0)
    environment = torch.arange(60) % 3
    shifts = torch.eye(3, 6)[environment].roll(-1, dims=1)
    splits = [
        Environments(torch.randn(60, 6, generator=generator) + shifts, environment)
        for _ in range(2)
    ]
    sizes = EnvironmentSizes(6, 2, environments=3)

    def fit(**settings):
        spec = InvariantSpec(encoder="flow", layers=2, batch_size=96, **settings)
        model = build_method("invariant-noise", spec, sizes, seed=0)
        outcome = training.fit(model, spec, *splits, seed=0)
        return model.represent(splits[1].x), outcome.validation_loss

    torch.testing.assert_close(fit(steps=160, scm_share=0.875), fit(steps=20))
