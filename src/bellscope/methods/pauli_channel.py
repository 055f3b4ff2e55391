"""A channel's whole diagonal from one circuit: Bell pairs, the subject, a Bell measurement."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bellscope.circuits.gates import bell_measurement
from bellscope.methods.families import PauliMethod
from bellscope.planning.costs import Costs, Load, PauliTask
from bellscope.planning.designs import Aim, Design, clifford_block
from bellscope.planning.knowledge import Knowledge
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup


class PauliChannel(PauliMethod):
    name = "pauli"
    needs = (
        "It sees only the diagonal of a channel. Ask for --diagonal, or promise that the rest is "
        "zero with --pauli-channel"
    )
    reads_errors = True

    def supports(self, task: PauliTask) -> bool:
        return task.choi and bool(task.paulis.on_diagonal.all())

    def load(self, costs: Costs) -> Load:
        return costs.of_one_setting()

    def design(self, known: Knowledge, aim: Aim) -> Design:
        return Design(aim.paulis, (_bell_block(known.task),))

    def calibrations(
        self, data: Sequence[Block], setup: Setup, shots: int, mirror_shots: int | None = None
    ) -> list[Block]:
        """This circuit gives all zeros without its subject, so it calibrates itself whole."""
        return [replace(_bell_block(setup), source="identity", shots=np.array([shots]))]


def _bell_block(setup: Setup) -> Block:
    return clifford_block(tuple(bell_measurement(setup.qubits)), setup.width, choi=True)
