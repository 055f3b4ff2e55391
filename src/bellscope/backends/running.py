"""Run a record's circuits on whatever a user gives as a back end."""

from typing import Any

from bellscope.backends.protocol import Backend, Runner
from bellscope.backends.qiskit.device import Device
from bellscope.backends.simulators.simulator import Simulator
from bellscope.backends.subjects import Subject
from bellscope.errors import InputError
from bellscope.runs.record import Record
from bellscope.runs.setup import Kind


def as_backend(given: object) -> Backend:
    """A back end as it is, and a Qiskit sampler as a `Device`."""
    if isinstance(given, type) or not (isinstance(given, Backend) or hasattr(given, "run")):
        raise InputError(
            "a back end is a Simulator, a Device, a Qiskit SamplerV2 or an instance of your own "
            f"subclass of bellscope.Lab; got {given!r}"
        )
    return given if isinstance(given, Backend) else Device(given)


def plan_defaults(backend: object, kind: Kind, seed: int | None) -> tuple[Backend, dict[str, Any]]:
    """The back end for `learn`, and the keywords that it suggests where the user gives none."""
    return as_backend(Simulator() if backend is None else backend).plan_defaults(kind, seed)


def runner_for(backend: object, record: Record, subject: Subject | None = None) -> Runner:
    return as_backend(backend).runner_for(record, subject)
