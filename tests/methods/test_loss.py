"""The vectorised loss against the supplement's equations, one pair and one target at a time."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal

from wscrl.config.methods import IlcmSpec
from wscrl.data.kinds import Pairs
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.beta_vae import four_phases, weights_at
from wscrl.methods.ilcm import collapse_penalty
from wscrl.nn.adam import FlatAdam

STANDARD = Normal(torch.tensor(0.0).double(), 1.0)
BATCH = 5
# With 90 steps in the ratio 1:2:3:3: phase, β, latent penalty and target floor, by step.
SCHEDULE = {
    3: (1, 1e-3, 0.01, None),
    15: (2, 0.35, 0.005, math.sqrt(0.025 * 1e-4)),
    25: (2, 0.7, 0.0, 1e-4),
    45: (3, 0.7, 0.0, 1e-4),
    80: (4, 0.7, 0.0, 1e-4),
}


def random_model(name, n, seed, **settings):
    spec = IlcmSpec(
        steps=90, beta=0.7, alpha=0.3, gamma=2.0, hidden=(6, 5), solution_hidden=(4, 3), **settings
    )
    model = build_method(name, spec, Sizes(n + 1, n), seed).double()
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    x = torch.randn(BATCH, n + 1, generator=generator).double()
    # Small changes keep the target posterior soft, so that every target matters.
    x_after = x + 0.1 * torch.randn(BATCH, n + 1, generator=generator)
    return model, x, x_after


def solution_function(model, i, e_i, e, readable):
    """s_i(e_i; e), from member i's own weights."""
    context = torch.stack([e[j] if j in readable else 0 * e[j] for j in range(len(e))])
    nets, hidden = model.solution.nets, context
    for layer, (weight, bias) in enumerate(zip(nets.weights, nets.biases, strict=True)):
        hidden = (nets.activation(hidden) if layer else hidden) @ weight[i] + bias[i, 0]
    shift = hidden[0]
    if model.solution.skip is not None:
        shift = shift + context @ model.solution.skip[:, i]
    return (e_i - shift) / (0.2 + 9.8 * hidden[1].clamp(max=10).exp())


def log_likelihood(model, x, e):
    mean, std = model.decoder(e[None])
    return Normal(mean, std).log_prob(x).sum()


def encode(model, x, noise):
    mean, std = (part[0] for part in model.encoder(x[None]))
    return Normal(mean, std), mean + std * noise


def target_posterior(model, change, floor):
    minus_a, b, c = model.intervention_encoder.log_coefficients.exp()
    logits = [0 * b] + [-minus_a + b * abs(d) + c * d**2 for d in change]
    q = torch.stack(logits).softmax(0) + floor
    return q / q.sum()


