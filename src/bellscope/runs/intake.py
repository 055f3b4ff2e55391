"""Take a lab's results into a run: each for the right circuit, and each once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bellscope.arrays import Words
from bellscope.errors import InputError, located
from bellscope.runs.batches import Fingerprints
from bellscope.runs.record import CIRCUIT_ID, Delivery, Record
from bellscope.runs.shots import Shots

_FURTHEST = 100
"""Chosen by hand: a reported time that is so many times the planned one is in another unit."""
_DISTINCTIVE_OUTCOMES = 24
"""Chosen by hand: two runs of a circuit all but never give equal counts over this many outcomes."""


@dataclass(frozen=True)
class Arrival:
    """The result of one circuit."""

    label: str
    circuit_id: str
    shots: Shots
    stamp: int = 0
    """Tells a file that was written anew from one that was added before."""
    time: float | None = None
    """How long a Hamiltonian really acted, if the lab says so."""


@dataclass(frozen=True)
class Receipt:
    """What `add` did."""

    shots: int
    skipped: tuple[str, ...]
    """The results that the run held already."""


def take_in(record: Record, arrivals: Sequence[Arrival], again: bool = False) -> Receipt:
    """Store all of `arrivals` that are new, or none if any is wrong."""
    with record.editing():
        stored, new, added = record.fingerprints(), Fingerprints(), Counter[tuple[int, int]]()
        deliveries: dict[int, list[Delivery]] = defaultdict(list)
        skipped, shared_times = [], dict[tuple[int, float], float]()
        for arrival in arrivals:
            index, circuit = record.find(arrival.circuit_id)
            round_, size = record.rounds[index], len(arrival.shots)
            digest, distinctive = _fingerprint(arrival.shots)
            twins = [known.stamps(digest, index, circuit) for known in (stored, new)]
            owner = stored.owners.get(digest) or new.owners.get(digest)
            with located(arrival.label):
                _check_name(arrival)
                if distinctive and owner and not any(twins) and not again:
                    raise InputError(
                        f"these very shots are the result of {record.circuit_id(*owner)}, so they "
                        f"cannot be that of {arrival.circuit_id}. Check the file names"
                    )
            # A circuit with few outcomes can give the same counts twice, in a file written anew.
            taken = record.taken(index)[circuit] + added[index, circuit]
            rewritten = all(arrival.stamp not in stamps for stamps in twins)
            coincidence = rewritten and not distinctive and taken + size <= round_.shots[circuit]
            if any(twins) and not (again or coincidence):
                skipped.append(arrival.label)
                continue
            block, row = round_.locate(circuit)
            rows, counts = np.array([row]), np.array([size])
            with located(arrival.label):
                time = _real_time(record, index, block, arrival.time, shared_times)
            facts = digest, arrival.stamp, time
            deliveries[index].append(Delivery(block, rows, counts, arrival.shots.packed, *facts))
            new.add(digest, index, circuit, arrival.stamp)
            added[index, circuit] += size
        for index, group in deliveries.items():
            record.add_batch(index, sorted(group, key=lambda d: (d.block, d.rows[0])))
    return Receipt(sum(len(d.packed) for g in deliveries.values() for d in g), tuple(skipped))


def _real_time(
    record: Record,
    index: int,
    number: int,
    time: float | None,
    shared: dict[tuple[int, float], float],
) -> float | None:
    """The time to store. With ancillas, circuits that were planned with one time are pooled, so
    they must keep to one. `shared` has those that this call has met, by round and planned time."""
    blocks = record.rounds[index].blocks
    if not (planned := blocks[number].time):
        if time:
            raise InputError(f"this circuit has no evolution, so its time is 0 and not {time:g}")
        return None
    if time is not None and not planned / _FURTHEST < time < planned * _FURTHEST:
        raise InputError(
            f"the time {time:g} is far from the planned {planned:g}. Give it in the same unit. If "
            "the lab cannot run such times, plan with --min-time, --max-time and --time-step"
        )
    if blocks[number].inputs is not None:
        return time
    if (index, planned) not in shared:
        same = np.repeat([block.time == planned for block in blocks], list(map(len, blocks)))
        if record.taken(index)[same].any():
            shared[index, planned] = planned
    if (first := shared.setdefault((index, planned), time or planned)) != (time or planned):
        raise InputError(
            f"this circuit ran for {time or planned:g}, and another of the same planned time for "
            f"{first:g}. With ancillas those must share one time: report it for each of them"
        )
    return time


def _check_name(arrival: Arrival) -> None:
    name = arrival.shots.circuit
    if name is None or name == arrival.circuit_id or not CIRCUIT_ID.fullmatch(name):
        return
    raise InputError(
        f"the result says that it comes from circuit {name}, not {arrival.circuit_id}. "
        "Check the file names"
    )


@cache
def _hash_weights(count: int) -> Words:
    return np.frombuffer(hashlib.shake_128().digest(8 * count), np.uint64)


def _fingerprint(shots: Shots) -> tuple[int, bool]:
    """A hash that ignores the order of the shots, and whether chance could not repeat it."""
    total, outcomes = 0, set[int]()
    weights = _hash_weights(shots.packed.shape[1])
    for first in range(0, len(shots), 1 << 16):
        mixed = shots.packed[first : first + (1 << 16)] @ weights + np.uint64(shots.width)
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * (weights[0] | np.uint64(1))
        total += int(mixed.sum())
        if len(outcomes) < _DISTINCTIVE_OUTCOMES:
            outcomes.update(np.unique(mixed).tolist())
    return total % (2**64 - 1) + 1, len(outcomes) >= _DISTINCTIVE_OUTCOMES
