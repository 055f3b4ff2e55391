"""The question of a Hamiltonian's terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bellscope.dynamics.task import HamiltonianTask
from bellscope.errors import InputError, whole
from bellscope.formats.coupling import read_coupling
from bellscope.formats.paulis.models import read_model
from bellscope.methods.families import HamiltonianMethod
from bellscope.methods.registry import FOR_HAMILTONIANS
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.questions.answering import result_of, wide_rows
from bellscope.questions.hamiltonian.answer import HamiltonianResult, with_findings
from bellscope.questions.question import Keywords, Question
from bellscope.questions.rows.question import read_rows
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import KINDS, Kind, Setup
from bellscope.wording import flag_of

_IDENTITY = "the identity only adds a phase, which no measurement sees. Leave it out"
_TIMES = ("min_time", "max_time", "time_step")
_REFITS = ("model", "max_weight", "dissipators")


@dataclass(frozen=True, eq=False, kw_only=True)
class Hamiltonian(Question[HamiltonianMethod], HamiltonianTask):
    asks = "hamiltonian"
    stored_keys = (
        "listed", "norm_bound", "degree", "no_ancillas", "max_weight", *_TIMES, "model_names",
        "model_weights", "dissipators", "coupling",
    )  # fmt: skip
    keywords = ("paulis", "coupling")
    family: ClassVar[Sequence[HamiltonianMethod]] = FOR_HAMILTONIANS
    cost_remark = (
        "The terms are taken to be random, and as large as the norm bound allows. Other terms may "
        "cost several times more or less."
    )
    tops_up = True

    named: PauliList | None = None
    """The terms to show, in their order, where they are named after measuring."""
    asked_later: Keywords | None = None
    """What was given after measuring. What that means depends on the shots."""

    @classmethod
    def is_asked(cls, kind: Kind, given: Keywords) -> bool:
        return KINDS[kind].timed

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Hamiltonian:
        if not 1e-30 <= (norm := float(given.get("norm_bound", 0))) <= 1e30:
            raise InputError(
                "a Hamiltonian needs --norm-bound, a positive upper bound on its operator norm. "
                "The sum of its coefficients' sizes will do"
            )
        times: dict[str, Any] = {key: float(given[key]) for key in _TIMES if key in given}
        plain = cls(
            **replace(setup, decay=setup.calibrate).shared(),
            norm_bound=norm,
            degree=whole(given.get("degree"), "--degree"),
            no_ancillas="no_ancillas" in given,
            **times,
        )
        return plain._fitting(given)

    def _fitting(self, given: Keywords) -> Hamiltonian:
        """The same run, fitted to the terms, the model and the decay that are given."""
        changes: dict[str, Any] = {"decay": bool(given.get("decay", self.decay))}
        if "paulis" in given and "model" in given:
            raise InputError(
                "--paulis does not go with --model. Give each term a line of the model"
            )
        if given.keys() & {"paulis", "model", "max_weight"}:
            changes |= dict.fromkeys(("model_names", "model_weights", "function", "max_weight"))
            changes["listed"] = read_rows(given.get("paulis", "all"), self)
        if "model" in given:
            model = read_model(given["model"], self.qubits, given.get("mapping"))
            linear = {"model_names": list(model.names), "model_weights": model.weights}
            changes |= {"listed": model.terms} | ({"function": model} if model.function else linear)
        for key in ("max_weight", "dissipators"):
            if key in given:
                changes[key] = whole(given[key], flag_of(key))
                if changes[key] < 1:
                    raise InputError(
                        f"{flag_of(key)} is a weight of Paulis, from 1 up; got {given[key]}"
                    )
        if "coupling" in given:
            changes["coupling"] = read_coupling(given["coupling"], self.qubits)
        found = replace(self, **changes)
        if found.coupling is not None and not found.dissipators:
            raise InputError("a Hamiltonian's --coupling goes with --dissipators")
        if found.dissipators and given.get("decay") is False:
            raise InputError("--dissipators learns decay, so that cannot be turned off beside it")
        if found.terms is not None and not len(found.terms):
            raise InputError(_IDENTITY)
        return found

    def revised(self, given: Keywords) -> Hamiltonian:
        return replace(self, asked_later=given)

    def _as_asked(self, record: Record, method: HamiltonianMethod) -> Hamiltonian:
        """Named terms are all that imported shots are fitted to. A planned run shows them."""
        given, named = dict(self.asked_later or {}), None
        if not method.fits_quenches and (key := next((k for k in _REFITS if k in given), None)):
            raise InputError(
                f"{flag_of(key)} fits product inputs, and this run used {method.name}. Plan a run "
                f"with {flag_of(key)}, or with --no-ancillas"
            )
        if "paulis" in given and not (record.is_imported or given.keys() & {"model", "max_weight"}):
            named = read_rows(given.pop("paulis"), self)
            if named is not None and not named.weights.all():
                raise InputError(_IDENTITY)
        return replace(self._fitting(given), named=named)

    def check(self) -> None:
        super().check()
        self.clock.check()
        self.chosen.check(self)

    @property
    def description(self) -> str:
        if self.ansatz is not None:
            return f"{len(self.ansatz.names):,} parameters"
        return "what is large" if self.listed is None else f"{len(self.listed):,} rows"

    @property
    def chosen(self) -> HamiltonianMethod:
        return self.method_named(self.method) or self._ranked[0][0]

    @cached_property
    def _ranked(self) -> list[tuple[HamiltonianMethod, Forecast]]:
        """First those that cover the question and take it, and of them the cheapest."""

        def rank(pair: tuple[HamiltonianMethod, Forecast]) -> tuple[float, ...]:
            method, forecast = pair
            unfit = method.only_by_name, not method.covers(self), not self._is_taken_by(method)
            # Where no method fits the limits, the refusal should be that of the smallest.
            too_large = (self.is_limited and not forecast.feasible) * (2 - method.fits_quenches)
            return *unfit, too_large, forecast.epsilon, forecast.queries

        return sorted(((method, method.forecast(self)) for method in self.methods), key=rank)

    def _is_taken_by(self, method: HamiltonianMethod) -> bool:
        try:
            method.check(self)
        except InputError:
            return False
        return True

    def forecasts(self) -> list[Forecast]:
        return [forecast for _, forecast in self._ranked]

    def stand_in(self, noise: float) -> PauliSum:
        """Random weights for the model or the terms; else a chain with a field on each qubit."""
        rng, terms = np.random.default_rng(0), self.listed
        if self.function is not None:
            raise InputError("a model that is a function has no stand-in")
        if terms is None:
            fields = np.eye(self.qubits, dtype=np.uint8)
            supports = np.vstack([fields, fields[1:] + fields[:-1], fields[1:] + fields[:-1]])
            if self.max_weight == 1:
                supports = fields
            terms = PauliList(supports * rng.integers(1, 4, supports.shape, np.uint8))
        weights = self.model_weights
        count = len(terms if weights is None else weights)
        sizes = rng.uniform(0.3, 1, count) * rng.choice([-1, 1], count)
        return PauliSum(terms, sizes if weights is None else sizes @ weights).merged()

    def at_accuracy(self, epsilon: float, usual: float) -> Self:
        return replace(super().at_accuracy(epsilon, usual), degree=None)

    def next_round(self, record: Record) -> Round | None:
        return self.method_of(record).next_round(RunState(self, record))

    def answer(self, record: Record, planned: Question[Any], delta: float) -> HamiltonianResult:
        """All terms, largest first; or those that are named, in their order."""
        method = self.method_of(record)
        task = replace(
            self._as_asked(record, method), preparation_error=record.setup.preparation_error
        )
        found = method.estimate(record, task, task.named, delta)
        paulis, rows, caveats = found.paulis, found.rows, found.caveats
        if task.named is None:
            order = np.argsort(-np.nan_to_num(rows.magnitude), kind="stable")
            paulis, rows = paulis[order], rows[order]
            promised = [rows, *found.other_rows]
            caveats = [
                *caveats,
                *[c for part in promised for c in wide_rows(part, self.epsilon)][:1],
            ]
        answer = result_of(HamiltonianResult, record, delta, paulis, rows, caveats, found.causes)
        return with_findings(replace(answer, evolution_time=record.evolution_time), found)
