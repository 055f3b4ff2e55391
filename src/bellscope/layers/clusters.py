"""Fit the rates of the errors that strike all of a few sites at once.

Under a twirl, errors arrive as Poisson processes. The logarithm of a parity is then linear in the
depth, with preparation and readout in its intercept. It is a sum of one *term* for each subset of
the sites in the parity, and a subset's term depends only on errors that strike all its sites. So
each cluster of sites has a small fit of its own. Where sites are nearly independent, these fits
are uncorrelated, and together they are the generalised least squares of all parities.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.linalg import hadamard

from bellscope.arrays import Array, Floats, Ints
from bellscope.layers.layer import ANTICOMMUTES, MASKS, CliffordLayer, Codes, Sites
from bellscope.layers.outcomes import PARITIES, Outcomes
from bellscope.stats.clustered import Clustered, unshrunk
from bellscope.stats.least_squares import LinearFit, gauss_newton

_FLIPS: Array = ANTICOMMUTES[np.arange(16)[:, None] & MASKS[1:]].astype(np.float32)
"""[a site's basis, a subset of its bits, an error]: whether the error flips that parity."""
PRIOR_PRECISION, OPEN_VARIANCE = 1.0, 0.01
"""No measurable rate is near 1, so this prior moves only what the shots leave open. A variance
above the second figure comes from it, and not from the shots."""
_LEAST_LOG, _MOST_LOG = -12.0, 2.0
"""Bounds on a term, far outside what shots can show, which keep a dead site's fit finite."""
_TOLERANCE, _MOST_STEPS = 0.05, 12
"""In standard errors; a sound site takes three steps."""
_UNSEEN_SHOTS = 3
_LEAST_SIGNAL = 4
"""In standard errors. The logarithm of a fainter parity has no normal error."""


def signatures(layer: CliffordLayer, sites: Sites, bases: Array, errors: Array) -> Array:
    """[basis, parity, error]: what an orbit of rate 1 adds to the cluster's term at each repeat."""
    order, total = math.lcm(*layer.orders[list(sites)].tolist()), np.zeros((), np.float32)
    for _ in range(order):
        flips = (
            _FLIPS[:, : 2 ** layer.sizes[site] - 1, errors[:, k]][bases[:, k]]
            for k, site in enumerate(sites)
        )
        total = total + reduce(_paired, flips)
        errors = layer.images[sites, errors]
    return np.asarray((-2) ** len(sites) / order * total)


class Settings:
    """A cluster's circuits, pooled by round, basis and depth. A *group* shares an intercept."""

    def __init__(self, outcomes: Outcomes, sites: Sites) -> None:
        self.outcomes, self.sites = outcomes, sites
        shape = outcomes.rounds.max() + 1, *[16] * len(sites)
        groups = np.ravel_multi_index((outcomes.rounds, *outcomes.bases[:, sites].T), shape)
        keys = groups * (outcomes.depths.max() + 1) + outcomes.depths
        _, self.firsts, self.of_circuit = np.unique(keys, return_index=True, return_inverse=True)
        _, self.starts, self.group = np.unique(
            groups[self.firsts], return_index=True, return_inverse=True
        )
        self.depths = outcomes.depths[self.firsts].astype(np.float64)
        self.bases = outcomes.bases[:, sites][self.firsts]
        self.shots = np.bincount(self.of_circuit, outcomes.shots)
        self.shares = outcomes.shots / self.shots[self.of_circuit]
        self.parities = outcomes.parities(sites) - outcomes.explained.get(sites, 0)
        pooling = sparse.csr_array((self.shares, (self.of_circuit, np.arange(len(outcomes)))))
        means = pooling @ self.parities.reshape(len(outcomes), -1)
        self.means: Floats = means.reshape(-1, *self.parities.shape[1:])

    def design(self, orbits: Sequence[Codes]) -> Array:
        """[setting, parity, orbit]"""
        errors = np.array(orbits, np.intp).reshape(-1, len(self.sites))
        by_group = signatures(self.outcomes.layer, self.sites, self.bases[self.starts], errors)
        return np.asarray(self.depths[:, None, None] * by_group[self.group])


class _TermFit(LinearFit):
    """One step of the fit. The intercepts are projected out, and their steps follow the rates'."""

    def __init__(
        self, settings: Settings, roots: Floats, design: Array, residuals: Floats, rates: Floats
    ) -> None:
        self.settings, self.roots, self._weights = settings, roots, roots.mT @ roots
        self._intercept_covariance = np.linalg.inv(
            np.add.reduceat(self._weights, settings.starts) + 1e-9 * np.eye(roots.shape[-1])
        )
        jacobian, whitened = self.whitened(design), self.whitened(residuals[..., None])[:, 0]
        super().__init__(jacobian, whitened, PRIOR_PRECISION, -rates)
        self.rate_step = self.step
        intercepts = self._intercepts((residuals - design @ self.step)[..., None])
        self.step = np.r_[self.step, intercepts.ravel()]

    def is_converged(self, tolerance: float) -> bool:
        """The step is judged by its effect, since a sum of open rates may be well determined."""
        sizes, effect = self.step[len(self.rate_step) :], self.jacobian @ self.rate_step
        settled = effect @ effect <= tolerance**2 * len(self.rate_step)
        return bool(settled and np.abs(sizes).max() < tolerance)

    @property
    def leverages(self) -> Floats:
        """How closely the fit follows each setting's mean, from 0 to 1."""
        of_rates = (self.jacobian @ self.covariance * self.jacobian).reshape(len(self.roots), -1)
        of_intercepts = self._intercept_covariance[self.settings.group] * self._weights
        totals = of_rates.sum(axis=1) + of_intercepts.sum(axis=(1, 2))
        return np.asarray(totals / self.roots.shape[1])

    def whitened(self, columns: Array) -> Floats:
        centred = columns - self._intercepts(columns)[self.settings.group]
        return np.asarray(self.roots @ centred).reshape(self.roots[..., 0].size, -1)

    def _intercepts(self, columns: Array) -> Floats:
        sums = np.add.reduceat(self._weights @ columns, self.settings.starts)
        return np.asarray(self._intercept_covariance @ sums)


@dataclass(frozen=True, eq=False)
class ClusterFit:
    """Its rates are *marginal*: each includes the errors that also strike further sites."""

    sites: Sites
    orbits: tuple[Codes, ...]
    rates: Clustered
    terms: Floats
    """[setting, parity]"""
    roots: Floats
    """[setting]: the root of one shot's weights, for residuals relative to the parities."""
    of_circuit: Ints
    """Each circuit's setting."""


class Cluster:
    """The fit of some `orbits` on the sites of `settings`, given the fits of their subsets."""

    def __init__(
        self, settings: Settings, orbits: Sequence[Codes], fits: Mapping[Sites, ClusterFit]
    ) -> None:
        self.settings, self._orbits, self._fits = settings, tuple(orbits), fits
        self._design, count = settings.design(orbits), len(orbits)
        self._full = (slice(None), *[slice(1, None)] * len(settings.sites))
        start = np.zeros(count + len(settings.starts) * self._design.shape[1])
        if len(settings.sites) == 1:
            # Each parity starts at its own mean, and all that are lost in noise count little.
            noise = np.minimum(settings.shots[:, None] ** -0.5, 0.5)
            seen = np.log(np.maximum(settings.means[:, 1:], noise))
            start = self._linear(seen, self._design, start[:count], seen).step
        parameters, self._fit = gauss_newton(self._linearised, start, _TOLERANCE, _MOST_STEPS)
        self._rates, self._terms = parameters[:count], self._terms_of(parameters)

    @cached_property
    def fit(self) -> ClusterFit:
        rates, each = self._clustered(self._fit, self._rates), self._roots(self._terms)
        settings = self.settings
        return ClusterFit(
            settings.sites, self._orbits, rates, self._terms, each, settings.of_circuit
        )

    def scores(self, candidates: Sequence[Codes]) -> Floats:
        """By how many standard errors of the shot noise each further orbit would be positive."""
        fit, columns = self._fit, self._fit.whitened(self.settings.design(candidates))
        before, left = (columns**2).sum(axis=0), fit.response(columns.T)[1]
        after = (left**2).sum(axis=1)
        is_new = after > 1e-6 * before + PRIOR_PRECISION
        return np.asarray(is_new * (left @ fit.residuals) / np.sqrt(after + 1e-300))

    def curved(self) -> Clustered:
        """The rates at depth 0 if they may change linearly with the depth, and then the changes
        up to the greatest depth."""
        depths, count = self.settings.depths, len(self._orbits)
        design = np.dstack([self._design, self._design * (depths / depths.max())[:, None, None]])
        rates = np.r_[self._rates, np.zeros(count)]
        fit = self._linear(self._terms, design, rates)
        return self._clustered(fit, rates + fit.rate_step)

    @property
    def is_faint(self) -> bool:
        """Whether, in some basis, a site's parity is lost in the noise at every depth above 0."""
        settings = self.settings
        signal = settings.shots[:, None] * np.exp(2 * self._terms) * (settings.depths > 0)[:, None]
        totals = [signal[settings.bases[:, 0] == basis].sum(axis=0) for basis in range(16)]
        return any(0 < total.min() < _LEAST_SIGNAL**2 for total in totals)

    def _terms_of(self, parameters: Floats) -> Floats:
        rates, intercepts = np.split(parameters, [len(self._orbits)])
        by_group = intercepts.reshape(len(self.settings.starts), -1)
        terms = by_group[self.settings.group] + self._design @ rates
        return np.asarray(np.clip(terms, _LEAST_LOG, _MOST_LOG))

    def _linearised(self, parameters: Floats) -> _TermFit:
        rates = parameters[: len(self._orbits)]
        return self._linear(self._terms_of(parameters), self._design, rates)

    def _linear(
        self, terms: Floats, design: Array, rates: Floats, offset: Floats | float = 0.0
    ) -> _TermFit:
        roots = self._roots(terms) * np.sqrt(self.settings.shots)[:, None, None]
        residuals = _own_part(self.settings.means / self._expected(terms) - 1)
        return _TermFit(self.settings, roots, design, residuals + offset, rates)

    def _expected(self, terms: Floats) -> Floats:
        """[setting, a subset of the first site's bits, of the second's, ...]: the mean parity."""
        logs = self._lower_terms.copy()
        logs[self._full] += terms.reshape(logs[self._full].shape)
        return np.exp(logs)

    @cached_property
    def _lower_terms(self) -> Floats:
        sites, logs = self.settings.sites, np.zeros(self.settings.means.shape)
        for chosen in list(np.ndindex(*[2] * len(sites)))[1:-1]:
            subset = tuple(site for site, taken in zip(sites, chosen, strict=True) if taken)
            if fit := self._fits.get(subset):
                part = logs[(slice(None), *(slice(taken, None) for taken in chosen))]
                shape = np.where(chosen, part.shape[1:], 1)
                part += fit.terms[fit.of_circuit[self.settings.firsts]].reshape(-1, *shape)
        return logs

    def _roots(self, terms: Floats) -> Floats:
        """A site's weights are its multinomial's Fisher information; a cluster's, their product."""
        if len(self.settings.sites) > 1:
            return self._product_of_roots
        parities = np.c_[np.ones(len(terms)), np.exp(terms)]
        size = parities.shape[1]
        derivatives = PARITIES[:size, :size] * parities[:, None] / size
        # An outcome that was never seen still has a chance of half a count.
        chances = np.maximum(derivatives.sum(axis=2), 0.5 / (self.settings.shots[:, None] + size))
        return np.asarray(np.linalg.qr(derivatives[..., 1:] / np.sqrt(chances)[..., None], "r"))

    @cached_property
    def _product_of_roots(self) -> Floats:
        """Where all sites hardly ever flip together, one such shot must not outweigh the rest. So
        each site's variance gets a floor at which a setting would see about one."""
        settings, factors = self.settings, []
        floor = 2 * settings.shots[:, None] ** (-1 / len(settings.sites))
        for fit in (self._fits[site,] for site in settings.sites):
            roots = fit.roots[fit.of_circuit[settings.firsts]]
            weights, axes = np.linalg.eigh(roots.mT @ roots)
            factors.append(np.sqrt(np.clip(weights, 0, 1 / floor))[..., None] * axes.mT)
        return reduce(_kronecker, factors)

    def _clustered(self, fit: _TermFit, rates: Floats) -> Clustered:
        settings, expected = self.settings, self._expected(self._terms)
        place, count = settings.of_circuit, len(rates)
        gains = fit.roots.mT @ (fit.jacobian @ fit.covariance).reshape(*fit.roots.shape[:2], count)
        residuals = _own_part(settings.parities / expected[place] - 1)
        residuals *= (settings.shares * unshrunk(fit.leverages[place] * settings.shares))[:, None]
        influence = np.einsum("cs,csp->pc", residuals, gains[place]).astype(np.float32)
        # [setting, outcome, rate]: how far one shot moves each rate.
        shape, shots = expected.shape[1:], settings.shots[:, None, None]
        signs = hadamard(math.prod(shape)).reshape(-1, *shape)
        relative = (signs / expected[:, None] - 1).reshape(-1, *shape)
        moves = _own_part(relative).reshape(len(shots), len(signs), -1) @ gains / shots
        counts = settings.means.reshape(len(shots), -1) @ signs.reshape(len(signs), -1) / len(signs)
        squares = np.maximum(counts[..., None], 0) * shots * moves**2
        variance, largest = squares.sum(axis=(0, 1)), np.abs(moves).max(axis=(0, 1))
        # The typical move, were there a few more shots of the largest. Those may go unseen.
        cubes = (squares * np.abs(moves)).sum(axis=(0, 1)) + _UNSEEN_SHOTS * largest**3
        reach = cubes / (variance + _UNSEEN_SHOTS * largest**2 + 1e-300)
        # Errors that the sites share are shot noise too, which the weights leave out.
        scale = np.sqrt(np.maximum(variance / np.diag(fit.covariance), 1))
        return Clustered(rates, scale[:, None] * fit.covariance * scale, influence, reach)


def _own_part(relative: Floats) -> Floats:
    """Take from the residuals of parities on all sites what those on fewer sites explain."""
    for _ in relative.shape[1:]:
        relative = np.moveaxis(relative[:, 1:] - relative[:, :1], 1, -1)
    return relative.reshape(len(relative), -1)


def _paired(first: Array, second: Array) -> Array:
    products = first[:, :, None] * second[:, None]
    return np.asarray(products.reshape(len(first), first.shape[1] * second.shape[1], -1))


def _kronecker(first: Floats, second: Floats) -> Floats:
    size = first.shape[1] * second.shape[1]
    return np.asarray(np.einsum("jab,jcd->jacbd", first, second)).reshape(-1, size, size)
