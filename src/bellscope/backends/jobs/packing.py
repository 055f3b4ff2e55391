"""Share a round's shots among jobs, each of which runs all its circuits equally often.

IBM's samplers refuse a job whose circuits differ in shots, and the others split it. Rounding up
would overspend, so a circuit's shots are made up exactly, from repeats in a few jobs. A device
drifts, so nearly all shots go into jobs that hold data and calibration in the same proportions.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.errors import InputError

MOST_CIRCUITS = 5_000
MOST_SHOTS_IN_ALL = 2_000_000
"""Chosen by hand, to bound a job's size in memory and what is lost when one fails."""

# The rest are chosen by hand too. They trade fewer jobs against fewer circuits and less drift.
_JOB_COST = 1_000
"""One more place in a queue is taken to be as bad as this many more circuits."""
_RADIXES, _VALUES_TRIED = (4, 8, 32), 24
"""The bases in which leftover shots are split into digits, and the shot counts that are tried."""
_MOST_LEFT_OVER = 0.05
"""The part of any block's shots that may go into jobs that do not mix the blocks in proportion."""
_MOST_REPEATS = 12
"""The mean number of repeats of a circuit that such mixing may cost, beyond one full job."""
_STRETCHES = 4
"""A job runs one block after another, so it is cut into stretches that each hold all blocks."""


@dataclass(frozen=True, eq=False)
class Load:
    """One job: `shots` of each of `circuits`, in this order. They may repeat."""

    shots: int | Ints
    circuits: Ints


def checked_limit(name: str, given: float | None, stated: int | None = None) -> int | None:
    """The stricter of the limit that the user has given and the one that the device states."""
    if given is not None and not (isinstance(given, Real) and given >= 1 and given % 1 == 0):
        raise InputError(f"{name} must be a whole number of at least 1; got {given!r}")
    return min((int(n) for n in (given, stated) if n), default=None)


def pack_jobs(
    wanted: Ints,
    max_circuits: int | None,
    max_shots: int | None,
    blocks: Ints | None = None,
    lateness: Floats | None = None,
) -> list[Load]:
    """Jobs, in the order in which to send them, that give circuit j exactly `wanted[j]` shots.

    Where `blocks` has each circuit's block, they are spread over the jobs by their `lateness`.
    """
    most_circuits = min(max_circuits or MOST_CIRCUITS, MOST_CIRCUITS)
    most_shots = min(max_shots or MOST_SHOTS_IN_ALL, MOST_SHOTS_IN_ALL)
    common = None if blocks is None else _common_shots(wanted, blocks, most_shots)
    # Where no shot count suits all blocks, they can still alternate, job by job.
    least_jobs = 2 if blocks is not None and common is None else 1
    places = np.arange(len(wanted)) / len(wanted) if lateness is None else lateness
    timed: list[tuple[float, Load]] = []
    while wanted.any():
        shots = common or _next_shots(wanted[wanted > 0], most_circuits, most_shots)
        repeats, wanted = np.divmod(wanted, shots)
        circuits = np.repeat(np.arange(len(wanted)), repeats)
        repeat = np.arange(len(circuits)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        circuits = circuits[np.argsort((repeat + places[circuits]) / repeats[circuits])]
        jobs = -(-len(circuits) // min(most_circuits, MOST_SHOTS_IN_ALL // shots))
        jobs = min(max(jobs, least_jobs), len(circuits))
        common, offset = None, 0.5 / (1 + len(timed))
        for number, part in enumerate(np.array_split(circuits, jobs)):
            time = 0.5 if jobs == 1 else (number + (1 - offset if number % 2 else offset)) / jobs
            timed.append((time, Load(shots, _in_stretches(part))))
    return [load for _, load in sorted(timed, key=lambda pair: pair[0])]


def _in_stretches(circuits: Ints) -> Ints:
    """Block by block, forwards and then backwards, which cancels a steady drift."""
    stretches = enumerate(np.array_split(circuits, _STRETCHES))
    return np.concatenate([np.sort(part)[:: -1 if number % 2 else 1] for number, part in stretches])


def _common_shots(wanted: Ints, blocks: Ints, most_shots: int) -> int | None:
    """The largest shot count whose repeats make up nearly all of every block, if affordable."""
    pairs, weights = np.unique([blocks, wanted], axis=1, return_counts=True)
    totals = np.bincount(pairs[0], pairs[1] * weights)
    fewest = wanted.sum() / (MOST_CIRCUITS + _MOST_REPEATS * np.count_nonzero(wanted))
    largest = min(int(totals[totals > 0].min(initial=most_shots)), int(wanted.max()), most_shots)
    for shots in np.unique(np.geomspace(1, max(largest, 1), 2000).astype(int))[::-1].tolist():
        left = np.bincount(pairs[0], pairs[1] % shots * weights)
        if shots >= fewest and (left <= _MOST_LEFT_OVER * totals).all():
            return int(shots)
    return None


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
