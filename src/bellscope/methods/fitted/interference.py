"""A Hamiltonian from its Choi state with the Bell pairs undone: each shot then names a term."""

import math
from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.gates import bell_measurement
from bellscope.dynamics import labels, likelihood, speed
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.inference import UNSEEN_SHARE
from bellscope.dynamics.task import HamiltonianTask
from bellscope.methods.fitted import sign_circuits
from bellscope.methods.fitted.planner import ROUGH_ANGLE, FittedMethod, Planner, likely_terms
from bellscope.paulis.lists import PauliList
from bellscope.planning.designs import clifford_block
from bellscope.planning.drafts import check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round

# These are chosen by hand, and checked by benchmarks/hamiltonians.py. They change a run's cost.
_BUDGET_FOR_SEARCH = 0.4
_SEARCH_ANGLES, _HISTOGRAM_ANGLE = np.array([0.6, 0.8]), 1.7
"""Times, in units of 1/‖α‖₂. Products may cancel a term at both: see `dynamics.products`."""
_SHORTER, _MOST_JUMPS = 0.7, 0.15
"""The step by which a histogram's time is cut, and the chance of a jump that it may reach."""
_FEW_AIMS = 200
"""So few terms get settings that are picked for them one by one."""


class Interference(FittedMethod):
    name = "interference"

    def forecast(self, task: HamiltonianTask) -> Forecast:
        if task.qubits <= likelihood.MOST_QUBITS:
            return self._forecast(task, variance=1.5, circuits=50.0)
        search = 4 * labels.sightings_needed(likely_terms(task), task.delta * UNSEEN_SHARE)
        return self._forecast(task, variance=5, circuits=50.0, search=search * (task.terms is None))

    def next_round(self, state: RunState[HamiltonianTask]) -> Round | None:
        few = state.task.qubits <= likelihood.MOST_QUBITS
        return (_Histograms if few else _Entries)(self, state).next_round()


class _Interfering(Planner):
    pilot_shots = 600

    def pilot_block(self, time: float | None, shots: int) -> Block:
        """A Bell measurement of one Choi state; with no time, of the Bell pairs alone."""
        undo = tuple(bell_measurement(self.task.qubits))
        block = clifford_block(undo, self.task.width, choi=True, shots=shots)
        return replace(block, source="identity" if time is None else "subject", time=time)

    def first_reading(self) -> Round:
        """Look for terms, and take a first reading of their signs."""
        guess = len(labels.seen_often(self.inference.labels, self.task.qubits, 2)) // 4
        signs = self.rough_block(ROUGH_ANGLE / self.size)
        return self.finished([*self.search_blocks(guess), signs], "search")


