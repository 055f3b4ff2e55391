"""Intervals hold at their stated rate, and are no wider than they need be."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, poisson
from truth import expectations, holds, labels, tilted

import bellscope as bs
from bellscope.estimators.calibration.attenuation import Attenuation
from bellscope.estimators.calibration.flips import Logs
from bellscope.estimators.readings import _quotient
from bellscope.estimators.tally import Tally
from bellscope.stats.betting import Wager, hedged_bounds, planned_bounds
from bellscope.stats.binomial import count_radius, mean_interval, shots_for, shots_if_certain

OPERATOR = {"III": 2, "ZII": 0.5, "IIY": 0.75, "XXY": -0.25, "ZYI": 1.125, "YZI": -0.625}


def most_failures(runs, delta):
    """More failures than this have a chance below 1e-6 if the intervals are sound."""
    return binom.isf(1e-6, runs, delta)


@given(st.integers(1, 400), st.floats(-1, 1), st.sampled_from([0.3, 0.05, 1e-6]))
def test_exact_coverage_of_the_binomial_interval(shots, mean, alpha):
    odd = np.arange(shots + 1)
    low, high = mean_interval(odd, np.full(shots + 1, shots), alpha)
    missed = (low > mean + 1e-12) | (high < mean - 1e-12)
    assert binom.pmf(odd, shots, round((1 - mean) / 2, 14))[missed].sum() <= alpha * (1 + 1e-6)


@given(st.floats(0.003, 0.5), st.floats(0, 1), st.sampled_from([0.05, 1e-4, 1e-9]))
def test_planned_shots_reach_their_error(error, size, alpha):
    shots = np.array([shots_for(error, size, alpha)], int)
    odd = np.floor(shots * (1 - size) / 2).astype(int)
    low, high = mean_interval(odd, shots, alpha)
    mean = 1 - 2 * odd / shots
    assert max(high - mean, mean - low) <= error * 1.001
    certain = np.array([shots_if_certain(error, alpha)], int)
    assert mean_interval(0 * certain, certain, alpha)[0] >= 1 - error


def mean_wager(samples, counts, reach):
    """The mean of a histogram, with deviations from 0."""
    sizes, shots = np.abs(samples) / counts.sum(), counts.sum()
    spread = reach / shots, sizes[counts > 0].max(), counts @ sizes**2, counts @ sizes**3
    return Wager(counts @ samples / shots, *spread)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30), st.floats(1e-4, 5))
def test_a_bet_never_claims_more_than_its_capital(deviations, stake):
    sizes = np.abs(deviations)
    wager = Wager(0.0, 1.0, sizes.max(), np.sum(sizes**2), np.sum(sizes**3))
    (placed,), (price,) = wager.bet(np.array([stake]))
    for side in (np.array(deviations), -np.array(deviations)):
        assert placed * side.sum() - price <= np.log1p(placed * side).sum() + 1e-12


def test_a_wide_range_costs_nothing_until_it_limits_the_stake():
    shots, evidence = 10**6, np.log(2 / 0.05)
    wager = mean_wager(np.array([1, -1]), np.array([shots // 2] * 2), reach=300)
    radius = planned_bounds([wager], np.sqrt([2 * evidence * shots]), evidence).radius
    assert radius == pytest.approx(np.sqrt(2 * evidence / shots), rel=2e-3)


def test_betting_bounds_hold_for_a_skewed_variable():
    rng, values, chances = np.random.default_rng(0), np.array([-5, 0.1, 1]), [0.02, 0.9, 0.08]
    wagers = [mean_wager(values, rng.multinomial(300, chances), 5) for _ in range(500)]
    centres, radii = np.transpose(
        [hedged_bounds([wager], np.array([1 / 300]), np.log(2 / 0.2))[:2] for wager in wagers]
    )
    assert np.sum(np.abs(centres - values @ chances) > radii) <= most_failures(500, 0.2)


POWERS = np.array([1, -1, 0.5])


def calibrated(rng, means, shots, alpha):
    logs = Logs.of_counts(rng.binomial(shots, (1 - means) / 2), shots, 1.0)
    return Attenuation.none(1).times(POWERS[None], logs).at(alpha)


@given(st.floats(0.01, 2000), st.sampled_from([0.05, 1e-3, 1e-9]))
def test_exact_coverage_of_a_count_of_rare_errors(rate, alpha):
    counts = np.arange(int(rate + 20 * rate**0.5 + 60))
    missed = np.abs(counts - rate) > count_radius(counts, 1.0, alpha)
    assert poisson.pmf(counts, rate) @ missed <= alpha


@pytest.mark.parametrize("shots", [60, 5000])
@pytest.mark.parametrize("means", [[0.3, 0.99, 0.9], [0.8, 0.85, 0.995], [0.97, 0.995, 0.99]])
def test_a_factor_and_a_quotient_by_it_hold_at_their_rate(means, shots):
    rng, true, misses = np.random.default_rng(0), np.prod(np.array(means) ** POWERS), np.zeros(2)
    for _ in range(300):
        factor = calibrated(rng, np.array(means), shots, 0.1)
        tally = Tally(np.array([shots]), rng.binomial(shots, (1 + 0.9 * true) / 2, 1))
        low, high = _quotient(tally, factor, 0.1)
        misses += [not factor.low[0] <= true <= factor.high[0], not low[0] <= -0.9 <= high[0]]
    assert misses.max() <= most_failures(300, 0.1)


@pytest.mark.parametrize("shots", [100, 1500, 10**5])
def test_a_sum_holds_when_its_calibration_is_the_larger_error(shots):
    rng, means, data = np.random.default_rng(0), np.array([0.6, 0.99, 0.98]), 20 * shots
    misses = np.zeros(2)
    for ones in rng.binomial(data, (1 + 0.9 * np.prod(means**POWERS)) / 2, 300):
        factor = calibrated(rng, means, shots, 0.01)
        value = factor.value[0]
        bare = mean_wager(np.array([1, -1]) / value, np.array([ones, data - ones]), 1 / value)
        doubted = replace(bare, uncertainty=factor.uncertainty_of_sum(np.array([bare.value])))
        for number, wager in enumerate([doubted, bare]):
            centre, radius, _ = hedged_bounds([wager], np.array([1 / shots]), np.log(2 / 0.09))
            misses[number] += abs(centre - 0.9) > radius
    assert misses[0] <= most_failures(300, 0.1) < misses[1]


@pytest.mark.parametrize("method", ["two-copy", "direct", "shadows"])
def test_all_rows_hold_together_across_rounds(method):
    paulis, circuit = labels(3)[20:50], tilted()
    true = expectations(circuit, paulis)
    question = {"epsilon": 0.22 if method == "two-copy" else 0.08, "method": method, "delta": 0.1}
    results = [bs.learn_state(circuit, paulis, seed=seed, **question) for seed in range(100)]
    assert sum(not holds(result, true) for result in results) <= most_failures(100, 0.1)


@pytest.mark.parametrize("accuracy", [{"epsilon": 0.1}, {"queries": 50}])
def test_an_observable_holds_across_rounds(accuracy):
    true = expectations(tilted(), OPERATOR) @ list(OPERATOR.values())
    totals = [
        bs.learn_state(tilted(), observable=OPERATOR, seed=seed, delta=0.1, **accuracy).total
        for seed in range(100)
    ]
    assert sum(not total.low <= true <= total.high for total in totals) <= most_failures(100, 0.1)


def from_counts(bases):
    return bs.Run.from_basis_shots(bases, "bits")


def test_a_coefficient_scales_the_value_and_its_interval():
    run = from_counts({"Z": {"0": 750, "1": 250}})
    total = run.estimate(observable={"Z": -2}).total
    error = 2 * np.sqrt(0.75 / 1000)
    assert total.value == -1
    assert 1.96 * error < (total.high - total.low) / 2 < 2 * 1.96 * error


def test_the_interval_of_a_sum_follows_the_covariance():
    run = from_counts({"ZZ": {"00": 5000, "11": 5000}})
    plus, minus = (run.estimate(observable={"ZI": 1, "IZ": sign}).total for sign in (1, -1))
    assert plus.value == minus.value == 0
    assert plus.high > 1.96 * 2 / 100
    assert 0 < minus.high < plus.high / 10


def test_counts_sorted_by_outcome_do_not_narrow_a_sum():
    # A running mean that saw all of one outcome first would find almost no variance.
    run = from_counts({"ZZ": {"00": 9000, "11": 1000}})
    total = run.estimate(observable={"ZI": 1, "IZ": 1}).total
    assert total.high - total.value > 1.96 * 2 * 0.6 / 100


def test_shots_that_share_a_basis_count_as_shots_of_that_basis():
    even = {"0": 50, "1": 50}
    result = from_counts({"X": even, "Y": even, "Z": {"0": 100}}).estimate(["Z"])
    assert result["Z"].value == 1
    assert result["Z"].low == pytest.approx(2 * 0.025 ** (1 / 100) - 1)


def test_one_snapshot_gives_means_and_unknowns_never_scaled_numbers():
    result = from_counts({"ZXY": {"010": 1}}).estimate(["III", "ZII", "ZXI", "ZXY", "XII"])
    assert [row.value for row in result] == [1, 1, -1, -1, None]
    assert (result["XII"].low, result["XII"].high, result["XII"].magnitude) == (-1, 1, None)
    assert "unknown" in repr(result)


def test_the_order_of_counts_changes_nothing():
    counts = {"00": 40, "01": 7, "10": 19, "11": 34}
    one, other = (
        from_counts({"XY": dict(items)}).estimate(observable={"XI": 1, "XY": 0.3}).total
        for items in (counts.items(), reversed(counts.items()))
    )
    assert one == other
