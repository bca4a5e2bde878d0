"""The one error that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message is one line that names the cause."""


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Make every `InputError` name this file."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if name in str(error) else f"{name}: {error}") from None
