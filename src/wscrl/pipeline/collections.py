"""Which jobs each collected record gathers, and how it is labelled."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from wscrl.config.datasets import DatasetSpec
from wscrl.config.experiments import Experiment, ImageExperiment
from wscrl.config.methods import ABLATIONS, METHODS, UNDONE
from wscrl.config.root import Config
from wscrl.pipeline.departures import budget, changes, departures, unstated, with_cases
from wscrl.pipeline.jobs import Job
from wscrl.pipeline.outputs import (
    ABLATION,
    AUDIT,
    CORE,
    DEPARTURES,
    ELCM_FINDERS,
    ELCM_MODELS,
    ELCM_PLUS,
    PLUS,
)

if TYPE_CHECKING:
    from wscrl.pipeline.plan import Plan

GRAPHS_PER_JOB = 50
ELCM_METHODS = {ELCM_MODELS: "elcm", ELCM_PLUS: "elcm-plus"}


def gathered(plan: "Plan", name: str) -> tuple[list[Job], dict[str, Any]]:
    """The needs and the other fields of a collect job."""
    ours = _settings(plan.config, name)
    modified = " (modified)" if ours != _settings(plan.unmodified, name) else ""
    fields: dict[str, Any] = {
        "label": plan.config.preset + modified,
        "budgets": {},
        "departures": {},
    }
    needs: list[Job]
    if name == AUDIT:
        needs = [plan.generate(spec.name) for spec in _audited(plan.config)]
    elif name == ELCM_FINDERS:
        datasets = [spec.name for spec in plan.config.causal3dident.datasets()]
        needs = [*map(plan.generate, datasets), *map(plan.compare, datasets)]
    elif name == ABLATION:
        case = "frontier-{}-n{}-".format(*plan.config.frontier.ablation)
        datasets = [dataset for dataset in plan.datasets if dataset.startswith(case)]
        needs = _runs(plan, datasets, ["ilcm-plus", *ABLATIONS])
    elif name == PLUS:
        datasets = [
            spec.name
            for experiment in _with_features(plan.config)
            for spec in experiment.datasets()
            if not getattr(spec, "draw", 0) and spec.kind not in plan.absent
        ]
        needs = _runs(plan, datasets, ["ilcm-plus"])
    elif name == DEPARTURES:
        needs = []
        for each in _undone(plan.config):
            (spec,), shipped = each.datasets(), each.method_spec("ilcm")
            needs += _runs(plan, [spec.name], each.methods)
            fields["departures"] |= {
                f"{method} on {spec.name}": changes(each.method_spec(method), shipped)
                for method in each.methods
                if method in UNDONE
            }
    elif name in plan.scored:
        experiment, paper = (_experiment(config, name) for config in (plan.config, plan.paper))
        needs = _runs(plan, [spec.name for spec in experiment.datasets()], experiment.methods)
        described = {"budgets": budget, "departures": departures, "unstated": unstated}
        for key, describe in described.items():
            fields[key] = {
                method: with_cases(describe, method, experiment, paper)
                for method in experiment.methods
            }
    else:
        study = name.partition("-")[2]
        starts = range(0, plan.studies[study].graphs, GRAPHS_PER_JOB)
        needs = [plan.simulate(study, start) for start in starts]
    return needs, fields


def _experiment(config: Config, name: str) -> Experiment:
    if name in ELCM_METHODS:
        return config.causal3dident.model_copy(update={"methods": (ELCM_METHODS[name],)})
    if name in CORE:
        part = {"methods": ("ilcm", "raw"), "sizes": (CORE[name],), "draws": 1}
        return config.scaling.model_copy(update=part)
    return config.experiments()[name]


def _undone(config: Config) -> list[Experiment]:
    """The toy and one image dataset, each with ILCM, the variants that it sets, and the floor."""
    images = config.causal3dident.model_copy(update={"graphs": (config.departures.graph,)})
    return [
        each.model_copy(update={"methods": ("ilcm", *variants, "raw")})
        for each in (config.toy, images)
        for variants in [[name for name in UNDONE if name in each.per_method]]
    ]


def obstacles(config: Config) -> dict[str, str]:
    """The collections that these settings leave nothing to gather for, each with the reason."""
    reasons = {
        name: f"scaling.sizes has none of {', '.join(map(str, CORE.values()))}."
        for name, size in CORE.items()
        if size not in config.scaling.sizes
    }
    if not config.own.datasets():
        reasons["own"] = "There is no dataset. Add one under own.data or plugins."
    if config.preset == "paper":
        reasons[DEPARTURES] = "The paper preset has none to undo. Add --config preset=laptop."
    elif config.departures.graph not in config.causal3dident.graphs:
        reasons[DEPARTURES] = "departures.graph must be one of causal3dident.graphs."
    else:
        try:
            for each in _undone(config):
                for method in each.methods:
                    each.check_method(method)
        except ValueError as error:
            reasons[DEPARTURES] = f"{error}."
    return reasons


def _with_features(config: Config) -> list[Experiment]:
    """The paper's experiments, but for those on unreduced pixels."""
    return [
        each
        for each in (config.toy, config.causal3dident, config.causalcircuit, config.scaling)
        if not (isinstance(each, ImageExperiment) and each.reads_pixels("ilcm-plus"))
    ]


def _audited(config: Config) -> list[DatasetSpec]:
    """Every dataset that is sure to have true variables and a graph."""
    specs = (spec for each in config.experiments().values() for spec in each.datasets())
    return [spec for spec in specs if spec.kind != "files"]


def _settings(config: Config, name: str) -> object:
    """All that a collection's results depend on."""
    if name == AUDIT:
        return _audited(config)
    if name in (ABLATION, PLUS):
        return config.frontier if name == ABLATION else _with_features(config), config.seeds
    if name == ELCM_FINDERS:
        return config.causal3dident, config.discovery, config.seeds
    if name == DEPARTURES:
        return _undone(config), config.departures, config.seeds
    if name in (*ELCM_METHODS, *CORE, *config.experiments()):
        return _experiment(config, name), config.seeds
    return config.sortability.studies()[name.partition("-")[2]], config.sortability.data_seed


def _runs(plan: "Plan", datasets: list[str], methods: Collection[str]) -> list[Job]:
    needs: list[Job] = []
    for dataset in datasets:
        experiment = plan.datasets[dataset][1]
        needs.append(plan.generate(dataset))
        if isinstance(experiment, ImageExperiment):
            needs.append(plan.assemble(dataset))
        for method in (name for name in METHODS if name in methods):
            if METHODS[method].reads_truth:
                needs.append(plan.score(dataset, method, *plan.seeds(dataset, method)))
                continue
            needs.append(plan.select(dataset, method))
            if isinstance(experiment, ImageExperiment) and METHODS[method].views:
                needs.append(plan.depict(dataset, method))
            for seed in plan.seeds(dataset, method):
                needs += [plan.fit(dataset, method, seed), plan.score(dataset, method, seed)]
    return needs
