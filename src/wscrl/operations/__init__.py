"""Looking after a run: what it will cost, how far it is, and whether its results are sound."""
