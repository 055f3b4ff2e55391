"""What every question shares: the subject's size, the accuracy and the user's promises."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import numpy as np

from bellscope.arrays import Bools
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.paulis.lists import MAX_QUBITS, MAX_QUBITS_FOR_ALL, PauliList

Kind = Literal["state", "channel", "hamiltonian"]
AUTO = "auto"
MAX_SEARCH_WIDTH = 500
"""The chance allowed to each of 4^width Paulis must not underflow a float."""
MAX_QUERIES = 10**9
"""About twelve days of a device that takes a thousand shots a second."""
_DATA_PART = 0.7
"""Chosen by hand. It only guides a plan, whose rounds are then scaled to the shots left."""


class Traits(NamedTuple):
    """How one kind of subject differs from the others."""

    most_qubits: int
    choi: bool = False
    """Whether it acts on an input, so that a copy is its Choi state."""
    has_entries: bool = False
    """Whether its rows have an input and an output."""
    timed: bool = False
    """Whether a call lasts for a chosen time."""


KINDS: dict[str, Traits] = {
    "state": Traits(MAX_QUBITS),
    "channel": Traits(MAX_QUBITS // 2, choi=True, has_entries=True),
    # A Hamiltonian's terms are packed in two words.
    "hamiltonian": Traits(128, choi=True, timed=True),
}


def check_size(kind: Kind, qubits: int) -> int:
    if kind not in KINDS:
        raise InputError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    most = KINDS[kind].most_qubits
    if not 1 <= qubits <= most:
        raise InputError(f"a {kind} has 1 to {most:,} qubits; got {qubits}")
    return qubits


def check_delta(delta: float) -> None:
    if not 1e-12 <= delta < 1:
        raise InputError(
            f"--delta is the chance that any interval fails, from 1e-12 up to 1; got {delta}. "
            "For 95% confidence give 0.05"
        )


def check_search(width: int, above: float) -> None:
    if not 0 < above <= 1:
        raise InputError(f"--above is a magnitude between 0 and 1, such as 0.3; got {above}")
    if width > MAX_SEARCH_WIDTH:
        raise InputError(
            f"a search takes states of up to {MAX_SEARCH_WIDTH} qubits, and channels of half that"
        )


def all_paulis(kind: Kind, qubits: int) -> PauliList:
    """Every Pauli of a state, or every entry of a channel."""
    check_all(kind, qubits)
    return PauliList.all(copy_width(kind, qubits))


def copy_width(kind: Kind, qubits: int) -> int:
    """The qubits of the state that is measured: the subject's own, or its Choi state's."""
    return 2 * qubits if KINDS[kind].choi else qubits


def most_dense_qubits(kind: Kind) -> int:
    """The largest subject whose every Pauli or entry may be listed."""
    return MAX_QUBITS_FOR_ALL // copy_width(kind, 1)


def check_all(kind: Kind, qubits: int) -> None:
    if qubits > (most := most_dense_qubits(kind)):
        raise InputError(
            f"--all on a {kind} of {qubits} qubits is 4^{copy_width(kind, qubits)} values; the "
            f"limit is {most} qubits. List the ones you need "
            "with --paulis, or find the large ones with --above"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """Each type in `questions` adds what it asks. `keywords` describes the fields."""

    kind: Kind
    qubits: int
    intended: Circuit | None = None
    """The gate that a channel should be, or the circuit of the state that a state should be."""
    epsilon: float | None = None
    queries: int | None = None
    shots: int | None = None
    max_circuits: int | None = None
    min_shots: int = 1
    delta: float = 0.05
    method: str = AUTO
    entangling: bool = False
    pauli_channel: bool = False
    decay: bool = False
    calibrate: bool = False
    preparation_error: float | None = None
    equal_copies: bool = False
    max_queries: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_size(self.kind, self.qubits)
        check_delta(self.delta)
        if self.seed < 0:
            raise InputError(f"--seed is a whole number from 0 up; got {self.seed}")
        if self.preparation_error is None:
            return
        if not 0 <= self.preparation_error < 0.5:
            raise InputError(
                "--preparation-error is the chance that a qubit starts in 1, from 0 up to 0.5; "
                f"got {self.preparation_error}. For 1% give 0.01"
            )
        if not self.calibrate:
            raise InputError(
                "--preparation-error tells a calibration how much of its error is readout, and "
                "this run has no calibration. Leave the option out"
            )

    def check_accuracy(self) -> None:
        if [self.epsilon, self.queries, self.shots].count(None) != 2:
            raise InputError(
                "say how well with one of --epsilon (an accuracy, such as 0.05), --shots (a "
                "budget, such as 100000) and --queries (a budget of uses of the subject)"
            )
        if self.epsilon is not None and not 1e-12 <= self.epsilon <= 1e30:
            raise InputError(
                "--epsilon must be a positive number from 1e-12 to 1e30, such as 0.05; "
                f"got {self.epsilon}"
            )
        for flag, budget in (("--queries", self.queries), ("--shots", self.shots)):
            if budget is not None and not 1 <= budget <= self.limit:
                raise InputError(
                    f"{flag} must be from 1 to {self.limit:,} (--max-queries raises the "
                    f"limit); got {budget:,}"
                )
        for flag, limit in (("--max-circuits", self.max_circuits), ("--min-shots", self.min_shots)):
            if limit is not None and not 1 <= limit <= self.limit:
                raise InputError(f"{flag} must be from 1 to {self.limit:,}; got {limit:,}")

    def shared(self) -> dict[str, Any]:
        """The fields that all questions have, from which to build another."""
        return {field.name: getattr(self, field.name) for field in fields(Setup)}

    @property
    def limit(self) -> int:
        """The most shots that may be asked for."""
        return MAX_QUERIES if self.max_queries is None else self.max_queries

    @property
    def budget(self) -> int | None:
        """The queries to plan for, if no accuracy is asked for. Each round then fits its shots."""
        if self.shots is None:
            return self.queries
        return max(int(self.shots * self.data_part), 1)

    @property
    def data_part(self) -> float:
        """The usual part of a run's shots that is no calibration."""
        return _DATA_PART if self.calibrate else 1.0

    @property
    def is_limited(self) -> bool:
        """Whether a lab limits the circuits, or the shots of each or of all."""
        return bool(self.shots or self.max_circuits or self.min_shots > 1)

    @property
    def width(self) -> int:
        return copy_width(self.kind, self.qubits)

    @property
    def traits(self) -> Traits:
        return KINDS[self.kind]

    @property
    def choi(self) -> bool:
        return self.traits.choi

    @property
    def scale(self) -> float:
        """The largest that an answer can be."""
        return 1.0

    @property
    def row_epsilon(self) -> float | None:
        """The accuracy that is promised for each single Pauli."""
        return self.epsilon

    def promised_zero(self, paulis: PauliList) -> Bools:
        return ~paulis.on_diagonal if self.pauli_channel else np.zeros(len(paulis), np.bool_)

    def name(self, label: str) -> str:
        """A string of a copy, as users write it."""
        if not self.traits.has_entries:
            return label
        return f"{label[: self.qubits]} -> {label[self.qubits :]}"
