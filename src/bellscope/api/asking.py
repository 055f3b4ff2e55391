"""Turn what a user passes into a question, and a question into its answer."""

import operator
import secrets
from dataclasses import replace
from typing import TypedDict, Unpack

from bellscope.answers.result import Result
from bellscope.api import answering, channels, states
from bellscope.api.discovering import answer_search
from bellscope.api.hamiltonians import answer_hamiltonian
from bellscope.arrays import Floats
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, whole
from bellscope.formats.paulis.input_states import read_input_state
from bellscope.formats.paulis.observables import read_observables
from bellscope.formats.paulis.operators import read_entries, read_paulis
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList
from bellscope.paulis.sums import PauliSums
from bellscope.runs.record import Record
from bellscope.runs.setup import (
    CLIFFORD,
    EXTRAS_SHARE,
    Kind,
    Setup,
    all_paulis,
    check_size,
    copy_width,
)

ONLY_ONE = "give only one of --paulis, --observable, --all and --diagonal"


class What(TypedDict, total=False):
    """What to learn, besides `paulis`."""

    observable: object
    input_state: object
    intended: object
    mapping: str | None


class Options(What, total=False):
    """The keywords of every function that takes a question. docs/states.md explains them."""

    above: float | None
    epsilon: float | None
    queries: int | float | None
    delta: float
    method: str
    entangling: bool
    pauli_channel: bool
    norm_bound: float | None
    degree: int | None
    decay: bool | None
    calibrate: bool | None
    preparation_error: float | None
    equal_copies: bool | None
    max_queries: int | float | None
    seed: int | None


def ask(kind: Kind, qubits: int, paulis: object, **options: Unpack[Options]) -> Setup:
    _check_keywords(options, Options)
    check_size(kind, qubits)
    target, gate = _read_what(kind, qubits, paulis, options)
    if options.get("calibrate") is None:
        options["calibrate"] = options.get("preparation_error") is not None
    above, epsilon = options.get("above"), options.get("epsilon")
    if kind != "hamiltonian" and (target is None and gate is None) == (above is None):
        raise InputError("say what to learn with one of --paulis, --observable, --all and --above")
    if above is not None and epsilon is None and options.get("queries") is None:
        epsilon = min(above / 4, 0.1)
    if gate is not None:
        target = _with_fidelity(kind, gate, target, options)
    seed, norm, decay = options.get("seed"), options.get("norm_bound"), options.get("decay")
    preparation = options.get("preparation_error")
    listed, coefficients = (target, None) if not isinstance(target, PauliSums) else _stored(target)
    return Setup(
        kind,
        operator.index(qubits),
        listed=None if _is(paulis, "all") else listed,
        coefficients=coefficients,
        everything=_is(paulis, "all") and kind != "hamiltonian",
        above=None if above is None else float(above),
        intended=gate,
        epsilon=None if epsilon is None else float(epsilon),
        queries=whole(options.get("queries"), "queries"),
        delta=float(options.get("delta", 0.05)),
        method=options.get("method", "auto"),
        entangling=bool(options.get("entangling")),
        pauli_channel=bool(options.get("pauli_channel")),
        norm_bound=None if norm is None else float(norm),
        degree=whole(options.get("degree"), "degree"),
        decay=bool(kind == "hamiltonian" and options.get("calibrate") if decay is None else decay),
        calibrate=bool(options.get("calibrate")),
        preparation_error=None if preparation is None else float(preparation),
        equal_copies=bool(options.get("equal_copies")),
        max_queries=whole(options.get("max_queries"), "max-queries"),
        seed=secrets.randbits(53) if seed is None else operator.index(seed),
    )


def _stored(sums: PauliSums) -> tuple[PauliList, Floats]:
    return sums.paulis, sums.coefficients if len(sums) > 1 else sums.coefficients[0]


