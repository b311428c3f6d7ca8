"""Whether a second results folder holds the first's weights, codes and metrics, bit for bit.

python benchmarks/same_bytes.py before/results/quick after/results/quick
"""

import sys
from pathlib import Path

from safetensors.numpy import load_file

from wscrl.migrations.weights import RENAMED

PATTERNS = ("*.safetensors", "history.jsonl", "*.csv")
# It holds the graph finders' run times.
TIMED = "table_discovery.csv"


def files(root: Path) -> set[Path]:
    paths = (path for pattern in PATTERNS for path in root.rglob(pattern))
    return {path.relative_to(root) for path in paths if path.name != TIMED}


def content(path: Path) -> object:
    """Tensors go by their present names."""
    if not path.exists():
        return None
    if path.suffix != ".safetensors":
        return path.read_bytes()
    return {
        ".".join(RENAMED.get(part, part) for part in name.split(".")): (each.shape, each.tobytes())
        for name, each in load_file(path).items()
    }


if __name__ == "__main__":
    before, after = map(Path, sys.argv[1:3])
    names = files(before)
    different = sorted(name for name in names if content(before / name) != content(after / name))
    new = len(files(after) - names)
    print(*different, f"{len(different)} of {len(names)} files differ; {new} are new", sep="\n")
    sys.exit(bool(different) or not names)
