"""Methods for pairs that are not the paper's."""
