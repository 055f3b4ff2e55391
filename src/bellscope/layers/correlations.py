"""Find errors that the model lacks, between any sites, and add them to it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bellscope.arrays import Array, Floats
from bellscope.layers.clusters import Cluster, ClusterFit, Settings, signatures
from bellscope.layers.layer import Codes, Sites, weight
from bellscope.layers.outcomes import PARITIES, Outcomes
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.clustered import Sums

MOST_SITES = 4
"""In one error that is searched for. A cluster's fit has up to 3^sites parities."""
_MOST_FINDS_PER_SITE = 30
"""Chosen by hand, to bound the time on a chip where everything fails together."""
_RIVAL_MARGIN = 14.0
"""An error whose χ² is within this of the best one's is not ruled out: that is 3.7σ."""
_SCREEN_KEEPS = 0.7
"""The screen averages each site's orbit alone, which costs a CZ layer up to a factor of √2."""
_FEATURES_AT_ONCE = 1 << 24


@dataclass(eq=False)
class Model:
    """The orbits of each cluster, with their fits. A cluster holds the parts of all larger ones."""

    outcomes: Outcomes
    fits: dict[Sites, ClusterFit] = field(default_factory=dict)
    finds: dict[Sites, list[Codes]] = field(default_factory=dict)
    """The orbits that a search added, with the most significant first."""
    is_complete: bool = True
    """Whether the search ran to its end."""

    def orbits(self, sites: Sites) -> tuple[Codes, ...]:
        return self.fits[sites].orbits if sites in self.fits else ()

    def include(self, sites: Sites, orbits: Sequence[Codes]) -> None:
        for size in range(2, len(sites) + 1):
            for places in itertools.combinations(range(len(sites)), size):
                subset = tuple(sites[k] for k in places)
                parts = (tuple(orbit[k] for k in places) for orbit in orbits)
                wanted = self.outcomes.layer.orbits(subset, [*self.orbits(subset), *parts])
                if len(wanted) > len(self.orbits(subset)):
                    settings = Settings(self.outcomes, subset)
                    self.fits[subset] = Cluster(settings, wanted, self.fits).fit


def alpha_of_search(outcomes: Outcomes, delta: float) -> float:
    """The level at which each error on two sites is tested. Those on more are far fewer."""
    return delta / max(float((4**outcomes.layer.sizes - 1).sum()) ** 2 / 2, 1)


def search(model: Model, sites: Sequence[int], alpha: float) -> None:
    """Test pairs of `sites` that pass a screen, and then try each find on one more site."""
    layer, most = model.outcomes.layer, _MOST_FINDS_PER_SITE * len(sites)
    pairs = _screened(model, sites, _SCREEN_KEEPS * float(sigmas_for(alpha)))
    waiting = {
        pair: [a + b for a, b in itertools.product(*map(layer.paulis, pair))] for pair in pairs
    }
    while waiting:
        found = []
        for cluster, paulis in waiting.items():
            if len(model.finds) >= most:
                model.is_complete = False
                return
            if _add_significant(model, cluster, layer.orbits(cluster, paulis), alpha):
                found.append(cluster)
        waiting = {}
        for cluster, paulis in _extensions(model, found, set(sites)):
            waiting.setdefault(cluster, []).extend(paulis)


def _add_significant(model: Model, sites: Sites, candidates: list[Codes], alpha: float) -> bool:
    layer, settings = model.outcomes.layer, Settings(model.outcomes, sites)
    while True:
        known = model.orbits(sites)
        scores = Cluster(settings, known, model.fits).scores(candidates)
        # Among errors that the bases cannot tell apart, the lightest is the likeliest.
        best = min(itertools.compress(candidates, scores >= scores.max() - 1e-3), key=weight)
        if scores.max() < sigmas_for(alpha):
            break
        rates = Cluster(settings, [*known, best], model.fits).fit.rates
        rate = rates.sums(np.eye(len(rates))[-1:])
        # Without the error, the shots would vary less than they do.
        shrunk = (rate.value / scores.max()) ** 2 / rate.shot_variance
        variances = shrunk * rate.shot_variance, shrunk * rate.spread_variance
        if rate.value <= Sums(rate.value, *variances, rate.freedom, rate.reach).radius(alpha):
            break
        margin = _RIVAL_MARGIN * rate.standard_error**2 / variances[0]
        is_rival = (scores > 0) & (scores**2 >= scores.max() ** 2 - margin)
        added = [best, *itertools.compress(candidates, is_rival)]
        if len(qubits := layer.letters(sites, best)) == 2:
            added += coupling_paulis(model, *qubits)[1]
        added = [orbit for orbit in layer.orbits(sites, added) if orbit not in known]
        model.finds.setdefault(sites, []).extend(added)
        model.include(sites, added)
    return sites in model.finds


