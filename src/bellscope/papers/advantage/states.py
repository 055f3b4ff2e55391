"""The unknown states of Figure 3 (Huang, Kueng, Preskill), and a source of their copies."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import stim

from bellscope.arrays import Bytes
from bellscope.circuits.gates import (
    Gate,
    basis_change,
    bell_measurement,
    inverse,
    pauli_gates,
    placed,
)
from bellscope.circuits.stim_spelling import stim_circuit, stim_text
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList


def mixed_state(codes: Bytes) -> list[Gate]:
    """Gates that prepare (I + P)/2^n: random bits of even parity, in the eigenbasis of P."""
    if not codes.any():
        raise InputError("(I + P)/2^n is no state for the identity; give another Pauli")
    pivot, *others = np.flatnonzero(codes).tolist()
    gates = [Gate("depolarize", (k,), (0.75,)) for k in range(len(codes)) if k != pivot]
    gates += [Gate("cx", (k, pivot)) for k in others]
    return gates + inverse(basis_change(codes.tolist()))


def product_state(letters: Bytes, negative: Bytes) -> list[Gate]:
    """Gates that put each qubit in an eigenstate of its letter."""
    return pauli_gates(negative.tolist()) + inverse(basis_change(letters.tolist()))


@lru_cache(maxsize=4**7)
def _stim_product(label: str) -> str:
    return "*".join(f"{letter}{k}" for k, letter in enumerate(label) if letter != "I")


class Source:
    """Prepares and measures each copy in Stim, and counts them. A learner gets nothing else."""

    def __init__(self, preparation: Sequence[Gate], qubits: int, seed: int) -> None:
        self.qubits, self.copies = qubits, 0
        wires = " ".join(map(str, range(qubits)))
        self._fresh = f"R {wires}\n{stim_text(preparation)}\n"
        self._prepare, self._read = stim.Circuit(self._fresh), stim.Circuit(f"M {wires}")
        second = placed(tuple(preparation), tuple(range(qubits, 2 * qubits)))
        self._pair = stim_circuit([*preparation, *second, *bell_measurement(qubits)])
        self._pair.append("M", range(2 * qubits))
        self._rng = np.random.default_rng(seed)

    def measure_paulis(self, paulis: PauliList, together: int = 1) -> Bytes:
        """One bit for each Pauli: 1 for the outcome -1.

        Each takes one copy, or each run of `together` Paulis, which then must commute.
        """
        products = list(map(_stim_product, paulis.labels()))
        runs = [" ".join(products[k : k + together]) for k in range(0, len(paulis), together)]
        self.copies += len(runs)
        return self._run(stim.Circuit("".join(f"{self._fresh}MPP {run}\n" for run in runs)))

    def measure(self, gates: Sequence[Gate]) -> Bytes:
        """All bits of one copy, after Clifford gates."""
        self.copies += 1
        return self._run(self._prepare + stim_circuit(gates) + self._read)

    def measure_bell(self, shots: int) -> Bytes:
        """Rows of bits, from two copies each."""
        self.copies += 2 * shots
        return np.asarray(self._pair.compile_sampler(seed=self._seed()).sample(shots), np.uint8)

    def _run(self, circuit: stim.Circuit) -> Bytes:
        simulator = stim.TableauSimulator(seed=self._seed())
        simulator.do(circuit)
        return np.array(simulator.current_measurement_record(), np.uint8)

    def _seed(self) -> int:
        return int(self._rng.integers(1 << 63))
