"""Choose depths, and the part of the shots for each, from how fast each site's parities fade."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.layers.analysis import Analysis

_ZERO_SHARES, _MIDDLE_SHARES = (0.05, 0.1, 0.2, 0.35), (0.2, 0.35, 0.5)
"""The test of the fit rests on the middle depth. So that keeps a fifth of the shots, and lies
between a sixth and a half of the deepest."""
_SITES_PRICED = 24
_PAIR_WEIGHT = 0.25
"""A pair's variance beside a site's. Chosen by hand, near the best for the benchmark's layer."""
_LEAST_VARIANCE = 1e-3
"""Of a shot at any depth: no plan should count on a perfect readout."""
_ANGLE_RATIO = 4
"""Between depths. A phase is unwrapped rightly if the last one's was within π/4."""
_ANGLE_FADING = 0.8
"""The decay exponent of the deepest angle circuits. Shots alone would ask for 1, but the spread
between twirls grows with the depth."""


class Fading(NamedTuple):
    """For some sites: a typical parity is `contrast`·exp(-`rate`·depth)."""

    rate: Floats
    contrast: Floats
    has_pairs: bool

    @classmethod
    def of(cls, analysis: Analysis) -> Fading:
        rates, outcomes = analysis.rates, analysis.outcomes
        sites = np.flatnonzero(~rates.lost)
        sites = sites[np.argsort(rates.site_totals[sites])]
        sites = sites[np.unique(np.linspace(0, len(sites) - 1, _SITES_PRICED).round().astype(int))]
        unrepeated = outcomes.depths == 0
        contrast = [outcomes.parities([site])[unrepeated, 1:].mean() for site in sites]
        # Half of all Paulis anticommute with an error, and it takes twice its rate from those.
        rate = rates.site_totals[sites] / (1 - 0.25 ** analysis.layer.sizes[sites])
        return cls(rate, np.clip(contrast, 0.05, 1), len(analysis.layer) > 1)

    def variances(self, depths: Array, shares: Array) -> Floats:
        """[..., site]: that of a decay rate after one shot, for designs [..., depth]."""
        depths, shares = depths[..., None, :], shares[..., None, :]
        exponents = np.minimum(2 * self.rate[:, None] * depths, 60)
        each = np.exp(exponents) / self.contrast[:, None] ** 2 - 1 + _LEAST_VARIANCE

        def of_slope(weights: Floats) -> Floats:
            mean = (weights * depths).sum(axis=-1, keepdims=True) / weights.sum(-1, keepdims=True)
            return np.asarray(1 / ((weights * (depths - mean) ** 2).sum(axis=-1) + 1e-300))

        return of_slope(shares / each) + self.has_pairs * _PAIR_WEIGHT * of_slope(shares / each**2)

    def phase_variances(self, depths: Ints, shares: Floats) -> Floats:
        """[site]: that of an angle, after one shot of its experiment."""
        signals = (self.contrast[:, None] * np.exp(-self.rate[:, None] * depths) * depths) ** 2
        return np.asarray(2 / (signals @ shares + 1e-300))


def decay_depths(
    fading: Fading, period: int, deepest: int, cost: Callable[[Array], Array], for_worst: bool
) -> tuple[Ints, Floats]:
    """Depth 0 and two more, with their shares. `cost` is that of one shot at a depth."""
    periods = max(deepest // period, 1)
    grid = period * np.unique(np.geomspace(1, periods, 2 + 3 * periods.bit_length()).round())
    pairs = [(0, low, high) for low in grid for high in grid if 2 * low <= high <= 6 * low]
    splits = [(a, b, 1 - a - b) for a, b in itertools.product(_ZERO_SHARES, _MIDDLE_SHARES)]
    depths, shares = np.array(pairs or [(0, period, period)]), np.array(splits)
    errors = np.sqrt(fading.variances(depths[:, None], shares))
    losses = errors.max(axis=2) if for_worst else errors.mean(axis=2)
    row, split = np.unravel_index(np.argmin(losses**2 * (cost(depths) @ shares.T)), losses.shape)
    chosen, places = np.unique(depths[row].astype(np.int64), return_inverse=True)
    return chosen, np.asarray(np.bincount(places, shares[split]), np.float64)


def angle_depths(fading: Fading, period: int, deepest: int, for_worst: bool) -> Ints:
    """A ladder from one period up to where the signal has faded."""
    rate = fading.rate.max() if for_worst else np.quantile(fading.rate, 0.75)
    periods = int(np.clip(_ANGLE_FADING / max(rate, 1e-9), period, deepest)) // period
    steps = int(np.ceil(np.log(periods) / np.log(_ANGLE_RATIO) - 1e-9))
    return np.unique([0, *period * np.geomspace(1, periods, steps + 1).round().astype(np.int64)])
