"""Share a round's shots among jobs, each of which runs all its circuits equally often.

IBM's samplers refuse a job whose circuits differ in shots, and the others split it. Rounding up
would overspend, so a circuit's shots are made up exactly, from repeats in a few jobs.
"""

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Ints

MOST_CIRCUITS = 5_000
MOST_SHOTS_IN_ALL = 2_000_000
"""These bound a job's size in memory, and what is lost when one fails."""

_JOB_COST = 1_000
"""One more place in a queue is taken to be as bad as this many more circuits."""
_RADIXES = (4, 8, 32)
_VALUES_TRIED = 24


@dataclass(frozen=True, eq=False)
class Load:
    """One job: `shots` of each of `circuits`, which are in order and may repeat."""

    shots: int
    circuits: Ints


def pack_jobs(wanted: Ints, max_circuits: int | None, max_shots: int | None) -> list[Load]:
    """Jobs that together give circuit j exactly `wanted[j]` shots."""
    most_circuits = min(max_circuits or MOST_CIRCUITS, MOST_CIRCUITS)
    most_shots = min(max_shots or MOST_SHOTS_IN_ALL, MOST_SHOTS_IN_ALL)
    loads = []
    while wanted.any():
        shots = _next_shots(wanted[wanted > 0], most_circuits, most_shots)
        repeats, wanted = np.divmod(wanted, shots)
        circuits = np.repeat(np.arange(len(wanted)), repeats)
        jobs = -(-len(circuits) // min(most_circuits, MOST_SHOTS_IN_ALL // shots))
        # Dealt out like cards, so that data and their calibration meet the same drift.
        loads += [Load(shots, circuits[first::jobs]) for first in range(jobs)]
    return loads


def _next_shots(wanted: Ints, most_circuits: int, most_shots: int) -> int:
    """The shot count that is cheapest if the remainders then follow the best simple rule."""
    values, weights = np.unique(wanted, return_counts=True)

    def cost(circuits: Ints) -> int:
        return int((circuits + _JOB_COST * -(-circuits // most_circuits)).sum())

    def total(shots: int) -> int:
        repeats, rest = np.divmod(values, shots)
        by_value = np.bincount(np.unique(rest[rest > 0], return_inverse=True)[1], weights[rest > 0])
        by_digit = [_digits(rest, radix) @ weights for radix in _RADIXES]
        return cost(repeats[None] @ weights) + min(map(cost, [by_value, *by_digit]))

    largest = int(values[-1])
    tried = {*values[:: -(-len(values) // _VALUES_TRIED)].tolist(), largest}
    tried |= {int(np.gcd.reduce(values)), *(1 << k for k in range(largest.bit_length()))}
    tried |= {value // -(-value // most_shots) for value in tried} | {min(most_shots, largest)}
    return int(min(sorted((s for s in tried if s <= most_shots), reverse=True), key=total))


def _digits(values: Ints, radix: int) -> Ints:
    """One row for each place."""
    places = radix ** np.arange(int(values.max()).bit_length() // (radix.bit_length() - 1) + 1)
    return np.asarray(values // places[:, None] % radix)
