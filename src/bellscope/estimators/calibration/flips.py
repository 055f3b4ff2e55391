"""The errors in the shots of one calibration circuit, site by site."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Array, Floats, Ints, Words
from bellscope.kernels.parity import Parities
from bellscope.stats.binomial import sigmas_for

READOUT_WEIGHT = 2
"""Shots of the readout's calibration, per shot of another setting. By hand: it is used twice."""
WAIT_WEIGHT = 0.5
"""The same for a wait. By hand: fewer, because its shots cost queries."""

_NO_SIGNAL = 1e-12
"""A floor that keeps logarithms finite."""
_THREE_SIGMA = 0.003
"""The chance that a normal variable is three standard deviations off."""


class Logs(NamedTuple):
    """The logarithms of some attenuation factors, with their statistical errors."""

    value: Floats
    variance: Floats
    reach: Floats
    """The most that one shot changes the value."""
    unit_variance: Floats
    """For planning: the variance if a round had one shot for each calibration setting."""

    @classmethod
    def exact(cls, value: Floats) -> Logs:
        return cls(value, *np.zeros((3, len(value))))

    @classmethod
    def of_counts(cls, odd: Array, shots: Array | int, weight: Array | float) -> Logs:
        """log(m) with the variance (1/m² - 1)/shots, for means m of outcomes ±1.

        Each was given `weight` times a calibration setting's usual shots.
        """
        taken = np.maximum(shots, 1)
        mean = np.maximum((shots - 2.0 * odd) / taken, _NO_SIGNAL)
        # A plan that has seen no error yet still expects some.
        cautious = np.maximum(mean - 1 / taken, _NO_SIGNAL)
        variance, unit = (mean**-2 - 1) / taken, (cautious**-2 - 1) / weight
        return cls(np.log(mean), variance, 2 / (taken * mean), unit)

    def take(self, places: Array) -> Logs:
        return Logs(*(column[places] for column in self))


@dataclass(frozen=True, eq=False)
class Flips:
    """A bit plane for each site, set in the shots in which it reads wrong."""

    planes: Words
    shots: int
    weight: float = 1.0

    @cached_property
    def counts(self) -> Ints:
        return _count(self.planes)

    @cached_property
    def logs(self) -> Logs:
        """Each site's factor. Correlations between sites inflate the variances, so they add."""
        logs, deviations = self._plain, np.sqrt(self.counts + 1.0) / max(self.shots, 1)
        shares = significant(*self.correlations) / np.outer(deviations, deviations)
        inflation = 1 + np.minimum(shares / max(self.shots, 1), 1).sum(axis=1)
        variance, unit = logs.variance * inflation, logs.unit_variance * inflation
        return logs._replace(variance=variance, unit_variance=unit)

    @cached_property
    def correlations(self) -> tuple[Floats, Floats]:
        """The rate log(f₁₂/(f₁·f₂))/4 of errors that flip any two sites, and its variance."""
        both = np.zeros((len(self.planes),) * 2)
        for site in np.flatnonzero(self.counts):
            both[site, :site] = _count(self.planes[:site] & self.planes[site])
        both += both.T
        odd = np.add.outer(self.counts, self.counts) - 2 * both
        joint, single = Logs.of_counts(odd, self.shots, 1).value, self._plain.value
        rates = (joint - np.add.outer(single, single)) / 4
        np.fill_diagonal(rates, 0)
        return rates, (both + 1) * (np.exp(-joint) / max(self.shots, 1)) ** 2

    def parities(self, bits: Array) -> Logs:
        """The factor on the parity of each row's sites."""
        planes = np.stack([self.planes] * 3, axis=1)
        odd = Parities(bits.astype(np.uint8)).count_odd(planes)
        return Logs.of_counts(odd, self.shots, self.weight)

    def beyond_sites(self, bits: Array) -> Logs:
        """What correlated errors add to the sum of the sites' own logarithms."""
        whole, sites, joint = self.parities(bits), self._plain, bits.sum(axis=1) > 1
        value = whole.value - summed(bits, sites.value)
        variance = whole.variance - summed(bits, sites.variance)
        unit = whole.unit_variance - summed(bits, sites.unit_variance)
        # Each correlated error moves the value by 4 / shots.
        gain = 4 * np.maximum(value, 0)
        variance = np.maximum(variance, 0) + gain / max(self.shots, 1)
        unit = np.maximum(unit, 0) + gain / self.weight
        return Logs(*(joint * column for column in (value, variance, whole.reach, unit)))

    def joined(self, sites: Ints) -> Flips:
        """New sites: each row of `sites` is read as one parity."""
        return Flips(np.bitwise_xor.reduce(self.planes[sites], axis=1), self.shots, self.weight)

    def among(self, chosen: Words) -> Logs:
        """Each site's factor in those of the shots that its plane of `chosen` marks."""
        return Logs.of_counts(_count(self.planes & chosen), _count(chosen), self.weight / 2)

    @cached_property
    def _plain(self) -> Logs:
        return Logs.of_counts(self.counts, self.shots, self.weight)


def significant(rates: Floats, variances: Floats) -> Floats:
    """The rates of pairs that are clearly positive; 0 for the others."""
    sigmas = sigmas_for(min(_THREE_SIGMA, 2 / max(rates.size, 1)))
    return np.where(rates > sigmas * np.sqrt(variances), rates, 0.0)


def summed(powers: Array, numbers: Floats) -> Floats:
    """`powers @ numbers`, without a copy of all the powers as floats."""
    return np.asarray(np.einsum("ij,j->i", powers, numbers))


def _count(planes: Words) -> Ints:
    return np.asarray(np.bitwise_count(planes).sum(axis=-1), np.int64)
