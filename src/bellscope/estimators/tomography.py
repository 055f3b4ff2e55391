"""Imported settings that need weights: a channel's product inputs, or a state's rotated bases.

The Paulis fall into groups that rest on the same means: a channel's entries with one output, or
a state's Paulis on the same qubits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats, Ints
from bellscope.estimators import duals
from bellscope.estimators.histograms import Histograms
from bellscope.paulis.lists import PauliList, X
from bellscope.runs.record import Record

_FEW_UNKNOWNS = 81
"""Up to 3^4 unknowns are solved for even from fewer settings, which may fix some. By hand."""
_WIDEST_SOLVED = 22
"""A product input of more qubits has more entries than can be asked for."""
_KEPT_SOLUTIONS = 4
"""Chosen by hand: it trades memory for solving the same design again."""


def needs_weights(record: Record) -> bool:
    if not record.is_imported:
        return False
    block = record.rounds[0].blocks[0]
    return block.source == "rotated" or block.inputs is not None


@dataclass(frozen=True, eq=False)
class Group:
    """The means that some rows rest on. Settings that are alike for these rows form a cell."""

    rows: Ints
    components: Bytes
    """For each row and qubit, the component of a setting's vector that multiplies it."""
    settings: Ints
    vectors: Floats
    cells: Ints
    entries: Ints
    places: Ints
    """For each of the histograms' `entries`, its place in `settings`."""
    signs: Floats
    counts: Ints

    @cached_property
    def shots(self) -> Floats:
        return np.asarray(np.bincount(self.places, self.counts), np.float64)

    @cached_property
    def means(self) -> Floats:
        return np.asarray(np.bincount(self.places, self.counts * self.signs) / self.shots)

    @cached_property
    def cell_shots(self) -> Floats:
        return np.asarray(np.bincount(self.cells, self.shots), np.float64)

    @cached_property
    def cell_means(self) -> Floats:
        return np.asarray(np.bincount(self.cells, self.shots * self.means) / self.cell_shots)


class Tomography:
    """The shots of such a run, with the vectors of its settings."""

    def __init__(self, record: Record) -> None:
        self._block, pieces = record.rounds[0].blocks[0], record.pieces(0, 0)
        self._qubits = record.setup.qubits
        self.histograms = Histograms.of(pieces, [piece.rows for piece in pieces])
        self._solutions: dict[tuple[bytes, bytes], duals.LeastSquaresDual] = {}

    @property
    def has_axes_or_inputs(self) -> bool:
        return self._block.axes is not None or self._block.inputs is not None

    def groups(self, paulis: PauliList) -> Iterator[Group]:
        """Rows that no setting bears on, and entries whose output is the identity, are in none."""
        block, is_channel = self._block, self._block.inputs is not None
        if not len(paulis) or not self.has_axes_or_inputs:
            return
        outputs = paulis.codes[:, -self._qubits :]
        keys, owners = PauliList(outputs if is_channel else np.minimum(outputs, 1)).unique()
        members = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
        for key, rows in zip(keys.codes, members, strict=True):
            read = key != 0
            if is_channel:
                matching = block.bases[:, self._qubits :][:, read] == key[read]
                settings = np.flatnonzero(matching.all(axis=1))
                components = paulis.codes[rows, : self._qubits]
                vectors, kinds = self._vectors[settings], self._input_kinds[settings]
            else:
                settings, components = np.arange(len(block)), outputs[rows][:, read] - np.uint8(X)
                vectors, kinds = self._vectors[:, read], _kinds(self._axis_kinds[:, read])
            if read.any() and len(settings):
                entries, places = self.histograms.entries(settings)
                outcomes = self.histograms.signs(entries, read), self.histograms.counts[entries]
                cells = np.unique(kinds, return_inverse=True)[1]
                yield Group(rows, components, settings, vectors, cells, entries, places, *outcomes)

    def least_squares(self, group: Group) -> duals.LeastSquaresDual | None:
        """A solution for the group's cells, where it is small enough and may determine anything."""
        _, qubits, size = group.vectors.shape
        unknowns, cells = size**qubits, len(group.cell_shots)
        hopeless = self._block.axes is not None and unknowns > max(cells, _FEW_UNKNOWNS)
        smaller = min(unknowns, cells)
        too_large = max(smaller, len(group.rows)) * cells > duals.MOST_DESIGN_ENTRIES
        too_large |= smaller > duals.MOST_UNKNOWNS
        if hopeless or too_large or qubits > _WIDEST_SOLVED:
            return None
        vectors = np.empty((cells, qubits, size))
        vectors[group.cells] = group.vectors
        # Rounded weights cost little accuracy, and let a channel's outputs share one solution.
        weights = 4.0 ** np.round(np.log2(group.cell_shots / np.median(group.cell_shots)) / 2)
        key = vectors.tobytes(), weights.tobytes()
        if key not in self._solutions:
            if len(self._solutions) >= _KEPT_SOLUTIONS:
                self._solutions.clear()
            self._solutions[key] = duals.LeastSquaresDual(vectors, weights)
        return self._solutions[key]

    def name(self, setting: int) -> str:
        """A setting as its record gives it, or the record's number."""
        block = self._block
        if block.inputs is None:
            return f"record {setting + 1}"
        states = zip(block.bases[setting], block.inputs[setting], strict=False)
        label = "".join(("+-", "rl", "01")[pauli - X][sign] for pauli, sign in states)
        (basis,) = PauliList(block.bases[setting : setting + 1, self._qubits :]).labels()
        return f"input {label} in basis {basis}"

    @cached_property
    def _vectors(self) -> Floats:
        block = self._block
        if block.axes is not None:
            return block.axes
        assert block.inputs is not None
        signs = 1.0 - 2 * block.inputs[:, :, None]
        return np.asarray(np.eye(4)[0] + signs * np.eye(4)[block.bases[:, : self._qubits]])

    @cached_property
    def _input_kinds(self) -> Ints:
        assert self._block.inputs is not None
        return _kinds(2 * self._block.bases[:, : self._qubits] + self._block.inputs)

    @cached_property
    def _axis_kinds(self) -> Ints:
        """[setting, qubit]: equal axes get equal numbers."""
        return np.column_stack([_kinds(axes) for axes in self._vectors.round(9).swapaxes(0, 1)])


def traceless(paulis: PauliList, channel: bool) -> Bools:
    """The entries whose output is the identity, which are zero for every channel."""
    return np.asarray(channel & ~paulis.codes[:, paulis.qubits // 2 :].any(axis=1))


def _kinds(rows: Floats | Ints | Bytes) -> Ints:
    """A number for each row, which equal rows share."""
    keys = np.ascontiguousarray(rows + 0)
    return np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), return_inverse=True)[1]
