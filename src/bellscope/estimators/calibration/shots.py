"""A round's calibration shots, as the errors of each circuit."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from bellscope.arrays import Array, Bools, Bytes, Floats, Ints, Words
from bellscope.estimators.calibration.attenuation import Attenuation
from bellscope.estimators.calibration.flips import READOUT_WEIGHT, WAIT_WEIGHT, Flips, Logs
from bellscope.estimators.calibration.preparation import Preparation, Transfer
from bellscope.estimators.calibration.stages import LETTERS, Stage
from bellscope.estimators.tally import bell_planes
from bellscope.kernels.planes import columns_to_planes, to_planes
from bellscope.paulis.lists import PauliList, Y, Z
from bellscope.runs.blocks import Block, Source
from bellscope.runs.record import Record
from bellscope.runs.shots import row_bytes


class Register:
    """The calibrations on one register, or on two, whose circuits read so many `bits`."""

    def __init__(self, record: Record, index: int, bits: int) -> None:
        self._record, self._index, self._bits = record, index, bits
        self._blocks = {
            number: block
            for number, block in enumerate(record.rounds[index].blocks)
            if block.source not in ("subject", "mirror") and block.width * block.copies == bits
        }
        self._waits: dict[int, Stage] = {}

    def numbers(self, source: Source, copies: int = 1) -> list[int]:
        return [n for n, b in self._blocks.items() if (b.source, b.copies) == (source, copies)]

    def block(self, source: Source, copies: int = 1) -> Block | None:
        return next((self._blocks[number] for number in self.numbers(source, copies)), None)

    def flips(self, source: Source, weight: float = 1.0) -> Flips | None:
        """Of a circuit whose bits are ideally 0."""
        return next((self._zeros(number, weight) for number in self.numbers(source)), None)

    @cached_property
    def readout(self) -> Flips | None:
        return self.flips("product", READOUT_WEIGHT)

    @cached_property
    def readout_logs(self) -> Logs:
        """Each wire's factor in reading |0>.

        Transfers use the same shots, so the variance is doubled to bound their covariance.
        """
        if self.readout is None:
            # No wire's |0> can be worse than the Bell measurement of its pair.
            best = np.max([flips.logs.value for flips in self.bell.letters], axis=0)
            return Logs.exact(np.tile(best / 2, 2))
        logs, uses = self.readout.logs, 2 if self._transfers else 1
        return logs._replace(variance=uses * logs.variance, unit_variance=uses * logs.unit_variance)

    @cached_property
    def readout_bias(self) -> Floats | None:
        """For each wire that is read: what its readout adds to a mean of ±1, over its factor."""
        if self.readout is None:
            return None
        block, rows = self.block("product"), self._load(self.numbers("product")[0])[1]
        assert block is not None and block.flips is not None
        wires = replace(self.readout, planes=self.readout.planes[-block.wires :])
        one, zero = (
            np.exp(wires.among(columns_to_planes(block.flips[rows] == flip)).value)
            for flip in (1, 0)
        )
        return np.asarray((zero - one) / (zero + one))

    def unbalanced(self, read: Bools) -> Floats:
        """The logarithm of what too few patterns add to the readout's factor on each row's parity.

        A pattern multiplies it by 1 ± the bias of each wire, and only first orders always cancel.
        """
        block = self.block("product")
        assert block is not None
        if block.flips is None or self._record.is_imported or len(block) >= 2 * block.wires:
            return np.zeros(len(read))
        assert self.readout_bias is not None
        of_wires = np.log1p((1.0 - 2 * block.flips) * self.readout_bias.clip(-0.9, 0.9))
        of_patterns = read[:, -block.wires :] @ of_wires.T.astype(np.float32)
        return np.asarray(logsumexp(of_patterns, axis=1, b=block.shots / block.shots.sum()), float)

    @cached_property
    def preparation(self) -> Preparation:
        chance = self._record.setup.preparation_error
        if chance is None:
            return Preparation.measured(self.readout_logs, self._transfers)
        stated, readout = Preparation.stated(chance, self._bits), self.block("product")
        if readout is not None and readout.inputs is not None:
            stated.logs.value[: readout.wires] = 0
        return stated

    @cached_property
    def pairs(self) -> Stage:
        """The making of Bell pairs, or of product inputs. Their errors all act on the input."""
        (number,), half = self.numbers("identity"), self._bits // 2
        sites = np.arange(self._bits).reshape(2, half).T
        letters = []
        for letter, packed in zip(LETTERS, self._by_letter(number), strict=True):
            planes = to_planes(packed, self._bits)
            letters.append(_signed(planes[:half] ^ planes[half:], len(packed), letter))
        return self._stage(letters, [sites] * 3)

    @cached_property
    def bell(self) -> Stage:
        """The Bell measurement, and the move into memory where there is one."""
        (number,), half = self.numbers("product", 2), self._bits // 2
        letters = [
            _signed(bell_planes(packed, half)[:, place], len(packed), LETTERS[place])
            for place, packed in enumerate(self._by_letter(number))
        ]
        return self._stage(letters, _bell_bits(half))

    @cached_property
    def choi_pairs(self) -> Stage:
        """All that two copies of the identity's Choi state go through."""
        (number,), half = self.numbers("identity", 2), self._bits // 2
        packed = self._load(number)[0]
        planes = np.bitwise_xor(*np.split(bell_planes(packed, half), 2))
        letters = [Flips(planes[:, place], len(packed)) for place in range(3)]
        return self._stage(letters, [np.hstack(np.split(bits, 2)) for bits in _bell_bits(half)])

    @cached_property
    def rest(self) -> Flips | None:
        return self.flips("rest")

    def wait(self, time: float | None) -> Stage | None:
        """The wait for a subject that acts for this time."""
        number = self._wait_number(time)
        if number is None or self.rest is None:
            return None
        if number not in self._waits:
            shots = self._by_letter(number)
            letters = [Flips(to_planes(p, self._bits), len(p), WAIT_WEIGHT) for p in shots]
            self._waits[number] = Stage(letters, [self.rest] * 3)
        return self._waits[number]

    def waited(
        self, factor: Attenuation, codes: Bytes, time: float | None, repeats: Array | int = 1
    ) -> Attenuation:
        """Multiply by what that wait does to these letters, so many times on each wire."""
        if (stage := self.wait(time)) is None or self.rest is None:
            return factor
        factor = stage.applied(factor, codes, repeats=repeats)
        return factor.times(-np.asarray(repeats, np.int8) * (codes != 0), self.rest.logs)

    def heating(self, time: float | None) -> Logs:
        """What the same wait does to each wire of the second register while it is still in |0>."""
        half, number = self._bits // 2, self._wait_number(time)
        if number is None:
            return Logs.exact(np.zeros(half))
        waited, rested = (
            self._unflipped(block, weight).take(half + np.arange(half))
            for block, weight in ((number, WAIT_WEIGHT), (self.numbers("rest")[0], 1.0))
        )
        total = Logs(*map(np.add, waited, rested))
        return total._replace(value=waited.value - rested.value, reach=waited.reach)

    @cached_property
    def _transfers(self) -> list[Transfer]:
        if self._record.setup.preparation_error is not None:
            return []
        found = []
        for once, twice in zip(self.numbers("transfer"), self.numbers("echo"), strict=True):
            controls, targets = np.array([gate.qubits for gate in self._blocks[once].gates]).T
            found.append((controls, targets, self._zeros(once).logs, self._zeros(twice).logs))
        return found

    def _stage(self, letters: list[Flips], bits: list[Ints]) -> Stage:
        if self.readout is None:
            return Stage(letters, None)
        controls, wires = [self.readout.joined(read) for read in bits], self.readout.logs.value
        inner = [c.logs.value - wires[b].sum(axis=1) for c, b in zip(controls, bits, strict=True)]
        return Stage(letters, controls, inner)

    def _wait_number(self, time: float | None) -> int | None:
        return next((n for n in self.numbers("wait") if self._blocks[n].time == time), None)

    def _unflipped(self, number: int, weight: float) -> Logs:
        block, (packed, rows) = self._blocks[number], self._load(number)
        assert block.wait_frames is not None
        in_z = block.bases[rows, -1] == Z
        zeros = columns_to_planes(~PauliList(block.wait_frames[rows[in_z]]).x)
        return Flips(to_planes(packed[in_z], self._bits), int(in_z.sum()), weight).among(zeros)

    def _zeros(self, number: int, weight: float = 1.0) -> Flips:
        packed = self._load(number)[0]
        return Flips(to_planes(packed, self._bits), len(packed), weight)

    def _by_letter(self, number: int) -> list[Bytes]:
        packed, rows = self._load(number)
        letters = self._blocks[number].bases.min(axis=1)[rows]
        return [packed[letters == letter] for letter in LETTERS]

    def _load(self, number: int) -> tuple[Bytes, Ints]:
        pieces = self._record.pieces(self._index, number)
        nothing = np.zeros((0, row_bytes(self._bits)), np.uint8)
        rows = [np.zeros(0, np.int64), *(np.repeat(p.rows, p.counts) for p in pieces)]
        return np.concatenate([nothing, *(piece.load() for piece in pieces)]), np.concatenate(rows)


def _bell_bits(pairs: int) -> list[Ints]:
    """The bits that each pair reads for XX, YY and ZZ."""
    both = np.arange(2 * pairs).reshape(2, pairs).T
    return [both[:, :1], both, both[:, 1:]]


def _signed(planes: Words, shots: int, letter: int) -> Flips:
    """A Bell pair, and two equal eigenstates in the Bell basis, read -1 for YY."""
    if letter == Y:
        planes = planes ^ columns_to_planes(np.ones((shots, 1), np.uint8))
    return Flips(planes, shots)
