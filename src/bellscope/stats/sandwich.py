"""Standard errors of many estimates whose circuits may differ by more than their shot noise.

Each estimate's own sandwich variance is too noisy to take the worst of thousands. So the excess
over shot noise is pooled, and an estimate's own counts as far as it is significant,
or as the estimates are seen to differ.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit

from bellscope.arrays import Array, Floats
from bellscope.stats.binomial import sigmas_for

# Chosen by hand, and checked by the audit.
_LEAST_SHARE = 0.7
"""Of the variance that the model expects. Where all shots agree, draws from them show no noise."""
_SIGNIFICANT, _LEAST_FREEDOM = 2e-3, 8
_TAIL = 1e-3
"""The tail at which Student's distribution is matched."""


class Pool(NamedTuple):
    """The ratio of the circuits' scatter to the shot noise, over many estimates."""

    mean: float
    variance: float
    """By how much they really differ in it."""


class Variances(NamedTuple):
    model: Floats
    """What the fit's weights expect."""
    shot: Floats
    """From draws of the shot noise."""
    own: Floats
    """The sum of the squares of each circuit's influence."""
    fourth: Floats
    prior: Floats
    """What comes from the priors, and not from the data."""

    @classmethod
    def of(cls, model: Floats, influence: Array, prior: Floats) -> Variances:
        """`influence` is [estimate, circuit, 1 + draw]: that of the residuals, then of noise."""
        own = influence[..., 0].astype(np.float64) ** 2
        draws = influence[..., 1:]
        shot = np.einsum("ijk,ijk->i", draws, draws, dtype=np.float64) / draws.shape[2]
        return cls(model, shot, own.sum(axis=1), (own**2).sum(axis=1), prior)

    @classmethod
    def expected(cls, model: Floats) -> Variances:
        return cls(model, model, *np.zeros((3, len(model))))

    @classmethod
    def joined(cls, *parts: Variances) -> Variances:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def scaled(self, factor: float) -> Variances:
        return Variances(*(c * factor**p for c, p in zip(self, (1, 1, 1, 2, 1), strict=True)))

    @property
    def noise(self) -> Floats:
        return np.maximum(np.maximum(self.shot, _LEAST_SHARE * (self.model - self.prior)), 1e-300)

    @property
    def freedom(self) -> Floats:
        """Of the sandwich variance, by Satterthwaite's rule."""
        return np.maximum(3 * (self.own / np.sqrt(self.fourth + 1e-300)) ** 2, _LEAST_FREEDOM)

    def pool(self) -> Pool:
        """Without the few estimates that stand out, and those that the priors settle."""
        used = self.prior < self.model / 2
        if not used.any():
            return Pool(1.0, 0.0)
        ratios = (self.own / self.noise)[used]
        ratios = np.minimum(ratios, 4 * np.median(ratios))
        by_chance = np.mean(2 * ratios**2 / (self.freedom[used] + 2))
        return Pool(float(ratios.mean()), max(float(ratios.var() - by_chance), 0))

    def errors(self, pool: Pool) -> Floats:
        """Standard errors that a normal interval may use: they include Student's factor."""
        ratios, freedom, usual = self.own / self.noise, self.freedom, max(pool.mean, 1)
        critical = chdtri(freedom, _SIGNIFICANT) / freedom * usual - 1
        significance = np.clip((ratios - 1) / critical - 0.7, 0, 1)
        trust = np.maximum(significance, pool.variance / (pool.variance + 2 * usual**2 / freedom))
        student = (stdtrit(freedom, _TAIL / 2) / sigmas_for(_TAIL)) ** 2
        excess = np.maximum(pool.mean + trust * np.maximum(ratios - pool.mean, 0) - 1, 0)
        return np.asarray(np.sqrt(self.noise * (1 + excess * student**trust) + self.prior))
