import pytest


def thorough(*values):
    """A case that only `make test-all` runs: it is slow, and another case runs the same code."""
    return pytest.param(*values, marks=pytest.mark.thorough)
