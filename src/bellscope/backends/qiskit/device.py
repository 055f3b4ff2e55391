"""Run a plan on any Qiskit SamplerV2."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.arrays import Ints
from bellscope.backends import subjects
from bellscope.backends.jobs import notes
from bellscope.backends.jobs.ledger import JobError, Ledger
from bellscope.backends.jobs.notes import Note, SentJob
from bellscope.backends.jobs.packing import Load, checked_limit, pack_jobs
from bellscope.backends.protocol import Backend, Preview, Runner
from bellscope.backends.qiskit import ibm, results, samplers
from bellscope.backends.qiskit.layout import Placement, checked_layout, place
from bellscope.backends.qiskit.quality import faulty_parts, reported_faults
from bellscope.backends.qiskit.templates import Compiler, Template
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.subjects import Subject
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.formats.sources import is_a
from bellscope.runs.record import Delivery, Record


class Device(Backend):
    """A Qiskit SamplerV2 as a back end: the `sampler`, and how to use it.

    `backend` is the Qiskit backend to compile for, by default the sampler's own.
    `layout` lists a physical qubit for each wire.
    A job holds at most `max_circuits` circuits, each with at most `max_shots` shots.
    `fetch_job` finds a job by its id in a later process; by default the backend's service does.

    >>> import bellscope as bs
    >>> from qiskit.primitives import StatevectorSampler
    >>> bs.Device(StatevectorSampler(), max_shots=1000)
    <Device StatevectorSampler>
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
        self.layout = None if layout is None else checked_layout(layout)
        if self.layout and (width := samplers.width_of(self.backend)) and max(self.layout) >= width:
            raise InputError(
                f"layout names qubit {max(self.layout)}, but {self.name} has {width} qubits"
            )
        stated = samplers.limit_of(self.backend, "max_circuits")
        self.max_circuits = checked_limit("max_circuits", max_circuits, stated)
        self.max_shots = checked_limit("max_shots", max_shots, samplers.shot_limit_of(self.backend))

    @property
    def name(self) -> str:
        return type(self.sampler).__name__ if self.backend is None else str(self.backend.name)

    def __repr__(self) -> str:
        return f"<Device {self.name}>"

    def runner_for(self, record: Record, subject: Subject | None) -> Runner:
        """Called by bellscope."""
        return _SamplerLedger(self, record, subject)


