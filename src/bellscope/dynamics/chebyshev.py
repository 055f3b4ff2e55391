"""Caro's estimate of a coefficient: half of one entry's derivative at t = 0, by interpolation.

With B a one-qubit Pauli that anticommutes with A, Lemma 6.1 reads α(A) from R[B, iAB]. Every bound
here is proved: the entries' intervals are exact, and Lemma 6.2 bounds the interpolation's bias.
"""

import math
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.clock import Clock
from bellscope.dynamics.model import Model
from bellscope.estimators.caveats import FALSE_ALARM
from bellscope.estimators.expectations import Expectations, combine, sizes
from bellscope.estimators.readings import Reading, read_rounds
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.runs.record import Record

_NORM_MARGIN = 2
"""Chosen by hand. A norm bound that the shots contradict becomes this multiple of theirs."""


def times(degree: int, norm: float) -> Floats:
    """Chebyshev's nodes between 0 and 1/‖H‖."""
    return np.asarray((1 - np.cos((np.arange(degree) + 0.5) * np.pi / degree)) / 2 / norm)


def derivative_weights(nodes: Floats) -> Floats:
    """The weights that turn values at `nodes` into their polynomial's derivative at 0."""
    others = [np.delete(nodes, j) for j in range(len(nodes))]
    pairs = zip(nodes, others, strict=True)
    return np.array([-np.prod(rest / (rest - node)) * np.sum(1 / rest) for node, rest in pairs])


def bias(nodes: Floats, norm: float) -> float:
    """The most that interpolation moves a coefficient, since derivative k is at most (2‖H‖)^k."""
    angles, degree = nodes * norm, len(nodes)
    remainder = np.prod(2 * angles) / math.factorial(degree)
    return float(norm * remainder * (np.sum(1 / angles) + 2 / (degree + 1)) / 2)


def times_on(clock: Clock, degree: int, norm: float) -> Floats:
    """The nearest that a lab can run, each once. They may be fewer if its times are few."""
    span = min(1 / norm, clock.longest - clock.shortest)
    nodes: list[float] = []
    for time in clock.shortest + times(degree, 1.0) * span:
        nodes.append(clock.nearest(max(time, nodes[-1] + (clock.step or 0) if nodes else 0)))
    return np.unique(nodes)


def times_of(record: Record) -> Floats:
    """Those of a run, as its lab reported them."""
    return np.unique([b.time or 0.0 for b in record.rounds[0].blocks if b.source == "subject"])


def theorem_degree(norm: float, epsilon: float) -> int:
    """The degree in the proof of Theorem 6.3, whose logarithm is base 2, and which needs 12."""
    ratio = 8 * norm / (math.sqrt(2 * math.pi) * math.log(2) * epsilon)
    return max(math.ceil(2 * math.log2(ratio)), 12)


def theorem_queries(qubits: int, norm: float, epsilon: float, delta: float) -> float:
    """The two-copy queries of Theorem 6.3, with Hoeffding's constants and magnitudes to a third."""
    degree = theorem_degree(norm, epsilon)
    accuracy = 3 * epsilon / norm / (4 * (degree - 1) * degree * (2 * degree - 1))
    events = math.log(2 * degree / delta) + qubits * math.log(16)
    return 2 * degree * 2 * events / (accuracy / 3) ** 4


def entries_for(terms: PauliList) -> tuple[PauliList, Floats]:
    """Each term's entry, and the sign with which that grows."""
    rows, first = np.arange(len(terms)), (terms.codes != 0).argmax(axis=1)
    output = np.zeros_like(terms.codes)
    output[rows, first] = np.where(terms.codes[rows, first] == Z, X, Z)
    entries = PauliList(np.hstack([output ^ terms.codes, output]))
    return entries, Model(terms[:0], np.zeros(0)).predict(entries, 0.5, 0.1).term_derivatives


class Interpolated(NamedTuple):
    rows: Expectations
    norm: float
    """The bound that the intervals rest on: the user's, or more if the shots contradict that."""
    causes: set[str]


