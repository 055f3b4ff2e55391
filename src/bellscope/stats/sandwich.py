"""Standard errors of many estimates whose circuits may differ by more than their shot noise.

Each estimate's own sandwich variance is too noisy to take the worst of thousands. So the excess
over shot noise is pooled, and an estimate's own counts only as far as it is significant.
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

    def pooled_ratio(self) -> float:
        """Of the circuits' scatter to the shot noise, without the few estimates that stand out."""
        ratios = (self.own / self.noise)[self.prior < self.model / 2]
        return float(np.minimum(ratios, 4 * np.median(ratios)).mean()) if len(ratios) else 1.0

    def errors(self, pooled_ratio: float) -> Floats:
        """Standard errors that a normal interval may use: they include Student's factor."""
        excess = self.own / self.noise - 1
        freedom = np.maximum(3 * (self.own / np.sqrt(self.fourth + 1e-300)) ** 2, _LEAST_FREEDOM)
        critical = chdtri(freedom, _SIGNIFICANT) / freedom * max(pooled_ratio, 1) - 1
        belief = np.clip(excess / critical - 0.7, 0, 1)
        student = (stdtrit(freedom, _TAIL / 2) / sigmas_for(_TAIL)) ** 2
        spread = np.maximum(belief * excess * student, max(pooled_ratio - 1, 0))
        return np.asarray(np.sqrt(self.noise * (1 + spread) + self.prior))
