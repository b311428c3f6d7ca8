"""Code that was only rearranged keeps its earlier hash, so that its results are not made again.

code_hashes.json maps the fingerprint of a job's own code to what stood for that code before. An
entry is added only after benchmarks/same_bytes.py has shown the same results, and it lapses by
itself with the next edit, since its key then matches nothing.
"""

import json
from functools import cache
from pathlib import Path


@cache
def earlier_code() -> dict[str, str]:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())
