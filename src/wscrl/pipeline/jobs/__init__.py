"""The kinds of job. Each is one class: its record's pattern, its settings, needs and cost.

Parsing, planning, `verify` and `status` know a kind only through that class. Its work is done by
the module in `stages/` that has its stage's name.
"""

import json
import re

from wscrl.migrations.records import RETIRED_RECORDS
from wscrl.pipeline.jobs import datasets, reports, runs, studies
from wscrl.pipeline.jobs.base import Job

KINDS: dict[str, type[Job]] = {
    kind.model_fields["stage"].default: kind
    for module in (datasets, runs, studies, reports)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Job) and "planned" in vars(kind)
    if kind is not Job
}


def parse_job(text: str) -> Job:
    return KINDS[json.loads(text)["stage"]].model_validate_json(text)


def record_globs() -> set[str]:
    """Every record's path below a preset's results matches one of these."""
    return {re.sub(r"{\w+}", "*", kind.pattern) for kind in KINDS.values()} | RETIRED_RECORDS
