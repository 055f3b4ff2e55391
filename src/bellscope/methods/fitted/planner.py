"""The rounds of a fitted method: find the Hamiltonian's size, then its terms, then their values."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics import labels
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.inference import Inference
from bellscope.dynamics.products import worthwhile_products
from bellscope.dynamics.task import HamiltonianTask
from bellscope.dynamics.terms import Terms, fitted_terms
from bellscope.methods.families import HamiltonianMethod
from bellscope.methods.fitted import sign_circuits, time_ladder
from bellscope.paulis.lists import PauliList
from bellscope.planning import limits, sizing
from bellscope.planning.drafts import Draft, check_cost, finish
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.planning.room import fits_circuits
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.stats.binomial import sigmas_for

# These are chosen by hand, and checked by benchmarks/hamiltonians.py. They change a run's cost.
MOST_ROUNDS = 6
_LEAST_KEPT = 0.25
"""The share of identities at the shortest time, below which terms are lost among products."""
ROUGH_ANGLE, _ROUGH_SHOTS = 0.6, 20_000
"""The first reading of the signs: its time in units of 1/‖α‖₂, and its shots."""
_IDLE_ROWS = 10
"""About this many candidates that are really zero may have to be listed, to keep within epsilon."""
_LEAST_REALISED, _MARGIN = 0.02, 1.1
"""The least part of its forecast information that a term is taken to get, and spare shots."""
_LEAST_CIRCUITS, _LEAST_TWIRLED_CIRCUITS = 50, 700
"""Those of a pilot, a first reading and one measurement."""
_MIRROR_WEIGHT = 6
"""A mirror's shots are shared among the settings, and a heavy entry is in few of them."""
_CALIBRATION_ERROR = 0.4
"""The part of epsilon that it may reach. In quadrature this adds 8%."""


class FittedMethod(HamiltonianMethod):
    """Undoes the Bell pairs, so that each shot names a term."""

    def covers(self, task: HamiltonianTask) -> bool:
        """It searches only where no term is known."""
        return task.listed is None or task.max_weight is None

    def check(self, task: HamiltonianTask) -> None:
        super().check(task)
        # The root of the summed squares of about n terms is the norm over √n.
        task.clock.check_resolves(task.scale / max(math.sqrt(task.qubits / 4), 1), task.scale)

    def estimate(
        self, record: Record, task: HamiltonianTask, named: PauliList | None, delta: float
    ) -> Terms:
        return fitted_terms(Inference(record, task, delta), named)

    def _forecast(
        self, task: HamiltonianTask, variance: float, circuits: float, search: float = 0.0
    ) -> Forecast:
        """The cost if the root of the summed squared coefficients is as large as the norm bound.

        `variance` is a coefficient's after one query, and `search` the queries that find terms,
        both in units of that bound.
        """
        unit = float(sigmas_for(task.delta / likely_terms(task) / 3)) ** 2 * variance + search
        unit /= min(task.scale * task.clock.longest, 1) ** 2
        epsilon = task.epsilon or task.scale * math.sqrt(unit / (task.budget or 1))
        queries = task.budget or math.ceil(unit * (task.scale / epsilon) ** 2) + _ROUGH_SHOTS
        size = min(circuits, queries), self.wires(task)
        feasible = queries <= task.limit and fits_circuits(task, _least_circuits(task))
        return Forecast(self.name, queries, task.budget, epsilon, *size, feasible)


def _least_circuits(task: HamiltonianTask) -> int:
    return _LEAST_TWIRLED_CIRCUITS if task.calibrate else _LEAST_CIRCUITS


def likely_terms(task: HamiltonianTask) -> int:
    return 30 * task.qubits if task.terms is None else len(task.terms)


