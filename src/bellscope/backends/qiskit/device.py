"""Run a plan on any Qiskit SamplerV2. Sending and collecting are separate, and safe to repeat."""

from __future__ import annotations

import logging
import uuid
import warnings
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any

import numpy as np

from bellscope.backends.jobs import notes
from bellscope.backends.jobs.packing import Load, pack_jobs
from bellscope.backends.qiskit import ibm, results, samplers
from bellscope.backends.qiskit.layout import Placement, place
from bellscope.backends.qiskit.preview import Preview, summarise
from bellscope.backends.qiskit.quality import faulty_parts
from bellscope.backends.qiskit.results import JobError
from bellscope.backends.qiskit.templates import Compiler
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.formats.sources import is_a
from bellscope.runs.record import Record

__all__ = ["Device", "JobError", "Preview", "abandon", "collect", "preview", "recover", "submit"]

Subject = Circuit | Callable[[float], Circuit]
"""The gates for the slot, or for a Hamiltonian those of each time."""

_log = logging.getLogger("bellscope")


class Device:
    """A Qiskit SamplerV2, and how to use it.

    `backend` is the sampler's own unless given. `layout` lists a physical qubit for each wire.
    A job holds at most `max_circuits` circuits, each with at most `max_shots` shots.
    `fetch_job` finds a job by its id in a later process; by default the backend's service does.
    """

    def __init__(
        self,
        sampler: Any,
        *,
        backend: Any = None,
        layout: Iterable[int] | None = None,
        max_circuits: int | None = None,
        max_shots: int | None = None,
        fetch_job: Callable[[str], Any] | None = None,
    ) -> None:
        _check_sampler(sampler)
        if backend is not None and not hasattr(backend, "target"):
            raise InputError(f"backend must be a Qiskit BackendV2; got {backend!r}")
        self.sampler, self.fetch_job = sampler, fetch_job
        self.backend = samplers.backend_of(sampler) if backend is None else backend
        self.layout = None if layout is None else _checked_layout(layout, self.backend)
        stated = samplers.limit_of(self.backend, "max_circuits")
        self.max_circuits = _limit("max_circuits", max_circuits, stated)
        self.max_shots = _limit("max_shots", max_shots, samplers.shot_limit_of(self.backend))

    @property
    def name(self) -> str:
        return type(self.sampler).__name__ if self.backend is None else str(self.backend.name)

    def __repr__(self) -> str:
        return f"<Device {self.name}>"


def preview(device: Device, record: Record, subject: Subject) -> Preview:
    """What `submit` would send now. Spends nothing."""
    record.refresh()
    if not notes.unsent(record).any():
        return Preview(device.name)
    return _Shipment(device, record, subject).preview()


def submit(device: Device, record: Record, subject: Subject) -> list[str]:
    """Send what the last round lacks and no job will bring. Returns the new jobs' ids."""
    with notes.sending_lock(record):
        for message in results.free_lost(record):
            warnings.warn(message, stacklevel=3)
        results.identify(record, ibm.job_finder(device.backend))
        if doubts := results.unconfirmed(record):
            raise JobError("\n".join(doubts))
        if not notes.unsent(record).any():
            return []
        shipment = _Shipment(device, record, subject)
        _log.info("Sending %r", shipment.preview())
        try:
            return [shipment.send(load) for load in shipment.loads]
        finally:
            notes.let_go(record)


def collect(device: Device, record: Record, wait: bool) -> int:
    """Store the shots of finished jobs, and return how many jobs still wait.

    A job that failed frees its circuits, and raises `JobError` once the others are stored.
    """
    return results.gather(record, _fetcher(device), ibm.job_finder(device.backend), wait)


def recover(device: Device, record: Record, job_id: str) -> None:
    """Store a finished job whose id a crash kept from being noted, or that was abandoned."""
    results.take_found(record, _fetcher(device), job_id)


