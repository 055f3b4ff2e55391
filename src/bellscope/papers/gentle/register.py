"""Simulated quantum memories: stored copies of a state, which each vote disturbs (HKP E.2.b)."""

from dataclasses import dataclass
from math import prod
from numbers import Integral

import numpy as np

from bellscope.arrays import Array, Complexes, Ints
from bellscope.backends.simulators.limits import MAX_MIXED_WIDTH, MAX_PURE_WIDTH
from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.evolution import density_matrix, effective, state_vector
from bellscope.circuits.library import is_unitary
from bellscope.circuits.noise import with_noise
from bellscope.circuits.states import GivenState
from bellscope.errors import InputError, OutOfReachError
from bellscope.formats.circuits import read_subject
from bellscope.formats.paulis.operators import read_paulis
from bellscope.papers import symmetric
from bellscope.paulis.lists import PauliList, Y

# Chosen by hand, so that the largest vote takes seconds.
MAX_AMPLITUDES = 1 << 21
MAX_COPIES = 5001
MAX_MODES = 64
_ROUNDING = 1e-10  # chosen by hand, well above the rounding error of a double


def check_copies(copies: object) -> int:
    if not isinstance(copies, Integral) or int(copies) < 1 or int(copies) % 2 == 0:
        raise InputError(
            f"a majority needs an odd number of copies, so that there is no tie; got {copies!r}"
        )
    return int(copies)


def stored_state(source: object, noise: float = 0.0) -> Complexes:
    """The vector or density matrix of a circuit or an array. Qubit 0 is the first factor."""
    circuit = read_subject(source, "state")
    if isinstance(circuit, GivenState) and not (noise and circuit.qubits > MAX_MIXED_WIDTH):
        return circuit.depolarized(Simulator(noise).noise)
    steps = effective(with_noise(circuit.gates, Simulator(noise).noise))
    pure = all(map(is_unitary, steps))
    if circuit.qubits > (limit := MAX_PURE_WIDTH if pure else MAX_MIXED_WIDTH):
        raise OutOfReachError(
            f"a register holds {'pure' if pure else 'mixed'} states of up to {limit} qubits, and "
            f"this has {circuit.qubits}. Use learn_state, which reads signs from fresh copies"
        )
    return (state_vector if pure else density_matrix)(steps, circuit.qubits)


@dataclass
class _Group:
    """Copies that began in the same vector. The columns of `basis` are their modes."""

    copies: int
    basis: Complexes


class _Stored:
    """Copies of a state. A mixed one is a random draw of an eigenvector for each copy."""

    def __init__(self, state: object, copies: int, seed: int | None = None) -> None:
        self.copies = check_copies(copies)
        if self.copies > MAX_COPIES:
            raise OutOfReachError(
                f"a register of {self.copies:,} copies is more than the limit of {MAX_COPIES:,}. "
                "Raise epsilon, or give fewer copies"
            )
        known = stored_state(state)
        self.qubits = len(known).bit_length() - 1
        self._rng = np.random.default_rng(Simulator(seed=seed).seed)
        weights, vectors = np.linalg.eigh(known) if known.ndim == 2 else ([1.0], known[:, None])
        chances = np.maximum(weights, 0)
        counts = self._rng.multinomial(self.copies, chances / chances.sum())
        self._groups = [_Group(int(counts[k]), vectors[:, [k]]) for k in np.flatnonzero(counts)]


