"""The errors that users are meant to read."""


class InputError(ValueError):
    """A file, key or value is unusable; the message names it and the remedy."""


class Stopped(Exception):
    """A job ended early on request, and left what it needs to go on."""
