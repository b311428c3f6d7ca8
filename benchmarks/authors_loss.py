"""Our ILCM's loss and gradients beside those of the authors' own model, in float64.

    python benchmarks/authors_loss.py <a checkout of the authors' code>

Their code needs nflows. Their model runs as released, on our weights and on the same noise. The
loss is compared as it is, and again after ours is given the four differences that
docs/method.md lists. The status is 1 if the two then differ by more than rounding.
"""

import importlib
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from unittest.mock import patch

import torch
from torch import Tensor, nn

from wscrl.checkout import PRESETS
from wscrl.config.loading import load_config
from wscrl.data.kinds import Pairs
from wscrl.methods import ilcm
from wscrl.methods.base import Sizes, build_method
from wscrl.nn import solution
from wscrl.nn.gaussian import Gaussian, GaussianMlp

SIZES, BATCH = (2, 10), 64
# Their constants, such as log 2π in nflows and the least scale, are rounded to float32.
TOLERANCE = 1e-6
Tensors = dict[str, Tensor]


def our_model(variables: int) -> ilcm.Ilcm:
    """That of `paper`, at random weights, since the solution functions start at zero."""
    spec = load_config(PRESETS, {"preset": "paper"}).scaling.method_spec("ilcm")
    model = build_method("ilcm", spec, Sizes(variables, variables), seed=0).double()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model


class TheirLoss(nn.Module):
    """Their model and their criterion, as their training loop calls them."""

    def __init__(self, ours: ilcm.Ilcm) -> None:
        super().__init__()
        lcm, causal, vae, training = (
            importlib.import_module(f"ws_crl.{name}")
            for name in ("lcm", "causal", "encoder.vae", "training")
        )
        n, self.spec = ours.sizes.variables, ours.spec
        scm = causal.implicit_scm.MLPImplicitSCM(
            "none",
            0.01,
            n,
            hidden_layers=len(self.spec.solution_hidden),
            hidden_units=self.spec.solution_hidden[0],
            homoskedastic=False,
            min_std=solution.MIN_SCALE,
        )
        encoder, decoder = (
            vae.GaussianEncoder([*self.spec.hidden], n, n, init_std=0.1, min_std=net.min_std)
            for net in (ours.encoder, ours.decoder)
        )
        targets = causal.interventions.HeuristicInterventionEncoder()
        self.model = lcm.ILCM(scm, encoder, decoder, targets, dim_z=n).double()
        self.criterion = training.VAEMetrics(n)

    def forward(self, pair: Tensor, weights: ilcm.Weights) -> Tensor:
        elbo, outputs = self.model(
            *pair,
            beta=weights.beta,
            pretrain=weights.phase == 1,
            model_interventions=weights.phase > 2,
            deterministic_intervention_encoder=weights.phase == 4,
            intervention_encoder_offset=weights.target_floor,
        )
        return self.criterion(
            elbo,
            torch.zeros(BATCH, dtype=torch.long),
            z_regularization_amount=weights.latent_penalty,
            consistency_regularization_amount=self.spec.alpha,
            intervention_entropy_regularization_amount=self.spec.gamma,
            **outputs,
        )[0]


def as_their_weights(ours: ilcm.Ilcm) -> Tensors:
    """Functions of our parameters, so that their loss has a gradient with respect to ours."""
    a, b, c = ours.intervention_encoder.stored
    weights = {
        f"intervention_encoder.{name}": value
        for name, value in {"alpha": a, "beta": b, "gamma": c}.items()
    }
    weights |= _gaussian_weights("encoder", ours.encoder)
    weights |= _gaussian_weights("decoder", ours.decoder)
    for variable in range(ours.sizes.variables):
        weights |= _solution_weights(variable, ours.solution)
    return {f"model.{name}": value for name, value in weights.items()}


def _gaussian_weights(name: str, ours: GaussianMlp) -> Tensors:
    *body, head = (layer for layer in ours.net if isinstance(layer, nn.Linear))
    weights = {
        f"{name}.net.{2 * depth}.{kind}": value
        for depth, layer in enumerate(body)
        for kind, value in layer.named_parameters()
    }
    for kind, value in head.named_parameters():
        mean, std = value.chunk(2)
        weights[f"{name}.mean_head.{kind}"] = mean
        weights[f"{name}.std_head.0.{kind}"] = std + ours.std_offset * (kind == "bias")
    return weights