def abandon(record: Record, job_id: str | None = None) -> None:
    """Stop waiting for a job, by default one whose id was never noted. It is not cancelled."""
    with notes.sending_lock(record), record.editing():
        waiting = notes.open_notes(record)
        chosen = [note for note in waiting if note["id"] == job_id]
        if not chosen:
            ids = ", ".join(note["id"] for note in waiting if note["id"]) or "none"
            raise InputError(f"this run waits for no such job. The ids that it waits for: {ids}")
        for note in chosen:
            notes.close(note, "abandoned")


class _Shipment:
    """The unsent part of the last round, compiled and shared among jobs."""

    def __init__(self, device: Device, record: Record, subject: Subject) -> None:
        times = {block.time for block in record.rounds[-1].blocks}
        longest = max(time or 0.0 for time in times)
        at = {time: subject(time or longest) if callable(subject) else subject for time in times}
        for circuit in at.values():
            samplers.check_fit(device.sampler, device.backend, circuit)
        self._device, self._record = device, record
        self._number, self._round = len(record.rounds), record.rounds[-1]
        wanted = notes.unsent(record)
        target = None if device.backend is None else device.backend.target
        self._placement = _placement(device, record, at[longest or None], target)
        question = record.setup
        one_use = question.equal_copies or len(self._placement.qubits) == question.width
        fresh = one_use and not question.choi
        compilers = {
            time: Compiler(target, self._placement, own, fresh) for time, own in at.items()
        }
        owners = np.repeat(np.arange(len(self._round.blocks)), np.diff(self._round.starts))
        blocks = np.unique(owners[wanted > 0]).tolist()
        self._templates = {
            j: compilers[self._round.blocks[j].time].compile(self._round.blocks[j]) for j in blocks
        }
        circuits = (template.circuit for template in self._templates.values())
        fitting = ibm.circuit_limit(device.sampler, device.backend, circuits)
        limits = _limit("max_circuits", device.max_circuits, fitting), device.max_shots
        if samplers.repeats_in_each_pub(device.sampler):
            parts = (wanted * (owners == block) for block in blocks)
            self.loads = [load for part in parts for load in pack_jobs(part, *limits)]
        elif question.calibrate:
            lateness = np.argsort(self._round.order) / len(wanted)
            self.loads = pack_jobs(wanted, *limits, owners, lateness)
        else:
            self.loads = pack_jobs(wanted, *limits)

    def preview(self) -> Preview:
        qubits, templates = self._placement.qubits, self._templates.values()
        return summarise(self._device.name, self._round, qubits, self.loads, templates)

    def send(self, load: Load) -> str:
        """Note the intent, send the job, then note its id: a crash never hides a paid job."""
        device, record, tag = self._device, self._record, uuid.uuid4().hex[:15]
        sampler, pubs = samplers.reseeded(device.sampler, len(record.jobs)), self._pubs(load, tag)
        is_local = samplers.runs_in_process(sampler)
        with ibm.tagging(sampler, tag) as job_tag:
            with record.editing():
                record.jobs.append(self._note(load, tag, job_tag, is_local))
            try:
                job = notes.held_jobs[tag] = sampler.run(pubs, shots=load.shots)
            except Exception as error:
                return self._id_despite(error, tag, is_local)
        job_id = str(job.job_id())
        is_local = device.fetch_job is None and is_a(job, "qiskit", "PrimitiveJob")
        try:
            with record.editing():
                process = notes.show_life(record) if is_local else None
                notes.tagged(record, tag).update(id=job_id, state="sent", process=process)
        except InputError as error:
            raise JobError(f"job {job_id} was sent; keep its id for `recover`. {error}") from error
        return job_id

    def _id_despite(self, error: Exception, tag: str, is_local: bool) -> str:
        """The id of a job that arrived although sending it raised. Otherwise a `JobError`."""
        record = self._record
        # Even a refusal may answer the runtime's second try, after the first one got through.
        results.identify(record, ibm.job_finder(self._device.backend))
        if job_id := notes.tagged(record, tag)["id"]:
            return str(job_id)
        reason = ibm.refusal(error)
        if not (reason or is_local or samplers.was_refused(error)):
            doubt = results.unconfirmed(record)[0]
            raise JobError(f"sending broke off ({error!r}), so {doubt}") from error
        reason = reason or str(error)
        with record.editing():
            notes.close(notes.tagged(record, tag), "failed", reason)
        raise JobError(f"the sampler refused a job, which cost nothing: {reason}") from error

    def _pubs(self, load: Load, tag: str) -> list[tuple[Any, Any]]:
        pubs = []
        for block, rows in results.by_block(self._round, load.circuits):
            circuit = self._templates[block].circuit.copy()
            circuit.metadata = {results.TAG_KEY: tag}
            pubs.append((circuit, self._templates[block].angles(rows)))
        return pubs

    def _note(self, load: Load, tag: str, job_tag: str | None, is_local: bool) -> notes.Note:
        couplers = self._placement.couplers
        return {
            "tag": tag,
            "job_tag": job_tag,
            "id": None,
            "state": "sending",
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "process": notes.show_life(self._record) if is_local else None,
            "backend": self._device.name,
            "layout": list(self._placement.qubits),
            "couplers": None if couplers is None else [list(pair) for pair in couplers],
            "round": self._number,
            "shots": load.shots,
            "circuits": load.circuits.tolist(),
        }


