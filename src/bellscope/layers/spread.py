"""Take out the spread between twirls that the measured angles explain.

Rotations make each twirl's circuit differ from the mean over all twirls. The twirl is known, so the
angles predict that difference. Its mean is zero whatever the angles are, which makes it a control
variate: subtracting it narrows the intervals and biases nothing.
"""

import math
from functools import reduce

import numpy as np
from scipy.linalg import expm

from bellscope.arrays import Array, Floats, Ints
from bellscope.layers.layer import ANTICOMMUTES, MASKS, CliffordLayer, Codes, Sites
from bellscope.layers.outcomes import Outcomes
from bellscope.paulis.dense import pauli_matrices, transfer_matrices

Thetas = dict[tuple[Sites, Codes], float]
_EIGENSTATES = (np.arange(16) == np.arange(16)[:, None, None] & MASKS[:, None]).any(axis=1)
"""[a site's basis, Pauli]: the expectations of its +1 eigenstate."""


class RotatedSites:
    """One or two sites with their rotations and no noise. Their Paulis have one joint code."""

    def __init__(self, layer: CliffordLayer, sites: Sites, thetas: Thetas) -> None:
        self._sites, self._codes = sites, np.arange(16 ** len(sites))
        self._signs = reduce(np.kron, [1 - 2 * ANTICOMMUTES.astype(np.float32)] * len(sites))
        each = np.ix_(*layer.images[list(sites)])
        self._images = np.ravel_multi_index(each, [16] * len(sites)).ravel()
        self._gate = np.zeros_like(self._signs)
        self._gate[self._images, self._codes] = reduce(np.kron, 1 - 2 * layer.negated[list(sites)])
        angles = np.zeros([16] * len(sites))
        for (place, codes), theta in thetas.items():
            if set(place) <= set(sites):
                by_site = dict(zip(place, codes, strict=True))
                angles[tuple(by_site.get(site, 0) for site in sites)] = theta
        self._rotation = rotations(angles.ravel()).astype(np.float32)

    def deviations(self, outcomes: Outcomes, circuits: Ints, targets: Ints) -> Floats:
        """[circuit, Pauli]: its expectation less that of the twirls with the same target."""
        found, step = np.zeros((len(circuits), len(self._codes))), (self._rotation @ self._gate).T
        for places, twirls in outcomes.twirls_of(circuits, self._sites):
            inputs = outcomes.prepared[circuits[places]][:, self._sites].T
            start = reduce(_joined, _EIGENSTATES[inputs]).astype(np.float32)
            states, frames = start * self._signs[twirls[0]], [twirls[0]]
            for twirl in twirls[1:]:
                states = states * self._signs[twirl] @ step
                frames.append(self._images[frames[-1] ^ twirl])
            alike = np.c_[outcomes.experiments[circuits[places]], inputs.T]
            _, firsts, kind = np.unique(alike, axis=0, return_index=True, return_inverse=True)
            means = self._means(
                start[firsts], targets[places][firsts], np.array(frames)[1:, firsts]
            )
            ideal = np.diag(np.linalg.matrix_power(self._gate, len(twirls) - 1))
            found[places] = ideal * (states * self._signs[frames[-1]] - means[kind.ravel()])
        return found

    def _means(self, states: Array, targets: Ints, frames: Ints) -> Array:
        """A twirl keeps the rotation's diagonal, and the entries whose sign the target fixes."""
        rotation, rows = self._rotation, np.arange(len(states))[:, None]
        for frame in frames:
            states, targets = states @ self._gate.T, self._images[targets]
            partners, kept = (
                self._codes ^ targets[:, None],
                self._signs[frame, targets] * (targets > 0),
            )
            turned = kept[:, None] * rotation[self._codes, partners] * states[rows, partners]
            states = np.diag(rotation) * states + turned
        return states


def explained(values: Floats, deviations: Floats, settings: Ints, depths: Ints) -> Floats:
    """[circuit, parity]: the part of `values` that follows the `deviations`.

    Noise damps it, by a factor that is fitted at each depth.
    """
    setting, level = (np.unique(keys, return_inverse=True)[1] for keys in (settings, depths))
    totals = np.zeros((setting.max(initial=0) + 1, values.shape[1]))
    np.add.at(totals, setting, deviations)
    centred = deviations - (totals / np.bincount(setting)[:, None])[setting]
    cross, own = (np.bincount(level, (centred * other).sum(axis=1)) for other in (values, centred))
    return np.asarray(np.clip(cross / (own + 1e-12), 0, 1)[level, None] * deviations)


def explained_in_decays(outcomes: Outcomes, site: int, thetas: Thetas) -> Floats:
    circuits, bases = np.arange(len(outcomes)), outcomes.bases[:, site]
    deviations = RotatedSites(outcomes.layer, (site,), thetas).deviations(
        outcomes, circuits, np.zeros_like(circuits)
    )
    parities = outcomes.parities([site])
    seen = np.take_along_axis(deviations, bases[:, None] & MASKS[: parities.shape[1]], axis=1)
    return explained(parities, seen, 16 * outcomes.depths + bases, outcomes.depths)


def rotations(angles: Floats) -> Floats:
    """The transfer matrix of exp(-iΣθP/2), for angles [..., code]."""
    paulis = pauli_matrices(math.isqrt(angles.shape[-1]))
    return transfer_matrices(expm(-0.5j * np.tensordot(angles, paulis, 1)))


def _joined(first: Array, second: Array) -> Array:
    return np.asarray(first[:, :, None] * second[:, None]).reshape(len(first), -1)
