"""The rules of IBM's service: its refusals, its tags on jobs, and the size of a job."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from bellscope.backends.qiskit.samplers import look_up
from bellscope.errors import InputError
from bellscope.formats.sources import is_a

_RUNTIME = "qiskit_ibm_runtime"
_HTTP_TIMEOUTS = (408, 499)

_MOST_TAGS = 8
"""IBM's limit on the tags of a job."""
_tagging = threading.Lock()

# The figures of the "Job limits" guide of IBM Quantum.
_MOST_INSTRUCTIONS = 26_800_000
_INITIALISATION = 50
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "measure": 10, "reset": 17}
_ONE_QUBIT_GATE, _TWO_QUBIT_GATE = 2, 5
_DECOUPLING = 25
"""The longest sequence, XY4, is four `x` and six `rz` among at most eleven delays."""


def refusal(error: Exception) -> str | None:
    """Why the runtime did not take a job, if its error shows that it did not."""
    if is_a(error, _RUNTIME, "IBMNotAuthorizedError"):
        return str(error)
    is_wrapped = is_a(error, _RUNTIME, "IBMRuntimeError")
    if is_wrapped and "session is closed" in str(error):
        return "its Batch or Session is closed. Make the Device from a sampler in an open one"
    # The runtime raises its own error `from None`, which hides the HTTP error but keeps it.
    http: Any = error.__context__ if is_wrapped else error
    status = http.status_code if is_a(http, _RUNTIME, "RequestsApiError") else 0
    return str(error) if 400 <= status < 500 and status not in _HTTP_TIMEOUTS else None


@contextmanager
def tagging(sampler: Any, tag: str) -> Iterator[str | None]:
    """Add a tag to the sampler's for a while. Gives it as IBM lists it, or None if none fits."""
    environment = look_up(sampler, "options.environment")
    if not hasattr(environment, "job_tags"):
        yield None
        return
    # Threads may share a sampler, and a job must not go out under another's tag.
    with _tagging:
        users_tags = environment.job_tags
        job_tag = f"bellscope-{tag}" if len(users_tags or ()) < _MOST_TAGS else None
        if job_tag:
            environment.job_tags = [*(users_tags or ()), job_tag]
        try:
            yield job_tag
        finally:
            environment.job_tags = users_tags


def tagged_jobs(backend: Any, job_tag: str) -> list[str]:
    """The ids of the jobs that bear a tag, oldest first."""
    list_jobs = look_up(backend, "service.jobs")
    if list_jobs is None:
        return []
    # Unless told, a service with several instances searches the one that it used last.
    instance = look_up(backend, "_instance")
    jobs = list_jobs(job_tags=[job_tag], **({"instance": instance} if instance else {}))
    return [str(job.job_id()) for job in reversed(jobs)]


def circuit_limit(sampler: Any, backend: Any, circuits: Iterable[Any]) -> int | None:
    """How many of `circuits`, in any mix, fit the instruction memory. Shots take none of it."""
    if not (is_a(sampler, _RUNTIME) or is_a(backend, _RUNTIME)):
        return None
    decoupled = look_up(sampler, "options.dynamical_decoupling.enable") is True
    most = max(_instructions_per_qubit(circuit, decoupled) for circuit in circuits)
    if most > _MOST_INSTRUCTIONS:
        raise InputError(
            f"one circuit takes {most:,} low-level instructions on a qubit, and IBM allows "
            f"{_MOST_INSTRUCTIONS:,} in a job. Use a shorter subject"
        )
    return _MOST_INSTRUCTIONS // most


def _instructions_per_qubit(circuit: Any, decoupled: bool) -> int:
    """The control system's instructions on the busiest qubit."""
    counts = Counter[Any]()
    # A qubit can idle only where it waits for another, or for the end of the circuit.
    idle = _DECOUPLING if decoupled else 0
    for step in circuit.data:
        is_joint = len(step.qubits) > 1
        cost = _INSTRUCTIONS.get(step.name, _TWO_QUBIT_GATE if is_joint else _ONE_QUBIT_GATE)
        for qubit in step.qubits:
            counts[qubit] += cost + idle * is_joint
    return _INITIALISATION + max(counts.values()) + idle