def _solution_weights(variable: int, ours: solution.SolutionFunctions) -> Tensors:
    matrices = [each[variable].T for each in ours.nets.weights]
    biases = [each[variable, 0] for each in ours.nets.biases]
    # Theirs also reads the mask, and gives the scale before the shift.
    matrices[0] = torch.cat([matrices[0], torch.zeros_like(matrices[0])], dim=1)
    start = math.log(solution.INITIAL_SCALE - solution.MIN_SCALE)
    matrices[-1] = matrices[-1].flip(0)
    biases[-1] = biases[-1].flip(0) + torch.tensor([start, 0], dtype=torch.float64)
    prefix = f"scm.solution_functions.{variable}.param_net"
    return {
        f"{prefix}.{2 * depth}.{kind}": value
        for kind, values in {"weight": matrices, "bias": biases}.items()
        for depth, value in enumerate(values)
    }


@contextmanager
def fixed_draws(noise: Tensor, shares: Tensor) -> Iterator[None]:
    """They draw for the two halves in turn, and afresh for each target. We draw once."""
    halves = chain.from_iterable(repeat(noise))
    with (
        patch("torch.randn", lambda *_, **__: noise),
        patch("torch.randn_like", lambda _: next(halves)),
        patch("torch.rand", lambda *_, **__: shares),
        patch("torch.rand_like", lambda _: shares),
    ):
        yield


def with_their_differences(ours: ilcm.Ilcm, pair: Tensor, step: int) -> Tensor:
    weights, generator = ours.regime(step), torch.Generator()
    with patch.object(ilcm, "project", _averaged_gaussians):
        terms = ours.loss(*pair, step, generator)
    if weights.phase == 1:
        return terms["total"] + ours.spec.alpha * terms["consistency"]
    mean = ours.encoder(pair).mean
    log_q = ilcm.with_floor(ours.intervention_encoder(mean[1] - mean[0]), weights.target_floor)
    q = log_q.exp()
    if weights.phase == 4:
        # Where q is 1, so that q² log q is q log q. We guard both factors of the entropy against 0.
        shares = ilcm.straight_through_argmax(q).mean(dim=0)
        collapse = torch.dot(shares, (shares + ilcm.TINY).log())
        return terms["total"] + ours.spec.gamma * (collapse - terms["collapse"])
    return terms["total"] + weights.beta * ((q.square() - q) * log_q).sum() / BATCH


def _averaged_gaussians(e: Tensor, posterior: Gaussian, _: object) -> tuple[Tensor, Gaussian]:
    """One draw from the average of the two means and deviations, in place of two draws' average."""
    share = torch.rand(e.shape[1:])
    mean, std = (share * each[0] + (1 - share) * each[1] for each in posterior)
    return mean + std * torch.randn(e.shape)[0], Gaussian(mean, std)


def distances(loss: Tensor, theirs: Tensor, ours: nn.Module) -> tuple[float, float]:
    """Relative differences of the loss and of the gradient."""
    wanted = [parameter for parameter in ours.parameters() if parameter.requires_grad]
    gradient, expected = (
        nn.utils.parameters_to_vector(
            part.contiguous()
            for part in torch.autograd.grad(each, wanted, retain_graph=True, materialize_grads=True)
        )
        for each in (loss, theirs)
    )
    return abs(loss / theirs - 1).item(), ((gradient - expected).norm() / expected.norm()).item()


def main(checkout: str) -> None:
    sys.path.insert(0, checkout)
    torch.manual_seed(0)
    worst = 0.0
    for n in SIZES:
        ours = our_model(n)
        their_loss = TheirLoss(ours)
        x, change, *noise = torch.randn(4, BATCH, n, dtype=torch.float64)
        pair = torch.stack([x, x + change * (torch.rand_like(x) < 1 / n)])
        shares = torch.rand_like(x)
        for phase in ours.phases:
            ours.enter_phase(phase, Pairs(*pair), torch.Generator())
            step = (3 * phase.start + phase.stop) // 4
            with fixed_draws(torch.stack(noise), shares):
                arguments = pair, ours.regime(step)
                theirs = torch.func.functional_call(their_loss, as_their_weights(ours), arguments)
                plain = ours.loss(*pair, step, torch.Generator())["total"]
                undone = with_their_differences(ours, pair, step)
            before, after = distances(plain, theirs, ours), distances(undone, theirs, ours)
            print(
                f"n = {n}, phase {phase.number}: loss and gradient differ by {before[0]:.0e} and "
                f"{before[1]:.0e}; with their differences, by {after[0]:.0e} and {after[1]:.0e}"
            )
            worst = max(worst, *after)
    sys.exit(None if worst <= TOLERANCE else f"They differ by {worst:.0e}.")


if __name__ == "__main__":
    main(sys.argv[1])
