"""What a fitted Lindbladian does to other states and at other times, and its operators."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Bytes, Floats
from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.evidence import Evidence
from bellscope.dynamics.quenches.fit import QuenchFit, decay_rate
from bellscope.dynamics.quenches.histograms import Histograms
from bellscope.dynamics.quenches.inference import QuenchInference
from bellscope.dynamics.quenches.problem import SERIES_ANGLE
from bellscope.dynamics.quenches.series import Series
from bellscope.dynamics.quenches.spam import Spam
from bellscope.dynamics.quenches.unknowns import Point
from bellscope.errors import OutOfReachError
from bellscope.kernels.heisenberg import Pruning
from bellscope.paulis.lists import PauliSum, Z
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.bounded import Bounded

# All chosen by hand.
_MIXED_QUBITS = 4
_DRAWS = 12
"""Of the parameters, to see how far the prediction is from linear in them."""
_PRUNING = 1e-4


@dataclass(frozen=True, eq=False)
class Dynamics:
    inference: QuenchInference
    fit: QuenchFit

    def predict(self, observable: PauliSum, inputs: Bytes, negative: Bytes, time: float) -> Bounded:
        """The mean after a perfect preparation of these eigenstates, with a perfect readout."""
        constant, rest = observable.split()
        reach, count = float(np.abs(rest.coefficients).sum()), len(rest.paulis)
        if not count:
            return Bounded(constant, constant, constant, 0.0)
        bases = np.where(rest.paulis.codes, rest.paulis.codes, Z).astype(np.uint8)
        inputs, negative = (np.tile(part, (count, 1)) for part in (inputs, negative))
        circuits = Quenches(
            inputs, negative, bases, 0 * bases, np.full(count, time), np.ones(count)
        )
        with self.inference.threads():
            parts = [self._of_optimum(found, rest, circuits) for found in self.fit.optima]
        (value, radius, error), *_ = parts
        low = max(min(own - width for own, width, _ in parts), -reach)
        high = min(max(own + width for own, width, _ in parts), reach)
        if radius > 2 * reach or any(abs(own - value) > width + radius for own, width, _ in parts):
            value = error = np.nan
        return Bounded(
            constant + float(np.clip(value, low, high)), constant + low, constant + high, error
        )

    def _of_optimum(
        self, found: Evidence, observable: PauliSum, circuits: Quenches
    ) -> tuple[float, float, float]:
        """The value, the half-width of its interval, and its standard error."""
        inference, linear = self.inference, found.linear
        value, by_column, roughness = self._mean(found, found.point, observable, circuits)
        gradient = (by_column @ linear.derivatives)[None]
        error, rng = float(found.errors_of(gradient)[0]), np.random.default_rng(0)
        roots = np.sqrt(np.diag(linear.covariance))
        root = np.linalg.cholesky(
            linear.covariance / np.outer(roots, roots) + 1e-9 * np.eye(len(roots))
        )
        scales = np.minimum(found.errors_of(np.eye(len(roots))), linear.widths)
        steps = rng.standard_normal((_DRAWS, len(roots))) @ root.T * scales
        moved = [
            self._mean(found, found.point.moved(step), observable, circuits, False)[0]
            for step in steps
        ]
        curvature = float(np.sqrt(np.mean((np.array(moved) - value - steps @ gradient[0]) ** 2)))
        sigmas = float(sigmas_for(inference.delta))
        slack = (
            np.abs(gradient[0]) @ inference.slack(found)
            + roughness
            + inference.misfit(found) * error
        )
        return value, sigmas * (error + curvature) + float(slack), error

    def _mean(
        self,
        found: Evidence,
        point: Point,
        observable: PauliSum,
        circuits: Quenches,
        derivatives: bool = True,
    ) -> tuple[float, Floats, float]:
        """The value, its derivatives by the fitted columns, and the error of the evolution."""
        unknowns, time = found.unknowns, float(circuits.times[0])
        values, qubits = unknowns.values(point), unknowns.qubits
        model = unknowns.model(values, found.linear.fitted)
        perfect = Spam(np.r_[np.zeros(len(values) - unknowns.first_spam - 1), values[-1]])
        gradient, on = np.zeros(int(found.linear.fitted.sum())), observable.paulis.codes != 0
        reach = float(np.abs(observable.coefficients).sum())
        if qubits <= histograms.MOST_QUBITS:
            mixed = len(model.jumps) > 0 and qubits <= _MIXED_QUBITS
            exact = Histograms(model, perfect, circuits, mixed)
            bits = np.indices((2,) * qubits).reshape(qubits, -1)
            weights = (1 - 2 * (on @ bits % 2)) * observable.coefficients[:, None]
            value = float(np.sum(weights * exact.chances))
            if derivatives:
                by_model = exact.read(exact.dynamics.by_model())
                gradient[: len(model.parameters)], gradient[-1] = (
                    np.tensordot(weights, by_model, 2),
                    -time * value,
                )
            jumps = 0.0 if mixed else (decay_rate(found.linear) - values[-1]) * time
            return value, gradient, reach * (jumps**2 / 4 + jumps / 20)
        if time * found.linear.model.speed > SERIES_ANGLE:
            raise OutOfReachError(
                f"on more than {histograms.MOST_QUBITS} qubits a prediction reaches the time "
                f"{SERIES_ANGLE / model.speed:.3g}. Export the operators to go further"
            )
        totals: list[float] = []
        for least in (_PRUNING, 3 * _PRUNING)[: 1 + derivatives]:
            pruning = Pruning(least, 0.01 if derivatives and not totals else np.inf, 1.0)
            totals.append(0.0)
            for row, size in enumerate(observable.coefficients):
                series = Series(model, np.ones(qubits), circuits[row : row + 1], pruning)
                mean = series.mean(np.flatnonzero(on[row]).tolist())
                own = mean.columns >= qubits
                gradient[mean.columns[own] - qubits] += size * mean.derivatives[own, 0]
                totals[-1] += size * float(mean.value[0])
        return totals[0], gradient, abs(totals[0] - totals[-1]) + 10 * _PRUNING * reach
