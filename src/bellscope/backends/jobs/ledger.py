"""Send jobs and store their shots, so that no crash hides a paid job or counts one twice."""

import logging
import time
import uuid
import warnings
from abc import abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from bellscope import progress
from bellscope.arrays import Ints
from bellscope.backends.jobs import notes
from bellscope.backends.jobs.notes import Note, SentJob
from bellscope.backends.jobs.packing import Load
from bellscope.backends.protocol import Preview, Runner
from bellscope.errors import InputError, located
from bellscope.runs.record import Delivery, Record

STILL_OPEN = "It still counts as on its way: collect again, or `abandon` it if it is gone for good"
_FREED = "Its circuits wait again, and are sent when the run goes on"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10.0
"""Seconds between looks at waiting jobs. Chosen by hand: prompt at first, then sparing a server."""

_log = logging.getLogger("bellscope")


class JobError(InputError):
    """A job failed, or its fate is unknown. The shots of all other finished jobs are stored.

    Its one argument is the message. A `Lab` raises it for a job that was refused or has failed.

    >>> import bellscope as bs
    >>> isinstance(bs.JobError("the laser lost its lock"), bs.InputError)
    True
    """


class Ledger(Runner):
    """The runner of a back end that takes jobs. A subclass says how they travel."""

    @abstractmethod
    def pack(self, wanted: Ints) -> tuple[list[Load], Preview]:
        """Share the `wanted` shots of each circuit among jobs."""

    @abstractmethod
    def send(self, load: Load, tag: str) -> str:
        """Send one of the jobs last packed, by way of `dispatch`, and return its id."""

    @abstractmethod
    def fetch(self, job_id: str, handle: Any, wait: bool) -> Any:
        """A job's result; the exception with which it ended; or None while it waits.

        `handle` is None for a job of another process. To block if told to `wait` is optional.
        """

    @abstractmethod
    def read(self, result: Any, note: Note) -> list[Delivery]:
        """The shots in a result, which is refused unless it is of the note's circuits."""

    @abstractmethod
    def may_belong(self, result: Any, note: Note) -> bool:
        """Whether a result that the user found can be that of a note with no id or another."""

    @abstractmethod
    def refusal(self, error: Exception) -> str | None:
        """Why a job was not taken, if the error from sending it proves that it was not."""

    def find(self, job_tag: str) -> list[str]:
        """The ids of the provider's jobs that bear a tag, oldest first."""
        return []

    def preview(self) -> Preview:
        self.record.refresh()
        wanted = notes.unsent(self.record)
        return self.pack(wanted)[1] if wanted.any() else Preview(self.name)

    def submit(self) -> list[str]:
        with notes.sending_lock(self.record):
            for message in self._free_lost():
                warnings.warn(message, stacklevel=3)
            if unconfirmed := self._confirm():
                raise JobError("\n".join(unconfirmed))
            if not (wanted := notes.unsent(self.record)).any():
                return []
            loads, preview = self.pack(wanted)
            _log.info("Sending %r", preview)
            try:
                # Fifteen hexadecimal digits fit the 64 bits of a stored digest.
                return [self.send(load, uuid.uuid4().hex[:15]) for load in loads]
            finally:
                notes.let_go(self.record)

    def collect(self, wait: bool) -> int:
        """A job that failed frees its circuits, and raises once the others are stored."""
        record, pause = self.record, _FIRST_PAUSE
        while True:
            with notes.sending_lock(record):
                problems = self._free_lost() + self._confirm()
            waiting = notes.open_notes(record)
            with progress.task("Collecting jobs", len(waiting)) as advance:
                for note in waiting:
                    try:
                        self._collect_one(note, wait)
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
            time.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)

    def recover(self, job_id: str) -> None:
        with notes.sending_lock(self.record):
            self.record.refresh()
            result = self._fetch(job_id, None, wait=False)
            if result is None:
                raise JobError(f"job {job_id} has not finished. Recover it once it has")
            if isinstance(result, Exception):
                raise JobError(f"job {job_id} failed ({result}), so it has no shots. `abandon` it")
            matches = [note for note in self.record.jobs if note["id"] == job_id]
            matches = matches or [n for n in self.record.jobs if self.may_belong(result, n)]
            if not matches:
                raise JobError(f"job {job_id} was not sent by this run")
            self.store(matches[-1]["tag"], job_id, partial(self.read, result))

    def note_intent(self, load: Load, tag: str, is_local: bool, **fields: Any) -> None:
        """Write the note of a job that is about to be sent. A local one ends with this process."""
        note = {
            "tag": tag,
            "job_tag": None,
            "id": None,
            "state": "sending",
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "process": notes.show_life(self.record) if is_local else None,
            "backend": self.name,
            "layout": None,
            "couplers": None,
            "round": len(self.record.rounds),
            "shots": np.asarray(load.shots).tolist(),
            "circuits": load.circuits.tolist(),
        }
        with self.record.editing():
            self.record.jobs.append(note | fields)

    def dispatch(
        self, load: Load, tag: str, send: Callable[[], SentJob], is_local: bool, **fields: Any
    ) -> str:
        """Note the intent, `send` the job, then note its id: a crash never hides a paid job."""
        self.note_intent(load, tag, is_local, **fields)
        try:
            job = notes.held_jobs[tag] = send()
        except Exception as error:
            return self._id_despite(error, tag, is_local)
        try:
            with self.record.editing():
                process = notes.show_life(self.record) if job.is_local else None
                notes.tagged(self.record, tag).update(id=job.id, state="sent", process=process)
        except InputError as error:
            raise JobError(f"job {job.id} was sent; keep its id for `recover`. {error}") from error
        return job.id

    def store(self, tag: str, job_id: str, read: Callable[[Note], list[Delivery]]) -> None:
        """Commit a job's shots together with the mark that they were collected."""
        record = self.record
        with located(f"job {job_id}"), record.editing():
            note = notes.tagged(record, tag)
            if "circuits" not in note:
                return
            index, circuits = note["round"] - 1, np.array(note["circuits"])
            asked = np.broadcast_to(note["shots"], len(circuits))
            before = record.taken(index).copy()
            if deliveries := read(note):
                record.add_batch(index, deliveries)
            brought = record.taken(index) - before
            # A job that lives elsewhere may yet bring the circuits that its result lacks.
            absent = (brought[circuits] == 0) & (note["process"] is None)
            note["id"] = job_id
            if absent.any():
                note["stored"] = note.get("stored", []) + circuits[~absent].tolist()
                note |= {"circuits": circuits[absent].tolist(), "shots": asked[absent].tolist()}
                note["state"] = note["state"].replace("sending", "sent")
            else:
                notes.close(note, "collected" if deliveries else "failed")
        if absent.any():
            raise JobError(
                f"job {job_id} has no result for {absent.sum():,} of its circuits, such as "
                f"{record.circuit_id(index, circuits[absent][0])}. The others are stored. "
                + STILL_OPEN
            )
        # Were the rest sent unasked, a run could pay for job after job that brings almost nothing.
        useful = np.minimum(brought, np.bincount(circuits, asked, len(brought))).sum()
        if useful < asked.sum():
            raise JobError(
                f"job {job_id} brought only {useful:,.0f} of its {asked.sum():,} shots. They are "
                "stored, and the rest are sent when the run goes on"
            )

    def _id_despite(self, error: Exception, tag: str, is_local: bool) -> str:
        """The id of a job that arrived although sending it raised. Otherwise a `JobError`."""
        # Even a refusal may answer a client's second try, after the first one got through.
        unconfirmed = self._confirm()
        if job_id := notes.tagged(self.record, tag)["id"]:
            return str(job_id)
        if (reason := self.refusal(error)) is None and not is_local:
            raise JobError(f"sending broke off ({error!r}), so {unconfirmed[0]}") from error
        reason = reason or str(error)
        with self.record.editing():
            notes.close(notes.tagged(self.record, tag), "failed", reason)
        raise JobError(f"{self.name} refused a job, which cost nothing: {reason}") from error

    def _free_lost(self) -> list[str]:
        """Settle the jobs that ended with their process, and say so. Hold the sending lock."""
        record = self.record
        with record.editing():
            lost = [note for note in notes.open_notes(record) if notes.is_lost(record, note)]
            for note in lost:
                notes.close(note, "failed", "its process ended before it was collected")
        return [f"{notes.name_of(note)} was lost when its process ended. {_FREED}" for note in lost]

    def _confirm(self) -> list[str]:
        """Look up the jobs with no id by tag, and describe the rest. Hold the sending lock."""
        for note in notes.without_id(self.record):
            try:
                ids = self.find(note["job_tag"]) if note.get("job_tag") else []
            except Exception as error:
                _log.warning("Could not look up the tag %s: %r", note["job_tag"], error)
                continue
            if ids:
                with self.record.editing():
                    notes.tagged(self.record, note["tag"]).update(id=ids[0], state="sent")
            # A client may repeat a request after a server error.
            if copies := ", ".join(ids[1:]):
                advice = f"Cancel its unused copies: {copies}"
                warnings.warn(f"job {ids[0]} was queued more than once. {advice}", stacklevel=1)
        return [_describe_unconfirmed(note) for note in notes.without_id(self.record)]

    def _collect_one(self, note: Note, wait: bool) -> None:
        held = notes.held_jobs.get(note["tag"])
        if held is None and (note["id"] is None or note["process"] is not None):
            return
        job_id = note["id"] if held is None else held.id
        result = self._fetch(job_id, None if held is None else held.handle, wait)
        if isinstance(result, Exception):
            reason = str(result) or type(result).__name__
            with self.record.editing():
                if "circuits" in (note := notes.tagged(self.record, note["tag"])):
                    notes.close(note, "failed", reason)
            raise JobError(f"job {job_id} failed or was cancelled ({reason}). {_FREED}")
        if result is not None:
            self.store(note["tag"], job_id, partial(self.read, result))

    def _fetch(self, job_id: str, handle: Any, wait: bool) -> Any:
        try:
            return self.fetch(job_id, handle, wait)
        except JobError:
            raise
        except Exception as error:
            raise JobError(f"could not get job {job_id} ({error!r}). {STILL_OPEN}") from error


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


def _describe_unconfirmed(note: Note) -> str:
    opening = f"{notes.name_of(note)} may have reached {note['backend']}, but its id was not noted"
    if job_tag := note.get("job_tag"):
        search = f", and its tag {job_tag} was not found there. Try again, or look there yourself"
    else:
        shots = np.broadcast_to(note["shots"], len(note["circuits"]))
        search = f". Look there for a job of {len(shots):,} circuits and {shots.sum():,} shots"
    return f"{opening}{search}. If you find the job, `recover` it by its id; if not, `abandon` it"
