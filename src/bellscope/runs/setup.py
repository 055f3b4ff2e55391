"""What a run is for: what to learn, how well and how."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bellscope.arrays import Bools, Floats
from bellscope.circuits.cliffords import intended_entries
from bellscope.circuits.gates import Circuit
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.paulis.lists import MAX_QUBITS, MAX_QUBITS_FOR_ALL, PauliList
from bellscope.paulis.sums import PauliSums

Kind = Literal["state", "channel", "hamiltonian"]
KINDS = ("state", "channel", "hamiltonian")
MOST_QUBITS = {"state": MAX_QUBITS, "channel": MAX_QUBITS // 2, "hamiltonian": 64}
METHODS = ("two-copy", "direct", "shadows")
CLIFFORD = "clifford-shadows"
"""Its circuits are deep, so `auto` never prefers it to another method."""
EXTRAS_SHARE = 0.2
"""The part of delta for a fidelity and for error rates, where they come with rows."""
MAX_SEARCH_WIDTH = 500
MAX_QUERIES = 10**9
"""About twelve days of a device that takes a thousand shots a second."""


def check_size(kind: Kind, qubits: int) -> int:
    if kind not in KINDS:
        raise InputError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    if not 1 <= qubits <= MOST_QUBITS[kind]:
        raise InputError(f"a {kind} has 1 to {MOST_QUBITS[kind]:,} qubits; got {qubits}")
    return qubits


def check_delta(delta: float) -> None:
    if not 1e-12 <= delta < 1:
        raise InputError(
            f"delta is the chance that any interval fails, from 1e-12 up to 1; got {delta}. "
            "For 95% confidence give 0.05"
        )


def check_scales(observables: PauliSums) -> None:
    for size in observables.scales:
        if size and not 1e-30 <= size <= 1e30:
            raise InputError(
                f"the coefficients' sizes sum to {size:.1e}, outside 1e-30 to 1e30. Use other units"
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
    _check_all(kind, qubits)
    return PauliList.all(copy_width(kind, qubits))


def copy_width(kind: Kind, qubits: int) -> int:
    """The qubits of the state that is measured: the subject's own, or its Choi state's."""
    return qubits if kind == "state" else 2 * qubits


def _check_all(kind: Kind, qubits: int) -> None:
    if copy_width(kind, qubits) > MAX_QUBITS_FOR_ALL:
        raise InputError(
            f"--all on a {kind} of {qubits} qubits is 4^{copy_width(kind, qubits)} values; the "
            f"limit is {MAX_QUBITS_FOR_ALL // copy_width(kind, 1)} qubits. List the ones you need "
            "with --paulis, or find the large ones with --above"
        )


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a learner knows before the first shot. Imported runs ask nothing."""

    kind: Kind
    qubits: int
    listed: PauliList | None = None
    coefficients: Floats | None = None
    """Set where `listed` holds the terms of an observable; with a row for each of several."""
    everything: bool = False
    above: float | None = None
    intended: Circuit | None = None
    """The gate that a channel should be, or the circuit of the state that a state should be."""
    epsilon: float | None = None
    queries: int | None = None
    delta: float = 0.05
    method: str = "auto"
    entangling: bool = False
    pauli_channel: bool = False
    """The user's promise that every entry off the diagonal is zero."""
    norm_bound: float | None = None
    degree: int | None = None
    """The number of Chebyshev times."""
    decay: bool = False
    """Whether one-qubit decay is learned together with a Hamiltonian."""
    calibrate: bool = False
    preparation_error: float | None = None
    """The user's own figure for the chance that a qubit starts in 1."""
    equal_copies: bool = False
    """The user's promise that the subject acts alike on both registers."""
    max_queries: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_size(self.kind, self.qubits)
        if self.seed < 0:
            raise InputError(f"a seed is a whole number from 0 up; got {self.seed}")
        check_delta(self.delta)
        self._check_preparation_error()
        self._check_hamiltonian()
        if self.everything:
            _check_all(self.kind, self.qubits)
        if self.above is not None:
            check_search(self.width, self.above)
        if self.asks:
            self._check_accuracy()
        if self.observables is not None:
            check_scales(self.observables)
        self._check_method()
        if self.takes_snapshots and self.calibrate:
            raise InputError(
                "a fidelity from random Cliffords cannot be corrected for measurement noise. Give "
                "--no-calibration: the answer then includes the noise of the measuring circuits"
            )

    def _check_preparation_error(self) -> None:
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

    def _check_hamiltonian(self) -> None:
        if not self.evolves:
            if self.norm_bound is not None or self.degree is not None or self.decay:
                raise InputError("--norm-bound, --degree and --decay are for Hamiltonians")
            return
        if self.norm_bound is None or not 1e-30 <= self.norm_bound <= 1e30:
            raise InputError(
                "a Hamiltonian needs --norm-bound, a positive upper bound on its operator norm. "
                "The sum of its coefficients' sizes will do"
            )
        if self.above is not None:
            raise InputError("a Hamiltonian takes no --above: all terms above --epsilon are found")
        if self.degree is not None and (self.method != "chebyshev" or not 2 <= self.degree <= 40):
            raise InputError("--degree is from 2 to 40, and goes with --method chebyshev")
        if self.listed is not None and not len(self.paulis):
            raise InputError("the identity only adds a phase, which no measurement sees")

    def _check_method(self) -> None:
        if self.pauli_channel and self.kind != "channel":
            raise InputError("--pauli-channel is a promise about a channel")
        if self.method == "auto" or self.method in self.methods:
            return
        if self.method == "pauli" and self.kind == "channel" and not self.samples_fidelity:
            raise InputError(
                "the pauli method sees only the diagonal. Ask for --diagonal, or promise that the "
                "rest is zero with --pauli-channel"
            )
        raise InputError(
            f"there is no method {self.method!r} for this question; choose from auto, "
            f"{', '.join(self.methods)}"
        )

    def _check_accuracy(self) -> None:
        if (self.epsilon is None) == (self.queries is None):
            raise InputError(
                "say how well with one of --epsilon (an accuracy, such as 0.05) "
                "and --queries (a budget, such as 100000)"
            )
        if self.epsilon is not None and not 1e-12 <= self.epsilon <= 1e30:
            raise InputError(
                f"epsilon must be a positive number from 1e-12 to 1e30, such as 0.05; "
                f"got {self.epsilon}"
            )
        if self.queries is not None and not 1 <= self.queries <= self.limit:
            raise InputError(
                f"queries must be from 1 to {self.limit:,} (--max-queries raises the "
                f"limit); got {self.queries:,}"
            )

    @property
    def asks(self) -> bool:
        return (
            self.evolves
            or self.everything
            or any(p is not None for p in (self.listed, self.intended, self.above))
        )

    @property
    def evolves(self) -> bool:
        return self.kind == "hamiltonian"

    @property
    def lists_rows(self) -> bool:
        return self.everything or (self.listed is not None and self.coefficients is None)

    @property
    def samples_fidelity(self) -> bool:
        return self.intended is not None and self.listed is None and not self.everything

    @property
    def takes_snapshots(self) -> bool:
        """Whether the run is one shot for each of many random Cliffords."""
        return self.samples_fidelity and (self.kind == "state" or self.method == CLIFFORD)

    @cached_property
    def methods(self) -> tuple[str, ...]:
        """The methods that can answer this question."""
        if self.evolves:
            return ("interference", *["prepare-measure"] * (self.listed is not None), "chebyshev")
        if self.above is not None:
            return ("two-copy",)
        if self.kind == "state":
            return (CLIFFORD,) if self.samples_fidelity else (*METHODS, CLIFFORD)
        if self.samples_fidelity:
            return ("direct", "prepare-measure", CLIFFORD)
        diagonal = self.asks and bool(self.paulis.on_diagonal.all())
        return (*METHODS, "prepare-measure", *(["pauli"] if diagonal else []), CLIFFORD)

    @property
    def has_extras(self) -> bool:
        return self.lists_rows and (self.intended is not None or "pauli" in self.methods)

    @cached_property
    def wants_error_rates(self) -> bool:
        """Whether a whole diagonal is asked for beside a Clifford gate, whose errors are meant."""
        if self.kind != "channel" or self.intended is None or self.listed is None:
            return False
        whole = self.lists_rows and len(self.listed) == 4**self.qubits
        clifford = first_non_clifford(self.intended.gates) is None
        return whole and clifford and bool(self.listed.on_diagonal.all())

    @property
    def row_delta(self) -> float:
        """The chance that any row's interval fails."""
        return self.delta * (1 - EXTRAS_SHARE * self.has_extras)

    def promised_zero(self, paulis: PauliList) -> Bools:
        return ~paulis.on_diagonal if self.pauli_channel else np.zeros(len(paulis), np.bool_)

    def without_zeros(self, sums: PauliSums) -> PauliSums:
        return PauliSums(sums.paulis, sums.coefficients * ~self.promised_zero(sums.paulis))

    @property
    def limit(self) -> int:
        """The most shots that may be asked for."""
        return MAX_QUERIES if self.max_queries is None else self.max_queries

    @property
    def width(self) -> int:
        return copy_width(self.kind, self.qubits)

    @property
    def choi(self) -> bool:
        return self.kind != "state"

    @cached_property
    def paulis(self) -> PauliList:
        """The distinct strings that are asked for, without the identity."""
        if self.observables is not None:
            return self.observables.paulis
        if self.listed is None:
            rows = all_paulis(self.kind, self.qubits)[1:]
        else:
            rows = self.listed.without_identity()[0]
        if self.intended is not None and self.wants_error_rates and self.method != "pauli":
            # The gate's errors show in its own entries, which mostly lie off the diagonal.
            own = intended_entries(self.intended, PauliList.all(self.qubits)).paulis
            rows = PauliList(np.vstack([rows.codes, own.codes])).without_identity()[0]
        return rows[~self.promised_zero(rows)]

    def name(self, label: str) -> str:
        """A string of a copy, as users write it."""
        if self.kind != "channel":
            return label
        return f"{label[: self.qubits]} -> {label[self.qubits :]}"

    @property
    def scale(self) -> float:
        """The largest that an answer can be."""
        if self.norm_bound is not None:
            return self.norm_bound
        return 1.0 if self.observables is None else float(self.observables.scales.max())

    @property
    def row_epsilon(self) -> float | None:
        """The accuracy that is promised for each single Pauli."""
        return self.epsilon if self.observables is None else None

    @property
    def listed_sums(self) -> PauliSums | None:
        """The observables as they were asked for."""
        if self.listed is None or self.coefficients is None:
            return None
        return PauliSums(self.listed, np.atleast_2d(self.coefficients))

    @cached_property
    def observables(self) -> PauliSums | None:
        """What has to be measured of them, which leaves out their constants."""
        sums = self.listed_sums
        return None if sums is None else self.without_zeros(sums).split()[1]
