"""Records that earlier releases wrote."""

from fnmatch import fnmatch
from typing import Any

# Each stage's present name, by its first one.
RENAMED_STAGES = {"depict": "decode_traversals", "present": "build_report"}
# Where the records of stages that no longer exist lie, below a preset's results.
RETIRED_RECORDS = {"trust/*-*.json", "environments/*/*.json", "real/*.json"}


def first_name_of(stage: str) -> str:
    return next((old for old, new in RENAMED_STAGES.items() if new == stage), stage)


def is_retired(name: str) -> bool:
    """Of a record's path below a preset's results."""
    return any(
        fnmatch(name, pattern) and name.count("/") == pattern.count("/")
        for pattern in RETIRED_RECORDS
    )


def must_be_sealed(fields: dict[str, Any]) -> bool:
    """Format version 1 had no seal."""
    return fields["format_version"] > 1 or "seal" in fields


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """A record's fields as this release writes them. Format version 1 had no provenance."""
    stage = fields["job"]["stage"]
    job = fields["job"] | {"stage": RENAMED_STAGES.get(stage, stage)}
    return {"provenance": {}} | fields | {"job": job}
