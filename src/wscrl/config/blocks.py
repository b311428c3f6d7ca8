"""From the names and patterns of a comparison to its blocks."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from wscrl.config.comparison import Block
from wscrl.config.experiments import Experiment
from wscrl.config.methods import METHODS, model_of
from wscrl.config.tasks import AnyDataset, Benchmark, Task
from wscrl.errors import InputError, with_suggestion

Datasets = Mapping[str, tuple[AnyDataset, Experiment | Benchmark]]
KIND_TITLES = {"pairs": "Pairs", "environments": "Environments", "series": "Series"}


def blocks_of(
    patterns: tuple[str, ...] | dict[str, tuple[str, ...]],
    methods: tuple[str, ...],
    datasets: Datasets,
) -> list[Block]:
    """Datasets of several kinds are compared kind by kind, since their methods differ."""
    asked = [*dict.fromkeys(map(_reported_name, methods))]
    if not patterns:
        raise InputError("comparison.datasets must name at least one.")
    groups = patterns if isinstance(patterns, dict) else {"": patterns}
    blocks = [
        block
        for title, words in groups.items()
        for block in _by_kind(title, _matching(words, datasets), asked, datasets)
    ]
    names = [name for block in blocks for name in block.datasets]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"comparison.datasets has {name} under two titles.")
    for method in {*asked} - {method for block in blocks for method in block.methods}:
        kinds = " and ".join(METHODS[model_of(method)].kinds)
        raise InputError(f"comparison.methods: {method} takes {kinds}, and no dataset is such.")
    return blocks


def _reported_name(method: str) -> str:
    """A model's own name stands for it with its first graph finder."""
    usable = {name: entry for name, entry in METHODS.items() if not entry.reads_truth}
    known = [*usable, *(name for entry in usable.values() for name in entry.finders)]
    if method not in known:
        raise InputError(f"comparison.methods: there is no {with_suggestion(method, known)}.")
    return next(iter(usable[method].finders)) if method in usable else method


def _matching(words: tuple[str, ...], datasets: Datasets) -> list[str]:
    usable = [
        name
        for name, (spec, _) in datasets.items()
        if not (isinstance(spec, Task) and spec.is_observed)
    ]
    names = []
    for word in words:
        if not (found := [name for name in usable if fnmatchcase(name, word)]):
            raise InputError(
                f"comparison.datasets: these settings have no {with_suggestion(word, usable)}."
            )
        names += found
    return [*dict.fromkeys(names)]


def _by_kind(title: str, names: list[str], asked: list[str], datasets: Datasets) -> Iterator[Block]:
    kinds = dict.fromkeys(datasets[name][0].data_kind for name in names)
    for kind in kinds:
        own = [name for name in names if datasets[name][0].data_kind == kind]
        usual = (method for name in own for method in _methods_on(*datasets[name]))
        methods = [
            method
            for method in asked or dict.fromkeys(usual)
            if kind in METHODS[model_of(method)].kinds
        ]
        if len(methods) < 2:
            raise InputError(
                f"comparison.methods must have two methods that take {kind}, as {own[0]} has."
            )
        for name in own:
            _check(name, methods, datasets[name][1])
        parts = [title, KIND_TITLES[kind] * (len(kinds) > 1)]
        yield Block(title=", ".join(filter(None, parts)), datasets=(*own,), methods=(*methods,))


def _methods_on(spec: AnyDataset, section: Experiment | Benchmark) -> list[str]:
    methods = section.methods if isinstance(section, Experiment) else section.methods_on(spec)  # type: ignore[arg-type]
    fitted = (name for name in methods if name != "raw" and not METHODS[name].reads_truth)
    return [*map(_reported_name, fitted)]


def _check(dataset: str, methods: list[str], section: Experiment | Benchmark) -> None:
    for method in methods:
        model = model_of(method)
        if isinstance(section, Experiment):
            try:
                section.check_method(model)
            except ValueError as error:
                raise InputError(f"comparison, on {dataset}: {error}.") from None
        elif method != _reported_name(model) or METHODS[model].needs_pixels or model == "raw":
            raise InputError(f"comparison: {dataset} cannot be fitted with {method}.")
