"""Whether the two works reproduce, in three sentences that are made of the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from wscrl.report import verdicts
from wscrl.report.claims import RULES, Claim

PHRASES = {
    verdicts.HOLDS: "we reproduce",
    verdicts.HOLDS_WHERE_TESTED: "we reproduce, as far as it was tested,",
    verdicts.HOLDS_IN_PART: "we reproduce only in part",
    verdicts.DOES_NOT_HOLD: "we do not reproduce",
    verdicts.NOT_REACHED: "this budget was too small to show",
    verdicts.NOT_TESTED: "we have not tested the claim",
}


@dataclass(frozen=True)
class Answer:
    """A claim as judged under the preset that says most about it."""

    claim: Claim
    preset: str

    @property
    def scope(self) -> str:
        """What the verdict covers, unless that is the whole claim or none of it."""
        if self.claim.verdict in (verdicts.HOLDS, verdicts.NOT_TESTED) or not self.claim.covers:
            return f"preset {self.preset}"
        return f"preset {self.preset}; {self.claim.covers}"


def answers(claims: Sequence[Claim], preset: str, at_paper: Sequence[Claim] = ()) -> list[Answer]:
    """`at_paper` are the verdicts at the paper's own settings, if `preset` has others."""
    published = {claim.text: claim for claim in at_paper}
    chosen = []
    for claim in claims:
        other = published.get(claim.text)
        if other and verdicts.decides(other.verdict, claim.verdict):
            chosen.append(Answer(other, "paper"))
        else:
            chosen.append(Answer(claim, preset))
    return chosen


def sentences(chosen: Sequence[Answer]) -> list[str]:
    topic_of = {rule.text: rule.topic.opening for rule in RULES}
    topics: dict[str, dict[tuple[str, str], list[str]]] = {}
    for answer in chosen:
        claim = answer.claim
        if (topic := topic_of.get(claim.text)) and claim.verdict in PHRASES:
            clauses = topics.setdefault(topic, {}).setdefault((claim.verdict, answer.scope), [])
            clauses.append(f"that {_in_a_sentence(claim.text)}")
    return [
        f"{topic}, "
        + "; ".join(
            f"{PHRASES[verdict]} {_listed(clauses)} ({scope})"
            for (verdict, scope), clauses in groups.items()
        )
        + "."
        for topic, groups in topics.items()
    ]


def _in_a_sentence(text: str) -> str:
    """Names such as ILCM and R² keep their capital."""
    return text[0].lower() + text[1:] if text[1].islower() else text


def _listed(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
