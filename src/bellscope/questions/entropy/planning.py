"""Rounds for entropies: pilots until the purities are roughly known, then one that measures.

The cost grows as 1/purity², so no plan can be made before the first shots. Each round has its own
intervals, so its size may depend on all that came before.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import InputError, LimitError, SignalLostError, located
from bellscope.estimators.calibration.model import COPIES
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.purity import Purities, combined, delta_shares, renyi2
from bellscope.estimators.purity_reading import PurityReading
from bellscope.methods.entropy.bell_shots import BellShots
from bellscope.methods.entropy.method import FEW_SETTINGS, USUAL_PURITY, EntropyMethod
from bellscope.methods.entropy.task import EntropyTask, relative_error
from bellscope.planning import sizing
from bellscope.planning.designs import MAX_SETTINGS
from bellscope.planning.drafts import Draft, calibration_cost, check_cost, finish
from bellscope.planning.knowledge import RunState
from bellscope.questions.entropy.answer import subsystem_name
from bellscope.questions.entropy.estimating import has_bell_shots
from bellscope.runs.rounds import Round
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.bounded import Bounded

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_PILOT_SHARE, _MOST_PILOTS, _MOST_MEASUREMENTS = 0.02, 6, 3
_PILOT_PART, _PILOT_ERROR, _LEAST_GROWTH = 1 / 8, 0.05, 5
"""A pilot has this part of the likely cost, or less if that gives this relative error; and at least
so many times the shots of the last."""
_LEAST_PILOT, _USUAL_PILOT_SETTINGS = 64, 243
_BESIDE_CALIBRATION = 1000, 5000
"""Beside a calibration's many circuits, a first pilot with shots in this range adds little."""
_CAUTION = 2.0
"""The standard errors by which a purity is taken to be lower than it reads."""
_KNOWN_ENOUGH, _UNRESOLVED = 3.0, 30.0
"""Pilots end when the cautious cost is within the first factor of the hopeful one, and grow faster
beyond the second."""
_MOST_OF_LIMIT = 0.02
"""The part of the limit on queries that one pilot may take."""
_MUST_SAVE, _WORTH_NARROWING = 2, 20
"""After a pilot `auto` goes over to one copy if that saves the first factor in queries; or if it
costs at most the second, and two copies are too unequal for ε."""
_CALIBRATION_PART = 1 / 8
"""Within a budget: the shots of each calibration setting, for each shot of data."""


