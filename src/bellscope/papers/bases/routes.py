"""The two routes through Pauli entries: rotate the channel, or convert its answer."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bellscope.answers.result import Result
from bellscope.arrays import Bytes, Complexes, Floats
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import PAULIS, euler_angles, is_unitary, matrix_of
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations
from bellscope.formats.circuits import read_subject
from bellscope.papers.bases.operators import OperatorBasis, Wanted, expand
from bellscope.papers.bases.result import BasisResult, Route
from bellscope.paulis.lists import PauliList


def read_channel(channel: object, basis: OperatorBasis) -> Circuit:
    if not isinstance(basis, OperatorBasis):
        raise InputError("a basis comes from OperatorBasis.local, .rotated, .full or .matrix_units")
    circuit = read_subject(channel, "channel")
    if circuit.qubits != basis.qubits:
        raise InputError(f"the channel has {circuit.qubits} qubits, and the basis {basis.qubits}")
    return circuit


class Frame:
    """A rotated Pauli basis as Q = ±U·P·U†/√2, with one U for each qubit."""

    def __init__(self, basis: OperatorBasis) -> None:
        if not basis.is_rotated:
            raise InputError(
                "this is no rotated Pauli basis, which is local and has 1/√2 among each qubit's "
                "four. Use the route 'converted'"
            )
        self.basis = basis
        self._digits: Bytes = np.zeros((basis.qubits, 4), np.uint8)
        self._signs = np.ones((basis.qubits, 4))
        self._before: list[Gate] = []
        for k, change in enumerate(basis.changes):
            one = int(np.abs(change[:, 0]).argmax())
            self._digits[k] = [one, *(digit for digit in range(4) if digit != one)]
            axes = change[self._digits[k, 1:], 1:]
            # A left-handed triple is minus a right-handed one.
            hand = np.sign(np.linalg.det(axes))
            self._signs[k] = [np.sign(change[one, 0]), hand, hand, hand]
            x, y, z, w = Rotation.from_matrix(hand * axes.T).as_quat()
            if max(abs(x), abs(y), abs(z)) > 1e-14:
                unitary = np.tensordot([w, -1j * x, -1j * y, -1j * z], PAULIS, 1)
                self._before.append(Gate("u", (k,), euler_angles(unitary)))

    def around(self, circuit: Circuit) -> Circuit:
        """U†·N(U·ρ·U†)·U, whose Pauli entries are the channel's entries in the basis."""
        after = [
            Gate("u", gate.qubits, (-gate.params[0], -gate.params[2], -gate.params[1]))
            for gate in self._before
        ]
        return Circuit(circuit.qubits, (*self._before, *circuit.gates, *after))

    def paulis_of(self, entries: Wanted) -> Wanted:
        """The rotated channel's Pauli entries that equal these entries, up to their signs."""
        letters = np.argsort(self._digits).astype(np.uint8)
        return entries if entries == "all" else PauliList(_per_qubit(letters, entries))

    def read(self, result: Result) -> BasisResult:
        """Rename the rows of the rotated channel's answer."""
        _check_answer(result, self.basis)
        paulis, columns, bound = _rows(result)
        signs = _per_qubit(self._signs, paulis).prod(axis=1)
        low, high = np.sort([signs * columns.low, signs * columns.high], axis=0)
        columns = replace(columns, value=signs * columns.value, low=low, high=high)
        entries = PauliList(_per_qubit(self._digits, paulis))
        found = _read_from(result, self.basis, "rotated-pauli", entries, columns)
        return replace(found, unlisted_bound=min(bound, found.unlisted_bound))


def fused(circuit: Circuit) -> Circuit:
    """Join runs of one-qubit unitaries, so that Stim sees a channel that is Clifford as a whole."""
    gates: list[Gate] = []
    waiting: dict[int, Complexes] = {}

    def flush(wires: tuple[int, ...]) -> None:
        for wire in wires:
            if (matrix := waiting.pop(wire, None)) is not None:
                gates.append(Gate("u", (wire,), euler_angles(matrix)))

    for gate in circuit.gates:
        if len(gate.qubits) == 1 and is_unitary(gate):
            waiting[gate.qubits[0]] = matrix_of(gate) @ waiting.get(gate.qubits[0], np.eye(2))
        else:
            flush(gate.qubits)
            gates.append(gate)
    flush(tuple(waiting))
    return Circuit(circuit.qubits, tuple(gates))


