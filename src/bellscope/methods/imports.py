"""Runs made of shots that were taken elsewhere."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Array, Bytes, Floats
from bellscope.errors import InputError
from bellscope.methods.direct import Direct
from bellscope.methods.families import PauliMethod
from bellscope.methods.prepare_measure import PrepareMeasure
from bellscope.methods.repeats.method import Repeats
from bellscope.methods.shadows import Shadows
from bellscope.methods.two_copy import TwoCopy
from bellscope.paulis.lists import X, Z
from bellscope.runs.blocks import Block, Source
from bellscope.runs.intake import Arrival, take_in
from bellscope.runs.record import Delivery, Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import KINDS, Kind, Setup, check_size, copy_width
from bellscope.runs.shots import BasisShots, Readouts, Shots, pack, unpack
from bellscope.runs.store import Store

NOTHING = "nothing"
"""What such a run asks."""
LAYOUTS = ("blocks", "pairs")
MAX_TIMES = 2000
"""Chosen by hand, for a fit of minutes."""
_SHOTS_AT_ONCE = 1 << 18
"""Bounds the memory that unpacked bits take."""
_ALONG_A_PAULI = 1 - 1e-12


def from_bell(
    batches: Sequence[Shots], kind: Kind, layout: str, calibration: Readouts | None = None
) -> Store:
    """Two-copy shots. Each batch stays apart, so that drift between them can be seen."""
    if layout not in LAYOUTS:
        raise InputError(f"unknown --layout {layout!r}; choose from {', '.join(LAYOUTS)}")
    widths = {batch.width for batch in batches}
    if len(widths) != 1:
        raise InputError(f"the files have shots of different widths: {sorted(widths)}")
    setup = _setup(kind, widths.pop(), 2, calibration)
    bases = np.full((1, setup.width), Z, np.uint8)
    # One shot is "planned", so that the run never waits for more.
    block = Block(bases, np.array([1]), copies=2, choi=setup.choi)
    ordered = batches if layout == "blocks" else [_pairs_to_blocks(batch) for batch in batches]
    if calibration is not None and layout == "pairs":
        prepared = _pairs_to_blocks(Shots.from_bits(calibration.prepared)).bits()
        shots = _pairs_to_blocks(calibration.shots)
        calibration = replace(calibration, prepared=prepared, shots=shots)
    record = _record(store := Store(), setup, block, calibration)
    circuit = record.circuit_id(0, 0)
    receipt = take_in(record, [Arrival(str(j + 1), circuit, s) for j, s in enumerate(ordered)])
    if receipt.skipped:
        raise InputError(f"file {receipt.skipped[0]} repeats the shots of an earlier one")
    return store


def from_bases(data: BasisShots, kind: Kind, calibration: Readouts | None = None) -> Store:
    """One-copy shots in local bases. With inputs they are of a channel, and else of `kind`."""
    if data.depths is not None:
        return _from_repeats(data, data.depths, calibration)
    if data.times is not None:
        return _from_quenches(data, data.times, calibration)
    if data.inputs is not None and calibration is not None:
        raise InputError("a calibration is not applied to records with inputs. Leave it out")
    if data.rotated and KINDS[kind].choi:
        raise InputError("a channel must be read in Pauli bases: give X, Y or Z for each qubit")
    block, shots = _block(data), data.shots
    setup = _setup("channel" if block.choi else kind, block.width, 1, calibration)
    if calibration is not None:
        order, shots = _in_order(block.bases, block.shots, shots)
        block = block.take(order)
    block = replace(block.take(block.shots > 0), choi=setup.choi)
    record = _record(store := Store(), setup, block, calibration)
    record.add_batch(0, [Delivery(0, np.arange(len(block)), block.shots, shots.packed)])
    return store


def _from_repeats(data: BasisShots, depths: Array, calibration: Readouts | None) -> Store:
    """Each record stays a circuit of its own, so that the spread between twirls can be seen."""
    if calibration is not None:
        raise InputError("records with a depth need no calibration: it drops out. Leave it out")
    setup = Setup(kind="channel", qubits=check_size("channel", data.shots.width))
    blocks, deliveries = [], []
    for number, depth in enumerate(np.unique(depths[data.counts > 0]).tolist()):
        chosen = (depths == depth) & (data.counts > 0)
        counts, packed = data.counts[chosen], data.shots.packed[np.repeat(chosen, data.counts)]
        blocks.append(
            Block(data.bases[chosen], counts.astype(np.int64), source="repeat", depth=depth)
        )
        deliveries.append(Delivery(number, np.arange(len(counts)), counts, packed))
    Record.begin(store := Store(), setup, {"asks": NOTHING})
    record = Record(store)
    record.add_round(Round(tuple(blocks), Repeats.name, "imported", share=1.0))
    record.add_batch(0, deliveries)
    return store


def _from_quenches(data: BasisShots, times: Floats, calibration: Readouts | None) -> Store:
    """The readout is part of the fit, so a calibration is only some more records of time 0."""
    qubits, whole, packed = (
        check_size("hamiltonian", data.shots.width),
        _block(data),
        data.shots.packed,
    )
    if calibration is not None:
        in_z = np.full((len(calibration.counts), 2 * qubits), Z, np.uint8)
        assert whole.inputs is not None
        bases, signs = np.r_[whole.bases, in_z], np.r_[whole.inputs, calibration.prepared]
        whole = Block(bases, np.r_[whole.shots, calibration.counts], choi=True, inputs=signs)
        times = np.pad(times, (0, len(in_z)))
        packed = np.vstack([packed, calibration.shots.packed])
    distinct = np.unique(times[whole.shots > 0])
    if not distinct.any():
        raise InputError("all these records have time 0, which shows nothing of a Hamiltonian")
    if len(distinct) > MAX_TIMES:
        raise InputError(
            f"{len(distinct):,} different times are more than the limit of {MAX_TIMES:,}. Is "
            "the time when a record was taken? It must be how long the Hamiltonian acted"
        )
    # Coefficients that differ by π over the times' spacing give the same counts.
    norm = float(np.pi / 2 / np.median(np.diff(distinct[distinct > 0], prepend=0)))
    setup = Setup(kind="hamiltonian", qubits=qubits, calibrate=True, decay=True)
    blocks, deliveries, edges = [], [], np.r_[0, np.cumsum(whole.shots)]
    for number, time in enumerate(distinct.tolist()):
        rows = np.flatnonzero((times == time) & (whole.shots > 0))
        source: Source = "subject" if time else "identity"
        blocks.append(replace(whole.take(rows), source=source, time=time or None))
        own = np.vstack([packed[edges[row] : edges[row + 1]] for row in rows])
        deliveries.append(Delivery(number, np.arange(len(rows)), whole.shots[rows], own))
    Record.begin(store := Store(), setup, {"asks": "hamiltonian", "norm_bound": norm})
    record = Record(store)
    record.add_round(Round(tuple(blocks), PrepareMeasure.name, "imported", share=1.0))
    record.add_batch(0, deliveries)
    return store


def _block(data: BasisShots) -> Block:
    counts = data.counts.astype(np.int64)
    if data.inputs is not None:
        paulis, signs = data.inputs
        return Block(np.hstack([paulis, data.bases]), counts, choi=True, inputs=signs)
    if not data.rotated:
        return Block(np.ascontiguousarray(data.bases), counts)
    if data.axes is not None and (np.abs(data.axes).max(axis=2) > _ALONG_A_PAULI).all():
        # Random Cliffords are Pauli bases, some with their outcomes exchanged.
        bases = (np.abs(data.axes).argmax(axis=2) + X).astype(np.uint8)
        return Block(bases, counts, flips=(data.axes.sum(axis=2) < 0).astype(np.uint8))
    return Block(data.bases, counts, source="rotated", axes=data.axes)


def _round(block: Block) -> Round:
    """The shots are filed under the method that would have taken them."""
    method: PauliMethod = Direct()
    if block.copies == 2:
        method = TwoCopy()
    elif block.inputs is not None:
        method = PrepareMeasure()
    elif block.source == "rotated" or np.median(block.shots) == 1:
        method = Shadows()
    return Round((block,), method.name, "imported", share=1.0, random_bases=method.random_bases)


def _setup(kind: Kind, bits: int, copies: int, calibration: Readouts | None) -> Setup:
    if KINDS[kind].timed:
        raise InputError(
            "a Hamiltonian's shots need their times: import records with an input and a time, or "
            "use `bellscope plan`"
        )
    per_qubit = copies * copy_width(kind, 1)
    if bits % per_qubit:
        raise InputError(
            f"the shots have {bits} bits, but each qubit of the {kind} gives {per_qubit}. "
            "Leave out any bit that is not part of the measurement"
        )
    return Setup(kind=kind, qubits=bits // per_qubit, calibrate=calibration is not None)


def _record(store: Store, setup: Setup, block: Block, calibration: Readouts | None) -> Record:
    """A run that has its calibration shots, if any, and waits for those of `block`."""
    Record.begin(store, setup, {"asks": NOTHING})
    record, round_ = Record(store), _round(block)
    if calibration is None:
        record.add_round(round_)
        return record
    order, shots = _in_order(calibration.prepared, calibration.counts, calibration.shots)
    calibration = Readouts(calibration.prepared[order], calibration.counts[order], shots)
    prepared, counts, bias = calibration.prepared, calibration.counts, _bias(calibration)
    frames, bases = prepared * np.uint8(X), np.full_like(prepared, Z)
    readout = Block(bases, counts, source="product", bias=bias, frames=frames, flips=prepared)
    record.add_round(replace(round_, blocks=(replace(block, bias=bias), readout)))
    record.add_batch(0, [Delivery(1, np.arange(len(counts)), counts, calibration.shots.packed)])
    return record


def _in_order(settings: Bytes, counts: Array, shots: Shots) -> tuple[Array, Shots]:
    """A bias is evened out by seeded flips, which must not depend on the order of a file's keys."""
    order = np.lexsort(settings.T)
    places = np.argsort(np.repeat(np.argsort(order), counts), kind="stable")
    return order, Shots(shots.packed[places], shots.width)


