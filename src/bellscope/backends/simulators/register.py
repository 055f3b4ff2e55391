"""Evolve state vectors of up to 20 qubits, coupled at any range, by a product formula.

The terms fall into groups that are each diagonal in one local basis. So a step is a few
multiplications by phases, with rotations of single qubits between them.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import expm

from bellscope.arrays import Array, Bytes, Floats, Ints
from bellscope.backends.simulators.exact import draw_indices
from bellscope.backends.simulators.quenches import as_bits
from bellscope.circuits.library import PAULIS
from bellscope.circuits.products import TO_Z, ProductMap, product_states
from bellscope.errors import InputError
from bellscope.kernels.sampling import walsh_hadamard
from bellscope.kernels.workers import on_threads, one_blas_thread
from bellscope.paulis.lists import PauliSum

_MOST_GROUPS, _MOST_STEPS = 40, 1000
_ANGLE_OF_A_STEP = 1.2
"""Chosen by hand, to finish within minutes; and for errors near 1e-4 in local means."""
_OUTER = 1 / (4 - 4 ** (1 / 3))
_SUZUKI = (_OUTER, _OUTER, 1 - 4 * _OUTER, _OUTER, _OUTER)
"""The five second-order steps of Suzuki's formula of fourth order."""


def spans_of(operator: PauliSum, time: float) -> Floats:
    """The lengths of the second-order steps that make up a time."""
    speed = (np.abs(operator.coefficients) @ (operator.paulis.codes != 0)).max(initial=0)
    if (steps := max(math.ceil(time * speed / _ANGLE_OF_A_STEP), 1)) > _MOST_STEPS:
        raise InputError(f"the time {time:.3g} is too long to simulate on so many qubits")
    return np.asarray(np.tile(_SUZUKI, steps) * time / steps)


class Register:
    is_quick = False

    def __init__(self, operator: PauliSum) -> None:
        self._operator = operator = operator.split()[1]
        codes, qubits = operator.paulis.codes, operator.paulis.qubits
        self._fields = np.zeros((qubits, 2, 2), np.complex128)
        self._bases: list[Bytes] = []
        self._energies: list[Floats] = []
        for letters, size in zip(codes, operator.coefficients, strict=True):
            on = np.flatnonzero(letters)
            if len(on) == 1:
                self._fields[on[0]] += size * PAULIS[letters[on[0]]]
            else:
                self._energies[self._group(letters)][np.sum(1 << qubits - 1 - on)] += size
        for energies in self._energies:
            walsh_hadamard(energies)

    def _group(self, letters: Bytes) -> int:
        """The first basis that the term fits, which then has its letters too."""
        for number, basis in enumerate(self._bases):
            if not np.any((basis != letters) & (basis != 0) & (letters != 0)):
                basis |= letters
                return number
        if len(self._bases) == _MOST_GROUPS:
            raise InputError(
                f"beyond 10 qubits the simulator takes terms that fall into {_MOST_GROUPS} local "
                "bases, or a chain. These do neither"
            )
        self._bases.append(letters.copy())
        self._energies.append(np.zeros(1 << len(letters)))
        return len(self._bases) - 1

    def bits(
        self, time: float, inputs: Array, rotations: Array, counts: Ints, rng: np.random.Generator
    ) -> Bytes:
        steps, last = self._steps(time)

        def sample(job: tuple[int, np.random.Generator]) -> Ints:
            row, own = job
            state = product_states(inputs[[row]].astype(np.complex64))
            for rotation, phases in steps:
                state = rotation(state)
                state *= phases
            state = ProductMap(rotations[[row]] @ last)(state)[0]
            return draw_indices(np.cumsum(np.abs(state) ** 2, dtype=np.float64), counts[row], own)

        with one_blas_thread():
            found = on_threads(sample, enumerate(rng.spawn(len(counts))))
        return as_bits(np.concatenate(found), inputs.shape[1])

    def _steps(self, time: float) -> tuple[list[tuple[ProductMap, Array]], Array]:
        """Rotations, each followed by phases; and the rotations that end the evolution."""
        waiting = np.tile(np.eye(2, dtype=np.complex128), (len(self._fields), 1, 1))
        steps, phases, last = [], {}, len(self._bases) - 1
        for span in spans_of(self._operator, time):
            half = expm(-0.5j * span * self._fields)
            waiting = half @ waiting
            for group in [*range(last), *range(last, -1, -1)]:
                key = group, span if group == last else span / 2
                if key not in phases:
                    phases[key] = np.exp(-1j * key[1] * self._energies[group]).astype(np.complex64)
                to_z = TO_Z[self._bases[group]]
                steps.append((ProductMap((to_z @ waiting)[None]), phases[key]))
                waiting = to_z.conj().mT
            waiting = half @ waiting
        return steps, waiting
