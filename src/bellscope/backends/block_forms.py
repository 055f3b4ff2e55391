"""A block's circuits as OpenQASM 2 and as recipes, with all that they share worked out once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.pulses import QUARTER_TURN
from bellscope.formats.circuits.qasm.writing import Qasm2Writer, can_write, number_text
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block, unpack_paulis
from bellscope.runs.sequences import Call, Layer, Repeat, Sequence, flipping_part, sequence_of

_EIGENSTATES = np.frombuffer(b"??+-rl01", np.uint8).reshape(4, 2)
"""[Pauli code, whether the eigenvalue is -1]"""
_ANGLES = np.array([number_text(turns * QUARTER_TURN) for turns in range(4)], object)
_OPEN_ANGLE = np.inf
"""Marks the angles that differ between circuits. No subject has such an angle."""


class Recipe(NamedTuple):
    """See `PendingCircuit`."""

    input: str | None = None
    twirl: tuple[str, ...] | None = None
    basis: str | None = None


class BlockForms:
    def __init__(self, block: Block, subject: Circuit | None, slot: Gate) -> None:
        self._block, self.subject, self._slot = block, subject, slot
        self._rows: dict[str, Any] = {}
        self.depth = block.queries_per_shot // block.copies

    def qasm2(self, row: int) -> str:
        if not self._block.pulsed:
            return self._writer.text(self._sequence.circuit(pulsed=False, row=row).gates)
        return self._template % tuple(_ANGLES[self._row_of(Sequence.quarter_turns, row)].tolist())

    def recipe(self, row: int) -> Recipe:
        recipe: Recipe = self._row_of(self._recipes, row)
        return recipe

    def _row_of(self, compute: Callable[[Sequence], Any], row: int) -> Any:
        """Compute for all rows at once; but repeats can be so deep that they go one by one."""
        if self._block.repeats:
            return compute(sequence_of(self._block.take(np.s_[row : row + 1])))[0]
        if compute.__name__ not in self._rows:
            self._rows[compute.__name__] = compute(self._sequence)
        return self._rows[compute.__name__][row]

    @cached_property
    def _sequence(self) -> Sequence:
        return sequence_of(self._block)

    @cached_property
    def _writer(self) -> Qasm2Writer:
        if self.subject is not None and can_write(self.subject):
            return Qasm2Writer(self._block.wires, subject=self.subject)
        return Qasm2Writer(self._block.wires, declare=self._slot)

    @cached_property
    def _template(self) -> str:
        """Pulsed circuits differ only in the angles of their layers."""
        first = sequence_of(self._block.take(np.s_[:1])).circuit(pulsed=True).gates
        opened = [Gate("rz", (wire,), (_OPEN_ANGLE,)) for wire in range(self._block.wires)]
        text = self._writer.text(opened[g.qubits[0]] if g.name == "rz" else g for g in first)
        return text.replace(f"({number_text(_OPEN_ANGLE)})", "(%s)")

    def _recipes(self, sequence: Sequence) -> list[Recipe]:
        depth, wires, nothing = self.depth, sequence.wires, [Recipe()] * len(self._block)
        match sequence.preparation, sequence.body, sequence.measurement:
            case [] | [Layer()] as preparation, [Call() | Repeat() as body], [Layer() as last]:
                if depth and wires != len(self._slot.qubits):
                    return nothing
                if isinstance(body, Repeat) and body.frames.shape[1] != depth:
                    return nothing
            case _:
                return nothing
        rows = len(last.bases)
        twirls, inputs = np.zeros((rows, depth + 1, wires), np.uint8), ["0" * wires] * rows
        if preparation and isinstance(first := preparation[0], Layer):
            # The label takes the part of the Pauli that flips the eigenstate.
            flips = flipping_part(first.paulis, first.bases)
            twirls[:, 0] = first.paulis ^ flips
            inputs = [row.tobytes().decode() for row in _EIGENSTATES[first.bases, np.sign(flips)]]
        if isinstance(body, Repeat):
            twirls[:, :-1] ^= unpack_paulis(body.frames, wires)
        twirls[:, -1] ^= last.paulis
        strings, bases = (PauliList(c.reshape(-1, wires)).labels() for c in (twirls, last.bases))
        by_row = (tuple(strings[j : j + depth + 1]) for j in range(0, len(strings), depth + 1))
        return list(map(Recipe, inputs, by_row, bases))
