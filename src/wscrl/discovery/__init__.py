"""Graph finders. They see learned variables and inferred targets only."""
