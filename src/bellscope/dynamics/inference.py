"""From a run's shots to coefficients with intervals, and a bound on all that is not listed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtr

from bellscope.arrays import Bools, Floats
from bellscope.dynamics import labels, likelihood, speed
from bellscope.dynamics.entries import Measured, decay_entries, entries_within, measure
from bellscope.dynamics.fit import Fit, fit
from bellscope.dynamics.histograms import read_histogram
from bellscope.dynamics.jumps import close_pairs
from bellscope.dynamics.products import odd_products
from bellscope.dynamics.task import HamiltonianTask
from bellscope.kernels.workers import one_blas_thread
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.record import Record
from bellscope.stats.binomial import sigmas_for

ROWS_SHARE, UNSEEN_SHARE, UNLISTED_SHARE = 0.4, 0.35, 0.25
"""The parts of delta. These constants are chosen by hand, and checked by the audit."""
MOST_CANDIDATES = 100_000
POOR_FIT = 1e-3
"""The p-value below which a model is taken not to fit."""
_MODEL_ALLOWANCE = 1.2
"""Single entries also carry the errors of calibration and of pruning."""
_CLEAR_DECAY = 3.0
"""The standard errors from which a qubit's decay justifies a second, slower fit."""
_HARMLESS_PRODUCT = 0.03
"""A product that could hide less than this part of the accuracy is only added to the bound."""
_NEGLIGIBLE = 0.03
"""A block with less than this part of the information is left out, to save time."""