def coupling_paulis(model: Model, first: int, second: int) -> tuple[Sites, list[Codes]]:
    """The nine Paulis that act on both of two qubits."""
    letters = itertools.product((1, 2, 3), repeat=2)
    places = [model.outcomes.layer.located({first: a, second: b}) for a, b in letters]
    return places[0][0], [codes for _, codes in places]


def _extensions(
    model: Model, found: list[Sites], usable: set[int]
) -> Iterator[tuple[Sites, list[Codes]]]:
    """An error on more sites shows on each pair of them, so only linked sites are tried."""
    links: dict[int, set[int]] = {site: set() for site in usable}
    for pair in (sites for sites in model.fits if len(sites) == 2 and usable.issuperset(sites)):
        for site in pair:
            links[site].update(pair)
    for sites in (sites for sites in found if len(sites) < MOST_SITES):
        for site in sorted(set().union(*map(links.__getitem__, sites)).difference(sites)):
            place = int(np.searchsorted(sites, site))
            pairs = itertools.product(model.finds[sites], model.outcomes.layer.paulis(site))
            larger = (*sites[:place], site, *sites[place:])
            yield larger, [(*old[:place], *new, *old[place:]) for old, new in pairs]


def _screened(model: Model, sites: Sequence[int], least: float) -> list[Sites]:
    """The pairs whose flips are correlated within circuits, which drift and twirls cannot cause."""
    if len(sites) < 2:
        return []
    outcomes = model.outcomes
    tables, variances = zip(*(_matched_filters(model, site) for site in sites), strict=True)
    starts = np.cumsum([0, *(table.shape[1] for table in tables)])
    rows = np.flatnonzero(outcomes.depths[outcomes.circuit])
    scores = np.zeros((starts[-1],) * 2, np.float32)
    for part in np.array_split(rows, 1 + len(rows) * starts[-1] // _FEATURES_AT_ONCE):
        features = np.empty((len(part), starts[-1]), np.float32)
        for site, table, start in zip(sites, tables, starts, strict=False):
            places = outcomes.circuit[part] * 2 ** outcomes.layer.sizes[site]
            chosen = table.take(places + outcomes.flips[site, part], axis=0)
            features[:, start : start + table.shape[1]] = chosen
        features *= np.sqrt(outcomes.counts[part, None], dtype=np.float32)
        scores += features.T @ features
    spreads = np.hstack(variances)
    scores /= np.sqrt(spreads.T @ spreads + 1e-30)
    best = np.maximum.reduceat(np.maximum.reduceat(scores, starts[:-1]), starts[:-1], axis=1)
    pairs = sorted(np.argwhere(np.triu(best > least, 1)).tolist(), key=lambda p: -best[p[0], p[1]])
    return [(sites[first], sites[second]) for first, second in pairs]


def _matched_filters(model: Model, site: int) -> tuple[Array, Array]:
    """[circuit and outcome, orbit]: a shot's score for that orbit, less its circuit's mean.

    Also each circuit's variance of it, scaled so that products give that of a pair's score.
    """
    outcomes, fit = model.outcomes, model.fits[site,]
    size, roots = 2 ** outcomes.layer.sizes[site], fit.roots
    bases, orbits = np.arange(16)[:, None], np.array(fit.orbits)
    design = signatures(outcomes.layer, (site,), bases, orbits)[outcomes.bases[:, site]]
    scores = PARITIES[:size, 1:size] / np.exp(fit.terms)[:, None] @ roots.mT @ roots
    table: Floats = scores[fit.of_circuit] @ design * np.sqrt(outcomes.depths)[:, None, None]
    frequencies, shots = outcomes.frequencies([site])[:, None], outcomes.shots[:, None]
    table -= frequencies @ table
    variances = (frequencies @ table**2)[:, 0] * shots / np.sqrt(np.maximum(shots - 1, 1))
    return table.reshape(-1, len(orbits)).astype(np.float32), variances.astype(np.float32)
