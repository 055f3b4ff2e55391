"""The notes that a run keeps of its jobs, and the jobs that this process holds.

A note is written before its job is sent, and passes from `sending` through `sent` to `collected`,
`failed` or `abandoned`. docs/run-format.md lists its fields.
"""

import os
import uuid
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from bellscope.arrays import Ints
from bellscope.errors import InputError
from bellscope.runs.record import Record

Note = dict[str, Any]


class SentJob(NamedTuple):
    id: str
    handle: Any = None
    """The provider's own object for the job, if it has one."""
    is_local: bool = False
    """Whether the job ends with this process."""


held_jobs: dict[str, SentJob] = {}
"""The jobs that this process has sent and not yet settled, by tag."""

_OPEN = ("sending", "sent")
_TOKEN = uuid.uuid4().hex[:8]
_signs_of_life: dict[Path, Any] = {}


def open_notes(record: Record) -> list[Note]:
    return [note for note in record.jobs if note["state"] in _OPEN]


def without_id(record: Record) -> list[Note]:
    """The jobs that may or may not have been sent."""
    return [n for n in open_notes(record) if n["id"] is None and n["tag"] not in held_jobs]


def tagged(record: Record, tag: str) -> Note:
    """Each edit reloads the notes, so one is looked up again inside it."""
    return next(note for note in record.jobs if note["tag"] == tag)


def name_of(note: Note) -> str:
    return f"job {note['id']}" if note["id"] else f"the job sent at {note['time']}"


def unsent(record: Record) -> Ints:
    """The shots that each circuit of the last round lacks, and that no job will bring."""
    wanted = record.missing()
    for note in open_notes(record):
        if note["round"] == len(record.rounds) and not is_lost(record, note):
            np.subtract.at(wanted, note["circuits"], note["shots"])
    return np.maximum(wanted, 0)


def first_job(record: Record, backend: str, layout: tuple[int, ...] | None = None) -> Note | None:
    """The first job that brought shots or still may. Another back end or layout is refused."""
    for note in record.jobs:
        is_open = note["state"] in _OPEN and not is_lost(record, note)
        if is_open or note["state"] == "collected" or "stored" in note:
            if note["backend"] == backend and (layout is None or list(layout) == note["layout"]):
                return note
            qubits = f"qubits {note['layout']} of " if note["layout"] else ""
            raise InputError(
                f"this run is on {qubits}{note['backend']}, and shots from elsewhere would spoil "
                "it. Go on there, or plan a new run"
            )
    return None


def close(note: Note, state: str, reason: str | None = None) -> None:
    """Settle a note, inside an edit."""
    note |= {"state": state} | ({"reason": reason} if reason else {})
    if state != "abandoned":
        # The manifest is rewritten at each edit, and only an abandoned job may yet bring shots.
        del note["circuits"]


def sending_lock(record: Record) -> AbstractContextManager[Any]:
    """Held while sending. Whoever holds it knows that a `sending` note was left by a crash."""
    path = record.path
    return nullcontext() if path is None else FileLock(path / ".sending")


def show_life(record: Record) -> str:
    """Take a lock that ends with this process, and return the name by which others test it."""
    path = _life_path(record, _own_name())
    if path is not None and path not in _signs_of_life:
        _signs_of_life[path] = FileLock(path, thread_local=False)
        _signs_of_life[path].acquire()
    return _own_name()


def holds_local_jobs() -> bool:
    """Whether a run in a folder waits for a job that would end with this process."""
    return bool(_signs_of_life)


def let_go(record: Record) -> None:
    """Forget the jobs of settled notes, and release this process's lock once none needs it."""
    waiting = open_notes(record)
    for tag in {note["tag"] for note in record.jobs} - {note["tag"] for note in waiting}:
        held_jobs.pop(tag, None)
    path = _life_path(record, _own_name())
    if path in _signs_of_life and all(note["process"] != _own_name() for note in waiting):
        _signs_of_life.pop(path).release()
        path.unlink(missing_ok=True)


def is_lost(record: Record, note: Note) -> bool:
    """Whether the job lived only in a process that has ended."""
    if note["process"] is None or note["tag"] in held_jobs:
        return False
    path = _life_path(record, note["process"])
    if path is None or note["process"] == _own_name():
        return True
    try:
        FileLock(path).acquire(blocking=False).lock.release()
    except Timeout:
        return False
    path.unlink(missing_ok=True)
    return True


def _own_name() -> str:
    return f"{os.getpid()}-{_TOKEN}"


def _life_path(record: Record, process: str) -> Path | None:
    folder = record.path
    return None if folder is None else folder.resolve() / f".process-{process}"
