"""Learn a Hamiltonian: find its size, then its terms, then their signed values."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics import labels, likelihood, speed
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.inference import UNSEEN_SHARE, Inference, method_for
from bellscope.dynamics.products import worthwhile_products
from bellscope.errors import InputError, located
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.drafts import Draft, check_cost, finish
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.twirl import twirled
from bellscope.protocols import sign_circuits, time_scale
from bellscope.protocols.forecast import Forecast
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.stats.binomial import sigmas_for

MOST_ROUNDS = 6
LEAST_QUERIES = 2000
_PILOT_SHOTS = 600
_INPUT_PILOT_SHOTS = 96
"""With no reference qubits nearly each is a circuit of its own."""
_ROUGH_SHOTS = 20_000
_BUDGET_FOR_SEARCH = 0.4
_SEARCH_TURNS = np.array([0.6, 0.8])
"""Times, in units of 1/‖α‖₂. Products may cancel a term at both: see `dynamics.products`."""
_ROUGH_TURN, _HISTOGRAM_TURN = 0.6, 1.7
_SHORTER, _USUAL_WORTH = 0.7, 1.0
"""The step by which a time is cut, and the inverse variance that a query adds for each t²."""
_MOST_JUMPS = 0.15
_IDLE_ROWS = 10
"""About this many candidates that are really zero may have to be listed, to keep within epsilon."""
_FEW_AIMS = 200
_LEAST_REALISED = 0.02
_MARGIN = 1.1
_MIRROR_WEIGHT = 6
"""A mirror's shots are shared among the settings, and a heavy entry is in few of them."""
_CALIBRATION_ERROR = 0.4
"""The part of epsilon that it may reach, which adds in quadrature."""


def hamiltonian_forecast(question: Setup, method: str) -> Forecast:
    """The cost if the root of the summed squared coefficients is as large as the norm bound."""
    terms = 30 * question.qubits if question.listed is None else len(question.paulis)
    few = method == "interference" and question.qubits <= likelihood.MOST_QUBITS
    variance = 1.5 if few else 5 if method == "interference" else 15
    unit = float(sigmas_for(question.delta / terms / 3)) ** 2 * variance
    if question.listed is None and not few:
        unit += 4 * labels.sightings_needed(terms, question.delta * UNSEEN_SHARE)
    epsilon = question.epsilon or question.scale * math.sqrt(unit / (question.queries or 1))
    queries = question.queries or math.ceil(unit * (question.scale / epsilon) ** 2) + _ROUGH_SHOTS
    circuits, wires, feasible = 50.0, question.width, queries <= question.limit
    if method == "prepare-measure":
        circuits, wires = min(360 * 2.0**question.qubits, queries), question.qubits
    return Forecast(method, queries, question.queries, epsilon, circuits, wires, feasible)


