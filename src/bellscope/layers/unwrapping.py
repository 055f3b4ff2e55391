"""Count the whole turns of a phase that grows with the depth."""

import numpy as np

from bellscope.arrays import Array, Complexes, Floats

_LEAST_SIGNAL = 4.0
"""In standard errors. A fainter phase could be unwrapped to the wrong turn."""
_TURNS = np.arange(-4, 5)
"""Depths grow up to fourfold, so these can undo a wrong turn at the depth before."""


def unwrapped(
    signals: Complexes, shots: Floats, circuits: Floats, times: Floats, contrast: Floats
) -> tuple[Floats, Floats, Array]:
    """Both rates of `contrast`·exp((i·rotation - decay)·time), and whether they are known.

    Arrays are [experiment, depth]. Each depth takes the turn that fits all shallower ones best.
    The last one alone would not do: it has few twirls, and rotations about other axes can move
    them all the same way.
    """
    rotation, decay = np.zeros((2, len(signals)))
    is_strong = np.abs(signals) * np.sqrt(2 * shots) >= _LEAST_SIGNAL
    is_reached = np.logical_and.accumulate(is_strong, axis=1)
    for level, time in enumerate(times):
        signal, earlier = signals[:, level], np.s_[: level + 1]
        nearest = rotation + np.angle(signal * np.exp(-1j * rotation * time)) / time
        candidates = nearest[:, None] + 2 * np.pi * _TURNS / time
        rate = np.maximum(np.log(contrast / (np.abs(signal) + 1e-9)), 0) / time
        kept = np.exp(-rate[:, None] * times[earlier])
        # At worst, all that is lost of the signal has become spread between the twirls.
        spread = (1 - kept**2) / np.maximum(2 * circuits[:, earlier], 1)
        weighted = signals[:, earlier] * kept / (spread + 1 / np.maximum(shots[:, earlier], 1))
        phases = np.exp(-1j * candidates[..., None] * times[earlier])
        scores = (weighted[:, None] * phases).real.sum(axis=2)
        # Faster rotations are aliases of these.
        scores[np.abs(candidates) * times[0] > np.pi] = -np.inf
        best = candidates[np.arange(len(signals)), scores.argmax(axis=1)]
        rotation = np.where(is_reached[:, level], best, rotation)
        decay = np.where(is_reached[:, level], rate, decay)
    return rotation, decay, np.asarray(is_reached.any(axis=1))
