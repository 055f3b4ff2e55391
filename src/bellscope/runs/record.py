"""A run as a learner sees it: the question, the rounds and every shot, but never the subject."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.errors import InputError
from bellscope.runs import codec
from bellscope.runs.batches import Batch, Fingerprints, read_batches, write_batch
from bellscope.runs.blocks import Block
from bellscope.runs.pieces import Piece, poolable_shots, thinned, usable_shots
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.runs.shots import row_bytes
from bellscope.runs.store import Store

CIRCUIT_ID = re.compile(r"r(\d{1,4})-(\d{5,9})-([0-9a-f]{6})")
LOOKS_SHARE = 0.05
"""For all looks at a round but that at its completion, as a part of the round's own share.
Chosen by hand: it widens a finished round's intervals by under 1%."""

_PIECE_BYTES = 1 << 21
"""About the size of a core's L2 cache."""


@dataclass(frozen=True, eq=False)
class Delivery:
    """Raw shots to store: `counts[j]` of circuit `rows[j]` of one block, then the next one's."""

    block: int
    rows: Ints
    counts: Ints
    packed: Bytes
    digest: int = 0
    """Identifies the content of a user's result, so that it is not counted twice."""
    stamp: int = 0
    """When that result's file was last written, in nanoseconds."""
    time: float | None = None
    """How long a Hamiltonian really acted, if the lab reported that."""


