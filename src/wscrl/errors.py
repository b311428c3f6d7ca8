"""The error that users are meant to read."""


class InputError(ValueError):
    """A file, key or value is unusable; the message names it and the remedy."""
