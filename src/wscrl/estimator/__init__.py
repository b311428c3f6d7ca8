"""`CausalRepresentation`: prepare a user's pairs, fit, check and save."""
