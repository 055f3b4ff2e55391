"""All that a run of repeated circuits says of a layer, with intervals that hold together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bellscope.arrays import Bools, Floats, Ints
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.layers.angles import UNKNOWN, Angles, twirled_rates
from bellscope.layers.experiments import (
    Experiment,
    in_bases,
    measured_terms,
    sign_checks,
    subsets,
)
from bellscope.layers.fidelity import layer_fidelity
from bellscope.layers.groups import Group, groups_of
from bellscope.layers.layer import NO_COUPLING, CliffordLayer, Codes, Sites
from bellscope.layers.outcomes import DECAY, SIGN_CHECK, TWIRL_ALONE, Outcomes
from bellscope.layers.rates import NO_BOUND, Rates
from bellscope.layers.spread import explained_in_decays
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded

Key = tuple[Sites, Codes]
_LEAST_KEPT = 0.4
"""The part of a Pauli that one call must keep. A wrong gate keeps none, or flips its sign."""
_MOST_SPREAD = 2
"""Chosen by hand: the variance between twirls that is put up with, over that of the shots."""
_SEARCH_SHARE, _FINDS_SHARE = 0.5, 0.1
"""Parts of delta. A false find is no false interval, so the first is not taken from those."""


@dataclass(frozen=True, eq=False)
class Analysis:
    record: Record
    layer: CliffordLayer
    coupling: Ints
    delta: float

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.record, self.layer, lambda experiment: experiment == DECAY)

    @cached_property
    def rates(self) -> Rates:
        _check_depths(self.outcomes)
        thetas = self._angles.by_site() if self._angles else {}
        explained: dict[Sites, Floats] = {
            (site,): explained_in_decays(self.outcomes, site, own) for site, own in thetas.items()
        }
        outcomes = replace(self.outcomes, explained=explained)
        return Rates(outcomes, self.coupling, self.wrong_gates, self.delta * _SEARCH_SHARE)

    @cached_property
    def wrong_gates(self) -> Bools:
        """The sites on which one call of the subject is far from the intended gate."""
        layer, sites = self.layer, range(len(self.layer))
        checks = Outcomes.of(self.record, layer, lambda experiment: experiment == SIGN_CHECK)
        wrong, unrepeated = np.zeros(len(layer), np.bool_), self.outcomes.depths == 0
        if not (len(checks) and unrepeated.any()):
            return wrong
        contrast = [self.outcomes.parities([s])[unrepeated].mean(axis=0).min() for s in sites]
        parities = [checks.parities([site]) for site in sites]
        for inputs, outputs in sign_checks(layer):
            chosen = (checks.prepared == layer.to_sites(in_bases(layer, inputs))).all(axis=1)
            chosen &= (checks.bases == layer.to_sites(in_bases(layer, outputs))).all(axis=1)
            shots, signs = checks.shots * chosen, 1 - 2 * layer.negated[sites, inputs]
            kept = signs * [shots @ parities[s][:, bits] for s, bits in enumerate(subsets(outputs))]
            wrong |= kept + np.sqrt(shots.sum()) < _LEAST_KEPT * shots.sum() * np.array(contrast)
        return wrong

    @cached_property
    def experiments(self) -> list[Experiment]:
        """The first round that measures angles lists them."""
        listed = [row for r in self.record.rounds for row in r.facts.get("experiments", ())]
        return [Experiment(tuple(sites), tuple(codes), *rest) for sites, codes, *rest in listed]

    @cached_property
    def alpha(self) -> float:
        """The chance that any one interval fails, but for those of errors that a search found."""
        layer, rates = self.layer, self.rates
        rows = len(rates.orbits) + len(layer) + 1
        rows += len(measured_terms(layer, self.coupling)) if self.experiments else 0
        return float(self.delta * (1 - _FINDS_SHARE * bool(rates.model.finds)) / rows)

    @cached_property
    def infidelities(self) -> list[Bounded]:
        return self.rates.infidelities(self.alpha)

    @property
    def circuits_per_shot(self) -> float:
        """The fewest for a further round: those so far where the twirls' spread outweighs the
        shot noise, and fewer in proportion where it does not."""
        rates, shots = self.rates, self.outcomes.shots
        ratios = rates.marginals.sums(sparse.eye_array(len(rates.orbits))).sure_spread
        ratios = np.r_[
            ratios * ~rates.is_lost, self._angles.errors.sure_spread if self._angles else []
        ]
        return float(min(ratios.max() / _MOST_SPREAD, 1) * shots.sum() / (shots @ shots))

    def fidelity(self, alpha: float) -> Bounded:
        """With the errors of the twirl's own gates, unless those were measured apart."""
        return layer_fidelity(self.rates, self.twirl_rates, alpha)

    @cached_property
    def twirl_rates(self) -> Rates | None:
        if all(block.source != "twirls" for block in self.record.blocks):
            return None
        idle = CliffordLayer.of(Circuit(self.layer.qubits, ()))
        outcomes = Outcomes.of(self.record, idle, lambda experiment: experiment == TWIRL_ALONE)
        _check_depths(outcomes)
        return Rates(outcomes, NO_COUPLING, idle.gated, self.delta * _SEARCH_SHARE)

    @cached_property
    def twirled(self) -> list[Bounded]:
        """The rate of each orbit under a twirl, which turns coherent errors into Pauli errors."""
        rates = self.rates
        alphas = np.where(self._was_found, self._alpha_of_finds, self.alpha)
        free = rates.intervals(rates.from_marginals, alphas)
        most = rates.intervals(sparse.eye_array(len(alphas)), alphas)
        # A Pauli channel's rates can be negative, by the product of two others.
        floors = [-(rates.site_totals[list(sites)].sum() ** 2) / 2 for sites, _ in rates.orbits]
        return [
            Bounded(np.nan, 0, min(max(marginal.high, 0), NO_BOUND))
            if np.isnan(found.value)
            else found.in_range(floor, NO_BOUND).with_value(value)
            for found, marginal, floor, value in zip(free, most, floors, rates.values, strict=True)
        ]

    @cached_property
    def angles(self) -> dict[Key, Bounded]:
        if self._angles is None:
            terms = measured_terms(self.layer, self.coupling) if self.experiments else []
            return dict.fromkeys(terms, UNKNOWN)
        found = self._angles.intervals(self.alpha)
        return {key: self._unaliased(key, angle) for key, angle in found.items()}

    @cached_property
    def _angles(self) -> Angles | None:
        if not self.experiments:
            return None
        outcomes = Outcomes.of(self.record, self.layer, lambda experiment: experiment > DECAY)
        return Angles.of(outcomes, self.experiments, self.coupling) if len(outcomes) else None

    @cached_property
    def incoherent(self) -> list[Bounded]:
        """The same rates without what the angles explain, where those were measured."""
        if not self.angles:
            return self.twirled
        thetas = np.zeros((len(self.layer), 16))
        for (sites, codes), angle in self.angles.items():
            if len(sites) == 1:
                thetas[sites[0], codes[0]] = np.nan_to_num(angle.value)
        on_sites, rows = twirled_rates(thetas), list(self.twirled)
        for (sites, codes), angle in self.angles.items():
            row = self._row(sites, codes)
            if np.isnan(angle.value):
                rows[row] = Bounded(np.nan, 0, max(self.twirled[row].high, 0))
            elif not np.isnan(rows[row].value):
                exact = on_sites[sites[0], codes[0]] if len(sites) == 1 else _rate_of(angle.value)
                rows[row] = _less(rows[row], float(exact), angle)
        return [
            row.in_range(min(was.low, 0), NO_BOUND).with_value(max(row.value, 0))
            for row, was in zip(rows, self.twirled, strict=True)
        ]

    @cached_property
    def correlations(self) -> list[Group]:
        """Largest rate first."""
        found = groups_of(self.rates, self.alpha, self._alpha_of_finds)
        return sorted(found, key=lambda group: -np.nan_to_num(group.rate.value))

    @cached_property
    def _was_found(self) -> list[bool]:
        finds = self.rates.model.finds
        return [orbit in finds.get(sites, ()) for sites, orbit in self.rates.orbits]

    @property
    def _alpha_of_finds(self) -> float:
        """They were picked for being large, so their intervals hold for all that were tried."""
        return min(self.rates.search_alpha * _FINDS_SHARE / _SEARCH_SHARE, self.alpha)

    def _row(self, sites: Sites, codes: Codes) -> int:
        return self.rates.row_of[sites, self.layer.lightest(sites, codes)]

    def _unaliased(self, key: Key, angle: Bounded) -> Bounded:
        """Whole periods cannot tell angles apart that differ by 2π/order, but their rates can."""
        if self.rates.lost[list(key[0])].any():
            return UNKNOWN
        most = min(2 * np.sqrt(max(self.twirled[self._row(*key)].high, 0)), np.pi)
        is_unique = most + abs(angle.value) < 2 * np.pi / self.layer.order
        return angle if is_unique else Bounded(np.nan, -most, most)


def _check_depths(outcomes: Outcomes) -> None:
    if len(np.unique(outcomes.depths)) < 2:
        raise InputError(
            "a decay takes shots at two depths at least. Add those of `bellscope pending`, or "
            "import records with more depths"
        )


def _rate_of(angle: float) -> Floats:
    return np.asarray(-np.log(max(np.cos(angle), 1e-9)) / 2)


def _less(rate: Bounded, explained: float, angle: Bounded) -> Bounded:
    """Take off the rate θ²/4 of an angle, whose error is independent of the rate's."""
    radius, size = (angle.high - angle.low) / 2, abs(angle.value)
    half = rate.statistical_width / 2
    growth = float(np.hypot(half, size * radius / 2)) - half + radius**2 / 4
    error = float(np.hypot(rate.standard_error, size * angle.standard_error / 2))
    rest = rate.shifted(-explained)
    return rest._replace(low=rest.low - growth, high=rest.high + growth, standard_error=error)
