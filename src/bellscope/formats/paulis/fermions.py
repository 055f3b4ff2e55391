"""OpenFermion's fermionic operators, mapped to qubits by its own transforms."""

import math
import re
from typing import Any

import numpy as np

from bellscope.arrays import Bytes, Complexes
from bellscope.errors import InputError, require
from bellscope.formats.paulis.objects import coefficient_of, terms_from
from bellscope.formats.paulis.terms import Terms, checked_coefficients
from bellscope.formats.paulis.text import parse_coefficient, sum_lines
from bellscope.formats.sources import is_a, shown
from bellscope.formats.text.lines import parse_each
from bellscope.paulis.lists import PauliSum, check_size

MAPPINGS = ("jordan-wigner", "bravyi-kitaev", "bravyi-kitaev-tree")

_Ladders = tuple[tuple[int, int], ...]
"""A product of ladder operators: each one's mode, and 1 if it creates or 0 if it annihilates."""

_CHOICES = f"Give --mapping as one of {', '.join(MAPPINGS)}"
_TENSORS = ("InteractionOperator", "QuadraticHamiltonian")
_PRINTED = re.compile(r"(?m)^[^#\[\n]*+(?<![A-Za-z])\[[0-9 ]++\^")
_TERM = re.compile(r"([^\[\]]*)\[((?: *[0-9]{1,9}+\^?)*+) *\] *\+?")
# OpenFermion drops terms below 1e-8. With the largest near 2^20, those are only rounding errors.
_WORKING_EXPONENT = 20


def mapping_named(mapping: object) -> str | None:
    name = re.sub("[ _]", "-", mapping.lower()) if isinstance(mapping, str) else mapping
    if name is None or (isinstance(name, str) and name in MAPPINGS):
        return name
    raise InputError(f"there is no mapping {shown(mapping)}. {_CHOICES}")


def is_fermionic(source: object) -> bool:
    if isinstance(source, str):
        return "^" in source and bool(_PRINTED.search(source))
    return is_a(source, "openfermion", "FermionOperator", *_TENSORS)


def mapped_to_qubits(source: Any, qubits: int | None, mapping: str | None) -> PauliSum:
    """A fermionic operator or its printed text, with mode k as OpenFermion puts it on qubits."""
    if mapping is None:
        raise InputError(f"a fermionic operator needs a mapping to qubits. {_CHOICES}")
    terms = _ladder_terms(source)
    modes = max((mode + 1 for ladders, _ in terms for mode, _ in ladders), default=1)
    modes = getattr(source, "n_qubits", modes)
    if modes > (qubits := qubits or modes):
        raise InputError(
            f"the operator has {modes} modes, but there are {qubits} qubits. Each mode needs one"
        )
    # Each mode doubles its term's number of Paulis.
    check_size(sum(1 << min(len(dict(ladders)), 64) for ladders, _ in terms), qubits)
    values = checked_coefficients([value for _, value in terms], "term", range(1, len(terms) + 1))
    largest = max(
        (abs(value) for (ladders, _), value in zip(terms, values, strict=True) if ladders),
        default=1,
    )
    scale = 2.0 ** min(_WORKING_EXPONENT - math.frexp(largest)[1], 500)
    openfermion = require("openfermion", "openfermion")
    operator = openfermion.FermionOperator()
    for ladders, value in terms:
        operator.terms[ladders] = operator.terms.get(ladders, 0) + value * scale
    # The constant is added last, so that its size cannot round away the rest.
    constant = operator.terms.pop((), 0)
    transform = getattr(openfermion, mapping.replace("-", "_"))
    paulis = transform(operator) if mapping == "jordan-wigner" else transform(operator, qubits)
    if constant or not paulis.terms:
        paulis.constant += constant
    found = terms_from(paulis)
    unscaled = [value / scale for value in found.coefficients]
    return Terms("mapped term", found.numbers, unscaled, found.words).as_sum(qubits)


def annihilators(modes: int, mapping: str) -> tuple[Bytes, Complexes]:
    """Each mode's a = (γ + iγ')/2 on as many qubits: [mode, term, qubit] and [mode, term]."""
    texts = [
        text for k in range(modes) for text in (f"1 [{k}^] + 1 [{k}]", f"1j [{k}^] + -1j [{k}]")
    ]
    majoranas = [mapped_to_qubits(text, modes, mapping_named(mapping)).split()[1] for text in texts]
    codes = np.reshape([gamma.paulis.codes for gamma in majoranas], (modes, 2, modes))
    signs = np.reshape([gamma.coefficients for gamma in majoranas], (modes, 2))
    return codes, signs * np.array([0.5, 0.5j])


def _ladder_terms(source: Any) -> list[tuple[_Ladders, complex]]:
    if isinstance(source, str):
        return [term for terms in parse_each(sum_lines(source), _printed_terms) for term in terms]
    terms = source.terms if hasattr(source, "terms") else {key: source[key] for key in source}
    return [(ladders, coefficient_of(value)) for ladders, value in terms.items()]


def _printed_terms(line: str) -> list[tuple[_Ladders, complex]]:
    """OpenFermion's own parser would pass over whatever it cannot read."""
    terms, start = [], 0
    while start < len(line):
        match = _TERM.match(line, start)
        if match is None:
            raise InputError(f"{shown(line)} is not a fermionic term. Write it as in 0.5 [1^ 0]")
        factors = re.findall(r"([0-9]+)(\^?)", match[2])
        ladders = tuple((int(mode), len(dagger)) for mode, dagger in factors)
        terms.append((ladders, parse_coefficient(match[1].strip())))
        start = match.end()
    return terms
