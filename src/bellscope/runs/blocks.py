"""Families of circuits, held as arrays. `runs.sequences` spells a circuit out as gates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from bellscope.arrays import Array, Bytes, Floats, Ints
from bellscope.circuits.gates import Gate, bell_measurement
from bellscope.paulis.lists import Y

MAX_DEPTH = 100_000
"""Chosen by hand, above the best depth for any gate of today."""

Source = Literal[
    "subject",
    "rotated",
    "repeat",
    "twirls",
    "identity",
    "product",
    "mirror",
    "transfer",
    "echo",
    "move",
    "wait",
    "rest",
]
"""What a circuit measures. All but the first three are calibrations.

- `rotated`: the subject, in imported shots whose bases are not Pauli bases.
- `repeat`: the subject `depth` times, on a product eigenstate and with no reference qubits.
- `twirls`: the same without the subject, which shows the errors of the twirl's own gates.
- `identity`: the Choi state of no gate; or with `inputs`, those inputs alone.
- `product`: |0...0>; or for two copies, a product eigenstate.
- `mirror`: the state that `gates` undo.
- `transfer`, `echo`: |0...0> after the CNOTs in `gates`, applied once or twice.
- `move`: |0...0> after the swap that moves a copy into memory.
- `wait`, `rest`: product eigenstates that wait while the subject runs in `slot`, or do not wait.
"""


class Split(NamedTuple):
    """The portions of observables' coefficients that a block's settings are to measure.

    Whatever a round's splits leave of a coefficient is shared equally by the term's shots.
    """

    bases: Bytes
    """A row for each setting."""
    settings: Ints
    terms: Ints
    portions: Floats
    """[entry, observable]: the portion of the term `terms[entry]` in `settings[entry]`."""


@dataclass(frozen=True, eq=False)
class Block:
    """Circuits of one shape, one row of each array per circuit.

    A *copy* is the state being measured, on `width` qubits. For a channel or a Hamiltonian it is
    the Choi state: n reference qubits, then the n that the subject acts on.
    """

    bases: Bytes
    """Pauli codes (X, Y or Z) for each qubit of a copy: the basis in which one copy is read,
    or the eigenstates that a two-copy `product` block prepares."""
    shots: Ints
    copies: int = 1
    """Two copies are read in the Bell basis."""
    source: Source = "subject"
    choi: bool = False
    gates: tuple[Gate, ...] = ()
    """A Clifford circuit that one copy passes through before it is read in `bases`."""
    memory: bool = False
    """Whether both copies are made on the first register, the earlier being swapped out of it."""
    slot: tuple[int, ...] = ()
    """The subject's wires in a `wait` circuit, which `rest` leaves empty."""
    bias: tuple[float, ...] = ()
    """For imported shots, which had no twirl: what the readout adds to each bit's mean of ±1."""
    frames: Bytes | None = None
    """The twirl: a Pauli code for each wire, applied between the source and the measurement."""
    flips: Bytes | None = None
    """The bits that `frames` invert, to be inverted again when the shots are read."""
    pair_frames: Bytes | None = None
    """The twirl of a Choi state's Bell pairs: a Pauli code for both halves of each. With
    `inputs`, a Pauli that leaves each input as it is."""
    inner_frames: Bytes | None = None
    """The twirl of the swap into memory. In `transfer` and `echo`, bit j of a code asks for a Z
    before pass j of the CNOTs."""
    wait_frames: Bytes | None = None
    """The Pauli that each wire holds while it waits for the subject."""
    inputs: Bytes | None = None
    """Set where a channel is probed with no reference qubits: input k is the eigenstate of
    `bases[:, k]` with eigenvalue (-1)^inputs[:, k]."""
    targets: Bytes | None = None
    """Set where each circuit stands for one randomly drawn entry: that entry."""
    axes: Floats | None = None
    """For `rotated`: the Bloch vector of each qubit's outcome 0, unless it was not recorded."""
    time: float | None = None
    """How long a Hamiltonian acts."""
    depth: int = 1
    """How many times `repeat` calls the subject. Each call is a query."""
    prepared: Bytes | None = None
    """For `repeat`: each qubit starts in the +1 eigenstate of this letter, or else of `bases`."""
    repeat_frames: Bytes | None = None
    """[circuit, layer, byte]: its twirl, by `pack_paulis`. The first layer is part of the
    preparation, and one more stands before each call. Only `flips` undoes them."""
    experiment: Ints | None = None
    """What each of its circuits is for: see `layers.outcomes`."""
    split: Split | None = None

    def __len__(self) -> int:
        return len(self.shots)

    def take(self, rows: Array | slice) -> Block:
        """Some of the circuits, in any order and with repeats."""
        arrays: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def width(self) -> int:
        return int(self.bases.shape[1])

    @property
    def wires(self) -> int:
        """The qubits that a circuit takes, and the bits that a shot has."""
        return self.width * self.copies if self.inputs is None else self.width // 2

    @property
    def queries_per_shot(self) -> int:
        calls = self.source in ("subject", "rotated", "repeat", "wait")
        return self.copies * self.depth * calls

    @property
    def repeats(self) -> bool:
        return self.source in ("repeat", "twirls")

    @property
    def pulsed(self) -> bool:
        """Whether one-qubit layers are played as in `circuits.pulses`, which a twirl needs."""
        return self.frames is not None

    @property
    def entangler(self) -> tuple[Gate, ...]:
        """The gates between the twirl and the readout."""
        if self.copies == 2:
            return tuple(bell_measurement(self.width))
        return () if self.source in ("transfer", "echo") else self.gates

    @property
    def subject_wires(self) -> list[tuple[int, ...]]:
        """Where the subject acts for each copy, or would if this were no calibration."""
        if self.slot:
            return [self.slot]
        size, span = self.width // 2 if self.choi else self.width, self.wires // self.copies
        ends = [span] * self.copies if self.memory else range(span, self.wires + 1, span)
        return [tuple(range(end - size, end)) for end in ends]

    def reference_bits(self, rows: Ints | slice = np.s_[:]) -> Bytes:
        """What a Choi state's reference qubits must read to leave these `inputs`; else no columns.

        A reference qubit that reads y leaves its partner in the opposite Y eigenstate.
        """
        if self.inputs is None:
            return self.bases[rows, :0]
        return np.asarray(self.inputs[rows] ^ (self.bases[rows, : self.wires] == Y))


def first_subject_wire(qubits: int, placed: int) -> int:
    """A channel with no reference qubits acts where it would with them, if they are placed."""
    return qubits if placed >= 2 * qubits else 0


def pack_paulis(codes: Bytes) -> Bytes:
    """Four letters to a byte: qubit k has the two bits of weight 4^(k % 4) in byte k // 4."""
    padded = np.zeros((len(codes), -(-codes.shape[1] // 4), 4), np.uint8)
    padded.reshape(len(codes), -1)[:, : codes.shape[1]] = codes
    return np.asarray(
        padded[..., 0] | padded[..., 1] << 2 | padded[..., 2] << 4 | padded[..., 3] << 6
    )


def packed_letter(packed: Bytes, qubit: int) -> Bytes:
    return np.asarray(packed[..., qubit // 4] >> 2 * (qubit % 4) & 3, np.uint8)


def unpack_paulis(packed: Bytes, qubits: int) -> Bytes:
    letters = packed[..., None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
    return np.asarray(
        letters.reshape(*packed.shape[:-1], 4 * packed.shape[-1])[..., :qubits], np.uint8
    )
