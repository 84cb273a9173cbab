"""Checking an estimator's parameters and data, with errors of our own type."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from qrbm_compile.errors import QRBMError


def unless_auto(value: Any, default: Any) -> Any:
    return default if value == "auto" else value


def check_choice(value: Any, name: str, choices: Collection[Any]) -> Any:
    if value not in list(choices):
        raise QRBMError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


@contextmanager
def as_user_mistake() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise QRBMError(str(error)) from error
