"""The built-in simulators: Stim where it can serve, and an exact sampler elsewhere."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from bellscope.backends import subjects
from bellscope.backends.protocol import Runner
from bellscope.backends.simulators import limits
from bellscope.backends.simulators.coherent import MAX_COHERENT_WIRES, check_coherent
from bellscope.backends.simulators.exact import MixedCopy, PureCopy
from bellscope.backends.simulators.faults import TYPICAL, Faults
from bellscope.backends.simulators.filling import Filler
from bellscope.backends.simulators.hamiltonians import load_operator
from bellscope.backends.simulators.limits import MAX_MIXED_WIDTH, MAX_PURE_WIDTH
from bellscope.backends.simulators.loaded import Copy, Loaded
from bellscope.backends.simulators.repeats import Repeated
from bellscope.backends.simulators.stabilizer import CliffordCopy
from bellscope.circuits.evolution import density_matrix, effective, state_vector
from bellscope.circuits.gates import Circuit, Gate, copy_gates
from bellscope.circuits.library import is_unitary
from bellscope.circuits.noise import NOISE, with_noise
from bellscope.circuits.states import GivenState
from bellscope.circuits.stim_spelling import describe, first_non_clifford
from bellscope.errors import InputError
from bellscope.paulis.lists import MAX_QUBITS, PauliSum
from bellscope.runs.record import Record
from bellscope.runs.setup import KINDS, Kind


@dataclass(frozen=True)
class Simulator(Faults):
    """A simulated device, which is perfect by default. `seed` fixes its shots.

    The subject has `noise`, and a Hamiltonian also the rates `damping`, `dephasing` and
    `pair_dephasing`, and any `jumps`, such as `["0.2 Z0 Z1", "0.1 X0 + 0.1j Y0"]`.
    The chip has the error probabilities `init_error`, `gate_error`,
    `one_qubit_error`, `idle_error`, `crosstalk`, `readout_error` and `correlated_readout`; the
    angles `overrotation`, `readout_tilt` and `register_mismatch`; and a `drift` of its readout.
    A depolarising chance is that of a Pauli other than the identity.

    >>> import bellscope as bs
    >>> chip = bs.Simulator(readout_error=(0.01, 0.04), seed=7)
    >>> bs.learn_state("H 0", ["X"], queries=1000, backend=chip).calibrated
    True
    """

    @classmethod
    def typical(cls, **options: Any) -> Simulator:
        """A chip with every fault at a typical size, except where `options` give another."""
        return cls(**TYPICAL | options)

    def plan_defaults(self, kind: Kind, seed: int | None) -> tuple[Simulator, dict[str, Any]]:
        """Called by bellscope: calibrate and fit only the faults that are simulated."""
        seeded = replace(self, seed=seed) if self.seed is None else self
        return seeded, {
            "seed": seeded.seed,
            "calibrate": self.spoils_measurement,
            "equal_copies": not self.spoils_measurement,
            "decay": KINDS[kind].timed and bool(self.noise or self.decays),
        }

    def runner_for(self, record: Record, subject: subjects.Subject | None) -> Runner:
        """Called by bellscope."""
        return Filler(record, partial(self._load_any, record, subject), self)

    def _load_any(
        self, record: Record, given: subjects.Subject | None, repeats: bool
    ) -> Loaded | Repeated:
        subject = subjects.needed(given)
        if isinstance(subject, PauliSum):
            return load_operator(self, subject, (b for r in record.rounds for b in r.blocks))
        if self.decays:
            raise InputError(
                "--damping, --dephasing and --jumps are rates, for a Hamiltonian that is given as "
                "an operator"
            )
        if isinstance(subject, Circuit):
            return Repeated(self, subject) if repeats else self.load(subject, record.setup.choi)

        load = self._load_exact if self.is_coherent else self.load
        qubits = record.setup.qubits
        return Loaded(self, qubits, True, lambda _, t: load(subject(t or 0.0), True).copy((), t))

    def load(self, subject: Circuit, choi: bool) -> Loaded:
        """Check that the subject can be simulated. Its state is worked out when first sampled."""
        if isinstance(subject, GivenState):
            return self._load_state(subject)
        gates, qubits = with_noise(subject.gates, self.noise), subject.qubits
        if first_non_clifford(gates) is not None:
            return self._load_exact(subject, choi)
        _check_width(subject, choi, MAX_QUBITS, "Clifford gates")
        ideal = tuple(gate for gate in gates if gate.name not in NOISE)
        if not self.is_coherent:
            return Loaded(self, qubits, choi, lambda *_: CliffordCopy(gates, qubits, choi), ideal)
        steps, width = effective(copy_gates(ideal, qubits, choi)), qubits * (1 + choi)
        if not all(map(is_unitary, steps)):
            return self._load_exact(subject, choi)
        check_coherent(width, MAX_COHERENT_WIRES)
        # The subject's Pauli noise travels with that of the chip, so its state stays pure.
        return Loaded(self, qubits, choi, lambda *_: PureCopy(state_vector(steps, width)), gates)

    def _load_state(self, subject: GivenState) -> Loaded:
        """The state is made in one step, and is the same however the qubits start."""
        if self.noise:
            _check_width(subject, False, MAX_MIXED_WIDTH, "noise")

        @cache
        def copy() -> Copy:
            state = subject.depolarized(self.noise)
            return PureCopy(state) if state.ndim == 1 else MixedCopy(state)

        return Loaded(self, subject.qubits, False, lambda *_: copy())

    def _load_exact(self, subject: Circuit, choi: bool) -> Loaded:
        """As a state vector, or as a density matrix where the subject is not unitary."""
        qubits, width = subject.qubits, subject.qubits * (1 + choi)
        steps = effective(copy_gates(with_noise(subject.gates, self.noise), qubits, choi))
        is_pure, reason = all(map(is_unitary, steps)), "coherent faults"
        if gate := first_non_clifford(subject.gates):
            reason = f"a step that is neither a Clifford gate nor Pauli noise ({describe(gate)})"
        if is_pure:
            _check_width(subject, choi, MAX_PURE_WIDTH, reason)
        else:
            _check_width(subject, choi, MAX_MIXED_WIDTH, f"noise or resets and {reason}")
            if len(steps) > (most := limits.MAX_MIXED_WORK // 4**width):
                raise InputError(
                    f"{len(steps):,} gates and noise steps are too many to simulate on this mixed "
                    f"state: the limit at its size is {most:,}. Shorten the circuit, or leave out "
                    "the noise"
                )

        def copy(flipped: tuple[int, ...], _: float | None) -> Copy:
            start = tuple(Gate("x", (k,)) for k in flipped if k not in _reset_first(subject))
            if is_pure:
                return PureCopy(state_vector(start + steps, width))
            return MixedCopy(density_matrix(start + steps, width))

        return Loaded(self, qubits, choi, copy)


def _reset_first(subject: Circuit) -> set[int]:
    """The qubits whose first step is a reset, which makes it no matter how they start."""
    first: dict[int, str] = {}
    for gate in reversed(subject.gates):
        if gate.name not in ("barrier", "delay", "id"):
            first |= dict.fromkeys(gate.qubits, gate.name)
    return {qubit for qubit, name in first.items() if name == "reset"}


def _check_width(subject: Circuit, choi: bool, width: int, reason: str) -> None:
    kind, most = ("channel", width // 2) if choi else ("state", width)
    limits.check_qubits(kind, subject.qubits, most, f"with {reason}")