class Record:
    """`asked` is what the question's own type stored beside the `setup`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.setup, self.asked = codec.read_question(store)
        self._forget()
        self._catch_up()

    def _forget(self) -> None:
        self.rounds: list[Round] = []
        self.batches: list[Batch] = []
        self._taken: list[Ints] = []
        self._row_bytes: list[Ints] = []
        """For each block of each round."""
        self._stretches: dict[tuple[int, int], list[tuple[Batch, slice]]] = defaultdict(list)
        """Where the results of each round's blocks lie."""
        self._fingerprints, self._fingerprinted = Fingerprints(), 0

    @staticmethod
    def begin(store: Store, setup: Setup, asked: Mapping[str, Any]) -> None:
        """Start a run in `store`, which may hold a subject already."""
        codec.write_question(store, setup, asked)
        identity = hashlib.sha256()
        for name in store.manifest["files"]:
            identity.update(store.read(name).tobytes())
        token = identity.hexdigest()[:6]
        store.manifest |= {"token": token, "rounds": 0, "batches": [], "jobs": []}

    @property
    def path(self) -> Path | None:
        """The run's folder, or None while it is in memory."""
        return self._store.path

    @property
    def first_version(self) -> int:
        """The format in which the run was begun."""
        return self._store.first_version

    def checksum(self, file: str) -> str:
        """The SHA-256 of a stored file. A run in memory has none."""
        return str(self._store.entry(file).get("sha256", ""))

    @property
    def jobs(self) -> list[dict[str, Any]]:
        """What has been sent to a device. Change it only inside `editing`."""
        jobs: list[dict[str, Any]] = self._store.manifest["jobs"]
        return jobs

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Lock the run, catch up with other processes, and commit all changes or none."""
        try:
            with self._store.editing():
                self._catch_up()
                yield
        finally:
            self._catch_up()

    def refresh(self) -> None:
        """See what other processes have added."""
        self._store.load()
        self._catch_up()

    def add_round(self, round_: Round) -> None:
        codec.write_round(self._store, len(self.rounds), round_)
        self.rounds.append(round_)
        self._store.manifest["rounds"] += 1
        self._catch_up()

    def add_batch(self, index: int, deliveries: Sequence[Delivery]) -> None:
        """Store shots of round `index`."""
        starts, sizes = self.rounds[index].starts, [len(d.rows) for d in deliveries]
        entries = {
            "circuits": np.concatenate([starts[d.block] + d.rows for d in deliveries]),
            "counts": np.concatenate([d.counts for d in deliveries]).astype(np.int64),
            "digests": np.repeat(np.array([d.digest for d in deliveries], np.uint64), sizes),
            "stamps": np.repeat(np.array([d.stamp for d in deliveries], np.int64), sizes),
        }
        if any(d.time for d in deliveries):
            entries["times"] = np.repeat([d.time or np.nan for d in deliveries], sizes)
        write_batch(self._store, index, [d.packed for d in deliveries], entries)
        self._catch_up()

    def fingerprints(self) -> Fingerprints:
        """Those of all stored results. Do not add to them."""
        for batch in self.batches[self._fingerprinted :]:
            self._fingerprints.add_batch(batch)
        self._fingerprinted = len(self.batches)
        return self._fingerprints

    def taken(self, index: int) -> Ints:
        """The shots stored for each circuit of a round. Do not change the array."""
        return self._taken[index]

    def look(self, index: int) -> float:
        """The part of a round's share of delta that an answer may spend now.

        Shots arrive in batches, and a user may look after each. The batch that fills the round
        gets the whole share. Any other gets so little that all looks hold together.
        """
        batches = [batch for batch in self.batches if batch.round == index]
        if not batches:
            return 1.0
        wanted, taken = self.rounds[index].shots, self.taken(index)
        if (taken >= wanted).all():
            if len(batches) == 1:
                return 1.0
            before = taken - np.bincount(batches[-1].circuits, batches[-1].counts, len(taken))
            if (before < wanted).any():
                return 1.0
        return LOOKS_SHARE / len(batches) / (len(batches) + 1)

    def share(self, index: int) -> float:
        """The part of delta that a round's intervals may spend now."""
        return self.rounds[index].share * self.look(index)

    @property
    def least_look(self) -> float:
        """The same as `look`, for an interval that pools all rounds."""
        return min(map(self.look, range(len(self.rounds))), default=1.0)

    def missing(self) -> Ints:
        """The shots that each circuit of the last round still waits for."""
        if not self.rounds:
            return np.zeros(0, np.int64)
        return np.asarray(np.maximum(self.rounds[-1].shots - self.taken(len(self.rounds) - 1), 0))

    @property
    def only_repeats(self) -> bool:
        """Whether no circuit so far measures the subject in one call."""
        return all(block.repeats for block in self.blocks)

    @property
    def is_imported(self) -> bool:
        return bool(self.rounds) and self.rounds[0].purpose == "imported"

    @property
    def queries(self) -> int:
        pairs = zip(self._taken, self.rounds, strict=True)
        return sum(int(taken @ round_.queries_per_shot) for taken, round_ in pairs)

    @property
    def evolution_time(self) -> float:
        """How long a Hamiltonian has acted, over all queries."""
        total = 0.0
        for batch in self.batches:
            round_ = self.rounds[batch.round]
            queries = batch.counts * round_.queries_per_shot[batch.circuits]
            total += float(self._times(batch) @ queries)
        return total

    def _times(self, batch: Batch) -> Floats:
        """Of each result, as reported or else as planned."""
        blocks = self.rounds[batch.round].blocks
        planned = np.array([block.time or 0.0 for block in blocks])[batch.blocks]
        return planned if batch.times is None else np.where(batch.times > 0, batch.times, planned)

    def pieces(self, index: int, block: int, by_circuit: bool = False) -> list[Piece]:
        """The stored shots of one block, as far as they can be pooled; or `by_circuit`, all."""
        first, last = self.rounds[index].starts[block : block + 2]
        stretches = self._stretches.get((index, block), ())
        pieces = [piece for stretch in stretches for piece in self.cut(*stretch)]
        taken = self.taken(index)[first:last]
        usable = taken if by_circuit else poolable_shots(self.rounds[index].blocks[block], taken)
        return pieces if usable is taken else thinned(pieces, usable)

    def unused(self) -> int:
        """The stored shots that estimates leave out, to keep a twirl or input signs balanced."""
        return sum(int(n.sum() - usable_shots(block, n).sum()) for block, n in self._by_block())

    @property
    def blocks(self) -> Iterator[Block]:
        return (block for round_ in self.rounds for block in round_.blocks)

    def _by_block(self) -> Iterator[tuple[Block, Ints]]:
        """Each block of each round, with the shots stored for its circuits."""
        for round_, taken in zip(self.rounds, self._taken, strict=True):
            yield from zip(round_.blocks, np.split(taken, round_.starts[1:-1]), strict=False)

    def cut(self, batch: Batch, entries: slice) -> Iterator[Piece]:
        """Neighbouring results of one block, in pieces. Each piece's shape has its real time."""
        round_ = self.rounds[batch.round]
        block = int(batch.blocks[entries.start])
        shape, rows = round_.blocks[block], batch.circuits[entries] - round_.starts[block]
        if batch.times is not None and shape.time:
            times = self._times(batch)[entries]
            if len(changes := np.flatnonzero(np.diff(times)) + entries.start + 1):
                for start, stop in pairwise([entries.start, *changes, entries.stop]):
                    yield from self.cut(batch, slice(start, stop))
                return
            shape = replace(shape, time=float(times[0]))
        size = row_bytes(round_.blocks[block].wires)
        counts, starts = batch.counts[entries], batch.starts[entries]
        end = int(starts[-1] + counts[-1] * size)
        # An odd number of tiles keeps the bit planes from competing for the same cache sets.
        step = size * (min(max(_PIECE_BYTES // size >> 11, 4), 24) | 1) << 11
        for low in range(starts[0], end, step):
            high = min(low + step, end)
            first, last = np.searchsorted(starts, low, "right") - 1, np.searchsorted(starts, high)
            sizes = counts[first:last].copy()
            sizes[-1] = (high - starts[last - 1]) // size
            sizes[0] -= (low - starts[first]) // size
            yield Piece(self._store, shape, f"{batch.name}.b8", low, rows[first:last], sizes)

    def circuit_id(self, index: int, circuit: int) -> str:
        """A name that no circuit of another run is likely to have."""
        return f"r{index + 1}-{circuit:05d}-{self._store.manifest['token']}"

    def find(self, circuit_id: str) -> tuple[int, int]:
        """The round and the number of the circuit that has this id."""
        match = CIRCUIT_ID.fullmatch(circuit_id.lower())
        if match and match[3] != self._store.manifest["token"]:
            raise InputError(
                f"circuit {circuit_id} belongs to another run: the ids of this one end in "
                f"{self._store.manifest['token']}"
            )
        if match and 1 <= int(match[1]) <= len(self.rounds):
            index, circuit = int(match[1]) - 1, int(match[2])
            if circuit < len(self.rounds[index].shots):
                return index, circuit
        raise InputError(
            f"this run has no circuit {circuit_id!r}. Name each result after the id that "
            f"`bellscope pending` gives, such as {self.circuit_id(0, 0)}.json"
        )

    def _catch_up(self) -> None:
        """Make the lists match the manifest, which others add to and a failure rolls back."""
        rounds, batches = self._store.manifest["rounds"], self._store.manifest["batches"]
        if rounds < len(self.rounds) or len(batches) < len(self.batches):
            self._forget()
        self.rounds += [codec.read_round(self._store, j) for j in range(len(self.rounds), rounds)]
        for round_ in self.rounds[len(self._taken) :]:
            self._taken.append(np.zeros_like(round_.shots))
            self._row_bytes.append(np.array([row_bytes(block.wires) for block in round_.blocks]))
        first = len(self.batches)
        for entry, arrays in zip(batches[first:], read_batches(self._store, first), strict=True):
            index = entry["round"] - 1
            blocks = self.rounds[index].starts.searchsorted(arrays["circuits"], "right") - 1
            sizes = arrays["counts"] * self._row_bytes[index][blocks]
            batch = Batch(
                entry["name"], index, blocks=blocks, starts=sizes.cumsum() - sizes, **arrays
            )
            np.add.at(self._taken[index], batch.circuits, batch.counts)
            self.batches.append(batch)
            for block, entries in batch.by_block():
                self._stretches[index, block].append((batch, entries))
            self._retime(batch)

    def _retime(self, batch: Batch) -> None:
        """With ancillas, a reported time holds for all circuits that were planned with its own."""
        round_ = self.rounds[batch.round]
        if batch.times is not None and all(block.inputs is None for block in round_.blocks):
            reported = zip(self._times(replace(batch, times=None)), self._times(batch), strict=True)
            real = {float(planned): float(time) for planned, time in reported if planned}
            blocks = (replace(b, time=real.get(b.time or 0.0, b.time)) for b in round_.blocks)
            self.rounds[batch.round] = replace(round_, blocks=tuple(blocks))