_fits: WeakKeyDictionary[Record, tuple[object, Fit | None]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Inference:
    record: Record
    task: HamiltonianTask
    delta: float

    @cached_property
    def labels(self) -> list[labels.Labels]:
        return labels.read_labels(self.record)

    @cached_property
    def rungs(self) -> list[speed.Rung]:
        return speed.rungs_of_labels(self.labels)

    @property
    def bound(self) -> float:
        return speed.norm_bound(self.rungs, self.task.scale)

    @property
    def certain(self) -> int:
        """How many of the first candidates the user has listed."""
        return 0 if self.task.terms is None else len(self.task.terms)

    @cached_property
    def covers_all(self) -> bool:
        """Whether every Pauli is a candidate, and whole histograms are fitted."""
        return self.task.qubits <= likelihood.MOST_QUBITS

    @cached_property
    def candidates(self) -> PauliList:
        """The user's terms, then what the search saw; with known terms, also light probes."""
        terms, qubits = self.task.terms, self.task.qubits
        parts = [] if terms is None else [terms]
        if self.covers_all:
            parts.append(PauliList.all(qubits)[1:])
        elif terms is not None:
            parts.append(PauliList.light(qubits, 3 if qubits <= likelihood.MOST_QUBITS else 2))
        parts.append(labels.seen_often(self.labels, qubits, labels.LEAST_COUNT))
        parts += [PauliList(r.chosen) for r in self.record.rounds if r.chosen is not None]
        found = PauliList(np.vstack([part.codes for part in parts])).unique()[0]
        # Where nothing was seen, the fields stand in, so that there is something to fit.
        return found[:MOST_CANDIDATES] if len(found) else PauliList.one_qubit(qubits)

    @property
    def fit(self) -> Fit | None:
        """None until a round has measured signs. Planning and answering share one fit."""
        record = self.record
        options = record.setup.preparation_error, self.task.decay
        state = len(record.batches), len(self.candidates), options
        if _fits.get(record, (None,))[0] != state:
            with one_blas_thread():
                _fits[record] = state, self._fit()
        return _fits[record][1]

    @property
    def sigmas(self) -> float:
        """The half-width of intervals that hold for all candidates and rates at once."""
        rates = 3 * self.task.qubits * self.task.decay
        count = (self.certain or len(self.candidates)) + rates
        return float(sigmas_for(self.delta * ROWS_SHARE / count))

    def sigmas_unlisted(self, terms: float) -> float:
        """How far below its size any of so many real terms might read."""
        return float(sigmas_for(2 * self.delta * UNLISTED_SHARE / (terms + 1)))

    def radii(self, found: Fit) -> Floats:
        """The statistical half-widths."""
        return self.sigmas * found.errors + found.slack

    def systematic(self, found: Fit) -> Floats:
        """What each side of an interval has besides. Whatever spoils a fit may move it as far."""
        if self.p_value(found) >= POOR_FIT:
            return found.systematic
        return found.systematic + found.unexplained * np.nan_to_num(found.errors, posinf=0)

    def p_value(self, found: Fit) -> float:
        """The chance of a worse misfit."""
        scores = np.abs(found.misfits)
        return min(len(scores) * 2 * float(ndtr(-scores.max(initial=0) / _MODEL_ALLOWANCE)), 1.0)

    def significant(self, found: Fit) -> Bools:
        """A poor fit widens these terms' intervals, but does not take them off the list."""
        clear = np.abs(found.values) > self.radii(found) + found.systematic
        return np.asarray(clear[: len(self.candidates)])

    def weak_terms(self, found: Fit) -> int:
        """The terms that read near the limit of what can be seen. About as many again may hide."""
        count = len(self.candidates)
        sizes, errors = np.abs(found.values[:count]), found.errors[:count]
        weak = sizes < 2 * (self.task.epsilon or 2 * self.radii(found)[:count])
        return int(np.sum(weak & (sizes > (self.sigmas - 0.5) * errors)))

    def ceilings(self, found: Fit) -> Floats:
        """A statistical bound on each candidate that holds for whichever of them are real."""
        sigmas = self.sigmas_unlisted(self.weak_terms(found))
        return (np.abs(found.values) + sigmas * found.errors + found.slack)[: len(self.candidates)]

    def listed(self, found: Fit) -> Bools:
        """The user's terms; or those that are surely there, and any that might exceed epsilon."""
        if self.certain:
            return np.arange(len(self.candidates)) < self.certain
        epsilon = self.task.epsilon or math.inf
        # A systematic error that would list every candidate goes into the bound instead.
        systematic = np.minimum(self.systematic(found)[: len(self.candidates)], epsilon / 3)
        return self.significant(found) | (self.ceilings(found) + systematic > epsilon)

    def unseen_bound(self, found: Fit) -> float:
        """No term that is not a candidate is larger."""
        if self.covers_all:
            return 0.0
        if len(self.candidates) == MOST_CANDIDATES:
            return math.inf
        return self._seen_bound(found) + float(self.hiding(found).coefficients.max(initial=0))

    def hiding(self, found: Fit) -> PauliSum:
        """The Paulis that are no candidates, and how large a term products could hide at each."""
        times = [seen.time for seen in self.labels if seen.purpose != "pilot"]
        if self.covers_all or self.certain or not times:
            return PauliSum(self.candidates[:0], np.zeros(0))
        accuracy = self.task.epsilon or self._seen_bound(found)
        products = odd_products(found.model, max(times), _HARMLESS_PRODUCT * accuracy)
        known = PauliSum(self.candidates, np.ones(len(self.candidates)))
        new = known.coefficients_of(products.paulis) == 0
        return PauliSum(products.paulis[new], products.coefficients[new])

    def _seen_bound(self, found: Fit) -> float:
        return labels.unseen_bound(self.labels, self.weak_terms(found), self.delta * UNSEEN_SHARE)

    def _fit(self) -> Fit | None:
        record, task = self.record, self.task
        signed, diagonal = {}, []
        for index, round_ in enumerate(record.rounds):
            for number, block in enumerate(round_.blocks if round_.purpose != "pilot" else ()):
                shots = sum(map(len, record.pieces(index, number))) * (block.source == "subject")
                if shots and labels.is_label_block(block):
                    diagonal.append((index, number))
                elif shots:
                    signed[index, number] = shots * (block.time or 0) ** 2
        if not signed:
            return None
        options = self.candidates, self.certain, task.decay, self.bound
        if self.covers_all:
            read = {place: read_histogram(record, *place) for place in [*signed, *diagonal]}
            histograms = [histogram for histogram in read.values() if histogram is not None]
            usable = any(read[place] is not None for place in signed)
            return likelihood.fit_histograms(histograms, *options) if usable else None
        least = _NEGLIGIBLE * sum(signed.values())
        used = [place for place, size in signed.items() if size >= least] + diagonal

        def data(watched: PauliList) -> list[Measured]:
            return [measure(record, *place, self.candidates, watched) for place in used]

        found = fit(data(decay_entries(task.qubits)), *options)
        if not task.decay:
            return found
        noisy = found.model.decaying(found.errors[len(self.candidates) :], _CLEAR_DECAY)
        if not noisy.any():
            return found
        groups = [*close_pairs(found.model.terms, noisy), *zip(np.flatnonzero(noisy).tolist())]
        parts = decay_entries(task.qubits), entries_within(groups, task.qubits)
        watched = PauliList(np.vstack([part.codes for part in parts]))
        return fit(data(watched), *options, found, noisy)
