"""What sending a round would take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bellscope.backends.jobs.packing import Load
from bellscope.backends.qiskit.templates import Template
from bellscope.runs.rounds import Round


@dataclass(frozen=True, repr=False)
class Preview:
    """The circuits that wait and are not yet on their way, as the device would get them."""

    backend: str
    circuits: int = 0
    jobs: int = 0
    shots: int = 0
    queries: int = 0
    qubits: tuple[int, ...] = ()
    """The physical qubit of each wire."""
    depth: int = 0
    two_qubit_gates: int = 0
    subject_swaps: int = 0
    """Swaps among the subject's gates, whose noise is learned as the subject's. This and the two
    counts before it are the greatest of any circuit."""

    def __repr__(self) -> str:
        if not self.jobs:
            return f"Nothing to send to {self.backend}"
        lines = [
            f"{_count(self.circuits, 'circuit')} in {_count(self.jobs, 'job')} on {self.backend}",
            f"  shots            {self.shots:,} ({self.queries:,} queries)",
            f"  qubits           {', '.join(map(str, self.qubits))}",
            f"  depth            at most {self.depth:,}",
            f"  two-qubit gates  at most {self.two_qubit_gates:,}",
        ]
        if self.subject_swaps:
            swaps = _count(self.subject_swaps, "swap")
            lines.append(f"  routing adds {swaps} to the subject, whose noise is not calibrated")
        return "\n".join(lines)


def summarise(
    backend: str,
    round_: Round,
    qubits: tuple[int, ...],
    loads: Sequence[Load],
    templates: Collection[Template],
) -> Preview:
    return Preview(
        backend,
        circuits=len({circuit for load in loads for circuit in load.circuits.tolist()}),
        jobs=len(loads),
        shots=sum(load.shots * len(load.circuits) for load in loads),
        queries=sum(
            load.shots * int(round_.queries_per_shot[load.circuits].sum()) for load in loads
        ),
        qubits=qubits,
        depth=max(template.circuit.depth() for template in templates),
        two_qubit_gates=max(template.circuit.num_nonlocal_gates() for template in templates),
        subject_swaps=max(template.subject_swaps for template in templates),
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
