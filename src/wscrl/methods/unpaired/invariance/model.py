"""Features → coordinates in which each environment is Gaussian → the linear causal model.

The coordinates are trained without any target or graph, so no wrong guess at those can trap them.
A flow may then go on under the causal model that they show, which leaves it less freedom.
"""

from copy import deepcopy
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import InvariantSpec
from wscrl.data.kinds import Data
from wscrl.errors import InputError
from wscrl.methods.base import EnvironmentSizes, Phase, TrainedMethod
from wscrl.methods.paired.ilcm_plus.losses import non_gaussianity
from wscrl.methods.unpaired.base import BalancedSampler, Projection, Unpaired
from wscrl.methods.unpaired.invariance.mechanisms import Solution, solve
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.methods.unpaired.invariance.prior import ScmPrior
from wscrl.nn.flow import Flow

MIN_FLOW_WIDTH = 10  # Components that the flow reads, however few the variables.
ROWS_PER_VARIABLE = 8  # Of each environment in a batch, which must give a covariance.
# Of the classifier's loss beside the likelihood, which alone would keep much of the curvature.
CLASSIFIER_WEIGHT = 7.0
SCM_CLASSIFIER_WEIGHT = 30.0  # The same under the SCM prior. At 10 it straightens less.
# In nats of held-out loss. The SCM prior may cost a little and still give better variables.
OVERFITTED = 0.05
SHAPE_WEIGHT = 0.5  # The weight of the linear map's Gaussian shape.
SLICES = 8  # Random directions along which that shape is measured.
SCALE_WEIGHT = 0.01  # The weight that holds its scale, which no other term sees.
WHITENING = 0.5  # How far its inputs are whitened.
RIDGE = 1e-4  # Keeps a batch's covariances invertible.
CHUNK = 5000  # Rows that are encoded at once.
MOMENT_ROWS = 2000  # Of each environment, behind the validation loss.
# So that the trainer clips nearly every gradient, whose size swings with the rows far out.
LOSS_SCALE = 30.0


