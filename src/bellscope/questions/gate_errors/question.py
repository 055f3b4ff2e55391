"""The questions that repeats of a layer answer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from bellscope.answers.estimate import Estimate
from bellscope.answers.intended import read_intended
from bellscope.answers.result import Result
from bellscope.circuits.gates import Circuit
from bellscope.circuits.noise import with_noise
from bellscope.errors import InputError, OutOfReachError, whole
from bellscope.estimators.expectations import Expectations
from bellscope.formats.coupling import read_coupling
from bellscope.layers.analysis import Analysis
from bellscope.layers.task import USUAL_DEPTH, LayerTask
from bellscope.methods.prepare_measure import PrepareMeasure
from bellscope.methods.registry import FOR_LAYERS
from bellscope.methods.repeats.method import PILOT, TYPICAL_RATE, Repeats
from bellscope.paulis.lists import PauliList
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.questions.answering import result_of, unfinished
from bellscope.questions.fidelity.question import SampledFidelity, compared
from bellscope.questions.gate_errors import estimating
from bellscope.questions.question import Keywords, Question
from bellscope.runs.blocks import MAX_DEPTH
from bellscope.runs.record import LOOKS_SHARE, Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import AUTO, Kind, Setup
from bellscope.stats.bounded import Bounded

_ANOTHER_GATE = "this run's twirl was made for another --intended layer. Leave that option out"
_HARMLESS_SPLIT = 0.01
"""Chosen by hand: with a larger systematic error, a fidelity is better measured in one call."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GateErrors(Question[Repeats], LayerTask):
    asks = "gate-errors"
    stored_keys: ClassVar[tuple[str, ...]] = ("coupling", "coherent", "max_depth")
    keywords: ClassVar[tuple[str, ...]] = ("errors", "intended", *stored_keys)
    family: ClassVar[Sequence[Repeats]] = FOR_LAYERS
    description: ClassVar[str] = "the errors of a gate or layer"
    cost_remark = "Each gate is taken to have the error of --noise, or else one of 0.5%."
    tops_up = True

    @classmethod
    def is_asked(cls, kind: Kind, given: Keywords) -> bool:
        return "errors" in given or "coherent" in given

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Question[Any]:
        depth: Any = whole(given.get("max_depth", USUAL_DEPTH), "--max-depth")
        # The twirl and the circuits of depth 0 are always there.
        shared = replace(setup, calibrate=True).shared()
        return cls(**shared, max_depth=depth, coherent="coherent" in given)._with_coupling(given)

    def revised(self, given: Keywords) -> Question[Any] | None:
        if not given.keys() <= {"errors", "intended", "coupling"}:
            return None
        gate = read_intended(given["intended"], self.qubits) if "intended" in given else None
        if gate is not None and not replace(self, intended=gate).layer.equals(self.layer):
            if "errors" in given:
                raise InputError(_ANOTHER_GATE)
            return None
        values = self.shared() | {key: getattr(self, key) for key in GateErrors.stored_keys}
        asked = GateErrors if "errors" in given else RepeatedFidelity if gate else type(self)
        return asked(**values)._with_coupling(given)

    def _with_coupling(self, given: Keywords) -> Self:
        if "coupling" not in given:
            return self
        return replace(self, coupling=read_coupling(given["coupling"], self.qubits))

    def check(self) -> None:
        if self.intended is None:
            raise InputError("--errors needs the ideal gate or layer. Give it with --intended")
        if not 1 <= self.max_depth <= MAX_DEPTH:
            raise InputError(f"--max-depth must be from 1 to {MAX_DEPTH:,}; got {self.max_depth}")
        Question.check(self)
        self.methods[0].check(self)

    def stand_in(self, noise: float) -> Circuit:
        assert self.intended is not None
        return Circuit(self.qubits, with_noise(self.intended.gates, 0 if noise else TYPICAL_RATE))

    def forecasts(self) -> list[Forecast]:
        self.check()
        return [method.forecast(self) for method in self.methods]

    def next_round(self, record: Record) -> Round | None:
        return self.methods[0].next_round(RunState(self, record))

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        analysis = self._analysed(record, delta)
        epsilon = planned.epsilon if type(planned) is GateErrors else None
        return estimating.errors_of(analysis, delta, epsilon, self.intended is not None)

    def _analysed(self, record: Record, delta: float) -> Analysis:
        """An answer before the last shot gets so little of delta that all such looks hold."""
        depths = {block.depth for block in record.blocks if block.source == "repeat"}
        if not depths:
            raise InputError("this run never repeats its subject. Plan one with --errors")
        if record.is_imported and (odd := [d for d in sorted(depths) if d % self.layer.order]):
            raise InputError(
                f"this layer's Paulis return only after {self.layer.order} repeats, but some "
                f"records have the depth {odd[0]}. Check --intended"
            )
        looks = len(record.batches) + 1
        is_early = record.missing().any() or record.rounds[-1].purpose == PILOT
        share = LOOKS_SHARE / looks / (looks + 1) if is_early else 1.0
        return self.analysis(record, delta * share / (1 + LOOKS_SHARE))


