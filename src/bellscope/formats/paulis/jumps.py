"""Jump operators: sums of Paulis with complex coefficients, each with the root of its rate."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from bellscope.arrays import Complexes
from bellscope.errors import InputError
from bellscope.formats.paulis import objects
from bellscope.formats.paulis.operators import opened_paulis
from bellscope.formats.paulis.terms import Terms
from bellscope.formats.paulis.text import parse_terms, sum_lines
from bellscope.formats.text.lines import parse_each
from bellscope.paulis.lists import PauliList

MAX_JUMPS = 1000
"""Chosen by hand: several for each pair of the qubits that can be simulated with them."""


def read_jumps(source: object, qubits: int) -> list[tuple[PauliList, Complexes]]:
    """From a file or text with one on each line, or from a list of operators."""

    def parsed(item: Any) -> tuple[PauliList, Complexes]:
        if isinstance(item, str):
            return Terms.of("term", enumerate(([t] for t in parse_terms(item)), 1)).as_complex(
                qubits
            )
        return objects.terms_from(item, False).as_complex(qubits)

    if not isinstance(source, str | PathLike | list | tuple):
        source = [source]
    with opened_paulis(source, qubits) as (data, _):
        items = [data] if isinstance(data, Mapping) else data
        numbered = sum_lines(data) if isinstance(data, str) else list(enumerate(items, 1))
        if len(numbered) > MAX_JUMPS or (isinstance(data, str) and not numbered):
            raise InputError(f"give 1 to {MAX_JUMPS:,} jump operators, such as 0.1 X0 + 0.1j Y0")
        return parse_each(numbered, parsed, "line" if isinstance(data, str) else "jump operator")
