"""What the shots so far say, in the form that planning needs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

import numpy as np

from bellscope.arrays import Bools, Floats
from bellscope.errors import SignalLostError
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.expectations import Expectations, combine
from bellscope.estimators.readings import Reading, read_rounds
from bellscope.paulis.lists import PauliList
from bellscope.planning.costs import PauliTask
from bellscope.planning.method import Task
from bellscope.planning.room import local_settings_for_a_clifford, room_for_settings
from bellscope.runs.record import LOOKS_SHARE, Record

_PLANNING_ALPHA = 0.003
"""Three standard errors. Trusting a calibration too far costs a round, never an interval."""
_PLAIN_SIGNAL = 0.5
"""Chosen by hand: a plan counts on a factor above this whose relative error is below it."""
LEAST_TELLING_WAIT = 32
"""In fewer shots, two chance readout errors would make a harmless wait look ruinous."""
_LEFT_BY_ROUNDING = 0.05
"""So small a part of a budget of shots is not worth another round."""
_MOST_FOR_PILOT, _LEAST_CALIBRATED_PILOT = 0.15, 3000
"""Chosen by hand: a pilot's part of a budget, and the shots without which it shows no noise."""


@dataclass(frozen=True, eq=False)
class Noise:
    """A cautious guess at the factor on each Pauli, and at how hard it is to calibrate."""

    factor: Floats
    spread: Floats

    @classmethod
    def none(cls, size: int) -> Noise:
        return cls(np.ones(size), np.zeros(size))

    @classmethod
    def from_factor(cls, factor: Factor) -> Noise:
        cautious = (3 * factor.value + factor.low) / 4
        return cls(np.where(_has_signal(factor), cautious, 0), factor.spread)


def _has_signal(factor: Factor) -> Bools:
    # A small pilot's few waits may bound nothing, although the signal is plainly there.
    # Where a qubit is dead, the value is a ratio of two zeros and can be anything.
    plain = (factor.value > _PLAIN_SIGNAL) & (factor.deviation < _PLAIN_SIGNAL)
    return (factor.low > 0) | plain


@dataclass(frozen=True, eq=False)
class RunState(Generic[Task]):
    """A task, and what its run has spent and calibrated."""

    task: Task
    record: Record

    @cached_property
    def rng(self) -> np.random.Generator:
        """The next round's random numbers, independent of any simulator's with the same seed."""
        return np.random.default_rng([self.task.seed, 0, len(self.record.rounds)])

    @property
    def pooled_delta(self) -> float:
        """The chance that an interval fails which pools all rounds."""
        return self.task.delta * self.record.least_look

    @property
    def share_left(self) -> float:
        spent = sum(round_.share for round_ in self.record.rounds)
        return max(1 / (1 + LOOKS_SHARE) - spent, (1 - spent) / 100)

    @property
    def queries_left(self) -> float:
        task = self.task
        if task.shots is not None:
            is_spent = self.shots_left < _LEFT_BY_ROUNDING * task.shots
            return 0 if is_spent else math.ceil(self.shots_left * task.data_part)
        return math.inf if task.queries is None else task.queries - self.record.queries

    @property
    def shots_planned(self) -> int:
        return sum(int(round_.shots.sum()) for round_ in self.record.rounds)

    @property
    def shots_left(self) -> float:
        return (self.task.shots or math.inf) - self.shots_planned

    @property
    def circuits_left(self) -> float:
        limit = self.task.max_circuits or math.inf
        return limit - sum(len(round_.shots) for round_ in self.record.rounds)

    @property
    def settings_left(self) -> float:
        """The local settings that fit in the lab's limits, if the next round is the last."""
        return room_for_settings(self.task, self.circuits_left, self.queries_left)

    @property
    def most_settings(self) -> float:
        """The settings that the next round may have. The first leaves as many for a second."""
        rounds = 1 if self.record.queries else 2
        return max(room_for_settings(self.task, self.circuits_left / rounds, self.queries_left), 1)

    def affords_pilot(self, settings: float) -> bool:
        """Whether a small round of so many settings leaves enough for a full one."""
        task, queries = self.task, _MOST_FOR_PILOT * self.queries_left
        if task.shots is not None and task.calibrate and queries < _LEAST_CALIBRATED_PILOT:
            return False
        settings *= local_settings_for_a_clifford(task) if task.entangling else 1
        return settings <= room_for_settings(task, self.circuits_left / 2, queries)

    def rounds_for(self, purpose: str) -> int:
        return sum(round_.purpose == purpose for round_ in self.record.rounds)

    def calibrated(self, paulis: PauliList, copies: int) -> Factor | None:
        if (calibration := self.latest_calibration(copies)) is None:
            return None
        if copies == 2:
            return calibration.two_copies(paulis).at(_PLANNING_ALPHA)
        return calibration.local(paulis, LEAST_TELLING_WAIT).at(_PLANNING_ALPHA)

    @property
    def mismatch(self) -> float:
        """How far two copies may differ, by the latest calibration."""
        calibration = self.latest_calibration(copies=2)
        return 0.0 if calibration is None else calibration.mismatch(_PLANNING_ALPHA)

    def latest_calibration(self, copies: int) -> Calibration | None:
        rounds = (Calibration(self.record, j) for j in reversed(range(len(self.record.rounds))))
        return next((calibration for calibration in rounds if calibration.covers(copies)), None)


