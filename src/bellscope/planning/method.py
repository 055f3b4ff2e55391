"""What every way to measure has: a name, wires, circuits and calibrations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np

from bellscope.planning.calibrations import calibrations
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup

Task = TypeVar("Task", bound=Setup)


@dataclass(frozen=True)
class Forecast:
    """One method's cost. A question gives it by a formula for a perfect device, with settings for
    `circuits`; `budget` makes that the cost of a whole run, twirl and calibration included."""

    method: str
    queries: float
    """The cost if the Paulis are small and, for an observable, uncorrelated."""
    most_queries: float | None
    """The cost for the worst subject, where that is known."""
    epsilon: float
    circuits: float
    qubits: int
    feasible: bool
    shots: int | None = None
    rehearsed: bool = False
    """Whether the figures are those of the run's own plans on a simulated chip, and not rough."""
    refusal: str | None = None
    """What the run would be refused with."""


class Method(Generic[Task]):
    """The defaults are those of one copy, with reference qubits if it is a channel's."""

    name: ClassVar[str]
    """As users choose it, and as runs store it."""
    needs: ClassVar[str] = ""
    """What to tell a user who chooses it for a task that it does not support."""
    random_bases: ClassVar[bool] = False
    """Whether its local bases are drawn uniformly, and not chosen for the question."""

    def supports(self, task: Task) -> bool:
        return True

    def check(self, task: Task) -> None:
        """Refuse keywords that do not go with this method."""

    def wires(self, setup: Setup) -> int:
        return setup.width

    def shape(self, block: Block) -> Block:
        """A block with the wires that `circuits` will give it, at no cost and with no draw."""
        return block

    def circuits(self, block: Block, setup: Setup, rng: np.random.Generator) -> Block:
        """The circuits that run some settings on a copy, before they are twirled."""
        return block

    def calibrations(
        self, data: Sequence[Block], setup: Setup, shots: int, mirror_shots: int | None = None
    ) -> list[Block]:
        """The calibrations that leave the subject out, with about `shots` for each setting."""
        return calibrations(data, setup, shots, mirror_shots)
