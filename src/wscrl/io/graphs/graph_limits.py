"""How large a user's graph may be."""

from wscrl.errors import InputError

MAX_NODES = 2000
# A melted matrix of that many nodes, and some titles.
MAX_LINES = MAX_NODES**2 + 100


def check_nodes(count: int, where: object) -> None:
    if count > MAX_NODES:
        raise InputError(f"{where} has too many nodes; the limit is {MAX_NODES}.")
