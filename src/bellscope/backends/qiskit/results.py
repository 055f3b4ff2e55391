"""Bring finished jobs into a run: each once, and none dropped in silence."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bellscope import progress
from bellscope.arrays import Ints
from bellscope.backends.jobs import notes
from bellscope.backends.jobs.notes import Note
from bellscope.backends.qiskit.templates import REGISTER
from bellscope.errors import InputError, located
from bellscope.runs.record import Delivery, Record
from bellscope.runs.rounds import Round
from bellscope.runs.shots import pack

Fetch = Callable[[str], Any] | None
Find = Callable[[str], list[str]]
"""Gives the ids of the provider's jobs that bear a tag, oldest first."""

TAG_KEY = "bellscope_job"
"""The key in a circuit's metadata, which samplers hand back, that names its job's note."""

_FAILED = ("ERROR", "CANCELLED")
_POLL_SECONDS = 0.2
_FREED = "Its circuits wait again, and the next submit sends them"
_STILL_OPEN = "It still counts as on its way: collect again, or `abandon` it if it is gone for good"

_log = logging.getLogger("bellscope")


class JobError(InputError):
    """A job failed, or its fate is unknown. The shots of all other finished jobs are stored."""


def by_block(round_: Round, circuits: Ints) -> Iterator[tuple[int, Ints]]:
    """The pubs of a job: a block's number, and its rows."""
    blocks = np.searchsorted(round_.starts, circuits, side="right") - 1
    firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
    for block, own in zip(blocks[firsts].tolist(), np.split(circuits, firsts[1:]), strict=True):
        yield block, own - round_.starts[block]


def free_lost(record: Record) -> list[str]:
    """Settle the jobs that ended with their process, and say so. Hold the sending lock."""
    with record.editing():
        lost = [note for note in notes.open_notes(record) if notes.is_lost(record, note)]
        for note in lost:
            notes.close(note, "failed", "its process ended before it was collected")
    return [f"{notes.name_of(note)} was lost when its process ended. {_FREED}" for note in lost]


def identify(record: Record, find: Find) -> None:
    """Look up by their tags the jobs whose ids were never noted. Hold the sending lock."""
    for note in _without_id(record):
        try:
            ids = find(note["job_tag"]) if note.get("job_tag") else []
        except Exception as error:
            _log.warning("Could not look up the tag %s: %r", note["job_tag"], error)
            continue
        if ids:
            with record.editing():
                notes.tagged(record, note["tag"]).update(id=ids[0], state="sent")
        if copies := ", ".join(ids[1:]):
            # The runtime repeats a request after a server error.
            message = f"job {ids[0]} was queued more than once. Cancel its unused copies: {copies}"
            warnings.warn(message, stacklevel=1)


def unconfirmed(record: Record) -> list[str]:
    """Describe the jobs that may or may not have been sent. Hold the sending lock."""
    return [_describe_unconfirmed(note) for note in _without_id(record)]


def _without_id(record: Record) -> list[Note]:
    waiting = notes.open_notes(record)
    return [note for note in waiting if note["id"] is None and note["tag"] not in notes.held_jobs]


def _describe_unconfirmed(note: Note) -> str:
    opening = f"{notes.name_of(note)} may have reached {note['backend']}, but its id was not noted"
    if job_tag := note.get("job_tag"):
        return (
            f"{opening}, and its tag {job_tag} was not found there. `submit` and `collect` look "
            "again. If you find the job yourself, give its id to `recover`; if the provider does "
            "not list it, call `abandon`"
        )
    return (
        f"{opening}. Look there for a job of {len(note['circuits']):,} circuits with "
        f"{note['shots']:,} shots each. If there is one, give its id to `recover`; if not, call "
        "`abandon`"
    )


def gather(record: Record, fetch: Fetch, find: Find, wait: bool) -> int:
    """Store each finished job, and count those that still wait."""
    while True:
        with notes.sending_lock(record):
            problems = free_lost(record)
            identify(record, find)
            problems += unconfirmed(record)
        waiting = notes.open_notes(record)
        with progress.task("Collecting jobs", len(waiting)) as advance:
            for note in waiting:
                try:
                    _collect_one(record, note, fetch, wait)
                except InputError as error:
                    problems.append(str(error))
                advance(1)
        record.refresh()
        with notes.sending_lock(record):
            notes.let_go(record)
        if problems:
            raise JobError("\n".join(problems))
        if not (wait and notes.open_notes(record)):
            return len(notes.open_notes(record))
        # What is left belongs to another process, which will store it or end.
        time.sleep(_POLL_SECONDS)