class _SamplerLedger(Ledger):
    def __init__(self, device: Device, record: Record, subject: Subject | None) -> None:
        super().__init__(device.name, record)
        self._device, self._subject = device, subject
        self.most_wires = samplers.width_of(device.backend) or self.most_wires

    def check_fit(self) -> None:
        subjects.for_device(self._subject)

    def faults(self) -> Faults | None:
        device = self._device
        if device.backend is None:
            return None
        wires = max((block.wires for block in self.record.blocks), default=self.record.setup.width)
        return reported_faults(device.backend.target, wires, device.layout)

    def pack(self, wanted: Ints) -> tuple[list[Load], Preview]:
        device, round_ = self._device, self.record.rounds[-1]
        owners = np.repeat(np.arange(len(round_.blocks)), np.diff(round_.starts))
        blocks = np.unique(owners[wanted > 0]).tolist()
        self._placement, self._templates = self._compile(blocks)
        circuits = [template.circuit for template in self._templates.values()]
        fitting = ibm.circuit_limit(device.sampler, device.backend, circuits)
        limits = checked_limit("max_circuits", device.max_circuits, fitting), device.max_shots
        if samplers.repeats_in_each_pub(device.sampler):
            parts = (wanted * (owners == block) for block in blocks)
            loads = [load for part in parts for load in pack_jobs(part, *limits)]
        elif self.record.setup.calibrate:
            loads = pack_jobs(wanted, *limits, owners, np.argsort(round_.order) / len(wanted))
        else:
            loads = pack_jobs(wanted, *limits)
        return loads, replace(
            self.summary(wanted, len(loads)),
            qubits=self._placement.qubits,
            depth=max(circuit.depth() for circuit in circuits),
            two_qubit_gates=max(circuit.num_nonlocal_gates() for circuit in circuits),
            subject_swaps=max(template.subject_swaps for template in self._templates.values()),
        )

    def _compile(self, numbers: list[int]) -> tuple[Placement, dict[int, Template]]:
        """Place the last round on the device, and compile those of its blocks."""
        device, setup, blocks = self._device, self.record.setup, self.record.rounds[-1].blocks
        subject, times = subjects.for_device(self._subject), {block.time for block in blocks}
        longest = max(time or 0.0 for time in times)
        at = {time: subject(time or longest) if callable(subject) else subject for time in times}
        for circuit in at.values():
            samplers.check_fit(device.sampler, device.backend, circuit)
        target = None if device.backend is None else device.backend.target
        placement = _placement(device, self.record, at[longest or None], target)
        fresh = not setup.choi and (setup.equal_copies or len(placement.qubits) == setup.width)
        compilers = {time: Compiler(target, placement, gates, fresh) for time, gates in at.items()}
        return placement, {j: compilers[blocks[j].time].compile(blocks[j]) for j in numbers}

    def send(self, load: Load, tag: str) -> str:
        sampler, pubs = samplers.reseeded(self._device.sampler, len(self.record.jobs)), []
        for block, rows in results.by_block(self.record.rounds[-1], load.circuits):
            circuit = self._templates[block].circuit.copy()
            circuit.metadata = {results.TAG_KEY: tag}
            pubs.append((circuit, self._templates[block].angles(rows)))

        def run() -> SentJob:
            job = sampler.run(pubs, shots=load.shots)
            is_local = self._device.fetch_job is None and is_a(job, "qiskit", "PrimitiveJob")
            return SentJob(str(job.job_id()), job, is_local)

        couplers = self._placement.couplers
        where = {
            "layout": list(self._placement.qubits),
            "couplers": None if couplers is None else [list(pair) for pair in couplers],
        }
        is_local = samplers.runs_in_process(sampler)
        with ibm.tagging(sampler, tag) as job_tag:
            return self.dispatch(load, tag, run, is_local, job_tag=job_tag, **where)

    def refusal(self, error: Exception) -> str | None:
        return ibm.refusal(error) or (str(error) if samplers.was_refused(error) else None)

    def find(self, job_tag: str) -> list[str]:
        return ibm.tagged_jobs(self._device.backend, job_tag)

    def fetch(self, job_id: str, handle: Any, wait: bool) -> Any:
        if handle is None:
            device = self._device
            fetch_job = device.fetch_job or samplers.look_up(device.backend, "service.job")
            if fetch_job is None:
                raise JobError(
                    f"job {job_id} was sent by another process, and this device cannot look jobs "
                    "up. Give it one that can, as Device(sampler, fetch_job=service.job)"
                )
            handle = fetch_job(job_id)
        return results.result_of(handle, job_id, wait)

    def read(self, result: Any, note: Note) -> list[Delivery]:
        return results.deliveries_of(self.record.rounds[note["round"] - 1], note, result)

    def may_belong(self, result: Any, note: Note) -> bool:
        tag = results.tag_of(result)
        return bool(note["state"] == "sending" if tag is None else note["tag"] == tag)


def _placement(device: Device, record: Record, subject: Circuit, target: Any) -> Placement:
    """The placement of the run's earlier jobs, or a new one if none of them counts."""
    widest = max(
        record.rounds[-1].blocks, key=lambda block: (block.wires, block.choi, block.copies)
    )
    advice = ", or one copy at a time with --method direct" if widest.copies == 2 else ""
    if widest.wires > (width := samplers.width_of(device.backend) or widest.wires):
        raise InputError(
            f"the circuits take {widest.wires} qubits, but {device.name} has {width}. "
            f"Use a larger device{advice}"
        )
    earlier = notes.first_job(record, device.name, device.layout)
    layout = device.layout if earlier is None else tuple(earlier["layout"])
    if layout is not None and len(layout) < widest.wires:
        raise InputError(
            f"the circuits take {widest.wires} qubits, but the layout has {len(layout)}"
        )
    if earlier is None:
        return place(target, widest, subject, layout, faulty_parts(device.backend))
    couplers = earlier["couplers"]
    return Placement(tuple(earlier["layout"]), couplers and tuple((a, b) for a, b in couplers))


def _check_sampler(sampler: Any) -> None:
    is_other = is_a(sampler, "qiskit", "Backend", "BaseEstimatorV2", "BaseSamplerV1")
    if is_other or isinstance(sampler, type) or not callable(getattr(sampler, "run", None)):
        raise InputError(
            f"a device needs a Qiskit SamplerV2; got {sampler!r}. Make one from a backend with "
            "qiskit_ibm_runtime.SamplerV2(backend) or BackendSamplerV2(backend=backend)"
        )
