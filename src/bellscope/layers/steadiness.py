"""Test whether every call has the same errors, and say how far to widen where it has not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, stdtr

from bellscope.arrays import Bools, Floats
from bellscope.layers.clusters import OPEN_VARIANCE, signatures
from bellscope.layers.correlations import Model
from bellscope.stats.binomial import Number
from bellscope.stats.clustered import Clustered, Sums

POOR_FIT = 0.005
"""The chance that a steady layer fails. Chosen by hand: a false alarm only widens intervals."""
_STRETCHES = 4
"""Parts of a round's time, whose rates are compared."""


@dataclass(frozen=True, eq=False)
class Steadiness:
    """A decay may bend with the depth, as from leakage; or its rate may drift through a round."""

    model: Model
    curved: Sequence[Clustered]
    """Each site's `Cluster.curved`."""
    lost: Bools

    @cached_property
    def fails(self) -> Bools:
        """For each site."""
        return np.asarray((self._p_values < POOR_FIT).any(axis=0))

    @property
    def p_value(self) -> float | None:
        """None without three depths."""
        return None if np.isnan(self._p_values[0]).all() else float(np.nanmin(self._p_values))

    def margins(self, weights: Any, values: Floats, radius: Floats, alpha: Number) -> Floats:
        """[below or above, sum]: to cover the rates of the first calls, and of each stretch."""
        parts = [fit.rates for fit in self.model.fits.values()]
        bent, drifting = self._p_values < POOR_FIT
        by_stretch = [part.influence @ self._stretches for part in parts]
        for place, shifts in enumerate(by_stretch):
            shifts *= _STRETCHES * (place < len(drifting) and drifting[place])
        for site in np.flatnonzero(bent).tolist():
            parts[site] = self.curved[site][: len(parts[site])]
        early, sides = Clustered.joined(parts).sums(weights), np.array([[-1], [1]])
        drifts = sides[..., None] * (weights @ np.vstack(by_stretch))
        reach = sides * (early.value - values) + early.radius(alpha) - radius
        return np.asarray(np.maximum(np.maximum(reach, drifts.max(axis=2)), 0))

    @cached_property
    def _p_values(self) -> Floats:
        """[bending or drift, site]. Each allows for the number of tests."""
        sites = range(len(self.curved))
        blocks = [sparse.coo_array(self._seen(site)[None]) for site in sites]
        totals = sparse.block_diag(blocks, format="csr")
        rates = Clustered.joined([self.model.fits[site,].rates for site in sites])
        curvatures = Clustered.joined([fit[len(fit) // 2 :] for fit in self.curved])
        tests = [self._of_bending(curvatures, totals), self._of_drift(rates, totals)]
        return np.asarray(np.minimum(5 * np.array(tests), 1))

    def _of_bending(self, curvatures: Clustered, totals: Any) -> Floats:
        """From each orbit's curvature, their sum on each site, and the sum over all sites."""
        each, by_site = curvatures.sums(sparse.eye_array(len(curvatures))), curvatures.sums(totals)
        testable = (by_site.shot_variance < OPEN_VARIANCE) & ~self.lost
        pooled = curvatures.sums((testable / (by_site.standard_error**2 + 1e-300) @ totals)[None])
        least = np.minimum(_p_value(by_site) * len(testable), _p_value(pooled))
        owners = np.repeat(np.arange(len(least)), [len(fit) // 2 for fit in self.curved])
        np.minimum.at(least, owners, _p_value(each) * len(owners))
        return np.where(testable, least, np.nan)

    def _of_drift(self, rates: Clustered, totals: Any) -> Floats:
        """Twirls make circuits differ too, but not with their place in the round."""
        by_site = totals @ rates.influence * ~self.lost[:, None]
        by_site /= np.linalg.norm(by_site, axis=1, keepdims=True) + 1e-30
        rows = np.vstack([by_site, by_site.sum(axis=0)])
        squares = (rows @ self._stretches) ** 2 / (rows**2 @ self._stretches + 1e-30)
        *each, pooled = chdtrc(_STRETCHES - 1, squares.sum(axis=1))
        return np.where(self.lost, np.nan, np.minimum(np.multiply(each, len(each)), pooled))

    @cached_property
    def _stretches(self) -> Floats:
        """[circuit, stretch]"""
        return np.eye(_STRETCHES)[(self.model.outcomes.lateness * _STRETCHES).astype(np.intp)]

    def _seen(self, site: int) -> Floats:
        """Weights for a site's rates, whose sum its bases measure: the mean decay of a parity."""
        outcomes, orbits = self.model.outcomes, np.array(self.model.orbits((site,)))
        bases = np.unique(outcomes.bases[:, site])[:, None]
        return np.asarray(-signatures(outcomes.layer, (site,), bases, orbits).mean(axis=(0, 1)))


def _p_value(sums: Sums) -> Floats:
    """Two-sided. A few rare events must not pass for many standard errors."""
    size = np.abs(sums.value)
    sigmas = size / np.sqrt(sums.standard_error**2 + 2 / 3 * sums.reach * size + 1e-300)
    part = sums.spread_variance / (sums.standard_error**2 + 1e-300)
    return np.asarray(2 * stdtr(sums.freedom / np.maximum(part, 1e-3), -sigmas))
