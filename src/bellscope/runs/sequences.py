"""A block's circuits as one sequence of steps, which files, devices and simulators all follow.

A step holds a row for each circuit, and its `parts` are the gates of one row. Register c is
wires c·width to (c + 1)·width - 1.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from bellscope.arrays import Bytes
from bellscope.circuits.gates import (
    SLOT,
    Circuit,
    Gate,
    basis_change,
    bell_measurement,
    inverse,
    pauli_gates,
)
from bellscope.circuits.pulses import pulse_gates, quarter_turns, z_rotations
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.runs.blocks import Block, Source, unpack_paulis


class Layer(NamedTuple):
    """One-qubit gates on the first wires: a Pauli, and then the rotation from a basis to Z.

    A layer that `prepares` is the inverse. Either way the Pauli faces the subject, and so twirls
    the errors of the layer's pulses.
    """

    paulis: Bytes
    bases: Bytes
    prepares: bool = False

    def quarter_turns(self) -> Bytes:
        """[circuit, rz gate]: the angles of its pulsed parts."""
        turns = quarter_turns(self.paulis, self.bases, self.prepares)
        return turns.mT.reshape(-1, 2 * self.bases.shape[1])

    def parts(self, pulsed: bool, row: int = 0) -> list[list[Gate]]:
        paulis, bases, prepares = self.paulis[row], self.bases[row], self.prepares
        if pulsed:
            return pulse_gates(quarter_turns(paulis, bases, prepares), prepares)
        gates = pauli_gates(paulis.tolist()) + basis_change(bases.tolist())
        return [inverse(gates) if prepares else gates]


class Phases(NamedTuple):
    """An I or a Z on each wire, which takes no pulse."""

    paulis: Bytes

    def quarter_turns(self) -> Bytes:
        return np.where(self.paulis == Z, 2, 0).astype(np.uint8)

    def parts(self, pulsed: bool, row: int = 0) -> list[list[Gate]]:
        return [z_rotations(self.quarter_turns()[row])]


class Fixed(NamedTuple):
    """Gates that all circuits of the block share, or their inverse if `undone`."""

    gates: tuple[Gate, ...]
    undone: bool = False
    measuring: bool = True
    """Whether they are a measurement's gates, or a calibration of those."""

    def parts(self, pulsed: bool, row: int = 0) -> list[list[Gate]]:
        return [inverse(self.gates) if self.undone else list(self.gates)]


class Call(NamedTuple):
    """The slots that the subject fills at one moment: one for each copy, or none."""

    gates: tuple[Gate, ...] = ()

    def parts(self, pulsed: bool, row: int = 0) -> list[list[Gate]]:
        return [list(self.gates)]


Step = Layer | Phases | Fixed | Call


class Repeat(NamedTuple):
    """A call that is made again and again, each time after a layer of Paulis."""

    call: Call
    frames: Bytes
    """[circuit, call, byte], packed."""

    def quarter_turns(self, wires: int) -> Bytes:
        paulis = unpack_paulis(self.frames, wires).reshape(-1, wires)
        layers = Layer(paulis, np.full_like(paulis, Z))
        return layers.quarter_turns().reshape(len(self.frames), -1)

    def steps(self, wires: int) -> Iterator[Step]:
        in_z = np.full((len(self.frames), wires), Z, np.uint8)
        for packed in self.frames.swapaxes(0, 1):
            yield Layer(unpack_paulis(packed, wires), in_z)
            yield self.call


Shape = Literal["copies", "wait", "calibration", "repeats"]


class Sequence(NamedTuple):
    """What is done to `wires` qubits between their start in |0> and their readout in Z."""

    wires: int
    preparation: tuple[Step, ...]
    body: tuple[Step | Repeat, ...]
    measurement: tuple[Step, ...]
    shape: Shape
    """But for `repeats`, a simulator may take a short cut, since all twirls but the readout's
    cancel: each copy takes one call, or other wires wait for one call, or there is no call."""

    def steps(self) -> Iterator[Step]:
        for step in (*self.preparation, *self.body, *self.measurement):
            yield from step.steps(self.wires) if isinstance(step, Repeat) else (step,)

    def quarter_turns(self) -> Bytes:
        """[circuit, rz gate]: the angles of all its layers, if they are pulsed."""
        return np.hstack(
            [
                step.quarter_turns(self.wires) if isinstance(step, Repeat) else step.quarter_turns()
                for step in (*self.preparation, *self.body, *self.measurement)
                if not isinstance(step, Fixed | Call)
            ]
        )

    def circuit(self, pulsed: bool, row: int = 0) -> Circuit:
        """One circuit's gates, with its slots empty.

        Barriers keep a compiler from cancelling a calibration against itself, or merging pulses.
        """
        barrier, gates = Gate("barrier", tuple(range(self.wires))), list[Gate]()
        for step in self.steps():
            for part in step.parts(pulsed, row):
                gates += [*part, barrier] if part or pulsed else []
        return Circuit(self.wires, tuple(gates[:-1]))


def sequence_of(block: Block) -> Sequence:
    return _BUILDERS[block.source](block)


def circuit_of(block: Block, row: int) -> Circuit:
    return sequence_of(block.take(np.array([row]))).circuit(block.pulsed)


def flipping(bases: Bytes) -> Bytes:
    """A Pauli that inverts the outcome of each basis."""
    return np.where(bases == Z, X, Z).astype(np.uint8)


def flipping_part(paulis: Bytes, bases: Bytes) -> Bytes:
    """What is left of each Pauli without the letter that its basis's eigenstates ignore."""
    return np.asarray(((paulis != 0) & (paulis != bases)) * flipping(bases), np.uint8)


