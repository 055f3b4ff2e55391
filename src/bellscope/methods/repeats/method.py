"""A pilot that finds the depths, and rounds at those depths until the budget or accuracy is met."""

import numpy as np

from bellscope.errors import InputError, OutOfReachError
from bellscope.layers.analysis import Analysis
from bellscope.layers.layer import NO_COUPLING
from bellscope.layers.task import LayerTask
from bellscope.methods.repeats.depths import Fading
from bellscope.methods.repeats.pilot import Pilot
from bellscope.methods.repeats.rounds import MainRound, Spent
from bellscope.planning.drafts import check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast, Method
from bellscope.runs.record import LOOKS_SHARE
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup

PILOT = "scout"
"""The pilot's purpose. Other methods may take over after a round of this kind."""
_MOST_ROUNDS = 6
TYPICAL_RATE, _TYPICAL_CONTRAST = 5e-3, 0.96
"""Chosen by hand: for these a run is priced before its pilot."""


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
        Pilot(task).check_budget()

    def forecast(self, task: LayerTask) -> Forecast:
        pilot, sites = Pilot(task), len(task.layer)
        calls, each = pilot.calls, pilot.shots_each
        fading = Fading(np.array([TYPICAL_RATE]), np.array([_TYPICAL_CONTRAST]), sites > 1)
        coupling = NO_COUPLING if task.coupling is None else task.coupling
        spent = Spent(len(calls), each * len(calls), each * sum(calls))
        main = MainRound(task, fading, coupling, spent)
        units = task.forecast_factor * main.unit_errors(task.delta / (10 * sites))
        shots = main.within_budget() if task.epsilon is None else (units / task.epsilon) ** 2
        queries = task.queries or spent.queries + float(shots @ main.mean_depths)
        epsilon = task.epsilon or float((units / np.sqrt(np.maximum(shots, 1))).max())
        count = spent.circuits + max(float(main.circuits_for(shots).sum()), spent.circuits / 2)
        feasible = (queries if task.max_queries else main.duration(shots)) <= task.limit
        return Forecast(self.name, queries, None, epsilon, count, task.qubits, feasible)

    def next_round(self, state: RunState[LayerTask]) -> Round | None:
        task, record = state.task, state.record
        if not record.rounds:
            return Round(Pilot(task).blocks(state.rng), self.name, PILOT, share=0.0)
        if len(record.rounds) >= (_MOST_ROUNDS if task.epsilon else 2):
            return None
        analysis = task.analysis(record, task.delta / (1 + LOOKS_SHARE))
        _check_repeatable(analysis)
        planned = np.concatenate([round_.shots for round_ in record.rounds])
        spent = Spent(len(planned), int(planned.sum()), record.queries)
        epsilon = task.epsilon
        least = 0.0 if epsilon is None else analysis.circuits_per_shot
        main = MainRound(task, Fading.of(analysis), analysis.coupling, spent, least)
        shots = main.within_budget() if epsilon is None else main.to_accuracy(analysis, epsilon)
        if task.queries is None:
            check_cost(float(shots @ main.mean_depths), state, shots=main.duration(shots))
        if shots.sum() <= 0 or not (blocks := main.blocks(shots, state.rng)):
            return None
        is_first = task.coherent and not analysis.experiments
        facts = {"experiments": main.experiments} if is_first else {}
        return Round(blocks, self.name, "measure", share=0.0, facts=facts)


def _check_repeatable(analysis: Analysis) -> None:
    """A few failed gates do not stop the others from being measured."""
    if analysis.rates.lost.mean() <= 0.5:
        return
    cause = (
        f"is too noisy to repeat: little of its input is left after {analysis.layer.order} calls"
    )
    if analysis.wrong_gates.any():
        cause = "is too noisy to repeat, or is another gate: check --intended and its signs"
    raise OutOfReachError(
        f"this subject {cause}. To see what it does, learn its matrix with --all or --diagonal, "
        "or its largest entries with --above"
    )
