"""The kinds of data, causal models, images and scenes."""
