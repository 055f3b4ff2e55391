"""A model of a Hamiltonian: named operators with unknown weights, or a Python function."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.ansatz import Ansatz
from bellscope.errors import InputError, OutOfReachError, located
from bellscope.formats.paulis.operators import read_operator
from bellscope.formats.paulis.terms import Terms
from bellscope.formats.paulis.text import parse_terms
from bellscope.formats.sources import exists, opened, shown
from bellscope.formats.text.lines import content_lines, parse_each
from bellscope.formats.text.titles import is_title
from bellscope.paulis.lists import PauliList, PauliSum, PauliSums

MAX_PARAMETERS = 1000
_LINE = re.compile(r"([^:]*?)[ \t,;|]*:[ \t,;|]*(.*)")
_NAME = re.compile(r"[^\W\d][\w .,()\[\]{}^'/+-]{0,59}")
_HOW = "Write NAME: operator on each line, as in J: X0 X1 + Y0 Y1"


def read_model(source: object, qubits: int, mapping: str | None = None) -> Ansatz:
    """From lines `NAME: operator`, a mapping from names to operators, or a function."""
    if callable(source):
        return _from_function(source, qubits, mapping)
    if isinstance(source, str) and ":" in source and not exists(source):
        return _linear(_from_text(source, qubits))
    with opened(source) as data:
        if isinstance(data, str):
            return _linear(_from_text(data, qubits))
        if not isinstance(data, Mapping):
            raise InputError(f"{shown(data)} is no model. {_HOW}; or give {{name: operator}}")
        operators = {}
        for name, operator in data.items():
            with located(_checked_name(str(name))):
                operators[str(name)] = read_operator(operator, qubits, mapping)
        return _linear(operators)


def _from_text(text: str, qubits: int) -> dict[str, PauliSum]:
    def is_heading(line: str) -> bool:
        match = _LINE.fullmatch(line)
        if match and match[2]:
            return not re.search(r"[XYZ]|[xyz]\d|^[-+\d. ]*[ixyz]+$", match[2]) and is_title(line)
        return is_title(line)

    def parsed(line: str) -> tuple[str, PauliSum]:
        if not (match := _LINE.fullmatch(line)) or not match[2]:
            raise InputError(f"{shown(line)} has no name, or no operator. {_HOW}")
        if match[2].endswith("+"):
            raise InputError("the sum ends with +. Keep each operator on one line")
        terms = Terms.of("term", enumerate(([term] for term in parse_terms(match[2])), 1))
        return _checked_name(match[1]), terms.as_sum(qubits)

    lines = content_lines(text, is_heading)
    _check_count(len(lines))
    operators: dict[str, PauliSum] = {}
    for (number, _), (name, operator) in zip(lines, parse_each(lines, parsed), strict=True):
        if name in operators:
            raise InputError(
                f"line {number}: {shown(name)} is named twice. Join its terms with + on one line, "
                "or give them different names"
            )
        operators[name] = operator
    return operators


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{shown(name)} is no name. Begin with a letter, and use at most 60. {_HOW}"
        )
    return name


def _check_count(parameters: int) -> None:
    if not 1 <= parameters <= MAX_PARAMETERS:
        raise InputError(
            f"a model has 1 to {MAX_PARAMETERS:,} parameters; got {parameters:,}. {_HOW}"
        )


def _linear(operators: Mapping[str, PauliSum]) -> Ansatz:
    _check_count(len(operators))
    names, sums = tuple(operators), PauliSums.of(list(operators.values())).split()[1]
    weights = sums.coefficients.toarray()
    sizes = np.linalg.norm(weights, axis=1)
    # A QR decomposition's diagonal has what each operator adds to those before it.
    added = np.abs(np.diag(np.linalg.qr(np.pad(weights.T, ((0, len(names)), (0, 0))), "r")))
    if (spare := added <= 1e-9 * sizes).any():
        cause = "is a sum of those before it" if sizes[spare.argmax()] else "is only a phase"
        raise InputError(
            f"{shown(names[spare.argmax()])} {cause}, so no shot can tell it. Leave it out"
        )
    return Ansatz(names, sums.paulis, weights)


def _from_function(function: Callable[..., Any], qubits: int, mapping: str | None) -> Ansatz:
    """Its keywords are the parameters, and their defaults are where the fit begins."""
    guesses = {}
    for name, parameter in inspect.signature(function).parameters.items():
        guess = np.asarray(parameter.default)
        if guess.dtype.kind not in "iuf" or not np.isfinite(guess).all():
            raise InputError(
                f"the model's parameter {name} needs a first guess as its default: a real number "
                "or an array, as in `def model(J=1.0, alpha=1.5)`"
            )
        guesses[name] = guess.astype(np.float64)
    names = tuple(
        name + str(list(index)) * bool(index)
        for name, guess in guesses.items()
        for index in np.ndindex(guess.shape)
    )
    _check_count(len(names))
    edges = np.cumsum([guess.size for guess in guesses.values()])[:-1]

    def operator(parameters: Floats) -> PauliSum:
        parts = zip(guesses.items(), np.split(parameters.copy(), edges), strict=True)
        given = {name: part.reshape(guess.shape)[()] for (name, guess), part in parts}
        with located("the model's operator"):
            return read_operator(function(**given), qubits, mapping)

    start = np.concatenate([guess.ravel() for guess in guesses.values()])
    # A guess of 0 may hide a term.
    nearby = start + 1e-3 * np.sqrt(np.arange(2, len(start) + 2))
    terms = PauliList(np.vstack([operator(at).paulis.codes for at in (start, nearby)]))
    terms = terms.without_identity()[0]

    def coefficients(parameters: Floats) -> Floats:
        try:
            with np.errstate(invalid="raise", divide="raise", over="raise"):
                found = operator(parameters).split()[1]
        except (ValueError, ArithmeticError) as error:
            # A fit tries far points too, and goes on without those that the model does not take.
            at = ", ".join(
                f"{name} = {x:.4g}" for name, x in zip(names[:8], parameters, strict=False)
            )
            raise OutOfReachError(f"the model fails at {at}: {error}") from error
        known = found.coefficients_of(terms)
        if np.count_nonzero(known) < len(found.paulis):
            raise InputError("the model must give the same Paulis, whatever its parameters are")
        return known

    return Ansatz(names, terms, function=coefficients, guess=start)