def _with_fidelity(
    kind: Kind, gate: Circuit, target: PauliList | PauliSums | None, options: Options
) -> PauliList | PauliSums | None:
    """What to plan for: the rows, the fidelity as a sum, or None where settings are sampled."""
    own = states if kind == "state" else channels
    small = copy_width(kind, gate.qubits) <= MAX_QUBITS_FOR_ALL
    if target is not None and not small:
        raise InputError(own.FIDELITY_ALONE)
    # Snapshots serve any later target, but only a sum can be calibrated.
    snapshots = options.get("method", "auto") in ("auto", CLIFFORD) and not options.get("calibrate")
    if target is not None or not small or (kind == "state" and snapshots):
        return target
    return PauliSums.of([own.fidelity_sum(gate)])


def answer(
    record: Record, paulis: object, physical: bool, delta: float, **what: Unpack[What]
) -> Result:
    """Answer a new question about a run's shots, or with none the run's own."""
    _check_keywords(what, What)
    question = record.setup
    target, gate = _read_what(question.kind, question.qubits, paulis, what)
    if question.evolves:
        if physical:
            raise InputError("--physical is for states and channels")
        return answer_hamiltonian(record, target if isinstance(target, PauliList) else None, delta)
    own = target is None
    if own and gate is None and question.above is not None and not physical:
        return answer_search(record, delta)
    if own and physical and not question.lists_rows:
        target = all_paulis(question.kind, question.qubits)
    elif own and (question.lists_rows or (gate or question.intended) is None):
        target = answering.own_target(record)
    gate = gate or (question.intended if own else None)
    if target is None:
        assert gate is not None
        return channels.answer_fidelity(record, gate, delta)
    if isinstance(target, PauliSums):
        if physical:
            raise InputError("--physical gives Paulis, not an observable: use it with --all")
        return answering.answer_sums(record, target, delta)
    extra = delta * EXTRAS_SHARE * (gate is not None or question.has_extras)
    if physical:
        rows = answering.answer_physical(record, target, delta - extra)
    else:
        promised = own and delta - extra >= question.row_delta * (1 - 1e-9)
        rows = answering.answer_rows(record, target, delta - extra, promised)
    plain = (
        answering.answer_rows(record, target, delta - extra, False) if physical and gate else rows
    )
    details = channels.with_extras(record, plain, gate, extra).details if extra else {}
    return replace(rows, delta=delta, details=rows.details | details)


def _read_what(
    kind: Kind, qubits: int, paulis: object, what: What
) -> tuple[PauliList | PauliSums | None, Circuit | None]:
    """The rows or the sum that a user names, and the gate to compare with."""
    observable, state, intended = (
        what.get(key) for key in ("observable", "input_state", "intended")
    )
    is_sum = observable is not None or state is not None
    if kind != "channel" and (state is not None or _is(paulis, "diagonal")):
        raise InputError("--input-state and --diagonal are for channels")
    if kind == "hamiltonian" and intended is not None:
        raise InputError("--intended is for states and channels")
    if is_sum and (paulis is not None or intended is not None):
        raise InputError(ONLY_ONE if intended is None else "--intended goes with no observable")
    if kind == "hamiltonian" and (is_sum or _is(paulis, "all")):
        if is_sum:
            raise InputError("a Hamiltonian takes no --observable; name terms with --paulis")
        return None, None
    gate = None if intended is None else channels.read_intended(intended, qubits, kind)
    if is_sum and kind == "channel" and (observable is None or state is None):
        raise InputError("a channel's prediction needs both --observable and --input-state")
    if is_sum:
        operators = read_observables(observable, qubits, what.get("mapping"))
        if kind == "channel":
            inputs = read_input_state(state, qubits)
            operators = [channels.prediction(own, inputs) for own in operators]
        return PauliSums.of(operators), None
    if _is(paulis, "all"):
        return all_paulis(kind, qubits), gate
    if _is(paulis, "diagonal"):
        return channels.diagonal(qubits), gate
    if paulis is None:
        return None, gate
    return (read_entries if kind == "channel" else read_paulis)(paulis, qubits), gate


def _check_keywords(given: What, allowed: type) -> None:
    if unknown := set(given) - set(allowed.__annotations__):
        choices = ", ".join(allowed.__annotations__)
        raise TypeError(f"unknown keyword {unknown.pop()!r}; the choices are {choices}")


def _is(paulis: object, word: str) -> bool:
    return isinstance(paulis, str) and paulis == word
