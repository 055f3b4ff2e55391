"""The sums that a least-squares fit needs, for a Jacobian that is too large to hold at once.

As in `least_squares`, residuals and derivatives come whitened. The data come in circuits.
"""

from typing import NamedTuple

import numpy as np

from bellscope.arrays import Array, Floats, Ints


class Columns(NamedTuple):
    numbers: Ints
    jacobian: Array
    """[circuit, datum, column]"""

    @property
    def rows(self) -> Floats:
        circuits, data, columns = self.jacobian.shape
        return self.jacobian.reshape(circuits * data, columns).astype(np.float64, copy=False)


class NormalEquations:
    """The first `fitted` of the `columns` are fitted together. Each other one is only tried.

    With `draws`, scores are also kept by circuit: those of the residuals, and those of so many
    draws of the shot noise.
    """

    def __init__(self, fitted: int, columns: int, circuits: int, draws: int = 0) -> None:
        self.fitted, self.draws = fitted, draws
        self.information = np.zeros((fitted, columns))
        self.diagonal, self.score = np.zeros((2, columns))
        self.scores = np.zeros((columns * bool(draws), circuits, 1 + draws), np.float32)
        self.spurious = np.zeros(fitted)
        """The part of `diagonal` that comes from noise in the derivatives."""
        self.cost = 0.0
        """Twice the negative logarithm of the likelihood, up to a constant."""
        self.excess, self.excess_variance = np.zeros((2, circuits))
        """Each circuit's χ² less what shot noise gives on average, and the variance of that."""

    def add(self, circuits: Ints, residuals: Array, fitted: Columns, columns: Columns) -> None:
        """`residuals` is [circuit, 1 + draw, datum]. `fitted` has all of these data's derivatives
        by fitted parameters, and `columns` has some by any parameters."""
        rows = columns.rows
        self.information[np.ix_(fitted.numbers, columns.numbers)] += fitted.rows.T @ rows
        self.diagonal[columns.numbers] += np.einsum("ij,ij->j", rows, rows)
        self.score[columns.numbers] += residuals[:, 0].ravel() @ rows
        if self.draws:
            scores = residuals.astype(columns.jacobian.dtype) @ columns.jacobian
            everyone = len(circuits) == self.scores.shape[1]
            places = columns.numbers if everyone else np.ix_(columns.numbers, circuits)
            self.scores[places] += scores.transpose(2, 0, 1)
