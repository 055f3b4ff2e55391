"""Whole turns of a phase, where few twirls scatter it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bellscope.layers.unwrapping import unwrapped

DEPTHS = np.array([2, 8, 26, 96])


def rates_of(signals):
    shots, circuits = np.array([[130.0, 130, 130, 715]]), np.array([[2.0, 2, 2, 11]])
    return [part[0] for part in unwrapped(signals[None], shots, circuits, DEPTHS, np.ones(1))]


@given(st.floats(-1.5, 1.5), st.floats(0, 0.015))
def test_exact_signals_give_their_rates(angle, decay):
    rotation, rate, is_known = rates_of(np.exp((1j * angle - decay) * DEPTHS))
    assert is_known
    np.testing.assert_allclose([rotation, rate], [angle, decay], atol=1e-8)


@given(st.floats(-0.3, 0.3), st.sampled_from([-1, 1]))
def test_one_depth_that_strays_costs_no_turn(angle, side):
    """Above 26π/96 = 0.85 rad, that depth alone points to the wrong turn."""
    strays = np.array([0, 0, side, 0])
    rotation, _, _ = rates_of(np.exp((1j * angle - 0.01) * DEPTHS + 1j * strays))
    assert abs(rotation - angle) < 1e-8


def test_nothing_is_known_without_a_signal_at_the_first_depth():
    assert not rates_of(np.array([0.05, 0.9, 0.9, 0.9], complex))[2]