def literal_loss(model, x, x_after, schedule, readable, seed, regularise=True, likeliest="all"):
    straight_through = model.spec.straight_through
    phase, beta, latent_penalty, floor = schedule
    n = model.encoder(x).mean.shape[1]
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(2, BATCH, n, generator=generator, dtype=x.dtype)
    lambdas = torch.rand(BATCH, n, generator=generator, dtype=x.dtype)
    total, posteriors = 0, []
    for b in range(BATCH):
        (q_e, e0), (q_after, e1) = (
            encode(model, x[b], noise[0, b]),
            encode(model, x_after[b], noise[1, b]),
        )
        total += latent_penalty * (e0 @ e0 + e1 @ e1)
        if phase == 1:  # Eq. 17
            log_prior = STANDARD.log_prob(e0).sum() + STANDARD.log_prob(e1).sum()
            log_q = q_e.log_prob(e0).sum() + q_after.log_prob(e1).sum()
            fit = log_likelihood(model, x[b], e0) + log_likelihood(model, x_after[b], e1)
            total -= fit + beta * (log_prior - log_q)
            continue

        q = target_posterior(model, q_after.mean - q_e.mean, floor)
        is_hard = phase == 4 and not straight_through
        posteriors.append((q == q.max()) + q - q.detach() + 1e-9 if is_hard else q)
        ranked = target_posterior(model, q_after.mean - q_e.mean, 0).argsort(descending=True)
        targets = ranked[: None if likeliest == "all" else likeliest].tolist()
        for target in targets:
            e, e_after, log_q, log_prior = [], [], 0, -math.log(n + 1)
            for i in range(n):  # Eq. 14
                if target == i + 1:
                    e.append(e0[i])
                    e_after.append(e1[i])
                    log_q += q_e.log_prob(e0)[i] + q_after.log_prob(e1)[i]
                else:
                    share = lambdas[b, i]
                    e.append(share * e0[i] + (1 - share) * e1[i])
                    e_after.append(e[i])
                    mean = share * q_e.mean[i] + (1 - share) * q_after.mean[i]
                    variance = share**2 * q_e.variance[i] + (1 - share) ** 2 * q_after.variance[i]
                    log_q += Normal(mean, variance.sqrt()).log_prob(e[i])
                log_prior += STANDARD.log_prob(e[i])
            e, e_after = torch.stack(e), torch.stack(e_after)
            if target and phase > 2:  # Eq. 15, with the slope from autograd
                new = e_after[target - 1]
                z = solution_function(model, target - 1, new, e, readable(target - 1))
                (slope,) = torch.autograd.grad(z, new, create_graph=True)
                log_prior += STANDARD.log_prob(z) + slope.abs().log()
            weight = q[target] / q[targets].sum()
            if phase == 4:  # Eq. 20, straight through
                weight = float(target == targets[0]) + straight_through * (weight - weight.detach())
            else:
                log_q += weight.log()
            fit = log_likelihood(model, x[b], e) + log_likelihood(model, x_after[b], e_after)
            total -= weight * (fit + beta * (log_prior - log_q))
        for observed, code in ((x[b], e0), (x_after[b], e1)):
            total += regularise * 0.3 * (model.decoder(code[None]).mean - observed).square().sum()
    total = total / BATCH
    if posteriors and regularise:
        batch_q = sum(posteriors) / BATCH
        total = total - 2.0 * -(batch_q * batch_q.log()).sum()
    return total


def assert_same_value_and_gradients(model, fast, slow):
    torch.testing.assert_close(fast, slow, rtol=1e-9, atol=1e-9)
    parameters = list(model.parameters())
    gradients = [torch.autograd.grad(v, parameters, materialize_grads=True) for v in (fast, slow)]
    torch.testing.assert_close(*gradients, rtol=1e-7, atol=1e-8)
    assert any(gradient.abs().max() > 0 for gradient in gradients[0])


@pytest.mark.parametrize("step", SCHEDULE)
@pytest.mark.parametrize(
    ("name", "n", "settings"),
    [
        ("ilcm", 2, {}),
        ("ilcm", 4, {"activation": "silu", "linear_skip": True, "learn_decoder_std": False}),
        # Dead ReLUs would tie the targets, and leave the likeliest two undefined.
        ("ilcm", 4, {"likeliest_targets": 2, "activation": "silu"}),
        ("ilcm", 3, {"straight_through": False, "activation": "silu", "initialisation": "torch"}),
        ("dvae", 3, {"linear_skip": True}),
    ],
)
def test_fast_loss_and_gradients_equal_the_equations(name, n, settings, step):
    model, x, x_after = random_model(name, n, seed=step, **settings)
    order = [*list(range(1, n)), 0]
    if SCHEDULE[step][0] == 4:
        model.solution.restrict_to(order)

    def readable(i):
        if name == "dvae":
            return []
        return order[: order.index(i)] if SCHEDULE[step][0] == 4 else set(range(n)) - {i}

    fast = model.loss(x, x_after, step, torch.Generator().manual_seed(7))["total"]
    likeliest = settings.get("likeliest_targets", "all")
    slow = literal_loss(model, x, x_after, SCHEDULE[step], readable, 7, likeliest=likeliest)

    assert_same_value_and_gradients(model, fast, slow)


@pytest.mark.parametrize(("name", "phase"), [("ilcm", 3), ("ilcm", 4), ("beta-vae", 1)])
def test_validation_loss_is_the_plain_negative_elbo_under_the_phases_posterior(name, phase):
    model, x, x_after = random_model(name, 3, seed=1, straight_through=False, activation="silu")
    model.phase = phase

    fast = model.validation_loss(x, x_after, torch.Generator().manual_seed(7))
    slow = literal_loss(
        model, x, x_after, (phase, 1.0, 0.0, 0.0), lambda i: {0, 1, 2} - {i}, 7, regularise=False
    )

    assert_same_value_and_gradients(model, fast, slow)


