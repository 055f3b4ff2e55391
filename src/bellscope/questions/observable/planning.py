"""One-copy rounds that bring observables to their accuracy.

A large observable takes three: a glance at its main basis, a pilot of its groups, and the rest.
The glance only guides the plan. The shots of all later rounds keep counting.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bellscope.arrays import Ints
from bellscope.methods.families import PauliMethod
from bellscope.paulis.lists import PauliList, PauliSums
from bellscope.planning import designs, sizing
from bellscope.planning.drafts import Draft, affordable, check_cost
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.room import calibration_settings, local_settings_for_a_clifford
from bellscope.questions.observable.allocation import Allocation, unsplit
from bellscope.questions.observable.grouping import Grouping, can_split
from bellscope.questions.observable.outlook import Outlook
from bellscope.questions.observable.unfinished import Unfinished
from bellscope.runs.blocks import Block

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_GLANCE_PART, _GLANCE_PART_OF_FORECAST = 0.02, 0.005
"""Of a budget; or of the cost if the terms are small and uncorrelated, which is mostly too high."""
_LEAST_GLANCE, _MOST_GLANCE, _GLANCE_CIRCUITS, _GLANCE_SHARE = 12, 10_000, 32, 0.01
"""Its least and most shots, its circuits, and its part of delta."""
_SETTINGS_FOR_GLANCE, _TERMS_FOR_GLANCE = 12, 32
"""A glance pays with more settings than this, or with more terms if groups may entangle."""
_PILOT_PART, _LEAST_PILOT, _MOST_PILOTS = 0.06, 20, 3
"""A pilot's part of the queries, and its least shots for each setting."""
_PILOT_CALIBRATION = 0.09
"""Its part of the calibration shots."""
_TOO_FEW_SEEN = 0.1
"""A pilot is due if most shots would go to settings that have had less than this part of one."""
_MARGIN, _LAST_ROUND_MARGIN, _ONLY_ROUND_MARGIN = 1.03, 1.07, 1.15
"""On epsilon: as a rule; where a lab's limits leave no room for another round; and if there was
none for a pilot either."""
_NOISY_DEEP_MUST_SAVE = 0.7
"""Entangling circuits have a systematic error of their own, and more noise than a plan foresees."""


def next_draft(known: Knowledge, method: PauliMethod, observables: PauliSums) -> Draft | None:
    if known.task.epsilon is None and (known.rounds_for("measure") or known.queries_left < 1):
        return None
    if (wanted := Unfinished.of(known, observables)) is None:
        return None
    planner = _Planner(wanted, method)
    return planner.glance() or planner.round_of_groups()


