"""A failed check as data, and the words for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from wscrl.arrays import Adjacency, Floats
from wscrl.config.base import DataKind
from wscrl.progress import logger

DOUBT = 0.15  # An edge is in doubt if the other verdict has this chance.
MAX_EXPECTED_ERRORS = 0.45  # Among such edges. Below a half, the graph is likely right.
MANY_EDGES = 8  # From so many up, one more error is no fault, as `trust` judges graphs too.
MOST_LISTED = 5  # In one sentence.

# Beside a check's value, bound and details, these can show its `variables` as a list, each of their
# `names`, and its links as `edges`, `correlations`, `arrows` or `pairs`.
WORDING = {
    # Of any data.
    "outliers": "{subject} left out for extreme values: {value:.0f}, in rows {rows}.",
    "more_variables": "The {subject} are linear and show {value:.0f} variables, not {bound:.0f}.",
    "unsettled_edges": "The {subject} do not settle the edges {edges}. More {subject} would.",
    "halves_differ": "Two halves of the data do not give the same {variables}. Such a variable may "
    "be spurious, mixed with another, or too faint for so few data.",
    # Of pairs.
    "nuisance": "Something lasts within a pair and is never intervened on, such as the subject. It "
    "was set aside as a nuisance. If it acts on the variables, their edges may be wrong.",
    "left_out_changes": "Something that the variables leave out still changes with the "
    "interventions. A variable may be missing, or fold so that different states share a value.",
    "other_targets": "{variables} also moves in many pairs that were said to have another target, "
    "or none. It may be noisy or mixed with others, or the targets may be in another order.",
    "not_paired": "Nothing persists from before to after, so the rows do not look like pairs. "
    "Are both halves in the same order?",
    "never_moved": "{value:.0f} direction(s) of the data vary between pairs but never move within "
    "one. A variable that is never intervened on cannot be identified, nor can its edges.",
    "swapped": "The targets show in the first half of the pairs more than in the second. "
    "Are before and after swapped?",
    "unexplained_shared_variance": "Something that lasts within a pair is no function of the "
    "variables. There may be too few latents, or one is folded so that different states share a "
    "value.",
    "few_interventions": "Too few pairs intervene clearly on {variables} to identify it: about "
    "{bound:.0f} are needed. It may never be intervened on, or there may be too many latents.",
    "off_target_change": "In held-out pairs that target {names[0]}, {names[1]} moves by "
    "{value:.2f} of its deviation in a way that no mechanism explains. Two targets may be merged, "
    "most pairs may have several, or a variable may be a circle.",
    "noisy": "{variables} can change by {value:.1f} of a deviation or more when nothing acts on "
    "it. The observations are too noisy, or the pairs too loose.",
    "depends_on_non_effects": "The new values of {variables} depend on variables that are not "
    "among the effects. Causes may be mixed in, or an edge may point the wrong way.",
    "rare_discrete": "Fewer than {bound:.0f} pairs change the discrete {variables}. A discrete "
    "variable answers its causes only now and then, so its edges are in doubt.",
    "correlated_noises": "The noises of {correlations} are correlated. They may have a hidden "
    "common cause, or a variable may be wrong.",
    "several_targets": "Only {value:.1%} of the pairs look like one intervention or none. Several "
    "variables may change at once, the number of latents may be wrong, or training may have "
    "failed.",
    "no_count_passes": "The number of latents is in doubt: no count that was tried passes the "
    "checks.",
    "no_finder": "{method} looks for no edges, so the graph is empty whatever the data.",
    "elcm_search": "Above {bound:.0f} latents, elcm's search for the graph is not shown to work.",
    "elcm_unsteady": "elcm is the paper's form, which fails for many seeds. elcm-plus is steadier.",
    # Of environments.
    "drift": "The rows of a run drift or follow each other, and the tests take them to be "
    "independent. Runs that differ only by drift may have got variables and edges.",
    "ill_conditioned": "{variables} move the observations so alike that noise hides the "
    "difference. Each is only its best linear guess and holds some of the others, {names[0]} most "
    "of all. Weak edges are missed.",
    "off_target_mechanism": "In held-out rows of {environment!r}, the mechanism of {variables} "
    "changes too, by {value:.2f} nats. The variables may be mixed or bent, the mechanisms "
    "nonlinear, or a common cause hidden.",
    "depends_on_earlier": "The new values of {variables} still depend on earlier variables. Causes "
    "may be mixed in, or the interventions may be soft.",
    "unexplained_shift": "The environment {environment!r} shifts something that is no function of "
    "the variables. There may be too few latents.",
    "partly_explained_shift": "The environment {environment!r} shifts something that is no "
    "function of the variables. So {variables} may be only a part of what it changes, or there may "
    "be too few latents.",
    "drift_set_aside": "{value:.0f} direction(s) drift within the runs, and were set aside. A "
    "variable that is as slow would be lost with them. If the rows are sorted and not in the order "
    "of time, shuffle them.",
    "unalike_levels": "The environments of {variables} change the data in different ways. They "
    "were taken for levels of one variable, but may have several targets, or two that look alike.",
    "changed_spread": "In {environments}, the spread differs from the reference's but the mean "
    "does not. Among related rows or levels, only shifts of the mean are found, so a variable may "
    "be missing.",
    "unclear_levels": "{variables} may be one variable, at levels that look unalike. If they are, "
    "--targets can say so.",
    "deep_flow": "The observations are strongly curved. A flow has straightened them, but the "
    "variables are approximate.",
    "never_targeted": "No environment changes {variables}. Such a variable is known only as a "
    "mixture with others like it, and its causes are unknown.",
    "targeted_together": "{variables} are only ever changed together, so they may be mixed with "
    "each other.",
    "idle_environments": "No variable differs from the reference in {environments}. If it has a "
    "target, that one is missed.",
    # Of series.
    "short_runs": "Gaps or episodes cut the log so often that lags beyond {value:.0f} row(s) "
    "cannot be searched. A later effect is missed. If there is none, give that many lags.",
    "mostly_stale": "{value:.0f} sensors often repeat their last reading, which is too many to do "
    "without. Such readings look like delays, so variables and lags may be wrong.",
    "drift_in_series": "{value:.0f} direction(s) drift and follow no action, and were set aside. A "
    "variable that is as slow would be lost with them.",
    "no_interventions": "No action moves a variable. Without interventions, linear variables with "
    "Gaussian noise are known only up to a rotation, and instant edges are not known at all. The "
    "variables rest on their noise being independent, and the edges show prediction, not cause.",
    "never_acted_on": "No action moves {variables}. Such a variable may be a mixture with others "
    "like it, and its instant causes cannot be told from a mixture either.",
    "dependent_innovations": "In held-out stretches of time, the surprises of {pairs} depend on "
    "each other. The variables may be mixed or bent, a common cause hidden, or an action unlogged.",
    "no_response": "The edges {arrows} predict their effects, but much less so after an action on "
    "their cause. They may come from a hidden common cause.",
    "unsettled_lags": "The rows do not settle the lags of the edges {arrows}. More rows, or more "
    "actions on their effects, would.",
    "maybe_instant": "The edges {arrows} may be instant, which only an action that cuts their "
    "effects loose could show. If so, each effect lacks its cause's share, and further edges are "
    "false.",
    "instant_feedback": "The edges {arrows} are instant, and each has a later edge back. That may "
    "be a fast controller, but mixed variables or a hidden common cause look the same.",
    "longer_lag": "{variables} also depends on what happened {value:.0f} rows earlier, and only "
    "{bound:.0f} lags were searched. Search up to ten, or keep every second or third row.",
    "noisy_sensors": "The sensors' noise is {value:.0%} of what is new in a row of {variables}. "
    "Such a variable may be mixed with others, and its causes may seem to act on its effects.",
    "left_out_of_series": "Much of what the sensors share is no line of the variables. A variable "
    "may be missing, or the sensors may be curved.",
    "network": "A network has learned the variables, so they are approximate, and known only up to "
    "a monotone warp. Edges need three times the usual strength.",
}
# These say what the environments cannot show, however good the fit is.
UNIDENTIFIED = {"never_targeted", "targeted_together", "idle_environments", "unidentified_text"}
UNIDENTIFIED |= {"maybe_instant", "never_acted_on", "no_interventions"}

# These cast no doubt on the variables that they do not name.
LOCAL = UNIDENTIFIED - {"no_interventions"} | {
    "changed_spread",
    "correlated_noises",
    "depends_on_earlier",
    "depends_on_non_effects",
    "dependent_innovations",
    "drift_in_series",
    "few_interventions",
    "halves_differ",
    "ill_conditioned",
    "left_out_changes",
    "longer_lag",
    "more_variables",
    "never_moved",
    "no_response",
    "noisy",
    "noisy_sensors",
    "nuisance",
    "off_target_change",
    "off_target_mechanism",
    "other_targets",
    "partly_explained_shift",
    "rare_discrete",
    "short_runs",
    "unsettled_lags",
    "unclear_levels",
    "unexplained_shift",
}
# These methods miss more edges than the last of each kind's assumptions says.
COARSE = ("rare-changes", "mean-shifts")
COARSE_EDGES = (
    "Edges that move their effect by under a quarter of its deviation are missed, and so are those "
    "that neither rise nor fall."
)

ASSUMPTIONS: dict[DataKind, tuple[str, ...]] = {
    "pairs": (
        "An intervention cuts its target off from its causes. A soft one gives the same pairs as a "
        "hard one on other variables, and edges go missing.",
        "A variable is known only up to its sign, its scale and a monotone warp.",
        "Edges that move their effect by under a fifth of its deviation are missed.",
    ),
    "environments": (
        "An intervention cuts its target off from its causes. A soft one looks like a hard one on "
        "a mixture of the target and its causes, and then the graph is wrong too.",
        "Mechanisms are linear, and environments differ in nothing but their targets' mechanisms.",
        "A variable is known only up to its sign and its scale.",
        "Edges that move their effect by under a seventh of its noise are missed.",
    ),
    "series": (
        "An action that replaces a variable's mechanism cuts it off from its instant causes.",
        "An action that only shifts a variable, as a set-point does, shifts no second one.",
        "A variable is known only up to its sign and its scale.",
        "Edges that explain under 3% of what is new in a row of their effect are missed.",
    ),
}


@dataclass(frozen=True)
class Check:
    """A check that failed, since `value` lies beyond `bound`.

    Attributes:
        code: A key of `WORDING`, unless it has `text`.
        variables: The columns that it is about.
        links: The pairs of columns that it is about, each with a value of its own.
        details: Whatever else its wording shows.
        text: Of a warning that came as words: the pieces around its variables' names.
    """

    code: str
    variables: Sequence[int] = ()
    value: float | None = None
    bound: float | None = None
    links: Sequence[tuple[int, int, float]] = ()
    details: dict[str, Any] = field(default_factory=dict)
    text: Sequence[str] = ()

    @classmethod
    def of_text(cls, text: str) -> Self:
        return cls("text", text=[text])

    def is_about(self, variable: int) -> bool:
        return variable in self.variables or any(variable in link[:2] for link in self.links)

    def worded(self, all_names: Sequence[str] = ()) -> str:
        """With the variables' present names, which a check of the data alone does not need."""
        names = [all_names[i] for i in self.variables]
        if self.text:
            return "".join(map("".join, zip(self.text, [*names, ""], strict=True)))
        links = [(all_names[i], all_names[j], value) for i, j, value in self.links]
        return WORDING[self.code].format(
            value=self.value,
            bound=self.bound,
            names=names,
            variables=listed(names),
            edges=listed(f"{a} → {b} ({chance:.0%} likely)" for a, b, chance in links),
            correlations=listed(f"{a} and {b} ({size:.2f})" for a, b, size in links),
            arrows=listed(f"{a} → {b}" for a, b, _ in links),
            pairs=listed(f"{a} and {b}" for a, b, _ in links),
            **self.details,
        )


