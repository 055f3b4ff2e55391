"""Bell shots that show most Paulis to be small, then one copy for the rest (HKP, Appendix E.2)."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from bellscope.errors import InputError
from bellscope.methods.direct import Direct
from bellscope.methods.families import PauliMethod
from bellscope.planning import sizing
from bellscope.planning.costs import Costs, PauliTask
from bellscope.planning.drafts import Draft, calibration_cost, check_cost, finish
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.probes import data_block, probe
from bellscope.planning.room import calibration_settings
from bellscope.runs.rounds import Round
from bellscope.runs.setup import AUTO, Setup

_SCREEN_MUST_SAVE = (math.sqrt(5) - 1) / 2
"""A screen is wasted if everything survives it. Where that cannot be scouted, this ratio makes the
worst regret least: it solves 1 + r = 1/r."""
_HARMLESS_WASTE, _SCOUT_PART, _SCOUT_SHARE = 0.3, 0.04, 0.01
"""Chosen by hand: a screen that costs more than this part of one copy's queries is first tried
with this part of its shots and of delta."""
_LEAST_KEPT = 0.2
"""A screen that stays wider than ε is still chosen if one copy would cost 1/0.2² times as much."""
_MOST_UNCERTAINTY = 0.3
"""Chosen by hand: beyond this relative error of a calibration, its first order no longer holds."""
_SETTINGS_BESIDE_CALIBRATION = 5


class TwoCopy(Direct):
    name = "two-copy"
    screens = True

    def check(self, task: PauliTask) -> None:
        if task.budget is not None and task.budget < 3:
            raise InputError("the two-copy method needs at least 3 queries")

    def wires(self, setup: Setup) -> int:
        return 2 * setup.width

    def queries(self, costs: Costs, epsilon: float) -> float:
        return self._screen_size(costs, epsilon)[1]

    def most_queries(self, costs: Costs, epsilon: float) -> float:
        return 2 * self._screen_shots(costs) + super().most_queries(costs, epsilon)

    def circuit_count(self, costs: Costs) -> float:
        return 1.0

    def least_settings(self, costs: Costs) -> float:
        """A probe, the screen with its twirl, and a few signs."""
        return 2 * calibration_settings(costs.task, copies=2) + _SETTINGS_BESIDE_CALIBRATION

    def rank(self, costs: Costs, known: Knowledge | None) -> tuple[bool, float, float]:
        task, large = costs.task, 0.0
        if known is not None:
            # A zero square reads positive half of the time, and a large one always.
            large = max(float(np.nan_to_num(np.sign(known.values.square)).mean()), 0.0)
            costs = self._with_mismatch(costs, known.mismatch)
        handicap = max(1 - large, 1e-9) if _can_scout(task) else _SCREEN_MUST_SAVE
        out_of_reach, epsilon, cost = self._rank_with(costs, handicap)
        # Within a budget a screen gives most rows no sign, which a whole matrix needs.
        signs_in_reach = super().circuit_count(costs) <= (task.budget or 0)
        useless = signs_in_reach and (task.needs_every_sign or epsilon > task.scale / 2)
        return out_of_reach, math.inf if useless else epsilon, cost

    def opening_round(
        self, known: Knowledge, costs: Costs, rivals: Sequence[PauliMethod]
    ) -> Round | None:
        """Learn the noise; then scout, with a sliver of the screen, how many Paulis are large."""
        task, shots = known.task, self._screen_shots(costs)
        if task.calibrate and not known.record.rounds:
            return probe(known, self, _probe_shots(shots))
        has_room = known.affords_pilot(self.least_settings(costs))
        if not (_can_scout(task) and has_room) or known.rounds_for("scout"):
            return None
        others = min(rival.queries(costs, rival.epsilon(costs)) for rival in rivals)
        if self.queries(costs, self.epsilon(costs)) <= _HARMLESS_WASTE * others:
            return None
        check_cost(2 * shots, known)
        blocks = [data_block(task, math.ceil(shots * _SCOUT_PART), copies=2)]
        return finish(Draft(blocks, "scout", _SCOUT_SHARE), self, known)

    def screen(self, known: Knowledge) -> Draft | None:
        if known.rounds_for("screen"):
            return None
        task, (shots, ideal) = known.task, self._data_shots(known)
        alpha = task.row_delta * sizing.SCREEN_SHARE / len(task.paulis)
        spread = np.median(known.local_noise(2).spread, keepdims=True)
        unit = calibration_cost([data_block(task, 1, copies=2)], task, self)

        def inflation(calibration: float) -> float:
            # The factor's error scales a bound that is near epsilon², and so adds in quadrature.
            error = sizing.calibration_uncertainty(spread, calibration, alpha, choi=True)[0]
            return float(1 / (1 - error**2) ** 2) if error < _MOST_UNCERTAINTY else np.inf

        queries = 2 * sizing.QUERY_IN_SHOTS * shots
        calibration = sizing.cheapest_calibration(lambda n: queries * inflation(n) + unit * n)
        if task.calibrate and task.epsilon is not None:
            shots = int(shots * min(inflation(calibration), 2))
        check_cost(2.0 * shots, known, shots / ideal)
        calibration = max(calibration, _probe_shots(4 * shots))
        blocks = [data_block(task, shots, copies=2)]
        return Draft(blocks, "screen", sizing.SCREEN_SHARE, calibration, noise_cost=shots / ideal)

    def _data_shots(self, known: Knowledge) -> tuple[int, float]:
        """The screen's shots on this device, and on a perfect one."""
        task, factor = known.task, known.local_noise(2).factor
        if task.epsilon is None:
            shots = max(int(sizing.BUDGET_FOR_SCREEN * known.queries_left / 2), 1)
            return shots, shots
        ideal = self._screen_shots(task.costs())
        if np.median(factor) == 0:
            raise known.signal_lost(int(factor.argmin()), 2 * ideal, copies=2)
        if not task.calibrate:
            return int(ideal), ideal
        return int(self._screen_shots(task.costs(known.noise().factor, factor))), ideal

    def _screen_shots(self, costs: Costs) -> float:
        return self._screen_size(costs, self.epsilon(costs))[0]

    def _screen_size(self, costs: Costs, epsilon: float) -> tuple[float, float]:
        bound, alpha = costs.negligible(epsilon), costs.alpha * sizing.SCREEN_SHARE
        each, everything = costs.survivor_queries(epsilon), super().queries(costs, epsilon)
        return sizing.screen_size(bound, alpha, costs.two_copy, each, everything)

    def _with_mismatch(self, costs: Costs, mismatch: float) -> Costs:
        """Copies that differ widen a screen's bounds, so it is priced for making up for that."""
        if not mismatch:
            return costs
        bound, weaker = costs.negligible(self.epsilon(costs)), copy.copy(costs)
        weaker.two_copy = max(1 - mismatch * (1 + bound) / bound, _LEAST_KEPT) * costs.two_copy
        return weaker


def _can_scout(task: PauliTask) -> bool:
    return task.row_epsilon is not None and task.method == AUTO


def _probe_shots(screen_shots: float) -> int:
    return int(np.clip(screen_shots / 60, sizing.LEAST_CALIBRATION, 50_000))
