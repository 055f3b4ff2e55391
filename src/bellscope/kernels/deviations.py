"""Add up each shot's weighted terms for many observables at once, and measure how the sums vary."""

import numpy as np

from bellscope.arrays import Floats, Ints, Words
from bellscope.kernels.jit import compiled, uncounted
from bellscope.kernels.simd import popcount

_RUN = 256
"""Shots that share their centres. Chosen by hand, so that the working rows stay in cache."""
_LEAST_PRIOR, _PRIOR_PART = 4, 1 / 64
"""Beside a circuit's own shots, the terms' means count for so many, and for this part of their own.
Chosen by hand: terms that cancel in each shot do not cancel in means over different shots."""


@compiled
def shrunk_mean(total: float, shots: float) -> float:
    """The mean of outcomes ±1, drawn towards 0 as far as it could be chance (James and Stein)."""
    mean = total / (shots + 1)
    by_chance = 2 * (1 - mean**2) / (shots + 1)
    return mean - by_chance / mean if mean**2 > by_chance else 0.0


@compiled
def shuffle_within(shots: Words, edges: Ints, draws: Floats) -> None:
    """Permute the columns from `edges[j]` up to `edges[j + 1]`, given a uniform draw for each."""
    for j in range(len(edges) - 1):
        for shot in range(edges[j] + 1, edges[j + 1]):
            other = edges[j] + int(draws[shot] * (shot + 1 - edges[j]))
            for word in range(len(shots)):
                shots[word, shot], shots[word, other] = shots[word, other], shots[word, shot]


@compiled
def add_moments(
    shots: Words,
    edges: Ints,
    matches: tuple[Ints, Ints],
    strings: tuple[Words, Floats],
    entries: tuple[Ints, Ints, Floats],
    history: Floats,
    moments: Floats,
) -> None:
    """Add to each observable's sum, reach, largest deviation, Σ d² and Σ |d|³ in `moments`.

    Circuit j has the columns `edges[j]:edges[j + 1]` of `shots`. `matches` lists the terms of each
    circuit, and `entries` the observables and weights of each match, both as sparse rows. A term
    reads its sign times the parity under its mask. A deviation d is taken from a centre
    that only earlier shots have fixed: those of the circuit, and the terms' means. The sums and
    numbers of the terms' outcomes advance in `history`.
    """
    (starts, terms), (masks, signs), (first, owners, weights) = matches, strings, entries
    reaches, expected, so_far = np.zeros((3, moments.shape[1]))
    present, values = np.empty(len(reaches), np.int64), np.empty((len(reaches), _RUN))
    outcomes = np.empty(_RUN)
    for j in range(len(edges) - 1):
        count, seen = 0, np.inf
        for match in range(starts[j], starts[j + 1]):
            seen = min(seen, history[1, terms[match]])
            for entry in range(first[match], first[match + 1]):
                if weights[entry] and not reaches[owners[entry]]:
                    present[count] = owners[entry]
                    count += 1
                reaches[owners[entry]] += 2 * abs(weights[entry])
        shot, prior = edges[j], _LEAST_PRIOR + _PRIOR_PART * seen
        while count and shot < edges[j + 1]:
            # While a centre is young it is renewed more often.
            behind = prior + shot - edges[j]
            size = int(min(behind / 2, _RUN, edges[j + 1] - shot))
            for owner in present[:count]:
                values[owner, :size] = expected[owner] = 0
            for match in range(starts[j], starts[j + 1]):
                term = terms[match]
                mean = shrunk_mean(history[0, term], history[1, term])
                odd = _read(shots, shot, size, masks[term], signs[term], outcomes)
                history[0, term] += signs[term] * (size - 2 * odd)
                history[1, term] += size
                for entry in range(first[match], first[match + 1]):
                    owner, weight = owners[entry], weights[entry]
                    expected[owner] += weight * mean
                    for k in range(size):
                        values[owner, k] += weight * outcomes[k]
            for owner in present[:count]:
                centre = (prior * expected[owner] + so_far[owner]) / behind
                so_far[owner] += _add_spread(values, size, centre, owner, moments)
            shot += size
        for owner in present[:count]:
            moments[0, owner] += so_far[owner]
            moments[1, owner] = max(moments[1, owner], reaches[owner])
            reaches[owner] = so_far[owner] = 0


@uncounted
def _read(shots: Words, first: int, size: int, mask: Words, sign: float, outcomes: Floats) -> int:
    """Set `outcomes` to a term's ±1 in each shot, and count the odd shots."""
    row, bits, odd = shots[0, first:], mask[0], 0
    for k in range(size):
        parity = popcount(row[k] & bits) & 1
        outcomes[k] = -sign if parity else sign
        odd += parity
    for word in range(1, len(mask)):
        row, bits, odd = shots[word, first:], mask[word], 0
        for k in range(size):
            outcomes[k] *= 1 - 2 * (popcount(row[k] & bits) & 1)
            odd += outcomes[k] != sign
    return odd


@uncounted
def _add_spread(values: Floats, size: int, centre: float, owner: int, moments: Floats) -> float:
    """Add the deviations of an observable's values, and return the values' sum."""
    total = largest = squares = cubes = 0.0
    for k in range(size):
        deviation = abs(values[owner, k] - centre)
        total += values[owner, k]
        largest = max(largest, deviation)
        squares += deviation**2
        cubes += deviation**3
    moments[2, owner] = max(moments[2, owner], largest)
    moments[3, owner] += squares
    moments[4, owner] += cubes
    return total
