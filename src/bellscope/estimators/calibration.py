"""The factor by which a twirled measurement shrinks each Pauli, from a round's calibration shots.

Each factor is a product of a few means of ±1, so its interval comes from exact binomial ones.
Where a Pauli's letters were calibrated in different circuits, one shot of each circuit is joined
into one: if errors are local, the joined parity has the product of the letters' factors as mean.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints, Words
from bellscope.circuits.gates import Gate
from bellscope.estimators.tally import Tally, View, bell_planes, has_odd_ys, tally_two_copies
from bellscope.kernels.parity import Parities
from bellscope.kernels.planes import to_planes
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.runs.plan import Block, Source
from bellscope.runs.record import Record
from bellscope.runs.shots import row_bytes
from bellscope.stats.betting import Doubt
from bellscope.stats.binomial import Number

ONE_SIGMA = 0.32
_STRONG = 20
"""A mean of at least this many standard errors is safe to expand to first order."""


class Part(NamedTuple):
    """A mean that enters a factor. Parts from different sources share no shots."""

    tally: Tally
    power: float
    source: Source


@dataclass(frozen=True, eq=False)
class Factor:
    """An estimate and its bounds. A lower bound of 0 means that the signal may be gone."""

    value: Floats
    low: Floats
    high: Floats
    spread: Floats
    """The relative error that one calibration shot would leave, for planning the next."""
    doubts: Floats
    """For each row, the fields of a `Doubt` of (true factor / estimate - 1)."""

    @classmethod
    def exact(cls, size: int, value: float = 1.0) -> Factor:
        estimate, low, high = np.full((3, size), value)
        return cls(estimate, low, high, np.zeros(size), np.zeros((size, 4)))

    def doubt_of_sum(self, sizes: Floats) -> Doubt:
        """The error that these factors put on a sum whose terms are at most so large."""
        return Doubt(*(sizes @ self.doubts).tolist())


def product(parts: Sequence[Part], alpha: Number) -> Factor:
    """The product of each tally's mean raised to its power. Noise never amplifies."""
    powers = np.array([[part.power] for part in parts])
    shots = np.array([np.maximum(part.tally.shots, 1) for part in parts])
    means = np.maximum(np.nan_to_num([part.tally.mean for part in parts]), 1e-12)
    ends = [part.tally.interval(np.asarray(alpha) / len(parts)) for part in parts]
    least, most = np.maximum(np.swapaxes(ends, 0, 1), 1e-12)
    raw, low, high = (
        np.prod(np.where(powers > 0, first, second) ** powers, axis=0)
        for first, second in ((means, means), (least, most), (most, least))
    )
    usable = (low >= 1e-6) & (least > 1e-12).all(axis=0)
    value, low, high = np.minimum([raw, low * usable, high], 1)
    spread = np.sum(np.abs(powers) * _spread((means + least) / 2), axis=0)

    # Rows whose true means are all strong are expanded. The shots may leave open which they are.
    floor = _STRONG / np.sqrt(shots)
    surely, maybe = (least >= floor).all(axis=0), (most >= floor).all(axis=0)
    strong, sizes = np.clip(least, floor, 1), np.abs(powers)
    errors = np.clip(np.maximum(means / strong - 1, 1 - means / most), 0, 0.99)
    higher_orders = np.prod((1 - errors) ** -sizes, axis=0) - 1 - np.sum(sizes * errors, axis=0)
    whole = relative_error(value, low, high)
    deviations, sources = (
        sizes * _spread(strong) / np.sqrt(shots),
        np.array([p.source for p in parts]),
    )
    independent = [deviations[sources == source].sum(axis=0) for source in np.unique(sources)]
    doubts = [
        whole,
        maybe * np.linalg.norm(independent, axis=0),
        maybe * np.sum(2 * sizes / (strong * shots), axis=0),
        np.maximum(maybe * (higher_orders + raw - value), ~surely * whole),
    ]
    return Factor(value, low, high, spread, np.transpose(doubts))


def standard_error(parts: Sequence[Part]) -> Floats:
    """About the relative standard error of `product`, if its parts are independent."""
    variance = np.zeros(len(parts[0].tally.shots))
    for tally, power, _ in parts:
        least = np.maximum(tally.interval(ONE_SIGMA)[0], 1e-12)
        variance += (power * _spread(least)) ** 2 / np.maximum(tally.shots, 1)
    return np.sqrt(variance)


def relative_error(value: Floats, low: Floats, high: Floats) -> Floats:
    return np.asarray(np.maximum(high - value, value - low) / np.maximum(value, 1e-12))


def _spread(mean: Floats) -> Floats:
    return np.asarray(np.sqrt(1 - mean**2) / mean)


