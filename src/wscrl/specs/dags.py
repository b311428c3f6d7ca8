"""How many DAGs an exhaustive search would have to try."""

from decimal import Decimal
from math import comb

UNLABELLED_DAGS = {2: 2, 3: 6, 4: 31}
MAX_EXHAUSTIVE_NODES = max(UNLABELLED_DAGS)


def count_dags(nodes: int) -> int:
    """Robinson's recurrence, over the number of roots."""
    counts = [1]
    for n in range(1, nodes + 1):
        terms = (
            (-1) ** (k + 1) * comb(n, k) * 2 ** (k * (n - k)) * counts[n - k]
            for k in range(1, n + 1)
        )
        counts.append(sum(terms))
    return counts[nodes]


def check_exhaustive(nodes: int) -> None:
    if nodes > MAX_EXHAUSTIVE_NODES:
        count = count_dags(nodes)
        shown = f"{count:,}" if count < 10**15 else f"{Decimal(count):.1e}"
        raise ValueError(
            f"{nodes} variables have {shown} DAGs, and exhaustive search takes at most "
            f"{MAX_EXHAUSTIVE_NODES} variables; set search to gumbel, oriented or permutation"
        )
