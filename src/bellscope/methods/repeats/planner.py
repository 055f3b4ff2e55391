"""A pilot that finds the depths, and rounds at those depths until the budget or accuracy is met."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Array, Bytes, Floats, Ints
from bellscope.errors import InputError, OutOfReachError
from bellscope.layers.analysis import Analysis
from bellscope.layers.experiments import Experiment, scheduled
from bellscope.layers.layer import NO_COUPLING
from bellscope.layers.task import LayerTask
from bellscope.methods.repeats import circuits
from bellscope.methods.repeats.depths import Fading, angle_depths, decay_depths
from bellscope.planning.drafts import check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast, Method
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.bounded import Bounded

PILOT = "scout"
"""The pilot's purpose. Other methods may take over after a round of this kind."""

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_PILOT_DEPTHS, _PILOT_TWIRLS, _PILOT_SHOTS, _PILOT_PART = (8, 32, 128), 2, 64, 0.1
_LEAST_SHOTS, _USUAL_SHOTS = 16, 128
"""For each circuit, and half that where coherent errors are expected. More circuits average the
twirl better, and labs pay for them."""
_USUAL_CIRCUITS = 2000
"""In a round, for the decays; and as many again for the angles."""
_LEAST_TWIRLS, _LEAST_DEEP_TWIRLS = 2, 4
_COVERINGS = 4
"""Sets of bases, each drawn anew, so that distant qubits also meet in most pairs of letters."""
_ANGLES_PART, _DEEPEST_PART = 0.75, 0.75
"""Of a budget; and of the angles' shots."""
_TWIRLS_PART = 0.4
"""Circuits for the twirl alone, beside those of the decays."""
_CALLS_IN_A_SHOT, _SHOT_IN_QUERIES = 500, 4
"""What a shot costs besides its calls: in a device's time, and within a budget of queries."""
_MARGIN, _MOST_ROUNDS = 1.25, 6
_TYPICAL_RATE, _TYPICAL_CONTRAST = 5e-3, 0.96
"""For these a run is priced before its pilot."""


class TooNoisyError(OutOfReachError):
    """The pilot shows that repeating this subject tells too little."""


class Repeats(Method[LayerTask]):
    name = "repeats"

    def wires(self, setup: Setup) -> int:
        return setup.qubits

    def check(self, task: LayerTask) -> None:
        if task.max_depth < (period := task.layer.order):
            raise InputError(
                f"this layer's Paulis return only after {period} repeats, so --max-depth must be "
                "at least that. Or learn its matrix in one call, with --all and --intended"
            )
        _Pilot(task).shots_each()

    def forecast(self, task: LayerTask) -> Forecast:
        """For gates with an error of 0.5%."""
        fading = Fading(
            np.array([_TYPICAL_RATE]), np.array([_TYPICAL_CONTRAST]), len(task.layer) > 1
        )
        coupling = NO_COUPLING if task.coupling is None else task.coupling
        main, pilot = _Main(task, fading, coupling), _Pilot(task)
        each = pilot.shots_each()
        spent = each * len(pilot.circuit_depths), each * sum(pilot.circuit_depths)
        units = main.unit_errors(task.delta / (10 * len(task.layer)))
        shots = main.split(*spent) if task.epsilon is None else (units / task.epsilon) ** 2
        queries = task.queries or spent[1] + float(shots @ main.mean_depths)
        epsilon = task.epsilon or float((units / np.sqrt(np.maximum(shots, 1))).max())
        count = min(shots.sum() * (1 + task.coherent) / _USUAL_SHOTS, main.most_circuits) + len(
            pilot.circuit_depths
        )
        feasible = queries <= task.limit
        return Forecast(self.name, queries, None, epsilon, count, task.qubits, feasible)

    def next_round(self, state: RunState[LayerTask]) -> Round | None:
        task, record = state.task, state.record
        if not record.rounds:
            return Round(_Pilot(task).blocks(state.rng), self.name, PILOT, share=0.0)
        if len(record.rounds) >= (_MOST_ROUNDS if task.epsilon else 2):
            return None
        analysis = task.analysis(record, task.delta / 1.05)
        if len(record.rounds) == 1:
            _check_repeatable(analysis)
        main = _Main(task, Fading.of(analysis), analysis.coupling)
        spent = sum(int(round_.shots.sum()) for round_ in record.rounds), record.queries
        shots = main.split(*spent) if task.epsilon is None else main.wanted(analysis, task.epsilon)
        if not shots.any():
            return None
        check_cost(float(shots @ main.mean_depths) * (task.queries is None), state)
        used = sum(len(round_.shots) for round_ in record.rounds)
        if (blocks := main.blocks(shots, used, spent, analysis, state.rng)) is None:
            return None
        is_first = task.coherent and not analysis.experiments
        facts = {"experiments": main.experiments} if is_first else {}
        return Round(blocks, self.name, "measure", share=0.0, facts=facts)