class Register(_Stored):
    """A memory that is measured by the two-outcome observable of Eq. E.16, and nothing finer.

    Votes treat all copies alike, so each group of equal copies stays in its symmetric subspace,
    over the span of the vectors that the Paulis so far can reach from its first one.
    """

    def __init__(self, state: object, copies: int, seed: int | None = None) -> None:
        super().__init__(state, copies, seed)
        self._amplitudes: Complexes = np.ones(1, np.complex128)

    def vote(self, pauli: object) -> int:
        """The majority, +1 or -1, of this Pauli over all copies. The register collapses."""
        signs = self._majorities(pauli)
        sign = 1 if self._rng.random() < self._probability(signs == 1) else -1
        self._collapse(signs == sign)
        return sign

    def chance(self, pauli: object) -> float:
        """The chance that `vote` would now give +1. It is for study: no learner can know it."""
        return self._probability(self._majorities(pauli) == 1)

    def postselect(self, pauli: object, sign: int) -> float:
        """Collapse as if `vote` had given `sign`, and return the chance that it had."""
        kept = self._majorities(pauli) == sign
        if (chance := self._probability(kept)) < _ROUNDING**2:
            raise InputError(f"this vote cannot give {sign!r}; choose +1 or -1, whichever it can")
        self._collapse(kept)
        return chance

    def _probability(self, kept: Array) -> float:
        return float(np.linalg.norm(self._amplitudes[kept]) ** 2)

    def _collapse(self, kept: Array) -> None:
        self._amplitudes = self._amplitudes * kept / np.sqrt(self._probability(kept))

    def _majorities(self, pauli: object) -> Ints:
        """Change to modes in which the Pauli is diagonal, and give each amplitude's majority."""
        string = read_paulis([pauli], self.qubits)
        bases = [_invariant_basis(group.basis, string) for group in self._groups]
        self._check_size([basis.shape[1] for basis in bases])
        amplitudes, positive = self._amplitudes, np.zeros(1, np.int64)
        for group, basis in zip(self._groups, bases, strict=True):
            old, new = group.basis.shape[1], basis.shape[1]
            amplitudes = amplitudes.reshape(symmetric.dimension(group.copies, old), -1)
            amplitudes = symmetric.widened(amplitudes, group.copies, old, new)
            values, vectors = np.linalg.eigh(basis.conj().T @ _applied(string, basis))
            symmetric.align(amplitudes, group.copies, basis, vectors[:, values > 0])
            counts = symmetric.occupations(group.copies, new)[: np.count_nonzero(values > 0)]
            group.basis, positive = basis, np.add.outer(positive, counts.sum(axis=0)).ravel()
            # Each group in turn goes from the first axis to the last, which restores the order.
            amplitudes = amplitudes.T
        self._amplitudes = amplitudes.ravel()
        return np.where(2 * positive > self.copies, 1, -1)

    def _check_size(self, modes: list[int]) -> None:
        size = prod(map(symmetric.dimension, [group.copies for group in self._groups], modes))
        if size > MAX_AMPLITUDES or max(modes) > MAX_MODES:
            raise OutOfReachError(
                f"this vote on {self.copies:,} copies reaches {max(modes)} dimensions of a copy "
                f"and takes about 2^{size.bit_length()} amplitudes; the limits are {MAX_MODES} and "
                f"{MAX_AMPLITUDES:,}. Raise epsilon, ask for fewer Paulis, give fewer copies, or "
                "use learn_state, which reads signs from fresh copies"
            )


class DestructiveRegister(_Stored):
    """For contrast: a vote reads every copy and counts the results, which collapses each copy."""

    def vote(self, pauli: object) -> int:
        """The majority, +1 or -1, of this Pauli over what is left of the copies."""
        string, groups, positive = read_paulis([pauli], self.qubits), [], 0
        for group in self._groups:
            up = (group.basis + _applied(string, group.basis)) / 2
            count = int(self._rng.binomial(group.copies, min(float(np.vdot(up, up).real), 1.0)))
            parts = (count, up), (group.copies - count, group.basis - up)
            groups += [_Group(n, part / np.linalg.norm(part)) for n, part in parts if n]
            positive += count
        self._groups = groups
        return 1 if 2 * positive > self.copies else -1


def _applied(string: PauliList, columns: Complexes) -> Complexes:
    """One Pauli string times these column vectors."""
    bits, index = 1 << np.arange(string.qubits)[::-1], np.arange(len(columns))
    x, z = string.x[0] @ bits, string.z[0] @ bits
    factors = 1j ** np.count_nonzero(string.codes == Y) * (-1.0) ** np.bitwise_count(index & z)
    return np.asarray((factors[:, None] * columns)[index ^ x], np.complex128)


def _invariant_basis(basis: Complexes, string: PauliList) -> Complexes:
    """Extend the orthonormal columns until the Pauli maps their span to itself."""
    rest = _applied(string, basis)
    vectors, sizes, _ = np.linalg.svd(rest - basis @ (basis.conj().T @ rest), full_matrices=False)
    new = vectors[:, sizes > _ROUNDING]
    # Scaling up a small remainder also scales up its rounding error along the old columns.
    return np.hstack([basis, np.linalg.qr(new - basis @ (basis.conj().T @ new)).Q])
