"""Whether two results folders hold the same weights, codes and metrics, byte for byte.

python benchmarks/same_bytes.py before/results/quick after/results/quick
"""

import sys
from pathlib import Path

PATTERNS = ("model.safetensors", "codes-*.safetensors", "history.jsonl", "metrics.csv")


def contents(root: Path) -> dict[Path, bytes]:
    paths = (path for pattern in PATTERNS for path in root.rglob(pattern))
    return {path.relative_to(root): path.read_bytes() for path in paths}


if __name__ == "__main__":
    before, after = (contents(Path(folder)) for folder in sys.argv[1:3])
    different = sorted(name for name in before | after if before.get(name) != after.get(name))
    print(*different, f"{len(different)} of {len(before | after)} files differ", sep="\n")
    sys.exit(bool(different) or not before)