class _Entries(_Interfering):
    """On many qubits, a search names candidates, and the fit reads a few entries for each."""

    def sign_block(self, time: float, terms: PauliList) -> Block:
        count = 16 if len(terms) < 3000 else 24
        return self._checked(sign_circuits.interfering(terms, count, time, self.state.rng))

    def search_blocks(self, weak_terms: int, hidden: float = 0.0) -> list[Block]:
        if self.task.terms is not None:
            return []
        epsilon, seen, again = (
            self.task.epsilon,
            self.inference.labels,
            self.state.rounds_for("search"),
        )
        times = np.array(list(map(self.task.clock.nearest, _SEARCH_ANGLES / self.size)))
        shots = 0.0 if again else _BUDGET_FOR_SEARCH * self.state.queries_left
        if epsilon is not None:
            needed = labels.sightings_needed(weak_terms, self.task.delta * UNSEEN_SHARE)
            needed /= (1 - min(hidden / epsilon, 0.3)) ** 2
            lacking = needed / epsilon**2 - labels.exposure(seen)
            each = np.mean(times**2 * np.exp(-((times * self.size) ** 2)))
            # Further weak terms may show up, so a top-up is generous.
            spare = (0.05 + 0.1 * again) * needed / epsilon**2
            shots = (lacking > 0) * (lacking + spare) / each / speed.kept_share(seen)
        check_cost(shots, self.state)
        return [self.pilot_block(time, math.ceil(shots / 2)) for time in times.tolist() if shots]

    def measurement(self, found: Fit, block: Block, missing: Floats, search: list[Block]) -> Round:
        assert block.time is not None
        state, aims, to_accuracy = self.state, self.targets[missing > 0], bool(self.task.epsilon)
        if to_accuracy and state.rounds_for("measure") and len(aims) <= _FEW_AIMS:
            times = self.task.clock.distinct([_SHORTER * block.time, block.time])
            options = aims, missing[missing > 0], times, found.pruning, state.rng
            block = self._checked(sign_circuits.aimed(found.model, *options))
        # A term that is missing from a list shows in a plain Bell measurement, which gets a sixth.
        watches = self.task.terms is not None
        shots = self.shots_for(found, block, missing) * (1 + 0.2 * watches * to_accuracy)
        check_cost(shots, state, 1 / self.factor**2)
        watching = int(shots / 6) * watches
        plain = [self.pilot_block(block.time, watching)] if watching else []
        return self.measuring_round([*search, *plain], block, int(shots) - watching)

    def most_at_first(self, usual: float, terms: int) -> float:
        """Settings that are aimed at the few slowest terms will bring them in more cheaply."""
        return 1.25 * usual if terms > _FEW_AIMS else math.inf

    def _checked(self, block: Block) -> Block:
        return sign_circuits.with_checks(block, True, copies=1) if self.task.decay else block


class _Histograms(_Interfering):
    """On few qubits every Pauli is a candidate, and whole histograms are fitted."""

    def sign_block(self, time: float, terms: PauliList) -> Block:
        count = 16 if self.task.qubits < 5 else 8
        block = sign_circuits.interfering(self.inference.candidates, count, time, self.state.rng)
        return sign_circuits.with_checks(block, self.task.decay, copies=-(-len(block) // 10))

    def best_time(self, found: Fit, block: Block) -> float:
        # A longer time must not let the error of the first reading grow to a radian.
        error = math.sqrt(self.variances(found).sum() + np.median(found.errors) ** 2)
        jumps = found.model.jump_rate - float(np.linalg.norm(found.errors[len(found.active) :]))
        fastest = max(self.size / _HISTOGRAM_ANGLE, jumps / _MOST_JUMPS, 3 * error)
        return min(1 / fastest, self.longest)

    def measurement(self, found: Fit, block: Block, missing: Floats, search: list[Block]) -> Round:
        """The time is cut while some term is near a blind spot."""
        assert block.time is not None
        options: list[tuple[float, float]] = []
        times = self.task.clock.distinct([block.time * _SHORTER**step for step in range(3)])
        for time in reversed(times):
            # As a rule, a query adds an inverse variance of t².
            usual = missing.max() / time**2
            if options and options[-1][0] < 1.3 * usual / self.factor**2:
                break
            options.append((self._queries(found, replace(block, time=time), missing, usual), time))
        need, time = min(options)
        shots = need if self.task.epsilon else self.state.queries_left
        return self.measuring_round(search, replace(block, time=time), shots)

    def _queries(self, found: Fit, block: Block, missing: Floats, guess: float) -> float:
        """Nearly empty bins tell less, so a shot's information depends on how many there are."""

        def needed(shots: float) -> float:
            options = block, shots, self.targets, self.inference.bound
            information = likelihood.information_per_query(found.model, *options)
            return self.queries_needed(found, missing, information)

        if self.task.epsilon is None:
            return needed(self.state.queries_left)
        need = needed(shots := max(guess, self.rough_shots / 2))
        if 1 / 1.2 < need / shots < 1.2:
            return need
        return max(needed(shots := math.sqrt(shots * need)), shots)
