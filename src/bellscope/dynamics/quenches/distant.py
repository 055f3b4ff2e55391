"""Try all terms P⊗Q on two qubits that the model leaves uncorrelated, at once.

Such a term acts on P's surroundings as a field of the size of ⟨Q⟩. So its derivatives are products
of what the one-qubit means already have, and the scores of all pairs are products of matrices.
"""

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.dynamics.quenches.means import Means
from bellscope.kernels.workers import on_threads
from bellscope.paulis.lists import PauliList
from bellscope.stats.sandwich import Variances

_ALLOWANCE = 1.05
"""Chosen by hand, on standard errors: averages over time of products are taken as products."""


def distant_terms(
    means: Means, moments: Array | None, fields: Ints, terms: PauliList, with_pairs: bool
) -> tuple[Floats, Variances]:
    """Each term's coefficient as if it alone were added, and its variances.

    `fields` has the column of X, Y and Z on each qubit. Correlations are used only `with_pairs`.
    Without `moments` the shots are only planned.
    """
    circuits, qubits = means.circuits, means.circuits.qubits
    site = np.repeat(np.arange(qubits), 3)
    averages = np.concatenate(on_threads(means.series.time_averages, range(qubits))).T
    scales = (means.scale / means.deviations).astype(np.float32)
    symmetric = np.concatenate([single.symmetric for single in means.singles]).T
    symmetric = (symmetric - means.ideal[:, site] * averages) * scales[:, site] * with_pairs
    responses = np.zeros((len(circuits), qubits, 3 * qubits), np.float32)
    place = np.full(means.numbers.max() + 1, -1)
    place[fields] = np.arange(len(fields))
    for qubit, single in enumerate(means.singles):
        field = place[means.numbers[single.columns]]
        responses[:, qubit, field[field >= 0]] = single.derivatives[field >= 0].T
    responses *= scales[..., None]
    shots, power = circuits.shots[:, None], np.einsum("cap,cap->cp", responses, responses)
    mixed = responses[:, site, np.arange(3 * qubits)] * symmetric
    information = (shots * power).T @ (averages**2 + symmetric**2) + (shots * mixed).T @ mixed
    rows, columns = np.nonzero(terms.codes)
    first, second = (3 * columns + terms.codes[rows, columns] - 1).reshape(-1, 2).T
    information = information[first, second] + information[second, first] + 1e-300
    if moments is None:
        return np.zeros(len(terms)), Variances.expected(_ALLOWANCE**2 / information)
    forth, back = first * 3 * qubits + second, second * 3 * qubits + first

    def sums_of(group: Ints) -> Floats:
        sums = np.zeros((4, len(terms)))
        for c in group:
            singles, pairs = _whitened(means, moments[c], c)
            sides = (pairs @ responses[c])[:, site] * symmetric[c, :, None].astype(np.float32)
            sides += averages[c, :, None] * (singles @ responses[c])[:, None]
            flat = sides.reshape(len(sides), -1)
            scores = (flat[:, forth] + flat[:, back]) * (circuits.shots[c] / information)
            own = scores[0] ** 2
            sums += [scores[0], np.mean(scores[1:] ** 2, axis=0), own, own**2]
        return sums

    groups = np.array_split(np.flatnonzero(circuits.times), 8)
    value, shot, own, fourth = np.sum(on_threads(sums_of, groups), axis=0)
    found = Variances(1 / information, shot, own, fourth, np.zeros(len(terms)))
    return value, found.scaled(_ALLOWANCE**2)


def _whitened(means: Means, moments: Array, circuit: int) -> tuple[Array, Array]:
    """One circuit's residuals and draws of noise, for each qubit and for each pair."""
    mean, deviation = (part[circuit].astype(np.float32) for part in (means.means, means.deviations))
    diagonal = np.arange(len(mean))
    singles = moments[:, diagonal, diagonal]
    pairs = moments - singles[:, None] * mean[:, None] - singles[:, :, None] * mean
    pairs[0] += np.outer(mean, mean) - means.correlations[circuit]
    pairs[:, diagonal, diagonal] = 0
    singles[0] -= mean
    return singles / deviation, pairs / np.outer(deviation, deviation)