def conversion_needs(basis: OperatorBasis, entries: Wanted) -> tuple[Wanted, float]:
    """The Pauli entries behind these entries, or all, and the factor by which errors can grow."""
    if entries == "all":
        return "all", float(np.abs(basis.change()).sum(axis=1).max() ** 2)
    owners, paulis, weights = expand(basis.changes * 2, entries)
    return paulis.unique()[0], float(np.bincount(owners, np.abs(weights)).max())


def convert(result: Result, basis: OperatorBasis, entries: object = "all") -> BasisResult:
    """C·R·Cᵀ of any answer in Paulis. Each interval is the worst case over the Pauli intervals."""
    _check_answer(result, basis)
    if (wanted := basis.wanted(entries)) == "all":
        wanted, change = basis.all_entries(), basis.change()
        known = _looked_up(result, wanted).reshape(4, len(change), -1)
        value, middle = ((change @ part @ change.T).ravel() for part in known[:2])
        radius, shift = ((np.abs(change) @ part @ np.abs(change).T).ravel() for part in known[2:])
    else:
        owners, paulis, weights = expand(basis.changes * 2, wanted)
        terms = _looked_up(result, paulis) * [weights, weights, *[np.abs(weights)] * 2]
        value, middle, radius, shift = (np.bincount(owners, row).astype(float) for row in terms)
    # The margin is for rounding, where an entry is known exactly.
    most, radius = basis.spread**0.5 + 1e-12, radius + 1e-12
    value, low, high = np.clip([value, middle - radius, middle + radius], -most, most)
    columns = Expectations.signed(value, low, high, systematic=np.minimum(shift, high - low))
    return _read_from(result, basis, "converted", wanted, columns)


def _read_from(
    pauli: Result, basis: OperatorBasis, route: Route, entries: PauliList, columns: Expectations
) -> BasisResult:
    """New rows, with what the answer in Paulis says of its run."""
    facts = ("kind", "qubits", "method", "queries", "delta", "calibrated", "imported")
    kept = {name: getattr(pauli, name) for name in (*facts, "warnings", "systematics", "assumed")}
    kept |= {"paulis": entries, "columns": columns, "unlisted_bound": basis.unlisted_bound(entries)}
    return BasisResult(basis=basis, route=route, pauli=pauli, **kept)


def _check_answer(result: Result, basis: OperatorBasis) -> None:
    if isinstance(result, BasisResult):
        raise InputError(
            "this answer is not in Paulis. Give the one that it was read from, `pauli`"
        )
    if (result.kind, result.qubits) != ("channel", basis.qubits):
        raise InputError(
            f"the basis needs the answer for a channel of {basis.qubits} qubits; this is for a "
            f"{result.kind} of {result.qubits}"
        )


def _rows(result: Result) -> tuple[PauliList, Expectations, float]:
    """Distinct rows, with the identity's last, and the bound on all others."""
    parts = [result] if result.generators is None else [result, result.generators]
    paulis = PauliList(np.vstack([part.paulis.codes for part in parts]))
    columns = Expectations(*np.hstack([list(part.columns.columns().values()) for part in parts]))
    rows = np.unique(paulis.unique()[1], return_index=True)[1]
    rows = rows[paulis.weights[rows] > 0]
    codes = np.vstack([paulis.codes[rows], np.zeros(paulis.qubits, np.uint8)])
    # Generators stand for their products, which are large and are not listed.
    bound = result.unlisted_bound if result.generators is None else None
    return PauliList(codes), columns[rows].with_identity(), 1.0 if bound is None else bound


def _looked_up(result: Result, wanted: PauliList) -> Floats:
    """Values; the intervals' middles, half-widths and systematic parts. Unlisted reads zero."""
    paulis, columns, bound = _rows(result)
    rows = PauliList(np.vstack([paulis.codes, wanted.codes])).unique()[1][len(paulis) :]
    middle, radius = (columns.high + columns.low) / 2, (columns.high - columns.low) / 2
    known = [np.where(np.isnan(columns.value), middle, columns.value), middle, radius]
    found = np.c_[np.array([*known, columns.systematic]), [0, 0, bound, 0]]
    found = found[:, np.minimum(rows, len(paulis))]
    # A channel preserves the trace, so no other input reaches the identity.
    found[:, (wanted.weights > 0) & ~wanted.codes[:, result.qubits :].any(axis=1)] = 0
    return np.asarray(found)


def _per_qubit(table: Bytes | Floats, entries: PauliList) -> Bytes:
    return np.asarray(table[np.tile(np.arange(len(table)), 2), entries.codes])
