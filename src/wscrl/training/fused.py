"""A CPU's training step as one call into native/ilcm.c, for ILCM, dVAE and the β-VAE on features.

It draws what torch's step draws, in the same order, so the two differ only by rounding.
"""

from ctypes import CDLL, POINTER, Structure, byref, c_float, c_long, c_void_p
from typing import TYPE_CHECKING, TypeGuard, cast

import torch
from torch import Tensor

from wscrl.config.methods import IlcmSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import TrainedMethod
from wscrl.methods.beta_vae import BetaVae, Weights
from wscrl.native.networks import MOST_UNITS, Adam, Network, Parameters, is_plain
from wscrl.nn.adam import FlatAdam
from wscrl.nn.gaussian import GaussianMlp

if TYPE_CHECKING:  # So that an edit to ILCM reruns no other method.
    from wscrl.methods.ilcm import Ilcm

# As in ilcm.c.
MOST_VARIABLES = 32
TERMS = ("total", "reconstruction", "kl", "consistency", "latent_size", "collapse")


class _GaussianMlp(Structure):
    _fields_ = (
        ("network", Network),
        ("learns_std", c_long),
        ("std", c_float),
        ("std_offset", c_float),
        ("min_std", c_float),
    )


class _Solution(Structure):
    _fields_ = (
        ("networks", POINTER(Network)),
        ("context", c_void_p),
        ("features", c_long),
        ("min_scale", c_float),
        ("initial_scale", c_float),
        ("max_log_growth", c_float),
    )


class _Coefficients(Structure):
    _fields_ = (("values", c_void_p), ("gradient", c_void_p), ("are_logarithms", c_long))


class _Step(Structure):
    _fields_ = (
        ("features", c_long),
        ("variables", c_long),
        ("batch", c_long),
        ("encoder", _GaussianMlp),
        ("decoder", _GaussianMlp),
        ("solution", _Solution),
        ("coefficients", _Coefficients),
        ("adam", Adam),
        ("observations", c_void_p * 2),
        ("rows", c_void_p),
        ("noise", c_void_p),
        ("shares", c_void_p),
        ("phase", c_long),
        ("candidates", c_long),
        ("straight_through", c_long),
        ("beta", c_float),
        ("latent_penalty", c_float),
        ("alpha", c_float),
        ("gamma", c_float),
        ("target_floor", c_float),
        ("tiny", c_float),
        ("max_norm", c_float),
        ("terms", c_void_p),
    )


def can_fuse(method: TrainedMethod, data: Data) -> TypeGuard[BetaVae]:
    """Not for a subclass, which may have another loss."""
    if not vars(type(method)).get("has_kernel") or not all(map(is_plain, data)):
        return False
    spec, sizes = cast(BetaVae, method).spec, cast(BetaVae, method).sizes
    latents = sizes.variables + sizes.spare
    units = 2 * (sizes.features + latents) + sum(spec.hidden)
    if isinstance(spec, IlcmSpec):
        units = max(units, latents * (1 + spec.solution_features) + sum(spec.solution_hidden))
    is_small = latents <= MOST_VARIABLES and units <= MOST_UNITS
    return is_small and spec.accumulate == 1 and not sizes.resolution


class FusedSteps:
    """The steps of one phase. The tensors that the kernel points into live as long as this does."""

    def __init__(
        self,
        library: CDLL,
        method: BetaVae,
        data: Data,
        optimizer: FlatAdam,
        generator: torch.Generator,
        max_norm: float,
    ) -> None:
        self.library, self.method, self.generator = library, method, generator
        self.parameters = Parameters(optimizer)
        self.observations = [method.whitening(half).contiguous() for half in data]
        batch = method.spec.batch_size
        latents = method.sizes.variables + method.sizes.spare
        self.rows = torch.zeros(batch, dtype=torch.long)
        self.noise = torch.zeros(2, batch, latents)
        self.shares = torch.zeros(batch, latents)
        self.values = torch.zeros(len(TERMS))
        self.step = _Step(
            features=method.sizes.features,
            variables=latents,
            batch=batch,
            encoder=self._gaussian(cast(GaussianMlp, method.encoder)),
            decoder=self._gaussian(cast(GaussianMlp, method.decoder)),
            adam=self.parameters.adam(),
            observations=(c_void_p * 2)(*(half.data_ptr() for half in self.observations)),
            rows=self.rows.data_ptr(),
            noise=self.noise.data_ptr(),
            shares=self.shares.data_ptr(),
            phase=0,
            max_norm=max_norm,
            terms=self.values.data_ptr(),
        )
        self.weights: Weights | None = None
        self.terms: dict[str, Tensor] = {}

    def take(self, weights: Weights, learning_rate: float) -> dict[str, Tensor]:
        """Returns the terms of the loss, which the next step overwrites."""
        self.draw(weights)
        self.library.take_ilcm_step(byref(self.step), c_float(learning_rate))
        return self.terms

    def draw(self, weights: Weights) -> None:
        """Set the kernel's schedule, and draw the step's batch and noise."""
        if weights != self.weights:
            self._schedule(weights)
        self.rows.random_(len(self.observations[0]), generator=self.generator)
        self.noise.normal_(generator=self.generator)
        if self.step.phase > 1:
            self.shares.uniform_(generator=self.generator)

    def _schedule(self, weights: Weights) -> None:
        method, step = self.method, self.step
        phase = weights.phase if hasattr(method, "intervention_encoder") else 1
        if phase != step.phase:
            step.phase = phase
            self.terms = dict(zip(TERMS, self.values.unbind(), strict=True))
            if phase > 1:
                self._add_pair_model(cast("Ilcm", method), phase)
            else:
                del self.terms["collapse"]
        factors = method.factors(weights)
        step.beta = factors["kl"]
        step.latent_penalty = factors["latent_size"]
        step.alpha = factors["consistency"]
        step.gamma = factors.get("collapse", 0)
        step.target_floor = weights.target_floor
        self.weights = weights

    def _add_pair_model(self, method: "Ilcm", phase: int) -> None:
        targets = self.step.variables + 1
        likeliest = method.likeliest_targets(phase)
        self.step.candidates = targets if likeliest == "all" else min(likeliest, targets)
        self.step.straight_through = method.spec.straight_through
        self.step.tiny = method.entropy_guard
        stored = method.intervention_encoder.stored
        self.step.coefficients = _Coefficients(
            values=stored.data_ptr(),
            gradient=self.parameters.gradient_of(stored) if stored.requires_grad else None,
            are_logarithms=method.intervention_encoder.learns_logarithms,
        )
        if phase > 2:
            functions = method.solution
            self.step.solution = _Solution(
                networks=self.parameters.stacked(functions.nets, functions.skip),
                context=functions.context.data_ptr(),
                features=functions.features,
                min_scale=functions.min_scale,
                initial_scale=functions.initial_scale,
                max_log_growth=functions.max_log_growth,
            )

    def _gaussian(self, net: GaussianMlp) -> _GaussianMlp:
        return _GaussianMlp(
            network=self.parameters.sequential(net.net, net.skip),
            learns_std=net.learn_std,
            std=float(net.std),
            std_offset=net.std_offset,
            min_std=net.min_std,
        )
