"""One observable, or a list of them."""

from contextlib import nullcontext
from numbers import Number
from typing import Any

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.paulis.operators import read_operator
from bellscope.formats.sources import is_a
from bellscope.paulis.lists import PauliSum


def read_observables(source: object, qubits: int, mapping: str | None = None) -> list[PauliSum]:
    """A list holds several observables, unless its items are pairs of a Pauli and a number."""
    items = _several(source)
    operators = []
    for number, item in enumerate(items, 1):
        with located(f"observable {number}") if len(items) > 1 else nullcontext():
            operators.append(read_operator(item, qubits, mapping=mapping))
    return operators


def _several(source: Any) -> list[Any]:
    is_array = isinstance(source, np.ndarray) and source.ndim == 1 and source.dtype.kind in "UO"
    if not (is_array or isinstance(source, list | tuple) or is_a(source, "qiskit", "PauliList")):
        return [source]
    items = list(source)
    if _is_term(items):
        return [[items]]
    terms = [_is_term(item) or _is_numbers(item) for item in items]
    if all(terms):
        return [source]
    if any(terms):
        raise InputError(
            "this list mixes terms with whole observables. For one sum give every term as "
            "(Pauli, coefficient); for several, put each sum's terms in a list of its own"
        )
    return items


def _is_term(item: object) -> bool:
    return isinstance(item, list | tuple) and sorted(map(_is_number, item)) == [False, True]


def _is_numbers(item: object) -> bool:
    """Whether this is an entry or a row of a matrix, which `read_operator` goes on to refuse."""
    return _is_number(item) or (isinstance(item, list | tuple) and any(map(_is_number, item)))


def _is_number(value: object) -> bool:
    return isinstance(value, Number) or (isinstance(value, np.ndarray) and value.ndim == 0)