@dataclass(frozen=True, eq=False)
class Knowledge(RunState[PauliTask]):
    """The same, with what the shots say of each Pauli."""

    searched: int = 0
    """The rounds from which a search picked the task's Paulis."""

    @cached_property
    def readings(self) -> list[Reading]:
        return read_rounds(self.record, self.task.paulis, self.task.row_delta, self.searched)

    @cached_property
    def values(self) -> Expectations:
        return combine(self.readings, len(self.task.paulis), self.task.row_epsilon)

    def sizes(self) -> tuple[Floats, Floats]:
        """A likely least and greatest magnitude: bolder than the interval, until a round fails."""
        known, caution = self.values, 1.0 if self.rounds_for("measure") else 0.6
        middle = np.nan_to_num(known.magnitude, nan=0.0)
        least = middle - caution * (middle - known.magnitude_low)
        most = np.where(
            np.isnan(known.magnitude), 1, middle + caution * (known.magnitude_high - middle)
        )
        return least, most

    def local_noise(self, copies: int) -> Noise:
        """The noise on each of the task's Paulis, from the latest calibration that saw it."""
        factor = self.calibrated(self.task.paulis, copies)
        return Noise.none(len(self.task.paulis)) if factor is None else Noise.from_factor(factor)

    def noise(self) -> Noise:
        """The noise of one-copy circuits like the last round's, if they may be used again."""
        noise, rounds = self.local_noise(1), self.record.rounds
        for reading in self.readings if self.task.calibrate else []:
            round_ = rounds[reading.round]
            allowed = self.task.entangling or round_.calibrates_itself
            if allowed and any(block.gates for block in round_.blocks):
                seen, deep = reading.tally.shots > 0, Noise.from_factor(reading.factor)
                noise.factor[seen], noise.spread[seen] = deep.factor[seen], deep.spread[seen]
        return noise

    def signal_lost(self, row: int, cost: float, copies: int = 1) -> SignalLostError:
        """Explain why a Pauli cannot be measured, given what a perfect device would need."""
        pauli = self.task.paulis[row : row + 1]
        support = np.flatnonzero(pauli.codes[0])
        alone = PauliList(np.eye(pauli.qubits, dtype=np.uint8)[support] * pauli.codes)
        whole, parts = self.calibrated(pauli, copies), self.calibrated(alone, copies)
        assert whole is not None and parts is not None
        most = max(float(whole.high[0]), 1e-3)
        kept = np.where(_has_signal(parts), parts.value, 0)
        return SignalLostError(
            f"measurement noise leaves too little of {self.task.name(pauli.labels()[0])} to "
            f"calibrate, so this accuracy would take at least {cost / most**2:.1e} queries. The "
            f"worst is qubit {support[kept.argmin()]} of the circuits, which keeps "
            f"{kept.min():.0%} of its signal. Use better qubits, or ask for lighter Paulis"
            + (", or use --method auto" if copies == 2 else "")
        )
