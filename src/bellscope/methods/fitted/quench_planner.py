"""The rounds of quenches: find the speed, fit short times, climb to longer ones, and measure."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats
from bellscope.dynamics.quenches.answering import listed_terms
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.evidence import Evidence
from bellscope.dynamics.quenches.fit import QuenchFit, decay_rate
from bellscope.dynamics.quenches.inference import QuenchInference, named_parameters, radii_of
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.dynamics.task import HamiltonianTask
from bellscope.dynamics.terms import pooled_look
from bellscope.methods.families import HamiltonianMethod
from bellscope.methods.fitted import quench_costs as costs
from bellscope.methods.fitted import time_ladder
from bellscope.methods.fitted.quench_circuits import (
    CALIBRATION_CIRCUITS,
    guarded,
    random_quenches,
    survival,
)
from bellscope.paulis.lists import PauliList
from bellscope.planning.drafts import check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.limits import with_fitted_shots
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.stats.binomial import sigmas_for

# These are chosen by hand, and checked by benchmarks/quenches.py. They change a run's cost.
_MOST_ROUNDS, _MOST_LADDERS, _MOST_RUNGS = 10, 3, 5
_FIRST_ANGLE, _WIDE_ANGLE = 1.1, 1.3
"""By which the fastest qubit turns: in the first fit, and on many qubits in the later ones."""
_DENSE_TERMS, _DENSE_ANGLE = 15, 1.02
"""With more terms on each qubit, the last fifth of that angle makes the series 7 times dearer."""
_WIDE_AT_FIRST = 0.75
"""The first time is shorter on many qubits, whose series grows steeply with it."""
_SPREAD = np.array([0.64, 0.78, 0.9, 1.0])
"""Several times, since at any one some combination of terms may have turned full circle."""
_APART = (1.0, 1.27, 1.61)
_JUMPS, _JUMPS_FOR_DISSIPATORS = 1.15, 0.3
"""In a shot of the longest time, on average."""
_BUDGET_REACH = 100
"""Within a budget and with no longest time, the most that the first time is multiplied by."""
_WORTH_CLIMBING, _NOTICEABLE_DECAY = 0.7, 0.1
_IDLE_ROWS, _MARGIN = 20, 1.08
"""About so many terms that are really zero may have to be listed; and spare shots."""
_SO_MANY_THAT_PRIORS_FADE = 1e7
_SLACK, _PRUNING_SIGMAS = 0.55, 0.5
"""The part of epsilon that may go to what is not statistical; and pruning's usual part."""
_LEAST_SHOTS_EACH, _MOST_SHOTS_EACH, _MOST_CIRCUITS, _SCATTER = 20, 2e4, 1200, 0.4
"""A round's circuits are more than usual if each had more shots, or if they are seen to scatter by
this part of their shot noise."""
_LEAST_IN_A_RUNG, _BEFORE_A_TOP_UP, _FOR_FEWER_CIRCUITS = 12, 0.7, 1.2
"""Within a lab's limits: a rung's circuits, a measuring round's part of those that are left, and
the shots that make up for them."""
_DEARER = 4
"""Absent terms are bounded by epsilon unless that is `DEAR`, and so many times the others' cost."""


class _Needs(NamedTuple):
    """For each column, then each of the model's parameters."""

    missing: Floats
    """The inverse variance that is still needed."""
    real: Bools
    """Whether it is listed whatever its value."""


