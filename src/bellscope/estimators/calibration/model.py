"""Which calibrations make up the factor on a Pauli, for each way of measuring it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np

from bellscope.arrays import Array, Bools, Bytes, Floats, Ints
from bellscope.estimators.calibration.attenuation import Attenuation
from bellscope.estimators.calibration.flips import Logs, summed
from bellscope.estimators.calibration.preparation import Mismatch
from bellscope.estimators.calibration.shots import Register
from bellscope.estimators.calibration.stages import Stage
from bellscope.estimators.tally import View, tally_one_copy
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record

MIRROR, COPIES = "mirror", "copies"

_registers: WeakKeyDictionary[Record, dict[tuple[object, ...], Register]] = WeakKeyDictionary()


class Calibration:
    """The calibration shots of one round."""

    def __init__(self, record: Record, index: int) -> None:
        self._record, self._index, self._round = record, index, record.rounds[index]
        self._width = record.setup.width

    def covers(self, copies: int) -> bool:
        """Whether the round calibrates its measurement of so many copies."""
        register = self.register(copies)
        if copies == 1 and self._round.calibrates_itself:
            return register.block("identity") is not None
        return any(register.block("product", number) is not None for number in (1, copies))

    @property
    def depends_on_letters(self) -> bool:
        """Whether `local` may differ between Paulis on the same qubits."""
        return self._record.setup.choi

    def register(self, copies: int) -> Register:
        """Planning and answering ask about the same shots many times, so they are read once."""
        record, known = self._record, _registers.setdefault(self._record, {})
        shots = int(record.taken(self._index).sum())
        key = self._index, copies, shots, record.setup.preparation_error
        if key not in known:
            # The cache must not keep its own key alive.
            known[key] = Register(proxy(record), self._index, copies * self._width)
        return known[key]

    def local(self, paulis: PauliList, least_wait: int = 0) -> Attenuation:
        """For one copy, read in each Pauli's own bases, at the round's last time if it has any.

        A plan may leave out a wait that has fewer than `least_wait` shots for each letter.
        """
        wait = next((b for b in reversed(self._round.blocks) if b.source == "wait"), None)
        factor = Attenuation.none(len(paulis))
        if wait is not None and wait.shots.sum() >= 3 * least_wait:
            factor = self.register(1).waited(factor, self._references(paulis.codes), wait.time)
        return self._one_copy(factor, paulis, paulis.codes != 0, None)

    def one_copy(self, paulis: PauliList, seen: Sequence[tuple[Block, View]]) -> Attenuation:
        """A row for each row of each view, measured as its block does. All have the same time."""
        paulis = paulis[np.concatenate([view.rows for _, view in seen])]
        read = np.vstack([view.codes != 0 for _, view in seen])
        mirrors = None
        if any(block.gates for block, _ in seen) and not self._round.calibrates_itself:
            logs = zip(*(self._mirror(block, view) for block, view in seen), strict=True)
            numbers = [self._mirrors[block.gates] + 1 if block.gates else 0 for block, _ in seen]
            sizes = [len(view.rows) for _, view in seen]
            mirrors = Logs(*map(np.concatenate, logs)), np.repeat(numbers, sizes)
        waiting, time = self._references(paulis.codes), seen[0][0].time
        factor = self.register(1).waited(Attenuation.none(len(paulis)), waiting, time)
        return self._one_copy(factor, paulis, read, mirrors)

    def two_copies(self, paulis: PauliList, time: float | None = None) -> Attenuation:
        """For the square of each Pauli."""
        register, codes = self.register(2), paulis.codes
        factor, read = Attenuation.none(len(paulis)), np.hstack([paulis.x, paulis.z])
        if register.block("product", 2) is None:
            return _read_out(factor, register, read, read.astype(np.int8), -read.astype(np.int8))
        # The eigenstates of the Bell calibration are no better than the |0> that they come from.
        started = (codes != 0).astype(np.int8)
        if register.block("identity", 2) is None:
            factor = register.bell.applied(factor, codes)
        else:
            # The identity's Choi state calibrates the diagonal entry whole. The rest corrects that
            # for the output qubits whose letters differ.
            doubled = _input_twice(codes)
            factor = register.choi_pairs.applied(factor, doubled[:, : self._width // 2])
            factor = register.bell.applied(factor, codes, doubled)
            started -= doubled != 0
            factor = self._through_memory(factor, codes, time)
        if register.readout is not None:
            factor = factor.times_individual(register.readout.beyond_sites(read))
        factor = factor.times(-np.tile(started, 2), *register.preparation)
        # Each copy's reference waits for its own subject, and the stored copy for the other's.
        waiting = np.hstack([self._references(codes), codes * self._memory])
        return register.waited(factor, waiting, time, np.repeat([2, 1], self._width))

    def mismatch(self, alpha: float) -> float:
        """A q such that any Pauli's values in the two copies differ by at most q·(1 + |value|)."""
        return 0.0 if self.starts is None else self.starts.total(alpha)

    @property
    def starts(self) -> Mismatch | None:
        """How the starts of a state's two copies differ, if one is moved into memory."""
        return self._mismatch(None) if self._memory and not self._record.setup.choi else None

    def excess_of_sum(self, qubits: Array, parts: Floats) -> tuple[float, float]:
        """The most by which errors that strike two sites raise a sum of squares on these qubits,
        if each is corrected site by site; and the variance of that bound.

        `parts[site, letter, site, letter]` is the sum of the squares that have both letters.
        """
        register, half = self.register(2), self._width // 2
        is_reference = (qubits < half) * float(self._record.setup.choi)
        references = np.outer(is_reference, is_reference)[:, None, :, None]
        scaled: list[tuple[Stage, Array, Floats | float]] = []
        if register.block("product", 2) is not None:
            scaled.append((register.bell, qubits, 1.0))
        if register.block("identity", 2) is not None:
            scaled.append((register.choi_pairs, qubits % half, references))
        if (wait := register.wait(None)) is not None:
            scaled += [(wait, self._width + qubits, self._memory), (wait, qubits, 2 * references)]
        excess = (
            sum(float((s.pair_excess(at) * parts * scale).sum()) for s, at, scale in scaled) / 2
        )
        if register.readout is None:
            return excess, 0.0
        # The readout's rates are known for each two bits. X reads a pair's first, and Y both.
        read, bits = np.array([[1, 0], [1, 1], [0, 1]]), np.c_[qubits, self._width + qubits].ravel()
        of_bits = np.einsum("jakb,ac,bd->jckd", parts, read, read).reshape(len(bits), -1)
        rates, variances = (table[np.ix_(bits, bits)] for table in register.readout.correlations)
        return excess + 2 * float((of_bits * rates).sum()), 8 * float(
            (of_bits**2 * variances).sum()
        )

    def _one_copy(
        self, factor: Attenuation, paulis: PauliList, read: Bools, mirror: tuple[Logs, Ints] | None
    ) -> Attenuation:
        """`mirror` has each row's mirror and its number, which is 0 for a row without one."""
        register, inputs = self.register(1), PauliList(paulis.codes[:, : self._width // 2])
        if self._round.calibrates_itself:
            whole = register.flips("identity")
            assert whole is not None
            # Only diagonal entries reach this circuit, and each is read as a product of its bits.
            return factor.times_individual(whole.parities(np.hstack([inputs.x, inputs.z])))
        readout = register.block("product")
        assert readout is not None and register.readout is not None
        # Reading |0> also shows its preparation, which the data's readout does not have.
        powers, started = read.astype(np.float32), -read.astype(np.int8)
        if mirror is not None:
            # A mirror holds the gates twice, and either half may have all of the error.
            logs, numbers = mirror
            deep = numbers > 0
            beyond = register.readout.beyond_sites(read).value * deep
            gap = deep * (summed(powers, register.readout_logs.value) + beyond - logs.value)
            factor = factor.times_mirrors(logs._replace(value=(logs.value - beyond) / 2), numbers)
            factor = factor.unsettled(MIRROR, *[np.maximum(gap, 0) / 2] * 2)
            powers[deep] /= 2
        doubled = _input_twice(paulis.codes) != 0
        if register.block("identity") is not None:
            factor, powers = register.pairs.applied(factor, inputs.codes), powers - doubled
        if register.block("identity") is not None or readout.inputs is not None:
            started += doubled
        return _read_out(factor, register, read, powers, started)

    def _mirror(self, block: Block, view: View) -> Logs:
        """What the circuit of a block's gates and their inverse makes of each string."""
        if not block.gates:
            return Logs.exact(np.zeros(len(view.rows)))
        number = self._mirrors[block.gates]
        mirror, codes = self._round.blocks[number], view.codes
        if (mirror.bases == Z).all():
            codes = (codes != 0) * np.uint8(Z)
        plain = View.plain(PauliList(codes))
        tally = tally_one_copy(plain, self._record.pieces(self._index, number))
        weight = np.maximum(tally.shots, 1) / mirror.shots.sum()
        logs = Logs.of_counts(tally.odd, tally.shots, weight)
        return Logs(*(column * codes.any(axis=1) for column in logs))

    @cached_property
    def _mirrors(self) -> dict[object, int]:
        blocks = enumerate(self._round.blocks)
        return {block.gates: number for number, block in blocks if block.source == "mirror"}

    @property
    def _memory(self) -> bool:
        return self.register(2).block("move") is not None

    def _mismatch(self, time: float | None) -> Mismatch:
        register = self.register(2)
        moved = register.flips("move")
        assert moved is not None
        parts = register.readout_logs, moved.logs, register.preparation, register.heating(time)
        return Mismatch.measured(*parts)

    def _through_memory(self, factor: Attenuation, codes: Bytes, time: float | None) -> Attenuation:
        """In a Choi state, a wire that the swap leaves in 1 is only an error of a Bell pair."""
        if not self._memory:
            return factor
        inputs = PauliList(codes[:, : self._width // 2])
        factor = factor.times(np.hstack([inputs.x, inputs.z]), self.register(2).heating(time))
        # The identity's Choi state has such errors together with the stored input's letter only.
        bound = 2 * summed(codes != _input_twice(codes), self._mismatch(time).chances).clip(0)
        return factor.unsettled(COPIES, bound, bound)

    def _references(self, codes: Bytes) -> Bytes:
        """The letters on the reference qubits of a Choi state, and none elsewhere."""
        waits = self._record.setup.choi & (np.arange(self._width) < self._width // 2)
        return np.asarray(codes * waits, np.uint8)


def _read_out(
    factor: Attenuation, register: Register, read: Bools, powers: Array, started: Array
) -> Attenuation:
    """Multiply by the readout factors to `powers`, and the preparation factors to `started`.

    Correlated errors among the bits that are `read` are included.
    """
    block, readout = register.block("product"), register.readout
    assert block is not None and readout is not None
    factor = factor.times(powers, register.readout_logs).times(started, *register.preparation)
    factor = factor.times_individual(readout.beyond_sites(read))
    factor = factor.times_individual(Logs.exact(-register.unbalanced(read)))
    if not block.bias:
        return factor
    return replace(factor, offset_variance=summed(read, _bias_variances(block, readout.logs)))


def _bias_variances(block: Block, logs: Logs) -> Floats:
    """A bit's bias is the mean of what it reads from 0 and from 1."""
    assert block.flips is not None
    ones = block.shots @ block.flips / block.shots.sum()
    return np.asarray((logs.variance + logs.reach**2) / (4 * ones * (1 - ones)))


def _input_twice(entries: Bytes) -> Bytes:
    """The diagonal entries with the same inputs."""
    return np.tile(entries[:, : entries.shape[1] // 2], 2)
