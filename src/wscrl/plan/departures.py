"""How an experiment's settings differ from the paper's, in words for the scorecard."""

from collections.abc import Callable

from wscrl.specs.base import Spec
from wscrl.specs.experiments import Experiment
from wscrl.specs.frontier_experiment import Frontier
from wscrl.specs.image_experiments import Causal3DIdent, ImageExperiment
from wscrl.specs.methods import METHODS, TrainedSpec

# Shards change no data, and the VAE is compared key by key.
NO_DEPARTURE = ("shard_positions", "shard_pairs", "vae")


def budget(method: str, ours: Experiment, paper: Experiment) -> str:
    """The training that a method gets, as a share of the paper's."""
    used, published = ours.method_spec(method), paper.method_spec(method)
    if not (isinstance(used, TrainedSpec) and isinstance(published, TrainedSpec)):
        return "no training"
    share = used.steps * used.batch_size / (published.steps * published.batch_size)
    return f"{used.steps:,} steps of {used.batch_size} pairs ({share:.1%} of the paper's samples)"


def departures(method: str, ours: Experiment, paper: Experiment) -> str:
    """Every setting behind a method's numbers that is not the `paper` preset's."""
    sections: dict[str, tuple[Spec, Spec]] = {
        "": (ours.method_spec(method), paper.method_spec(method)),
        "pairs.": (ours.pairs, paper.pairs),
        "dci.": (ours.dci, paper.dci),
    }
    if "enco" in METHODS[method].finders.values():
        sections["enco."] = (ours.enco, paper.enco)
    if "heuristic" in METHODS[method].finders.values():
        sections["heuristic."] = (ours.heuristic, paper.heuristic)
    if isinstance(ours, ImageExperiment) and isinstance(paper, ImageExperiment):
        sections["render."] = (ours.render, paper.render)
        if not METHODS[method].needs_pixels:
            sections["reduce."] = (ours.reduce, paper.reduce)
            if ours.reduce.method == "vae":
                sections["reduce.vae."] = (ours.reduce.vae, paper.reduce.vae)
    changes = [
        f"{prefix}{key}={_show(value)} (paper: {_show(getattr(published, key))})"
        for prefix, (used, published) in sections.items()
        for key, value in used
        if value != getattr(published, key) and key not in NO_DEPARTURE
    ]
    if isinstance(ours, Causal3DIdent) and ours.objects == "shapes":
        changes.append("objects=shapes (paper: scanned and modelled meshes)")
    return "; ".join(changes) or "none"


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
