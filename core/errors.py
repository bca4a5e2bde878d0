"""The one error that bad input raises."""


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message is one line that names the cause."""
