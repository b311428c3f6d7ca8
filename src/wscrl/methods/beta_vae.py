"""The β-VAE baseline (D.1), whose loss is also ILCM's first phase, and the phases of C.3."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import VaeSpec
from wscrl.data.kinds import Observations, sample_of
from wscrl.methods.base import Phase, Sizes, TrainedMethod
from wscrl.methods.embedding import embed
from wscrl.nn.conv import ConvDecoder, ConvEncoder
from wscrl.nn.gaussian import GaussianMlp, standard_log_density
from wscrl.nn.whitening import Centring, Whitening

PRETRAINING_BETA = 1e-3
LATENT_PENALTY = 0.01
FIRST_TARGET_FLOOR = 0.025
LAST_TARGET_FLOOR = 1e-4


@dataclass(frozen=True)
class Weights:
    """The loss's settings at one step."""

    phase: int
    beta: float
    latent_penalty: float
    target_floor: float


def four_phases(spec: VaeSpec) -> tuple[Phase, ...]:
    """Split the steps; phase 2 continues phase 1's optimiser and the others restart it."""
    ends = accumulate(spec.phase_lengths, initial=0.0)
    bounds = [round(spec.steps * end / sum(spec.phase_lengths)) for end in ends]
    return tuple(
        Phase(number, start, stop, restarts=number != 2)
        for number, (start, stop) in enumerate(pairwise(bounds), start=1)
    )


def weights_at(
    step: int, phases: tuple[Phase, ...], final_beta: float, ramp_share: float = 0.5
) -> Weights:
    """β rises, and the penalty and the floor fade, over the first share of phase 2."""
    phase = next(phase.number for phase in phases if step < phase.stop)
    if phase == 1:
        return Weights(phase, PRETRAINING_BETA, LATENT_PENALTY, FIRST_TARGET_FLOOR)
    length = ramp_share * (phases[1].stop - phases[1].start)
    ramp = min(1.0, (step - phases[1].start) / length) if phase == 2 else 1.0
    floor = FIRST_TARGET_FLOOR * (LAST_TARGET_FLOOR / FIRST_TARGET_FLOOR) ** ramp
    return Weights(phase, ramp * final_beta, (1 - ramp) * LATENT_PENALTY, floor)


INITIAL_ENCODER_STD = 0.01
EMBEDDING_STD = 0.1


def autoencoder(spec: VaeSpec, sizes: Sizes) -> tuple[nn.Module, nn.Module]:
    """The encoder and the decoder: convolutional for pixels, and otherwise MLPs."""
    features = sizes.features
    variables = sizes.variables + sizes.spare
    if sizes.resolution:
        return (
            ConvEncoder(spec, sizes.resolution, variables, INITIAL_ENCODER_STD),
            ConvDecoder(spec, sizes.resolution, variables),
        )
    # A random rotation and its inverse: the autoencoder starts out lossless.
    skip = nn.init.orthogonal_(torch.empty(features, variables)) if spec.linear_skip else None
    encoder = GaussianMlp(
        [features, *spec.hidden, variables],
        spec.activation,
        std=INITIAL_ENCODER_STD,
        learn_std=True,
        skip=skip,
        initialisation=spec.initialisation,
    )
    decoder = GaussianMlp(
        [variables, *reversed(spec.hidden), features],
        spec.activation,
        std=spec.decoder_std,
        learn_std=spec.learn_decoder_std,
        min_std=spec.min_decoder_std,
        skip=None if skip is None else skip.T,
        initialisation=spec.initialisation,
    )
    return encoder, decoder