def _bias(calibration: Readouts) -> tuple[float, ...]:
    """Each bit's mean of ±1, averaged over its two preparations."""
    parts = np.split(calibration.shots.bits(), np.cumsum(calibration.counts)[:-1])
    sums = calibration.counts[:, None] - 2 * np.array([bits.sum(0, dtype=int) for bits in parts])
    means = []
    for state in (0, 1):
        chosen = calibration.prepared == state
        if not (shots := calibration.counts @ chosen).all():
            raise InputError(
                f"the calibration never prepares bit {shots.argmin()} in {state}. Give the results "
                "of all zeros and of all ones"
            )
        means.append((sums * chosen).sum(axis=0) / shots)
    if (contrast := means[0] - means[1]).min() <= 0:
        raise InputError(
            f"in the calibration, bit {contrast.argmin()} reads 1 no more often from 1 than from "
            "0. Check that the prepared states are written in the same bit order as the shots"
        )
    return tuple(((means[0] + means[1]) / 2).tolist())


def _pairs_to_blocks(shots: Shots) -> Shots:
    order = np.r_[0 : shots.width : 2, 1 : shots.width : 2]
    parts = np.split(shots.packed, range(_SHOTS_AT_ONCE, len(shots), _SHOTS_AT_ONCE))
    return Shots(np.vstack([pack(unpack(p, shots.width)[:, order]) for p in parts]), shots.width)