def test_beta_vae_keeps_the_unpaired_loss_and_reaches_its_final_beta():
    model, x, x_after = random_model("beta-vae", 3, seed=2)

    fast = model.loss(x, x_after, 80, torch.Generator().manual_seed(7))["total"]

    noise = torch.randn(2, BATCH, 3, generator=torch.Generator().manual_seed(7), dtype=x.dtype)
    pair = torch.stack([x, x_after])
    mean, std = model.encoder(pair)
    error = (model.decoder(mean + std * noise).mean - pair).square().sum() / BATCH
    slow = literal_loss(model, x, x_after, (1, 0.7, 0.0, None), None, 7) + 0.3 * error
    assert_same_value_and_gradients(model, fast, slow)


@pytest.mark.parametrize(("share", "betas"), [(0.5, [0, 0.5, 1, 1]), (1, [0, 0.25, 0.5, 1])])
def test_beta_rises_over_its_share_of_phase_two(share, betas):
    model = build_method("ilcm", IlcmSpec(steps=90, beta_ramp=share), Sizes(2, 2), seed=0)

    assert [model.regime(step).beta for step in (10, 15, 20, 30)] == betas


@pytest.mark.parametrize("step", SCHEDULE)
@pytest.mark.parametrize("likeliest", ["all", 2])
def test_a_training_step_never_reads_a_tensor_on_the_host(step, likeliest):
    # Tensors on the meta device have no values, so any such read raises.
    model, x, x_after = random_model("ilcm", 3, seed=0, likeliest_targets=likeliest)
    model, pairs = model.to("meta"), (x.to("meta"), x_after.to("meta"))
    optimizer, generator = FlatAdam(model.parameters()), torch.Generator()

    terms = model.loss(*Pairs(*pairs).batch(4, generator, step), step, generator)
    optimizer.minimise(terms["total"], 1e-3, max_norm=10)

    with pytest.raises(RuntimeError, match="meta"):
        terms["total"].item()


def test_a_step_takes_as_many_operations_for_twenty_variables_as_for_two():
    def operations(n):
        model, x, x_after = random_model("ilcm", n, seed=0)
        seen, pending = set(), [model.loss(x, x_after, 45, torch.Generator())["total"].grad_fn]
        while pending:
            if (node := pending.pop()) is not None and node not in seen:
                seen.add(node)
                pending += [parent for parent, _ in node.next_functions]
        return len(seen)

    assert operations(20) == operations(2)


def test_networks_start_at_their_stated_values():
    model = build_method("ilcm", IlcmSpec(), Sizes(3, 3), seed=0)
    x = torch.randn(8, 3, generator=torch.Generator().manual_seed(0))

    assert model.encoder(x).std.detach() == pytest.approx(0.01, abs=2e-4)
    assert model.decoder(x).std.detach() == pytest.approx(0.1, abs=2e-4)
    assert model.solution.conditional(x).std.detach() == pytest.approx(10, rel=1e-5)
    logits = torch.tensor([0, -3 + 15 * 0.2 + 15 * 0.04, -3])
    torch.testing.assert_close(
        model.intervention_encoder(torch.tensor([[-0.2, 0]]))[0], logits.log_softmax(0)
    )


@pytest.mark.parametrize("n", [2, 20])
def test_the_collapse_penalty_runs_from_minus_log_targets_to_zero(n):
    one_each = (60 * torch.eye(n + 1)).log_softmax(dim=1)

    assert collapse_penalty(one_each) == pytest.approx(-math.log(n + 1))
    assert collapse_penalty(one_each[[0, 0]]) == pytest.approx(0, abs=1e-6)


@given(st.integers(20, 500), st.tuples(*[st.floats(0.001, 100)] * 4))
def test_phases_tile_the_steps_and_beta_stays_in_range(steps, lengths):
    phases = four_phases(IlcmSpec(steps=steps, phase_lengths=lengths))

    assert [step for phase in phases for step in range(phase.start, phase.stop)] == [*range(steps)]
    for phase in phases:
        for step in range(phase.start, phase.stop):
            weights = weights_at(step, phases, final_beta=2.0)
            assert weights.phase == phase.number
            assert 0 <= weights.beta <= 2
