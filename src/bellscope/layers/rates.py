"""The rates of a layer's orbits and the infidelities of its gates, from its clusters' fits."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bellscope.arrays import Bools, Floats, Ints
from bellscope.layers.clusters import OPEN_VARIANCE, PRIOR_PRECISION, Cluster, Settings
from bellscope.layers.correlations import Model, alpha_of_search, coupling_paulis, search
from bellscope.layers.layer import ANTICOMMUTES, Codes, Sites
from bellscope.layers.outcomes import Outcomes
from bellscope.layers.steadiness import Steadiness
from bellscope.stats.binomial import Number
from bellscope.stats.bounded import Bounded
from bellscope.stats.clustered import Clustered

NO_BOUND = 20.0
"""Stands for no upper bound on a rate: it leaves e^-40 of a Pauli after one repeat."""


class Rates:
    """`wrong` marks the sites that are not the intended gate. A search has the level `delta`."""

    def __init__(self, outcomes: Outcomes, coupling: Ints, wrong: Bools, delta: float) -> None:
        self.layer = layer = outcomes.layer
        self.model = model = Model(outcomes)
        self.lost = wrong.copy()
        """The sites of which nothing is known."""
        curved = []
        for site in range(len(layer)):
            orbits = layer.orbits((site,), layer.paulis(site))
            cluster = Cluster(Settings(outcomes, (site,)), orbits, {})
            model.fits[site,] = cluster.fit
            curved.append(cluster.curved())
            self.lost[site] |= cluster.is_faint
        self.coupled: dict[Sites, list[Codes]] = {}
        """The Paulis of the couplings between sites."""
        for first, second in coupling.tolist():
            sites, paulis = coupling_paulis(model, first, second)
            if len(sites) == 2:
                self.coupled.setdefault(sites, []).extend(paulis)
        for sites, paulis in self.coupled.items():
            model.include(sites, paulis)
        self.search_alpha = alpha_of_search(outcomes, delta)
        search(model, np.flatnonzero(~self.lost).tolist(), self.search_alpha)
        self.orbits = [(sites, o) for sites, fit in model.fits.items() for o in fit.orbits]
        self.row_of = {orbit: row for row, orbit in enumerate(self.orbits)}
        self.marginals = Clustered.joined([fit.rates for fit in model.fits.values()])
        self.steadiness = Steadiness(model, curved, self.lost)

    @cached_property
    def _parts(self) -> Any:
        """[orbit, orbit on more sites]: 1 if the first is a part of the second."""
        pairs = [
            (self.row_of[subset, self.layer.lightest(subset, codes)], row)
            for row, (sites, orbit) in enumerate(self.orbits)
            for size in range(1, len(sites))
            for subset, codes in zip(
                itertools.combinations(sites, size),
                itertools.combinations(orbit, size),
                strict=True,
            )
        ]
        places = np.array(pairs, np.int64).reshape(-1, 2).T
        return sparse.csr_array((np.ones(len(pairs)), places), shape=(len(self.orbits),) * 2)

    @cached_property
    def is_lost(self) -> Bools:
        """For each orbit."""
        return np.array([self.lost[list(sites)].any() for sites, _ in self.orbits])

    @cached_property
    def from_marginals(self) -> Any:
        """[orbit, marginal]: inclusion and exclusion."""
        total = term = sparse.eye_array(len(self.orbits), format="csr")
        while (term := -self._parts @ term).nnz:
            total = total + term
        total.eliminate_zeros()
        return total

    @cached_property
    def values(self) -> Floats:
        """The rates that fit best among those that are not negative."""
        blocks = [
            np.eye(len(fit.orbits)) * PRIOR_PRECISION
            if self.lost[list(sites)].any()
            else np.linalg.inv(fit.rates.covariance)
            for sites, fit in self.model.fits.items()
        ]
        information = sparse.block_diag(list(map(sparse.coo_array, blocks)), format="csr")
        sums = sparse.eye_array(len(self.orbits)) + self._parts
        curvature = sums.T @ information @ sums
        free = self.from_marginals @ (self.marginals.value * ~self.is_lost)
        scale = curvature.diagonal() ** -0.5

        def misfit(scaled: Floats) -> tuple[float, Floats]:
            gradient = curvature @ (error := scaled * scale - free)
            return error @ gradient / 2, gradient * scale

        # Importing this takes a tenth of a short command's time.
        from scipy.optimize import minimize

        start, bounds = np.maximum(free, 0) / scale, [(0, None)] * len(free)
        options = {"gtol": 1e-3, "ftol": 0, "maxiter": 500}
        return np.asarray(
            minimize(misfit, start, jac=True, bounds=bounds, options=options).x * scale
        )

    def rows_of(self, site: int) -> slice:
        first = self.row_of[(site,), (orbits := self.model.orbits((site,)))[0]]
        return slice(first, first + len(orbits))

    @cached_property
    def site_totals(self) -> Floats:
        """The rate of all errors that strike each site."""
        totals = [self.marginals.value[self.rows_of(site)].sum() for site in range(len(self.layer))]
        return np.maximum(totals, 0)

    def intervals(self, weights: Any, alpha: Number) -> list[Bounded]:
        """Sums of marginal rates, with a row of `weights` for each. Unknown ones are unbounded."""
        weights = sparse.csr_array(weights)
        sums = self.marginals.sums(weights)
        radius = sums.radius(alpha)
        below, above = np.zeros((2, len(radius)))
        if self.steadiness.fails.any():
            below, above = self.steadiness.margins(weights, sums.value, radius, alpha)
        touches_lost = abs(weights) @ self.is_lost
        is_open = (touches_lost > 0) | (sums.shot_variance > OPEN_VARIANCE)
        columns = sums.value, sums.value - radius, sums.value + radius, sums.standard_error
        return [
            Bounded(np.nan, -NO_BOUND, NO_BOUND) if unknown else Bounded(*row).widened(*margins)
            for unknown, row, margins in zip(
                is_open, np.transpose(columns).tolist(), np.c_[below, above].tolist(), strict=True
            )
        ]

    def infidelities(self, alpha: float) -> list[Bounded]:
        """Each site's process infidelity, with the errors that it shares with others."""
        linear = [self.linearised_fidelity(site) for site in range(len(self.layer))]
        weights = self.on_sites([gradient for _, _, gradient in linear])
        return [
            Bounded(np.nan, 0, 1)
            if np.isnan(found.value)
            else found.shifted(1 - fidelity - found.value).widened(split, 0).in_range(0, 1)
            for (fidelity, split, _), found in zip(
                linear, self.intervals(weights, alpha), strict=True
            )
        ]

    def linearised_fidelity(self, site: int) -> tuple[float, float, Floats]:
        """A site's fidelity if each orbit's Paulis fade alike; how much more it can be if they do
        not; and by how much it falls with each marginal rate."""
        layer, size, exponents = self.layer, 4 ** self.layer.sizes[site], self.exponents(site)
        kept = np.exp(-np.maximum(exponents @ self.marginals.value[self.rows_of(site)], -1))
        lengths = np.array([len(layer.orbit((site,), (code,))) for code in range(size)])
        # Only the product over an orbit is known, and no factor exceeds 1.
        most = (lengths - 1 + kept**lengths) / lengths
        return kept.mean(), max(most.mean() - kept.mean(), 0), kept @ exponents / size

    def exponents(self, site: int) -> Floats:
        """[Pauli, orbit]: how fast each of a site's Paulis fades for each of its marginal rates."""
        layer, size = self.layer, 4 ** self.layer.sizes[site]
        members = [np.ravel(layer.orbit((site,), orbit)) for orbit in self.model.orbits((site,))]
        return np.array([2 * ANTICOMMUTES[:size, each].mean(axis=1) for each in members]).T

    def on_sites(self, weights: Sequence[Floats]) -> Any:
        """[sum, marginal], from each site's weights for its own orbits, which come first."""
        blocks = [sparse.coo_array(np.atleast_2d(rows)) for rows in weights]
        matrix = sparse.block_diag(blocks, format="csr")
        matrix.resize((matrix.shape[0], len(self.orbits)))
        return matrix
