"""The errors that a user can mend. The command line prints them and exits with status 2."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bellscope.wording import for_reader


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says why, and what to do.

    >>> import bellscope as bs
    >>> try:
    ...     bs.budget("state", 12, "all", epsilon=0.1)
    ... except bs.InputError as error:
    ...     print(str(error).split(";")[0])
    `paulis="all"` on a state of 12 qubits is 4^12 values
    """

    def __str__(self) -> str:
        return for_reader(super().__str__())


class OutOfReachError(InputError):
    """The question would cost more than its limit. No further shot has been asked for.

    >>> import bellscope as bs
    >>> try:
    ...     bs.Run.plan("state", qubits=2, paulis=["XY"], epsilon=1e-6)
    ... except bs.OutOfReachError as error:
    ...     print(str(error).split(":")[0])
    this accuracy is out of reach
    """


class SignalLostError(OutOfReachError):
    """Calibration cannot tell what is left of a Pauli from nothing."""


class LimitError(OutOfReachError):
    """A round does not fit in what the lab's limits on circuits and shots have left."""

    def __init__(self, message: str, **needs: int) -> None:
        super().__init__(message)
        self.needs = needs
        """The limits, by their keywords, with which this round would have fitted."""


class DamagedRunError(InputError):
    """A file in a run folder is missing, or differs from what was stored.

    >>> import bellscope as bs
    >>> run = bs.Run.plan("state", qubits=2, paulis=["XY"], epsilon=0.1, path="lost")
    >>> (run.path / "question.json").unlink()
    >>> try:
    ...     bs.Run.open("lost")
    ... except bs.DamagedRunError as error:
    ...     print(str(error).split(":")[0])
    the run is damaged
    """


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file's name, or a line's number, before any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


@contextmanager
def renamed(keyword: str, name: str) -> Iterator[None]:
    """Make errors speak of an argument by the `name` that one function has for it."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(f"`{keyword}", f"`{name}"),)
        raise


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
