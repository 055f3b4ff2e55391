"""What every way to measure purities provides, and its forecast."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.purity import delta_shares
from bellscope.estimators.purity_reading import PurityReading
from bellscope.methods.entropy.errors import COUNTLESS, ErrorModel
from bellscope.methods.entropy.task import EntropyTask, error_in_bits, relative_error
from bellscope.planning import sizing
from bellscope.planning.designs import MAX_SETTINGS
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast, Method
from bellscope.planning.room import fits_limits, room_for_settings
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup

USUAL_PURITY = 0.5
"""What a forecast, and a budget's design, take each purity to be: an entropy of one bit."""
FEW_SETTINGS = 3**6
"""Chosen by hand: labs pay for circuits, so `auto` takes more only if nothing else fits."""
_PILOTS_AND_MARGIN = 1.6
"""A run's queries over those that a known purity would need, as benchmarks/entropy.py finds."""


class EntropyMethod(Method[EntropyTask], ABC):
    copies: ClassVar[int]

    @abstractmethod
    def errors(
        self,
        task: EntropyTask,
        purities: Floats,
        settings: float,
        seen: Sequence[PurityReading] = (),
    ) -> ErrorModel:
        """The errors at these purities: on a perfect device, or as its last round has `seen`."""

    @abstractmethod
    def block(self, state: RunState[EntropyTask], shots: int, settings: int) -> Block:
        """So many shots, spread over so many settings."""

    def settings(self, task: EntropyTask, purities: Floats, error: float, alphas: Floats) -> float:
        """The settings that this relative error takes."""
        return 1

    def least_settings(self, task: EntropyTask) -> int:
        """With fewer, some purity is unknown."""
        return 1

    def wires(self, setup: Setup) -> int:
        return self.copies * setup.width

    def alphas(self, task: EntropyTask, share: float) -> Floats:
        """The chance that each interval fails, in a round with this share of delta."""
        return task.delta * share * delta_shares(task.subsystems, self.copies == 2)

    def cost(self, task: EntropyTask, purities: Floats, error: float) -> tuple[float, float]:
        """The queries and settings that a relative error takes on a perfect device."""
        alphas = self.alphas(task, sizing.MAIN_SHARE)
        settings = self.settings(task, purities, error, alphas)
        shots = self.errors(task, purities, settings).shots(error, alphas)
        return self.copies * max(shots, 2 * settings), settings

    def design_within(self, task: EntropyTask, shots: float, most: float) -> tuple[int, float]:
        """Up to `most` settings for a budget, and the relative error that is to be expected."""
        purities, alphas = np.full(len(task.sizes), USUAL_PURITY), self.alphas(task, 1)

        def error_with(settings: float) -> float:
            return float(self.errors(task, purities, settings).relative_errors(alphas, shots).max())

        wanted = self.settings(task, purities, min(error_with(math.inf), 1), alphas)
        settings = int(max(min(wanted, most, MAX_SETTINGS, shots // 2), 1))
        return settings, error_with(settings)

    def forecast(self, task: EntropyTask) -> Forecast:
        most: float | None
        if task.epsilon is None:
            queries = most = float(task.queries or self.copies * (task.budget or 0))
            room = room_for_settings(task, task.max_circuits or math.inf, queries)
            count, error = self.design_within(task, queries / self.copies, room)
            settings, epsilon = float(count), min(error_in_bits(error), task.scale)
        else:
            epsilon, error = task.epsilon, relative_error(task.epsilon)
            usual, settings = self.cost(task, np.full(len(task.sizes), USUAL_PURITY), error)
            mixed = max(self.cost(task, task.least_purities, error)[0], usual)
            queries = math.ceil(_PILOTS_AND_MARGIN * usual)
            most = math.ceil(2 * _PILOTS_AND_MARGIN * mixed) if mixed < COUNTLESS else None
        least = self.least_settings(task)
        # A pilot takes settings too.
        fits = fits_limits(task, settings if task.epsilon is None else settings + least)
        feasible = fits and least <= settings <= MAX_SETTINGS and queries <= task.limit
        return Forecast(self.name, queries, most, epsilon, settings, self.wires(task), feasible)