def _placement(device: Device, record: Record, subject: Circuit, target: Any) -> Placement:
    """The placement of the run's earlier jobs, or a new one if none of them counts."""
    widest = max(
        record.rounds[-1].blocks, key=lambda block: (block.wires, block.choi, block.copies)
    )
    advice = ', or one copy at a time with method="direct"' if widest.copies == 2 else ""
    if widest.wires > (width := samplers.width_of(device.backend) or widest.wires):
        raise InputError(
            f"the circuits take {widest.wires} qubits, but {device.name} has {width}. "
            f"Use a larger device{advice}"
        )
    earlier = next((note for note in record.jobs if notes.counts(record, note)), None)
    layout = device.layout if earlier is None else tuple(earlier["layout"])
    if layout is not None and len(layout) < widest.wires:
        raise InputError(
            f"the circuits take {widest.wires} qubits, but the layout has {len(layout)}"
        )
    if earlier is None:
        return place(target, widest, subject, layout, faulty_parts(device.backend))
    if earlier["backend"] != device.name or device.layout not in (None, layout):
        raise InputError(
            f"this run is on qubits {earlier['layout']} of {earlier['backend']}, and its shots "
            "describe only those. Go on there, or plan a new run"
        )
    couplers = earlier["couplers"]
    return Placement(tuple(earlier["layout"]), couplers and tuple((a, b) for a, b in couplers))


def _fetcher(device: Device) -> results.Fetch:
    return device.fetch_job or samplers.job_fetcher(device.backend)


def _check_sampler(sampler: Any) -> None:
    is_other = is_a(sampler, "qiskit", "Backend", "BaseEstimatorV2", "BaseSamplerV1")
    if is_other or isinstance(sampler, type) or not callable(getattr(sampler, "run", None)):
        raise InputError(
            f"a device needs a Qiskit SamplerV2; got {sampler!r}. Make one from a backend with "
            "qiskit_ibm_runtime.SamplerV2(backend) or BackendSamplerV2(backend=backend)"
        )


def _checked_layout(layout: Iterable[int], backend: Any) -> tuple[int, ...]:
    qubits: list[Any] = list(layout) if isinstance(layout, Iterable) else []
    whole = all(isinstance(qubit, Integral) and int(qubit) >= 0 for qubit in qubits)
    if not qubits or not whole or len(set(qubits)) < len(qubits):
        raise InputError(f"layout must list a different physical qubit for each wire; got {layout}")
    if (width := samplers.width_of(backend)) and max(qubits) >= width:
        raise InputError(f"layout names qubit {max(qubits)}, but {backend.name} has {width} qubits")
    return tuple(map(int, qubits))


def _limit(name: str, given: float | None, stated: int | None) -> int | None:
    """The stricter of the user's limit and the backend's."""
    if given is not None and not (isinstance(given, Real) and given >= 1 and given % 1 == 0):
        raise InputError(f"{name} must be a whole number of at least 1; got {given!r}")
    return min((int(n) for n in (given, stated) if n), default=None)
