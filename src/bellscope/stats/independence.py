"""Whether the qubits' settings look as if each had been drawn at random, on its own."""

import numpy as np

from bellscope.arrays import Floats
from bellscope.stats.binomial import sigmas_for

LEAST_DRAWS = 50
"""With fewer settings, neither their randomness nor their spread can be judged. By hand."""
_FALSE_ALARM = 1e-6
"""The chance that random settings fail a test. By hand: a larger one catches weaker patterns."""


def look_independent(vectors: Floats) -> bool:
    """Whether quadratic functions of `vectors[setting, qubit]` are uncorrelated between qubits.

    That rules out equal, alternating or grouped bases, but is no proof of independence.
    """
    draws, qubits, size = vectors.shape
    if draws < LEAST_DRAWS:
        return False
    first, second = np.triu_indices(size)
    features = (vectors[:, :, first] * vectors[:, :, second]).reshape(draws, -1)
    features -= features.mean(axis=0)
    features /= np.maximum(np.linalg.norm(features, axis=0), 1e-6)
    owners = np.repeat(np.arange(qubits), len(first))
    correlations = np.abs(features.T @ features) * (owners[:, None] != owners)
    # Fisher's transform keeps a full correlation visible among few settings.
    score = np.arctanh(min(correlations.max(initial=0), 1 - 1e-12)) * np.sqrt(draws - 3)
    return bool(score < _sigmas(correlations.size) * (1 + LEAST_DRAWS / 2 / draws))


def look_isotropic(axes: Floats) -> bool:
    """Whether each qubit's `axes[setting, qubit]` favour no direction."""
    moments = np.einsum("jka,jkb->kab", axes, axes) / len(axes) - np.eye(3) / 3
    # A product of two components of a unit vector spans at most 1, so it varies by at most 1/4.
    return bool(np.abs(moments).max() < _sigmas(moments.size) / 2 / np.sqrt(len(axes)))


def _sigmas(tests: int) -> float:
    return float(sigmas_for(_FALSE_ALARM / max(tests, 1)))
