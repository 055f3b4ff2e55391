"""The first round: a ladder of depths, and a check that the subject is the intended layer."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.errors import LimitError
from bellscope.layers.layer import NO_COUPLING
from bellscope.layers.task import LayerTask
from bellscope.methods.repeats import circuits
from bellscope.runs.blocks import Block

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_DEPTHS, _TWIRLS, _PART = (8, 32, 128), 2, 0.1
"""Its depths beyond one period, its circuits for each basis, and its part of a budget."""
LEAST_SHOTS, _MOST_SHOTS = 16, 64
"""For each circuit."""
_CIRCUITS_IN_A_SLOT = 60
"""The fewest that measure a slot's angles on a ladder of six depths."""


@dataclass(frozen=True)
class Pilot:
    task: LayerTask

    @cached_property
    def depths(self) -> list[int]:
        """A coarse accuracy and a small budget need no deep circuits."""
        task, period = self.task, self.task.layer.order
        deepest = min(task.max_depth, 0.1 / (task.epsilon or 1e-9))
        if task.queries is not None:
            each = max(_MOST_SHOTS, task.min_shots)
            deepest = min(deepest, _PART * task.queries / (12 * _TWIRLS * each))
        ladder = {period * (min(depth, task.max_depth) // period) for depth in _DEPTHS}
        return sorted({0, period} | {depth for depth in ladder if depth <= deepest})

    @cached_property
    def calls(self) -> list[int]:
        """Of each circuit."""
        checks = [1] * 2 * int(self.task.layer.sizes.max())
        return (9 * self.depths + checks + [0] * 18 * self.task.excludes_twirl) * _TWIRLS

    @property
    def shots_each(self) -> int:
        task, calls = self.task, self.calls
        budget = min((task.shots or math.inf) / len(calls), (task.queries or math.inf) / sum(calls))
        return max(int(np.clip(_PART * budget, LEAST_SHOTS, _MOST_SHOTS)), task.min_shots)

    def check_budget(self) -> None:
        """Refuse limits that leave no room for a round after this one."""
        task, layer = self.task, self.task.layer
        slots = int(4 ** layer.sizes.max()) + 8 * (len(layer) > 1)
        least = 2 * len(self.calls) + task.coherent * slots * _CIRCUITS_IN_A_SLOT
        each = max(LEAST_SHOTS, task.min_shots)
        for flag, limit, needed in (
            ("--shots", task.shots, each * least),
            ("--queries", task.queries, each * least * layer.order),
            ("--max-circuits", task.max_circuits, least),
        ):
            if limit is not None and limit < needed:
                raise LimitError(f"repeating this layer takes {flag} of at least {needed:,}")

    def blocks(self, rng: np.random.Generator) -> tuple[Block, ...]:
        layer = self.task.layer
        bases = np.repeat(circuits.covering_bases(layer, NO_COUPLING, rng), _TWIRLS, axis=0)
        blocks = [circuits.decay_block(layer, bases, depth, rng) for depth in self.depths]
        blocks.append(circuits.check_block(layer, _TWIRLS, rng))
        if self.task.excludes_twirl:
            blocks += circuits.twirl_blocks(layer.qubits, self.depths[-1], _TWIRLS, rng)
        return circuits.by_depth(blocks, self.shots_each)
