"""Signs that the shots do not follow the model on which the intervals rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.caveats import FALSE_ALARM, NO_SIGNAL, Caveat
from bellscope.estimators.expectations import Expectations, beyond_range, magnitude_beside, sizes
from bellscope.estimators.readings import Reading, subject_pieces
from bellscope.estimators.tally import Tally, Viewer, tally_one_copy, tally_two_copies
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.stats.binomial import sigmas_for

_WATCHED_ROWS, _WATCHED_CIRCUITS, _WATCHED_PIECES = 200, 256, 2
"""How much of a large run is tested. Chosen by hand: more finds smaller faults, but takes time."""


def diagnose(
    record: Record, paulis: PauliList, readings: Sequence[Reading], values: Expectations
) -> list[Caveat]:
    largest = np.argsort(-values.magnitude_low, kind="stable")[:_WATCHED_ROWS]
    return [
        *_negative_squares(record, paulis, readings),
        *_beyond_range(record, paulis, readings),
        *_disagreements(record, paulis, readings),
        *_drift(record, paulis[largest]),
        *_uncalibrated(record, paulis, readings, values),
    ]


def diagnose_shots(record: Record) -> list[Caveat]:
    """The checks that need no question."""
    nothing = PauliList.none(record.setup.width)
    return [*_negative_squares(record, nothing, []), *_drift(record, nothing)]


def diagnose_calibration(record: Record) -> Iterator[Caveat]:
    setup = record.setup
    if setup.calibrate and record.first_version == 1:
        yield Caveat(
            "old-plan",
            "bellscope 0.1.0 planned this run, with circuits that do not guard against drift, a "
            "tilted readout or unequal registers. The changelog says which answers to distrust.",
        )
    if setup.preparation_error is None:
        return
    for calibration in (Calibration(record, index) for index in range(len(record.rounds))):
        readout = calibration.register(1).readout
        if readout is not None and readout.shots:
            errors = Tally(np.full(len(readout.counts), readout.shots), readout.counts)
            # With no reference qubits, the first half of the bits is never read.
            wrong = (1 - errors.interval(FALSE_ALARM)[0][-setup.qubits :]) / 2
            if wrong.min() < setup.preparation_error:
                yield Caveat(
                    "preparation-error",
                    f"Preparation and readout together err on qubit {wrong.argmin()} with a chance "
                    f"below {wrong.min():.2g}, so --preparation-error is too high. Leave it out.",
                )
                return


def out_of_range(record: Record, what: str, value: float) -> Caveat:
    """A value that no state or channel has, with its likeliest cause in this run."""
    setup = record.setup
    if setup.preparation_error is not None:
        cause = "--preparation-error is too low, so that too much is divided out as readout error"
    elif not setup.calibrate:
        cause = "the readout is biased, or the shots are not in the bases or the order given"
    elif record.is_imported:
        cause = "the calibration shots were taken at another time, or on other qubits"
    else:
        cause = (
            "the readout changed between data and calibration, as when circuits are not run in "
            "the order listed; or a compiler treated them differently"
        )
    return Caveat(
        "out-of-range",
        f"{what} reads {value:.3f}, which is not physical. It is given as measured, and the "
        f"intervals are widened by the excess. Most likely {cause}.",
    )


def _beyond_range(
    record: Record, paulis: PauliList, readings: Sequence[Reading]
) -> Iterator[Caveat]:
    for reading in reversed(readings):
        if (beyond := beyond_range(reading)).any():
            worst = int(np.argmax(beyond * np.abs(reading.value)))
            name = "The square of " * (reading.copies == 2) + name_of(record, paulis, worst)
            yield out_of_range(record, name, float(reading.value[worst]))
            return


def _negative_squares(
    record: Record, paulis: PauliList, readings: Sequence[Reading]
) -> Iterator[Caveat]:
    # Biased readout shows most in one-qubit Paulis, so those are tested whether asked for or not.
    singles = PauliList.one_qubit(paulis.qubits)
    tallies = [(paulis, reading.tally) for reading in readings if reading.copies == 2]
    for index in range(len(record.rounds)):
        pieces = subject_pieces(record, index, copies=2)[:_WATCHED_PIECES]
        # A part of a twirl is biased although the whole is not.
        if pieces and not record.setup.calibrate:
            tallies.append((singles, tally_two_copies(singles, pieces)))
    # Copies that differ within their calibrated bound can give a product just below zero.
    allowed = max((reading.mismatch for reading in readings), default=0.0) ** 2 / 4
    for strings, tally in tallies:
        scores = (tally.mean + allowed) * np.sqrt(tally.shots)
        if scores.min(initial=0) < -sigmas_for(FALSE_ALARM / len(tallies) / max(len(strings), 1)):
            worst = int(scores.argmin())
            yield Caveat(
                "negative-square",
                f"The square of {name_of(record, strings, worst)} reads {tally.mean[worst]:.3f}, "
                f"{-scores[worst]:.0f} standard deviations below zero. Two equal copies cannot "
                "give that: the readout is biased, the copies differ, or the bit layout is wrong.",
            )
            return


def _disagreements(
    record: Record, paulis: PauliList, readings: Sequence[Reading]
) -> Iterator[Caveat]:
    """Report the rows whose intervals from different rounds have no value in common."""
    low, high = np.full(len(paulis), -1.0), np.ones(len(paulis))
    least, most = np.zeros(len(paulis)), np.ones(len(paulis))
    for reading in readings:
        if reading.copies == 1:
            low, high = np.maximum(low, reading.bounds[0]), np.minimum(high, reading.bounds[1])
        else:
            smallest, largest = reading.bounds
            least = np.maximum(least, magnitude_beside(smallest, reading.mismatch, -1))
            largest = magnitude_beside(np.where(largest < 0, 1, largest), reading.mismatch)
            most = np.minimum(most, largest)
    smallest, largest = sizes(low, high)
    clash = (low > high) | (np.maximum(least, smallest) > np.minimum(most, largest))
    for reading in readings:
        clash &= ~beyond_range(reading)
    if clash.any():
        yield Caveat(
            "rounds-disagree",
            f"No value fits all rounds for {clash.sum():,} of the rows, such as "
            f"{name_of(record, paulis, int(clash.argmax()))}. The device drifted, the copies "
            "differ, or measurement noise is not what the calibration assumes.",
        )


def _drift(record: Record, watched: PauliList) -> Iterator[Caveat]:
    """Compare the earlier and the later results of each circuit that was added more than once."""
    repeats: dict[tuple[int, int], list[list[Piece]]] = defaultdict(list)
    for batch in record.batches:
        for entry in np.flatnonzero(batch.digests):
            pieces = list(islice(record.cut(batch, slice(entry, entry + 1)), _WATCHED_PIECES))
            repeats[batch.round, int(batch.circuits[entry])].append(pieces)
    halves = [
        (list(chain(*results[: len(results) // 2])), list(chain(*results[len(results) // 2 :])))
        for results in repeats.values()
        if len(results) > 1 and results[0][0].shape.source == "subject"
    ][:_WATCHED_CIRCUITS]
    if not halves:
        return
    strings = PauliList(np.vstack([watched.codes, PauliList.one_qubit(watched.qubits).codes]))
    viewer = Viewer(strings, record.setup.choi)
    excess, variance = np.zeros((2, 3, len(strings)))
    for early, late in halves:
        change = _change(*(_tally(viewer, pieces) for pieces in (early, late)))
        excess[early[0].shape.copies] += change[0]
        variance[early[0].shape.copies] += change[1]
    scores = (np.maximum(np.abs(excess) - 0.5, 0) / np.sqrt(variance + 1)).max(axis=0)
    if scores.max() > sigmas_for(FALSE_ALARM / 2 / len(strings)):
        yield Caveat(
            "drift",
            f"{name_of(record, strings, int(scores.argmax()))} differs by {scores.max():.0f} "
            "standard deviations between earlier and later results of the same circuits. The "
            "device drifted, so the answer describes its average.",
        )


def _tally(viewer: Viewer, pieces: Sequence[Piece]) -> Tally:
    if pieces[0].shape.copies == 2:
        return tally_two_copies(viewer.paulis, pieces)
    tally, view = Tally.empty(len(viewer.paulis)), viewer.view(pieces[0].shape)
    tally.add(view.rows, tally_one_copy(view, pieces))
    return tally


def _change(early: Tally, late: Tally) -> tuple[Floats, Floats]:
    """The earlier results' excess of odd shots, and its hypergeometric variance without drift."""
    shots = np.maximum(early.shots + late.shots, 2)
    rate = (early.odd + late.odd) / shots
    variance = rate * (1 - rate) * early.shots * late.shots / (shots - 1)
    return early.odd - early.shots * rate, variance


def _uncalibrated(
    record: Record, paulis: PauliList, readings: Sequence[Reading], values: Expectations
) -> Iterator[Caveat]:
    hit = np.any([reading.tally.shots > 0 for reading in readings], axis=0)
    lost = hit & np.isnan(values.magnitude)
    if lost.any():
        yield Caveat(
            NO_SIGNAL,
            f"{lost.sum():,} of the rows, such as {name_of(record, paulis, int(lost.argmax()))}, "
            "are unknown although they have shots: their calibration is missing, or shows no "
            "signal.",
        )


def name_of(record: Record, paulis: PauliList, row: int) -> str:
    return record.setup.name(paulis[row : row + 1].labels()[0])