def warn(checks: Iterable[Check], names: Sequence[str] = ()) -> None:
    for check in checks:
        logger.warning(f"Warning: {check.worded(names)}")


def default_names(count: int) -> list[str]:
    return [f"z{i}" for i in range(count)]


def listed(items: Iterable[str]) -> str:
    every = list(items)
    more = len(every) - MOST_LISTED
    return ", ".join(every[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def exceeded(code: str, values: Floats, bound: float) -> list[Check]:
    """One check of all the variables whose values lie above the bound, if there are any."""
    variables = np.flatnonzero(values > bound).tolist()
    return [Check(code, variables, values.max(), bound)] if variables else []


def check_edges(graph: Adjacency, chances: Floats, subject: str) -> list[Check]:
    """That few edges are neither likely nor unlikely. `subject` is what more are needed of."""
    errors = np.abs(graph - chances)
    expected = errors[errors > DOUBT].sum()
    bound = MAX_EXPECTED_ERRORS + int(graph.sum() >= MANY_EDGES)
    if expected <= bound:
        return []
    doubtful = sorted(np.argwhere(errors > DOUBT).tolist(), key=lambda edge: -errors[*edge])
    links = [(i, j, chances[i, j]) for i, j in doubtful]
    return [Check("unsettled_edges", (), expected, bound, links, {"subject": subject})]
