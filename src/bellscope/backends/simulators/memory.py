"""Simulated quantum memories: stored copies of a state, which each vote disturbs (HKP E.2.b)."""

from dataclasses import dataclass
from math import prod

import numpy as np

from bellscope.arrays import Array, Bools, Complexes, Floats, Ints
from bellscope.backends.simulators import symmetric
from bellscope.backends.simulators.limits import MAX_MIXED_WIDTH, MAX_PURE_WIDTH
from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.evolution import density_matrix, effective, state_vector
from bellscope.circuits.gates import Circuit, copy_gates
from bellscope.circuits.library import is_unitary
from bellscope.circuits.noise import with_noise
from bellscope.circuits.states import GivenState
from bellscope.errors import InputError, OutOfReachError
from bellscope.formats.circuits import read_subject
from bellscope.formats.paulis.operators import read_paulis
from bellscope.methods.gentle_vote import check_copies
from bellscope.paulis.dense import matrix_of_sum, signed_permutations, traces_of
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.search.groups import independent, masks_of, null_space

# Chosen by hand, so that the largest vote takes seconds.
MAX_AMPLITUDES = 1 << 21
MAX_COPIES = 5001
MAX_MODES = 64
_ROUNDING = 1e-10  # chosen by hand, well above the rounding error of a double
_CURE = "choose --method two-copy, which reads signs from fresh copies"


def stored_state(subject: Circuit, noise: float = 0.0, choi: bool = False) -> Complexes:
    """The vector or density matrix of one copy. Qubit 0 is the first factor."""
    if isinstance(subject, GivenState) and not (noise and subject.qubits > MAX_MIXED_WIDTH):
        return subject.depolarized(noise)
    steps = effective(copy_gates(with_noise(subject.gates, noise), subject.qubits, choi))
    pure = all(map(is_unitary, steps))
    limit = (MAX_PURE_WIDTH if pure else MAX_MIXED_WIDTH) // (1 + choi)
    if subject.qubits > limit:
        held = f"{'pure' if pure else 'mixed'} {'Choi states of channels' if choi else 'states'}"
        raise OutOfReachError(
            f"a register holds {held} of up to {limit} qubits, and this has {subject.qubits}. "
            f"Use fewer qubits, or {_CURE}"
        )
    return (state_vector if pure else density_matrix)(steps, subject.qubits * (1 + choi))


class _Pauli:
    """One Pauli string, which multiplies column vectors."""

    def __init__(self, string: PauliList) -> None:
        (mask,), (factors,) = signed_permutations(string)
        self._sources = np.arange(len(factors)) ^ mask
        self._factors = factors[self._sources, None]

    def __matmul__(self, columns: Complexes) -> Complexes:
        return np.asarray(self._factors * columns[self._sources])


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
        known = stored_state(read_subject(state, "state"))
        self.qubits = len(known).bit_length() - 1
        self._rng = np.random.default_rng(Simulator(seed=seed).seed)
        weights, vectors = _eigenvectors(known) if known.ndim == 2 else ([1.0], known[:, None])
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
        self._settled: dict[bytes, int] = {}
        """The results of votes in the present modes, by the modes on which the Pauli is +1."""

    def vote(self, pauli: object) -> int:
        """The majority, +1 or -1, of this Pauli over all copies. The register collapses."""
        positive = self._diagonalise(pauli)
        # Votes that are diagonal in the same modes commute, so a repeated one repeats its result.
        if (key := positive.tobytes()) not in self._settled:
            signs = self._majorities(positive)
            sign = 1 if self._rng.random() < self._probability(signs == 1) else -1
            self._collapse(signs == sign)
            self._settled |= {key: sign, (~positive).tobytes(): -sign}
        return self._settled[key]

    def chance(self, pauli: object) -> float:
        """The chance that `vote` would now give +1. It is for study: no learner can know it."""
        signs = self._majorities(self._diagonalise(pauli))
        return self._probability(signs == 1)

    def postselect(self, pauli: object, sign: int) -> float:
        """Collapse as if `vote` had given `sign`, and return the chance that it had."""
        kept = self._majorities(self._diagonalise(pauli)) == sign
        if (chance := self._probability(kept)) < _ROUNDING**2:
            raise InputError(f"this vote cannot give {sign!r}; choose +1 or -1, whichever it can")
        self._collapse(kept)
        return chance

    def check_fit(self, paulis: PauliList) -> None:
        """Refuse a row of votes that would outgrow the limits, before time goes into the first."""
        bases = [group.basis for group in self._groups]
        for row in range(len(paulis)):
            bases = self._widened(bases, _Pauli(paulis[row : row + 1]))

    def _probability(self, kept: Array) -> float:
        return float(np.linalg.norm(self._amplitudes[kept]) ** 2)

    def _collapse(self, kept: Array) -> None:
        self._amplitudes = self._amplitudes * kept / np.sqrt(self._probability(kept))

    def _diagonalise(self, pauli: object) -> Bools:
        """Change to modes in which the Pauli is diagonal, and say on which of them it is +1."""
        operator = _Pauli(read_paulis([pauli], self.qubits))
        bases = self._widened([group.basis for group in self._groups], operator)
        positive, earlier = [], 1
        for group, basis in zip(self._groups, bases, strict=True):
            matrix = basis.conj().T @ (operator @ basis)
            values = matrix.diagonal().real
            if basis is not group.basis or np.abs(matrix - np.diag(values)).max() > _ROUNDING:
                values, vectors = np.linalg.eigh(matrix)
                self._change_modes(group, earlier, basis, vectors[:, values > 0])
                values = values[::-1]
            positive.append(values > 0)
            earlier *= symmetric.dimension(group.copies, len(values))
        return np.concatenate(positive)

    def _change_modes(
        self, group: _Group, earlier: int, basis: Complexes, first: Complexes
    ) -> None:
        """Give a group the wider `basis`, and rotate that until it begins with the modes `first`.

        `earlier` is the number of amplitudes of the groups before it.
        """
        old, new = group.basis.shape[1], basis.shape[1]
        size = symmetric.dimension(group.copies, old)
        amplitudes = self._amplitudes.reshape(earlier, size, -1).swapaxes(0, 1).reshape(size, -1)
        amplitudes = symmetric.widened(amplitudes, group.copies, old, new)
        symmetric.align(amplitudes, group.copies, basis, first)
        self._amplitudes = amplitudes.reshape(len(amplitudes), earlier, -1).swapaxes(0, 1).ravel()
        group.basis = basis
        self._settled.clear()

    def _majorities(self, positive: Bools) -> Ints:
        """Each amplitude's majority, for a Pauli that is +1 on these modes and -1 on the others."""
        counts = np.zeros(1, np.int16)
        for group in self._groups:
            modes = group.basis.shape[1]
            own = symmetric.occupations(group.copies, modes)[positive[:modes]]
            counts, positive = np.add.outer(counts, own.sum(axis=0)).ravel(), positive[modes:]
        return np.where(2 * counts > self.copies, 1, -1)

    def _widened(self, bases: list[Complexes], operator: _Pauli) -> list[Complexes]:
        """Each group's modes with those that this Pauli adds, if the register can hold them."""
        bases = [_invariant_basis(basis, operator) for basis in bases]
        modes = [basis.shape[1] for basis in bases]
        size = prod(map(symmetric.dimension, [group.copies for group in self._groups], modes))
        if size > MAX_AMPLITUDES or max(modes) > MAX_MODES:
            raise OutOfReachError(
                f"votes on these {self.copies:,} copies reach at least {max(modes)} dimensions of "
                f"a copy and take over 2^{size.bit_length() - 1} amplitudes; a simulated register "
                f"holds {MAX_MODES} and {MAX_AMPLITUDES:,}. Raise --epsilon, ask for fewer values, "
                f"or {_CURE}"
            )
        return bases


