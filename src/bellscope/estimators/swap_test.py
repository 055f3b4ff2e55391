"""A subsystem's purity from Bell shots: the mean product of each pair's (II + XX + YY + ZZ) / 2.

With a calibration, each Pauli's term is first divided by its attenuation factor. An error of a
factor then matters in proportion to its Paulis' part of the purity, which the same shots give.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.estimators.calibration.attenuation import WIDEST_RANGE, Factor
from bellscope.estimators.calibration.model import COPIES, Calibration
from bellscope.estimators.calibration.preparation import Mismatch
from bellscope.estimators.calibration.stages import CROSSTALK
from bellscope.estimators.caveats import NO_SIGNAL
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.purity_reading import PurityReading
from bellscope.paulis.dense import on_each_qubit, places
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.shots import unpack
from bellscope.stats.binomial import bounded_mean, count_radius
from bellscope.stats.bounded import Bounded

_ALL_FACTORS = 6
"""Up to so many qubits each Pauli has its own factor; beyond, a product. By hand, for speed."""
_BELL_SIGNS = np.array([[1, 1, -1, 1], [1, -1, 1, 1], [1, 1, 1, -1], [1, -1, -1, -1]])
"""What II, XX, YY and ZZ (columns) read when a pair's bits are 00, 10, 01 and 11."""
_SINGLET = 3
_MOST_ON_A_QUBIT = 0.75
"""Leaving a qubit out at most halves a purity, so Paulis that act on it hold at most this part."""


class _Moments(NamedTuple):
    """Of the shots' corrected values."""

    mean: float
    mean_square: float
    largest: float
    """The largest size that any outcome would have."""
    parts: Floats
    """For each factor, the part of the mean that is divided by it."""
    pair_parts: Floats | None = None
    """[qubit, letter, qubit, letter]: the same for two factors, where factors are multiplied."""


