"""The purity (1 + Σ <P>²) / 2^k of k qubits, from one copy measured in local bases.

Where random bases miss some Paulis, those that were seen stand for all on the same qubits. The
error then has two parts, as in any two-stage sample: which bases were drawn, and their shots.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.estimators.histograms import Histograms
from bellscope.kernels.sampling import transform_rows
from bellscope.paulis.lists import PauliList, Z
from bellscope.stats.binomial import count_radius, sigmas_for
from bellscope.stats.bounded import Bounded

_ENTRIES_AT_ONCE = 1 << 21
"""Chosen by hand, to keep working arrays at 16 MB."""


@dataclass(frozen=True)
class Squares:
    """An estimate of Σ <P>², and what its interval is made of."""

    value: float
    shot_variance: float = 0.0
    shot_reach: float = 0.0
    """The most that one shot changes the value, to first order."""
    curvature: float = 0.0
    """The same to second order, per unit of variance. It dominates where the Paulis are near 0."""
    basis_variance: float = 0.0
    noise_variance: float = 0.0
    """The part of `shot_variance` that is second order: the spread of the squared shot noise."""
    basis_reach: float = 0.0
    """What one more basis would add, if it measured a Pauli of 1 that no other has."""
    largest_square: float = 1.0
    """Among the measured Paulis on at least half the qubits, less its shot noise."""
    miss_chance: float = 0.0
    """The chance that random bases miss a given heavy Pauli altogether."""
    missed: float = 0.0
    """The number of unmeasured Paulis that no sample represents. Each may add up to 1."""

    def purity(self, size: int, alpha: float) -> Bounded:
        """The purity of `size` qubits. Its upper end also allows for bases that were not drawn."""
        sigmas, total = float(sigmas_for(alpha)), 1 + self.value
        by_shots = float(count_radius(self.shot_variance, self.shot_reach, alpha))
        radius = math.hypot(by_shots, sigmas * math.sqrt(self.basis_variance))
        above = radius + (sigmas**2 + 1) * self.curvature + self.missed
        above += self._undrawn(size, sigmas) + (self.miss_chance > alpha / 2)
        # What reaches past a purity of 1 would only count against the lower end.
        above = min(above, max(2**size - total, radius))
        error = math.sqrt(self.shot_variance + self.basis_variance)
        found = Bounded(total, total - radius, total + above, error)
        if self.missed:
            found = found._replace(value=math.nan, standard_error=math.nan)
        return found.mapped(lambda end: end / 2**size)

    def _undrawn(self, size: int, sigmas: float) -> float:
        """What rare bases may hold: a sample that lacks them is low, and so is its variance.

        Large Paulis have large products, some of them lighter. So what hides is in proportion to
        the purity, and to the largest square seen. This is a model, which `benchmarks/imports.py`
        audits on the worst states.
        """
        total, deviation = max(1 + self.value, 1), math.sqrt(self.basis_variance)
        relative = self.basis_variance / (total + sigmas * deviation)
        return sigmas**2 * (relative + self.basis_reach * min(total / 2**size, self.largest_square))


class _Parities:
    """For each setting and each set of the subsystem's qubits, the sum of its shots' parities.

    Qubit j of the subsystem is bit j of a set's number.
    """

    def __init__(self, data: Histograms, subsystem: Sequence[int], merged: Ints) -> None:
        self.size = len(subsystem)
        self.members = np.arange(1 << self.size)[:, None] >> np.arange(self.size) & 1
        self.weights = self.members.sum(axis=1)
        self.shots = np.bincount(merged, data.shots)
        outcomes = data.bits[:, subsystem] @ (1 << np.arange(self.size))
        self._keys, self._counts = (merged[data.settings] << self.size) + outcomes, data.counts
        if self.shots.size << self.size > _ENTRIES_AT_ONCE:
            order = np.argsort(self._keys)
            self._keys, self._counts = self._keys[order], self._counts[order]

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        """Some of the settings at a time, with the histograms that transform into sums."""
        step, total = _ENTRIES_AT_ONCE >> self.size, len(self.shots)
        for first in range(0, total, step):
            rows = slice(first, min(first + step, total))
            start, stop = rows.start << self.size, rows.stop << self.size
            span = slice(*np.searchsorted(self._keys, [start, stop])) if total > step else ...
            flat = np.bincount(self._keys[span] - start, self._counts[span], stop - start)
            yield rows, flat.reshape(-1, 1 << self.size).astype(np.float64)


class PauliSample:
    """The Paulis with n ≥ 2 shots. From a mean m, (n·m² - 1)/(n - 1) is an unbiased square."""

    def __init__(
        self, data: Histograms, settings: Bytes, subsystem: Sequence[int], random: bool
    ) -> None:
        self._powers = 4 ** np.arange(len(subsystem))
        bases, merged = np.unique(settings[:, subsystem] @ self._powers, return_inverse=True)
        self._digits = (bases[:, None] // self._powers % 4 * self._powers).astype(np.float64)
        self._parities, self._random = _Parities(data, subsystem, merged), random
        counts, sums = np.zeros((2, 4 ** len(subsystem)))
        supports = np.zeros(len(counts), np.int32)
        for rows, parities in self._parities:
            transform_rows(parities)
            paulis = self._paulis(rows)
            shots = np.repeat(self._parities.shots[rows], parities.shape[1])
            np.add.at(counts, paulis.ravel(), shots)
            np.add.at(sums, paulis.ravel(), parities.ravel())
            supports[paulis] = np.arange(parities.shape[1])
        self._seen = np.flatnonzero(counts > 1)[1:]
        self._supports, self._shots = supports[self._seen], counts[self._seen]
        self._means = sums[self._seen] / self._shots

    def strings(self, by_letter: bool) -> tuple[PauliList, Ints]:
        """The strings to calibrate, and the one that stands for each Pauli seen."""
        if by_letter:
            codes = self._seen[:, None] // self._powers % 4
            return PauliList(codes.astype(np.uint8)), np.arange(len(codes))
        return _z_strings(self._parities), self._supports.astype(np.int64) - 1

    def squares(self, scales: Floats) -> tuple[Squares, Floats]:
        """The sum of the squares, each times its scale, and each one's part in it.

        Where random bases saw only some of the 3^w Paulis on a set of qubits, their weighted mean
        stands for all, and the bases' variance has a finite-population correction.
        """
        shots, supports, kinds = self._shots, self._supports, 3.0**self._parities.weights
        squares = scales * (shots * self._means**2 - 1) / (shots - 1)
        seen = np.bincount(supports, minlength=len(kinds))
        sampled = self._random & (seen > 1) & (seen < kinds)
        # Among few shots a square is mostly noise, so it counts for less.
        precision = 1 / (2 / (shots * (shots - 1)) + 1 / kinds[supports])
        shares = precision / np.bincount(supports, precision, len(kinds))[supports]
        weights = np.where(sampled[supports], kinds[supports] * shares, 1)
        covered = np.where(sampled, seen / kinds, 1)
        typical = np.bincount(supports, shares * squares, len(kinds))
        residuals = weights * np.sqrt(1 - covered[supports]) * (squares - typical[supports])
        per_shot = weights * np.sqrt(covered[supports]) * scales / shots
        shot_variance, reach, curvature, basis_variance = self._errors(per_shot, residuals)
        # A gradient at the noisy means counts the second-order variance twice.
        noise = 2 * float(np.sum((per_shot * (1 - self._means**2)) ** 2, where=~sampled[supports]))
        found = Squares(
            float(weights @ squares),
            max(shot_variance - noise, shot_variance / 2),
            reach,
            curvature,
            basis_variance,
            noise_variance=noise,
            basis_reach=float(((1 - covered) / covered).max()),
            largest_square=self._largest_square(scales),
            miss_chance=float(1 - covered.min()),
            missed=float(((kinds - seen) * ~sampled)[1:].sum()),
        )
        return found, weights * squares

    def _largest_square(self, scales: Floats) -> float:
        heavy = 2 * self._parities.weights[self._supports] >= self._parities.size
        noise = np.sqrt(2 * np.log(len(heavy) + 1) * (1 - self._means**2) / self._shots)
        sure = scales * np.maximum(np.abs(self._means) - noise, 0) ** 2
        return min(float(sure[heavy].max()), 1) if heavy.any() else 1.0

    def _errors(self, per_shot: Floats, residuals: Floats) -> tuple[float, float, float, float]:
        """The shots' variance, reach and curvature, and the bases' variance.

        Paulis of one basis err together, so their errors are summed before they are squared.
        """
        places = np.zeros(4 ** len(self._powers), np.int32)
        places[self._seen] = np.arange(1, len(self._seen) + 1)
        gradient = 2 * per_shot * self._means
        columns = (gradient, gradient * self._means, per_shot, residuals / np.sqrt(self._shots))
        linear, expected, quadratic, residual = (np.r_[0, column] for column in columns)
        shot_variance = reach = curvature = basis_variance = 0.0
        for rows, histogram in self._parities:
            measured = places[self._paulis(rows)]
            effects = linear[measured]
            transform_rows(effects)
            effects -= expected[measured].sum(axis=1, keepdims=True)
            shot_variance += float((histogram * effects**2).sum())
            reach = max(reach, float(np.abs(effects).max()))
            curvature = max(curvature, float(quadratic[measured].sum(axis=1).max()))
            by_basis = residual[measured].sum(axis=1)
            basis_variance += float(self._parities.shots[rows] @ by_basis**2)
        return shot_variance, reach, curvature, basis_variance

    def _paulis(self, rows: slice) -> Ints:
        return np.asarray(self._digits[rows] @ self._parities.members.T, np.int64)


class RotatedSample:
    """Each random rotation gives an independent estimate (Brydges et al., 2019).

    That is the sum over sets of w qubits of 3^w times the unbiased square of their parity.
    """

    def __init__(self, data: Histograms, subsystem: Sequence[int]) -> None:
        self._parities = _Parities(data, subsystem, np.arange(len(data)))

    def strings(self, by_letter: bool) -> tuple[PauliList, Ints]:
        strings = _z_strings(self._parities)
        return strings, np.arange(len(strings))

    def squares(self, scales: Floats) -> tuple[Squares, Floats]:
        parities = self._parities
        weights, samples = 3.0 ** parities.weights[1:] * scales, []
        parts = np.zeros(len(weights))
        for rows, sums in parities:
            transform_rows(sums)
            shots = parities.shots[rows, None]
            squares = (sums[:, 1:] ** 2 - shots) / np.maximum(shots * (shots - 1), 1)
            squares = squares[shots[:, 0] > 1]
            samples.append(squares @ weights)
            parts += squares.sum(axis=0) * weights
        each = np.concatenate(samples)
        # A rotation never lines up with a Pauli exactly, so half of the most is allowed for.
        variance, reach = float(each.var(ddof=1)) / len(each), float(weights.max()) / len(each) / 2
        found = Squares(float(each.mean()), basis_variance=variance, basis_reach=reach)
        return found, parts / len(each)


def _z_strings(parities: _Parities) -> PauliList:
    return PauliList((parities.members[1:] * Z).astype(np.uint8))
