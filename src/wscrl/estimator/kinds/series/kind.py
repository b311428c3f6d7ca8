"""A series is fitted by a linear encoder, and by a network if the sensors may be curved."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Booleans, Floats, Integers, standardise
from wscrl.config.methods import AUTO, METHODS, MethodSpec
from wscrl.config.own import MAX_LATENTS
from wscrl.data.kinds import Series
from wscrl.errors import InputError, InterfaceError
from wscrl.estimator.checks import Check, listed
from wscrl.estimator.defaults import spec_for_series
from wscrl.estimator.diagnostics import Confidence, Diagnostics, loadings_of, reconstruction_error
from wscrl.estimator.halves import agreement_of, check_agreement
from wscrl.estimator.kinds.base import Kind, Options, Proposal, Result
from wscrl.estimator.kinds.series.checks import check_sensors, failed_checks
from wscrl.estimator.kinds.series.findings import Findings
from wscrl.estimator.kinds.series.keeping import dynamics_of
from wscrl.estimator.kinds.series.preparing import FEATURE_ROWS, prepare, spread, windows_of
from wscrl.estimator.kinds.series.timing import Timing
from wscrl.estimator.manifold import POINTS, curved_count, fills
from wscrl.estimator.restarts import ALL_DIVERGED, Candidate, losses_of
from wscrl.estimator.scm import LatentScm
from wscrl.evaluation.finders.choice import lags_of_model
from wscrl.io.series_files import UserSeries
from wscrl.methods.base import Method, SeriesSizes
from wscrl.methods.sequential.innovations.model import MOST_ROWS, Innovations, Unmixing
from wscrl.methods.sequential.regimes import Regimes
from wscrl.methods.sequential.steps import Steps, ridge_solution
from wscrl.nn.random_features import as_array

INNOVATIONS = "innovations"
LEAST_BENT = 0.07  # Of a network's codes' variance. With less, a line finds as much.
MOST_CURVED = 12  # Variables. With more, neighbours cannot count them.
BY_COMPONENTS = Confidence("sure", "so many directions have a past and innovations of their own")
BY_NEIGHBOURS = Confidence("unsure", "the data are curved, and so many dimensions fit them best")


@dataclass(frozen=True)
class Examined(Candidate):
    findings: Findings


class SeriesKind(Kind[UserSeries, Examined]):
    """Whole blocks of time are held out."""

    name = "series"

    def __init__(self, data: UserSeries, options: Options) -> None:
        super().__init__(data, options)
        self.log = log = prepare(data, options.lags)
        self.report(log.failed)
        self.features = log.features
        self.timing = Timing.of(log)
        rows = log.rows_with(self.timing.reach)
        self.fitted_rows = rows[~log.is_held(rows)]
        self.splits = self._series(self.fitted_rows), self._series(rows[log.is_held(rows)])

    def propose(self) -> list[Proposal[Examined]]:
        method = self.options.method
        linear = Proposal(INNOVATIONS, self._fit_linear, suffices=self._needs_no_network)
        if method == INNOVATIONS:
            return [linear]
        if method != AUTO:
            return [Proposal(method, partial(self._train, method))]
        # Where nothing is done, the next row is too easy to pick for that to teach the variables.
        network = "next-step" if self.log.actions else "time-flow"
        title = "a network, since the sensors may be curved"
        return [linear, Proposal(title, partial(self._train, network), beats=_bends)]

    def check(self, best: Examined) -> Result:
        findings, model = best.findings, best.model
        checks = failed_checks(findings)
        agreement = np.zeros(0)
        if isinstance(model, Innovations):
            agreement = self._agreement(best)
            checks += check_agreement(agreement) + self._check_linear(model, findings)
        elif findings.is_approximate:
            checks.append(Check("network"))
        diagnostics = Diagnostics(
            reconstruction_error(model, cast(Tensor, self.splits[1].x)),
            findings.edges.records,
            agreement=agreement.tolist(),
            actions=findings.actions,
            trace=findings.trace,
            notes=self._notes(),
        )
        x = self.log.x[:: -(-len(self.log.x) // FEATURE_ROWS)]
        scm = LatentScm(best.latents).requires_grad_(False)
        scm.describe(_codes(model, x), graph := findings.edges.graph)
        dynamics = dynamics_of(findings, as_array(_codes(model, self.log.x)), self.data.step)
        ratios = scm.spread / scm.spread[:, None]
        scm.weights.copy_(torch.from_numpy(dynamics.slopes() * graph) * ratios)
        confidence = BY_COMPONENTS if isinstance(model, Innovations) else BY_NEIGHBOURS
        loadings = loadings_of(model, self.features, x)
        return Result(
            checks, confidence, diagnostics, scm, graph.astype(float), loadings, dynamics=dynamics
        )

    @cached_property
    def unmixing(self) -> Unmixing:
        return self._unmixing(self.fitted_rows, self.options.latents or 2)

    def _unmixing(self, rows: Integers, least: int) -> Unmixing:
        rows = rows[spread(len(rows), MOST_ROWS)]
        return Unmixing(self._steps(rows, self.timing.lags), self.log.stale, least)

    def _fit_linear(self) -> Examined:
        sizes = self._sizes(self.options.latents or self._checked(self.unmixing.count))
        model = Innovations(MethodSpec(), sizes).requires_grad_(False)
        model.take(self.unmixing, self.splits[0])
        return self._examined(Candidate(INNOVATIONS, MethodSpec(), sizes, model, None), [None])

    def _needs_no_network(self, linear: Examined) -> bool:
        return self._seems_linear(linear) or self._curved_count > MOST_CURVED

    def _seems_linear(self, linear: Examined) -> bool:
        """Its variables must show every intervention, or without actions leave directions empty."""
        findings = linear.findings
        if findings.dependence.max() > 1:
            return False
        if not self.log.actions:
            return self.unmixing.components.weights.shape[1] < self.features.width
        moved = {i for each in findings.actions for i in each["targets"]}
        return len(moved) == linear.latents or len(moved) >= self._regimes

    @cached_property
    def _regimes(self) -> int:
        rows = self.fitted_rows[spread(len(self.fitted_rows), MOST_ROWS)]
        return Regimes(self._steps(rows, 1)).count

    @cached_property
    def _curved_count(self) -> int:
        if self.options.latents:
            return self.options.latents
        most = self.unmixing.components.weights.shape[1]
        x = cast(Tensor, self.splits[0].x)
        x = x[torch.from_numpy(np.random.default_rng(0).permutation(len(x)))]
        if not self._regimes and fills(x, most):
            return most
        by_neighbours = curved_count(as_array(x[:POINTS]), x, most, self.features.is_image)
        # Neighbours miss the directions that strong curves squeeze.
        return max(by_neighbours, min(most, self._regimes))

    def _count(self) -> int:
        """For a method that the user named."""
        if not self.options.latents and self._seems_linear(linear := self._fit_linear()):
            return linear.latents
        return self._curved_count

    def _train(self, method: str) -> Examined:
        """The restart with the lowest held-out loss."""
        sizes = self._sizes(self._curved_count if self.options.method == AUTO else self._count())
        specs = [*(self.options.specs or [spec_for_series(method, len(self.fitted_rows))])]
        restarts = self.options.restarts if METHODS[method].trained else None
        runs = self.train(method, specs * (restarts or 1), sizes)
        runs.sort(key=lambda run: run.loss or 0)
        if runs[0].has_diverged:
            raise InputError(ALL_DIVERGED)
        return self._examined(runs[0], losses_of(runs))

    def _examined(self, run: Candidate, losses: list[float | None]) -> Examined:
        z = standardise(as_array(_codes(run.model, self.log.x)))
        alike = self.unmixing.alike(run.latents) if run.method == INNOVATIONS else []
        entry = METHODS[run.method]
        lags = lags_of_model(run.model, run.latents) if entry.own_finder == "explicit" else None
        if lags is not None and lags.max() > self.log.lags:
            raise InterfaceError(f"{run.method}: learned_graph has over {self.log.lags} lags.")
        findings = Findings(z, self.log, self.timing, alike, entry.trained, lags)
        return Examined(
            run.method, run.spec, run.sizes, run.model, run.loss, findings, losses=losses
        )

    def _check_linear(self, model: Innovations, findings: Findings) -> list[Check]:
        components = self.unmixing.components
        latents = model.sizes.variables
        is_aside = components.is_drift & (np.arange(len(components.is_drift)) >= latents)
        checks = check_sensors(findings, as_array(model.weights), components.weights[:, is_aside])
        if is_aside.any():
            checks.append(Check("drift_in_series", (), int(is_aside.sum())))
        if components.count > latents:
            details = {"subject": "rows"}
            checks.append(Check("more_variables", (), components.count, latents, details=details))
        return checks

    def _agreement(self, best: Examined) -> Floats:
        """Between the first half of the log and the second."""
        rows = self.fitted_rows
        shown = rows[:: -(-len(rows) // FEATURE_ROWS)]

        def refit(is_used: Booleans) -> Floats | None:
            half = self._unmixing(rows[is_used], self.options.latents or 2)
            count = half.count if best.findings.alike else best.latents
            if not 2 <= count <= max(half.count, half.components.weights.shape[1]):
                return None
            return self.log.x.numpy()[shown] @ half.weights(count, rounds=1)

        return agreement_of(best.findings.z[shown], rows < np.median(rows), refit)

    def _steps(self, rows: Integers, lags: int) -> Steps:
        action = self.timing.matrix(rows)
        return Steps(windows_of(self.log.x.numpy(), rows, lags), action)

    def _series(self, rows: Integers) -> Series:
        steps = self._steps(rows, self.timing.main_lags)
        context = np.concatenate([steps.past, steps.action], axis=1, dtype=np.float32)
        return Series(self.log.x[torch.from_numpy(rows)], torch.from_numpy(context))

    def _sizes(self, latents: int) -> SeriesSizes:
        features, lags = self.features.width, self.timing.main_lags
        actions = self.splits[0][1].shape[1] - lags * features
        return SeriesSizes(features, latents, lags=lags, actions=actions, stale=self.log.stale)

    def _checked(self, count: int) -> int:
        if not 2 <= count <= MAX_LATENTS:
            raise InputError(
                f"The log shows {count} variable(s), and a fit takes 2 to {MAX_LATENTS}. Are its "
                "rows in the order of time? If so, give --latents."
            )
        return count

    def _notes(self) -> list[str]:
        if not self.log.stale:
            return []
        names = self.data.names or [f"column {i + 1}" for i in range(self.features.width)]
        stale = listed(names[i] for i in self.log.stale)
        return [f"These sensors stick, so the variables are read from the others: {stale}."]


@torch.no_grad()
def _codes(model: Method, x: Tensor) -> Tensor:
    return torch.cat([model.represent(part)[..., 0] for part in x.split(FEATURE_ROWS)])


def _bends(network: Examined, linear: Examined) -> bool:
    findings = network.findings
    x, z = standardise(findings.log.x.numpy()[findings.rows]), findings.z[findings.rows]
    return bool((z - x @ ridge_solution(x, z)).var() > LEAST_BENT)