def _copies(block: Block) -> Sequence:
    if block.memory:
        return _through_memory(block)
    return _sequence(block, _inputs(block, range(block.copies)), [_calls(block)], "copies")


def _through_memory(block: Block, eigenstates: bool = False) -> Sequence:
    """Make a copy, swap it into the second register, and make the next in its place."""
    width, inner = block.wires // 2, _given(block, block.inner_frames)
    first, bases, swapped = np.s_[:, :width], np.full_like(inner, Z), np.roll(inner, width, axis=1)
    if eigenstates:
        # They are made by the twirl's layers, so that they take no further pulse.
        bases[first] = block.bases
        swapped[first] = PauliList(swapped[first]).x * flipping(block.bases)
    # Three CNOTs, since two would let the second register's |0> spoil the stored copy.
    forth = tuple(Gate("cx", (k, width + k)) for k in range(width))
    back = tuple(Gate("cx", (width + k, k)) for k in range(width))
    move: list[Step] = [Fixed(forth + back + forth, measuring=False)]
    if block.pulsed or eigenstates:
        held, stored = _given(block, block.wait_frames), np.arange(block.wires) >= width
        move.insert(0, Layer(inner ^ held * ~stored, bases, eigenstates))
        move.append(Layer(swapped ^ held * stored, bases, prepares=True))
    call, second = _calls(block), _inputs(block, range(block.copies - 1, block.copies))
    return _sequence(block, _inputs(block, range(1)), [call, *move, *second, call], "copies")


def _product(block: Block) -> Sequence:
    if block.memory:
        return _through_memory(block, eigenstates=True)
    sequence = _sequence(block, [], [Call()], "calibration")
    if block.copies == 1:
        return sequence
    layer = Layer(_given(block, block.frames), np.tile(block.bases, 2), prepares=True)
    return sequence._replace(measurement=(layer, Fixed(block.entangler)))


def _mirror(block: Block) -> Sequence:
    eigenstates = Layer(_given(block, None), block.bases, prepares=True)
    return _sequence(block, [eigenstates, Fixed(block.gates, undone=True)], [Call()], "calibration")


def _cnots(block: Block, passes: int) -> Sequence:
    body: list[Step] = []
    for number in range(passes):
        body += [Phases((_given(block, block.inner_frames) >> number & 1) * Z), Fixed(block.gates)]
    return _sequence(block, [], body, "calibration")


def _waiting(block: Block) -> Sequence:
    eigenstates = Layer(_given(block, block.wait_frames), block.bases, prepares=True)
    return _sequence(block, [eigenstates], [_calls(block)], "wait")


def _repeats(block: Block) -> Sequence:
    frames, call = block.repeat_frames, _calls(block)
    assert frames is not None and block.prepared is not None, "imported records have no circuits"
    start = Layer(unpack_paulis(frames[:, 0], block.wires), block.prepared, prepares=True)
    end = Layer(_given(block, block.frames), block.bases)
    return Sequence(block.wires, (start,), (Repeat(call, frames[:, 1:]),), (end,), "repeats")


_BUILDERS: dict[Source, Callable[[Block], Sequence]] = {
    "subject": _copies,
    "identity": _copies,
    "move": _through_memory,
    "product": _product,
    "repeat": _repeats,
    "twirls": _repeats,
    "mirror": _mirror,
    "transfer": partial(_cnots, passes=1),
    "echo": partial(_cnots, passes=2),
    "wait": _waiting,
    "rest": _waiting,
}


def _sequence(block: Block, preparation: list[Step], body: list[Step], shape: Shape) -> Sequence:
    """Add the measurement, whose twirl also takes off the Paulis that waiting wires hold."""
    paulis = _given(block, block.frames) ^ _given(block, block.wait_frames)
    bases, measurement = block.bases[:, -block.wires :], list[Step]()
    if entangler := block.entangler:
        measurement += [Layer(paulis, np.full_like(paulis, Z))] if block.pulsed else []
        measurement.append(Fixed(entangler))
    if block.copies == 1:
        measurement.append(Layer(_given(block, None) if entangler else paulis, bases))
    known = shape if block.queries_per_shot else "calibration"
    return Sequence(block.wires, tuple(preparation), tuple(body), tuple(measurement), known)


def _inputs(block: Block, copies: range) -> list[Step]:
    """What the subject acts on, for these copies side by side from the first register on."""
    half, wires = block.width // 2, len(copies) * block.width
    if block.inputs is not None:
        bases = block.bases[:, :half]
        paulis = block.inputs * flipping(bases) ^ _given(block, block.pair_frames)
        return [Layer(paulis, bases, prepares=True)]
    if not block.choi:
        return []
    gates = (g for k in range(0, wires, block.width) for g in inverse(bell_measurement(half, k)))
    pairs = Fixed(tuple(gates), measuring=False)
    if block.pair_frames is None:
        return [pairs]
    by_copy = block.pair_frames.reshape(len(block), block.copies, half)[:, copies]
    paulis = np.tile(by_copy, 2).reshape(-1, wires) ^ _given(block, block.wait_frames)[:, :wires]
    return [pairs, Layer(paulis, np.full_like(paulis, Z), prepares=True)]


def _calls(block: Block) -> Call:
    if not block.queries_per_shot:
        return Call()
    time = () if block.time is None else (block.time,)
    return Call(tuple(Gate(SLOT, wires, time) for wires in dict.fromkeys(block.subject_wires)))


def _given(block: Block, frames: Bytes | None) -> Bytes:
    return np.zeros((len(block), block.wires), np.uint8) if frames is None else frames
