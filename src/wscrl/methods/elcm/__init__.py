"""The explicit latent causal model, its prior and its graph searches."""
