"""Fill a round's waiting circuits from a simulator, as a lab would from a device."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from bellscope import progress
from bellscope.arrays import Ints
from bellscope.backends.jobs import notes
from bellscope.backends.protocol import Preview, Runner
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.loaded import Loaded
from bellscope.backends.simulators.repeats import Repeated
from bellscope.runs.record import Delivery, Record

_SHOTS_AT_ONCE, _BITS_AT_ONCE, _BYTES_TO_A_BATCH = 1 << 22, 1 << 28, 1 << 26
"""Chosen by hand, to bound the memory in use and the work that a kill loses."""


class Filler(Runner):
    """The simulators' runner. Simulated shots cost nothing, so it keeps no notes of jobs."""

    is_simulated = True

    def __init__(
        self, record: Record, load: Callable[[bool], Loaded | Repeated], faults: Faults
    ) -> None:
        super().__init__("the simulator", record)
        self._loaded, self._faults = cache(load), faults

    def faults(self) -> Faults:
        return self._faults

    def _load(self) -> Loaded | Repeated:
        """The simulator for the last round, which repeats the subject or does not."""
        last = self.record.rounds[-1].blocks if self.record.rounds else ()
        return self._loaded(any(block.repeats for block in last))

    def check_fit(self) -> None:
        self._load()

    def preview(self) -> Preview:
        missing = self.record.missing()
        return self.summary(missing, jobs=int(missing.any()))

    def submit(self) -> list[str]:
        if self.record.missing().any():
            notes.first_job(self.record, self.name)
            fill_round(self.record, self._load(), self._faults.seed)
        return []


def fill_round(record: Record, simulator: Loaded | Repeated, seed: int | None) -> None:
    """Sample what the last round lacks, storing as it goes so that a rerun picks up from there.

    It gives way to another process that stores shots meanwhile: with the same seed those are the
    very shots drawn here. The caller then asks again what is missing.
    """
    index, missing, batches = len(record.rounds) - 1, record.missing(), len(record.batches)
    round_ = record.rounds[index]
    rng = np.random.default_rng(None if seed is None else [seed, 1, batches])
    waiting: list[Delivery] = []
    # A lab runs the circuits in the order of `pending`, and the chip drifts meanwhile.
    in_order, lateness = round_.shots[round_.order], np.zeros(len(missing))
    lateness[round_.order] = (np.cumsum(in_order) - in_order / 2) / in_order.sum()

    def stored() -> bool:
        nonlocal batches
        with record.editing():
            if len(record.batches) != batches:
                return False
            record.add_batch(index, waiting)
        batches += 1
        waiting.clear()
        return True

    with progress.task(f"Simulating round {index + 1}", int(missing.sum())) as advance:
        for number, block in enumerate(round_.blocks):
            wanted = missing[round_.starts[number] : round_.starts[number + 1]]
            size = min(_SHOTS_AT_ONCE, _BITS_AT_ONCE // block.wires)
            for rows, counts in _portions(wanted, size):
                late = lateness[round_.starts[number] + rows]
                shots = simulator.sample(block, rows, counts, rng, late)
                waiting.append(Delivery(number, rows, counts, shots))
                advance(int(counts.sum()))
                full = sum(delivery.packed.nbytes for delivery in waiting) >= _BYTES_TO_A_BATCH
                if full and not stored():
                    return
    if waiting:
        stored()


def _portions(counts: Ints, size: int) -> Iterator[tuple[Ints, Ints]]:
    edges = np.concatenate([[0], np.cumsum(counts)])
    for low in range(0, edges[-1], size):
        portion = np.diff(np.clip(edges, low, low + size))
        yield np.flatnonzero(portion), portion[portion > 0]