@dataclass(frozen=True, eq=False, kw_only=True)
class RepeatedFidelity(GateErrors):
    """A fidelity on a real chip. If its pilot shows that repeats tell too little, one call does."""

    asks, keywords = "repeated-fidelity", ("intended", "coupling", "max_depth")
    description: ClassVar[str] = SampledFidelity.description
    excludes_twirl = True

    @classmethod
    def is_asked(cls, kind: Kind, given: Keywords) -> bool:
        return "intended" in given

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Question[Any]:
        repeated = super().read(setup, given)
        if repeated.method_named(setup.method) and setup.choi:
            return repeated
        # With a perfect measurement, one call is as cheap and assumes less.
        if setup.choi and setup.calibrate and setup.method == AUTO:
            with suppress(InputError):
                repeated.check()
                return repeated
        return SampledFidelity.read(setup, given)

    @cached_property
    def _in_one_call(self) -> Question[Any]:
        """It keeps to the pilot's qubits, which a device's first job has fixed."""
        return SampledFidelity.read(replace(Setup(**self.shared()), method=PrepareMeasure.name), {})

    @property
    def forecast_factor(self) -> float:
        """The sites' errors add up, and so do those of the pairs that bound what is shared."""
        return math.sqrt(len(self.layer) * (1 + len(self.layer) / 2))

    def promised(self, analysis: Analysis) -> list[Bounded]:
        return [analysis.fidelity(analysis.delta).centred(self.epsilon)]

    def forecasts(self) -> list[Forecast]:
        in_one_call = SampledFidelity.read(replace(Setup(**self.shared()), method=AUTO), {})
        return [*super().forecasts(), *in_one_call.forecasts()]

    def next_round(self, record: Record) -> Round | None:
        if record.only_repeats and not self._is_too_noisy(record):
            try:
                return super().next_round(record)
            except OutOfReachError:
                if self.method != AUTO:
                    raise
        if self.method != AUTO:
            raise OutOfReachError("this subject is too noisy to repeat. Use --method auto")
        return self._in_one_call.next_round(record)

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        if not (isinstance(planned, GateErrors) and record.only_repeats):
            plan = planned._in_one_call if isinstance(planned, RepeatedFidelity) else planned
            return self._in_one_call.answer(record, plan, delta)
        if not self.layer.equals(planned.layer):
            raise InputError(_ANOTHER_GATE)
        analysis = self._analysed(record, delta)
        [found], caveats = self.promised(analysis), estimating.caveats_of(analysis)
        if (
            isinstance(planned, RepeatedFidelity)
            and self.epsilon
            and not found.within(self.epsilon)
        ):
            caveats.append(unfinished("The fidelity is", self.epsilon))
        no_rows = PauliList.none(self.width), Expectations.of([])
        answer = result_of(Result, record, delta, *no_rows, caveats, estimating.causes_of(analysis))
        answer = replace(
            answer, totals=(Estimate._of(found),), assumed=estimating.assumed(analysis)
        )
        return compared(answer, self, found)

    def _is_too_noisy(self, record: Record) -> bool:
        if len(record.rounds) != 1:
            return False
        rates = self.analysis(record, self.delta).rates
        split = sum(rates.linearised_fidelity(site)[1] for site in range(len(self.layer)))
        return bool(rates.lost.any() or split > max((self.epsilon or 0) / 2, _HARMLESS_SPLIT))
