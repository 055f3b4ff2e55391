"""The process fidelity of a whole layer."""

import numpy as np

from bellscope.arrays import Floats
from bellscope.layers.outcomes import PARITIES
from bellscope.layers.rates import Rates
from bellscope.stats.bounded import Bounded
from bellscope.stats.clustered import Clustered, unshrunk

_LEAST_SEEN = 4 / 9
"""The part of all local bases in which an error on two sites flips a bit of both."""


def layer_fidelity(rates: Rates, twirl: Rates | None, alpha: float) -> Bounded:
    """The product of the sites' fidelities, but that an error on k sites is in k of them.

    Errors between sites that were too weak to find are counted too often. So the interval reaches
    up by a bound on all of those together.
    """
    sites = range(len(rates.layer))
    fidelities, splits, gradients = zip(*map(rates.linearised_fidelity, sites), strict=True)
    repeats = np.array([len(sites) - 1 for sites, _ in rates.orbits]) @ rates.from_marginals
    weights = 1 / np.array(fidelities) @ rates.on_sites(gradients) - repeats
    each = alpha / (1 + (len(sites) > 1))
    [loss] = rates.intervals(weights[None], each)
    shared = float(repeats @ rates.marginals.value)
    loss = loss.shifted(-np.log(fidelities).sum() - shared - loss.value)
    # A shared error and one on a single site can cancel there, and not in the layer.
    crossed = max(shared, 0) * float(rates.site_totals.max())
    loss = loss.widened(np.log1p(np.divide(splits, fidelities)).sum() + crossed, crossed)
    if twirl is not None:
        [extra] = twirl.intervals(twirl.from_marginals.sum(axis=0)[None], each)
        loss = _without(loss, extra)
    if np.isnan(loss.value):
        return Bounded(np.nan, 0, 1)
    if len(sites) > 1:
        unfound, radius = (part / _LEAST_SEEN for part in _unfound(rates, each))
        loss = loss._replace(low=loss.low - min(radius, max(unfound + radius, 0)))
        loss = loss.widened(max(unfound, 0), 0)
    return loss.mapped(lambda value: float(np.exp(-value))).in_range(0, 1)


def _without(loss: Bounded, twirl: Bounded) -> Bounded:
    """Take off the twirl's own errors. Coherent ones need not add up like that, so the interval
    also covers the loss with them."""
    own, other = loss.statistical_width / 2, twirl.statistical_width / 2
    value, radius = loss.value - twirl.value, float(np.hypot(own, other))
    error = float(np.hypot(loss.standard_error, twirl.standard_error))
    rest = Bounded(value, value - radius, value + radius, error)
    return rest.widened(loss.below + twirl.above, loss.above + max(twirl.value, 0))


def _unfound(rates: Rates, alpha: float) -> tuple[float, float]:
    """The rate at which two sites flip together, summed over all pairs without a fit of their own;
    and its one-sided error. It is the slope of their covariance within circuits."""
    outcomes, layer = rates.model.outcomes, rates.layer
    pairs = [sites for sites in rates.model.fits if len(sites) == 2]

    def flipped(site: int) -> Floats:
        """For each row: a score that falls by 1, to first order, if any bit of the site flips."""
        fit, size = rates.model.fits[site,], 2 ** layer.sizes[site]
        table = (np.exp(-fit.terms) @ PARITIES[1:size, :size] / size)[fit.of_circuit]
        table -= (outcomes.frequencies([site]) * table).sum(axis=1, keepdims=True)
        return np.asarray(table[outcomes.circuit, outcomes.flips[site]])

    total, products = np.zeros((2, len(outcomes.circuit)))
    for scores in map(flipped, range(len(layer))):
        products += total * scores
        total += scores
    for first, second in pairs:
        products -= flipped(first) * flipped(second)
    shots, depths = outcomes.shots, outcomes.depths
    means = np.bincount(outcomes.circuit, outcomes.counts * products) / np.maximum(shots - 1, 1)
    _, level, circuits = np.unique(depths, return_inverse=True, return_counts=True)
    squares = np.bincount(level[outcomes.circuit], outcomes.counts * products**2)
    variances = (squares + 1) / np.bincount(level, shots)
    weights = (shots - 1) / variances[level] + 1e-300
    centred = depths - np.average(depths, weights=weights)
    gains = weights * centred / (weights @ centred**2)
    residuals = means - np.average(means, weights=weights) - centred * (gains @ means)
    influence = gains * residuals * unshrunk(1 / circuits)[level]
    variance, reach = gains**2 @ (1 / weights), np.abs(gains / shots).max()
    slope = Clustered(np.array([gains @ means]), [[variance]], influence[None], np.array([reach]))
    found = slope.sums(np.ones((1, 1)))
    return float(found.value[0]), float(found.radius(2 * alpha)[0])
