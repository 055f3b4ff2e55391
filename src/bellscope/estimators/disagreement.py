"""Settings that measure the same Pauli, and give it different values.

A likelihood-ratio test compares each setting's counts with their pooled mean. Where it fails, the
interval is widened so that it holds if any one of the settings is right.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats, Ints, Words
from bellscope.estimators.caveats import FALSE_ALARM, SETTINGS_DISAGREE, Caveat, Contradiction
from bellscope.estimators.diagnostics import name_of
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.histograms import in_stretches
from bellscope.estimators.readings import Reading
from bellscope.estimators.tally import Viewer
from bellscope.kernels.matching import list_matches, odd_in_each_basis
from bellscope.kernels.planes import letter_planes, to_planes
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.homogeneity import deviances, is_misfit, score_interval

# Chosen by hand: the first three trade sensitivity for time and memory.
_LEAST_SHOTS = 8
"""A setting with fewer cannot contradict another."""
_MOST_SHOTS = 1 << 24
"""A larger round is tested on a random part of its shots."""
_PAIRS_AT_ONCE = 1 << 23
_OUTLIER = 3.0**2
"""The deviance, three standard deviations, from which even a setting with few shots counts."""


@dataclass(frozen=True, eq=False)
class _Settings:
    """A block's shots: setting j has those from `edges[j]` up to `edges[j + 1]`."""

    bases: Bytes
    edges: Ints
    outcomes: Words


class _Spread(NamedTuple):
    """The settings' range for each Pauli. The other fields are 0 where they do not `disagree`."""

    disagree: Bools
    least: Floats
    most: Floats
    """The settings' lowest and highest means."""
    low: Floats
    high: Floats
    """The outermost ends of their intervals."""
    gap: Floats
    """A lower confidence bound on the largest difference between two settings."""


def disagreement(
    record: Record, paulis: PauliList, readings: list[Reading], values: Expectations, delta: float
) -> Contradiction:
    """Widen each row to its settings' own intervals, if they disagree on it.

    One-qubit Paulis are always tested. Where they disagree, some settings are off by that much, so
    every row that has that letter on that qubit is widened too, even if only one setting has it.
    """
    singles, size = PauliList.one_qubit(paulis.qubits), len(paulis)
    strings = PauliList(np.vstack([paulis.codes, singles.codes]))
    sigmas, alpha = float(sigmas_for(delta / max(size, 1))), FALSE_ALARM / len(record.rounds or [0])
    found, caveat = Contradiction.none(size), None
    factors = {reading.round: reading.factor.value for reading in readings if reading.copies == 1}
    for index, number in _local_blocks(record):
        if (settings := _by_setting(record, index, number)) is None:
            continue
        view = Viewer(strings, record.setup.choi).view(record.rounds[index].blocks[number])
        spread = _spread(view.codes, view.negative, settings, alpha, sigmas)
        if not spread.disagree.any():
            continue
        factor, direct = np.maximum(factors.get(index, 1.0), 1e-3), spread.disagree[:size]
        inherited = ~direct * _largest_gap(paulis, spread.gap[size:]) / factor
        below = direct * (values.low + values.systematic / 2 - spread.low[:size] / factor)
        above = direct * (spread.high[:size] / factor - values.high + values.systematic / 2)
        found |= Contradiction(*np.array([below, above, spread.gap[:size] / factor]) + inherited)
        backwards = _agree_backwards(record, strings, settings, alpha)
        caveat = _caveat(record, strings, spread, backwards)
    return found if caveat is None else replace(found, caveats=(caveat,))


def _local_blocks(record: Record) -> Iterator[tuple[int, int]]:
    for index, round_ in enumerate(record.rounds):
        for number, block in enumerate(round_.blocks):
            if (block.source, block.copies) != ("subject", 1) or block.gates or len(block) < 2:
                continue
            # Wide shadows of one shot each never repeat a setting, and are slow to sort.
            repeats = block.flips is not None or block.inputs is not None
            repeats |= _LEAST_SHOTS * 3 ** min(block.width, 30) < block.shots.sum()
            if block.targets is None and (repeats or block.shots.max() >= _LEAST_SHOTS):
                yield index, number


def _by_setting(record: Record, index: int, number: int) -> _Settings | None:
    """Sort a block's shots by setting; None if there are not two settings to compare.

    Twirled circuits of one setting differ by design, so they are pooled. Imported records of one
    setting stay apart, since repeating it is how a lab looks for drift.
    """
    block, pieces = record.rounds[index].blocks[number], record.pieces(index, number)
    bases, setting_of_row = PauliList(block.bases).unique()
    if record.is_imported and block.flips is None:
        apart = np.flatnonzero(block.shots >= _LEAST_SHOTS)
        setting_of_row[apart] = len(bases) + np.arange(len(apart))
        bases = PauliList(np.vstack([bases.codes, block.bases[apart]]))
    if len(bases) < 2 or not pieces:
        return None
    rng, part = np.random.default_rng(0), _MOST_SHOTS / sum(map(len, pieces))
    shots, lengths = [], []
    for piece in pieces:
        packed, counts = piece.load(), piece.counts
        if part < 1:
            kept = rng.random(len(piece)) < part
            packed, counts = packed[kept], np.add.reduceat(kept, piece.edges[:-1], dtype=np.int64)
        shots.append(packed)
        lengths.append(counts)
    # Each result is a stretch of shots, and the stretches of a setting are moved together.
    owners = setting_of_row[np.concatenate([piece.rows for piece in pieces])]
    packed, sizes = np.concatenate(shots), np.concatenate(lengths)
    counts = np.bincount(owners, sizes, len(bases)).astype(np.int64)
    if (enough := counts >= _LEAST_SHOTS).sum() < 2:
        return None
    order = np.argsort(owners, kind="stable")
    order = order[enough[owners[order]]]
    if not np.array_equal(order, np.arange(len(owners))):
        packed = packed.take(in_stretches((np.cumsum(sizes) - sizes)[order], sizes[order]), axis=0)
    edges = np.r_[0, np.cumsum(counts[enough])]
    return _Settings(bases.codes[enough], edges, to_planes(packed, block.width))