def _check_repeatable(analysis: Analysis) -> None:
    if analysis.rates.lost.mean() <= 0.5:
        return
    cause = f"little of its input is left after {analysis.layer.order} calls"
    if analysis.wrong_gates.any():
        cause = "one call of it is far from the intended layer. Check --intended and its signs"
    raise TooNoisyError(
        f"this subject is too noisy to repeat: {cause}. To see what it does, learn its matrix "
        "with --all or --diagonal, or its largest entries with --above"
    )


@dataclass(frozen=True)
class _Pilot:
    task: LayerTask

    @cached_property
    def depths(self) -> list[int]:
        """A coarse accuracy and a small budget need no deep circuits."""
        task, period = self.task, self.task.layer.order
        deepest = min(task.max_depth, 0.1 / (task.epsilon or 1e-9))
        if task.queries is not None:
            deepest = min(deepest, _PILOT_PART * task.queries / (12 * _PILOT_TWIRLS * _PILOT_SHOTS))
        ladder = {period * (min(depth, task.max_depth) // period) for depth in _PILOT_DEPTHS}
        return sorted({0, period} | {depth for depth in ladder if depth <= deepest})

    @cached_property
    def circuit_depths(self) -> list[int]:
        checks = [1] * 2 * int(self.task.layer.sizes.max())
        return (9 * self.depths + checks + [0] * 18 * self.task.excludes_twirl) * _PILOT_TWIRLS

    def shots_each(self) -> int:
        task, depths = self.task, self.circuit_depths
        for flag, limit, least in (
            ("--shots", task.shots, _LEAST_SHOTS * self._least_circuits),
            ("--queries", task.queries, _LEAST_SHOTS * self._least_circuits * task.layer.order),
            ("--max-circuits", task.max_circuits, self._least_circuits),
        ):
            if limit is not None and limit < least:
                raise InputError(f"repeating this layer takes {flag} of at least {least:,}")
        budget = min(
            (task.shots or math.inf) / len(depths), (task.queries or math.inf) / sum(depths)
        )
        return int(np.clip(_PILOT_PART * budget, _LEAST_SHOTS, _PILOT_SHOTS))

    @cached_property
    def _least_circuits(self) -> int:
        """In the whole run. A slot's angles take a ladder of up to six depths."""
        slots = int(4 ** self.task.layer.sizes.max()) + 8 * (len(self.task.layer) > 1)
        return 2 * len(self.circuit_depths) + self.task.coherent * slots * 4 * 7 * _LEAST_TWIRLS

    def blocks(self, rng: np.random.Generator) -> tuple[Block, ...]:
        layer = self.task.layer
        bases = np.repeat(circuits.covering_bases(layer, NO_COUPLING, rng), _PILOT_TWIRLS, axis=0)
        blocks = [circuits.decay_block(layer, bases, depth, rng) for depth in self.depths]
        blocks.append(circuits.check_block(layer, _PILOT_TWIRLS, rng))
        if self.task.excludes_twirl:
            blocks += circuits.twirl_blocks(layer.qubits, self.depths[-1], _PILOT_TWIRLS, rng)
        return circuits.by_depth(blocks, self.shots_each())


@dataclass(frozen=True)
class _Main:
    """A round after the pilot. Its sizes come in pairs: for the decays, and for the angles."""

    task: LayerTask
    fading: Fading
    coupling: Ints

    @cached_property
    def experiments(self) -> list[Experiment]:
        return scheduled(self.task.layer, self.coupling) if self.task.coherent else []

    @cached_property
    def _slots(self) -> dict[int, list[Experiment]]:
        slots = defaultdict(list)
        for experiment in self.experiments:
            slots[experiment.slot].append(experiment)
        return slots

    @cached_property
    def _deepest(self) -> int:
        """Beyond this, the fewest shots that a round can have would overshoot what is asked."""
        task, most = self.task, self.task.max_depth
        if task.epsilon is not None:
            most = min(most, int(0.25 / task.epsilon))
        if task.queries is not None:
            most = min(most, task.queries // (_USUAL_SHOTS * (40 + 25 * len(self._slots))))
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
        shares = np.r_[0.5, np.ones(len(depths) - 2), 0]
        return depths, np.r_[(1 - _DEEPEST_PART) * shares[:-1] / shares.sum(), _DEEPEST_PART]

    @property
    def mean_depths(self) -> Floats:
        return np.array([depths @ shares for depths, shares in (self._decays, self._angles)])

    @property
    def most_circuits(self) -> int:
        return self.task.max_circuits or _USUAL_CIRCUITS * (1 + self.task.coherent)

    def split(self, shots: int, queries: int) -> Floats:
        """What is left of a budget after so many shots and queries."""
        task, parts = self.task, np.array([1 - _ANGLES_PART, _ANGLES_PART])
        parts = parts if task.coherent else np.array([1.0, 0.0])
        if task.shots is not None:
            return np.asarray((task.shots - shots) * parts)
        return np.asarray(((task.queries or 0) - queries) * parts / self.mean_depths)

    def unit_errors(self, alpha: float) -> Floats:
        """The half-widths of an infidelity and of an angle, after one shot."""
        # An infidelity is a mean of decay rates, of which each shot gives about two.
        decays = self.fading.variances(*self._decays).max() / 2
        angles = self.fading.phase_variances(*self._angles).max() * len(self._slots) * 2
        return np.asarray(sigmas_for(alpha) * np.sqrt([decays, angles]))

    def wanted(self, analysis: Analysis, epsilon: float) -> Floats:
        """Further shots for an accuracy, from the widths that the shots so far have given."""
        outcomes, wanted = analysis.outcomes, np.zeros(2)
        if (excess := _excess(self.task.promised(analysis), epsilon)) > 1:
            so_far = self.fading.variances(outcomes.depths, outcomes.shots)
            worth = self.fading.variances(*self._decays) / so_far
            wanted[0] = worth[so_far.argmax()] * (_MARGIN * excess**2 - 1)
        if analysis.experiments and (excess := _excess(analysis.angles.values(), epsilon)) > 1:
            taken = sum(int(round_.shots.sum()) for round_ in analysis.record.rounds)
            wanted[1] = (taken - outcomes.shots.sum()) * (_MARGIN * excess**2 - 1)
        elif self.task.coherent and not analysis.experiments:
            wanted[1] = _MARGIN * (self.unit_errors(analysis.alpha / 2)[1] / epsilon) ** 2
        # The pilot's bases may miss a coupling, so one round follows in any case.
        wanted[0] = max(wanted[0], len(analysis.record.rounds) == 1)
        return wanted

    def blocks(
        self,
        shots: Floats,
        used: int,
        spent: tuple[int, int],
        analysis: Analysis,
        rng: np.random.Generator,
    ) -> tuple[Block, ...] | None:
        """About so many shots, in circuits of one size. None if the circuits have run out."""
        task, layer = self.task, self.task.layer
        room = self.most_circuits - used * (task.max_circuits is not None)
        if task.max_circuits is not None and task.epsilon is not None:
            # A round that falls short is made up by another.
            room = room * 3 // 4
        counts = shots * min((1 + task.coherent) / _USUAL_SHOTS, room / shots.sum())
        slots = self._slots if shots[1] else {}
        depths, shares = self._angles
        least = np.r_[np.full(len(depths) - 1, _LEAST_TWIRLS), _LEAST_DEEP_TWIRLS]
        settings = np.where(depths, 4, 2) * len(slots)
        twirls = _shared(counts[1], shares, np.maximum(settings, 1), least)
        bases = self._bases(counts[0], rng) if shots[0] else np.zeros((0, layer.qubits), np.uint8)
        repeats = _shared(
            min(counts[0], room - twirls @ settings),
            self._decays[1],
            np.full(len(self._decays[1]), max(len(bases), 1)),
            np.full(len(self._decays[1]), _LEAST_TWIRLS),
        )
        if twirls @ settings + repeats.sum() * len(bases) > room:
            return None
        blocks = [
            circuits.angle_block(layer, experiments, depth, count, rng)
            for experiments in slots.values()
            for depth, count in zip(depths.tolist(), twirls.tolist(), strict=True)
        ]
        for depth, count in zip(self._decays[0].tolist(), repeats, strict=True):
            blocks += [circuits.decay_block(layer, bases.repeat(count, 0), depth, rng)] * bool(
                shots[0]
            )
        each = max(math.ceil(shots.sum() / sum(map(len, blocks))), _LEAST_SHOTS)
        if task.excludes_twirl:
            count = max(round(_TWIRLS_PART * sum(map(len, blocks)) / 18), _LEAST_TWIRLS)
            blocks += circuits.twirl_blocks(layer.qubits, int(self._decays[0][-1]), count, rng)
        if task.shots is not None:
            each = (task.shots - spent[0]) // sum(map(len, blocks))
        elif task.queries is not None:
            each = (task.queries - spent[1]) // sum(
                len(block) * block.queries_per_shot for block in blocks
            )
        return circuits.by_depth(blocks, each) if each else None

    def _bases(self, count: float, rng: np.random.Generator) -> Bytes:
        layer = self.task.layer
        first = circuits.covering_bases(layer, self.coupling, rng)
        affordable = int(count * self._decays[1].min() / (_LEAST_TWIRLS * len(first)))
        more = min(_COVERINGS, affordable) - 1 if len(layer) > 1 else 0
        others = [circuits.covering_bases(layer, self.coupling, rng) for _ in range(more)]
        return np.vstack([first, *others])


def _shared(count: float, shares: Floats, settings: Ints, least: Ints) -> Ints:
    """The twirls for each depth's `settings`, of at most `count` circuits if that can be."""
    twirls = np.maximum((count * shares / settings).round().astype(np.int64), least)
    twirls[-1] = max((count - twirls[:-1] @ settings[:-1]) // settings[-1], least[-1])
    return np.asarray(twirls)


def _excess(rows: Iterable[Bounded], epsilon: float) -> float:
    """How many times too wide the widest row is, whose value is known."""
    sides = [(r.high - r.above - r.value, r.value - r.low - r.below) for r in rows]
    return float(np.nanmax([(0, 0), *sides])) / epsilon
