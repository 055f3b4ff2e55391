"""Shots that were stored together, and how to find results among thousands of such batches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.runs import codec
from bellscope.runs.store import Store

SUMMARY_BATCHES = 64
"""A summary repeats the arrays of so many batches, so that opening a run reads few files. This
number is part of the format."""
_KEYS = ("circuits", "counts", "digests", "stamps")


@dataclass(frozen=True, eq=False)
class Batch:
    """Each array has one entry for each result in it."""

    name: str
    round: int
    circuits: Ints
    blocks: Ints
    counts: Ints
    digests: Array
    stamps: Ints
    starts: Ints
    """Where each result begins in the batch's file, in bytes."""
    times: Floats | None = None
    """Those that the lab reported, and NaN for the others."""

    def by_block(self) -> Iterator[tuple[int, slice]]:
        """Each stretch of neighbouring results that belong to one block."""
        changes = np.flatnonzero(self.blocks[1:] != self.blocks[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(self.blocks)]):
            if stop > start:
                yield int(self.blocks[start]), slice(start, stop)


class Fingerprints:
    """Where results were stored, by the digests of their shots."""

    def __init__(self) -> None:
        self.owners: dict[int, tuple[int, int]] = {}
        """The round and the circuit that first had each digest."""
        self._stamps: dict[tuple[int, int, int], set[int]] = defaultdict(set)

    def add(self, digest: int, index: int, circuit: int, stamp: int) -> None:
        self.owners.setdefault(digest, (index, circuit))
        self._stamps[digest, index, circuit].add(stamp)

    def add_batch(self, batch: Batch) -> None:
        known = batch.digests != 0
        columns = (array[known].tolist() for array in (batch.digests, batch.circuits, batch.stamps))
        for digest, circuit, stamp in zip(*columns, strict=True):
            self.add(digest, batch.round, circuit, stamp)

    def stamps(self, digest: int, index: int, circuit: int) -> set[int]:
        """Those of one circuit's results that have this digest."""
        return self._stamps.get((digest, index, circuit), set())


def write_batch(
    store: Store, index: int, parts: Sequence[Array], arrays: Mapping[str, Array]
) -> None:
    """Store the packed shots of round `index` that `arrays` describe."""
    listed = store.manifest["batches"]
    name = f"shots/{len(listed) + 1}"
    store.write(f"{name}.b8", [part.ravel().data for part in parts])
    codec.write_arrays(store, f"{name}.npz", arrays)
    listed.append({"name": name, "round": index + 1})
    for number in range(store.manifest.get("summaries", 0), len(listed) // SUMMARY_BATCHES):
        _write_summary(store, number)
        store.manifest["summaries"] = number + 1


def read_batches(store: Store, first: int) -> Iterator[dict[str, Array]]:
    """The arrays of each batch, but for the `first` so many."""
    listed, summaries = store.manifest["batches"], store.manifest.get("summaries", 0)
    for number in range(first // SUMMARY_BATCHES, summaries):
        yield from _read_summary(store, number)[max(first - number * SUMMARY_BATCHES, 0) :]
    for entry in listed[max(first, summaries * SUMMARY_BATCHES) :]:
        yield codec.read_arrays(store, f"{entry['name']}.npz")


def _summary_name(number: int) -> str:
    return f"shots/summary-{number + 1}.npz"


def _write_summary(store: Store, number: int) -> None:
    listed = store.manifest["batches"][number * SUMMARY_BATCHES :][:SUMMARY_BATCHES]
    batches = [codec.read_arrays(store, f"{entry['name']}.npz") for entry in listed]
    sizes = np.array([len(batch["circuits"]) for batch in batches])
    joined = {key: np.concatenate([batch[key] for batch in batches]) for key in _KEYS}
    times = [b.get("times", np.full(size, np.nan)) for b, size in zip(batches, sizes, strict=True)]
    more = {"sizes": sizes, "times": np.concatenate(times)}
    codec.write_arrays(store, _summary_name(number), joined | more)


def _read_summary(store: Store, number: int) -> list[dict[str, Array]]:
    joined = codec.read_arrays(store, _summary_name(number))
    timed, batches = ~np.isnan(joined["times"]), []
    for start, stop in pairwise([0, *np.cumsum(joined["sizes"]).tolist()]):
        keys = (*_KEYS, "times") if timed[start:stop].any() else _KEYS
        batches.append({key: joined[key][start:stop] for key in keys})
    return batches
