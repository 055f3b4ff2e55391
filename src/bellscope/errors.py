"""The errors that a user can mend. The command line prints them and exits with status 2."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says why, and what to do."""


class OutOfReachError(InputError):
    """The question would cost more than its limit. No further shot has been asked for."""


class SignalLostError(OutOfReachError):
    """Calibration cannot tell what is left of a Pauli from nothing."""


class DamagedRunError(InputError):
    """A file in a run folder is missing, or differs from what was stored."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file's name, or a line's number, before any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def require(module: str, package: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {package}, which is not installed. Run: pip install {package}"
        ) from error


def whole(number: float | None, name: str) -> int | None:
    """A count, which may be written as 1e6."""
    if number is not None and not (abs(number) < 1e18 and number == int(number)):
        raise InputError(f"{name} must be a whole number below 1e18; got {number}")
    return None if number is None else int(number)
