"""What a plan has to know of a question about a repeated layer."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bellscope.arrays import Ints
from bellscope.circuits.gates import Circuit
from bellscope.layers.analysis import Analysis
from bellscope.layers.layer import CliffordLayer
from bellscope.runs.blocks import first_subject_wire
from bellscope.runs.record import Record
from bellscope.runs.setup import Setup
from bellscope.stats.bounded import Bounded

USUAL_DEPTH = 1000
"""The best depth for a gate with an error of about 1e-3. Chosen by hand, to keep circuits sane."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LayerTask(Setup):
    excludes_twirl: ClassVar[bool] = False
    """Whether the errors of the twirl's own gates are measured apart, and taken off."""

    coupling: Ints | None = None
    """[pair, 2]: the neighbours. None stands for the device's, or else the layer's own pairs."""
    coherent: bool = False
    max_depth: int = USUAL_DEPTH

    @cached_property
    def layer(self) -> CliffordLayer:
        return CliffordLayer.of(self.intended or Circuit(self.qubits, ()))

    def analysis(self, record: Record, delta: float) -> Analysis:
        return Analysis(record, self.layer, self.neighbours(record), delta)

    @property
    def forecast_factor(self) -> float:
        """How many times wider than a gate's infidelity the widest promised number will be."""
        return 1.0

    def promised(self, analysis: Analysis) -> list[Bounded]:
        """The numbers besides the angles that have to be within epsilon."""
        return [*analysis.incoherent, *analysis.infidelities]

    def neighbours(self, record: Record) -> Ints:
        """A device's first job notes where the wires lie, and the couplers among them."""
        if self.coupling is not None:
            return self.coupling
        note = next((note for note in record.jobs if note["state"] == "collected"), {})
        layout = note.get("layout") or []
        layout = layout[first_subject_wire(self.qubits, len(layout)) :]
        wires = {qubit: wire for wire, qubit in enumerate(layout)}
        pairs = [[wires.get(qubit, self.qubits) for qubit in c] for c in note.get("couplers") or []]
        among = [sorted(pair) for pair in pairs if max(pair) < self.qubits]
        return np.array(sorted(among), np.int64).reshape(-1, 2)