def swap_test(
    pieces: Sequence[Piece], subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> PurityReading:
    qubits, shots = np.array(subsystem), sum(map(len, pieces))
    outcomes = _outcomes(pieces, qubits)
    if not calibration.covers(2):
        odd = sum(int(np.bitwise_xor.reduce(codes == _SINGLET, axis=1).sum()) for codes in outcomes)
        found = bounded_mean(odd, shots, alpha)
        return PurityReading(found, shots=shots, shot_variance=1 - found.value**2, reach=2)
    whole = len(qubits) <= _ALL_FACTORS
    local = PauliList.all(len(qubits))[1:] if whole else PauliList.one_qubit(len(qubits))
    strings = local.placed(qubits, pieces[0].shape.width)
    factor = calibration.two_copies(strings).at(alpha * TERMS_SHARE / len(strings))
    if not factor.low.all():
        return PurityReading(causes=frozenset({NO_SIGNAL}))
    value, mean_square, largest, parts, pair_parts = (_by_paulis if whole else _by_pairs)(
        outcomes, factor, len(qubits), shots
    )
    excess, excess_variance = (
        (0.0, 0.0) if pair_parts is None else calibration.excess_of_sum(qubits, pair_parts)
    )
    uncertainty, alpha = factor.uncertainty_of_sum(parts), alpha * (1 - TERMS_SHARE)
    shot_variance, reach = max(mean_square - value**2, 0), largest + abs(value)
    variance = shot_variance / shots + uncertainty.deviation**2 + excess_variance
    radius = float(count_radius(variance, max(reach / shots, uncertainty.reach), alpha))
    # An offset moves each square, whatever its size.
    offset = float(np.mean(factor.offset / factor.value)) * (1 if whole else len(qubits))
    radius += uncertainty.remainder + offset
    # The parts of a purity that is lost in its noise are noise too, so they must not be blown up.
    scale = max(value, radius)
    crosstalk = max(excess, 0) / scale / 2
    ranges = factor.attenuation.shifts_of_sums(parts)[:, 0] / scale + crosstalk
    down, up = np.exp(np.minimum(ranges, WIDEST_RANGE) * [-1, 1]).tolist()
    value *= math.exp(-crosstalk)
    found = Bounded(value, value - radius, value + radius, math.sqrt(variance))
    low, high = max(found.low, 0) * down, max(found.high, 0) * up
    causes = factor.attenuation.causes | ({CROSSTALK} if crosstalk else set())
    if (starts := calibration.starts) is not None:
        on_qubits = np.clip(parts @ (local.codes != 0) / scale, 0, _MOST_ON_A_QUBIT)
        margin = _margin(starts, radius / math.sqrt(scale), alpha)
        low, high = _from_overlap(low, high, starts, qubits, on_qubits, margin)
        causes.add(COPIES)
    below, above = max(max(found.low, 0) - low, 0), max(high - max(found.high, 0), 0)
    return PurityReading(
        found.widened_within(below, above, 0.5 ** len(qubits), 1),
        frozenset(causes),
        shots,
        shot_variance,
        reach=reach,
        calibration_variance=float(factor.attenuation.variances_of_sums(parts, unit=True)[0]),
        gain=max(mean_square, 1),
    )


def _outcomes(pieces: Sequence[Piece], qubits: Ints) -> Iterator[Bytes]:
    """[shot, qubit], piece by piece: the row of `_BELL_SIGNS` that each pair read."""
    for piece in pieces:
        pairs = piece.shape.width
        bits = unpack(piece.load(), 2 * pairs)
        yield bits[:, qubits] + 2 * bits[:, pairs + qubits]


def _by_paulis(outcomes: Iterable[Bytes], factor: Factor, size: int, shots: int) -> _Moments:
    """With a factor for each Pauli."""
    counts = (np.bincount(places(PauliList(codes)), minlength=4**size) for codes in outcomes)
    chances = sum(counts, np.zeros(4**size)) / shots
    scales = np.r_[1, 1 / factor.value] / 2**size
    values = on_each_qubit(_BELL_SIGNS, scales, size).real
    parts = on_each_qubit(_BELL_SIGNS.T, chances, size).real * scales
    mean, mean_square = float(chances @ values), float(chances @ values**2)
    return _Moments(mean, mean_square, float(np.abs(values).max()), parts[1:])


def _by_pairs(outcomes: Iterable[Bytes], factor: Factor, size: int, shots: int) -> _Moments:
    """With a factor for each letter on each qubit."""
    terms = _BELL_SIGNS[:, 1:] / factor.value.reshape(size, 1, 3) / 2
    swaps = 0.5 + terms.sum(axis=2)
    fractions = (terms / swaps[..., None]).reshape(-1, 3).astype(np.float32)
    total, squares, parts, pairs = 0.0, 0.0, np.zeros(3 * size), np.zeros((3 * size, 3 * size))
    for codes in outcomes:
        rows = codes + 4 * np.arange(size)
        values = swaps.take(rows).prod(axis=1)
        shares = fractions.take(rows, axis=0).reshape(len(rows), -1)
        total, squares = total + float(values.sum()), squares + float(values @ values)
        parts += (single := values.astype(np.float32)) @ shares
        pairs += (shares * single[:, None]).T @ shares
    # A Pauli has one letter on each qubit.
    distinct = pairs.reshape(size, 3, size, 3) * (1 - np.eye(size))[:, None, :, None]
    largest = float(np.abs(swaps).max(axis=1).prod())
    return _Moments(total / shots, squares / shots, largest, parts / shots, distinct / shots)


def _margin(starts: Mismatch, beside: float, alpha: float) -> float:
    """What the statistical error of the summed mismatch adds, in quadrature, to another one."""
    radius = float(count_radius(starts.variances.sum(), starts.reach, alpha))
    return math.hypot(radius, beside) - beside


def _from_overlap(
    low: float, high: float, starts: Mismatch, qubits: Ints, on_qubits: Floats, margin: float
) -> tuple[float, float]:
    """Bounds on a purity p from those on the corrected overlap of two copies that start unlike.

    If one copy starts otherwise, the overlap is between 0 and the largest eigenvalue, which is at
    most √p. The calibration also takes a flip of one of `qubits` for a measurement error. Where
    the Paulis on that qubit hold the part g of p, this raises p by 2g - 1 to 2g times its chance.
    """
    flips, cleaner = starts.beside(qubits)
    inside = flips[qubits]
    summed = float(np.clip(flips.sum() + margin, 0, WIDEST_RANGE))
    same_second, same_first = math.exp(-summed), math.exp(-cleaner)
    low *= math.exp(-max(float(2 * on_qubits @ inside), 0))
    high *= math.exp(max(float(np.maximum(1 - 2 * on_qubits, 0) @ inside), 0))
    # overlap ≤ s·p + (1 - s)·√p if the second is flipped; p ≤ s·overlap + (1 - s)·√p if the first.
    least = same_first * _root(same_second, 1 - same_second, low) ** 2
    return least, _root(1, same_first - 1, same_first * high / same_second) ** 2


def _root(a: float, b: float, c: float) -> float:
    """The larger x with a·x² + b·x = c."""
    return (math.sqrt(b * b + 4 * a * c) - b) / (2 * a)
