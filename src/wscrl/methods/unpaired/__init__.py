"""Methods for unpaired environments."""
