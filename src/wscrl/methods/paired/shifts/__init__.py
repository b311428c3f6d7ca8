"""Pair shifts: the variables, from the coordinates in which a pair's change is sparsest."""
