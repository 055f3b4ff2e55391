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
"""The shots of the readout's calibration, for each shot of another setting. It is used twice."""
WAIT_WEIGHT = 0.5
"""The same for a wait, whose shots cost queries."""

_NO_SIGNAL = 1e-12
_THREE_SIGMA = 0.003


class Logs(NamedTuple):
    """The logarithms of some factors, with what their errors need."""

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
        """From means of ±1, each with `weight` times a setting's usual shots."""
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
        """Each site's own factor. Sites that err together make a sum over them vary more."""
        logs, deviations = self._plain, np.sqrt(self.counts + 1.0) / max(self.shots, 1)
        shares = significant(*self.correlations) / np.outer(deviations, deviations)
        inflation = 1 + np.minimum(shares / max(self.shots, 1), 1).sum(axis=1)
        return logs._replace(
            variance=logs.variance * inflation, unit_variance=logs.unit_variance * inflation
        )

    @cached_property
    def correlations(self) -> tuple[Floats, Floats]:
        """For any two sites, the rate of errors that flip both, and that rate's variance."""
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
        value, variance, unit = (
            own - summed(bits, each)
            for own, each in (
                (whole.value, sites.value),
                (whole.variance, sites.variance),
                (whole.unit_variance, sites.unit_variance),
            )
        )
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
