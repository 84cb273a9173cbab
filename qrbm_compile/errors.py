"""The one exception that reports a mistake which the user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class QRBMError(ValueError):
    """Bad input or a refused request. The message names the cause and, if it can, the way out."""


@contextmanager
def prefixed(place: object) -> Iterator[None]:
    """Start the message of a QRBMError with where it arose, such as a file or a key."""
    try:
        yield
    except QRBMError as error:
        raise QRBMError(f"{place}: {error}") from None
