"""Pauli lists, channel entries and observables, with position k of each string for qubit k."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.paulis import fermions, objects
from bellscope.formats.paulis.tables import entries_from_text, terms_from_table
from bellscope.formats.paulis.terms import NO_PAULIS
from bellscope.formats.paulis.text import list_from_text, split_entry, sum_from_text
from bellscope.formats.paulis.words import dense_label, parse_word
from bellscope.formats.sources import exists, is_a, is_whole, opened, shown
from bellscope.formats.text.lines import content_lines, parse_each, plain
from bellscope.paulis.lists import PauliList, PauliSum, check_size

# Only the letters of Paulis, numbers and Cirq's q(0); or a coefficient and then anything.
_INLINE = re.compile(r"(?i)[^a-df-hk-pr-w/\\~]*|[-+]?(?:[0-9.]+|nan|inf)[ *][^.]*")
_SUM = re.compile(r"(?i)[IXYZ][0-9)\] ]*[-+][-+ (.0-9*]*[IXYZ]")


def read_paulis(source: object, qubits: int) -> PauliList:
    """A list of Paulis from a file, text, a list or an SDK's object, in order and with repeats."""
    _check_qubits(qubits)
    if isinstance(source, PauliList) and len(source) and source.qubits == qubits:
        check_size(len(source), qubits)
        return source
    with opened_paulis(source, qubits) as (data, is_file):
        if isinstance(data, list) and set(map(type, data)) == {str} and len(data[0]) == qubits:
            # Clean dense labels are the usual case, and need no parsing one by one.
            with suppress(InputError, UnicodeError):
                return PauliList.from_labels(data)
        if isinstance(data, str):
            return (terms_from_table(data, qubits) or list_from_text(data, qubits)).as_list(qubits)
        return objects.terms_from(data, is_file).as_list(qubits)


def read_terms(source: object, qubits: int) -> PauliList:
    """A Hamiltonian's known terms. A sum among them is refused, since its parts share a weight."""
    if isinstance(source, PauliList):
        return read_paulis(source, qubits)
    with opened_paulis(source, qubits) as (data, is_file):
        if isinstance(data, str):
            unit = "line"
            sums = [number for number, line in content_lines(data) if _SUM.search(line)]
        else:
            terms = objects.terms_from(data, is_file)
            unit, sums = terms.unit, [a for a, b in pairwise(terms.numbers) if a == b]
        if sums:
            raise InputError(
                f"{unit} {sums[0]} is a sum. For one weight on all its Paulis give a --model, as "
                "in J: X0 X1 + Y0 Y1. For a weight on each, list them apart"
            )
    return read_paulis(
        source if is_file or isinstance(data, str) else terms.as_list(qubits), qubits
    )


def read_operator(source: object, qubits: int | None, mapping: str | None = None) -> PauliSum:
    """A real sum of Paulis, term by term. Without `qubits`, the terms tell their number.

    `mapping` names the transform that puts a fermionic operator on qubits.
    """
    mapping = fermions.mapping_named(mapping)
    if qubits is not None:
        _check_qubits(qubits)
    with opened_paulis(source, qubits or 1) as (data, is_file):
        if fermions.is_fermionic(data):
            return fermions.mapped_to_qubits(data, qubits, mapping)
        if isinstance(data, str):
            return (terms_from_table(data, qubits) or sum_from_text(data)).as_sum(qubits)
        return objects.terms_from(data, is_file).as_sum(qubits)


def read_entries(source: object, qubits: int) -> PauliList:
    """A channel's `INPUT -> OUTPUT` lines or pairs, as strings on 2·qubits with the input first."""
    _check_qubits(qubits)
    if isinstance(source, PauliList):
        return read_paulis(source, 2 * qubits)
    with opened_paulis(source, 2 * qubits) as (data, _):
        if isinstance(data, tuple) and len(data) == 2 and all(map(_is_one_side, data)):
            data = [data]
        if isinstance(data, str):
            unit, entries = "line", entries_from_text(data, qubits)
        else:
            items = objects.items_of(data.items() if isinstance(data, dict) else data)
            unit, entries = "entry", list(enumerate(items, 1))
        if not entries:
            raise InputError(NO_PAULIS)
        check_size(len(entries), 2 * qubits)
        return PauliList.from_labels(parse_each(entries, lambda e: _entry_label(e, qubits), unit))


def _is_one_side(value: object) -> bool:
    return isinstance(value, str) and ">" not in plain(value)


def _entry_label(entry: Any, qubits: int) -> str:
    sides = split_entry(entry) if isinstance(entry, str) else entry
    if isinstance(sides, np.ndarray):
        sides = sides.tolist()
    if not isinstance(sides, list | tuple) or len(sides) != 2:
        raise InputError(f"{shown(entry)} is not an entry of a channel. Give (input, output)")
    return _bare_label(sides[0], qubits) + _bare_label(sides[1], qubits)


def _bare_label(pauli: object, qubits: int) -> str:
    if isinstance(pauli, str):
        return dense_label(parse_word(pauli), qubits)
    terms = objects.single_terms(pauli)
    if [coefficient for coefficient, _ in terms] != [1]:
        raise InputError(f"{shown(pauli)} has a sign or a coefficient. Give one bare Pauli")
    return dense_label(terms[0][1], qubits)


def _check_qubits(qubits: int) -> None:
    if not is_whole(qubits) or qubits < 1:
        raise InputError(f"the number of qubits must be 1 or more, not {shown(qubits)}")
    check_size(1, qubits)


@contextmanager
def opened_paulis(source: object, qubits: int) -> Iterator[tuple[Any, bool]]:
    """The content of `source` and whether it is a file, whose name then goes on every error."""
    is_text = isinstance(source, str) and not exists(source)
    if is_text and not _looks_inline(str(source)):
        raise InputError(
            f"{source}: there is no such file, nor is this a Pauli such as XIZ or X0 Z2. "
            "Check the name"
        )
    with nullcontext(source) if is_text else opened(source) as data:
        # Count before parsing, so that too much is refused at once.
        if isinstance(data, str | list | tuple | dict):
            check_size(data.count("\n") if isinstance(data, str) else len(data), qubits)
        yield data, data is not source


def _looks_inline(text: str) -> bool:
    return "\n" in text or "->" in plain(text) or bool(_INLINE.fullmatch(text))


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
