"""Turn what a user passes into a question."""

import operator
import secrets
from typing import TypedDict, Unpack

from bellscope.errors import InputError
from bellscope.formats.operators import read_entries, read_operator, read_paulis
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.question import Kind, Question, all_paulis


class Options(TypedDict, total=False):
    """The keywords of every function that takes a question. docs/python.md explains them."""

    observable: object
    epsilon: float | None
    queries: int | float | None
    delta: float
    method: str
    entangling: bool
    calibrate: bool | None
    max_queries: int | float | None
    seed: int | None


def ask(kind: Kind, qubits: int, paulis: object, **options: Unpack[Options]) -> Question:
    if unknown := set(options) - set(Options.__annotations__):
        choices = ", ".join(Options.__annotations__)
        raise TypeError(f"unknown keyword {unknown.pop()!r}; the choices are {choices}")
    Question(kind, qubits)
    target = (
        None
        if _is_all(paulis) and options.get("observable") is None
        else read_target(kind, qubits, paulis, options.get("observable"))
    )
    if target is None and not _is_all(paulis):
        raise InputError("say what to learn with one of --paulis, --observable and --all")
    seed, epsilon = options.get("seed"), options.get("epsilon")
    return Question(
        kind,
        operator.index(qubits),
        listed=target.paulis if isinstance(target, PauliSum) else target,
        coefficients=target.coefficients if isinstance(target, PauliSum) else None,
        everything=target is None,
        epsilon=None if epsilon is None else float(epsilon),
        queries=whole(options.get("queries"), "queries"),
        delta=float(options.get("delta", 0.05)),
        method=options.get("method", "auto"),
        entangling=bool(options.get("entangling")),
        calibrate=bool(options.get("calibrate")),
        max_queries=whole(options.get("max_queries"), "max-queries"),
        seed=secrets.randbits(53) if seed is None else operator.index(seed),
    )


def read_target(
    kind: Kind, qubits: int, paulis: object, observable: object
) -> PauliList | PauliSum | None:
    """The rows, or the sum, that a user names."""
    if paulis is not None and observable is not None:
        raise InputError("give only one of --paulis, --observable and --all")
    if observable is not None:
        return read_operator(observable, qubits).merged()
    if _is_all(paulis):
        return all_paulis(kind, qubits)
    if paulis is None:
        return None
    return read_entries(paulis, qubits) if kind == "channel" else read_paulis(paulis, qubits)


def whole(number: float | None, name: str) -> int | None:
    """A count, which may be written as 1e6."""
    if number is not None and not (abs(number) < 1e18 and number == int(number)):
        raise InputError(f"{name} must be a whole number below 1e18; got {number}")
    return None if number is None else int(number)


def _is_all(paulis: object) -> bool:
    return isinstance(paulis, str) and paulis == "all"
