"""Caro's estimate of a coefficient: half the slope at t = 0 of one entry, by interpolation.

With B a one-qubit Pauli that anticommutes with A, Lemma 6.1 reads α(A) from R[B, iAB]. Every bound
here is proved: the entries' intervals are exact, and Lemma 6.2 bounds the interpolation's bias.
"""

import math

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.model import Model
from bellscope.estimators.expectations import Expectations, combine, sizes
from bellscope.estimators.readings import Reading, read_rounds
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.runs.record import Record


def times(degree: int, norm: float) -> Floats:
    """Chebyshev's nodes between 0 and 1/‖H‖."""
    return np.asarray((1 - np.cos((np.arange(degree) + 0.5) * np.pi / degree)) / 2 / norm)


def slope_weights(nodes: Floats) -> Floats:
    """The weights that turn values at `nodes` into their polynomial's slope at 0."""
    others = [np.delete(nodes, j) for j in range(len(nodes))]
    pairs = zip(nodes, others, strict=True)
    return np.array([-np.prod(rest / (rest - node)) * np.sum(1 / rest) for node, rest in pairs])


def bias(degree: int, norm: float) -> float:
    """The most that interpolation moves a coefficient, since derivative k is at most (2‖H‖)^k."""
    nodes = times(degree, 1.0)
    remainder = np.prod(2 * nodes) / math.factorial(degree)
    return float(norm * remainder * (np.sum(1 / nodes) + 2 / (degree + 1)) / 2)


def theorem_degree(norm: float, epsilon: float) -> int:
    """The degree in the proof of Theorem 6.3, whose logarithm is base 2, and which needs 12."""
    return max(
        math.ceil(2 * math.log2(8 * norm / (math.sqrt(2 * math.pi) * math.log(2) * epsilon))), 12
    )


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
    return entries, Model(terms[:0], np.zeros(0)).predict(entries, 0.5, 0.1).own_slopes


def coefficients(record: Record, terms: PauliList, delta: float) -> tuple[Expectations, bool]:
    """Values where all signs were measured, and otherwise magnitudes.

    Also whether the shots contradict the norm bound, which then limits no interval.
    """
    norm, nodes = record.question.scale, np.array(record.rounds[0].facts["times"])
    entries, signs = entries_for(terms)
    readings = [read_rounds(record, entries, delta / 2 / len(nodes), time=t) for t in nodes]
    at = [combine(own, len(terms), None) for own in readings]
    weights = slope_weights(nodes)[:, None] * signs / 2
    low, high, size, least, most = (
        np.array([getattr(part, name) for part in at])
        for name in ("low", "high", "magnitude", "magnitude_low", "magnitude_high")
    )
    slope, radius = _signed_slope(readings, weights, most, delta / 2)
    lower, upper = np.sort([weights * low, weights * high], axis=0).sum(axis=1)
    agree = (slope - radius <= upper) & (lower <= slope + radius)
    lower = np.where(agree, np.maximum(lower, slope - radius), lower) - bias(len(nodes), norm)
    upper = np.where(agree, np.minimum(upper, slope + radius), upper) + bias(len(nodes), norm)
    # Each time also bounds the size alone, by Taylor's theorem.
    curvature, turns = (norm**2 * nodes)[:, None], 2 * nodes[:, None]
    largest = np.minimum((most / turns + curvature).min(axis=0), norm)
    smallest = np.maximum((least / turns - curvature).max(axis=0), sizes(lower, upper)[0])
    contradicted = bool((smallest > largest).any() or np.linalg.norm(smallest) > norm)
    if not contradicted:
        lower, upper = np.clip([lower, upper], -largest, largest)
    largest = sizes(lower, upper)[1]
    smallest = np.minimum(smallest, largest)
    value = np.clip(slope, lower, upper)
    unsigned = np.clip(np.abs((weights * size).sum(axis=0)), smallest, largest)
    magnitude = np.where(np.isnan(value), unsigned, np.abs(value))
    no_square = np.full(len(terms), np.nan)
    return Expectations(value, lower, upper, magnitude, smallest, largest, no_square), contradicted


def _signed_slope(
    readings: list[list[Reading]], weights: Floats, most: Floats, delta: float
) -> tuple[Floats, Floats]:
    """The weighted sum of the times' one-copy means, and Hoeffding's bound on its error."""
    values, worth, doubts = np.zeros((3, *weights.shape))
    for row, own in enumerate(readings):
        for reading in (reading for reading in own if reading.copies == 1):
            values[row], worth[row] = reading.value, reading.weight
            doubts[row] = reading.factor.doubts[:, 0]
    signed = (worth > 0).all(axis=0)
    variance = np.sum(weights**2 / np.where(signed, worth, np.nan), axis=0)
    noise = np.sqrt(2 * math.log(2 * max(signed.sum(), 1) / delta) * variance)
    slope = np.where(signed, np.sum(weights * values, axis=0), np.nan)
    return slope, noise + np.sum(np.abs(weights) * most * doubts, axis=0)
