"""A lab's limits hold for every question, over the whole run."""

import re

import numpy as np
import pytest
import stim
import truth
from audit_limits import true_entry, two_qubit_gate
from hypothesis import given, settings
from hypothesis import strategies as st

import bellscope as bs
from bellscope.backends.subjects import read
from bellscope.planning.twirl_sizes import fewer_patterns

SURE = {"delta": 1e-6, "seed": 1}
GHZ = stim.Circuit("H 0\nCX 0 1 1 2 2 3 3 4\nS 4")
PAIR, CZ = "H 0\nCX 0 1\nS 1", "CZ 0 1"
TERMS = {"XY": 0.7, "IZ": -0.4}
QUESTIONS = {
    "rows": ("state", PAIR, ["XY", "ZZ", "YI"], {}),
    "screen": ("state", PAIR, "all", {"method": "two-copy"}),
    "shadows": ("state", GHZ, ["X0 Y4", "Z1 Z2"], {"method": "shadows"}),
    "cliffords": ("state", "H 0", "all", {"method": "clifford-shadows"}),
    "search": ("state", PAIR, None, {"above": 0.5}),
    "observable": ("state", PAIR, None, {"observable": {"XY": 0.5, "ZI": -1, "YX": 0.2}}),
    "stabilizers": ("state", GHZ, None, {"intended": GHZ}),
    "entropy": ("state", GHZ, None, {"entropy": [0, 4], "method": "two-copy"}),
    "one-copy entropy": ("state", GHZ, None, {"entropy": [0, 4], "method": "shadows"}),
    "entries": ("channel", "S 0", "all", {"entangling": True}),
    "inputs": ("channel", "S 0", "all", {"method": "prepare-measure"}),
    "diagonal": ("channel", CZ, "diagonal", {}),
    "errors": ("channel", CZ + "\nDEPOLARIZE2(0.01) 0 1", None, {"intended": CZ, "errors": True}),
    "gate fidelity": ("channel", CZ + "\nDEPOLARIZE2(0.01) 0 1", None, {"intended": CZ}),
    "interference": ("hamiltonian", TERMS, None, {"method": "interference"}),
    "quenches": ("hamiltonian", TERMS, list(TERMS), {"no_ancillas": True}),
}
CHIP = {"readout_error": (0.01, 0.04), "gate_error": 0.01, "seed": 3}


def shots_of(run):
    return np.concatenate([round_.shots for round_ in run._record.rounds])


def finished(name, **limits):
    kind, subject, rows, question = QUESTIONS[name]
    return bs.Run.plan(kind, subject, rows, seed=2, **question, **limits).execute(
        bs.Simulator(**CHIP)
    )


@pytest.mark.parametrize("name", QUESTIONS)
def test_an_accuracy_is_reached_within_the_circuits(name):
    run = finished(name, epsilon=0.1, max_circuits=720, min_shots=70)
    assert len(shots_of(run)) <= 720 and shots_of(run).min() >= 70
    assert "accuracy-not-reached" not in [warning.code for warning in run.estimate().warnings]


@pytest.mark.parametrize("calibrate", [True, False])
@pytest.mark.parametrize("name", QUESTIONS)
def test_a_budget_counts_every_shot_and_is_used(name, calibrate):
    shots = shots_of(
        finished(name, shots=60_000, max_circuits=720, min_shots=20, calibrate=calibrate)
    )
    assert 0.95 * 60_000 <= shots.sum() <= 60_000
    assert len(shots) <= 720 and shots.min() >= 20


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    name=st.sampled_from([name for name in QUESTIONS if QUESTIONS[name][0] != "hamiltonian"]),
    budget=st.sampled_from(["shots", "queries"]),
    size=st.integers(1, 30_000),
    circuits=st.integers(1, 400),
    least=st.sampled_from([1, 3, 64, 500]),
)
def test_any_limits_are_kept_or_refused_at_planning(name, budget, size, circuits, least):
    kind, subject, rows, question = QUESTIONS[name]
    limits = {budget: size, "max_circuits": circuits, "min_shots": least}
    try:
        run = bs.Run.plan(kind, subject, rows, seed=1, **question, **limits)
    except bs.InputError as refusal:
        assert any(word in str(refusal) for word in ("shots", "queries", "circuits"))
        return
    shots = shots_of(run.execute(bs.Simulator(**CHIP)))
    assert len(shots) <= circuits and shots.min() >= least
    assert (shots.sum() if budget == "shots" else run.queries) <= size
    run.estimate()


def test_a_two_qubit_gate_fits_in_400_circuits():
    limits = {"epsilon": 0.05, "max_circuits": 400, "min_shots": 100}
    run = bs.Run.plan("channel", two_qubit_gate()[0], "all", **limits, **SURE)
    result = run.execute(bs.Simulator.typical(seed=1)).estimate()
    assert len(shots_of(run)) <= 400 and shots_of(run).min() >= 100
    for row, true in zip(result, map(true_entry, result.labels), strict=True):
        assert row.low - 1e-9 <= true <= row.high + 1e-9
        assert row.high - row.low - 0.1 - 1e-9 <= row.systematic < 0.04


