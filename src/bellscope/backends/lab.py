"""A lab's own machine as a back end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

from bellscope import progress
from bellscope.arrays import Ints
from bellscope.backends.jobs import notes
from bellscope.backends.jobs.ledger import STILL_OPEN, JobError, Ledger
from bellscope.backends.jobs.notes import Note, SentJob
from bellscope.backends.jobs.packing import Load, checked_limit
from bellscope.backends.pending import PendingCircuit, pending_circuits
from bellscope.backends.protocol import Backend, Preview, Runner
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.subjects import Subject
from bellscope.errors import InputError, located
from bellscope.formats.circuit_export import to_stim
from bellscope.formats.shots.reading import SHOT_FORMATS, read_shots
from bellscope.runs import sequences
from bellscope.runs.record import Delivery, Record

_CIRCUITS_CHECKED = 16
"""The calibration circuits of a job that test the bit order. Chosen by hand, to cost little."""
_LEAST_SHOTS, _REVERSED_SHARE = 24, 0.9
"""The evidence of a wrong order. Random bits give 22 or more of 24 with a chance of 2e-5."""
_IDEAL_SHOTS = 64
"""A random bit is the same in so many ideal shots with a chance of 2^-63."""


class Lab(Backend):
    """The base class of a lab's own back end.

    Set `format`, and if you like `name` and `max_circuits`. Then write `measure` for a machine
    that answers at once, or `submit` and `result` for one with a queue. It takes no arguments.

    >>> import bellscope as bs
    >>> class Ideal(bs.Lab):
    ...     format = "bits"
    ...
    ...     def measure(self, circuit):
    ...         return circuit.to_stim().compile_sampler().sample(circuit.shots)
    >>> bs.learn_state("H 0", ["X"], epsilon=0.1, backend=Ideal())["X"].value
    1.0
    """

    format: str
    """The results' bit order, which has no default: "bits" if position k is wire k, "qiskit" if
    wire 0 is on the right, or another format of `Run.add`."""
    name: str = ""
    """Tells machines apart, since a run stays on one. By default the class's name."""
    max_circuits: int = 300
    """The circuits in one job. Chosen by hand: more save on queueing, and lose more in a crash."""
    noise_model: Faults | None = None
    """A `Simulator` with the machine's error rates. Forecasts use it, and answers never do."""

    def measure(self, circuit: PendingCircuit) -> object:
        """Run `circuit` for `circuit.shots` shots, and return their counts or a list of them."""
        raise NotImplementedError

    def submit(self, circuits: Sequence[PendingCircuit]) -> str:
        """Queue `circuits` as one job that runs them in this order, and return its new id.

        Raise `JobError` only if it is certain that nothing was queued.
        """
        raise NotImplementedError

    def result(self, job_id: str) -> Mapping[str, object] | None:
        """The counts of job `job_id` by circuit id, or None while it waits. Any process may ask.

        Raise `JobError` only if the job has failed for good.
        """
        raise NotImplementedError

    def runner_for(self, record: Record, subject: Subject | None) -> Runner:
        """Called by bellscope."""
        return _LabLedger(self, record, subject)


