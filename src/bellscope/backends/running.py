"""Run a record's circuits on whatever a user gives as a back end."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bellscope.backends import subjects
from bellscope.backends.qiskit import device as devices
from bellscope.backends.qiskit.device import Device, Preview, abandon
from bellscope.backends.simulators.filling import fill_round
from bellscope.backends.simulators.loaded import Loaded
from bellscope.backends.simulators.simulator import Simulator
from bellscope.backends.subjects import Subject
from bellscope.runs.record import Record
from bellscope.runs.setup import Kind

__all__ = ["Preview", "abandon"]


def plan_defaults(backend: object, kind: Kind, seed: int | None) -> tuple[object, dict[str, Any]]:
    """The back end for `learn`, and the keywords that it suggests where the user gives none."""
    backend = Simulator() if backend is None else backend
    if not isinstance(backend, Simulator):
        return _as_device(backend), {}
    if backend.seed is None:
        backend = replace(backend, seed=seed)
    return backend, {
        "seed": backend.seed,
        "calibrate": backend.spoils_measurement,
        "equal_copies": not backend.spoils_measurement,
        "decay": kind == "hamiltonian" and bool(backend.noise or backend.decays),
    }


def check_fit(backend: object, record: Record, subject: Subject | None) -> None:
    """Refuse a plan that the back end cannot run."""
    if isinstance(backend, Simulator):
        _loaded(backend, record, subject)


def execute(
    backend: object, record: Record, subject: Subject | None, advance: Callable[[], bool]
) -> None:
    """Fill rounds for as long as `advance` opens one."""
    backend = Simulator() if backend is None else backend
    if isinstance(backend, Simulator):
        loaded = _loaded(backend, record, subject)
        while advance():
            fill_round(record, loaded, backend.seed)
    else:
        device = _as_device(backend)
        while advance():
            submit(device, record, subject)
            collect(device, record, wait=True)


def preview(backend: object, record: Record, subject: Subject | None) -> Preview:
    return devices.preview(
        _as_device(backend), record, subjects.for_device(subjects.needed(subject))
    )


def submit(backend: object, record: Record, subject: Subject | None) -> list[str]:
    return devices.submit(
        _as_device(backend), record, subjects.for_device(subjects.needed(subject))
    )


def collect(backend: object, record: Record, wait: bool) -> int:
    return devices.collect(_as_device(backend), record, wait)


def recover(backend: object, record: Record, job_id: str) -> None:
    devices.recover(_as_device(backend), record, job_id)


def _loaded(simulator: Simulator, record: Record, subject: Subject | None) -> Loaded:
    setup = record.setup
    return subjects.load(
        simulator, subjects.needed(subject), setup.kind, setup.qubits, setup.method
    )


def _as_device(backend: object) -> Device:
    return backend if isinstance(backend, Device) else Device(backend)
