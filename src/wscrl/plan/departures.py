"""How an experiment's settings differ from the paper's, in words for the scorecard."""

from wscrl.specs.base import Spec
from wscrl.specs.config import Experiment
from wscrl.specs.methods import METHODS, VaeSpec


def budget(method: str, ours: Experiment, paper: Experiment) -> str:
    """The training that a method gets, as a share of the paper's."""
    used, published = ours.method_spec(method), paper.method_spec(method)
    if not (isinstance(used, VaeSpec) and isinstance(published, VaeSpec)):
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
    changes = [
        f"{prefix}{key}={_show(value)} (paper: {_show(getattr(published, key))})"
        for prefix, (used, published) in sections.items()
        for key, value in used
        if value != getattr(published, key)
    ]
    return "; ".join(changes) or "none"


def _show(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_show, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