class InvariantNoise(Unpaired, TrainedMethod):
    """Its variables are in causal order.

    Attributes:
        targets: Shape (environments, variables).
        labels: Of each variable, its number among the given targets, or -1.
    """

    validation_chunk = 10**6

    def __init__(self, spec: InvariantSpec, sizes: EnvironmentSizes) -> None:
        super().__init__(sizes)
        self.spec = spec
        n = sizes.variables
        width = sizes.features
        if spec.encoder == "flow":
            width = min(width, max(MIN_FLOW_WIDTH, spec.spread * n))
            self.flow = Flow(width, spec.layers, spec.width)
        elif spec.encoder == "linear":
            self.linear = nn.Parameter(torch.eye(width, n))
        is_trained = spec.encoder not in ("auto", "moments")
        self.components = Projection(sizes.features, width)
        self.unmixing = Projection(n if is_trained else width, n)
        self.targets = nn.Buffer(torch.zeros(sizes.environments, n, dtype=torch.bool))
        self.labels = nn.Buffer(torch.zeros(n, dtype=torch.long))
        self.misfit = nn.Buffer(torch.tensor(0.0))
        self.is_blurred = nn.Buffer(torch.tensor(False))
        self.phases = (Phase(1, 0, spec.steps, restarts=True),) * is_trained
        self.scm_start = spec.steps
        if spec.encoder == "flow" and (scm_steps := int(spec.scm_share * spec.steps)):
            self.scm_start -= scm_steps
            self.prior = ScmPrior(sizes.environments, n)
            self.first_flow = deepcopy(self.flow).requires_grad_(False)
            self.first_loss = nn.Buffer(torch.tensor(0.0))
            self.phases = (
                Phase(1, 0, self.scm_start, restarts=True),
                Phase(2, self.scm_start, spec.steps, restarts=True),
                # No steps: it chooses the flow whose validation loss the trainer reports.
                Phase(3, spec.steps, spec.steps, restarts=False),
            )

    @property
    def is_ill_conditioned(self) -> bool:
        """As in `Solution`. The buffer has the name that stored models use."""
        return bool(self.is_blurred)

    def begin(self, data: Data, generator: torch.Generator) -> None:
        if self.phases:
            whitening = WHITENING * (self.spec.encoder != "flow")
            self.components.onto_components(cast(Tensor, data.x), whitening, self.sizes.variables)
        else:
            self._solve(data)
        self.rows = BalancedSampler(type(data)(self.components(data.x), data[1]))

    def enter_phase(self, phase: Phase, pairs: Data, generator: torch.Generator) -> None:
        """On few rows the second phase learns them by heart, and is then undone."""
        if phase.number == 2:
            self.first_flow.load_state_dict(self.flow.state_dict())
            self.first_loss.copy_(self._held_out_loss(pairs))
            self._start_prior()
        elif phase.number == 3 and self._held_out_loss(pairs) > self.first_loss + OVERFITTED:
            self.flow.load_state_dict(self.first_flow.state_dict())

    def _held_out_loss(self, held_out: Data) -> Tensor:
        """From the same training rows' moments each time."""
        x, environment = cast(tuple[Tensor, Tensor], held_out)
        return self.validation_loss(x, environment, torch.Generator(x.device).manual_seed(0))

    def _start_prior(self) -> None:
        u = torch.cat([*map(self._encode, self.rows.x.split(CHUNK))])
        if u.isfinite().all():  # Otherwise the trainer will see that it has diverged.
            moments, solution = self._solution(u, torch.repeat_interleave(self.rows.counts[:, 0]))
            self.prior.start_from(moments, solution.unmixing, solution.targets)

    def conclude(self, data: Data, generator: torch.Generator) -> None:
        if self.phases:
            self._solve(data)
        super().conclude(data, generator)

    @torch.no_grad()
    def _solve(self, data: Data) -> None:
        u = torch.cat([*map(self._coordinates, cast(Tensor, data.x).split(CHUNK))])
        moments, solution = self._solution(u, cast(Tensor, data[1]))
        self.unmixing.mean.copy_(torch.from_numpy(moments.means[0]))
        self.unmixing.matrix.copy_(torch.from_numpy(solution.unmixing))
        self.targets.copy_(torch.from_numpy(solution.targets))
        self.labels.copy_(torch.tensor(solution.labels))
        self.misfit.fill_(solution.misfit)
        self.is_blurred.fill_(solution.is_ill_conditioned)

    def _solution(self, u: Tensor, environment: Tensor) -> tuple[Moments, Solution]:
        moments = Moments.of(u.cpu().numpy(), environment.cpu().numpy())
        solution = solve(
            moments, self.sizes.variables, self.sizes.given, may_search=not self.phases
        )
        if (found := solution.unmixing.shape[1]) < self.sizes.variables:
            raise InputError(
                f"The data vary in only {found} directions that the smallest environment can show, "
                f"which is too few for {self.sizes.variables} latents."
            )
        return moments, solution

    def represent(self, x: Tensor) -> Tensor:
        return self.unmixing(self._coordinates(x))[..., None]

    def loss(
        self, x: Tensor, environment: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        """On rows of its own, since each environment needs enough of them for a covariance."""
        n, count = self.sizes.variables, self.sizes.environments
        each = max(self.spec.batch_size // count, ROWS_PER_VARIABLE * n)
        rows = self.rows.draw(each, generator).flatten(0, 1)
        if self.spec.encoder == "flow":
            noise = torch.randn(rows.shape, generator=generator, device=rows.device)
            outputs, stretch = self.flow(rows + self.spec.thickness * noise)
            if step >= self.scm_start:
                return _with_total(self._scm_terms(outputs, stretch))
        else:
            outputs = self._encode(rows)
        u = outputs[:, :n].view(count, each, n)
        means = u.mean(dim=1, keepdim=True)
        covariances = (u - means).mT @ (u - means) / each
        whiteners, volumes = _whiteners(covariances)
        labels = torch.arange(count, device=u.device).repeat_interleave(each)
        densities = _log_densities(u.flatten(0, 1), means, whiteners, volumes)
        terms = {"telling": functional.cross_entropy(densities, labels)}
        if self.spec.encoder == "flow":
            rest = _further_volume(outputs, n)
            terms["likelihood"] = (volumes.mean() + rest - stretch) / CLASSIFIER_WEIGHT
        else:
            slices = torch.randn(n, SLICES, generator=generator, device=u.device)
            sliced = (u - means) @ whiteners @ functional.normalize(slices, dim=0)
            terms["shape"] = SHAPE_WEIGHT * non_gaussianity(sliced.flatten(0, 1))
            off_unit = covariances[0] - torch.eye(n, device=u.device)
            terms["scale"] = SCALE_WEIGHT * off_unit.square().mean()
        return _with_total(terms)

    def _scm_terms(self, outputs: Tensor, stretch: Tensor) -> dict[str, Tensor]:
        """Of the flow's outputs for as many rows of each environment, in their order."""
        n, count = self.sizes.variables, self.sizes.environments
        labels = torch.arange(count, device=outputs.device).repeat_interleave(len(outputs) // count)
        densities = self.prior(outputs[:, :n])
        likelihood = functional.nll_loss(densities, labels) + _further_volume(outputs, n) - stretch
        return {
            "telling": functional.cross_entropy(densities, labels),
            "likelihood": likelihood / SCM_CLASSIFIER_WEIGHT,
        }

    def validation_loss(self, x: Tensor, environment: Tensor, generator: torch.Generator) -> Tensor:
        """How badly Gaussians with the training rows' moments tell the environments apart."""
        rows = self.rows.draw(MOMENT_ROWS, generator).flatten(0, 1)
        u = self._encode(rows).view(self.sizes.environments, MOMENT_ROWS, -1)
        means = u.mean(dim=1, keepdim=True)
        whiteners, volumes = _whiteners((u - means).mT @ (u - means) / MOMENT_ROWS)
        densities = _log_densities(self._encode(self.components(x)), means, whiteners, volumes)
        # Each environment counts alike, as in training.
        weights = 1 / environment.bincount(minlength=self.sizes.environments).clamp(min=1)
        return functional.cross_entropy(densities, environment, weights)

    def _coordinates(self, x: Tensor) -> Tensor:
        return self._encode(self.components(x)) if self.phases else x

    def _encode(self, components: Tensor) -> Tensor:
        if not self.phases:
            return self.unmixing(components)
        if self.spec.encoder == "flow":
            return self.flow(components)[0][:, : self.sizes.variables]
        return components @ self.linear


def _with_total(terms: dict[str, Tensor]) -> dict[str, Tensor]:
    return {"total": LOSS_SCALE * torch.stack([*terms.values()]).sum(), **terms}


def _further_volume(outputs: Tensor, n: int) -> Tensor:
    """Its logarithm, for the outputs beyond n. Given the first, they are alike everywhere."""
    return -_whiteners(outputs.T.cov())[0].diagonal()[n:].log().sum()


def _whiteners(covariances: Tensor) -> tuple[Tensor, Tensor]:
    """With the logarithm of each Gaussian's volume."""
    eye = torch.eye(covariances.shape[-1], device=covariances.device)
    roots = torch.linalg.cholesky_ex(covariances + RIDGE * eye).L
    whiteners = torch.linalg.solve_triangular(roots, eye, upper=False).mT
    return whiteners, roots.diagonal(dim1=-2, dim2=-1).log().sum(dim=-1)


def _log_densities(u: Tensor, means: Tensor, whiteners: Tensor, volumes: Tensor) -> Tensor:
    """Of (batch, n) under each environment's Gaussian."""
    return -((u - means) @ whiteners).square().sum(dim=2).T / 2 - volumes
