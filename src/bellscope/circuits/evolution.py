"""Work out the state vector or density matrix of a circuit. Qubit 0 is the first factor."""

from collections.abc import Iterable, Sequence

import numpy as np

from bellscope.arrays import Array, Complexes
from bellscope.circuits.gates import Gate
from bellscope.circuits.library import PAULIS, applied, is_unitary, matrix_of
from bellscope.circuits.noise import MAX_KRAUS_QUBITS, kraus_operators, pauli_errors
from bellscope.kernels.sampling import multiply_bits

_FUSED_QUBITS = 2
"""Chosen by hand: fusing saves passes over the matrix, but each qubit makes one 4 times dearer."""
_IDLE = ("barrier", "delay", "id")


def effective(gates: Iterable[Gate]) -> tuple[Gate, ...]:
    """Without what does nothing to |0...0>, so that a pure state is not taken for a mixed one."""
    kept = []
    touched: set[int] = set()
    for gate in gates:
        silent = gate.name in ("depolarize", "pauli_noise") and not any(gate.params)
        fresh_reset = gate.name == "reset" and gate.qubits[0] not in touched
        if not (gate.name in _IDLE or silent or fresh_reset):
            kept.append(gate)
            touched.update(gate.qubits)
    return tuple(kept)


def connected_parts(
    gates: Iterable[Gate], qubits: int
) -> list[tuple[tuple[int, ...], tuple[Gate, ...]]]:
    """Each set of qubits that gates join, with those gates on its qubits 0, 1 and so on."""
    from scipy.cluster.hierarchy import DisjointSet

    gates, joined = [g for g in gates if g.name != "barrier"], DisjointSet(range(qubits))
    for gate in gates:
        for qubit in gate.qubits[1:]:
            joined.merge(gate.qubits[0], qubit)
    parts = sorted(tuple(sorted(subset)) for subset in joined.subsets())
    places = {qubit: place for part in parts for place, qubit in enumerate(part)}
    on_part: dict[int, list[Gate]] = {joined[part[0]]: [] for part in parts}
    for gate in gates:
        renumbered = tuple(places[qubit] for qubit in gate.qubits)
        on_part[joined[gate.qubits[0]]].append(gate._replace(qubits=renumbered))
    return [(part, tuple(on_part[joined[part[0]]])) for part in parts]


def multiply(vector: Complexes, matrix: Array, axes: Sequence[int]) -> None:
    """Multiply `matrix` into some tensor factors of a flat vector, in place."""
    count = len(vector).bit_length() - 1
    # On long vectors and wide matrices, BLAS repays the transpositions that it needs.
    if len(vector) > 1 << 11 and np.count_nonzero(matrix) > 4 * len(matrix):
        tensor = vector.reshape((2,) * count)
        tensor[...] = applied(matrix, tensor, axes)
    else:
        bits = np.array([count - 1 - axis for axis in axes], np.int64)
        multiply_bits(vector, np.ascontiguousarray(matrix, np.complex128), bits)


def state_vector(gates: Iterable[Gate], qubits: int) -> Complexes:
    vector = np.zeros(1 << qubits, np.complex128)
    vector[0] = 1
    for gate in gates:
        multiply(vector, matrix_of(gate), gate.qubits)
    return vector


def density_matrix(gates: Iterable[Gate], qubits: int) -> Complexes:
    entries = np.zeros(4**qubits, np.complex128)
    entries[0] = 1
    evolve(entries, gates, qubits)
    return entries.reshape(1 << qubits, 1 << qubits)


def evolve(entries: Complexes, gates: Iterable[Gate], qubits: int) -> None:
    """Apply gates to a flat density matrix in place. Any further tensor factors are left alone."""
    for run in runs_of(gate for gate in gates if gate.name not in _IDLE):
        wires = sorted({k for gate in run for k in gate.qubits})
        if len(wires) > _FUSED_QUBITS:
            _apply_wide(entries, run[0], qubits)
        else:
            apply_channel(entries, _fused(run, wires), wires, qubits)


def apply_channel(entries: Complexes, matrix: Array, wires: Sequence[int], qubits: int) -> None:
    """The same for a unitary or a superoperator on `wires`."""
    if len(matrix) == 1 << len(wires):
        multiply(entries, matrix, wires)
        multiply(entries, matrix.conj(), [qubits + k for k in wires])
    else:
        multiply(entries, matrix, [*wires, *(qubits + k for k in wires)])


def runs_of(gates: Iterable[Gate]) -> list[list[Gate]]:
    """Gather gates on the same pair of qubits, since each run costs one pass over the matrix."""
    runs: list[list[Gate]] = []
    spans: list[set[int]] = []
    latest: dict[int, int] = {}
    for gate in gates:
        # The gate commutes with all runs after the last one that touches its qubits.
        place = max(latest.get(k, -1) for k in gate.qubits)
        if place < 0 or len(spans[place].union(gate.qubits)) > _FUSED_QUBITS:
            place = len(runs)
            runs.append([])
            spans.append(set())
        runs[place].append(gate)
        spans[place].update(gate.qubits)
        latest.update(dict.fromkeys(gate.qubits, place))
    return runs


def _superoperator(gate: Gate) -> Complexes:
    size = 1 << len(gate.qubits)
    if gate.name == "depolarize":
        trace, lost = np.eye(size).ravel(), _erased_share(gate)
        return np.asarray((1 - lost) * np.eye(size**2) + lost / size * np.outer(trace, trace) + 0j)
    operators = kraus_operators(gate)
    pairs = np.tensordot(operators, operators.conj(), (0, 0))
    return pairs.transpose(0, 2, 1, 3).reshape(size**2, size**2)


def _erased_share(depolarize: Gate) -> float:
    """The chance that the qubits are replaced by the maximally mixed state."""
    return depolarize.params[0] / (1 - 0.25 ** len(depolarize.qubits))


def _fused(run: list[Gate], wires: list[int]) -> Complexes:
    total = np.eye(4 ** len(wires), dtype=np.complex128)
    for gate in run:
        places = [wires.index(k) for k in gate.qubits]
        apply_channel(total.reshape(-1), _superoperator(gate), places, len(wires))
    return total


def _apply_wide(entries: Complexes, gate: Gate, qubits: int) -> None:
    if is_unitary(gate):
        apply_channel(entries, matrix_of(gate), gate.qubits, qubits)
    elif gate.name == "depolarize":
        erased, share = entries.copy(), _erased_share(gate)
        for k in gate.qubits:
            apply_channel(erased, _superoperator(Gate(gate.name, (k,), (0.75,))), (k,), qubits)
        entries += share * (erased - entries)
    elif len(gate.qubits) <= MAX_KRAUS_QUBITS:
        apply_channel(entries, _superoperator(gate), gate.qubits, qubits)
    else:
        before = entries.copy()
        for chance, codes in zip(*pauli_errors(gate), strict=True):
            after = before.copy()
            for k, code in zip(gate.qubits, codes, strict=True):
                apply_channel(after, PAULIS[code], (k,), qubits)
            entries += chance * (after - before)