def _spread(
    codes: Bytes, negative: Bools, settings: _Settings, alpha: float, sigmas: float
) -> _Spread:
    spread = _Spread(np.zeros(len(codes), np.bool_), *np.zeros((5, len(codes))))
    planes = letter_planes(settings.bases, (len(settings.bases) + 63) // 64)
    alpha, sizes = alpha / len(codes), np.diff(settings.edges)
    parts = 1 + len(codes) * len(sizes) // _PAIRS_AT_ONCE
    for rows in np.array_split(np.arange(len(codes)), parts):
        starts, columns = list_matches(codes[rows], planes)
        groups = np.diff(starts)
        if (groups < 2).all():
            continue
        odd = odd_in_each_basis(codes[rows], starts, columns, settings.edges, settings.outcomes)
        rows, first, groups = rows[groups > 0], starts[:-1][groups > 0], groups[groups > 0]
        shots = sizes[columns]
        rates = np.add.reduceat(odd, first) / np.add.reduceat(shots, first)
        squares = deviances(odd, shots, np.repeat(rates, groups))
        total, largest = np.add.reduceat(squares, first), np.maximum.reduceat(squares, first)
        misfit = is_misfit(total, largest, groups, groups, alpha)
        for row, start, count in zip(rows[misfit], first[misfit], groups[misfit], strict=True):
            span = slice(start, start + count)
            signed = shots[span] - odd[span] if negative[row] else odd[span]
            ends = _ends(signed, shots[span], squares[span], sigmas, alpha)
            for column, end in zip(spread, (True, *ends), strict=True):
                column[row] = end
    return spread


def _ends(
    odd: Ints, shots: Ints, squares: Floats, sigmas: float, alpha: float
) -> tuple[float, ...]:
    # A setting with few shots has a wide interval whether it agrees or not.
    telling = (squares > _OUTLIER) | (2 * shots >= np.median(shots))
    odd, shots = odd[telling], shots[telling]
    means, (low, high) = 1 - 2 * odd / shots, score_interval(odd, shots, sigmas)
    sure_low, sure_high = score_interval(odd, shots, float(sigmas_for(alpha / len(odd))))
    gap = max(sure_low.max() - sure_high.min(), 0)
    return means.min(), means.max(), low.min(), high.max(), gap


def _largest_gap(paulis: PauliList, gaps: Floats) -> Floats:
    """The largest gap of each string's letters, from those of `PauliList.one_qubit`."""
    table, largest = np.pad(gaps.reshape(-1, 3), ((0, 0), (1, 0))), np.zeros(len(paulis))
    for qubit in np.flatnonzero(table.any(axis=1)):
        largest = np.maximum(largest, table[qubit, paulis.codes[:, qubit]])
    return largest


def _agree_backwards(record: Record, strings: PauliList, settings: _Settings, alpha: float) -> bool:
    """Whether imported labels that are read from the right would leave no disagreement."""
    if not record.is_imported or len(settings.bases) < 3:
        return False
    backwards = replace(settings, bases=np.ascontiguousarray(settings.bases[:, ::-1]))
    both = np.vstack([strings.codes, strings.codes[:, ::-1]])
    return not _spread(both, np.zeros(len(both), np.bool_), backwards, alpha, 1.0).disagree.any()


def _caveat(record: Record, strings: PauliList, spread: _Spread, backwards: bool) -> Caveat:
    worst = int(np.argmax(spread.disagree + spread.gap))
    name = name_of(record, strings, worst)
    cause = (
        "The settings agree if each basis label is reversed: position k of a label must be qubit "
        "k, even beside Qiskit's bit strings. Reverse the labels, or check --format."
        if backwards
        else "The device drifted, one qubit's change of basis disturbs another, or some counts "
        "have the wrong label or bit order."
    )
    if record.setup.is_limited:
        cause += " Or the twirl is too small for this readout: raise --max-circuits."
    return Caveat(
        SETTINGS_DISAGREE,
        f"Settings disagree: {name} reads from {spread.least[worst]:.3f} to "
        f"{spread.most[worst]:.3f}, which no one {record.setup.kind} can give. The intervals "
        f"are widened to cover that. {cause}",
    )
