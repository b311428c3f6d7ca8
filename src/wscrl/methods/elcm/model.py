"""The explicit latent causal model (E.1): a VAE over causal variables, with an SCM as its prior.

Phase 1 is a β-VAE's. In phases 2 and 3 the candidate graphs train side by side. The one with the
lowest validation loss is kept, and phase 4 trains it alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from wscrl.config.methods import INTERVENTION_START, ElcmSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import Phase, Sizes
from wscrl.methods.beta_vae import BetaVae, Weights, autoencoder, regression_terms, unpaired_terms
from wscrl.methods.elcm.graphs import graphs_for
from wscrl.methods.elcm.mechanisms import Mechanisms, noise_log_density, pair_log_density
from wscrl.nn.gaussian import side_by_side
from wscrl.nn.solution import InterventionEncoder

SELECTION_CHUNK = 500
# The penalty on cycles rises in this many stairs, on each of which a CUDA graph can be replayed.
STAIRS = 20


@dataclass(frozen=True)
class ElcmWeights(Weights):
    """`searched` is the share of phase 3 that has passed."""

    noise_std: float
    searched: float


class Elcm(BetaVae):
    """In the paper's form each unlabelled DAG is a model of its own, from its first weights on.

    With `solved_encoder` (ELCM-plus), the networks' latents are the noise that z is solved from.
    Noise does not depend on the graph, so phase 2 has the empty one, and all labelled DAGs share
    its autoencoder.

    Attributes:
        rivals: Each separate model's encoder and decoder.
        orders: For each of those, the order in which it takes the Isomap coordinates.
    """

    spec: ElcmSpec

    def __init__(self, spec: ElcmSpec, sizes: Sizes) -> None:
        super().__init__(spec, sizes)
        n = sizes.variables
        gated = spec.search != "exhaustive"
        shape = spec.mechanism_hidden, spec.activation, gated, not spec.solved_encoder
        self.graph = nn.Buffer(torch.zeros(1, 1, n, n))
        self.mechanisms = Mechanisms(1, n, *shape)
        self.graphs = graphs_for(spec.search, n, labelled=spec.solved_encoder)
        self.rival_mechanisms = Mechanisms(self.graphs.candidates, n, *shape)
        copies = 0 if spec.solved_encoder or self.graphs.candidates == 1 else self.graphs.candidates
        self.rivals = nn.ModuleList(nn.ModuleList(autoencoder(spec, sizes)) for _ in range(copies))
        self.rival_losses = nn.Buffer(torch.zeros(self.graphs.candidates))
        self.intervention_encoder = None
        if spec.intervention_encoder:
            self.intervention_encoder = InterventionEncoder(INTERVENTION_START, learned=True)
        # On the model's device, since a CUDA graph cannot capture a copy from the host.
        orders = [torch.randperm(n).tolist() for _ in self.rivals]
        self.orders = nn.Buffer(torch.tensor(orders, dtype=torch.long), persistent=False)
        self.undecided = False

    def enter_phase(self, phase: Phase, pairs: Data, generator: torch.Generator) -> None:
        self.undecided = phase.number < 4
        if phase.number == 4:
            dags = self.graphs.likeliest()
            self.rival_losses.copy_(self._rival_losses(pairs, dags, generator))
            best = int(self.rival_losses.nan_to_num(torch.inf).argmin())
            self.graph.copy_(dags[best])
            self.mechanisms.take(self.rival_mechanisms, best)
            if self.rivals:
                own = nn.ModuleList([self.encoder, self.decoder])
                own.load_state_dict(self.rivals[best].state_dict())

    def owners(self) -> Tensor | None:
        if not self.rivals:
            return None
        # What is no rival's own counts as one more model.
        count = len(self.rivals)
        numbers = {p: torch.full_like(p, count, dtype=torch.long) for p in self.parameters()}
        for number, rival in enumerate(self.rivals):
            for parameter in rival.parameters():
                numbers[parameter].fill_(number)
            for parameter in self.rival_mechanisms.parameters():
                numbers[parameter].view(count, -1)[number] = number
        return torch.cat([part.flatten() for part in numbers.values()])

    def regime(self, step: int) -> ElcmWeights:
        weights = super().regime(step)
        _, second, third, _ = self.phases
        ramp, searched = (
            min(1.0, max(0.0, (step - phase.start) / max(1, phase.stop - phase.start)))
            for phase in (second, third)
        )
        first, last = self.spec.thickness
        noise_std = first * (last / first) ** ramp
        stair = int(STAIRS * searched) / STAIRS
        return ElcmWeights(**vars(weights), noise_std=noise_std, searched=stair)

    def factors(self, weights: Weights) -> dict[str, float]:
        return super().factors(weights) | {"graph": weights.beta}

    def terms(
        self, pair: Tensor, weights: Weights, generator: torch.Generator
    ) -> dict[str, Tensor]:
        assert isinstance(weights, ElcmWeights)
        if weights.phase == 1:
            return _summed(unpaired_terms(*coder, pair, generator) for coder in self._coders())
        if weights.phase == 4 or (weights.phase == 2 and self.spec.solved_encoder):
            terms = self._terms(pair, self.graph, False, weights.noise_std, generator)
        else:
            graphs, penalty = self.graphs(
                pair.shape[1], generator, self.spec.edge_penalty, weights.searched
            )
            terms = self._terms(pair, graphs, True, weights.noise_std, generator)
            terms["graph"] = penalty
        # Summed over separate models, so that each gets the gradient that it would get alone.
        return {name: term.sum() if self.rivals else term.mean() for name, term in terms.items()}

    def start_terms(self, x: Tensor, coordinates: Tensor) -> dict[str, Tensor]:
        if not self.rivals:
            return super().start_terms(x, coordinates)
        # In one order for all, a true chain would fit its candidate in one dataset of six.
        starts = zip(self._coders(), self.orders, strict=True)
        return _summed(
            regression_terms(*coder, x, coordinates.index_select(1, order))
            for coder, order in starts
        )

    def validation_terms(self, pair: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        """Until one of the separate models is chosen, those of the one that leads."""
        rivals = self.undecided and bool(self.rivals)
        graphs = self.graphs.probabilities()[:, None] if rivals else self.graph
        terms = self._terms(pair, graphs, rivals, self.spec.thickness[1], generator)
        best = (terms["reconstruction"] + terms["kl"]).argmin()
        return {name: term[best] for name, term in terms.items()}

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

    def learned_graph(self) -> Tensor:
        return self.graph[0, 0].bool()

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        means = torch.stack([self.encode(x), self.encode(x_after)])[None]
        if self.intervention_encoder:
            return self._log_q(means, self.mechanisms, self.graph)[0].argmax(dim=-1)
        density = noise_log_density if self.spec.solved_encoder else pair_log_density
        return density(self.mechanisms, means, self.graph, self.spec.thickness[1])[0].argmax(dim=-1)

    def _coders(self) -> Iterable[tuple[nn.Module, nn.Module]]:
        coders: Any = self.rivals or [(self.encoder, self.decoder)]
        return coders

    def _terms(
        self,
        pair: Tensor,
        graphs: Tensor,
        rivals: bool,
        noise_std: float,
        generator: torch.Generator,
    ) -> dict[str, Tensor]:
        """Batch means for each candidate, or one for all where they share it."""
        if rivals and self.rivals:
            encoders, decoders = map(side_by_side, zip(*self.rivals, strict=True))
            posterior = encoders(pair.expand(len(self.rivals), *pair.shape))
        else:
            decoders = self.decoder
            posterior = self.encoder(pair[None])
        means = posterior.mean
        # One draw for all candidates, so that their losses differ by the graph and not by luck.
        noise = torch.randn(
            means.shape[1:], generator=generator, device=means.device, dtype=means.dtype
        )
        latents = means + posterior.std * noise
        log_q = posterior.log_density(latents).sum(dim=(1, 2, 3))
        log_likelihood = decoders(latents).log_density(pair).sum(dim=(1, 2, 3))

        mechanisms = self.rival_mechanisms if rivals else self.mechanisms
        density = noise_log_density if self.spec.solved_encoder else pair_log_density
        joint = density(mechanisms, latents, graphs, noise_std)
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
            for half, z in enumerate(noise):
                shift, scale = mechanisms(z, graphs)
                noise[half] = (z - shift) / scale
        return self.intervention_encoder(noise[1] - noise[0])

    def _rival_losses(self, pairs: Data, dags: Tensor, generator: torch.Generator) -> Tensor:
        total = torch.zeros_like(self.rival_losses)
        for halves in pairs.chunks(SELECTION_CHUNK):
            pair = self.whitening(torch.stack(halves))
            terms = self._terms(pair, dags[:, None], True, self.spec.thickness[1], generator)
            total += pair.shape[1] * (terms["reconstruction"] + terms["kl"])
        return total / len(pairs[0]) + self.spec.edge_penalty * dags.sum(dim=(1, 2))


def _summed(each: Iterable[dict[str, Tensor]]) -> dict[str, Tensor]:
    first, *others = each
    return {name: sum((terms[name] for terms in others), term) for name, term in first.items()}
