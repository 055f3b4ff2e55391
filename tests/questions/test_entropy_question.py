"""Entropy as a question, against dense matrices."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from entropy import dense_entropies, ghz, lopsided
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from qiskit import QuantumCircuit
from qiskit.quantum_info import Choi, DensityMatrix, partial_trace
from truth import twisted

import bellscope as bs
from bellscope.formats.subsystems import read_entropy_subsystems
from bellscope.methods.entropy.orthogonal_array import OrthogonalArray
from bellscope.questions.entropy.answer import subsystem_name

SURE = {"delta": 1e-6}
SUBSYSTEMS = [[1], [0, 2], [3, 1, 2]]
BACKENDS = {"perfect": bs.Simulator, "typical": bs.Simulator.typical}
ROW_KEYS = {"property", "subsystem", "value", "low", "high", "standard_error", "systematic"}


def singlets(count):
    """The first `count` qubits have that many bits."""
    return "\n".join(f"H {k}\nCX {k} {k + count}" for k in range(count))


def assert_holds(result, true, epsilon=np.inf):
    rows = result.columns
    assert np.all((rows.low - 1e-9 <= true) & (true <= rows.high + 1e-9))
    assert np.all(rows.high - rows.low <= 2 * epsilon + rows.systematic + 1e-9)
    assert np.all(np.abs(rows.value - true) <= epsilon + rows.systematic)
    assert result.warnings == ()


@pytest.mark.parametrize("method", ["two-copy", "shadows"])
@pytest.mark.parametrize(("chip", "damping"), [("perfect", 0.3), ("typical", 0.0)])
def test_entropies_reach_their_accuracy(method, chip, damping):
    circuit, backend = lopsided(4, damping), BACKENDS[chip]()
    how = {"epsilon": 0.15, "method": method, "backend": backend}
    result = bs.learn_state(circuit, entropy=SUBSYSTEMS, **how, **SURE)
    assert_holds(result, dense_entropies(circuit, SUBSYSTEMS, chip), 0.15)
    assert (result.method, result.calibrated) == (method, chip == "typical")
    assert result.columns.systematic.max() <= (0.6 if chip == "typical" else 0)
    assert result[[1, 2, 3]] == result[2] == result["3,1,2"]
    assert result.purities[1].value == pytest.approx(2 ** -result[1].value)
    with pytest.raises(KeyError):
        result[[0, 1]]


@pytest.mark.parametrize("method", ["two-copy", "shadows"])
def test_a_channel_has_the_entropies_of_its_choi_state(method):
    # Qiskit's Choi matrix has the output's qubits first, and ours the input's.
    choi = DensityMatrix(Choi(twisted()).data / 4)
    true = [-np.log2(partial_trace(choi, out).purity().real) for out in ([1, 3], [0, 3])]
    result = bs.learn_channel(
        twisted(), entropy=[[0, 2], [0, 3]], epsilon=0.2, method=method, **SURE
    )
    assert true[0] != pytest.approx(true[1], abs=0.5)
    assert_holds(result, true, 0.2)


@pytest.mark.parametrize("method", ["two-copy", "shadows"])
@pytest.mark.parametrize("budget", [{"queries": 30_000}, {"shots": 60_000, "min_shots": 50}])
def test_a_budget_is_spent_in_one_round(method, budget):
    how = {"method": method, "max_circuits": 200, **budget, **SURE}
    run = bs.Run.plan("state", lopsided(4), entropy=SUBSYSTEMS, **how)
    (round_,) = run.execute(bs.Simulator(readout_error=(0.01, 0.04))).rounds
    assert_holds(run.estimate(), dense_entropies(lopsided(4), SUBSYSTEMS, "perfect"))
    shots = sum(int(block.shots.sum()) for block in run._record.blocks)
    spent = run.queries / 30_000 if "queries" in budget else shots / 60_000
    assert 0.99 <= spent <= 1 and round_["circuits"] <= 200


def test_each_bit_takes_four_times_the_queries():
    how = {"epsilon": 0.2, "method": "two-copy", **SURE}
    few, many = (bs.learn_state(singlets(n), entropy=range(n), **how) for n in (2, 4))
    assert_holds(few, 2, 0.2)
    assert_holds(many, 4, 0.2)
    assert 8 < many.queries / few.queries < 32


def test_a_low_purity_is_refused_after_pilots_alone():
    how = {"epsilon": 0.1, "max_queries": 10**7, "calibrate": False}
    with pytest.raises(bs.OutOfReachError, match="no shot has been spent"):
        bs.Run.plan("state", singlets(14), entropy="0-13", **how)
    run = bs.Run.plan("state", qubits=28, entropy="0-13", **how)
    with pytest.raises(bs.OutOfReachError, match=r"subsystem 0-13 has a purity below"):
        run.execute(subject=singlets(14))
    assert {round_["purpose"] for round_ in run.rounds} == {"pilot"}
    assert run.queries < 0.05 * 10**7
    assert [caveat.code for caveat in run.estimate().warnings] == ["accuracy-not-reached"]


def test_a_dead_readout_is_refused_or_unknown():
    dead = bs.Simulator(readout_error=(0.5, 0.5))
    with pytest.raises(bs.OutOfReachError, match="too little of subsystem 0,1"):
        bs.learn_state(ghz(3), entropy=[0, 1], epsilon=0.1, backend=dead, **SURE)
    result = bs.learn_state(ghz(3), entropy=[0, 1], queries=1000, backend=dead, **SURE)
    assert (result[0].value, result[0].low, result[0].high) == (None, 0, 2)
    assert "no-signal" in [caveat.code for caveat in result.warnings]
    assert "unknown" in result.table() and result.plot()._repr_png_()


def test_auto_takes_what_the_size_allows_and_the_chip_favours():
    def methods(entropy, **how):
        return [f.method for f in bs.budget("state", 20, entropy=entropy, calibrate=False, **how)]

    assert methods("0-12", epsilon=0.1) == ["two-copy"]
    assert methods("0-5", epsilon=0.1) == ["two-copy", "shadows"]
    assert methods("7", epsilon=0.01) == ["shadows", "two-copy"]
    # Moving twelve qubits into memory leaves the copies too unequal for this accuracy.
    chip = bs.Simulator(gate_error=0.02)
    result = bs.learn_state(ghz(12), entropy=[0, 1, 5], epsilon=0.1, backend=chip)
    assert result.method == "shadows" and result[0].systematic < 0.2


def test_every_command_takes_the_question(cli):
    Path("ghz.stim").write_text(ghz(4))
    question = "--entropy", "0,1,3", "--entropy", "2", "--epsilon", 0.2
    learned = cli("learn", "state", "ghz.stim", *question, "--delta", 1e-6, "-o", "run", "--json")
    assert {"kind", "qubits", "method", "queries", "delta", "calibrated"} <= learned.keys()
    assert [row["subsystem"] for row in learned["estimates"]] == [[0, 1, 3], [2]]
    for row, purity in zip(learned["estimates"], learned["purities"], strict=True):
        assert (row["property"], purity["property"]) == ("renyi2", "purity")
        assert row["low"] <= 1 <= row["high"] and purity["low"] <= 0.5 <= purity["high"]
    properties = cli("properties", "run", "--json")["estimates"]
    assert properties[0].keys() == learned["estimates"][0].keys() >= ROW_KEYS
    for _ in range(2):
        assert cli("estimate", "run", "--csv", "rows.csv", "--json") == learned
    rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [row["subsystem"] for row in rows] == ["0,1,3", "2"]
    cuts = cli("estimate", "run", "--entropy", "cuts", "--json")
    assert [row["subsystem"] for row in cuts["estimates"]] == [[0], [0, 1], [0, 1, 2]]
    assert len(cli("estimate", "run", "--all", "--json")["estimates"]) == 256
    cli("report", "run", "-o", "run.html")
    assert '<td class="name">0,1,3</td>' in Path("run.html").read_text()
    cli("plan", "state", "--qubits", 4, *question, "-o", "lab")
    assert cli("pending", "lab", "--json")["circuits"]
    assert cli("estimate", "lab", "--json")["estimates"][0]["value"] is None
    budget = cli("budget", "state", "--qubits", 4, *question, "--json")
    assert {method["method"] for method in budget["methods"]} == {"two-copy", "shadows"}
    assert budget["bounds"] == []


def test_imported_shots_answer_it(cli):
    # Pair 1 reads the singlet in a quarter of the shots, and pair 0 never.
    Path("bell.json").write_text(json.dumps({"0000": 1500, "0101": 500}))
    cli("import", "bell", "bell.json", "--format", "bits", "-o", "run")
    first, second = cli("estimate", "run", "--entropy", 0, "--entropy", 1, "--json")["estimates"]
    assert (first["value"], second["value"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--entropy", "0,20"], "20 is not a qubit"),
        (["--entropy", "1,1"], "named twice"),
        (["--entropy", "5-2"], "not a rising range"),
        (["--entropy", "0-999999999"], "not a rising range"),
        (["--entropy", ""], "empty"),
        (["--entropy", "half"], "or cuts for all cuts"),
        (["--entropy", "0", "--all"], "--all does not go with --entropy"),
        (["--entropy", "cuts", "--method", "shadows"], "up to 12 qubits"),
        (["--entropy", "0-11", "--method", "shadows"], "531,441 bases"),
        (["--entropy", "0-3", "--method", "shadows", "--max-circuits", 99], "--max-circuits"),
    ],
)
def test_bad_input_is_named(cli, options, message):
    plan = "plan", "state", "--qubits", 20, "--epsilon", 0.1, "-o", "run"
    assert message in cli(*plan, *options, status=2)


@pytest.mark.parametrize(
    "text",
    [
        "4\n2 0 3\n1 2\n",
        "\ufeff4\r\n2\t0\t3\r\n1,2\r\n",
        'subsystem\n"0,3"\n2\n',
        "# Two parts\n0 3\r\n2",
        "size;subsystem\n2;0,3\n1;2\n",
    ],
)
def test_subsystems_come_from_a_file(tmp_path, text):
    (path := tmp_path / "parts.txt").write_bytes(text.encode())
    assert read_entropy_subsystems([str(path), "0-2"], 4) == [[0, 3], [2], [0, 1, 2]]


@pytest.mark.parametrize("text", ["3\n2 0 1\n", "2 0 1\n1 3\n", "Size\r\n2\r\n3\r\n"])
def test_sizes_are_never_taken_for_qubits(tmp_path, text):
    (path := tmp_path / "parts.txt").write_text(text)
    with pytest.raises(bs.InputError, match="qubits"):
        read_entropy_subsystems(path, 4)


def test_the_picture_has_each_interval_at_its_size():
    circuit = QuantumCircuit(4)
    circuit.h([0, 1])
    circuit.cx([0, 1], [2, 3])
    result = bs.learn_state(circuit, entropy="cuts", epsilon=0.2)
    axes = Figure().subplots()
    assert result.plot(ax=axes) is axes.figure
    drawn = np.array(axes.collections[0].get_segments())
    assert drawn[..., 0].tolist() == [[1, 1], [2, 2], [3, 3]]
    assert drawn[..., 1].tolist() == [[row.low, row.high] for row in result]
    assert "<td>0,1</td>" in result._repr_html_()


subsystems = st.lists(st.integers(0, 11), min_size=1, max_size=4, unique=True)


@given(st.lists(subsystems, min_size=1, max_size=12))
def test_each_subsystem_has_all_its_bases_equally_often(parts):
    array = OrthogonalArray.for_subsystems(parts)
    rows = array.rows(np.arange(len(array)))
    for qubits in parts:
        bases = rows[:, [array.qubits.index(qubit) for qubit in qubits]]
        counts = np.unique(bases, axis=0, return_counts=True)[1]
        assert counts.tolist() == [len(array) // 3 ** len(qubits)] * 3 ** len(qubits)


def test_overlapping_subsystems_share_their_settings():
    windows = [[k, k + 1, k + 2] for k in range(30)]
    pairs = [[j, k] for j in range(13) for k in range(j)]
    assert [len(OrthogonalArray.for_subsystems(parts)) for parts in (windows, pairs)] == [27, 27]


@given(st.sets(st.integers(0, 11), min_size=1).map(sorted) | subsystems)
def test_a_subsystems_name_reads_back(qubits):
    assert read_entropy_subsystems(subsystem_name(qubits), 12) == [qubits]