class DestructiveRegister(_Stored):
    """For contrast: a vote reads every copy and counts the results, which collapses each copy."""

    def vote(self, pauli: object) -> int:
        """The majority, +1 or -1, of this Pauli over what is left of the copies."""
        operator, groups, positive = _Pauli(read_paulis([pauli], self.qubits)), [], 0
        for group in self._groups:
            up = (group.basis + operator @ group.basis) / 2
            count = int(self._rng.binomial(group.copies, min(float(np.vdot(up, up).real), 1.0)))
            parts = (count, up), (group.copies - count, group.basis - up)
            groups += [_Group(n, part / np.linalg.norm(part)) for n, part in parts if n]
            positive += count
        self._groups = groups
        return 1 if 2 * positive > self.copies else -1


def _eigenvectors(density: Complexes) -> tuple[Floats, Complexes]:
    """Eigenvalues, with eigenvectors that are also those of the state's Pauli symmetries.

    Any eigenbasis gives the same votes. In this one they reach the fewest modes: each copy of a
    Clifford gate's Choi state under Pauli noise keeps a single one.
    """
    everything = PauliList.all(len(density).bit_length() - 1)
    present = everything[np.abs(traces_of(density)) > _ROUNDING]
    generators, labelled = present[independent(masks_of(present))], density
    if len(generators):
        x, z = generators.x.astype(np.int64), generators.z.astype(np.int64)
        commuting = null_space(((x @ z.T + z @ x.T) % 2).astype(np.uint8))
        symmetries = PauliList.from_bits(commuting @ x % 2, commuting @ z % 2)
        # These weights set all patterns of signs further apart than the state's eigenvalues are.
        weights = np.exp2(np.arange(len(symmetries), dtype=np.float64))
        labelled = np.add(density, matrix_of_sum(PauliSum(symmetries, weights)))
    vectors = np.linalg.eigh(labelled).eigenvectors
    return (vectors.conj() * (density @ vectors)).sum(axis=0).real, vectors


def _invariant_basis(basis: Complexes, operator: _Pauli) -> Complexes:
    """The orthonormal columns themselves, or extended until the Pauli maps their span to itself."""
    moved = operator @ basis
    rest = moved - basis @ (basis.conj().T @ moved)
    if np.linalg.norm(rest) <= _ROUNDING:
        return basis
    vectors, sizes, _ = np.linalg.svd(rest, full_matrices=False)
    new = vectors[:, sizes > _ROUNDING]
    # Scaling up a small remainder also scales up its rounding error along the old columns.
    return np.hstack([basis, np.linalg.qr(new - basis @ (basis.conj().T @ new)).Q])
