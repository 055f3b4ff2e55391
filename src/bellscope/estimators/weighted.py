"""Paulis and their sums as weighted means of settings. `estimators.tomography` has the settings.

Least squares needs no assumption, and its error is that of the shots. Where the settings are too
few for it but look random, shadow weights are used, and each setting counts as one sample.
"""

import math

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.caveats import FALSE_ALARM, SETTINGS_DISAGREE, Caveat, Contradiction
from bellscope.estimators.duals import LeastSquaresDual, ProductDual
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.tomography import Group, Tomography, traceless
from bellscope.paulis.lists import PauliList, PauliSum, PauliSums
from bellscope.runs.record import Record
from bellscope.stats.binomial import count_radius, sigmas_for
from bellscope.stats.bounded import Bounded, common_part
from bellscope.stats.homogeneity import is_misfit
from bellscope.stats.independence import look_independent

RANDOM_SETTINGS = "each qubit's setting was drawn at random, independently of the others'"
_WEIGHTS_AT_ONCE = 1 << 22
"""Chosen by hand, to keep working arrays at 32 MB."""
_SHADOWS_MUST_SAVE = 2
"""The gain in variance that justifies assuming random settings. Chosen by hand."""


class WeightedRows:
    """Estimates of some Paulis, whose intervals hold together with probability 1 - delta."""

    def __init__(self, record: Record, paulis: PauliList, delta: float) -> None:
        self._record, self._paulis, self._data = record, paulis, Tomography(record)
        self._value, self._variance, self._reach = np.full((3, len(paulis)), np.nan)
        self._most_variance = np.full(len(paulis), np.inf)
        self._random, self._misfit = np.zeros(len(paulis), np.bool_), np.zeros(len(paulis))
        zero = traceless(paulis, record.setup.choi)
        self._value[zero] = self._variance[zero] = self._reach[zero] = 0
        # A setting that is wrong shows it in single qubits, which other settings measure too.
        self._errors = np.zeros(len(self._data.histograms))
        singles = PauliList.one_qubit(paulis.qubits)[-3 * record.setup.qubits :]
        self._alpha = FALSE_ALARM / (len(paulis) + len(singles))
        for group in self._data.groups(singles):
            if (exact := self._data.least_squares(group)) is not None:
                errors = _setting_errors(group, exact, self._alpha)
                np.maximum.at(self._errors, group.settings, errors)
        self._worst = float(self._errors.max()), int(self._errors.argmax())
        for group in self._data.groups(paulis):
            self._by_least_squares(group)
            self._by_shadows(group)
        alpha = delta / max(int(np.count_nonzero(self._reach > 0)), 1)
        self._factor, self.causes = Factor.exact(len(paulis)), set[str]()
        if len(paulis) and (calibration := Calibration(record, 0)).covers(1):
            self._factor = calibration.local(paulis).at(alpha * TERMS_SHARE)
            self.causes, alpha = self._factor.attenuation.causes, alpha * (1 - TERMS_SHARE)
            self._value[self._factor.low == 0] = np.nan
        self._scale = np.where(self._factor.low > 0, self._factor.value, 1)
        self.unclipped, self.values = self._intervals(alpha)

    @property
    def assumed(self) -> str | None:
        return RANDOM_SETTINGS if self._random.any() else None

    def caveats(self) -> list[Caveat]:
        if self._data.has_axes_or_inputs:
            return []
        message = "The bases were not recorded, so these shots give no Pauli."
        return [Caveat("bases-unrecorded", f"{message} Use `bellscope properties`.")]

    def disagreement(self) -> Contradiction:
        size, setting = self._worst
        if not size:
            return Contradiction.none(len(self._paulis))
        caveat = Caveat(
            SETTINGS_DISAGREE,
            f"Settings disagree: no one {self._record.setup.kind} gives all these counts. The "
            f"furthest from the others is {self._data.name(setting)}, by about {size:.2f}. "
            "Intervals are widened for the settings that they rest on. The device drifted, its "
            "readout is biased, or labels are wrong: position k of one must be qubit k.",
        )
        return Contradiction.both_ways(self._misfit, caveat)

    def sums(self, operators: PauliSums, delta: float, planned: bool) -> list[Bounded]:
        return [self._sum(operator, delta) for operator in operators]

    def _sum(self, operator: PauliSum, delta: float) -> Bounded:
        """A sum of these Paulis. Terms that share shots vary together, and that is counted."""
        histograms, sizes = self._data.histograms, np.abs(operator.coefficients)
        by_shot, by_setting = np.zeros(len(histograms.counts)), np.zeros(len(histograms))
        value, reaches, terms = 0.0, np.zeros(len(histograms)), np.flatnonzero(sizes)
        scaled, unknown = operator.coefficients / self._scale, np.isnan(self._value)
        for group in self._data.groups(self._paulis[terms]):
            rows, exact = terms[group.rows], self._data.least_squares(group)
            random, coefficients = self._random[rows], scaled[rows]
            if exact is not None:
                # Entries that are unknown one by one may be known together, as for one input.
                asked, coordinates = coefficients * ~random, exact.coordinates(group.components)
                together = exact.determines(asked @ coordinates, float(asked @ asked))
                if together and self._factor.low[rows].all():
                    unknown[rows] = False
                weights = exact.of((asked * ~unknown[rows]) @ coordinates)
                value += float(weights @ group.cell_means)
                each = (weights / group.cell_shots)[group.cells]
                by_shot[group.entries] += each[group.places] * group.signs
                reaches[group.settings] += 2 * np.abs(each)
            shadows = ProductDual(group.vectors)
            for part in _parts(np.flatnonzero(random), len(group.settings)):
                samples = coefficients[part] @ shadows.of(group.components[part]) * group.means
                value += samples.sum()
                by_setting[group.settings] += samples - samples.mean()
        variances = np.array([self._shot_variance(by_shot), by_setting @ by_setting])
        steps = np.array([reaches.max(), np.abs(scaled[self._random]) @ self._reach[self._random]])
        most = np.array([histograms.shots @ (reaches / 2) ** 2, np.inf])
        radius = _radius(variances, most, steps, delta / max(int(np.count_nonzero(steps)), 1)).sum()
        parts = np.nan_to_num(operator.coefficients * self.values.value)
        uncertainty = self._factor.uncertainty_of_sum(parts)
        radius += sizes @ unknown + uncertainty.whole + np.abs(scaled) @ self._factor.offset
        error = math.sqrt(max(variances.sum(), steps[0] ** 2 / 2) + uncertainty.deviation**2)
        found = Bounded(float(value), float(value - radius), float(value + radius), error)
        if sizes @ unknown:
            found = found._replace(value=math.nan, standard_error=math.nan)
        found = found.widened(*self._factor.attenuation.shifts_of_sums(parts)[:, 0].tolist())
        return common_part([found], -float(sizes.sum()), float(sizes.sum()))

    def _intervals(self, alpha: float) -> tuple[Expectations, Expectations]:
        """The rows corrected for the readout: as they are, and brought into their range."""
        factor, value = self._factor, self._value / self._scale
        radius = _radius(self._variance, self._most_variance, self._reach, alpha)
        radius = (radius + factor.offset) / self._scale
        radius += (np.abs(value) + radius) * factor.relative_error
        # The floor keeps the error positive where all shots agree.
        error = np.sqrt(np.maximum(self._variance, self._reach**2 / 2)) / self._scale
        error = np.hypot(error, value * factor.deviation)
        ends = np.nan_to_num(value - radius, nan=-1), np.nan_to_num(value + radius, nan=1)
        unclipped = Expectations.signed(value, *ends, error)
        # An interval that crosses the edge of the range keeps its half-width.
        value, (least, most) = np.clip(value, -1, 1), factor.stretch
        ends = np.fmax(value - radius, -1), np.fmin(value + radius, 1)
        shift = np.nan_to_num(np.maximum(most - 1, 1 - least) * np.abs(value))
        clipped = Expectations.signed(value, *ends, error)
        return unclipped.widened(shift, shift), clipped.widened(shift, shift)

    def _shot_variance(self, by_shot: Floats) -> float:
        """The variance of the sum of all shots' values. A lone shot counts its whole square."""
        data = self._data.histograms
        sums = np.bincount(data.settings, data.counts * by_shot)
        squares = np.bincount(data.settings, data.counts * by_shot**2)
        spread = (data.shots * squares - sums**2) / np.maximum(data.shots - 1, 1)
        return max(float(np.where(data.shots > 1, spread, squares).sum()), 0)

    def _by_least_squares(self, group: Group) -> None:
        if (exact := self._data.least_squares(group)) is None:
            return
        shots = group.cell_shots
        noise = np.where(shots > 1, (1 - group.cell_means**2) / np.maximum(shots - 1, 1), 1)
        coordinates = exact.coordinates(group.components)
        solved = exact.determines(coordinates)
        weights, rows = exact.of(coordinates[solved]), group.rows[solved]
        self._value[rows] = weights @ group.cell_means
        self._variance[rows], self._most_variance[rows] = [noise, 1 / shots] @ weights.T**2
        self._reach[rows] = 2 * (np.abs(weights) / shots).max(axis=1)
        errors = _setting_errors(group, exact, self._alpha)
        errors = np.maximum(errors, self._errors[group.settings])
        self._worst = max(self._worst, (errors.max(), group.settings[errors.argmax()]))
        cell_errors = np.bincount(group.cells, group.shots * errors) / shots
        self._misfit[rows] = np.abs(weights) @ cell_errors

    def _by_shadows(self, group: Group) -> None:
        """Take shadow weights where least squares gave nothing, or something much noisier."""
        to_beat = self._most_variance[group.rows] / _SHADOWS_MUST_SAVE
        # No shadow weights do better than a plain mean of the settings.
        wanting = to_beat > 1 / len(group.settings)
        if not wanting.any() or not look_independent(group.vectors):
            return
        shadows = ProductDual(group.vectors)
        wanting &= shadows.determines(group.components)
        for part in _parts(np.flatnonzero(wanting), len(group.settings)):
            weights = shadows.of(group.components[part])
            better = (weights**2).sum(axis=1) < to_beat[part]
            samples, rows = weights[better] * group.means, group.rows[part][better]
            self._value[rows], self._random[rows] = samples.sum(axis=1), True
            self._variance[rows] = samples.var(axis=1, ddof=1) * len(group.settings)
            self._reach[rows] = shadows.largest(group.components[part][better])
            self._most_variance[rows] = np.inf


