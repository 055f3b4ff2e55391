"""From a run's shots to coefficients with intervals, and a bound on all that is not listed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bellscope.arrays import Bools, Floats
from bellscope.dynamics import labels, likelihood
from bellscope.dynamics.entries import measure
from bellscope.dynamics.fit import Fit, fit
from bellscope.kernels.workers import one_blas_thread
from bellscope.paulis.lists import PauliList
from bellscope.runs.question import Question
from bellscope.runs.record import Record
from bellscope.stats.binomial import sigmas_for

ROWS_SHARE, UNSEEN_SHARE, UNLISTED_SHARE = 0.4, 0.35, 0.25
"""The parts of delta."""
MOST_CANDIDATES = 100_000
_LIGHT_WEIGHT, _FEW_QUBITS = 3, 8
_NEGLIGIBLE = 0.03
"""A block with less than this part of the information is left out, to save time."""

_fits: WeakKeyDictionary[Record, tuple[int, Fit | None]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Inference:
    record: Record
    delta: float

    @cached_property
    def labels(self) -> list[labels.Labels]:
        return labels.read_labels(self.record)

    @property
    def certain(self) -> int:
        """How many of the first candidates the user has listed."""
        question = self.record.question
        return 0 if question.listed is None else len(question.paulis)

    @cached_property
    def covers_all(self) -> bool:
        """Whether every Pauli is a candidate, and whole histograms are fitted."""
        question = self.record.question
        return question.qubits <= likelihood.MOST_QUBITS and method_for(question) == "interference"

    @cached_property
    def candidates(self) -> PauliList:
        """The user's terms, then what the search saw; with known terms, also light probes."""
        question, qubits = self.record.question, self.record.question.qubits
        parts = [] if question.listed is None else [question.paulis]
        if self.covers_all:
            parts.append(PauliList.all(qubits)[1:])
        elif question.listed is not None:
            parts.append(PauliList.light(qubits, 3 if qubits <= likelihood.MOST_QUBITS else 2))
        parts.append(labels.seen_often(self.labels, qubits, labels.LEAST_COUNT))
        found = PauliList(np.vstack([part.codes for part in parts])).unique()[0]
        # Where nothing was seen, the fields stand in, so that there is something to fit.
        return found[:MOST_CANDIDATES] if len(found) else PauliList.one_qubit(qubits)

    @property
    def fit(self) -> Fit | None:
        """None until a round has measured signs. Planning and answering share one fit."""
        record = self.record
        if _fits.get(record, (-1,))[0] != len(record.batches):
            with one_blas_thread():
                _fits[record] = len(record.batches), self._fit()
        return _fits[record][1]

    @property
    def sigmas(self) -> float:
        """The half-width of intervals that hold for all candidates and rates at once."""
        rates = 3 * self.record.question.qubits * self.record.question.decay
        return float(
            sigmas_for(self.delta * ROWS_SHARE / ((self.certain or len(self.candidates)) + rates))
        )

    def sigmas_unlisted(self, terms: float) -> float:
        """How far below its size any of so many real terms might read."""
        return float(sigmas_for(2 * self.delta * UNLISTED_SHARE / (terms + 1)))

    def radii(self, found: Fit) -> Floats:
        return self.sigmas * found.errors + found.slack

    def significant(self, found: Fit) -> Bools:
        return np.asarray(np.abs(found.values) > self.radii(found))[: len(self.candidates)]

    def weak_terms(self, found: Fit) -> int:
        """The terms that read near the limit of what can be seen. About as many again may hide."""
        count = len(self.candidates)
        weak = np.abs(found.values[:count]) < 2 * (
            self.record.question.epsilon or 2 * self.radii(found)[:count]
        )
        return int(
            np.sum(weak & (np.abs(found.values) > (self.sigmas - 0.5) * found.errors)[:count])
        )

    def ceilings(self, found: Fit) -> Floats:
        """A bound on each candidate that holds for whichever of them are real."""
        sigmas = self.sigmas_unlisted(self.weak_terms(found))
        return (np.abs(found.values) + sigmas * found.errors + found.slack)[: len(self.candidates)]

    def listed(self, found: Fit) -> Bools:
        """The user's terms; or those that are surely there, and any that might exceed epsilon."""
        if self.certain:
            return np.arange(len(self.candidates)) < self.certain
        return self.significant(found) | (
            self.ceilings(found) > (self.record.question.epsilon or math.inf)
        )

    def unseen_bound(self, found: Fit) -> float:
        """No term that is not a candidate is larger."""
        if self.covers_all:
            return 0.0
        if len(self.candidates) == MOST_CANDIDATES:
            return math.inf
        return labels.unseen_bound(self.labels, self.weak_terms(found), self.delta * UNSEEN_SHARE)

    def _fit(self) -> Fit | None:
        record, question = self.record, self.record.question
        signed, diagonal = {}, []
        for index, round_ in enumerate(record.rounds):
            for number, block in enumerate(round_.blocks if round_.purpose != "pilot" else ()):
                shots = sum(map(len, record.pieces(index, number))) * block.queries_per_shot
                if shots and labels.is_label_block(block):
                    diagonal.append((index, number))
                elif shots:
                    signed[index, number] = shots * (block.time or 0) ** 2
        if not signed:
            return None
        options = self.candidates, self.certain, question.decay, question.scale
        if self.covers_all:
            histograms = [
                likelihood.read_histogram(record, *place) for place in [*signed, *diagonal]
            ]
            return likelihood.fit_histograms(histograms, *options)
        worthwhile = [
            place for place, own in signed.items() if own >= _NEGLIGIBLE * sum(signed.values())
        ]
        return fit(
            [measure(record, *place, self.candidates) for place in worthwhile + diagonal],
            *options,
        )


def method_for(question: Question) -> str:
    """Known light terms need no reference qubits, while all input signs are few enough to run."""
    if question.method != "auto":
        return question.method
    light = question.listed is not None and question.paulis.weights.max() <= _LIGHT_WEIGHT
    return "prepare-measure" if light and question.qubits <= _FEW_QUBITS else "interference"
