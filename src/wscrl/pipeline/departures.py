"""How an experiment's settings differ from the paper's, in words for the scorecard."""

from collections.abc import Callable

from wscrl.config.base import Spec
from wscrl.config.experiments import Causal3DIdent, Experiment, Frontier, ImageExperiment
from wscrl.config.methods import METHODS, MethodSpec, TrainedSpec

# Shards change no data, and the VAE is compared key by key.
NO_DEPARTURE = ("shard_positions", "shard_pairs", "vae")
PAPER = "paper"
CODE = "authors' code"
OURS = "our choice"
# The supplement states every setting but these, and ENCO's, which are ours.
FROM_THE_CODE = {
    *("phase_lengths", "beta_ramp", "decoder_std", "initialisation", "coordinates"),
    *("intervention_start", "straight_through", "mask", "heuristic.mask"),
    *("intervention_logarithms", "min_decoder_std"),
}
LEFT_OPEN = {
    *("channels", "stem_stride", "accumulate", "reduce.vae.beta", "reduce.vae.phase_lengths"),
    *("mechanism_hidden", "thickness", "edge_penalty", "width", "iterations"),
    *("heuristic.min_paternity", "dci.fit_samples"),
    *("render.renderer", "render.positions", "render.samples"),
}
OPEN_FOR = {
    "slot-attention": {"steps", "batch_size", "learning_rate", "whiten"},
    **dict.fromkeys(("elcm", "elcm-plus"), FROM_THE_CODE),  # Their code has no settings for it.
}


def budget(method: str, ours: Experiment, paper: Experiment) -> str:
    """The training that a method gets, as a share of the paper's."""
    used = ours.method_spec(method)
    published = paper.method_spec(method)
    if not (isinstance(used, TrainedSpec) and isinstance(published, TrainedSpec)):
        return "no training"
    share = used.steps * used.batch_size / (published.steps * published.batch_size)
    return f"{used.steps:,} steps of {used.batch_size} pairs ({share:.1%} of the paper's samples)"


def departures(method: str, ours: Experiment, paper: Experiment) -> str:
    """Every setting behind a method's numbers that is not the `paper` preset's."""
    published = _settings(method, paper, like=ours)
    listed = [
        f"{key}={_show(value)} ({_source(method, key)}: {_show(published[key])})"
        for key, value in _settings(method, ours, like=ours).items()
        if value != published[key]
    ]
    if isinstance(ours, Causal3DIdent) and ours.objects == "shapes":
        listed.append("objects=shapes (paper: scanned and modelled meshes)")
    return "; ".join(listed) or "none"


def unstated(method: str, ours: Experiment, paper: Experiment) -> str:
    """The settings of the `paper` preset that the supplement does not give, and whose they are."""
    listed = (
        f"{key}={_show(value)} ({_source(method, key)})"
        for key, value in _settings(method, paper, like=paper).items()
        if _source(method, key) != PAPER and _applies(key, method, paper)
    )
    return "; ".join(listed) or "none"


def changes(variant: MethodSpec, shipped: MethodSpec) -> str:
    """The settings in which a variant differs from the method that it varies."""
    return "; ".join(
        f"{key}={_show(value)}" for key, value in variant if value != getattr(shipped, key)
    )


def _settings(method: str, experiment: Experiment, like: Experiment) -> dict[str, object]:
    """By their dotted keys, for the sections that the method reads under the settings `like`."""
    sections: dict[str, Spec] = {
        "": experiment.method_spec(method),
        "pairs.": experiment.pairs,
        "dci.": experiment.dci,
    }
    if "enco" in METHODS[method].finders.values():
        sections["enco."] = experiment.enco
    if "heuristic" in METHODS[method].finders.values():
        sections["heuristic."] = experiment.heuristic
    reads_data = not METHODS[method].reads_truth
    if reads_data and isinstance(experiment, ImageExperiment) and isinstance(like, ImageExperiment):
        sections["render."] = experiment.render
        if not METHODS[method].needs_pixels:
            sections["reduce."] = experiment.reduce
            if like.source(method) == "codes":
                sections["reduce.vae."] = experiment.reduce.vae
    settings = {
        prefix + key: value
        for prefix, section in sections.items()
        for key, value in section
        if key not in NO_DEPARTURE
    }
    if "reads" in settings and isinstance(experiment, ImageExperiment):
        settings["reads"] = experiment.source(method)
    return settings


def _source(method: str, key: str) -> str:
    """Who chose the value that `paper` has."""
    name = key.removeprefix("reduce.vae.")
    if {key, name} & LEFT_OPEN or key in OPEN_FOR.get(method, ()) or key.startswith("enco."):
        return OURS
    return CODE if name in FROM_THE_CODE else PAPER


def _applies(key: str, method: str, paper: Experiment) -> bool:
    on_pixels = isinstance(paper, ImageExperiment) and paper.reads_pixels(method)
    return on_pixels or key not in ("channels", "stem_stride", "coordinates")


def with_cases(
    describe: Callable[[str, Experiment, Experiment], str],
    method: str,
    ours: Experiment,
    paper: Experiment,
) -> str:
    """The general description, then that of each frontier case whose own settings change it."""
    texts = [general := describe(method, ours, paper)]
    if isinstance(ours, Frontier) and isinstance(paper, Frontier):
        for case in ours.per_case:
            if (text := describe(method, ours.of_case(case), paper.of_case(case))) != general:
                texts.append(f"For {case}: {text}")
    return ". ".join(texts)


def _show(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_show, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
