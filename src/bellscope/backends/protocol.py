"""What every back end offers: a runner for each run, and a preview of what that would send."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from bellscope.arrays import Ints
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.subjects import Subject
from bellscope.errors import InputError
from bellscope.planning.method import Forecast
from bellscope.runs.record import Record
from bellscope.runs.setup import Kind


@runtime_checkable
class Backend(Protocol):
    """Whatever runs a plan's circuits: a `Simulator`, a `Device`, or your own subclass of `Lab`.

    bellscope calls these methods, and `Lab` supplies both.

    >>> import bellscope as bs
    >>> isinstance(bs.Simulator(), bs.Backend)
    True
    """

    def runner_for(self, record: Record, subject: Subject | None) -> Runner:
        """What fills the rounds of this `record`, with the `subject` if the run holds one."""

    def plan_defaults(self, kind: Kind, seed: int | None) -> tuple[Backend, dict[str, Any]]:
        """The back end to `learn` a `kind` on with this `seed`, and the keywords it suggests."""
        return self, {}


@dataclass(frozen=True, repr=False)
class Preview:
    """The circuits that wait and are not yet on their way, as the back end would get them."""

    backend: str
    circuits: int = 0
    jobs: int = 0
    shots: int = 0
    queries: int = 0
    qubits: tuple[int, ...] = ()
    """The physical qubit of each wire. Only a `Device` gives this and what follows."""
    depth: int = 0
    two_qubit_gates: int = 0
    subject_swaps: int = 0
    """Swaps among the subject's gates, whose noise is learned as the subject's. This and the two
    counts before it are the greatest of any circuit."""
    forecast: Forecast | None = None
    """The whole run, from the error rates that the back end reports; if none, on a perfect chip."""

    def __repr__(self) -> str:
        if not self.jobs:
            return f"Nothing to send to {self.backend}"
        lines = [
            f"{_count(self.circuits, 'circuit')} in {_count(self.jobs, 'job')} on {self.backend}",
            f"  shots            {self.shots:,} ({self.queries:,} queries)",
        ]
        if self.qubits:
            lines += [
                f"  qubits           {', '.join(map(str, self.qubits))}",
                f"  depth            at most {self.depth:,}",
                f"  two-qubit gates  at most {self.two_qubit_gates:,}",
            ]
        if self.subject_swaps:
            swaps = _count(self.subject_swaps, "swap")
            lines.append(f"  routing adds {swaps} to the subject, whose noise is not calibrated")
        if (run := self.forecast) is not None:
            cost = f"{run.circuits:,.0f} circuits, {run.shots:,} shots, {run.queries:,.0f} queries"
            whole = f"refused: {run.refusal}" if run.refusal else f"about {cost}"
            lines.append(f"  whole run        {whole}")
        return "\n".join(lines)


class Runner(ABC):
    """Fills a run's last round. The defaults suit a back end that leaves no job waiting."""

    is_simulated: ClassVar[bool] = False
    """Whether its shots cost nothing."""

    most_wires: float = math.inf
    """The qubits that the back end has."""

    def __init__(self, name: str, record: Record) -> None:
        self.name, self.record = name, record

    def check_fit(self) -> None:  # noqa: B027
        """Refuse a subject or a plan that the back end cannot run."""

    def faults(self) -> Faults | None:
        """The back end's own figures for its errors, if it has any. Only forecasts use them."""
        return None

    @abstractmethod
    def preview(self) -> Preview:
        """What `submit` would send now. Spends nothing."""

    @abstractmethod
    def submit(self) -> list[str]:
        """Send what the round lacks and no job will bring, and return the new jobs' ids."""

    def collect(self, wait: bool) -> int:
        """Store the shots of finished jobs, and return how many jobs still wait."""
        return 0

    def recover(self, job_id: str) -> None:
        """Store a finished job whose id was never noted, or that was abandoned."""
        raise InputError(f"{self.name} keeps no jobs, so it has none to recover")

    def summary(self, shots: Ints, jobs: int) -> Preview:
        """The preview of so many `shots` for each circuit of the last round."""
        queries = int(shots @ self.record.rounds[-1].queries_per_shot)
        return Preview(self.name, int(np.count_nonzero(shots)), jobs, int(shots.sum()), queries)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
