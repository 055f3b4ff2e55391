"""A round after the pilot. Its sizes come in pairs: for the decays, and for the angles."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.errors import OutOfReachError
from bellscope.layers.analysis import Analysis
from bellscope.layers.experiments import Experiment, scheduled
from bellscope.layers.task import LayerTask
from bellscope.methods.repeats import circuits
from bellscope.methods.repeats.depths import Fading, angle_depths, decay_depths
from bellscope.methods.repeats.pilot import LEAST_SHOTS
from bellscope.runs.blocks import Block
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.bounded import Bounded

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_USUAL_SHOTS, _USUAL_CIRCUITS = 128, 2000
"""For each circuit, and in a round. More circuits average the twirl better, and labs pay for them.
Where coherent errors are expected, there are twice as many of half the size."""
_MOST_CIRCUITS = 20_000
"""In a round whose twirls differ so much that the usual ones do not reach the accuracy."""
_LEAST_TWIRLS, _LEAST_DEEP_TWIRLS = 2, 4
_COVERINGS = 4
"""Sets of bases, each drawn anew, so that distant qubits also meet in most pairs of letters."""
_ANGLES_PART, _DEEPEST_PART = 0.75, 0.75
"""Of a budget; and of the angles' shots."""
_TWIRLS_PART = 0.4
"""Circuits for the twirl alone, beside those of the decays."""
_CALLS_IN_A_SHOT, _SHOT_IN_QUERIES = 500, 4
"""What a shot costs besides its calls: in a device's time, and within a budget of queries."""
_MARGIN, _AFTER_PILOT = 1.25, 0.65
"""The second: a pilot's few shots make the widest of a layer's many intervals look too wide."""


class Spent(NamedTuple):
    circuits: int
    shots: int
    queries: int