class _LabLedger(Ledger):
    def __init__(self, lab: Lab, record: Record, subject: Subject | None) -> None:
        super().__init__(str(lab.name or type(lab).__name__), record)
        self._lab, self._subject = lab, subject
        if getattr(lab, "format", None) not in SHOT_FORMATS:
            raise InputError(
                f'{self.name} must state the order of its bits. Set format = "bits" if position k '
                'is wire k, or format = "qiskit" if wire 0 is on the right'
            )
        written = {
            method
            for method in ("measure", "submit", "result")
            if getattr(getattr(lab, method), "__func__", None) is not getattr(Lab, method)
        }
        self._has_queue = written >= {"submit", "result"}
        if not self._has_queue and "measure" not in written:
            raise InputError(f"{self.name} must define either measure, or both submit and result")
        self._job_size = checked_limit("max_circuits", lab.max_circuits) or Lab.max_circuits

    def faults(self) -> Faults | None:
        return self._lab.noise_model

    def pack(self, wanted: Ints) -> tuple[list[Load], Preview]:
        record = self.record
        notes.first_job(record, self.name)
        self._pending = {record.find(c.id)[1]: c for c in pending_circuits(record, self._subject)}
        order = np.array([number for number in self._pending if wanted[number]])
        jobs = np.array_split(order, -(-len(order) // self._job_size))
        return [Load(wanted[job], job) for job in jobs], self.summary(wanted, len(jobs))

    def send(self, load: Load, tag: str) -> str:
        circuits = [self._pending[number] for number in load.circuits.tolist()]
        if self._has_queue:
            return self.dispatch(load, tag, lambda: self._queue(circuits), is_local=False)
        self.note_intent(load, tag, is_local=True)
        reader = _Reader(self._lab.format, self.record, tag)
        try:
            with progress.task(f"Measuring on {self.name}", len(circuits)) as advance:
                for circuit in circuits:
                    reader.add(circuit.id, self._lab.measure(circuit))
                    advance(1)
        except BaseException as error:
            # Even an interruption keeps what was measured.
            with suppress(JobError):
                self.store(tag, tag, lambda _: reader.deliveries())
            if not isinstance(error, Exception):
                raise
            cause = error if isinstance(error, InputError) else f"{circuit.id}: {error!r}"
            stored = f"{len(reader.deliveries()):,} of the job's circuits are stored"
            raise JobError(f"{self.name} stopped at {cause}. {stored}") from error
        self.store(tag, tag, lambda _: reader.deliveries())
        return tag

    def _queue(self, circuits: list[PendingCircuit]) -> SentJob:
        job_id: object = self._lab.submit(circuits)
        if not isinstance(job_id, str | Integral | UUID) or job_id == "":
            raise TypeError(f"submit must return the job's id, not {type(job_id).__name__}")
        # Two jobs under one id could have the same shots stored twice.
        round_ = len(self.record.rounds)
        if any((n["id"], n["round"]) == (str(job_id), round_) for n in self.record.jobs):
            raise ValueError(f"submit returned {job_id}, which is the id of an earlier job")
        return SentJob(str(job_id))

    def refusal(self, error: Exception) -> str | None:
        return str(error) if isinstance(error, JobError) else None

    def collect(self, wait: bool) -> int:
        # Another machine might report a job that it never saw as failed.
        self.record.refresh()
        notes.first_job(self.record, self.name)
        return super().collect(wait)

    def fetch(self, job_id: str, handle: Any, wait: bool) -> Any:
        if not self._has_queue:
            raise JobError(f"{self.name} has no queue in which to look for job {job_id}")
        try:
            result: object = self._lab.result(job_id)
        except JobError as error:
            return error
        if not (result is None or isinstance(result, Mapping)):
            raise TypeError(f"result must map circuit ids to counts; got {type(result).__name__}")
        return result

    def read(self, result: Mapping[str, object], note: Note) -> list[Delivery]:
        waiting, stored = self._ids(note, "circuits"), self._ids(note, "stored")
        reader = _Reader(self._lab.format, self.record, note["tag"])
        try:
            for circuit_id, counts in result.items():
                if circuit_id in waiting:
                    reader.add(circuit_id, counts)
                elif circuit_id not in stored:
                    raise InputError(f"its result names {circuit_id!r}, which is not in the job")
        except InputError as error:
            raise JobError(f"{error}. The result was not stored. {STILL_OPEN}") from error
        return reader.deliveries()

    def may_belong(self, result: Mapping[str, object], note: Note) -> bool:
        return note["id"] is None and not self._ids(note, "circuits").isdisjoint(result)

    def _ids(self, note: Note, field: str) -> set[str]:
        return {self.record.circuit_id(note["round"] - 1, n) for n in note.get(field, ())}


class _Reader:
    """Reads the results of one job, and tests their bit order on its calibration circuits."""

    def __init__(self, format: str, record: Record, tag: str) -> None:
        self._format, self._record, self._digest = format, record, int(tag, 16)
        self._read: dict[int, Delivery] = {}
        self._checked = self._telling_shots = self._reversed_shots = 0

    def add(self, circuit_id: str, counts: object) -> None:
        index, number = self._record.find(circuit_id)
        place, row = self._record.rounds[index].locate(number)
        block = self._record.rounds[index].blocks[place]
        with located(circuit_id):
            shots = read_shots(counts, self._format, width=block.wires)
            if not block.queries_per_shot and self._checked < _CIRCUITS_CHECKED:
                self._check_order(to_stim(sequences.circuit_of(block, row)), shots.bits())
        # A machine may reuse the array that it returned.
        rows, sizes, packed = np.array([row]), np.array([len(shots)]), shots.packed.copy()
        self._read[number] = Delivery(place, rows, sizes, packed, self._digest)

    def deliveries(self) -> list[Delivery]:
        return [self._read[number] for number in sorted(self._read)]

    def _check_order(self, circuit: Any, bits: Any) -> None:
        """Count the shots that are nearer to the ideal outcome reversed than to that outcome."""
        ideal = circuit.compile_sampler(seed=0).sample(_IDEAL_SHOTS)
        certain = (ideal == ideal[0]).all(axis=0)
        telling = certain & certain[::-1] & (ideal[0] != ideal[0, ::-1])
        self._checked += 1
        if telling.any():
            self._telling_shots += len(bits)
            self._reversed_shots += ((bits != ideal[0])[:, telling].mean(axis=1) > 0.5).sum()
        if self._reversed_shots >= _REVERSED_SHARE * max(self._telling_shots, _LEAST_SHOTS):
            self._read.clear()
            raise InputError(
                f"calibration circuits read as if their bits were reversed. Check format = "
                f'"{self._format}": in "bits" position k is wire k, and in "qiskit" wire 0 is on '
                "the right. If jobs were stored in the wrong order, plan a new run"
            )
