"""Checks of the arguments that the papers' protocols share."""

from numbers import Integral

from bellscope.errors import InputError


def check_count(count: object, name: str) -> int:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more; got {count!r}")
    return int(count)