def spend_budget(state: RunState[EntropyTask], method: EntropyMethod) -> Round | None:
    """One round, since a pilot could change nothing."""
    if state.record.rounds:
        return None
    shots, least = int(state.queries_left // method.copies), method.least_settings(state.task)
    if shots < 2 * least:
        raise InputError(
            f"the {method.name} method needs at least {2 * least * method.copies} queries for "
            "these subsystems. Raise the budget"
        )
    check_cost(shots * method.copies, state)
    _check_settings(least, state, method)
    settings = method.design_within(state.task, shots, state.settings_left)[0]
    blocks = [method.block(state, shots, settings)]
    calibration = max(int(_CALIBRATION_PART * shots), sizing.LEAST_CALIBRATION)
    return finish(Draft(blocks, "measure", 1.0, calibration), method, state)


@dataclass(frozen=True, eq=False)
class Planner:
    """The next round for an accuracy. The run may go over from `method` to one of `others`."""

    state: RunState[EntropyTask]
    epsilon: float
    method: EntropyMethod
    others: Sequence[EntropyMethod]

    def next_round(self) -> Round | None:
        state = self.state
        if not state.record.rounds:
            return self._first_pilot(self.method, np.full(len(self._task.sizes), USUAL_PURITY))
        measurements = state.rounds_for("measure")
        if not measurements and (better := self._better_method()):
            return self._first_pilot(better, self._purities(0))
        reached = all(entropy.within(self.epsilon) for entropy in self._entropies)
        if reached or measurements == _MOST_MEASUREMENTS:
            return None
        if any(math.isnan(reading.purity.value) for reading in self._latest):
            return self._second_look()
        least = self._size(self._purities(_CAUTION))[0]
        self._check_cost(least)
        shots, calibration, settings = self._size(self._purities(-_CAUTION, ahead=True))
        if not measurements and (pilot := self._further_pilot(least, settings)):
            return self._pilot(self.method, pilot, settings, calibration * pilot / shots)
        self._check_cost(shots)
        _check_settings(settings, state, self.method)
        blocks = [self.method.block(state, math.ceil(shots), int(settings))]
        share, noise = sizing.MAIN_SHARE * state.share_left, self._noise_cost
        draft = Draft(blocks, "measure", share, calibration, noise_cost=noise, waiting=None)
        return finish(draft, self.method, state)

    @property
    def _task(self) -> EntropyTask:
        return self.state.task

    @property
    def _error(self) -> float:
        return relative_error(self.epsilon)

    @property
    def _pilot_part(self) -> float:
        return min(_PILOT_PART, (self._error / _PILOT_ERROR) ** 2)

    @cached_property
    def _shares(self) -> Floats:
        return delta_shares(self._task.subsystems, has_bell_shots(self.state.record))

    @cached_property
    def _alphas(self) -> Floats:
        """Of a round that measures. A calibration's bounds take a part."""
        share = sizing.MAIN_SHARE * self.state.share_left * (1 - TERMS_SHARE * self._task.calibrate)
        return self._task.delta * share * self._shares

    @cached_property
    def _readings(self) -> list[list[PurityReading]]:
        """[subsystem, round]"""
        purities, deltas = Purities(self.state.record), (self._task.delta * self._shares).tolist()
        pairs = zip(self._task.subsystems, deltas, strict=True)
        return [list(purities.by_round(subsystem, delta)) for subsystem, delta in pairs]

    @cached_property
    def _latest(self) -> list[PurityReading]:
        return [readings[-1] for readings in self._readings]

    @cached_property
    def _entropies(self) -> list[Bounded]:
        pairs = zip(self._readings, map(len, self._task.subsystems), strict=True)
        return [renyi2(combined(readings, size), size) for readings, size in pairs]

    @property
    def _noise_cost(self) -> float:
        return max(reading.gain for reading in self._latest)

    def _purities(self, sigmas: float, ahead: bool = False) -> Floats:
        """The latest readings, moved by so many standard errors; `ahead`, also the next round's."""
        table = [
            (r.purity.value, r.purity.standard_error**2 - r.basis_variance, r.basis_variance)
            for r in self._latest
        ]
        value, by_shots, by_bases = np.maximum(np.nan_to_num(table), 0).T
        value = np.clip(value, self._task.least_purities, 1)
        # More shots do not shrink the error of the bases, and it is in proportion to the purity.
        scale = 1 + np.sqrt(by_bases) / value * _CAUTION if ahead else 1
        coming = ahead * value * self._error / sigmas_for(self._alphas)
        moved = value + sigmas * np.sqrt(by_shots + coming**2)
        return np.asarray(np.clip(moved / scale, self._task.least_purities, 1))

    def _size(self, purities: Floats) -> tuple[float, int, float]:
        """The shots, those of each calibration setting, and the settings that reach ε."""
        # After a round that fell short, the settings are those for a smaller error.
        error = self._error / 2 ** self.state.rounds_for("measure")
        settings = self.method.settings(self._task, purities, error, self._alphas)
        model = self.method.errors(self._task, purities, settings, self._latest)
        shots, calibration = model.cheapest(self._error, self._alphas, self._calibration_price)
        return max(shots, 2 * settings), calibration, settings

    @cached_property
    def _calibration_price(self) -> float:
        data = self.state.record.rounds[-1].blocks[:1]
        shot = self.method.copies * sizing.QUERY_IN_SHOTS
        return calibration_cost(data, self._task, self.method) / shot

    def _further_pilot(self, least: float, settings: float) -> float:
        """Its shots, or 0 if the `least` that the run can take is near enough to what it may."""
        state, last = self.state, self._latest[0].shots
        # Without the margin for the main round's own scatter, which no pilot can remove.
        cautious = self._size(self._purities(-_CAUTION))[0]
        growth = _LEAST_GROWTH * (_LEAST_GROWTH if cautious > _UNRESOLVED * least else 1)
        shots = max(min(growth * last, least), _LEAST_GROWTH * last, least * self._pilot_part)
        shots = min(shots, _MOST_OF_LIMIT * self._task.limit / self.method.copies)
        worthwhile = cautious > max(_KNOWN_ENOUGH * least, 4 * shots) and shots > 2 * last
        possible = state.rounds_for("pilot") < _MOST_PILOTS and state.affords_pilot(settings)
        return shots if worthwhile and possible else 0

    def _first_pilot(self, method: EntropyMethod, purities: Floats) -> Round:
        task = self._task
        # No purity is above 1, so what even that would cost is known without a shot.
        least, settings = method.cost(task, np.ones(len(purities)), self._error)
        check_cost(least, self.state)
        _check_settings(settings, self.state, method)
        usual, settings = method.cost(task, purities, self._error)
        shots = usual / method.copies
        fewest = float(np.clip(2 * shots, *_BESIDE_CALIBRATION)) if task.calibrate else _LEAST_PILOT
        return self._pilot(method, max(shots * self._pilot_part, fewest), settings, 0)

    def _pilot(
        self, method: EntropyMethod, shots: float, settings: float, calibration: float
    ) -> Round:
        """With a part of the `settings` that the main round will have, if those are many."""
        state, least = self.state, method.least_settings(self._task)
        wanted = min(settings, max(_USUAL_PILOT_SETTINGS, _PILOT_PART * settings))
        room = min(state.most_settings, (state.settings_left - settings) / 2, MAX_SETTINGS)
        count = int(max(min(wanted, room), least))
        total = math.ceil(max(shots, 4 * count))
        check_cost(method.copies * total, state)
        blocks = [method.block(state, total, count)]
        each = max(int(calibration), sizing.LEAST_CALIBRATION)
        return finish(Draft(blocks, "pilot", _PILOT_SHARE, each), method, state)

    def _second_look(self) -> Round:
        """A purity is unknown because its calibration, or its bases, were too few."""
        state, last = self.state, self.state.record.rounds[-1]
        lost = [j for j, reading in enumerate(self._latest) if math.isnan(reading.purity.value)]
        if len(state.record.rounds) > 1 and math.isnan(self._readings[lost[0]][-2].purity.value):
            raise SignalLostError(
                f"measurement noise leaves too little of {self._name(lost[0])} to calibrate. Use "
                "better qubits, or ask for a smaller subsystem"
            )
        purities = np.full(len(self._latest), USUAL_PURITY)
        settings = self.method.cost(self._task, purities, self._error)[1]
        shots = _LEAST_GROWTH * int(last.blocks[0].shots.sum())
        return self._pilot(
            self.method, shots, settings, _LEAST_GROWTH**2 * sizing.LEAST_CALIBRATION
        )

    def _better_method(self) -> EntropyMethod | None:
        """A pilot shows what a forecast cannot: low purities, and copies that differ."""
        purities = self._purities(0)
        own = self.method.cost(self._task, purities, self._error)[0] * self._noise_cost
        unequal = any(
            COPIES in reading.causes and entropy.systematic > 2 * self.epsilon
            for reading, entropy in zip(self._latest, self._entropies, strict=True)
        )
        allowed = min(own * _WORTH_NARROWING if unequal else own / _MUST_SAVE, self._task.limit / 4)
        for other in self.others:
            queries, settings = other.cost(self._task, purities, self._error)
            few = settings <= FEW_SETTINGS and self.state.affords_pilot(settings)
            if few and queries <= allowed:
                return other
        return None

    def _name(self, number: int) -> str:
        return f"subsystem {subsystem_name(self._task.subsystems[number])}"

    def _check_cost(self, shots: float) -> None:
        """A refusal names a low purity, since that may be news to the user."""
        most = self._purities(_CAUTION)
        cause = f"{self._name(int(most.argmin()))} has a purity below about {most.min():.2g}"
        with located(cause) if most.min() < USUAL_PURITY / 2 else nullcontext():
            check_cost(self.method.copies * shots, self.state, self._noise_cost)


def _check_settings(settings: float, state: RunState[EntropyTask], method: EntropyMethod) -> None:
    """A single setting is left to `finish`, which says how many circuits it takes."""
    if settings <= (most := min(max(state.settings_left, 1), MAX_SETTINGS)):
        return
    limit = "the lab's limits leave room for" if most < MAX_SETTINGS else "a round has at most"
    more = ", or raise --max-circuits" if state.task.max_circuits else ""
    raise LimitError(
        f"{method.name} would need {settings:,.0f} bases for these entropies, and {limit} "
        f"{most:,.0f}. Ask for smaller subsystems, or use --method {BellShots.name}{more}"
    )
