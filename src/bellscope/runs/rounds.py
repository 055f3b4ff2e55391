"""A round: the circuits that were all chosen before any of them ran, and their order."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bellscope.arrays import Bytes, Ints
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block

_GOLDEN_RATIO = (5**0.5 - 1) / 2
"""Its multiples fill the unit interval most evenly, so no two settings run in step."""


@dataclass(frozen=True, eq=False)
class Round:
    """Circuits that were all chosen before any of them ran."""

    blocks: tuple[Block, ...]
    method: str
    purpose: str
    share: float
    """The part of delta that intervals from this round's shots may spend."""
    stake: float | list[float] = 0.0
    """The weight of this round in an observable's interval, or in each of several; see
    `stats.betting`."""
    note: str = ""
    """What the user should know before spending it."""
    chosen: Bytes | None = None
    """Set in the first round after a search: the Paulis that it found."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What else that search concluded, as JSON."""
    random_bases: bool = False
    """Whether its local bases were drawn uniformly, and not chosen for the question."""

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

    @cached_property
    def calibrates_itself(self) -> bool:
        """Whether the calibration is the data's own Clifford circuit with the subject left out."""
        return all(block.time is None for block in self.blocks) and any(
            block.source == "identity" and block.gates for block in self.blocks
        )

    @cached_property
    def order(self) -> Ints:
        """The circuits' numbers in the order in which to run them.

        Each setting is spread evenly over the round, so that data and calibration meet the same
        drift. Neighbouring circuits lie opposite in their stretches, which cancels a linear one.
        """
        if all(block.frames is None and not block.repeats for block in self.blocks):
            return np.arange(len(self.shots))
        keys, settings_before = [], 0
        for block in self.blocks:
            setting = PauliList(block.bases).unique()[1]
            sizes, rows = np.bincount(setting), np.arange(len(block))
            if block.inputs is not None:
                # Input signs are listed in binary order, which a drift must not follow.
                rows = np.random.default_rng(0).permutation(rows)
            rank = np.argsort(np.lexsort((rows, setting))) - (np.cumsum(sizes) - sizes)[setting]
            offset = (1 + settings_before + setting) * _GOLDEN_RATIO % 1
            keys.append((rank + np.where(rank % 2, 1 - offset, offset)) / sizes[setting])
            settings_before += len(sizes)
        return np.argsort(np.concatenate(keys), kind="stable")

    def locate(self, circuit: int) -> tuple[int, int]:
        """The block, and the row in it, of a circuit's number."""
        block = int(np.searchsorted(self.starts, circuit, side="right")) - 1
        return block, circuit - int(self.starts[block])
