"""The chance of every outcome of quenches on up to ten qubits, with weak dissipation.

Arrays are [circuit, outcome, parameter], before any error of the readout.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.special import exprel

from bellscope.arrays import Array, Floats, Ints, parts_of
from bellscope.circuits.products import EIGENSTATES, TO_Z, ProductMap, product_states
from bellscope.dynamics.jumps import Jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.flow import NUMBERS_AT_ONCE, Flow, chunks
from bellscope.paulis.dense import signed_permutations
from bellscope.paulis.lists import PauliList, X, Y, Z

_NODES, _SPARSE_NODES, _ANGLE_OF_A_NODE = 4, 10, 0.8
"""The moments at which a jump is tried in each circuit: more at long times, where sparse
eigenvectors make that cheap. Chosen by hand."""


class Amplitudes:
    """Follows state vectors. Faulty inputs and jumps are exact to first order.

    Beyond that, the jumps act partly on the bits that are read, as they do where terms
    commute; and otherwise they fade the whole histogram, as they do once the state is scrambled.
    """

    def __init__(self, model: Model, lengths: Floats, circuits: Quenches) -> None:
        self._model, self._circuits, self._lengths = model, circuits, lengths
        energies, states = np.linalg.eigh(model.hamiltonian)
        starts = product_states(EIGENSTATES[circuits.inputs, circuits.negative])
        self._flow = Flow(-1j * energies, states, states.conj().T, starts, circuits.times)
        self.resolved = _NODES * _ANGLE_OF_A_NODE / (model.speed + 1e-300)
        """The longest time at which the nodes follow the motion between them."""
        self._rotations = ProductMap(TO_Z[circuits.bases])
        self._amplitudes = self._rotations(self._flow.evolved())
        plain = np.abs(self._amplitudes) ** 2
        contrast = plain - 1 / plain.shape[1]
        flips, drifts = self._at_the_end()
        times, sizes = circuits.times[:, None], model.jump_sizes
        self.shrinking = np.exp(flips @ sizes * times)
        """A further factor on each bit's mean."""
        # A qubit that has relaxed does not do so again, which makes later moments count less.
        relaxation = self._relaxation()
        spans = times * exprel(-relaxation * times)
        self.offsets = drifts @ sizes * spans
        """And what is then added to it."""
        owners = model.jumps.support.T * (flips.any(axis=0) | drifts.any(axis=0))
        by_own, self.jump_noise = self._one_jump(model.jumps, relaxation @ owners)
        """The latter is as large as the error of the former, which comes from its few nodes."""
        by_own = by_own - odd_parts(plain) @ (flips * spans[..., None])
        by_own -= offset_parts(plain) @ (drifts * spans[..., None])
        jumped = by_own @ sizes
        fading = self._along(contrast, jumped)
        self._faulty = self._from_flipped_inputs() - plain[..., None]
        misprepared = self._faulty @ (1 - lengths) / 2
        kept = np.exp(fading)
        self.chances = plain - contrast + kept * ((1 - fading) * contrast + jumped + misprepared)
        self._kept = kept * (1 + self._along(contrast, misprepared))
        by_fading = (jumped - fading * contrast)[..., None] * self._along(contrast, by_own)
        self._by_own_jumps = kept[..., None] * (by_own + by_fading)
        self._by_own_jumps += odd_parts(self.chances) @ (flips * times[..., None])
        self._by_own_jumps += offset_parts(self.chances) @ (
            drifts * (spans / self.shrinking)[..., None]
        )

    def by_model(self) -> Array:
        return np.concatenate([self.by_terms(self._model.terms), self._by_own_jumps], axis=2)

    def by_terms(self, terms: PauliList) -> Array:
        parts = [np.zeros((*self.chances.shape, 0), np.float32)]
        conjugates = 2 * self._amplitudes.conj().astype(self._flow.precision)[..., None]
        for rows in chunks(len(terms), self.chances.shape):
            masks, factors = signed_permutations(terms[rows])
            changes = self._rotations(self._flow.tangents(masks, -1j * factors))
            parts.append((changes * conjugates).real)
        return self._faded(np.concatenate(parts, axis=2))

    def by_jumps(self, jumps: Jumps) -> Array:
        return self._faded(self._one_jump(jumps, np.zeros(len(jumps)))[0])

    def by_preparation(self) -> Array:
        return self._faded(self._faulty * -self._lengths / 2)

    def _faded(self, changes: Array) -> Array:
        return np.asarray(changes * self._kept[..., None].astype(changes.dtype))

    def _along(self, contrast: Floats, changes: Array) -> Floats:
        """The multiple of the histograms' contrast that each change holds, pooled for each time."""
        group = np.unique(self._circuits.times, return_inverse=True)[1]
        norms = np.bincount(group, (contrast**2).sum(axis=1)) + 1e-3 / contrast.shape[1]
        pooling = csr_array((1 / norms[group], (group, np.arange(len(group)))))
        return np.asarray((pooling @ np.einsum("co,co...->c...", contrast, changes))[group, None])

    def _at_the_end(self) -> tuple[Floats, Floats]:
        """[circuit, qubit, jump]: how fast each one-qubit element would shrink the bit's mean, and
        add to it, if it acted after the evolution. Only those of the three rates are counted."""
        jumps, bases = self._model.jumps, self._circuits.bases[..., None]
        first, second = (
            (p * (jumps.support.sum(axis=1) == 1)[:, None]).T for p in (jumps.first, jumps.second)
        )
        flips = (first != 0) & (first == second) & (first != bases)
        drifts = (first == X) & (second == Y) & jumps.imaginary & (bases == Z)
        return -2.0 * flips, -2.0 * drifts

    def _relaxation(self) -> Floats:
        """Each qubit's 1/T1."""
        jumps = self._model.jumps
        own = jumps.on_diagonal & (jumps.support.sum(axis=1) == 1)
        flipping = np.broadcast_to(PauliList(jumps.first).x, (len(jumps), self._circuits.qubits))
        return np.asarray(2 * (own * self._model.jump_sizes) @ flipping)

    def _from_flipped_inputs(self) -> Floats:
        circuits, found = self._circuits, []
        for flip in np.eye(circuits.qubits, dtype=np.uint8):
            starts = product_states(EIGENSTATES[circuits.inputs, circuits.negative ^ flip])
            found.append(np.abs(self._rotations(self._flow.evolved(starts))) ** 2)
        return np.stack(found, axis=2)

    def _one_jump(self, jumps: Jumps, fading: Floats) -> tuple[Array, Array]:
        """Integrate over the moment of a jump, and over the same nodes with alternating signs.

        Each element's weight falls at its rate of `fading`. Each circuit's nodes have another
        offset, so that at long times their errors average out.
        """
        times, size = self._circuits.times, self._amplitudes.shape[1]
        found = np.zeros((2, len(times), size * len(jumps)), np.float32)
        if not len(jumps):
            return tuple(found.reshape(2, len(times), size, 0))  # type: ignore[return-value]
        limits = [times > 10 * self.resolved, times > self.resolved / 2, times > 0]
        counts = np.select(limits, [_SPARSE_NODES if self._flow.is_sparse else _NODES, _NODES, 2])
        circuit = np.repeat(np.arange(len(times)), counts)
        node = np.arange(len(circuit)) - (np.cumsum(counts) - counts)[circuit]
        offsets, spans = (
            np.random.default_rng(0).random(len(times)),
            (times / np.maximum(counts, 1)),
        )
        moments = (node + np.abs(node % 2 - offsets[circuit])) * spans[circuit]
        coefficients = np.where(jumps.imaginary, 1j, 1).astype(np.complex64)
        # Where no jump happens, QP acts like an imaginary term of the Hamiltonian.
        losses = (coefficients * _phases(jumps)).real
        products = (jumps.first ^ jumps.second) * (losses != 0)[:, None]
        paulis, place = PauliList(np.vstack([jumps.first, jumps.second, products])).unique()
        first, second, product = place.reshape(3, -1)
        step = max(NUMBERS_AT_ONCE // 4 // (size * max(len(paulis), len(jumps))), 1)
        for rows in parts_of(len(circuit), step):
            after = self._after(paulis, circuit[rows], moments[rows])
            plain = self._amplitudes[circuit[rows], :, None].conj().astype(np.complex64)
            changes = (coefficients * after[..., first] * after[..., second].conj()).real
            changes -= losses * (after * plain).real[..., product]
            changes *= np.exp(-np.outer(moments[rows], fading)).astype(np.float32)[:, None]
            own, local = np.unique(circuit[rows], return_inverse=True)
            for total, signs in zip(found, (1, 1 - 2 * (node[rows] % 2)), strict=True):
                weights = (spans[circuit[rows]] * signs).astype(np.float32)
                sums = csr_array((weights, (local, np.arange(len(local)))))
                total[own] += sums @ changes.reshape(len(local), -1)
        return tuple(found.reshape(2, len(times), size, -1))  # type: ignore[return-value]

    def _after(self, paulis: PauliList, circuits: Ints, moments: Floats) -> Array:
        """[circuit, outcome, Pauli]: the amplitudes if that Pauli strikes at the moment."""
        flow, size = self._flow, self._amplitudes.shape[1]
        right, left = flow.right.astype(np.complex64), flow.left.astype(np.complex64)
        before = flow.starts[circuits] * np.exp(np.outer(moments, flow.exponents))
        states = right @ before.T.astype(np.complex64)
        masks, factors = signed_permutations(paulis)
        sources = np.arange(size)[:, None] ^ masks
        struck = states[sources] * factors[np.arange(len(masks)), sources, None].astype(
            np.complex64
        )
        inside = (left @ struck.reshape(size, -1)).reshape(struck.shape)
        rest = np.exp(np.outer(flow.exponents, self._circuits.times[circuits] - moments))
        inside *= rest[:, None].astype(np.complex64)
        ends = (right @ inside.reshape(size, -1)).reshape(struck.shape)
        return self._rotations(np.ascontiguousarray(ends.transpose(2, 0, 1)), circuits)


def odd_parts(chances: Array) -> Array:
    """[circuit, outcome, qubit]: the part of each histogram that a flip of that bit inverts."""
    size = chances.shape[1]
    flipped = np.arange(size)[:, None] ^ size >> np.arange(1, size.bit_length())
    return np.asarray((chances[..., None] - chances[:, flipped]) / 2)


def offset_parts(chances: Array) -> Array:
    """[circuit, outcome, qubit]: how each histogram changes with an offset of that bit's mean."""
    qubits = chances.shape[1].bit_length() - 1
    outcomes = 1 - 2 * np.indices((2,) * qubits).reshape(qubits, -1).T
    return np.asarray((chances[..., None] - odd_parts(chances)) * outcomes)


def _phases(jumps: Jumps) -> Array:
    """QP over the string that it is a multiple of."""
    first, second = jumps.first.astype(np.int64), jumps.second.astype(np.int64)
    turns = np.where((first > 0) & (second > 0), (first - second + 1) % 3 - 1, 0).sum(axis=1)
    return np.asarray(np.array([1, 1j, -1, -1j], np.complex64)[turns % 4])