def test_intervals_allow_for_what_a_small_twirl_leaves_of_a_biased_readout():
    """Four patterns flip wires 0 and 2 together, so ZIZ is off by 0.2²/0.8², or ten errors."""
    how = {"shots": 60_000, "preparation_error": 0}
    chip = bs.Simulator(readout_error=(0.0, 0.2), seed=1)
    limited, free = (
        bs.learn_state("H 0 1 2", ["ZIZ"], backend=chip, max_circuits=circuits, **how, **SURE)
        for circuits in (8, 200)
    )
    row = limited["ZIZ"]
    assert [cause.code for cause in limited.systematics] == ["small-twirl"]
    assert row.low < 0 < row.high and abs(row.value) > (row.high - row.low - row.systematic) / 2
    assert free["ZIZ"].systematic == 0 and free["ZIZ"].low < 0 < free["ZIZ"].high


def test_a_screen_with_too_many_survivors_measures_those_that_fit():
    question = {"paulis": "all", "method": "two-copy", "epsilon": 0.1, "max_circuits": 160} | SURE
    with pytest.raises(bs.OutOfReachError, match="with so few circuits"):
        bs.Run.plan("state", truth.tilted(), **question)
    run = bs.Run.plan("state", qubits=3, **question)
    result = run.execute(bs.Simulator(seed=1), truth.tilted()).estimate()
    assert len(shots_of(run)) <= 160 and run.pending() == []
    assert "accuracy-not-reached" in [warning.code for warning in result.warnings]
    for row, true in zip(result, truth.expectations(truth.tilted(), result.labels), strict=True):
        assert row.low - 1e-9 <= true <= row.high + 1e-9


def test_limits_are_stored_and_bind_later_rounds(cli):
    question = "--all", "--epsilon", 0.05, "--max-circuits", 400, "--min-shots", 100
    cli("plan", "channel", "--qubits", 2, *question, "-o", "run")
    first = cli("pending", "run", "--json")["circuits"]
    bs.Run.open("run").execute(bs.Simulator(**CHIP), CZ)
    shots = shots_of(bs.Run.open("run"))
    assert len(first) < len(shots) <= 400 and shots.min() >= 100


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"epsilon": 0.05, "max_circuits": 60}, "`max_circuits` of at least"),
        ({"shots": 20_000, "min_shots": 100}, "`shots` of at least"),
        ({"epsilon": 0.05, "shots": 1000}, "say how well with one of"),
        ({"epsilon": 0.05, "min_shots": 0}, "`min_shots` must be from 1"),
        ({"epsilon": 0.05, "max_circuits": 2.5}, "whole number"),
    ],
)
def test_what_does_not_fit_is_refused_before_a_folder_is_made(limits, message, tmp_path):
    with pytest.raises(bs.InputError, match=message):
        bs.Run.plan("channel", CZ, "all", method="direct", path=tmp_path / "run", **limits)
    assert not (tmp_path / "run").exists()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=9),
    st.integers(1, 900),
)
def test_twirls_shrink_no_further_than_they_must(powers, circuits):
    usual, least = ([np.array([2 ** pick(pair)] * 3) for pair in powers] for pick in (max, min))
    found = fewer_patterns(usual, least, circuits)
    total, floor, ceiling = (int(np.sum(patterns)) for patterns in (found, least, usual))
    assert (np.array(least) <= found).all() and (np.array(found) <= usual).all()
    assert min(circuits / 2, ceiling) <= total <= max(circuits, floor)


@pytest.mark.parametrize("name", ["rows", "search", "stabilizers", "entries", "entropy"])
def test_a_refusal_names_enough_circuits(name):
    kind, subject, rows, question = QUESTIONS[name]
    with pytest.raises(bs.OutOfReachError) as refusal:
        bs.Run.plan(kind, subject, rows, epsilon=0.3, max_circuits=3, seed=1, **question)
    enough = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    run = bs.Run.plan(
        kind,
        qubits=read(subject, kind, None)[1],
        paulis=rows,
        epsilon=0.3,
        max_circuits=enough,
        seed=1,
        **question,
    )
    assert len(shots_of(run.execute(subject=subject))) <= enough


@pytest.mark.parametrize(
    "limits", [{"min_shots": 10**5, "max_queries": 10**5}, {"min_shots": 10**9}]
)
def test_rounding_shots_up_cannot_pass_the_limit_on_queries(limits):
    with pytest.raises(bs.OutOfReachError, match="accept the cost with `max_queries`"):
        bs.Run.plan("state", PAIR, ["XY", "ZZ"], epsilon=0.1, **limits)