class QuenchPlanner:
    def __init__(self, method: HamiltonianMethod, state: RunState[HamiltonianTask]) -> None:
        self.method, self.state, self.task = method, state, state.task
        delta = state.task.delta * pooled_look(state.record)
        self.inference = QuenchInference(state.record, state.task, delta)
        self.clock, self.wide = state.task.clock, costs.is_wide(state.task)

    def next_round(self) -> Round | None:
        task, state, rounds = self.task, self.state, self.state.record.rounds
        if not rounds:
            time_ladder.check_start(self.method.forecast(task), state, costs.least_in_all(task))
        if state.record.is_imported or len(rounds) >= _MOST_ROUNDS or state.queries_left < 1:
            return None
        if all(round_.purpose == "pilot" for round_ in rounds):
            return self._pilot() or self._rough(
                _FIRST_ANGLE / time_ladder.size_seen(self.inference.rungs, task)
            )
        if (fit := self.inference.fit) is None:
            return None
        if fit.best.linear.is_far_off:
            # A time may have been too long to start from. Else more shots would be wasted.
            shortest = float(fit.problem.circuits.times[fit.problem.circuits.times > 0].min())
            again = state.rounds_for("rough") < 2 and self.clock.nearest(shortest / 3) < shortest
            return self._rough(shortest / 3) if again else None
        with self.inference.threads():
            return self._refinement(fit)

    def _pilot(self) -> Round | None:
        task, state, rungs = self.task, self.state, self.inference.rungs
        if self.wide or task.scale * self.clock.shortest > math.pi / 2:
            time_ladder.check_followed(rungs, task)
        if state.rounds_for("pilot") >= (4 if self.wide else 2):
            return None
        ladder = time_ladder.cautious_times if self.wide else time_ladder.pilot_times
        if not (times := ladder(rungs, task)):
            return None
        shots = int(min(costs.PILOT_SHOTS, max((task.budget or math.inf) / 200, 30)))
        planned = self._round([survival(task.qubits, t, shots, state.rng) for t in times], "pilot")
        if rungs or not (limit := self.clock.alias_limit(task.scale)):
            return planned
        note = (
            f"On this grid of times, a coefficient above {limit:.3g} would pass for a smaller one."
        )
        return replace(planned, note=note)

    def _rough(self, time: float) -> Round:
        circuits, shots = costs.rough_size(self.task)
        shots = int(min(shots, 0.25 * (self.task.budget or math.inf), self.state.queries_left))
        times = (
            self._around(_WIDE_AT_FIRST * time)
            if self.wide
            else self.clock.distinct([0.6 * time, time])
        )
        if self.task.scale * times[0] > math.pi / 2 and times[0] == self.clock.shortest:
            # At one time alone, a fast term that has turned full circle would pass for a slow one.
            later = [
                max(times[0] * f, times[0] + j * (self.clock.step or 0))
                for j, f in enumerate(_APART)
            ]
            times = self.clock.distinct(later[: 2 if self.wide else None])
        circuits = self._affordable(circuits, shots, 0.3, costs.least_circuits(self.task)[0])
        return self._round(self._blocks(times, circuits, shots), "rough")

    def _refinement(self, fit: QuenchFit) -> Round | None:
        task, needs = self.task, self._needs(fit)
        if not needs.missing.any():
            return None
        circuits = costs.measuring_circuits(task) // (1 + (2 + self.wide) * self._has_measured)
        options = {
            time: needs.missing * self._variances(fit, time, circuits) for time in self._times(fit)
        }
        rungs = self._rungs(fit, min(self._shots(fit, needs, each) for each in options.values()))
        # One rung may already reach the best time for what is not amplified.
        later = {
            top: needs.missing * self._variances(fit, top, circuits)
            for top in {*rungs[:1], *rungs[-1:]}
        }
        pursued = self._pursued(fit, needs, np.min([*options.values(), *later.values()], axis=0))
        shots, time = min(
            (self._shots(fit, needs, each * pursued), t) for t, each in options.items()
        )
        per_rung = self._rung_shots(fit)
        on_the_way = per_rung * (task.epsilon is not None)
        climbs = {
            top: self._shots(fit, needs, each * pursued) + rungs.index(top) * on_the_way
            for top, each in later.items()
        }
        if climbs and min(climbs.values()) < _WORTH_CLIMBING * shots:
            times = (
                self._around(t)[-2:] for t in rungs if t <= min(climbs, key=climbs.__getitem__)
            )
            each = self._affordable(
                costs.RUNG_CIRCUITS, per_rung, 0.5 / len(rungs), _LEAST_IN_A_RUNG
            )
            parts = [self._blocks(own, each, per_rung) for own in times]
            return self._round([block for part in parts for block in part], "ladder", fit)
        return self._measurement(fit, time, shots, circuits) if shots or task.budget else None

    def _measurement(self, fit: QuenchFit, time: float, shots: float, circuits: int) -> Round:
        """Where circuits scatter, more shots of each tell little, and further circuits do."""
        state, scatter = self.state, max(self._realised - 1, 0)
        balanced = _MOST_SHOTS_EACH
        if scatter > _SCATTER and self._has_measured:
            balanced = max(fit.problem.usual_shots / scatter, _LEAST_SHOTS_EACH)
            shots *= (1 + min(scatter, 1)) / self._realised
        if self.task.epsilon is None:
            shots = state.queries_left
        else:
            late = len(state.record.rounds) >= _MOST_ROUNDS - 2
            shots = max(shots * (1.4 + late if self._has_measured else _MARGIN), 500)
            check_cost(shots, state)
        if self.task.calibrate:
            circuits = int(np.clip(shots / balanced, circuits, max(circuits, _MOST_CIRCUITS)))
        circuits = int(np.clip(shots / _LEAST_SHOTS_EACH, costs.RUNG_CIRCUITS, circuits))
        least = costs.RUNG_CIRCUITS if self._has_measured else costs.least_circuits(self.task)[1]
        part = 1.0 if self.task.epsilon is None else _BEFORE_A_TOP_UP
        fewer = self._affordable(circuits, shots, part, least)
        if self.task.epsilon is not None and fewer < circuits:
            shots *= _FOR_FEWER_CIRCUITS
        return self._round(self._blocks(self._around(time), fewer, shots), "measure", fit)

    def _affordable(self, circuits: int, shots: float, part: float, least: int) -> int:
        """So many circuits or fewer, within this `part` of what the lab's limit leaves."""
        left = self.state.circuits_left - CALIBRATION_CIRCUITS * self.task.calibrate
        most = min(part * left, shots / self.task.min_shots)
        return int(min(circuits, max(most, least)))

    @property
    def _has_measured(self) -> bool:
        return self.state.rounds_for("measure") > 0

    def _times(self, fit: QuenchFit) -> list[float]:
        """Those to choose from. What is not amplified is better measured before it decays."""
        linear, time = fit.best.linear, min(fit.problem.time, self._coherent_time(fit, 0))
        if self.wide:
            is_dense = linear.model.terms.weights.sum() > _DENSE_TERMS * self.task.qubits
            best = min(
                (_DENSE_ANGLE if is_dense else _WIDE_ANGLE) / (linear.model.speed + 1e-300),
                1.8 * time,
            )
            return [time if self._has_measured else best]
        shortest = max(
            _NOTICEABLE_DECAY / (decay_rate(linear) + 1e-300), 1 / (linear.model.speed + 1e-300)
        )
        # The pilot may have taken the terms for faster than they are.
        errors = fit.best.errors[linear.fitted][: len(linear.model.terms)]
        speed = linear.model.speeds(PauliList.one_qubit(self.task.qubits), errors**2).max()
        safe = min(_FIRST_ANGLE / (speed + 1e-300), self._coherent_time(fit, 0), 8 * time)
        times = [time / 2**step for step in range(4) if not step or time / 2**step > shortest]
        return self.clock.distinct([*times, max(safe, time)])

    def _needs(self, fit: QuenchFit) -> _Needs:
        inference, task, unknowns = self.inference, self.task, self.inference.unknowns
        columns, named = inference.of_columns(fit), inference.of_model(fit)
        listed, ceilings = listed_terms(inference, fit, columns[: len(unknowns.terms)])
        asked = np.r_[unknowns.asked, np.ones(len(named), np.bool_)]
        real = asked.copy()
        # A term that has only just entered may be there by chance.
        sure = ~unknowns.optional | (fit.best.sigmas > inference.sigmas + 1)
        real[: len(listed)] = listed & sure[: len(listed)]
        if task.epsilon is None:
            return _Needs(1.0 * asked, real)
        radii = np.r_[radii_of(columns), radii_of(named)]
        errors = np.nan_to_num(np.r_[columns.standard_error, named.standard_error], nan=np.inf)
        # An element of size 1 off the diagonal has c(P,Q) = 1/2.
        epsilon = np.full(len(asked), task.epsilon)
        epsilon[len(listed) : unknowns.first_spam] *= 2 - unknowns.jumps.on_diagonal
        wanted = asked & (radii > epsilon)
        wanted[: len(listed)] &= listed | (
            ceilings - columns.systematic[: len(listed)] / 2 > task.epsilon
        )
        # The next answer will not be an early look.
        later = replace(inference, delta=task.delta * self.state.record.least_look)
        sigmas = np.full(len(asked), later.sigmas)
        if wanted.any() and not self._has_measured:
            idle = asked & ~real
            chance = min(_IDLE_ROWS / max(int(idle.sum()), 1), 0.05)
            sigmas[idle], wanted = (
                later.sigmas_unlisted(fit.best) + sigmas_for(chance),
                wanted | idle,
            )
        slack = np.where(np.isfinite(radii), radii, 0) - inference.sigmas * np.nan_to_num(
            errors, posinf=0
        )
        if self.wide:
            # What pruning leaves falls with the standard error.
            sigmas += slack / errors if self._has_measured else _PRUNING_SIGMAS * real
        else:
            epsilon -= np.clip(slack, 0, _SLACK * epsilon)
        needed = (sigmas / epsilon) ** 2
        return _Needs(wanted * np.maximum(needed - errors**-2.0, 0.1 * needed), real)

    def _shots(self, fit: QuenchFit, needs: _Needs, each: Floats) -> float:
        """The queries for all, from those for `each`. Within a budget they only rank choices."""
        real, idle = (each[(each > 0) & (needs.real == kind)] for kind in (True, False))
        most = float(real.max(initial=0))
        if most and self.task.epsilon is not None:
            excess = self.inference.second_order(fit.best) / self.task.epsilon / _SLACK - 1
            most = max(most, self.state.record.queries * excess)
        if not len(idle) or (self.task.epsilon is None and most):
            return most
        # The least sensitive of many candidates probably read near 0, and then need no more.
        share = 0.7 if self.wide and not self._has_measured else 0.9 + 0.1 * self._has_measured
        return max(most, float(np.quantile(idle, share, method="higher")))

    def _pursued(self, fit: QuenchFit, needs: _Needs, each: Floats) -> Bools:
        """All, unless bounding the absent terms by epsilon would dwarf the cost of the others."""
        most = _DEARER * self._shots(fit, needs, each * needs.real)
        has_terms = needs.real[: len(self.inference.unknowns.terms)].any()
        if self.wide or not has_terms or each.max() <= max(costs.DEAR, most):
            return np.ones(len(each), np.bool_)
        return np.asarray(needs.real | (each < max(most, self._rung_shots(fit))))

    def _variances(self, fit: QuenchFit, time: float, circuits: int) -> Floats:
        """Each one's variance after one query, from the Fisher information of a likely round."""
        rng, best = np.random.default_rng(0), fit.best
        # Among few circuits the worst variance is mostly bad luck.
        circuits = max(circuits, costs.measuring_circuits(self.task) * (not self.wide))
        shots = fit.problem.circuits.shots.sum() if self.wide else _SO_MANY_THAT_PRIORS_FADE
        blocks = random_quenches(self._axes, self._around(time), circuits, shots, rng)
        planned = Quenches.of(guarded(blocks, self.task, rng))
        problem = replace(
            fit.problem, circuits=planned[np.argsort(planned.times, kind="stable")], shots=None
        )
        is_clear = best.point.parameters**2 > 4 * np.diag(best.linear.covariance)
        point = best.unknowns.with_less_decay(best.point, 3 * _JUMPS / time, is_clear)
        found = Evidence(Linearised(problem, point, best.unknowns.asked.copy()))
        errors = np.r_[found.errors, found.errors_of(named_parameters(found)[1])]
        ranges = np.r_[best.unknowns.widths(time), found.linear.widths[: best.unknowns.named]]
        return np.asarray(shots * np.minimum(errors, ranges) ** 2 * self._realised)

    @cached_property
    def _realised(self) -> float:
        """How many times the variances have been what the fit's weights expect."""
        assert self.inference.fit is not None
        best = self.inference.fit.best
        by = best.linear.derivatives[: len(best.linear.model.terms)]
        ratios = (best.errors_of(by) / best.allowance) ** 2 / best.variances(by).model
        return float(np.median(ratios)) if len(ratios) else 1.0

    def _rungs(self, fit: QuenchFit, shots: float) -> list[float]:
        """The longer times that would bring so many shots down to a rung's, if all gained."""
        task, state, each = self.task, self.state, self._rung_shots(fit)
        if self.wide or fit.cut_short or state.rounds_for("ladder") >= _MOST_LADDERS:
            return []
        longest = min(self._coherent_time(fit, -1), self.clock.longest)
        if task.epsilon is None:
            first = fit.problem.circuits.times[fit.problem.circuits.times > 0].min()
            longest = min(longest, task.max_time or _BUDGET_REACH * first)
            count = int(0.4 * state.queries_left / each) * (not state.rounds_for("ladder"))
        else:
            longest = min(longest, 2 * time_ladder.longest_of_interest(task))
            count = math.ceil(math.log(max(shots / each / 2, 1), costs.RUNG_GROWTH**2))
        reserved = costs.least_circuits(task)[1] + 2 * CALIBRATION_CIRCUITS * task.calibrate
        count = int(min(count, (state.circuits_left - reserved) / 2 / _LEAST_IN_A_RUNG))
        times = fit.problem.time * costs.RUNG_GROWTH ** np.arange(1, min(count, _MOST_RUNGS) + 1)
        rungs = self.clock.distinct(np.minimum(times, longest).tolist())
        return [time for time in rungs if time > 1.3 * fit.problem.time]

    def _rung_shots(self, fit: QuenchFit) -> int:
        usual = costs.rung_shots(int(fit.best.linear.is_coherent.sum()))
        return max(usual, _LEAST_IN_A_RUNG * self.task.min_shots)

    def _coherent_time(self, fit: QuenchFit, sigmas: float) -> float:
        """The best time for the decay that was seen, if that is so many standard errors larger."""
        jumps = _JUMPS_FOR_DISSIPATORS if self.task.dissipators else _JUMPS
        return jumps / (decay_rate(fit.best.linear, sigmas) + 1e-300)

    @cached_property
    def _axes(self) -> Bytes:
        """Each qubit's letter that all known terms commute with, or 0. A search has none."""
        task = self.task
        if (
            task.terms is None
            or task.searched_weight
            or task.dissipators
            or self.wide
            or not self.state.rounds_for("rough")
        ):
            return np.zeros(task.qubits, np.uint8)
        codes = task.terms.codes
        letters = codes.max(axis=0)
        return np.asarray(letters * ((codes == 0) | (codes == letters)).all(axis=0))

    def _around(self, time: float) -> list[float]:
        return self.clock.distinct([time] if self.wide else (time * _SPREAD).tolist())

    def _blocks(self, times: list[float], circuits: int, shots: float) -> list[Block]:
        return random_quenches(self._axes, times, circuits, shots, self.state.rng)

    def _round(self, data: list[Block], purpose: str, fit: QuenchFit | None = None) -> Round:
        blocks = with_fitted_shots(guarded(data, self.task, self.state.rng), self.state)
        planned = Round(tuple(blocks), self.method.name, purpose, 0.0)
        if fit is None:
            return planned
        facts = {"time": fit.problem.time, "coefficients": fit.hamiltonian.coefficients.tolist()}
        return replace(planned, chosen=fit.hamiltonian.paulis.codes, facts=facts)
