"""The built-in simulators: Stim where it can serve, and an exact sampler elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from bellscope.backends.simulators.coherent import MAX_COHERENT_WIRES, check_coherent
from bellscope.backends.simulators.exact import MixedCopy, PureCopy
from bellscope.backends.simulators.faults import TYPICAL, Faults
from bellscope.backends.simulators.loaded import Copy, Loaded
from bellscope.backends.simulators.stabilizer import CliffordCopy
from bellscope.circuits.evolution import density_matrix, effective, state_vector
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import is_unitary
from bellscope.circuits.noise import NOISE, with_noise
from bellscope.circuits.slots import copy_gates
from bellscope.circuits.states import GivenState
from bellscope.circuits.stim_spelling import describe, first_non_clifford
from bellscope.errors import InputError
from bellscope.paulis.lists import MAX_QUBITS

MAX_PURE_WIDTH = 14
MAX_MIXED_WIDTH = 10
MAX_MIXED_WORK = 1 << 35
"""Gates times entries of the density matrix: a few minutes."""


@dataclass(frozen=True)
class Simulator(Faults):
    """A simulated device. A depolarising chance is that of a Pauli other than the identity."""

    @classmethod
    def typical(cls, **options: Any) -> Simulator:
        """A chip with every fault at a typical size, except where `options` give another."""
        return cls(**TYPICAL | options)

    def load(self, subject: Circuit, choi: bool) -> Loaded:
        """Check that the subject can be simulated. Its state is worked out when first sampled."""
        if isinstance(subject, GivenState):
            return self._load_state(subject)
        gates, qubits = with_noise(subject.gates, self.noise), subject.qubits
        width = qubits * (2 if choi else 1)
        if first_non_clifford(gates) is None:
            if width > MAX_QUBITS:
                raise _too_large(subject, choi, MAX_QUBITS, "Clifford gates")
            ideal = tuple(gate for gate in gates if gate.name not in NOISE)
            if not self.is_coherent:
                return Loaded(
                    self, qubits, choi, lambda *_: CliffordCopy(gates, qubits, choi), ideal
                )
            steps = effective(copy_gates(ideal, qubits, choi))
            if all(map(is_unitary, steps)):
                check_coherent(width, MAX_COHERENT_WIRES)
                # The subject's Pauli noise travels with that of the chip, so its state stays pure.
                return Loaded(
                    self, qubits, choi, lambda *_: PureCopy(state_vector(steps, width)), gates
                )
        self.check_exact(subject, choi)
        return Loaded(
            self, qubits, choi, lambda flipped, _: self.exact_copy(subject, choi, flipped)
        )

    def _load_state(self, subject: GivenState) -> Loaded:
        """The state is made in one step, and is the same however the qubits start."""
        if self.noise and subject.qubits > MAX_MIXED_WIDTH:
            raise _too_large(subject, False, MAX_MIXED_WIDTH, "noise")

        @cache
        def copy() -> Copy:
            state = subject.depolarized(self.noise)
            return PureCopy(state) if state.ndim == 1 else MixedCopy(state)

        return Loaded(self, subject.qubits, False, lambda *_: copy())

    def check_exact(self, subject: Circuit, choi: bool) -> None:
        steps, width = self._steps(subject, choi), subject.qubits * (2 if choi else 1)
        too_large, reason = partial(_too_large, subject, choi), "coherent faults"
        if obstacle := first_non_clifford(subject.gates):
            reason = (
                f"a step that is neither a Clifford gate nor Pauli noise ({describe(obstacle)})"
            )
        if all(map(is_unitary, steps)):
            if width > MAX_PURE_WIDTH:
                raise too_large(MAX_PURE_WIDTH, reason)
        elif width > MAX_MIXED_WIDTH:
            raise too_large(MAX_MIXED_WIDTH, f"noise or resets and {reason}")
        elif len(steps) * 4**width > MAX_MIXED_WORK:
            raise InputError(
                f"{len(steps):,} gates and noise steps are too many to simulate on this mixed "
                f"state: the limit at its size is {MAX_MIXED_WORK // 4**width:,}. Shorten the "
                "circuit, or leave out the noise"
            )

    def exact_copy(self, subject: Circuit, choi: bool, flipped: tuple[int, ...] = ()) -> Copy:
        """A state vector or density matrix, where the `flipped` qubits of a state start in 1."""
        steps, width = self._steps(subject, choi), subject.qubits * (2 if choi else 1)
        start = tuple(Gate("x", (k,)) for k in flipped if k not in _reset_first(subject))
        if all(map(is_unitary, steps)):
            return PureCopy(state_vector(start + steps, width))
        return MixedCopy(density_matrix(start + steps, width))

    def _steps(self, subject: Circuit, choi: bool) -> tuple[Gate, ...]:
        return effective(copy_gates(with_noise(subject.gates, self.noise), subject.qubits, choi))


def _reset_first(subject: Circuit) -> set[int]:
    """The qubits whose first step is a reset, which makes it no matter how they start."""
    first: dict[int, str] = {}
    for gate in reversed(subject.gates):
        if gate.name not in ("barrier", "delay", "id"):
            first |= dict.fromkeys(gate.qubits, gate.name)
    return {qubit for qubit, name in first.items() if name == "reset"}


def _too_large(subject: Circuit, choi: bool, width: int, reason: str) -> InputError:
    kind, limit = ("channel", width // 2) if choi else ("state", width)
    return InputError(
        f"this {kind} has {subject.qubits} qubits, and with {reason} the built-in simulators "
        f"take at most {limit}. Use fewer qubits (idle ones count), or plan the run and measure "
        "its circuits elsewhere"
    )