class Calibration:
    """The calibration shots of one round."""

    def __init__(self, record: Record, index: int) -> None:
        self._record, self._index = record, index
        self._blocks = record.rounds[index].blocks
        self._numbers: dict[tuple[int, Source, tuple[Gate, ...]], int] = {
            (block.copies, block.source, block.gates): number
            for number, block in enumerate(self._blocks)
            if block.source != "subject"
        }

    @cached_property
    def _whole(self) -> list[int]:
        """The block that is the `pauli` method's circuit without its subject, if there is one."""
        is_pauli = self._record.rounds[self._index].method == "pauli"
        return list(self._numbers.values()) if is_pauli else []

    def covers(self, copies: int) -> bool:
        return (copies, "product", ()) in self._numbers or (copies == 1 and bool(self._whole))

    def two_copy_parts(self, paulis: PauliList) -> list[Part]:
        """The parts of the factor on each square."""
        if (number := self._numbers.get((2, "identity", ()))) is None:
            return [Part(self._bell(paulis), 1.0, "product")]
        # The identity's Choi state calibrates the diagonal entry whole. The rest corrects that
        # for the output qubits whose letters differ.
        doubled = _input_twice(paulis)
        differ = paulis.codes != doubled.codes
        return [
            Part(
                tally_two_copies(doubled, self._record.pieces(self._index, number)), 1.0, "identity"
            ),
            Part(self._bell(PauliList(paulis.codes * differ)), 1.0, "product"),
            Part(self._bell(PauliList(doubled.codes * differ)), -1.0, "product"),
        ]

    def one_copy_parts(
        self, paulis: PauliList, view: View, block: Block | None = None
    ) -> list[Part]:
        """The parts of the factor on each row of `view`, measured as `block` does or locally."""
        if self._whole:
            # Only diagonal entries reach this circuit, and each is read as a product of its bits.
            letters = PauliList(paulis.codes[view.rows, : paulis.qubits // 2])
            bits = np.hstack([letters.x, letters.z]).astype(np.uint8)
            return [Part(_parities(bits, *self._planes(self._whole[0])), 1.0, "identity")]
        parts, read = [], view.codes
        deep = block is not None and bool(block.gates)
        if deep:
            # The mirror holds the gates twice and the readout once.
            parts.append(Part(_parities(read, *self._alike("mirror", block)), 0.5, "mirror"))
        if (1, "identity", ()) in self._numbers:
            doubled = _input_twice(paulis[view.rows]).codes
            inputs = PauliList(doubled[:, : paulis.qubits // 2])
            if not deep:
                read, doubled = read * (doubled == 0), doubled * (read == 0)
            made = _parities(inputs.codes, *self._pairs).negated(has_odd_ys(inputs))
            parts += [
                Part(made, 1.0, "identity"),
                Part(_parities(doubled, *self._readout), -1.0, "product"),
            ]
        return [*parts, Part(_parities(read, *self._readout), 0.5 if deep else 1.0, "product")]

    def _bell(self, paulis: PauliList) -> Tally:
        return _parities(paulis.codes, *self._bell_letters).negated(has_odd_ys(paulis))

    @cached_property
    def _readout(self) -> tuple[Words, int]:
        return self._alike("product", None)

    @cached_property
    def _bell_letters(self) -> tuple[Words, int]:
        shots, pairs = self._by_letter(2, "product"), self._record.question.width
        letters = [bell_planes(packed, pairs)[:, j] for j, packed in enumerate(shots)]
        return np.stack(letters, axis=1), len(shots[0])

    @cached_property
    def _pairs(self) -> tuple[Words, int]:
        shots, width = self._by_letter(1, "identity"), self._record.question.width
        planes = np.stack([to_planes(packed, width) for packed in shots], axis=1)
        return planes[: width // 2] ^ planes[width // 2 :], len(shots[0])

    def _alike(self, source: Source, block: Block | None) -> tuple[Words, int]:
        return self._planes(self._numbers[1, source, block.gates if block else ()])

    def _planes(self, number: int) -> tuple[Words, int]:
        """Planes for a calibration whose bits are ideally 0, whatever the letter."""
        packed, _ = self._load(number)
        planes = to_planes(packed, self._record.question.width)
        return np.stack([planes] * 3, axis=1), len(packed)

    def _by_letter(self, copies: int, source: Source) -> list[Bytes]:
        """Equally many shots of the X, the Y and the Z circuits."""
        number = self._numbers[copies, source, ()]
        packed, rows = self._load(number)
        letters = self._blocks[number].bases[rows, 0]
        # Counts arrive sorted by outcome, and joined shots must be independent.
        shuffler = np.random.default_rng(0)
        places = [shuffler.permutation(np.flatnonzero(letters == code)) for code in (X, Y, Z)]
        return [packed[place[: min(map(len, places))]] for place in places]

    def _load(self, number: int) -> tuple[Bytes, Ints]:
        block, pieces = self._blocks[number], self._record.pieces(self._index, number)
        nothing = np.zeros((0, row_bytes(block.width * block.copies)), np.uint8)
        rows = [np.zeros(0, np.int64), *(np.repeat(p.rows, p.counts) for p in pieces)]
        return np.concatenate([nothing, *(piece.load() for piece in pieces)]), np.concatenate(rows)


def _parities(codes: Bytes, planes: Words, shots: int) -> Tally:
    return Tally(np.full(len(codes), shots), Parities(codes).count_odd(planes))


def _input_twice(entries: PauliList) -> PauliList:
    """The diagonal entries with the same inputs. A Bell pair's errors all act on its input."""
    return PauliList(np.tile(entries.codes[:, : entries.qubits // 2], 2))
