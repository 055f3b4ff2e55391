"""Rounds of circuits, held as arrays. `runs.wiring` spells a circuit out as gates."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bellscope.arrays import Array, Bytes, Ints
from bellscope.circuits.gates import Gate

Source = Literal["subject", "identity", "product", "mirror"]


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
    """What is measured. All but `subject` are calibrations, and cost no query: `identity` is the
    Choi state of no gate, `product` a product state, and `mirror` the state that `gates` undo."""
    choi: bool = False
    gates: tuple[Gate, ...] = ()
    """A Clifford circuit that one copy passes through before it is read in `bases`."""
    frames: Bytes | None = None
    """The twirl: a Pauli code for each wire, applied between the source and the measurement."""
    flips: Bytes | None = None
    """The bits that `frames` invert, to be inverted again when the shots are read."""
    pair_frames: Bytes | None = None
    """The twirl of a Choi state's Bell pairs: a Pauli code for both halves of each."""
    inputs: Bytes | None = None
    """Set where a channel is probed with no reference qubits: input k is the eigenstate of
    `bases[:, k]` with eigenvalue (-1)^inputs[:, k]."""
    targets: Bytes | None = None
    """Set where each circuit stands for one randomly drawn entry: that entry."""
    time: float | None = None
    """How long a Hamiltonian acts."""

    def __len__(self) -> int:
        return len(self.shots)

    def take(self, rows: Array) -> Block:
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
        return self.copies if self.source == "subject" else 0


@dataclass(frozen=True, eq=False)
class Round:
    """Circuits that were all chosen before any of them ran."""

    blocks: tuple[Block, ...]
    method: str
    purpose: str
    share: float
    """The part of delta that intervals from this round's shots may spend."""
    stake: float = 0.0
    """The weight of this round in an observable's interval; see `stats.betting`."""
    note: str = ""
    """What the user should know before spending it."""
    chosen: Bytes | None = None
    """Set in the first round after a search: the Paulis that it found."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What else that search concluded, as JSON."""

    @cached_property
    def starts(self) -> Ints:
        """The number in the round of each block's first circuit, then the total."""
        return np.cumsum([0, *map(len, self.blocks)])

    @cached_property
    def shots(self) -> Ints:
        return np.concatenate([np.zeros(0, np.int64), *(block.shots for block in self.blocks)])

    @cached_property
    def queries_per_shot(self) -> Ints:
        each = np.array([block.queries_per_shot for block in self.blocks], np.int64)
        return np.repeat(each, np.diff(self.starts))

    @property
    def queries(self) -> int:
        return int(self.shots @ self.queries_per_shot)

    def locate(self, circuit: int) -> tuple[int, int]:
        """The block, and the row in it, of a circuit's number."""
        block = int(np.searchsorted(self.starts, circuit, side="right")) - 1
        return block, circuit - int(self.starts[block])
