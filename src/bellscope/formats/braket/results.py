"""Take Amazon Braket's results apart: single tasks and program sets, live or saved.

Braket's own loaders are not used, as they make up missing shots and fetch files from S3.
"""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bellscope.errors import InputError, located
from bellscope.formats.braket.devices import field
from bellscope.formats.shots.outcomes import NO_SHOTS
from bellscope.formats.sources import is_a, load, shown

ID_COMMENT = "// bellscope circuit "
"""Results carry their program's text, and so the id that follows these words."""

_TASK_FIELDS = {"measurements", "measuredQubits", "taskMetadata", "failureMetadata"}
_RESULT_FIELDS = _TASK_FIELDS | {"programResults", "executableResults"}


@dataclass(frozen=True, eq=False)
class Executable:
    """The result of one run of one circuit. Column j of a shot is `measured_qubits[j]`."""

    source: str
    """The program's OpenQASM, or nothing if the result does not hold it."""
    measured_qubits: Any = None
    measurements: Any = None
    probabilities: Any = None
    shots: int | None = None
    failure: str | None = None

    @property
    def circuit_id(self) -> str | None:
        named = re.search(rf"^{ID_COMMENT}(\S+)", self.source, re.MULTILINE)
        return named[1] if named else None


def is_braket_result(data: object) -> bool:
    """Whether `data` is more than bare counts or rows."""
    if isinstance(data, list):
        return bool(data) and (isinstance(data[0], Executable) or is_a(data[0], "braket"))
    return is_a(data, "braket") or (
        isinstance(data, Mapping) and bool(data.keys() & _RESULT_FIELDS)
    )


def executables_of(result: Any, folder: Path | None = None) -> list[Executable]:
    """All that a result holds. `folder` has the files that a program set from S3 refers to."""
    if isinstance(result, Executable):
        return [result]
    if isinstance(result, list):
        return [executable for part in result for executable in executables_of(part)]
    if is_a(result, "braket", "ProgramSetQuantumTaskResult"):
        return executables_of(list(result.entries))
    if is_a(result, "braket", "CompositeEntry"):
        shots = result.shots_per_executable
        return [_of_entry(entry, result.program.source, shots) for entry in result.entries]
    if is_a(result, "braket", "MeasuredEntry"):
        return [_of_entry(result, result.program, None)]
    if is_a(result, "braket", "GateModelQuantumTaskResult"):
        rows = result.measurements if result.measurements_copied_from_device else None
        source, shots = _action_source(result.additional_metadata), result.task_metadata.shots
        shares = result.measurement_probabilities
        return [Executable(source, result.measured_qubits, rows, shares, shots)]
    if field(result, "programResults") is not None:
        return _of_program_set(result, folder)
    if field(result, "executableResults") is not None:
        return _of_program(result, folder, None)
    if is_a(result, "braket", "QuantumTask", "QuantumTaskBatch"):
        raise InputError("this is a task, not its result. Give task.result() or batch.results()")
    source = _action_source(field(result, "additionalMetadata"))
    return [_of_schema(result, source, field(field(result, "taskMetadata"), "shots"))]


def without_failures(executables: list[Executable]) -> list[Executable]:
    finished = [executable for executable in executables if executable.failure is None]
    reasons = [executable.failure for executable in executables if executable.failure is not None]
    if not finished:
        raise InputError(
            f"Braket reports a failure: {shown(reasons[0])}. Run it again" if reasons else NO_SHOTS
        )
    if reasons:
        warnings.warn(
            f"{len(reasons)} of {len(executables)} circuits failed on Braket, the first with "
            f"{shown(reasons[0])}. The others' shots are kept, and `bellscope pending` lists "
            "what is missing",
            stacklevel=2,
        )
    return finished


def _action_source(metadata: Any) -> str:
    return field(field(metadata, "action"), "source") or ""


def _of_entry(entry: Any, source: str, shots: int | None) -> Executable:
    if not is_a(entry, "braket", "MeasuredEntry"):
        return _of_schema(entry, source, shots)
    rows = entry.measurements if entry.measurements_from_device else None
    return Executable(source, entry.measured_qubits, rows, entry.probabilities, shots)


def _of_schema(result: Any, source: str, shots: int | None) -> Executable:
    if failure := field(result, "failureMetadata"):
        return Executable(source, failure=str(field(failure, "failureReason")))
    rows, shares = field(result, "measurements"), field(result, "measurementProbabilities")
    return Executable(source, field(result, "measuredQubits"), rows, shares, shots)


def _of_program_set(result: Any, folder: Path | None) -> list[Executable]:
    metadata, _ = _followed(field(result, "taskMetadata"), folder)
    count = sum(len(field(each, "executables")) for each in field(metadata, "programMetadata"))
    shots = field(metadata, "requestedShots") // max(count, 1)
    programs = [_followed(program, folder) for program in field(result, "programResults")]
    return [part for program, home in programs for part in _of_program(program, home, shots)]


def _of_program(result: Any, folder: Path | None, shots: int | None) -> list[Executable]:
    program, _ = _followed(field(result, "source"), folder)
    parts = [_followed(part, folder)[0] for part in field(result, "executableResults")]
    return [_of_schema(part, field(program, "source"), shots) for part in parts]


def _followed(part: Any, folder: Path | None) -> tuple[Any, Path | None]:
    """A part that is inline or in a file of its own, and the folder that its paths start from."""
    if not isinstance(part, str):
        return part, folder
    if folder is None:
        raise InputError(
            f"the result only points to {shown(part)}. Download the task's whole folder from S3, "
            "and give `bellscope add` its results.json; or give a file from its folder executables"
        )
    path = folder / part
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{shown(part)} lies outside the task's folder. Download it again")
    with located(part):
        return load(path), path.parent
