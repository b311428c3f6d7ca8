"""Causal models and their decoders. Nothing that learns or selects may import them."""
