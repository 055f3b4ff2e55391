"""Runs made of shots that were taken elsewhere."""

from collections.abc import Sequence

import numpy as np

from bellscope.errors import InputError
from bellscope.paulis.lists import Z
from bellscope.runs.intake import Arrival, take_in
from bellscope.runs.plan import Block, Round
from bellscope.runs.question import Kind, Question, copy_width
from bellscope.runs.record import Delivery, Record
from bellscope.runs.shots import BasisShots, Shots, pack, unpack
from bellscope.runs.store import Store

LAYOUTS = ("blocks", "pairs")
_SHOTS_AT_ONCE = 1 << 18


def from_bell(batches: Sequence[Shots], kind: Kind, layout: str) -> Record:
    """Two-copy shots. Each batch stays apart, so that drift between them can be seen."""
    if layout not in LAYOUTS:
        raise InputError(f"unknown layout {layout!r}; choose from {', '.join(LAYOUTS)}")
    widths = {batch.width for batch in batches}
    if len(widths) != 1:
        raise InputError(f"the files have shots of different widths: {sorted(widths)}")
    question = _question(kind, widths.pop(), copies=2)
    bases = np.full((1, question.width), Z, np.uint8)
    # One shot is "planned", so that the run never waits for more.
    block = Block(bases, np.array([1]), copies=2, choi=question.choi)
    record = _record(question, block, "two-copy")
    ordered = batches if layout == "blocks" else [_pairs_to_blocks(batch) for batch in batches]
    circuit = record.circuit_id(0, 0)
    receipt = take_in(record, [Arrival(str(j + 1), circuit, s) for j, s in enumerate(ordered)])
    if receipt.skipped:
        raise InputError(f"file {receipt.skipped[0]} repeats the shots of an earlier one")
    return record


def from_bases(data: BasisShots, kind: Kind) -> Record:
    """One-copy shots in local bases."""
    question = _question(kind, data.shots.width, copies=1)
    kept = np.flatnonzero(data.counts)
    counts = data.counts[kept].astype(np.int64)
    block = Block(np.ascontiguousarray(data.bases[kept]), counts, choi=question.choi)
    record = _record(question, block, "shadows" if np.median(counts) == 1 else "direct")
    record.add_batch(0, [Delivery(0, np.arange(len(counts)), counts, data.shots.packed)])
    return record


def _question(kind: Kind, bits: int, copies: int) -> Question:
    if kind == "hamiltonian":
        raise InputError("a Hamiltonian's shots need their times, so they come through `plan`")
    per_qubit = copies * copy_width(kind, 1)
    if bits % per_qubit:
        raise InputError(
            f"the shots have {bits} bits, but each qubit of the {kind} gives {per_qubit}. "
            "Leave out any bit that is not part of the measurement"
        )
    return Question(kind, bits // per_qubit)


def _record(question: Question, block: Block, method: str) -> Record:
    record = Record.new(question, Store())
    record.add_round(Round((block,), method, "imported", share=1.0))
    return record


def _pairs_to_blocks(shots: Shots) -> Shots:
    order = np.r_[0 : shots.width : 2, 1 : shots.width : 2]
    parts = np.split(shots.packed, range(_SHOTS_AT_ONCE, len(shots), _SHOTS_AT_ONCE))
    return Shots(np.vstack([pack(unpack(p, shots.width)[:, order]) for p in parts]), shots.width)
