"""Calibrated two-copy purities on chips whose faults the calibration only bounds."""

import numpy as np
import pytest
from entropy import ghz
from qiskit import QuantumCircuit
from scipy.stats import chi2

import bellscope as bs

SURE = {"delta": 1e-6}


def entropy(subject, subsystem, chip, **how):
    return bs.learn_state(subject, entropy=subsystem, method="two-copy", backend=chip, **how)


def test_half_of_ghz_20_is_not_much_wider_than_it_scatters():
    faults, runs = {"gate_error": 0.003, "readout_error": (0.01, 0.02)}, 40
    how = {"queries": 20_000, "equal_copies": True, "max_circuits": 50, "seed": 1}
    chips = (bs.Simulator(**faults, seed=seed) for seed in range(runs))
    rows = [entropy(ghz(20), range(10), chip, **how)[0] for chip in chips]
    scatter = np.std([row.value for row in rows], ddof=1)
    least, most = scatter / np.sqrt(chi2.ppf([1 - 1e-4, 1e-4], runs - 1) / (runs - 1))
    half = np.median([row.high - row.low - row.systematic for row in rows]) / 2
    assert least < np.median([row.standard_error for row in rows]) < most
    assert 1.96 * least < half < 1.3 * 1.96 * most
    assert np.median([row.systematic for row in rows]) < 0.15


def test_properties_bound_half_of_ghz_20_through_memory():
    run = bs.Run.plan("state", ghz(20), ["Z0 Z1"], queries=4e5, method="two-copy")
    run.execute(bs.Simulator(gate_error=0.003, readout_error=(0.01, 0.02)))
    found = run.properties(range(10), **SURE)["renyi2"]
    assert found.low <= 1 <= found.high < found.low + 1.2


def spoiled_by_flips():
    """Any flip of the second copy's start leaves no overlap on qubit 0."""
    return "CX 1 0 2 0 3 0 4 0 5 0", 0


def purified_by_flips():
    """Qubit 0 is 1 with a chance of 0.3, and any flip puts it in its likelier state."""
    circuit = QuantumCircuit(6)
    circuit.ry(2 * np.arcsin(0.3**0.5), 1)
    circuit.cx([3, 4, 5], [2, 2, 2])
    circuit.x(2)
    circuit.ccx(1, 2, 0)
    return circuit, -np.log2(0.58)


@pytest.mark.parametrize(("case", "side"), [(spoiled_by_flips, 1), (purified_by_flips, -1)])
def test_the_interval_covers_what_unequal_copies_do(case, side):
    (subject, true), how = case(), {"queries": 10**6, "preparation_error": 0}
    # A tilt of the second register reaches the subject only as flips, by the swap's twirl.
    chip = bs.Simulator(register_mismatch=0.4)
    row = entropy(subject, [0], chip, **how, **SURE)[0]
    assert side * (row.value - true) > 3 * row.standard_error
    assert row.low - 1e-9 <= true <= row.high


def test_correlated_readout_is_covered_where_factors_are_multiplied():
    mixed, true = "X_ERROR(0.05) 0 1 2 3 4 5 6", -7 * np.log2(0.905)
    how = {"queries": 10**6, "preparation_error": 0, "equal_copies": True}
    result = entropy(mixed, range(7), bs.Simulator(correlated_readout=0.01), **how, **SURE)
    assert result[0].low <= true <= result[0].high < result[0].low + 0.3
    assert result[0].systematic > 10 * result[0].standard_error
    assert [source.code for source in result.systematics] == ["crosstalk"]
