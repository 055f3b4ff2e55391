"""Read a sampler's jobs and their results."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bellscope.arrays import Ints
from bellscope.backends.jobs.ledger import STILL_OPEN, JobError
from bellscope.backends.jobs.notes import Note
from bellscope.backends.qiskit.templates import REGISTER
from bellscope.runs.record import Delivery
from bellscope.runs.rounds import Round
from bellscope.runs.shots import pack

TAG_KEY = "bellscope_job"
"""The key in a circuit's metadata, which samplers hand back, that names its job's note."""

_FAILED = ("ERROR", "CANCELLED")


def by_block(round_: Round, circuits: Ints) -> Iterator[tuple[int, Ints]]:
    """The pubs of a job: a block's number, and its rows."""
    blocks = np.searchsorted(round_.starts, circuits, side="right") - 1
    firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
    for block, part in zip(blocks[firsts].tolist(), np.split(circuits, firsts[1:]), strict=True):
        yield block, part - round_.starts[block]


def result_of(job: Any, job_id: str, wait: bool) -> Any:
    """A job's result; the error with which it ended; or None while it waits."""
    if not wait and _status(job) not in ("DONE", *_FAILED):
        return None
    # Asked even of a failed job: Qiskit's local jobs report ERROR just before they start.
    try:
        result = job.result()
    except Exception as error:
        if _status(job) in _FAILED:
            return error
        raise
    # The runtime gives None for a result that is deleted or missing, and text for a garbled one.
    if not result or isinstance(result, str):
        raise JobError(f"job {job_id} has finished, but its result is empty. {STILL_OPEN}")
    return result


def _status(job: Any) -> str:
    """Qiskit has an enumeration, and the runtime has strings."""
    status = job.status()
    return str(getattr(status, "name", status)).upper()


def tag_of(result: Any) -> str | None:
    metadata = result[0].metadata.get("circuit_metadata")
    return (metadata or {}).get(TAG_KEY)


def deliveries_of(round_: Round, note: Note, result: Any) -> list[Delivery]:
    wrong = JobError(
        "its result is not the bits of the circuits that were sent, and was not stored. Check "
        "`fetch_job`, or `abandon` the job"
    )
    pubs = list(by_block(round_, np.array(note["circuits"])))
    if len(result) != len(pubs) or tag_of(result) not in (None, note["tag"]):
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