@dataclass(frozen=True)
class MainRound:
    task: LayerTask
    fading: Fading
    coupling: Ints
    spent: Spent
    circuits_per_shot: float = 0.0
    """See `Analysis`. Where twirls differ much, an accuracy takes more circuits, not shots."""

    @cached_property
    def experiments(self) -> list[Experiment]:
        return scheduled(self.task.layer, self.coupling) if self.task.coherent else []

    @property
    def mean_depths(self) -> Floats:
        return np.array([depths @ shares for depths, shares in (self._decays, self._angles)])

    def duration(self, shots: Floats) -> float:
        """In shots that call nothing."""
        return float(shots @ (1 + self.mean_depths / _CALLS_IN_A_SHOT))

    def within_budget(self) -> Floats:
        """The shots that are left."""
        task, angles = self.task, _ANGLES_PART * self.task.coherent
        parts = np.array([1 - angles, angles])
        if task.shots is not None:
            return np.asarray((task.shots - self.spent.shots) * parts)
        return np.asarray(((task.queries or 0) - self.spent.queries) * parts / self.mean_depths)

    def unit_errors(self, alpha: float) -> Floats:
        """The half-widths of an infidelity and of an angle, after one shot."""
        # An infidelity is a mean of decay rates, of which each shot gives about two.
        decays = self.fading.variances(*self._decays).max() / 2
        angles = self.fading.phase_variances(*self._angles).max() * len(self._slots) * 2
        return np.asarray(sigmas_for(alpha) * np.sqrt([decays, angles]))

    def to_accuracy(self, analysis: Analysis, epsilon: float) -> Floats:
        """Further shots, from the widths that those so far have given."""
        outcomes, wanted = analysis.outcomes, np.zeros(2)
        follows_pilot = len(analysis.record.rounds) == 1
        if (excess := _excess(self.task.promised(analysis), epsilon)) > 1:
            so_far = self.fading.variances(outcomes.depths, outcomes.shots)
            equivalent = self.fading.variances(*self._decays) / so_far
            wanted[0] = equivalent[so_far.argmax()] * (_MARGIN * excess**2 - 1)
            wanted[0] *= _AFTER_PILOT if follows_pilot and self.fading.has_pairs else 1
        if analysis.experiments and (excess := _excess(analysis.angles.values(), epsilon)) > 1:
            wanted[1] = (self.spent.shots - outcomes.shots.sum()) * (_MARGIN * excess**2 - 1)
        elif self.task.coherent and not analysis.experiments:
            wanted[1] = _MARGIN * (self.unit_errors(analysis.alpha / 2)[1] / epsilon) ** 2
        # The pilot's bases may miss a coupling, so one round follows it in any case.
        wanted[0] = max(wanted[0], follows_pilot)
        if follows_pilot and self.circuits_per_shot:
            # A pilot gives the spread only roughly, so one round of the usual size comes first.
            wanted *= min(self._room / self.circuits_per_shot / wanted.sum(), 1)
        return wanted

    def circuits_for(self, shots: Floats) -> Floats:
        task = self.task
        each = min((1 + task.coherent) / _USUAL_SHOTS, self._room / shots.sum())
        needed = self.circuits_per_shot
        most = _MOST_CIRCUITS if task.max_circuits is None else self._room
        if needed * shots.sum() > 2 * most:
            raise OutOfReachError(
                f"this accuracy would take about {needed * shots.sum():.1e} more circuits, since a "
                "coherent error makes the twirls differ. Raise --epsilon or --max-circuits"
                + ", or measure that error with --errors --coherent"
                * (not task.coherent)
            )
        each = max(each, min(needed, most / shots.sum(), 1 / LEAST_SHOTS))
        # To reach an accuracy where twirls differ, circuits get more shots than they need.
        most_each = max(1 / task.min_shots, needed)
        return np.asarray(shots * min(each, most_each))

    def blocks(self, shots: Floats, rng: np.random.Generator) -> tuple[Block, ...]:
        """About so many shots, in circuits of one size. There are none if the budget is spent."""
        task, spent, counts = self.task, self.spent, self.circuits_for(shots)
        if task.excludes_twirl and task.is_limited:
            counts = counts / (1 + _TWIRLS_PART)
        blocks = self._angle_blocks(counts[1], rng) if shots[1] else []
        if shots[0]:
            blocks += self._decay_blocks(
                min(counts[0], max(self._room, counts.sum()) - _count(blocks)), rng
            )
        each = max(math.ceil(shots.sum() / _count(blocks)), LEAST_SHOTS, task.min_shots)
        if task.excludes_twirl:
            twirls = max(round(_TWIRLS_PART * _count(blocks) / 18), _LEAST_TWIRLS)
            blocks += circuits.twirl_blocks(task.qubits, int(self._decays[0][-1]), twirls, rng)
        if task.shots is not None:
            each = (task.shots - spent.shots) // _count(blocks)
        elif task.queries is not None:
            each = (task.queries - spent.queries) // sum(
                len(b) * b.queries_per_shot for b in blocks
            )
        return circuits.by_depth(blocks, max(each, task.min_shots)) if each else ()

    @property
    def _room(self) -> float:
        """The most circuits. A round that may fall short of an accuracy leaves some for another."""
        task = self.task
        if task.max_circuits is None:
            return _USUAL_CIRCUITS * (1 + task.coherent)
        return (task.max_circuits - self.spent.circuits) * (1 if task.epsilon is None else 0.75)

    @cached_property
    def _slots(self) -> list[list[Experiment]]:
        slots = defaultdict(list)
        for experiment in self.experiments:
            slots[experiment.slot].append(experiment)
        return list(slots.values())

    @cached_property
    def _deepest(self) -> int:
        """Beyond this, the fewest shots that a round can have would overshoot what is asked."""
        task, most = self.task, self.task.max_depth
        if task.epsilon is not None:
            most = min(most, int(0.25 / task.epsilon))
        if task.queries is not None:
            each = max(_USUAL_SHOTS, task.min_shots)
            most = min(most, task.queries // (each * (40 + 25 * len(self._slots))))
        return max(most, min(2 * task.layer.order, task.max_depth))

    @cached_property
    def _decays(self) -> tuple[Ints, Floats]:
        task = self.task

        def cost(depths: Array) -> Array:
            if task.queries is not None:
                return np.asarray(depths + _SHOT_IN_QUERIES)
            return np.asarray(1 + depths / _CALLS_IN_A_SHOT * (task.shots is None))

        return decay_depths(self.fading, task.layer.order, self._deepest, cost, bool(task.epsilon))

    @cached_property
    def _angles(self) -> tuple[Ints, Floats]:
        task = self.task
        depths = angle_depths(self.fading, task.layer.order, self._deepest, bool(task.epsilon))
        shallow = np.r_[0.5, np.ones(len(depths) - 2)]
        return depths, np.r_[(1 - _DEEPEST_PART) * shallow / shallow.sum(), _DEEPEST_PART]

    def _angle_blocks(self, count: float, rng: np.random.Generator) -> list[Block]:
        depths, shares = self._angles
        twirls = _twirls(count, shares, np.where(depths, 4, 2) * len(self._slots))
        twirls[-1] = max(twirls[-1], _LEAST_DEEP_TWIRLS)
        return [
            circuits.angle_block(self.task.layer, experiments, depth, each, rng)
            for experiments in self._slots
            for depth, each in zip(depths.tolist(), twirls.tolist(), strict=True)
        ]

    def _decay_blocks(self, count: float, rng: np.random.Generator) -> list[Block]:
        layer, (depths, shares) = self.task.layer, self._decays
        coverings = [circuits.covering_bases(layer, self.coupling, rng)]
        affordable = int(count * shares.min() / (_LEAST_TWIRLS * len(coverings[0])))
        while len(layer) > 1 and len(coverings) < min(_COVERINGS, affordable):
            coverings.append(circuits.covering_bases(layer, self.coupling, rng))
        bases = np.vstack(coverings)
        twirls = _twirls(count, shares, np.full(len(depths), len(bases)))
        return [
            circuits.decay_block(layer, bases.repeat(each, axis=0), depth, rng)
            for depth, each in zip(depths.tolist(), twirls, strict=True)
        ]


def _count(blocks: list[Block]) -> int:
    return sum(map(len, blocks))


def _twirls(count: float, shares: Floats, settings: Ints) -> Ints:
    """For each of each depth's `settings`. They make at most `count` circuits, if that can be."""
    twirls = np.maximum((count * shares / settings).round().astype(np.int64), _LEAST_TWIRLS)
    twirls[-1] = max((count - twirls[:-1] @ settings[:-1]) // settings[-1], _LEAST_TWIRLS)
    return np.asarray(twirls)


def _excess(rows: Iterable[Bounded], epsilon: float) -> float:
    """How many times too wide the widest row is, whose value is known."""
    widths = [row.statistical_width for row in rows if not math.isnan(row.value)]
    return max(widths, default=0) / (2 * epsilon)
