"""The implicit latent causal model (C.2 and C.3).

Tensors that hold both halves of a pair have a leading axis of length 2.
"""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from wscrl.config.methods import IlcmSpec
from wscrl.data.kinds import Data, map_rows
from wscrl.methods.base import Phase, Sizes
from wscrl.methods.beta_vae import BetaVae, Weights
from wscrl.nn.conv import ConvEncoder
from wscrl.nn.gaussian import Gaussian, standard_log_density
from wscrl.nn.solution import InterventionEncoder, SolutionFunctions, greedy_order

Count = int | Literal["all"]
# Keeps the entropy's gradient finite in a batch that lacks some target.
TINY = 1e-9


class Ilcm(BetaVae):
    """A VAE over noise encodings, of which an intervention changes at most one."""

    spec: IlcmSpec
    has_kernel = True
    entropy_guard = TINY

    def __init__(self, spec: IlcmSpec, sizes: Sizes) -> None:
        super().__init__(spec, sizes)
        self.intervention_encoder = InterventionEncoder(
            spec.intervention_start, spec.learn_intervention_encoder, spec.intervention_logarithms
        )
        self.solution = SolutionFunctions(
            sizes.variables,
            spec.solution_hidden,
            spec.activation,
            spec.linear_skip,
            spec.solution_features,
        )
        self.phase = self.phases[-1].number

    def enter_phase(self, phase: Phase, pairs: Data, generator: torch.Generator) -> None:
        self.phase = phase.number
        if isinstance(self.encoder, ConvEncoder):
            self.encoder.frozen = phase.number >= 3
        # Most of the weights are theirs, and Adam would spend the first phases on zeros.
        self.solution.requires_grad_(phase.number >= 3)
        if phase.number == 4 and self.spec.fix_order:
            e = map_rows(self.encode, pairs[0])
            ancestry = self.solution.ancestry(e, generator, self.spec.mask)
            self.solution.restrict_to(greedy_order(ancestry))

    def represent(self, x: Tensor) -> Tensor:
        return self.solution(self.encode(x))[..., None]

    def observe(self, z: Tensor) -> Tensor:
        return self.decode(self.solution.inverse(z))

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        return self.intervention_encoder(self.encode(x_after) - self.encode(x)).argmax(dim=-1)

    def factors(self, weights: Weights) -> dict[str, float]:
        return super().factors(weights) | {"collapse": self.spec.gamma}

    def terms(
        self, pair: Tensor, weights: Weights, generator: torch.Generator
    ) -> dict[str, Tensor]:
        if weights.phase == 1:
            return super().terms(pair, weights, generator)
        return self._paired_terms(pair, weights, self.likeliest_targets(weights.phase), generator)

    def likeliest_targets(self, phase: int) -> Count:
        """How many targets the phase's loss sums over."""
        # Without a gradient through the argmax, the other targets would be computed for nothing.
        return 1 if phase == 4 and not self.spec.straight_through else self.spec.likeliest_targets

    def validation_terms(self, pair: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        """With the full prior and no floor, under the posterior that the phase trains on.

        Phase 4 never trains the soft posterior's unlikely targets, whose loss then only grows.
        """
        weights = Weights(max(3, self.phase), beta=1.0, latent_penalty=0.0, target_floor=0.0)
        likeliest = 1 if self.phase == 4 else self.spec.likeliest_targets
        return self._paired_terms(pair, weights, likeliest, generator)

    def _paired_terms(
        self, pair: Tensor, weights: Weights, likeliest: Count, generator: torch.Generator
    ) -> dict[str, Tensor]:
        """Eqs. 16 and 18, with every candidate target in one pass through the decoder."""
        _, batch, _ = pair.shape
        posterior = self.encoder(pair)
        e = posterior.sample(generator)
        shared, shared_posterior = project(e, posterior, generator)
        log_q = self.intervention_encoder(posterior.mean[1] - posterior.mean[0])
        # Ranked before the floor, which would tie all unlikely targets.
        targets = candidates(log_q, likeliest)
        log_q = with_floor(log_q, weights.target_floor)
        log_q_kept = log_q.gather(1, targets).log_softmax(dim=1)

        # Variable i's own entry is masked in its context, so one context serves every target.
        log_prior = standard_log_density(e[0])
        if weights.phase > 2:
            log_prior = log_prior + self.solution.conditional(shared).log_density(e[1])
        kl_shared = shared_posterior.log_density(shared) - standard_log_density(shared)
        kl_intervened = posterior.log_density(e).sum(dim=0) - log_prior
        kl = functional.pad(kl_intervened - kl_shared, (1, 0)).gather(1, targets)
        kl = kl + kl_shared.sum(dim=1, keepdim=True) + math.log(log_q.shape[1])

        intervened = targets[..., None] == torch.arange(1, log_q.shape[1], device=e.device)
        # A last row that keeps every coordinate gives the unprojected reconstruction.
        kept = functional.pad(intervened, (0, 0, 0, 1), value=True)
        decoded = self.decoder(torch.where(kept, e[:, :, None], shared[:, None]))
        log_likelihood = decoded.log_density(pair[:, :, None]).sum(dim=(0, 3))[:, :-1]

        q = log_q_kept.exp()
        if weights.phase == 4:
            q = straight_through_argmax(q)  # Eq. 20, under which log q is 0.
            if not self.spec.straight_through:
                log_q = (straight_through_argmax(log_q.exp()) + TINY).log()
        else:
            kl = kl + log_q_kept
        return {
            "reconstruction": -(q * log_likelihood).sum() / batch,
            "kl": (q * kl).sum() / batch,
            "consistency": (decoded.mean[:, :, -1] - pair).square().sum() / batch,
            "collapse": collapse_penalty(log_q),
            "latent_size": e.square().sum() / batch,
        }


def project(e: Tensor, posterior: Gaussian, generator: torch.Generator) -> tuple[Tensor, Gaussian]:
    """The random average λe + (1 - λ)ẽ of Eq. 14, and its distribution given λ.

    Args:
        e: Preliminary encodings drawn from `posterior`, shape (2, batch, n).
        posterior: The noise encoder's output.
        generator: Draws λ.
    """
    share = torch.rand(e.shape[1:], generator=generator, device=e.device, dtype=e.dtype)
    shares = torch.stack([share, 1 - share])
    mean = (shares * posterior.mean).sum(dim=0)
    std = (shares * posterior.std).square().sum(dim=0).sqrt()
    return (shares * e).sum(dim=0), Gaussian(mean, std)


def with_floor(log_q: Tensor, floor: float) -> Tensor:
    """Add `floor` to every probability and renormalise, so that no target dies early."""
    if floor == 0:
        return log_q
    return (log_q.exp() + floor).log() - math.log1p(floor * log_q.shape[1])


def candidates(log_q: Tensor, likeliest: Count) -> Tensor:
    """The targets to sum over, shape (batch, candidates).

    A posterior cut down to its likeliest targets and renormalised is still a
    variational posterior, so the loss still bounds the likelihood.
    """
    if likeliest == "all" or likeliest >= log_q.shape[1]:
        return torch.arange(log_q.shape[1], device=log_q.device).expand_as(log_q)
    # In an unchanged pair all variables tie, and `topk` would choose by the device.
    return log_q.argsort(dim=1, descending=True, stable=True)[:, :likeliest]


def straight_through_argmax(q: Tensor) -> Tensor:
    """One-hot in value, with the gradient of q."""
    hard = torch.zeros_like(q).scatter_(1, q.argmax(dim=1, keepdim=True), 1.0)
    return hard + (q - q.detach())


def collapse_penalty(log_q: Tensor) -> Tensor:
    """Negative entropy of the batch's mean target posterior, between -log(n + 1) and 0.

    Eq. 16 prints the opposite sign, which would reward using one target only.
    """
    log_batch_q = log_q.logsumexp(dim=0) - math.log(log_q.shape[0])
    return torch.dot(log_batch_q.exp(), log_batch_q)