class Planner:
    def __init__(self, known: Knowledge) -> None:
        self._known, self._question = known, known.question
        self._method = method_for(known.question)
        self._inference = Inference(known.record, known.pooled_delta)

    def next_round(self) -> Round | None:
        question, known = self._question, self._known
        if question.queries is not None and question.queries < LEAST_QUERIES:
            raise InputError(f"a Hamiltonian needs at least {LEAST_QUERIES:,} queries")
        if len(known.record.rounds) >= MOST_ROUNDS or known.queries_left < 1:
            return None
        if not known.record.rounds:
            # The norm bound may be loose, so only what no Hamiltonian could afford is refused.
            with located(f"for a norm of up to {question.scale:g}, which --norm-bound can lower"):
                check_cost(hamiltonian_forecast(question, self._method).queries / 1000, known)
        if all(round_.purpose == "pilot" for round_ in known.record.rounds):
            times = time_scale.pilot_times(self._inference.rungs, question.scale, self._longest)
            if times and known.rounds_for("pilot") < 2:
                return self._pilot(times)
            if self._method == "interference":
                return self._search()
        if (found := self._inference.fit) is None:
            return self._rough_round(_ROUGH_TURN / self._size)
        return self._measure(found)

    @property
    def _longest(self) -> float:
        """No time needs to be longer than it takes the least term of interest to turn."""
        question = self._question
        return 0.25 / (question.epsilon or question.scale / math.sqrt(question.queries or 1))

    @property
    def _size(self) -> float:
        rungs = self._inference.rungs
        return max(speed.size_of(rungs) if rungs else self._question.scale, 1 / self._longest)

    @property
    def _rough(self) -> int:
        return int(min(_ROUGH_SHOTS, 0.08 * (self._question.queries or math.inf)))

    @property
    def _targets(self) -> PauliList:
        """The terms that have to reach the accuracy."""
        return self._inference.candidates[: self._inference.certain or None]

    def _pilot(self, times: list[float]) -> Round:
        question = self._question
        rng, budget = self._known.rng, question.queries or math.inf
        if self._method == "interference":
            shots = int(min(_PILOT_SHOTS, max(budget / 200, 30)))
            make = partial(time_scale.label_block, question)
        else:
            shots = int(min(_INPUT_PILOT_SHOTS, max(budget / 200, 30)))
            make = partial(time_scale.input_block, question, rng=rng)
        blocks = [make(time, shots) for time in times]
        if question.calibrate:
            blocks = list(twirled([*blocks, make(None, 4 * shots)], rng))
        return Round(tuple(blocks), self._method, "pilot", share=0.0)

    def _search(self) -> Round:
        """Look for terms, and take a first reading of their signs."""
        guess = len(labels.seen_often(self._inference.labels, self._question.qubits, 2)) // 4
        signs = sign_circuits.with_shots(self._signs(_ROUGH_TURN / self._size), self._rough)
        return self._round([*self._label_blocks(guess), signs], "search")

    def _rough_round(self, time: float) -> Round:
        return self._round([sign_circuits.with_shots(self._signs(time), self._rough)], "rough")

    def _label_blocks(self, weak_terms: int, hidden: float = 0.0) -> list[Block]:
        """What the search still lacks, if products may hide a term of this size from it."""
        question, inference, again = (
            self._question,
            self._inference,
            self._known.rounds_for("search"),
        )
        if question.listed is not None or inference.covers_all:
            return []
        shots = 0.0 if again else _BUDGET_FOR_SEARCH * self._known.queries_left
        if question.epsilon is not None:
            needed = labels.sightings_needed(weak_terms, question.delta * UNSEEN_SHARE)
            needed /= (1 - min(hidden / question.epsilon, 0.3)) ** 2
            lacking = needed / question.epsilon**2 - labels.exposure(inference.labels)
            each = np.mean(_SEARCH_TURNS**2 * np.exp(-(_SEARCH_TURNS**2))) / self._size**2
            # Further weak terms may show up, so a top-up is generous.
            spare = (0.05 + 0.1 * again) * needed / question.epsilon**2
            shots = (lacking > 0) * (lacking + spare) / each / speed.kept_share(inference.labels)
        check_cost(shots, self._known)
        times = (_SEARCH_TURNS / self._size).tolist() if shots else []
        return [time_scale.label_block(question, time, math.ceil(shots / 2)) for time in times]

    def _signs(self, time: float, terms: PauliList | None = None) -> Block:
        """Settings for all targets, or mainly for these terms."""
        qubits, rng = self._question.qubits, self._known.rng
        if self._method != "interference":
            return sign_circuits.local(qubits, time, rng)
        terms = self._targets if terms is None else terms
        count = 16 if len(terms) < 3000 else 24
        if self._inference.covers_all:
            # Whole histograms tell of every Pauli, so none may be neglected.
            terms, count = self._inference.candidates, 16 if qubits < 5 else 8
        return self._checked(sign_circuits.interfering(terms, count, time, rng))

    def _checked(self, block: Block) -> Block:
        decay = self._question.decay
        if self._inference.covers_all:
            return sign_circuits.with_checks(block, decay, copies=-(-len(block) // 10))
        return sign_circuits.with_checks(block, decay, copies=1) if decay else block

    def _measure(self, found: Fit) -> Round | None:
        """The next round, with any further candidates at which products could hide a term."""
        hiding, epsilon = self._inference.hiding(found), self._question.epsilon
        order = np.argsort(-hiding.coefficients, kind="stable")
        late = self._known.rounds_for("measure") > 0
        count = worthwhile_products(hiding.coefficients[order], epsilon, late)
        products, hidden = hiding.paulis[order[:count]], hiding.coefficients[order[count:]]
        planned = self._measurement(found, products, float(hidden.max(initial=0)))
        if not len(products):
            return planned
        planned = planned or Round((), self._method, "candidates", share=0.0)
        return replace(planned, chosen=products.codes)

    def _measurement(self, found: Fit, products: PauliList, hidden: float) -> Round | None:
        question, known, inference = self._question, self._known, self._inference
        blocks = self._label_blocks(inference.weak_terms(found), hidden)
        lacking = self._lacking(found)
        if not lacking.any():
            return self._round(blocks, "measure") if blocks else None
        aims = self._targets[lacking > 0]
        block = self._signs(1.0, PauliList(np.vstack([aims.codes, products.codes])))
        block = replace(block, time=(time := self._time(found, block)))
        if (
            self._method != "interference"
            and known.rounds_for("rough") < 3
            and time > 2 * self._latest
        ):
            return self._rough_round(time)
        shots, watches = known.queries_left, self._watches
        if inference.covers_all:
            block, shots = self._best_histogram(found, block, lacking)
        elif question.epsilon is not None:
            topping_up = known.rounds_for("measure") > 0
            if topping_up and self._method == "interference" and len(aims) <= _FEW_AIMS:
                options = aims, lacking[lacking > 0], time, found.pruning, known.rng
                block = self._checked(sign_circuits.aimed(found.model, *options))
            worth = sign_circuits.worth(found.model, block, self._targets, found.pruning)
            worth *= self._realised(found) if topping_up else 1
            shots = self._need(found, lacking, worth) * (1 + 0.2 * watches)
        check_cost(shots, known, 1 / self._kept**2)
        watching = int(shots / 6) * watches
        blocks += [time_scale.label_block(question, block.time, watching)] if watching else []
        return self._round(
            [*blocks, sign_circuits.with_shots(block, int(shots) - watching)], "measure"
        )

    def _best_histogram(self, found: Fit, block: Block, lacking: Floats) -> tuple[Block, float]:
        """The block and its shots. Its time is cut while some term is near a blind spot."""
        assert block.time is not None
        question = self._question
        options: list[tuple[float, float]] = []
        for time in (block.time * _SHORTER**step for step in range(3)):
            own, usual = replace(block, time=time), lacking.max() / _USUAL_WORTH / time**2
            if options and options[-1][0] < 1.3 * usual / self._kept**2:
                break
            # Nearly empty bins tell less, so the worth of a shot depends on how many there are.
            shots = max(usual, self._rough / 2) if question.epsilon else self._known.queries_left
            need = self._need(found, lacking, self._worth(found, own, shots))
            if question.epsilon and not 1 / 1.2 < need / shots < 1.2:
                shots = math.sqrt(shots * need)
                need = max(self._need(found, lacking, self._worth(found, own, shots)), shots)
            options.append((need, time))
        need, time = min(options)
        return replace(block, time=time), need if question.epsilon else self._known.queries_left

    def _worth(self, found: Fit, block: Block, shots: float) -> Floats:
        bound = self._inference.bound
        return likelihood.information_per_query(found.model, block, shots, self._targets, bound)

    def _realised(self, found: Fit) -> Floats:
        """The part of its forecast information that each target has really had.

        Terms that mimic each other get less than each alone.
        """
        largest = max(self._sign_blocks, key=lambda block: int(block.shots.sum()))
        settings = largest.take(
            np.unique(PauliList(largest.bases).unique()[1], return_index=True)[1]
        )
        forecast = sign_circuits.worth(found.model, settings, self._targets, found.pruning)
        spent = sum(block.shots.sum() * (block.time or 0) ** 2 for block in self._sign_blocks)
        forecast *= self._kept**2 * spent / (largest.time or 1) ** 2
        had = found.errors[: len(self._targets)] ** -2.0
        return np.asarray(np.clip(had / np.maximum(forecast, 1e-300), _LEAST_REALISED, 1))

    def _need(self, found: Fit, lacking: Floats, worth: Floats) -> float:
        """The queries that bring what is lacking, if each is worth so much."""
        known, needs = self._known, lacking[worth > 0] / worth[worth > 0] / self._kept**2
        sure = self._inference.significant(found)[: len(worth)][worth > 0]
        # The least sensitive of many candidates are probably zero, and will not be listed.
        usual = np.quantile(needs[needs > 0], 0.9)
        need = max(usual, needs[sure].max(initial=0))
        if (
            self._method == "interference"
            and not self._inference.covers_all
            and len(needs) > _FEW_AIMS
        ):
            # Settings aimed at the few slowest terms will bring them in more cheaply.
            need = min(need, 1.25 * usual)
        if known.rounds_for("measure"):
            need = needs.max() * (1.5 if len(known.record.rounds) < MOST_ROUNDS - 1 else 3)
        return float(max(need * _MARGIN, self._rough / 10 * (self._question.epsilon is not None)))

    @property
    def _sign_blocks(self) -> list[Block]:
        rounds = (round_ for round_ in self._known.record.rounds if round_.purpose != "pilot")
        data = (block for round_ in rounds for block in round_.blocks if block.source == "subject")
        return [block for block in data if not labels.is_label_block(block)]

    @property
    def _latest(self) -> float:
        return max(block.time or 0 for block in self._sign_blocks)

    def _time(self, found: Fit, block: Block) -> float:
        model, count = found.model, len(found.active)
        variances = np.minimum(found.errors[:count][found.active], self._inference.bound) ** 2
        if not self._inference.covers_all:
            time = sign_circuits.best_time(model, variances, block, self._targets, self._longest)
            # What a short time could not resolve may be fast, so times grow by steps.
            return min(time, 8 * self._latest)
        # A longer time must not let the uncertainty of the first reading grow to a whole turn.
        uncertainty = math.sqrt(variances.sum() + np.median(found.errors) ** 2)
        jumps = model.jump_rate - float(np.linalg.norm(found.errors[count:]))
        fastest = max(self._size / _HISTOGRAM_TURN, jumps / _MOST_JUMPS, 3 * uncertainty)
        return min(1 / fastest, self._longest)

    def _lacking(self, found: Fit) -> Floats:
        """The inverse variance that each target still needs."""
        question, inference, count = self._question, self._inference, len(self._targets)
        if question.epsilon is None:
            return np.ones(count)
        sigmas, epsilon = np.full(count, inference.sigmas), question.epsilon
        wanted = np.ones(count, np.bool_)
        if self._known.rounds_for("measure"):
            wanted = (
                inference.listed(found) & (inference.radii(found)[: len(found.active)] > epsilon)
            )[:count]
        elif not inference.certain:
            idle = inference.sigmas_unlisted(inference.weak_terms(found))
            idle += float(
                sigmas_for(min(_IDLE_ROWS / count / (1 + 9 * inference.covers_all), 0.05))
            )
            sigmas[~inference.significant(found)] = max(inference.sigmas, idle)
        # The next fit's series will be pruned less.
        room = epsilon - np.minimum(found.slack[:count], epsilon / 10)
        needed = (sigmas / room) ** 2
        return np.asarray(wanted * np.maximum(needed - found.errors[:count] ** -2.0, 0.1 * needed))

    @property
    def _watches(self) -> bool:
        """A term that is missing from a list shows in a plain Bell measurement."""
        listed = self._inference.certain > 0 and not self._inference.covers_all
        return self._method == "interference" and listed

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """What noise leaves of a typical entry, and the `spread` of its calibration."""
        entries = PauliList(np.tile(self._targets.codes[-200:], 2))
        if not len(entries) or (factor := self._known.calibrated(entries, copies=1)) is None:
            return 1.0, 0.0
        return max(float(np.median(factor.value)), 0.05), float(np.median(factor.spread))

    @property
    def _kept(self) -> float:
        return self._noise[0]

    def _round(self, blocks: list[Block], purpose: str) -> Round:
        calibration, question = sizing.LEAST_CALIBRATION, self._question
        if purpose == "measure" and (found := self._inference.fit) is not None:
            # Calibration errors grow with a term's size, and must stay small beside epsilon.
            wanted = shots = max(int(block.shots.sum()) for block in blocks)
            if question.epsilon is not None:
                largest = np.abs(found.model.coefficients).max(initial=0) * self._inference.sigmas
                wanted = (largest * self._noise[1] / question.epsilon / _CALIBRATION_ERROR) ** 2
            calibration = int(np.clip(wanted, calibration, max(shots / 3, calibration)))
        draft = Draft(blocks, purpose, 0.0, calibration, _MIRROR_WEIGHT * calibration)
        return finish(draft, self._method, self._known)