class _Planner:
    def __init__(self, wanted: Unfinished, method: PauliMethod) -> None:
        self._wanted, self._known, self._method = wanted, wanted.known, method
        aim = designs.Aim.for_sums(wanted.paulis, wanted.variances, wanted.known.queries_left)
        # With the coefficients as priorities, the groups stay the same from round to round.
        self._aim = replace(aim, priority=wanted.sizes)
        self._design = method.design(wanted.known, self._aim)
        self._splits = can_split(wanted, self._design)

    def glance(self) -> Draft | None:
        """One setting, whose outcomes tell roughly how the terms of any other vary together."""
        wanted, known, task, design = self._wanted, self._known, self._known.task, self._design
        is_large = len(design) > _SETTINGS_FOR_GLANCE
        is_large |= design.may_entangle and len(design) > 2 and len(wanted.rows) > _TERMS_FOR_GLANCE
        is_first = not (known.rounds_for("pilot") or known.rounds_for("measure"))
        if task.choi or not (is_large and is_first and self._splits):
            return None
        shots = _GLANCE_PART * known.queries_left
        if task.epsilon is not None:
            forecast = wanted.shots_for(design.variance_of_sums(wanted.variances))
            shots = _GLANCE_PART_OF_FORECAST * forecast
        # A lab's limits must still hold a round of groups after the glance and its calibration.
        room = known.settings_left - 2 * calibration_settings(task) - 4
        if shots < max(_LEAST_GLANCE, 4 * task.min_shots) or room < len(design):
            return None
        block = Block(wanted.basis[None], affordable(np.array([min(shots, _MOST_GLANCE)]), known))
        return Draft([block], "pilot", _GLANCE_SHARE, most_circuits=_GLANCE_CIRCUITS)

    def round_of_groups(self) -> Draft:
        wanted, known, outlook = self._wanted, self._known, self._cheapest()
        allocation, calibration = outlook.allocation, outlook.calibration
        full = known.queries_left if known.task.epsilon is None else outlook.queries
        check_cost(full, known, wanted.noise_cost)
        is_blind = known.task.calibrate and not known.record.rounds
        pilot = self._pilot(allocation, full, is_blind)
        shots = self._shots(allocation, pilot or full)
        stakes = outlook.stakes(full) * (pilot or full) / full
        has_new_gates = wanted.is_noisy and allocation.is_deep and not self._earlier()
        if pilot and (is_blind or has_new_gates):
            # A bet that is sized for perfect gates and readout would lose on noisy ones.
            stakes[:] = 0
        share = known.share_left / 2
        if pilot:
            calibration = max(int(calibration * _PILOT_CALIBRATION), sizing.LEAST_CALIBRATION)
            share = min(share, sizing.PILOT_SHARE)
        blocks = designs.with_shots(allocation.blocks, shots)
        mirror = None if allocation.own_mirrors else calibration
        stake = stakes.tolist() if wanted.count > 1 else float(stakes[0])
        draft = Draft(blocks, "pilot", share, calibration, mirror, wanted.noise_cost, stake)
        return draft if pilot else replace(draft, purpose="measure", waiting=None)

    def _pilot(self, allocation: Allocation, full: float, is_blind: bool) -> float:
        """Its queries, or 0 if the next round is to finish the run."""
        known, shares = self._known, allocation.shares
        pilot = max(_PILOT_PART * full, _LEAST_PILOT * min(len(shares), 3 * len(self._wanted.rows)))
        pays = 3 * pilot < full or (is_blind and known.task.epsilon is not None)
        is_due = shares @ (allocation.seen <= _TOO_FEW_SEEN * pilot * shares) > 0.5
        is_early = not known.rounds_for("measure") and known.rounds_for("pilot") < _MOST_PILOTS
        return pilot if pays and is_due and is_early and self._affords_two(allocation) else 0.0

    def _shots(self, allocation: Allocation, queries: float) -> Ints:
        """A budget is kept to the shot. For an accuracy each setting is rounded up."""
        known, wanted = self._known, allocation.shares * queries
        if known.task.epsilon is not None:
            return np.maximum(affordable(wanted, known, self._wanted.noise_cost), 1)
        # Each setting gets one shot first, if there are enough.
        above_one = np.maximum(wanted - (queries >= len(wanted) and self._splits), 1e-9)
        return designs.whole_shots(above_one, int(queries))

    def _cheapest(self) -> Outlook:
        wanted, options = self._wanted, self._options()
        error = wanted.error_for(min(option.variance for option in options))
        outlooks = [
            Outlook(wanted, option, self._method, error / self._margin(option))
            for option in options
        ]
        must_save = _NOISY_DEEP_MUST_SAVE if wanted.is_noisy else designs.DEEP_MUST_SAVE
        return min(outlooks, key=lambda o: o.cost / (must_save if o.allocation.is_deep else 1))

    def _margin(self, allocation: Allocation) -> float:
        if self._known.task.epsilon is None or self._affords_two(allocation):
            return _MARGIN
        return _LAST_ROUND_MARGIN if allocation.seen.all() else _ONLY_ROUND_MARGIN

    def _options(self) -> list[Allocation]:
        """Those that fit in the lab's limits, or else the fewest groups."""
        wanted, design, most = self._wanted, self._design, self._most_settings
        if self._splits:
            each = self._method.local_settings_each(self._known.task)
            options = list(Grouping(wanted, self._earlier(), most / each).options(design))
        else:
            options = [unsplit(wanted, design)]
        if (fitting := [o for o in options if self._local_settings(o) <= most]) or design.random:
            return fitting or options
        # Placing the heaviest strings first makes fewer groups.
        other = self._method.design(self._known, replace(self._aim, priority=0 * wanted.sizes))
        fewest = replace(min(design, other, key=self._local_settings), may_entangle=False)
        if can_split(wanted, fewest):
            options += Grouping(wanted, [], most).options(fewest)
        else:
            options.append(unsplit(wanted, fewest))
        return [min(options, key=self._local_settings)]

    def _earlier(self) -> list[Block]:
        """The settings of earlier rounds without their twirl, but for the glance."""
        return [
            Block(bases, np.ones(len(bases), np.int64), choi=block.choi, gates=block.gates)
            for block in self._known.record.blocks
            if block.split and block.source == "subject"
            for bases in [PauliList(block.bases).unique()[0].codes]
        ]

    @cached_property
    def _most_settings(self) -> float:
        """In local settings. The first round of groups leaves as many for a second, if it can."""
        known = self._known
        half = (known.settings_left - calibration_settings(known.task)) / 2
        is_first = not (self._earlier() or known.rounds_for("measure"))
        return half if is_first and self._affords_two(self._design) else known.settings_left

    def _affords_two(self, settings: Allocation | designs.Design) -> bool:
        shallow = replace(self._known, task=replace(self._known.task, entangling=False))
        return shallow.affords_pilot(self._local_settings(settings))

    def _local_settings(self, settings: Allocation | designs.Design) -> float:
        """What they take of a lab's limits."""
        task = self._known.task
        deep, local = local_settings_for_a_clifford(task), self._method.local_settings_each(task)
        return sum(len(block) * (deep if block.gates else local) for block in settings.blocks)
