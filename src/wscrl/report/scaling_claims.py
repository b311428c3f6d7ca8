"""The claims of D.5: that ILCM works up to about ten variables, and not far beyond."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean

from wscrl.report.collected import Collected
from wscrl.report.frames import edge_count
from wscrl.report.verdicts import (
    NOTHING_RAN,
    PAPER_DRAWS,
    Finding,
    Outcome,
    control_passes,
    has_paper_settings,
    outcome,
    with_misses,
)

UP_TO_TEN = (2, 4, 6, 8, 10)
# Twelve is "around ten", so neither claim covers it.
WELL_BEYOND = (15, 20)
# The paper gives no number for "reliably". Its failed baselines reach up to about this.
LEAST_DISENTANGLEMENT = 0.9


@dataclass(frozen=True)
class Size:
    """Means over the datasets and seeds of one number of variables."""

    datasets: int
    runs: int
    disentanglement: float
    edges: float
    errors: float
    baseline_errors: float
    is_as_published: bool
    has_control: bool
    is_controlled: bool

    @property
    def finds_variables(self) -> bool:
        return self.disentanglement >= LEAST_DISENTANGLEMENT

    @property
    def works(self) -> bool:
        """The baseline's graph is ENCO's on dVAE's codes or the empty one, whichever is better."""
        is_better = self.errors == 0 or self.errors < min(self.baseline_errors, self.edges)
        return self.finds_variables and is_better

    @property
    def failure_counts(self) -> bool:
        """Wrong variables are ILCM's own, whatever the graph finder can do."""
        return self.is_as_published and (self.is_controlled or not self.finds_variables)

    def __str__(self) -> str:
        return (
            f"D {self.disentanglement:.3f}, SHD {self.errors:.1f} of {self.edges:.1f} edges "
            f"(dVAE-E {self.baseline_errors:.1f})"
        )


def works_up_to_ten(results: Mapping[str, Collected]) -> Finding:
    sizes = _sizes(results["scaling"], UP_TO_TEN)
    outcomes = [outcome(size.works, size.failure_counts) for size in sizes.values()]
    return _finding(outcomes, sizes, UP_TO_TEN)


def fails_well_beyond(results: Mapping[str, Collected]) -> Finding:
    """It is a claim about the paper's own settings, which other settings can decide neither way."""
    sizes = _sizes(results["scaling"], WELL_BEYOND)
    outcomes: list[Outcome] = []
    for size in sizes.values():
        if size.is_as_published:
            outcomes.append(outcome(not size.works and size.failure_counts, size.works))
        else:
            outcomes.append("not run")
    finding = _finding(outcomes, sizes, WELL_BEYOND)
    if "not run" not in outcomes:
        return finding
    caveat = "Only the paper's settings, on three datasets of a size, can test this."
    return Finding(finding.outcomes, finding.covers, f"{caveat} {finding.evidence}")


def _finding(outcomes: list[Outcome], sizes: dict[int, Size], claimed: Sequence[int]) -> Finding:
    if not sizes:
        return NOTHING_RAN
    datasets = sum(size.datasets for size in sizes.values())
    runs = sum(size.runs for size in sizes.values())
    misses = [f"n = {n}" for n, each in zip(sizes, outcomes, strict=True) if each == "missed"]
    if datasets < PAPER_DRAWS * len(claimed) or len(sizes) < len(claimed):
        outcomes = [*outcomes, "not run"]
    covers = f"n = {', '.join(map(str, sizes))}: {runs} runs on {datasets} datasets"
    evidence = (
        f"ILCM-E works if its mean D is at least {LEAST_DISENTANGLEMENT}, and its graphs beat both "
        "dVAE-E's and the empty one. "
        + " ".join(f"At n = {n}: {size}." for n, size in sizes.items())
    )
    if failed := [n for n, size in sizes.items() if size.has_control and not size.is_controlled]:
        evidence += f" ENCO errs on the true variables too at n = {', '.join(map(str, failed))}."
    return Finding(outcomes, with_misses(covers, misses), evidence)


def _sizes(experiment: Collected, wanted: Sequence[int]) -> dict[int, Size]:
    """Over the datasets on which ILCM and its baseline both ran."""
    sizes = {}
    for n in wanted:
        edges = {
            name: edge_count(experiment, name)
            for name, facts in experiment.datasets.items()
            if len(facts.variables) == n
            and experiment.runs(name, "ilcm-e")
            and experiment.runs(name, "dvae-e")
        }
        if not edges:
            continue
        runs = [run for run in experiment.results if run.dataset in edges]
        ours = [run for run in runs if run.method == "ilcm-e"]
        theirs = [run for run in runs if run.method == "dvae-e"]
        datasets = [*edges]
        # A diverged run has found no variable and none of the edges.
        errors, baseline_errors = (
            mean(edges[run.dataset] if run.diverged else run.metrics["shd"] or 0 for run in each)
            for each in (ours, theirs)
        )
        sizes[n] = Size(
            datasets=len(datasets),
            runs=len(ours),
            disentanglement=mean(run.metrics.get("disentanglement") or 0 for run in ours),
            edges=mean(edges[run.dataset] for run in ours),
            errors=errors,
            baseline_errors=baseline_errors,
            is_as_published=has_paper_settings(experiment, "ilcm") and len(datasets) >= PAPER_DRAWS,
            has_control={*datasets} <= experiment.controls.keys(),
            is_controlled=control_passes(experiment, datasets),
        )
    return sizes
