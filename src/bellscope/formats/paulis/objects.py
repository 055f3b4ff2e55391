"""Paulis and operators held in Python's containers, in JSON, and in the SDKs' objects."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np

from bellscope.errors import InputError, require
from bellscope.formats.paulis.terms import Term, Terms
from bellscope.formats.paulis.text import MATRIX, parse_terms
from bellscope.formats.paulis.words import Word, dense_label, parse_word, sparse_word
from bellscope.formats.sources import expecting, is_a, is_cirq_json, load_cirq, shown
from bellscope.formats.text.lines import parse_each, plain
from bellscope.paulis.lists import PauliList, PauliSum, check_size

_SDKS = ("qiskit", "openfermion", "cirq", "pennylane", "stim")


def terms_from(source: Any, is_file: bool = False) -> Terms:
    """The terms of a container or an SDK's object, or of the JSON that a file held."""
    if is_file and is_cirq_json(source):
        source = load_cirq(source)
    elif is_file and isinstance(source, list) and source and all(map(_is_labelled_row, source)):
        return _each(source, _saved_qiskit_term)
    if _is_operator(source):
        return _each(_operator_terms(source), lambda term: [term])
    return _each(items_of(source.items() if isinstance(source, Mapping) else source), _item_terms)


def _is_labelled_row(row: Any) -> bool:
    return isinstance(row, list) and len(row) in (2, 3) and isinstance(row[0], str)


def _saved_qiskit_term(row: list[Any]) -> list[Term]:
    """A row of `to_list` or `to_sparse_list`. `RuntimeEncoder` marks the first as Qiskit's."""
    label, value = row[0], row[-1]
    marked = isinstance(value, dict) and value.get("__type__") == "complex"
    with expecting("a term saved by Qiskit"):
        coefficient = complex(*value["__value__"]) if marked else coefficient_of(value)
        if len(row) == 3:
            return [(coefficient, sparse_word(zip(row[1], label, strict=True)))]
    word = parse_word(label)
    if isinstance(word, str) and not marked:
        raise InputError(
            "[label, coefficient] may have qubit 0 on the right, as in Qiskit, or on the left. "
            "Save Qiskit's to_list() with cls=RuntimeEncoder, or write {label: coefficient} "
            "with qubit 0 on the left"
        )
    return [(coefficient, word[::-1] if isinstance(word, str) else word)]


def items_of(source: Any) -> list[Any]:
    is_numeric = isinstance(source, np.ndarray) and source.dtype.kind not in "UO"
    if is_numeric or hasattr(source, "toarray"):
        raise InputError(MATRIX)
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"{shown(source)} is not Paulis. Give a file, or a list such as ['XIZ']")
    with expecting("a list of Paulis"):
        items = list(source)
    check_size(len(items), 1)
    return items


def _each(items: list[Any], parse: Callable[[Any], list[Term]]) -> Terms:
    return Terms.of("term", enumerate(parse_each(enumerate(items, 1), parse, "term"), 1))


def _item_terms(item: Any) -> list[Term]:
    if isinstance(item, list | tuple | np.ndarray):
        parts = items_of(item)
        if parts and all(isinstance(part, Number | list) for part in parts):
            raise InputError(MATRIX)
        if len(parts) == 2:
            value, pauli = parts if isinstance(parts[0], Number) else parts[::-1]
            factor = coefficient_of(value)
            return [(factor * weight, word) for weight, word in single_terms(pauli)]
    if isinstance(item, str) and not item.isalpha():
        return parse_terms(plain(item).strip())
    return single_terms(item)


def single_terms(pauli: Any) -> list[Term]:
    """The terms of a label, or of one of the SDKs' objects."""
    if isinstance(pauli, str):
        return [(1, parse_word(pauli))]
    if _is_operator(pauli):
        return _operator_terms(pauli)
    raise InputError(f"{shown(pauli)} is not a Pauli. Give 'XIZ', or ('XIZ', coefficient)")


def coefficient_of(value: Any) -> complex:
    try:
        if not isinstance(value, str | bool | np.bool_):
            return complex(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    raise InputError(
        f"the coefficient {shown(value)} is not a number. Give a number, and bind any parameters"
    )


def _is_operator(value: Any) -> bool:
    if is_a(value, "pennylane", "tensor"):
        return False
    return isinstance(value, PauliList | PauliSum) or any(is_a(value, sdk) for sdk in _SDKS)


def _operator_terms(operator: Any) -> list[Term]:
    with expecting("a sum of Paulis"):
        pairs = list(_coefficients_and_words(operator))
    return [(coefficient_of(value), word) for value, word in pairs]


def _coefficients_and_words(operator: Any) -> Iterable[tuple[Any, Word]]:
    if isinstance(operator, PauliList):
        return ((1, label) for label in operator.labels())
    if isinstance(operator, PauliSum):
        return zip(operator.coefficients, operator.paulis.labels(), strict=True)
    if is_a(operator, "qiskit", "Pauli", "PauliList", "SparsePauliOp"):
        # This moves each Pauli's phase into its coefficient.
        total = require("qiskit.quantum_info", "qiskit").SparsePauliOp(operator)
        labels = PauliList.from_bits(total.paulis.x, total.paulis.z).labels()
        return zip(total.coeffs, labels, strict=True)
    if is_a(operator, "qiskit", "SparseObservable"):
        return _from_sparse_observable(operator)
    if is_a(operator, "stim", "PauliString"):
        return [(operator.sign, str(operator).lstrip("+-i").replace("_", "I"))]
    if is_a(operator, "openfermion", "QubitOperator"):
        return ((value, sparse_word(term)) for term, value in operator.terms.items())
    if is_a(operator, "cirq", "BaseDensePauliString"):
        return [(operator.coefficient, "".join("IXYZ"[code] for code in operator.pauli_mask))]
    if is_a(operator, "cirq", "PauliSum", "PauliString"):
        strings = operator if is_a(operator, "cirq", "PauliSum") else [operator]
        return ((string.coefficient, _cirq_word(string)) for string in strings)
    sentence = getattr(operator, "pauli_rep", None)
    if sentence is not None:
        return ((value, sparse_word(word.items())) for word, value in sentence.items())
    if is_a(operator, "qiskit", "Operator") or is_a(operator, "pennylane", "Hermitian"):
        raise InputError(MATRIX)
    raise InputError(
        f"{type(operator).__name__} is not a sum of Paulis. Convert it first, with a function "
        "such as jordan_wigner or pauli_decompose"
    )


def _from_sparse_observable(observable: Any) -> Iterable[tuple[Any, Word]]:
    qubits = observable.num_qubits
    # Each projector doubles its term's number of Paulis.
    projectors = (sum(map(term[0].count, "01+-rl")) for term in observable.to_sparse_list())
    check_size(sum(1 << min(count, 64) for count in projectors), qubits)
    for letters, indices, value in observable.as_paulis().to_sparse_list():
        yield value, dense_label(sparse_word(zip(indices, letters, strict=True)), qubits)


def _cirq_word(string: Any) -> Word:
    for qubit in string:
        if not is_a(qubit, "cirq", "LineQubit"):
            raise InputError(f"{qubit!r} has no number. Map the qubits to cirq.LineQubit")
    return sparse_word((qubit.x, str(gate)) for qubit, gate in string.items())
