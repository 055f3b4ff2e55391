"""The Choi state of a long chain's evolution as a matrix product state, by quimb.

Each site is a reference qubit with its partner. Terms on neighbours are exponentiated together;
any other term is an operator of bond dimension 2.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.linalg import expm

from bellscope.arrays import Array, Bytes, Complexes, Ints
from bellscope.backends.simulators.flips import settings_of
from bellscope.backends.simulators.register import spans_of
from bellscope.circuits.library import PAULIS
from bellscope.dynamics.outcomes import pair_rotations
from bellscope.errors import InputError, require
from bellscope.kernels.sampling import collapse
from bellscope.kernels.workers import on_threads, one_blas_thread
from bellscope.paulis.lists import PauliSum
from bellscope.runs.blocks import Block
from bellscope.runs.shots import pack

# Chosen by hand, trading accuracy and reach for time and memory.
MAX_BOND = 256
MAX_DISTANT_TERMS = 30
MAX_DISCARDED = 1e-4
"""The weight that all truncations together may drop; one may drop `_CUTOFF`."""
_CUTOFF = 1e-9
_STATE_CUTOFF = 1e-7
"""What a product input's state may drop at each bond."""
_SHOTS_AT_ONCE = 1 << 16

_ON_PARTNER = [np.kron(np.eye(2), pauli) for pauli in PAULIS]


class Chain:
    is_quick = False

    def __init__(self, operator: PauliSum) -> None:
        self._quimb = require("quimb.tensor", "quimb")
        self._operator = operator = operator.split()[1]
        self._sites = operator.paulis.qubits
        self._bonds: dict[int, Complexes] = defaultdict(lambda: np.zeros((16, 16), np.complex128))
        self._distant: list[tuple[float, int, Bytes]] = []
        for size, codes in zip(operator.coefficients, operator.paulis.codes, strict=True):
            first, last = np.flatnonzero(codes)[[0, -1]].tolist()
            if last - first > 1:
                self._distant.append((size, first, codes[first : last + 1]))
            else:
                left = min(first, self._sites - 2)
                self._bonds[left] += size * np.kron(
                    *(_ON_PARTNER[c] for c in codes[left : left + 2])
                )
        if len(self._distant) > MAX_DISTANT_TERMS:
            raise InputError(
                f"the simulator takes chains with at most {MAX_DISTANT_TERMS} terms that reach "
                f"past a neighbour, and this has {len(self._distant):,}. It takes any terms up to "
                "10 qubits, and with --no-ancillas up to 20"
            )
        self._at = lru_cache(2)(self.at)

    def bits(
        self, time: float, inputs: Array, rotations: Array, counts: Ints, rng: np.random.Generator
    ) -> Bytes:
        copy = self._at(time)

        def sample(job: tuple[int, np.random.Generator]) -> Bytes:
            row, own = job
            tensors = zip(rotations[row], copy.evolved(inputs[row]), strict=True)
            return _draw_bits(
                [(r @ tensor).astype(np.complex64) for r, tensor in tensors], counts[row], own
            )

        with one_blas_thread():
            return np.concatenate(on_threads(sample, enumerate(rng.spawn(len(counts)))))

    def at(self, time: float) -> ChainCopy:
        """Suzuki's product formula of fourth order."""
        state = self._quimb.MPS_product_state(
            [np.eye(2, dtype=complex).ravel() / 2**0.5] * self._sites
        )
        options = {"info": {}, "cutoff": _CUTOFF, "cutoff_mode": "rsum2", "max_bond": MAX_BOND}
        for span in spans_of(self._operator, time):
            gates = [
                (left, expm(-0.5j * span * bond)) for left, bond in sorted(self._bonds.items())
            ]
            for left, gate in gates:
                state.gate_with_auto_swap_(gate, (left, left + 1), **options)
            halves = [self._rotation(span / 2, *term) for term in self._distant[:-1]]
            middle = [self._rotation(span, *term) for term in self._distant[-1:]]
            for rotation in [*halves, *middle, *halves[::-1]]:
                state.gate_with_submpo_(rotation, **options)
            for left, gate in gates[::-1]:
                state.gate_with_auto_swap_(gate, (left, left + 1), **options)
        state.right_canonize()
        state.permute_arrays("lpr")
        first, *inner, last = (state[site].data for site in range(self._sites))
        if (discarded := 1 - np.linalg.norm(first) ** 2) > MAX_DISCARDED:
            raise InputError(
                f"at time {time:.3g} this chain is too entangled to simulate: bonds of "
                f"{MAX_BOND} drop {discarded:.0e} of its weight"
            )
        return ChainCopy([first[None], *inner, last[..., None]])

    def _rotation(self, span: float, size: float, first: int, codes: Bytes) -> Any:
        """exp(-i·span·size·P) = cos·I - i·sin·P."""
        arrays = [np.einsum("lr,lud->lrud", np.eye(2), [np.eye(4), _ON_PARTNER[c]]) for c in codes]
        arrays[0] = np.tensordot([np.cos(span * size), -1j * np.sin(span * size)], arrays[0], 1)
        arrays[-1] = arrays[-1].sum(axis=1)
        sites = range(first, first + len(codes))
        return self._quimb.MatrixProductOperator(arrays, sites=sites, L=self._sites)


