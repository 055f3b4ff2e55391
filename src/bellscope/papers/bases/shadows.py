"""Theorem B.1: entries of a transfer matrix by shadow tomography of the Choi state."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from bellscope.answers.details import Detail, plain
from bellscope.arrays import Complexes, Floats
from bellscope.circuits.evolution import density_matrix
from bellscope.circuits.gates import Circuit, copy_gates
from bellscope.errors import OutOfReachError
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.papers.bases.operators import OperatorBasis
from bellscope.papers.bases.result import BasisResult
from bellscope.papers.shadow_tomography import Copies, Counts, ShadowTomography
from bellscope.papers.shadow_tomography.register import SimulatedCopies
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList

MAX_QUBITS = 2
"""A wider Choi state has more modes than a simulated register holds."""
LEAST_EPSILON = 0.08
"""Chosen by hand: no simulated register resolves less, and the learner's steps grow as 1/ε²."""
AUDIT_WIDTH = 1 / 4
"""The half-width of an audit's interval over epsilon. Chosen by hand: half costs 4 times more."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShadowResult(BasisResult):
    counts: Counts
    register_copies: int
    audit_copies: int
    settled: bool
    """Whether one hypothesis passed all tests."""

    def _details(self) -> Iterator[Detail | None]:
        yield from super()._details()
        yield from (plain(name, count) for name, count in asdict(self.counts).items())
        for name in ("register_copies", "audit_copies", "settled"):
            yield plain(name, getattr(self, name))


def register_size(basis: OperatorBasis, epsilon: float) -> int:
    """The copies at which an entry's mean scatters by epsilon/3: one copy's variance is below κ."""
    return max(math.ceil(9 * basis.spread / epsilon / epsilon - 1e-9), 1)


def choi_copies(circuit: Circuit, rng: np.random.Generator) -> SimulatedCopies:
    if circuit.qubits > MAX_QUBITS:
        raise OutOfReachError(
            f"stored Choi states are simulated for up to {MAX_QUBITS} qubits, not "
            f"{circuit.qubits}. Use the route 'converted'"
        )
    gates = copy_gates(circuit.gates, circuit.qubits, True)
    return SimulatedCopies(density_matrix(gates, 2 * circuit.qubits), rng)


def effects_of(basis: OperatorBasis, entries: PauliList) -> tuple[list[Complexes], Floats]:
    """The effects of B.1, and the scales s of B.6, for which an entry is s·(tr(E·Choi) - 1/2)."""
    matrices = basis.matrices()
    norms = np.linalg.norm(matrices, 2, axis=(1, 2))
    unit = matrices / norms[:, None, None]
    inputs, outputs = np.divmod(places(entries), len(matrices))
    effects = [
        np.asarray(np.eye(len(matrices)) + np.kron(unit[j].T, unit[i]), np.complex128) / 2
        for j, i in zip(inputs, outputs, strict=True)
    ]
    return effects, 2 ** (basis.qubits + 1) * norms[inputs] * norms[outputs]


def learn_by_shadows(
    source: Copies,
    basis: OperatorBasis,
    entries: PauliList,
    epsilon: float,
    delta: float,
    copies: int,
    audit: bool,
    rng: np.random.Generator,
) -> ShadowResult:
    """The values are the online learner's. The intervals come from an audit on fresh copies."""
    effects, scales = effects_of(basis, entries)
    tomography = ShadowTomography(source, copies)
    settled = tomography.settle(effects, epsilon / scales, rng)
    value = scales * (np.array([tomography.learner.predict(effect) for effect in effects]) - 0.5)
    low, high, shots = -scales / 2, scales / 2, np.zeros(len(effects), np.int64)
    if audit:
        # Hoeffding's inequality, for outcomes between 0 and 1.
        width = AUDIT_WIDTH * epsilon
        shots += np.ceil(math.log(2 * len(effects) / delta) / 2 * (scales / width) ** 2).astype(int)
        means = np.array(list(map(source.measure, effects, shots.tolist())))
        low, high = np.clip(scales * (means - 0.5) + [[-width], [width]], low, high)
    columns = Expectations.signed(value, np.minimum(low, value), np.maximum(high, value))
    unsettled = Caveat("not-settled", "no hypothesis passed all tests. Store more copies")
    warnings = [] if settled else [unsettled]
    if not audit:
        warnings.append(Caveat("no-audit", "without an audit the values have no proved accuracy"))
    elif not columns.within(epsilon).all():
        message = f"the audit does not show every value to be within {epsilon:g}"
        warnings.append(Caveat("epsilon-not-reached", message))
    counts, audited = tomography.counts, int(shots.sum())
    return ShadowResult(
        "channel",
        basis.qubits,
        "shadow-tomography",
        counts.stored_copies + counts.measured_copies + audited,
        delta,
        calibrated=False,
        paulis=entries,
        columns=columns,
        warnings=tuple(warnings),
        unlisted_bound=basis.unlisted_bound(entries),
        basis=basis,
        route="shadow-tomography",
        counts=counts,
        register_copies=copies,
        audit_copies=audited,
        settled=settled,
    )