class BetaVae(TrainedMethod):
    """Treats the two halves of a pair as independent draws."""

    # native/ilcm.c has this class's loss. A subclass must say so again.
    has_kernel = True

    validates_by_likelihood = True

    def __init__(self, spec: VaeSpec, sizes: Sizes) -> None:
        super().__init__()
        self.spec, self.sizes = spec, sizes
        self.phases = four_phases(spec)
        self.whitening = (Centring if sizes.resolution else Whitening)(sizes.features)
        self.encoder, self.decoder = autoencoder(spec, sizes)
        self.start: tuple[Observations, Tensor] | None = None

    def prepare(self, x: Observations) -> None:
        if self.spec.whiten:
            self.whitening.fit(sample_of(x))
        if self.spec.isomap_start:
            coordinates = embed(x, self.sizes.variables, self.spec.straighten_start)
            self.start = x, functional.pad(coordinates, (0, self.sizes.spare))

    def encode(self, x: Tensor) -> Tensor:
        """The posterior mean, shape (batch, n)."""
        return self.encoder(self.whitening(x)).mean

    def decode(self, e: Tensor) -> Tensor:
        """The likeliest observations, shape (..., features)."""
        return self.whitening.undo(self.decoder(e).mean)

    def represent(self, x: Tensor) -> Tensor:
        return self.encode(x)[..., None]

    def observe(self, z: Tensor) -> Tensor:
        return self.decode(z)

    def regime(self, step: int) -> Weights:
        return weights_at(step, self.phases, self.spec.beta, self.spec.beta_ramp)

    def regresses(self, weights: Weights) -> bool:
        """Whether the step fits the Isomap coordinates, and not the ELBO."""
        return weights.phase == 1 and self.start is not None

    def loss(
        self, x: Tensor, x_after: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        weights = self.regime(step)
        if self.start and self.regresses(weights):
            observations, coordinates = self.start
            rows = torch.randint(
                len(coordinates), (2 * len(x),), generator=generator, device=x.device
            )
            inputs = self.whitening(observations.index_select(0, rows))
            terms = self.start_terms(inputs, coordinates[rows])
            return {"total": terms["reconstruction"] + terms["embedding"], **terms}
        terms = self.terms(self.whitening(torch.stack([x, x_after])), weights, generator)
        total = terms["reconstruction"]
        for name, factor in self.factors(weights).items():
            if factor and name in terms:
                total = total.add(terms[name], alpha=factor)
        return {"total": total, **terms}

    def validation_loss(self, x: Tensor, x_after: Tensor, generator: torch.Generator) -> Tensor:
        terms = self.validation_terms(self.whitening(torch.stack([x, x_after])), generator)
        return terms["reconstruction"] + terms["kl"]

    def factors(self, weights: Weights) -> dict[str, float]:
        """The weight of each term that the total adds to the reconstruction error."""
        alpha = self.spec.alpha if weights.phase > 1 else 0  # Eq. 17 has no such term.
        return {"kl": weights.beta, "latent_size": weights.latent_penalty, "consistency": alpha}

    def terms(
        self, pair: Tensor, weights: Weights, generator: torch.Generator
    ) -> dict[str, Tensor]:
        """Unweighted batch means for whitened pairs of shape (2, batch, features)."""
        return unpaired_terms(self.encoder, self.decoder, pair, generator)

    def validation_terms(self, pair: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        """Like `terms`, but free of schedules."""
        return unpaired_terms(self.encoder, self.decoder, pair, generator)

    def start_terms(self, x: Tensor, coordinates: Tensor) -> dict[str, Tensor]:
        """What takes the place of `terms` in phase 1, given Isomap coordinates."""
        return regression_terms(self.encoder, self.decoder, x, coordinates)


def regression_terms(
    encoder: nn.Module, decoder: nn.Module, x: Tensor, e: Tensor
) -> dict[str, Tensor]:
    """Fit the encoder to the coordinates e and the decoder to their inverse, per pair."""
    return {
        "reconstruction": -2 * decoder(e).log_density(x).sum() / len(x),
        "embedding": ((encoder(x).mean - e) / EMBEDDING_STD).square().sum() / len(x),
    }


def unpaired_terms(
    encoder: nn.Module, decoder: nn.Module, pair: Tensor, generator: torch.Generator
) -> dict[str, Tensor]:
    """Eq. 17's terms, and the squared error, as means over a batch of pairs."""
    batch = pair.shape[1]
    posterior = encoder(pair)
    e = posterior.sample(generator)
    decoded = decoder(e)
    return {
        "reconstruction": -decoded.log_density(pair).sum() / batch,
        "kl": (posterior.log_density(e) - standard_log_density(e)).sum() / batch,
        "consistency": (decoded.mean - pair).square().sum() / batch,
        "latent_size": e.square().sum() / batch,
    }