def _radius(variance: Floats, most_variance: Floats, reach: Floats, alpha: float) -> Floats:
    """From the measured variance; or Hoeffding's, which is narrower where the shots are few."""
    hoeffding = np.sqrt(2 * math.log(2 / alpha) * most_variance)
    return np.minimum(count_radius(variance, reach, alpha), hoeffding)


def _setting_errors(group: Group, exact: LeastSquaresDual, alpha: float) -> Floats:
    """How far each setting may be off, if chance cannot explain the fit's residuals; else zeros."""
    cells, fitted = group.cell_shots, exact.fitted(group.cell_means)
    # Each mean varies by at most 1/shots, and the fit's weights are scaled to stay below that.
    between = exact.weights * (cells / exact.weights).min() * (group.cell_means - fitted) ** 2
    within = group.shots * (group.means - group.cell_means[group.cells]) ** 2
    squares, freedom = np.r_[between, within], np.array(len(within) - exact.rank)
    if not is_misfit(squares.sum(), squares.max(), freedom, np.array(len(squares)), alpha):
        return np.zeros(len(within))
    residuals, noise = np.abs(group.means - fitted[group.cells]), group.shots**-0.5
    outliers = residuals > sigmas_for(alpha / len(residuals)) * noise
    typical = math.sqrt(max(group.shots @ residuals**2 - freedom, 0) / group.shots.sum())
    # The fit leans towards an outlier, which is further from what the others alone would give.
    leverages = exact.leverages[group.cells] * group.shots / cells[group.cells]
    left_out = (residuals + 2 * noise) / np.maximum(1 - leverages, 1e-9)
    return np.asarray(np.clip(outliers * left_out, typical, 2))


def _parts(rows: Ints, settings: int) -> list[Ints]:
    step = max(_WEIGHTS_AT_ONCE // settings, 1)
    return [rows[first : first + step] for first in range(0, len(rows), step)]