def take_found(record: Record, fetch: Fetch, job_id: str) -> None:
    """Store a finished job whose id was never noted, or that was abandoned."""
    with notes.sending_lock(record):
        record.refresh()
        result = _result(_fetched(fetch, job_id), job_id, wait=False)
        if result is None:
            raise JobError(f"job {job_id} has not finished. Recover it once it has")
        if isinstance(result, Exception):
            raise JobError(f"job {job_id} failed ({result}), so it has no shots. Call `abandon`")
        tag = _tag_of(result)
        if tag is None:
            known = [note for note in record.jobs if note["id"] == job_id]
            matches = known or [note for note in notes.open_notes(record) if note["id"] is None]
        else:
            matches = [note for note in record.jobs if note["tag"] == tag]
        if not matches:
            raise JobError(f"job {job_id} was not sent by this run")
        _store(record, matches[0]["tag"], job_id, result)


def _collect_one(record: Record, note: Note, fetch: Fetch, wait: bool) -> None:
    job: Any = notes.held_jobs.get(note["tag"])
    if job is None and (note["id"] is None or note["process"] is not None):
        return
    job_id = note["id"] or job.job_id()
    result = _result(_fetched(fetch, job_id) if job is None else job, job_id, wait)
    if isinstance(result, Exception):
        reason = str(result) or type(result).__name__
        with record.editing():
            if "circuits" in (note := notes.tagged(record, note["tag"])):
                notes.close(note, "failed", reason)
        raise JobError(f"job {job_id} failed or was cancelled ({reason}). {_FREED}")
    if result is not None:
        _store(record, note["tag"], job_id, result)


def _fetched(fetch: Fetch, job_id: str) -> Any:
    if fetch is None:
        raise JobError(
            f"job {job_id} was sent by another process, and this device cannot look jobs up. "
            "Give it one that can, as Device(sampler, fetch_job=service.job)"
        )
    try:
        return fetch(job_id)
    except Exception as error:
        raise _unreachable(job_id, error) from error


def _result(job: Any, job_id: str, wait: bool) -> Any:
    """A job's result; the error with which it ended; or None while it waits."""
    try:
        if not wait and _status(job) not in ("DONE", *_FAILED):
            return None
        # Asked even of a failed job: Qiskit's local jobs report ERROR just before they start.
        try:
            result = job.result()
        except Exception as error:
            if _status(job) in _FAILED:
                return error
            raise
    except Exception as error:
        raise _unreachable(job_id, error) from error
    # The runtime gives None for a result that is deleted or missing, and text for a garbled one.
    if not result or isinstance(result, str):
        raise JobError(f"job {job_id} has finished, but its result is empty. {_STILL_OPEN}")
    return result


def _status(job: Any) -> str:
    """Qiskit has an enumeration, and the runtime has strings."""
    status = job.status()
    return str(getattr(status, "name", status)).upper()


def _unreachable(job_id: str, error: Exception) -> JobError:
    return JobError(f"could not get job {job_id} ({error!r}). {_STILL_OPEN}")


def _tag_of(result: Any) -> str | None:
    metadata = result[0].metadata.get("circuit_metadata")
    return (metadata or {}).get(TAG_KEY)


def _store(record: Record, tag: str, job_id: str, result: Any) -> None:
    """Commit the shots together with the mark that they were collected."""
    with located(f"job {job_id}"), record.editing():
        note = notes.tagged(record, tag)
        if "circuits" not in note:
            return
        deliveries = _deliveries(record.rounds[note["round"] - 1], note, result)
        record.add_batch(note["round"] - 1, deliveries)
        asked = note["shots"] * len(note["circuits"])
        note["id"] = job_id
        notes.close(note, "collected")
    # Were the rest sent unasked, `execute` could pay for job after job that brings almost nothing.
    if (brought := sum(int(delivery.counts.sum()) for delivery in deliveries)) < asked:
        raise JobError(
            f"job {job_id} brought only {brought:,} of its {asked:,} shots. They are stored, and "
            "the next submit sends the rest"
        )


def _deliveries(round_: Round, note: Note, result: Any) -> list[Delivery]:
    wrong = JobError(
        "its result is not the bits of the circuits that were sent, and was not stored. Check "
        "`fetch_job`, or `abandon` the job"
    )
    pubs = list(by_block(round_, np.array(note["circuits"])))
    if len(result) != len(pubs) or _tag_of(result) not in (None, note["tag"]):
        raise wrong
    deliveries = []
    for (block, rows), pub in zip(pubs, result, strict=True):
        bits, wires = getattr(pub.data, REGISTER, None), round_.blocks[block].wires
        if bits is None or getattr(bits, "num_bits", None) != wires:
            raise wrong
        if bits.shape != rows.shape or not bits.num_shots:
            raise wrong
        packed = pack(bits.to_bool_array(order="little").reshape(-1, wires))
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        rows, repeats = rows[firsts], np.diff(firsts, append=len(rows))
        # A digest marks a separate result, which the test for drift compares with other jobs'.
        digest = int(note["tag"], 16)
        deliveries.append(Delivery(block, rows, repeats * bits.num_shots, packed, digest))
    return deliveries