class ChainCopy:
    """Samples site by site, from tensors (left, site, right) in right-canonical form."""

    def __init__(self, tensors: list[Array]) -> None:
        self.tensors = tensors

    def sample(self, block: Block, rng: np.random.Generator) -> Bytes:
        bases, counts, parts = block.bases, block.shots, []
        for setting in settings_of(bases):
            sites = zip(
                pair_rotations(bases[setting][0], bool(block.gates)), self.tensors, strict=True
            )
            rotated = [(rotation @ tensor).astype(np.complex64) for rotation, tensor in sites]
            for left in range(counts[setting].sum(), 0, -_SHOTS_AT_ONCE):
                parts.append(_draw(rotated, min(left, _SHOTS_AT_ONCE), rng))
        return np.concatenate(parts)

    def evolved(self, inputs: Array) -> list[Array]:
        """The state that a product input becomes, in right-canonical form and with small bonds."""
        tensors, carried = [], np.ones((1, 1), np.complex64)
        for amplitudes, tensor in zip(inputs.astype(np.complex64), self._single, strict=True):
            both = (carried @ tensor.reshape(len(tensor), -1)).reshape(len(carried), 2, -1)
            joined = (amplitudes @ both).reshape(2 * len(carried), -1)
            kept = _main_vectors(joined)
            tensors.append(kept.reshape(len(carried), 2, -1))
            carried = kept.conj().T @ joined
            carried /= np.linalg.norm(carried)
        for site in reversed(range(len(tensors))):
            joined = (tensors[site] @ carried).reshape(len(tensors[site]), -1)
            kept = _main_vectors(joined.T).T
            tensors[site], carried = kept.reshape(len(kept), 2, -1), joined @ kept.conj().T
        return tensors

    @cached_property
    def _single(self) -> list[Array]:
        return [np.ascontiguousarray(tensor, np.complex64) for tensor in self.tensors]


def _main_vectors(matrix: Array) -> Array:
    """The left singular vectors that hold all but `_STATE_CUTOFF` of its weight."""
    precise = matrix.astype(np.complex128)
    weights, vectors = np.linalg.eigh(precise @ precise.conj().T)
    return np.asarray(vectors[:, np.cumsum(weights) > _STATE_CUTOFF * weights.sum()], np.complex64)


def _draw_bits(tensors: list[Array], shots: int, rng: np.random.Generator) -> Bytes:
    """From a state of qubits, whose shots soon all differ."""
    bits = np.empty((len(tensors), shots), np.uint8)
    for first in range(0, shots, _SHOTS_AT_ONCE // 32):
        part = bits[:, first : first + _SHOTS_AT_ONCE // 32]
        states = np.ones((part.shape[1], 1), np.complex64)
        for tensor, drawn in zip(tensors, part, strict=True):
            grown = (states @ tensor.reshape(len(tensor), -1)).view(np.float32)
            halves = grown.reshape(len(states), 2, -1)
            states = collapse(halves, rng.random(len(states)), drawn).view(np.complex64)
    return bits.T


def _draw(tensors: list[Array], shots: int, rng: np.random.Generator) -> Bytes:
    """Shots that agree so far share their work."""
    states, branch = np.ones((1, 1), np.complex64), np.zeros(shots, np.int64)
    outcomes = np.empty((len(tensors), shots), np.uint8)
    for site, tensor in enumerate(tensors):
        grown = (states @ tensor.reshape(len(tensor), -1)).reshape(4 * len(states), -1)
        parts = grown.view(np.float32)
        chances = np.einsum("ij,ij->i", parts, parts)
        running = np.cumsum(chances.reshape(-1, 4), axis=1)[branch]
        outcomes[site] = (running[:, :3] <= rng.random((shots, 1)) * running[:, 3:]).sum(axis=1)
        taken, branch = np.unique(4 * branch + outcomes[site], return_inverse=True)
        states = grown[taken] / np.sqrt(chances[taken, None])
    return pack(np.vstack([outcomes >> 1, outcomes & 1]).T)
