"""The built-in simulators: Stim where it can serve, and an exact sampler elsewhere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Protocol

import numpy as np

from bellscope.arrays import Bytes, Ints
from bellscope.backends import flips
from bellscope.backends.evolution import density_matrix, effective, state_vector
from bellscope.backends.exact import MixedCopy, PureCopy
from bellscope.backends.stabilizer import CliffordCopy, copy_gates
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import is_unitary
from bellscope.circuits.noise import with_noise
from bellscope.circuits.stim_spelling import describe, first_non_clifford, stim_circuit
from bellscope.errors import InputError
from bellscope.paulis.lists import MAX_QUBITS, PauliList
from bellscope.runs.plan import Block
from bellscope.runs.shots import row_bytes

MAX_PURE_WIDTH = 14
MAX_MIXED_WIDTH = 10
MAX_MIXED_WORK = 1 << 35
"""Gates times entries of the density matrix: a few minutes."""


class Copy(Protocol):
    """One copy of what is measured."""

    def sample(self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator) -> Bytes:
        """Packed shots, without the twirl and without noise outside the subject."""


@dataclass(frozen=True)
class Simulator:
    """A simulated device. A depolarising chance is that of a Pauli other than the identity."""

    noise: float = 0.0
    """Depolarising noise after each of the subject's gates, on that gate's qubits."""
    gate_error: float = 0.0
    """The same after each two-qubit gate outside the subject."""
    readout_error: tuple[float, float] = (0.0, 0.0)
    """The chance of reading 1 for 0, and of reading 0 for 1."""
    seed: int | None = None
    damping: float = 0.0
    """For a Hamiltonian: each qubit's rate of decay from 1 to 0, which is 1/T1."""
    dephasing: float = 0.0
    """For a Hamiltonian: the rate at which X and Y fade besides, which is 1/Tφ."""

    def __post_init__(self) -> None:
        try:
            up, down = self.readout_error
        except (TypeError, ValueError):
            raise InputError(
                "readout_error must be two probabilities, of reading 1 for 0 and 0 for 1, "
                f"not {self.readout_error!r}"
            ) from None
        for name in ("noise", "gate_error"):
            object.__setattr__(self, name, _probability(name, getattr(self, name)))
        chances = _probability("readout_error", up), _probability("readout_error", down)
        object.__setattr__(self, "readout_error", chances)
        if not all(
            isinstance(r, Real) and 0 <= float(r) < np.inf for r in (self.damping, self.dephasing)
        ):
            raise InputError("damping and dephasing are rates of 0 or more")
        seed: object = self.seed
        if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
            raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}")

    def load(self, subject: Circuit, choi: bool) -> Loaded:
        """Check that the subject can be simulated. Its state is worked out when first sampled."""
        gates = with_noise(subject.gates, self.noise)
        width = subject.qubits * (2 if choi else 1)
        obstacle = first_non_clifford(subject.gates)
        if obstacle is None:
            if width > MAX_QUBITS:
                raise _too_large(subject, choi, MAX_QUBITS, "Clifford gates")
            return Loaded(self, lambda: CliffordCopy(gates, subject.qubits, choi))
        steps = effective(copy_gates(gates, subject.qubits, choi))
        if all(map(is_unitary, steps)):
            if width > MAX_PURE_WIDTH:
                raise _too_large(subject, choi, MAX_PURE_WIDTH, _beyond_stim(obstacle))
            return Loaded(self, lambda: PureCopy(state_vector(steps, width)))
        if width > MAX_MIXED_WIDTH:
            reason = f"noise or resets and {_beyond_stim(obstacle)}"
            raise _too_large(subject, choi, MAX_MIXED_WIDTH, reason)
        if len(steps) * 4**width > MAX_MIXED_WORK:
            raise InputError(
                f"{len(steps):,} gates and noise steps are too many to simulate on this mixed "
                f"state: the limit at its size is {MAX_MIXED_WORK // 4**width:,}. Shorten the "
                "circuit, or leave out the noise"
            )
        return Loaded(self, lambda: MixedCopy(density_matrix(steps, width)))


class Loaded:
    """A simulator with a subject in its slot."""

    def __init__(self, simulator: Simulator, make_copy: Callable[[], Copy]) -> None:
        self._simulator = simulator
        self.subject = cache(make_copy)
        self._calibration = cache(_calibration_copy)

    def sample(self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator) -> Bytes:
        """`counts[j]` packed shots of circuit `rows[j]`, then those of the next, as measured."""
        rows, counts = np.asarray(rows, np.int64), np.asarray(counts, np.int64)
        shots = np.zeros((int(counts.sum()), row_bytes(block.wires)), np.uint8)
        if not len(shots):
            return shots
        if block.source == "subject":
            shots ^= self.subject().sample(block, rows, counts, rng)
        elif block.source != "mirror" or block.inputs is not None:  # A perfect mirror reads zeros.
            shots ^= self._calibration(block.width, block.choi).sample(block, rows, counts, rng)
        if block.frames is not None:
            twirl = flips.twirl_flips(block, rows, PauliList(block.frames[rows]))
            shots ^= np.repeat(twirl, counts, axis=0)
        chance = self._simulator.gate_error
        if chance and (errors := flips.gate_errors(block, chance)):
            bases = flips.final_bases(block, rows)
            shots ^= flips.random_flips(stim_circuit(errors), bases, counts, rng)
        if any(self._simulator.readout_error):
            flips.misread(shots, block.wires, self._simulator.readout_error, rng)
        return shots


def _calibration_copy(width: int, choi: bool) -> Copy:
    return CliffordCopy((), width // 2 if choi else width, choi)


def _probability(name: str, value: object) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{name} must be a probability from 0 to 1, not {value!r}")
    return float(value)


def _beyond_stim(gate: Gate) -> str:
    return f"a step that is neither a Clifford gate nor Pauli noise ({describe(gate)})"


def _too_large(subject: Circuit, choi: bool, width: int, reason: str) -> InputError:
    kind, limit = ("channel", width // 2) if choi else ("state", width)
    return InputError(
        f"this {kind} has {subject.qubits} qubits, and with {reason} the built-in simulators "
        f"take at most {limit}. Use fewer qubits (idle ones count), or plan the run and measure "
        "its circuits elsewhere"
    )
