"""The least-squares routine, against SciPy's."""

import numpy as np
import pytest
from scipy.optimize import curve_fit, least_squares

from bellscope.stats.least_squares import LinearFit, gauss_newton

TIMES = np.linspace(0.1, 3, 25)
TRUE = np.array([0.9, 0.4, 2.0])
ERRORS = np.linspace(0.01, 0.04, len(TIMES))


def ringing(times, size, rate, frequency):
    return size * np.exp(-rate * times) * np.cos(frequency * times)


def jacobian(times, size, rate, frequency):
    cosine, sine = (np.exp(-rate * times) * wave(frequency * times) for wave in (np.cos, np.sin))
    return np.column_stack([cosine, -size * times * cosine, -size * times * sine])


@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_parameters_and_covariance_equal_curve_fit(correlation):
    lags = np.abs(np.subtract.outer(range(len(TIMES)), range(len(TIMES))))
    covariance = np.outer(ERRORS, ERRORS) * correlation**lags
    data = np.random.default_rng(0).multivariate_normal(ringing(TIMES, *TRUE), covariance)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))

    def linearise(at):
        return LinearFit(whiten @ jacobian(TIMES, *at), whiten @ (data - ringing(TIMES, *at)))

    start = np.array([0.5, 0.1, 1.6])
    found, linear = gauss_newton(linearise, start, 1e-6, 50, lambda step: abs(step).max() / 0.3)
    expected, spread = curve_fit(ringing, TIMES, data, start, covariance, True, jac=jacobian)
    assert linear.is_converged(1e-6)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    np.testing.assert_allclose(linear.covariance, spread, rtol=1e-3)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_prior_acts_like_further_data_and_settles_equal_columns(kind):
    rng = np.random.default_rng(1)
    design, data = rng.normal(size=(12, 3))[:, [0, 1, 2, 2]], rng.normal(size=12)
    roots, centre = np.array([0.0, 1.0, 2.0, 0.5]), np.array([5.0, -1.0, 0.3, 2.0])

    def by_scipy(data):
        return least_squares(lambda x: np.r_[data - design @ x, roots * (centre - x)], centre)

    linear = LinearFit(design.astype(kind), data.astype(kind), roots**2, centre)
    expected = by_scipy(data)
    np.testing.assert_allclose(linear.step, expected.x, atol=1e-5)
    np.testing.assert_allclose(linear.residuals_after_step, expected.fun[:12], atol=1e-5)
    change = rng.normal(size=12)
    (steps, residuals), moved = linear.response(change.astype(kind)), by_scipy(data + change)
    assert residuals.dtype == kind
    np.testing.assert_allclose(steps, moved.x - expected.x, atol=1e-5)
    np.testing.assert_allclose(residuals, (moved.fun - expected.fun)[:12], atol=1e-5)


def test_short_steps_converge_where_full_ones_overshoot():
    """Newton's method on arctan diverges from beyond 1.39."""

    def linearise(at):
        return LinearFit(1 / (1 + at[None] ** 2), -np.arctan(at))

    start = np.array([2.0])
    assert not gauss_newton(linearise, start, 1e-6, 2)[1].is_converged(1e-6)
    assert abs(gauss_newton(linearise, start, 1e-6, 2)[0][0]) > 2
    assert abs(gauss_newton(linearise, start, 1e-6, 20, np.linalg.norm)[0][0]) < 1e-9