class Planner(ABC):
    """Plans one round. A subclass gives the circuits."""

    pilot_shots: ClassVar[int]

    def __init__(self, method: FittedMethod, state: RunState[HamiltonianTask]) -> None:
        self.method, self.state, self.task = method, state, state.task
        self.inference = Inference(state.record, state.task, state.pooled_delta)

    @abstractmethod
    def pilot_block(self, time: float | None, shots: int) -> Block:
        """Shows how far the state has moved; with no time, what the measurement alone does."""

    @abstractmethod
    def sign_block(self, time: float, terms: PauliList) -> Block:
        """Settings that read signed coefficients, mainly those of `terms`."""

    @abstractmethod
    def measurement(self, found: Fit, block: Block, missing: Floats, search: list[Block]) -> Round:
        """A round of `search` and of `block`'s settings, to supply the `missing` information."""

    def first_reading(self) -> Round:
        """The round after the pilot."""
        return self.rough_round(ROUGH_ANGLE / self.size)

    def search_blocks(self, weak_terms: int, hidden: float = 0.0) -> list[Block]:
        """What a search for terms still lacks, if products may hide one of this size from it."""
        return []

    def next_round(self) -> Round | None:
        task, state, rounds = self.task, self.state, self.state.record.rounds
        if not rounds:
            time_ladder.check_start(self.method.forecast(task), state, _least_circuits(task))
        if len(rounds) >= MOST_ROUNDS or state.queries_left < 1:
            return None
        if all(round_.purpose == "pilot" for round_ in rounds):
            time_ladder.check_followed(self.inference.rungs, task, _LEAST_KEPT)
            times = time_ladder.pilot_times(self.inference.rungs, task)
            again = times and state.rounds_for("pilot") < 2
            return self._pilot(times) if again else self.first_reading()
        if (found := self.inference.fit) is None:
            return self.rough_round(ROUGH_ANGLE / self.size)
        return self._with_products(found)

    @property
    def longest(self) -> float:
        return time_ladder.longest_of_interest(self.task)

    @property
    def size(self) -> float:
        """The root of the summed squared coefficients, as far as the pilot tells."""
        return time_ladder.size_seen(self.inference.rungs, self.task)

    @property
    def rough_shots(self) -> int:
        return int(min(_ROUGH_SHOTS, 0.08 * (self.task.budget or math.inf)))

    @property
    def targets(self) -> PauliList:
        """The terms that have to reach the accuracy."""
        return self.inference.candidates[: self.inference.certain or None]

    @property
    def latest_time(self) -> float:
        return max(block.time or 0 for block in self._sign_blocks)

    @property
    def factor(self) -> float:
        """What noise leaves of a typical entry."""
        return self._noise[0]

    def rough_block(self, time: float) -> Block:
        return sign_circuits.with_shots(
            self.sign_block(self.task.clock.nearest(time), self.targets), self.rough_shots
        )

    def rough_round(self, time: float) -> Round:
        return self.finished([self.rough_block(time)], "rough")

    def _pilot(self, times: list[float]) -> Round:
        shots = int(min(self.pilot_shots, max((self.task.budget or math.inf) / 200, 30)))
        blocks = [self.pilot_block(time, shots) for time in times]
        if self.task.calibrate:
            blocks = list(
                limits.fitted([*blocks, self.pilot_block(None, 4 * shots)], self.state, "pilot")
            )
        else:
            blocks = limits.with_fitted_shots(blocks, self.state)
        return Round(tuple(blocks), self.method.name, "pilot", share=0.0)

    def _with_products(self, found: Fit) -> Round | None:
        """The next round, with any further candidates at which products could hide a term."""
        hiding = self.inference.hiding(found)
        order = np.argsort(-hiding.coefficients, kind="stable")
        late = self.state.rounds_for("measure") > 0
        count = worthwhile_products(hiding.coefficients[order], self.task.epsilon, late)
        products, hidden = hiding.paulis[order[:count]], hiding.coefficients[order[count:]]
        blocks = self.search_blocks(self.inference.weak_terms(found), float(hidden.max(initial=0)))
        if not (missing := self._missing_information(found)).any():
            planned = self.finished(blocks, "measure") if blocks else None
        else:
            aims = PauliList(np.vstack([self.targets[missing > 0].codes, products.codes]))
            block = self.sign_block(1.0, aims)
            block = replace(block, time=self.task.clock.nearest(self.best_time(found, block)))
            planned = self.measurement(found, block, missing, blocks)
        if not len(products):
            return planned
        planned = planned or Round((), self.method.name, "candidates", share=0.0)
        return replace(planned, chosen=products.codes)

    def measuring_round(self, before: list[Block], block: Block, shots: float) -> Round:
        check_cost(shots, self.state, 1 / self.factor**2)
        return self.finished([*before, sign_circuits.with_shots(block, int(shots))], "measure")

    def shots_for(self, found: Fit, block: Block, missing: Floats) -> float:
        if self.task.epsilon is None:
            return self.state.queries_left
        information = sign_circuits.information(found.model, block, self.targets, found.pruning)
        information *= self._realised(found) if self.state.rounds_for("measure") else 1
        return self.queries_needed(found, missing, information)

    def queries_needed(self, found: Fit, missing: Floats, information: Floats) -> float:
        """The queries that supply the missing Fisher information, given that of one query."""
        state, seen = self.state, information > 0
        needs = missing[seen] / information[seen] / self.factor**2
        if state.rounds_for("measure"):
            need = needs.max() * (1.5 if len(state.record.rounds) < MOST_ROUNDS - 1 else 3)
        else:
            # The least sensitive of many candidates are probably zero, and will not be listed.
            usual = float(np.quantile(needs[needs > 0], 0.9))
            sure = self.inference.significant(found)[: len(seen)][seen]
            need = min(
                max(usual, needs[sure].max(initial=0)), self.most_at_first(usual, len(needs))
            )
        return float(max(need * _MARGIN, self.rough_shots / 10 * (self.task.epsilon is not None)))

    def most_at_first(self, usual: float, terms: int) -> float:
        """A cap on the first measuring round, if most of so many terms need `usual` queries."""
        return math.inf

    def best_time(self, found: Fit, block: Block) -> float:
        options = self.variances(found), block, self.targets, self.longest
        # What a short time could not resolve may be fast, so times grow by steps.
        return min(sign_circuits.best_time(found.model, *options), 8 * self.latest_time)

    def variances(self, found: Fit) -> Floats:
        """Those of the model's coefficients."""
        errors = found.errors[: len(found.active)][found.active]
        return np.asarray(np.minimum(errors, self.inference.bound) ** 2)

    def finished(self, blocks: list[Block], purpose: str) -> Round:
        calibration, epsilon = sizing.LEAST_CALIBRATION, self.task.epsilon
        if purpose == "measure" and (found := self.inference.fit) is not None:
            # Calibration errors grow with a term's size, and must stay small beside epsilon.
            wanted = shots = max(int(block.shots.sum()) for block in blocks)
            if epsilon is not None:
                largest = np.abs(found.model.coefficients).max(initial=0) * self.inference.sigmas
                wanted = (largest * self._noise[1] / epsilon / _CALIBRATION_ERROR) ** 2
            calibration = int(np.clip(wanted, calibration, max(shots / 3, calibration)))
        draft = Draft(blocks, purpose, 0.0, calibration, _MIRROR_WEIGHT * calibration)
        return finish(draft, self.method, self.state)

    def _missing_information(self, found: Fit) -> Floats:
        """The inverse variance that each target still needs."""
        epsilon, inference, count = self.task.epsilon, self.inference, len(self.targets)
        if epsilon is None:
            return np.ones(count)
        sigmas, wanted = np.full(count, inference.sigmas), np.ones(count, np.bool_)
        if self.state.rounds_for("measure"):
            wanted = inference.listed(found)[:count] & (inference.radii(found)[:count] > epsilon)
        elif not inference.certain:
            chance = min(_IDLE_ROWS / count / (1 + 9 * inference.covers_all), 0.05)
            idle = inference.sigmas_unlisted(inference.weak_terms(found)) + float(
                sigmas_for(chance)
            )
            sigmas[~inference.significant(found)] = max(inference.sigmas, idle)
        # The next fit's series will be pruned less.
        needed = (sigmas / (epsilon - np.minimum(found.slack[:count], epsilon / 10))) ** 2
        return np.asarray(wanted * np.maximum(needed - found.errors[:count] ** -2.0, 0.1 * needed))

    def _realised(self, found: Fit) -> Floats:
        """The part of its forecast information that each target has really had.

        Terms that mimic each other get less than each alone.
        """
        largest = max(self._sign_blocks, key=lambda block: int(block.shots.sum()))
        firsts = np.unique(PauliList(largest.bases).unique()[1], return_index=True)[1]
        options = largest.take(firsts), self.targets, found.pruning
        forecast = sign_circuits.information(found.model, *options)
        spent = sum(block.shots.sum() * (block.time or 0) ** 2 for block in self._sign_blocks)
        forecast *= self.factor**2 * spent / (largest.time or 1) ** 2
        had = found.errors[: len(self.targets)] ** -2.0
        return np.asarray(np.clip(had / np.maximum(forecast, 1e-300), _LEAST_REALISED, 1))

    @property
    def _sign_blocks(self) -> list[Block]:
        rounds = (round_ for round_ in self.state.record.rounds if round_.purpose != "pilot")
        data = (block for round_ in rounds for block in round_.blocks if block.source == "subject")
        return [block for block in data if not labels.is_label_block(block)]

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """A typical entry's factor, and the `spread` of its calibration."""
        entries = PauliList(np.tile(self.targets.codes[-200:], 2))
        if not len(entries) or (factor := self.state.calibrated(entries, copies=1)) is None:
            return 1.0, 0.0
        return max(float(np.median(factor.value)), 0.05), float(np.median(factor.spread))
