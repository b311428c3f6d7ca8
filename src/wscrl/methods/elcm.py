"""The explicit latent causal model (E.1): a VAE over causal variables, with an SCM as its prior.

Phase 1 is a β-VAE's, and phase 2 has the empty graph. In phase 3 the candidate graphs train side
by side. The one with the lowest validation loss is kept, and phase 4 trains it alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from wscrl.images.base import Pairs, chunks
from wscrl.methods.base import Phase, Sizes
from wscrl.methods.beta_vae import BetaVae, autoencoder
from wscrl.methods.schedule import Weights
from wscrl.nets.graph_distributions import graphs_for
from wscrl.nets.intervention import InterventionEncoder
from wscrl.nets.mechanisms import Mechanisms, noise_log_density, pair_log_density
from wscrl.specs.methods import ElcmSpec, IlcmSpec

SELECTION_CHUNK = 500
# The price of cycles rises in this many stairs, on each of which a CUDA graph can be replayed.
STAIRS = 20


@dataclass(frozen=True)
class ElcmWeights(Weights):
    """`searched` is the share of phase 3 that has passed."""

    thickness: float
    searched: float


class Elcm(BetaVae):
    """With `solved_encoder`, the networks' latents are the noise that z is solved from.

    Noise does not depend on the graph, so then all labelled DAGs share one autoencoder. Otherwise
    each unlabelled DAG gets a copy of its own.
    """

    spec: ElcmSpec

    def __init__(self, spec: ElcmSpec, sizes: Sizes) -> None:
        super().__init__(spec, sizes)
        n, shape = (
            sizes.variables,
            (spec.mechanism_hidden, spec.activation, spec.search != "exhaustive"),
        )
        self.graph = nn.Buffer(torch.zeros(1, 1, n, n))
        self.mechanisms = Mechanisms(1, n, *shape)
        self.graphs = graphs_for(spec.search, n, labelled=spec.solved_encoder)
        self.rival_mechanisms = Mechanisms(self.graphs.candidates, n, *shape)
        copies = 0 if spec.solved_encoder or self.graphs.candidates == 1 else self.graphs.candidates
        self.rivals = nn.ModuleList(nn.ModuleList(autoencoder(spec, sizes)) for _ in range(copies))
        self.rival_losses = nn.Buffer(torch.zeros(self.graphs.candidates))
        start = IlcmSpec().intervention_start
        self.intervention_encoder = (
            InterventionEncoder(start, learned=True) if spec.intervention_encoder else None
        )

    def enter_phase(self, phase: Phase, pairs: Pairs, generator: torch.Generator) -> None:
        own = nn.ModuleList([self.encoder, self.decoder])
        if phase.number == 3:
            for rival in self.rivals:
                rival.load_state_dict(own.state_dict())
        elif phase.number == 4:
            dags = self.graphs.likeliest()
            self.rival_losses.copy_(self._rival_losses(pairs, dags, generator))
            best = int(self.rival_losses.nan_to_num(torch.inf).argmin())
            self.graph.copy_(dags[best])
            self.mechanisms.take(self.rival_mechanisms, best)
            if self.rivals:
                own.load_state_dict(self.rivals[best].state_dict())

    def regime(self, step: int) -> ElcmWeights:
        weights, (_, second, third, _) = super().regime(step), self.phases
        ramp, searched = (
            min(1.0, max(0.0, (step - phase.start) / max(1, phase.stop - phase.start)))
            for phase in (second, third)
        )
        first, last = self.spec.thickness
        thickness = first * (last / first) ** ramp
        return ElcmWeights(
            **vars(weights), thickness=thickness, searched=int(STAIRS * searched) / STAIRS
        )

    def factors(self, weights: Weights) -> dict[str, float]:
        return super().factors(weights) | {"graph": weights.beta}

    def terms(
        self, pair: Tensor, weights: Weights, generator: torch.Generator
    ) -> dict[str, Tensor]:
        assert isinstance(weights, ElcmWeights)
        if weights.phase == 1:
            return super().terms(pair, weights, generator)
        if weights.phase != 3:
            terms = self._terms(pair, self.graph, False, weights.thickness, generator)
        else:
            graphs, penalty = self.graphs(
                pair.shape[1], generator, self.spec.edge_penalty, weights.searched
            )
            terms = self._terms(pair, graphs, True, weights.thickness, generator) | {
                "graph": penalty
            }
        return {name: term.mean() for name, term in terms.items()}

    def validation_terms(self, pair: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        terms = self._terms(pair, self.graph, False, self.spec.thickness[1], generator)
        return {name: term.mean() for name, term in terms.items()}

    def represent(self, x: Tensor) -> Tensor:
        latents = self.encode(x)
        if self.spec.solved_encoder:
            latents = self.mechanisms.solve(latents[None], self.graph)[0][0]
        return latents[..., None]

    def observe(self, z: Tensor) -> Tensor:
        if self.spec.solved_encoder:
            shift, scale = self.mechanisms(z[None], self.graph)
            z = (z - shift[0]) / scale[0]
        return self.decode(z)

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        means = torch.stack([self.encode(x), self.encode(x_after)])[None]
        if self.intervention_encoder:
            return self._log_q(means, self.mechanisms, self.graph)[0].argmax(dim=-1)
        density = noise_log_density if self.spec.solved_encoder else pair_log_density
        return density(self.mechanisms, means, self.graph, self.spec.thickness[1])[0].argmax(dim=-1)

    def _terms(
        self,
        pair: Tensor,
        graphs: Tensor,
        rivals: bool,
        thickness: float,
        generator: torch.Generator,
    ) -> dict[str, Tensor]:
        """Batch means for each candidate, or one for all where they share it."""
        coders: Iterable[Any] = (
            self.rivals if rivals and self.rivals else [(self.encoder, self.decoder)]
        )
        parts = []
        for encoder, decoder in coders:
            posterior = encoder(pair)
            latents = posterior.sample(generator)
            log_likelihood = decoder(latents).log_density(pair).sum()
            parts.append(
                (latents, posterior.mean, posterior.log_density(latents).sum(), log_likelihood)
            )
        latents, means, log_q, log_likelihood = (
            torch.stack(each) for each in zip(*parts, strict=True)
        )

        mechanisms = self.rival_mechanisms if rivals else self.mechanisms
        density = noise_log_density if self.spec.solved_encoder else pair_log_density
        joint = density(mechanisms, latents, graphs, thickness)
        if self.intervention_encoder:
            log_target = self._log_q(means, mechanisms, graphs)
            log_prior = (log_target.exp() * (joint - log_target)).sum(dim=-1)
        else:
            log_prior = joint.logsumexp(dim=-1)
        batch = pair.shape[1]
        return {
            "reconstruction": -log_likelihood / batch,
            "kl": log_q / batch - log_prior.mean(dim=1),
            "latent_size": latents.square().sum(dim=(1, 2, 3)) / batch,
        }

    def _log_q(self, means: Tensor, mechanisms: Mechanisms, graphs: Tensor) -> Tensor:
        """The intervention encoder reads the change of the noise, since effects move z too."""
        assert self.intervention_encoder
        noise = list(means.unbind(1))
        if not self.spec.solved_encoder:
            noise = [(z - shift) / scale for z in noise for shift, scale in [mechanisms(z, graphs)]]
        return self.intervention_encoder(noise[1] - noise[0])

    def _rival_losses(self, pairs: Pairs, dags: Tensor, generator: torch.Generator) -> Tensor:
        total = torch.zeros_like(self.rival_losses)
        for halves in zip(*(chunks(half, SELECTION_CHUNK) for half in pairs), strict=True):
            pair = self.whitening(torch.stack(halves))
            terms = self._terms(pair, dags[:, None], True, self.spec.thickness[1], generator)
            total += pair.shape[1] * (terms["reconstruction"] + terms["kl"])
        return total / len(pairs[0]) + self.spec.edge_penalty * dags.sum(dim=(1, 2))
