"""Shots from elsewhere, with and without the shots that calibrate their readout."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import stim
from truth import holds

import bellscope as bs

UP, DOWN = np.array([0.01, 0.03, 0.02, 0.0]), np.array([0.1, 0.04, 0.15, 0.06])
STATE = stim.Circuit("H 0\nS 0\nX 1\nX_ERROR(0.2) 1\nZ_ERROR(0.1) 0")
TRUE = {"YI": 0.8, "IZ": -0.6, "YZ": -0.48, "XZ": 0, "XI": 0}


def counts(circuit, width, order=slice(None), shots=100_000):
    rng = np.random.default_rng(list(str(circuit).encode()))
    measured = circuit + stim.Circuit(f"M {' '.join(map(str, range(width)))}")
    bits = measured.compile_sampler(seed=int(rng.integers(2**62))).sample(shots)
    bits ^= rng.random(bits.shape) < np.where(bits, DOWN[:width], UP[:width])
    digits = np.ascontiguousarray(bits[:, order] + np.uint8(ord("0")))
    return dict(Counter(map(bytes.decode, digits.view(f"S{width}").ravel())))


def readouts(states, order=slice(None)):
    def flipped(state):
        return stim.Circuit(f"X {' '.join(str(k) for k, bit in enumerate(state) if bit == '1')}")

    return {"".join(np.array(list(s))[order]): counts(flipped(s), len(s), order) for s in states}


@pytest.mark.parametrize(("form", "order"), [("bits", [0, 1]), ("qiskit", [1, 0])])
def test_a_biased_readout_is_corrected(cli, form, order):
    rotations = {"YZ": "H_YZ 0", "XZ": "H 0"}
    shots = {
        basis: counts(STATE + stim.Circuit(gate), 2, order) for basis, gate in rotations.items()
    }
    Path("shots.json").write_text(json.dumps(shots))
    Path("readout.json").write_text(json.dumps(readouts(["01", "10"], order)))
    cli("import", "bases", "shots.json", "--format", form, "-o", "raw")
    cli(
        "import",
        "bases",
        "shots.json",
        "--format",
        form,
        "--calibration",
        "readout.json",
        "-o",
        "run",
    )
    true, run = np.array(list(TRUE.values())), bs.Run.open("run")
    assert not holds(bs.Run.open("raw").estimate(list(TRUE), delta=1e-6), true)
    assert holds(run.estimate(list(TRUE), delta=1e-6), true)
    stated = run.estimate(list(TRUE), delta=1e-6, preparation_error=0)
    assert holds(stated, true) and np.max(stated.columns.high - stated.columns.low) < 0.06
    assert "corrected for readout errors, and otherwise as measured" in stated.table()
    purity = run.properties([1], delta=1e-6)["purity"]
    assert purity.low <= (1 + 0.6**2) / 2 <= purity.high


@pytest.mark.parametrize(("layout", "order"), [("blocks", [0, 1, 2, 3]), ("pairs", [0, 2, 1, 3])])
def test_a_bound_says_on_its_own_line_what_was_corrected(layout, order):
    second = stim.Circuit("H 2\nS 2\nX 3\nX_ERROR(0.2) 3\nZ_ERROR(0.1) 2\nCX 0 2 1 3\nH 0 1")
    shots, given = counts(STATE + second, 4, order), {"format": "bits", "layout": layout}
    raw = bs.Run.from_bell_shots(shots, **given).discover(0.45, delta=1e-6)
    assert "YZ" not in raw.labels and raw.details["unlisted_bound"] < 0.48
    assert any(
        line.startswith("Unlisted") and "as measured" in line for line in raw.table().splitlines()
    )
    run = bs.Run.from_bell_shots(shots, calibration=readouts(["0100", "1011"], order), **given)
    found = run.discover(0.45, delta=1e-6)
    assert found.labels == ["YI", "IZ", "YZ"] and found.details["unlisted_bound"] < 0.6
    assert holds(found, np.array([0.8, -0.6, -0.48]))


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ({"00": {"00": 9}}, "never prepares bit 0 in 1"),
        ({"01": {"10": 9}, "10": {"01": 9}}, "same bit order"),
        ({"00": 7, "11": 8}, "prepared bits: counts"),
        ({"000": {"00": 9}}, "prepared state"),
    ],
)
def test_a_calibration_that_cannot_serve_is_refused(calibration, message):
    with pytest.raises(bs.InputError, match=message):
        bs.Run.from_basis_shots({"ZZ": {"00": 5}}, "bits", calibration=calibration)


def test_the_order_of_a_files_keys_changes_nothing():
    shots = {"YZ": counts(STATE + stim.Circuit("H_YZ 0"), 2), "ZZ": counts(STATE, 2)}
    files = [shots, readouts(["01", "10"])]
    answers = [
        bs.Run.from_basis_shots(data, "bits", calibration=calibration).estimate("all")
        for data, calibration in (files, [dict(reversed(part.items())) for part in files])
    ]
    assert answers[0].to_dict() == answers[1].to_dict()
    unmeasured = next(line for line in answers[0].table().splitlines() if line.startswith("XX"))
    assert unmeasured.count("unknown") == 2
