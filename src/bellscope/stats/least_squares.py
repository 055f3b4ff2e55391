"""Weighted and generalised least squares, linear or by Gauss-Newton steps.

Residuals are data minus model, and a Jacobian is the model's derivative, [datum, parameter]. Both
come whitened: divided by each datum's standard error, or by the root of the data's covariance.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bellscope.arrays import Array, Floats


class LinearFit:
    """The `step` that minimises |residuals - jacobian·step|² + Σ precision·(step - prior_step)².

    The second sum is an independent normal prior on each parameter. Without one, the Jacobian must
    have full column rank. Large arrays may be single precision, and are then kept so.
    """

    def __init__(
        self,
        jacobian: Array,
        residuals: Array,
        precision: Floats | float = 0.0,
        prior_step: Floats | float = 0.0,
    ) -> None:
        self.jacobian, self.residuals = jacobian, residuals
        # Single precision could give nearly equal columns a negative variance.
        double = jacobian.astype(np.float64, copy=False)
        information = double.T @ double + precision * np.eye(double.shape[1])
        self.covariance: Array = np.linalg.inv(information)
        self.step: Floats = self.covariance @ (residuals @ jacobian + precision * prior_step)

    @property
    def residuals_after_step(self) -> Array:
        return np.asarray(self.residuals - self.jacobian @ self.step.astype(self.jacobian.dtype))

    def is_converged(self, tolerance: float) -> bool:
        """Whether the step is below `tolerance` standard errors in every parameter."""
        return bool(np.all(self.step**2 < tolerance**2 * np.diag(self.covariance)))

    def response(self, changes: Array) -> tuple[Floats, Array]:
        """For each row of changes in the whitened data: how the parameters and residuals move."""
        steps = changes @ self.jacobian @ self.covariance
        return steps, changes - steps.astype(self.jacobian.dtype) @ self.jacobian.T


class StackedFits:
    """Many small fits side by side: each array has a first axis for them. A step is shortened so
    that no parameter moves by more than `largest_step`."""

    def __init__(self, jacobian: Floats, residuals: Floats, largest_step: float) -> None:
        self.jacobian = jacobian
        # The ridge only keeps a fit without data from failing the others.
        information = jacobian.mT @ jacobian + 1e-6 * np.eye(jacobian.shape[-1])
        self.covariance: Array = np.linalg.inv(information)
        step = (self.covariance @ jacobian.mT @ residuals[..., None])[..., 0]
        self.step: Floats = step / np.maximum(np.abs(step).max(1, keepdims=True) / largest_step, 1)

    def is_converged(self, tolerance: float) -> bool:
        return bool(np.all(self.step**2 < tolerance**2 * np.diagonal(self.covariance, 0, 1, 2)))


Linearised = TypeVar("Linearised", bound=LinearFit | StackedFits)


def gauss_newton(
    linearise: Callable[[Floats], Linearised],
    start: Floats,
    tolerance: float,
    most_steps: int,
    length: Callable[[Floats], float] = lambda _: 0.0,
) -> tuple[Floats, Linearised]:
    """The fitted parameters, and the linear fit that gave their last step and their covariance.

    It stops once that fit `is_converged(tolerance)`, or else after `most_steps`. A step whose
    `length` exceeds 1 is shortened to 1. Unlike with SciPy's solver, no step has to lower a fixed
    cost, so `linearise` may update its weights and reuse a Jacobian.
    """
    parameters = start
    for _ in range(most_steps):
        linear = linearise(parameters)
        parameters = parameters + linear.step / max(length(linear.step), 1)
        if linear.is_converged(tolerance):
            break
    return parameters, linear
