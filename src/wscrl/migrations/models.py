"""The facts of users' models, as earlier releases stored them.

Format 2 has no seal and no kind, and its warnings are sentences about z0, z1, …. Format 1 also
lacks the solver, the variables' names, objects, environments and the tests of the edges.
"""

import re
from typing import Any

Facts = dict[str, Any]
# Not in a longer word, a path or an environment's quoted title.
VARIABLE = re.compile(r"(?<![\w/.'-])z(\d+)(?![\w/'])")


def is_sealed(facts: Facts) -> bool:
    return facts["format_version"] > 2 or "seal" in facts


def upgrade_facts(facts: Facts) -> Facts:
    """In the present format."""
    if "kind" in facts:
        return facts
    latents = facts["latents"]
    diagnostics = dict(facts["diagnostics"])
    unidentified = diagnostics.pop("unidentified", [])
    checks = [_check(text, latents, text in unidentified) for text in diagnostics.pop("warnings")]
    environments = len(diagnostics.get("environments", ()))
    sizes = {"environments": environments, "targets": facts.get("given")} if environments else {}
    # In format 2 that name meant what `auto` does. In format 1 it was the network alone.
    is_auto = facts["method"] == "ilcm-plus" and "solver" in facts
    return facts | {
        "kind": "environments" if environments else "pairs",
        "method": "auto" if is_auto else facts["method"],
        "solver": facts.get("solver", facts["method"]),
        "variables": facts.get("variables", [f"z{i}" for i in range(latents)]),
        "max_pixel_value": facts.get("white"),
        "samples": facts["pairs"],
        "confidence": facts["sureness"] and facts["sureness"].split(": ", 1),
        "sizes": sizes,
        "objects": facts.get("objects"),
        "checks": checks,
        "diagnostics": diagnostics,
    }


def _check(sentence: str, latents: int, is_unidentified: bool) -> Facts:
    """The sentence, cut at its variables so that those can still be renamed."""
    found = [match for match in VARIABLE.finditer(sentence) if int(match[1]) < latents]
    starts = [0, *(match.end() for match in found)]
    ends = [*(match.start() for match in found), len(sentence)]
    return {
        "code": "unidentified_text" if is_unidentified else "text",
        "variables": [int(match[1]) for match in found],
        "text": [sentence[start:end] for start, end in zip(starts, ends, strict=True)],
    }