def coefficients(record: Record, terms: PauliList, planned: float, delta: float) -> Interpolated:
    """Values where all signs were measured, and otherwise magnitudes, for a `planned` norm."""
    nodes = times_of(record)
    entries, signs = entries_for(terms)
    readings = [read_rounds(record, entries, delta / 2 / len(nodes), time=t) for t in nodes]
    at = [combine(at_time, len(terms), None) for at_time in readings]
    weights, angles = derivative_weights(nodes)[:, None] * signs / 2, 2 * nodes[:, None]
    low, high, size, least, most, widths = (
        np.array([getattr(part, name) for part in at])
        for name in ("low", "high", "magnitude", "magnitude_low", "magnitude_high", "systematic")
    )
    alpha = delta * record.least_look / 2
    derivative, error, radius, shift = _signed_derivative(readings, weights, most, alpha)
    lower, upper = np.sort([weights * low, weights * high], axis=0).sum(axis=1)
    agree = (derivative - radius - shift <= upper) & (lower <= derivative + radius + shift)
    lower = np.where(agree, np.maximum(lower, derivative - radius - shift), lower)
    upper = np.where(agree, np.minimum(upper, derivative + radius + shift), upper)
    systematic = np.where(agree, 2 * shift, (np.abs(weights) * widths).sum(axis=0))

    def smallest_under(norm: float) -> Floats:
        # Each time also bounds the size alone, by Taylor's theorem.
        interpolated = sizes(lower, upper)[0] - bias(nodes, norm)
        by_taylor = (least / angles - norm**2 * angles / 2).max(axis=0)
        return np.asarray(np.maximum(by_taylor, interpolated).clip(0))

    seen = max(_least_norm(record, nodes), float(np.linalg.norm(smallest_under(planned))))
    norm = planned if seen <= planned else _NORM_MARGIN * seen
    most_bias, smallest = bias(nodes, norm), smallest_under(norm)
    largest = (most / angles + norm**2 * angles / 2).min(axis=0)
    largest = np.minimum(largest, norm if norm == planned else np.inf)
    lower, upper = np.clip([lower - most_bias, upper + most_bias], -largest, largest)
    largest = sizes(lower, upper)[1]
    smallest = np.minimum(smallest, largest)
    value = np.clip(derivative, lower, upper)
    unsigned = np.clip(np.abs((weights * size).sum(axis=0)), smallest, largest)
    magnitude = np.where(np.isnan(value), unsigned, np.abs(value))
    systematic = np.minimum(systematic + 2 * most_bias, upper - lower)
    rest = np.full(len(terms), np.nan), error, systematic
    causes = {cause for at_time in readings for reading in at_time for cause in reading.causes}
    rows = Expectations(value, lower, upper, magnitude, smallest, largest, *rest)
    return Interpolated(rows, norm, causes)


def _least_norm(record: Record, nodes: Floats) -> float:
    """Within a norm B, a Pauli keeps at least cos(2Bt) of itself."""
    kept = PauliList(np.tile(PauliList.one_qubit(record.setup.qubits).codes, 2))
    readings = (read_rounds(record, kept, FALSE_ALARM / len(nodes), time=t) for t in nodes)
    most = [combine(at_time, len(kept), None).magnitude_high.min() for at_time in readings]
    return float(np.max(np.arccos(np.minimum(most, 1)) / 2 / nodes))


def _signed_derivative(
    readings: list[list[Reading]], weights: Floats, most: Floats, delta: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """The weighted sum of the times' one-copy means, its standard error, Hoeffding's bound on its
    statistical error, and the most that its systematic error can be."""
    values, variances, information, uncertainties, shifts = np.zeros((5, *weights.shape))
    for row, at_time in enumerate(readings):
        for reading in (reading for reading in at_time if reading.copies == 1):
            values[row], variances[row] = reading.value, reading.variance
            information[row] = reading.weight
            uncertainties[row] = reading.factor.relative_error * np.abs(reading.value)
            shifts[row] = np.expm1(reading.factor.attenuation.range.max(axis=0)) * most[row]
    signed = (information > 0).all(axis=0)
    variance = np.sum(weights**2 / np.where(signed, information, np.nan), axis=0)
    noise = np.sqrt(2 * math.log(2 * max(signed.sum(), 1) / delta) * variance)
    sums = np.sum([weights * values, weights**2 * variances], axis=1)
    derivative, squared_error = np.where(signed, sums, np.nan)
    uncertainty, shift = np.sum(np.abs(weights) * [uncertainties, shifts], axis=1)
    return derivative, np.sqrt(squared_error), noise + uncertainty, shift
