"""The command line, as a lab drives it."""

import subprocess
import sys
from pathlib import Path

import pytest
import stim
from lab import filled, noisy_device, serve
from qiskit import QuantumCircuit, qasm2
from truth import entries, expectations, tilted

BODY = "ry(0.7) {0}; h {1}; cz {0},{1}; h {1}; rx(0.4) {1};"
SURE = ("--delta", 1e-6, "--seed", 1)
KEYS = {"value", "low", "high", "magnitude", "magnitude_low", "magnitude_high", "square"}
KEYS |= {"standard_error", "systematic"}


def subject():
    return filled(
        "OPENQASM 2.0; include 'qelib1.inc'; opaque subject a,b; qreg q[2]; "
        "subject q[0],q[1];".replace("'", '"'),
        BODY,
    )


def assert_rows(answer, true, epsilon):
    for row, value in zip(answer["estimates"], true, strict=True):
        assert row["low"] - 1e-9 <= value <= row["high"] + 1e-9
        assert abs(row["value"] - value) <= epsilon
        assert row["magnitude_low"] - 1e-9 <= abs(value) <= row["magnitude_high"] + 1e-9


@pytest.fixture
def files(cli):
    Path("state.qasm").write_text(qasm2.dumps(tilted().measure_all(inplace=False)))
    Path("paulis.txt").write_text("IIY\nY0 Z1\nXII\n")


def test_learn_keeps_a_run_that_answers_again(cli, files):
    question = ("state", "state.qasm", "--paulis", "paulis.txt", "--epsilon", 0.05, *SURE)
    answer = cli("learn", *question, "-o", "run", "--json")
    assert {"kind", "qubits", "method", "queries", "delta", "calibrated"} < set(answer)
    assert set(answer["estimates"][0]) == {"pauli", *KEYS}
    assert [row["pauli"] for row in answer["estimates"]] == ["IIY", "YZI", "XII"]
    assert_rows(answer, expectations(tilted(), ["IIY", "YZI", "XII"]), 0.05)
    assert cli("estimate", "run", "--json") == answer == cli("learn", *question, "--json")
    assert cli("pending", "run", "--json") == {"circuits": []}
    assert "YZI" in cli("estimate", "run", "--csv", "rows.csv")
    assert len(Path("rows.csv").read_text().splitlines()) == 4


@pytest.mark.parametrize("method", ["two-copy", "direct", "shadows"])
def test_a_noisy_lab_learns_a_state_that_we_never_see(cli, tmp_path, method):
    paulis = ["YZ", "ZY", "XX", "IX"]
    Path("paulis.txt").write_text("\n".join(paulis))
    question = ("--paulis", "paulis.txt", "--epsilon", 0.2, "--method", method, *SURE)
    cli("plan", "state", "--qubits", 2, *question, "-o", "run")
    queries = serve(cli, tmp_path / "run", BODY, noisy_device())
    answer = cli("estimate", "run", "--json")
    assert (answer["queries"], answer["calibrated"], answer["warnings"]) == (queries, True, [])
    assert_rows(answer, expectations(subject(), paulis), 0.2)


def test_a_noisy_lab_learns_a_channel_that_we_never_see(cli, tmp_path):
    names = ["YI -> YX", "IZ -> ZY", "ZY -> IZ"]
    Path("entries.txt").write_text("\n".join(names))
    cli(
        "plan",
        "channel",
        "--qubits",
        2,
        "--paulis",
        "entries.txt",
        "--epsilon",
        0.1,
        *SURE,
        "-o",
        "run",
    )
    serve(cli, tmp_path / "run", BODY, noisy_device())
    answer = cli("estimate", "run", "--json")
    assert set(answer["estimates"][0]) == {"input", "output", *KEYS}
    assert_rows(answer, entries(subject(), names), 0.1)


@pytest.mark.parametrize("form", ["01", "b8"])
def test_stim_runs_the_circuits_and_writes_the_shots(cli, form):
    Path("state.stim").write_text("H 0\nS 0\nCX 0 1 0 2 0 3 0 4\nX 4\nM 0 1 2 3 4")
    Path("paulis.txt").write_text("YXXXX\nZ0 Z4\nX0\n")
    question = ("--paulis", "paulis.txt", "--epsilon", 0.3, "--method", "two-copy", *SURE)
    cli("plan", "state", "state.stim", *question, "--no-calibration", "-o", "run")
    while circuits := cli("pending", "run", "--language", "stim", "--json")["circuits"]:
        for entry in circuits:
            sampler = stim.Circuit.from_file(f"run/{entry['file']}").compile_sampler()
            sampler.sample_write(entry["shots"], filepath=f"{entry['id']}.{form}", format=form)
            cli("add", "run", f"{entry['id']}.{form}", "--format", f"stim-{form}")
    assert_rows(cli("estimate", "run", "--json"), [1, -1, 0], 0.3)


def test_plan_then_run_fills_every_round(cli, files):
    cli(
        "plan",
        "state",
        "--qubits",
        3,
        "--paulis",
        "paulis.txt",
        "--epsilon",
        0.1,
        *SURE,
        "-o",
        "run",
    )
    assert all(row["value"] is None for row in cli("estimate", "run", "--json")["estimates"])
    assert "--subject" in cli("run", "run", status=2)
    cli("run", "run", "--subject", "state.qasm", "--readout-error", "0.02,0.08")
    assert_rows(
        cli("estimate", "run", "--json"), expectations(tilted(), ["IIY", "YZI", "XII"]), 0.1
    )


def test_both_layouts_of_bell_shots(cli):
    # Qubit 0 is |+> and qubit 1 is |1>. A square is 1 where its bits are always even.
    Path("blocks.txt").write_text("0000\n0010\n0100\n0110\n")
    Path("pairs.txt").write_text("0000\n0100\n0010\n0110\n")
    Path("paulis.txt").write_text("XI\nIZ\nZI\nIX\n")
    for layout in ("blocks", "pairs"):
        cli("import", "bell", f"{layout}.txt", "--format", "bits", "--layout", layout, "-o", layout)
        answer = cli("estimate", layout, "--paulis", "paulis.txt", "--json")
        assert [row["square"] for row in answer["estimates"]] == [1, 1, 0, 0]
        assert [row["value"] for row in answer["estimates"]] == [None] * 4
        assert (answer["queries"], answer["calibrated"]) == (8, False)
    assert "no question" in cli("estimate", "pairs", status=2)
    assert cli("properties", "pairs", "--subsystem", "1", "--json")["estimates"][0]["value"] == 1


def test_budget_shows_each_method(cli):
    answer = cli("budget", "state", "--qubits", 3, "--all", "--epsilon", 0.1, "--json")
    qubits = {row["method"]: row["qubits"] for row in answer["methods"]}
    assert answer["auto"] == "direct"
    assert (qubits["direct"], qubits["two-copy"]) == (3, 6)
    for row in answer["methods"]:
        assert all(isinstance(row[key], int) for key in ("queries", "shots", "circuits"))
    assert "out of reach" in cli("budget", "state", "--qubits", 3, "--all", "--epsilon", 1e-4)


LEARN = ("learn", "state", "state.qasm", "-o", "run")
PAULIS = ("--paulis", "bad.txt", "--epsilon", 0.1)
IMPORT = ("import", "bell", "bad.txt", "-o", "run", "--format")
MID_CIRCUIT = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];\ncreg c[1];\nmeasure q -> c;\nh q;'


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ((*LEARN, *PAULIS), "XII\nXI\n", "bad.txt: line 2"),
        ((*LEARN, *PAULIS), "XII\nXQI\n", "bad.txt: line 2"),
        ((*LEARN, "--paulis", "absent.txt", "--epsilon", 0.1), "", "absent.txt"),
        ((*LEARN, "--all", "--epsilon", 0), "", "positive"),
        ((*LEARN, "--all", "--epsilon", "nan"), "", "positive"),
        ((*LEARN, "--all", "--queries", 0.5), "", "whole number"),
        ((*LEARN, "--all"), "", "--epsilon"),
        ((*LEARN, "--all", "--epsilon", 0.1, "--queries", 9), "", "one of"),
        ((*LEARN, "--epsilon", 0.1), "", "--paulis"),
        ((*LEARN, "--all", *PAULIS), "XII", "only one"),
        ((*LEARN, "--all", "--epsilon", 0.1, "--delta", 95), "", "0.05"),
        ((*LEARN, "--all", "--epsilon", 0.1, "--method", "guess"), "", "two-copy"),
        ((*LEARN, "--all", "--epsilon", 0.1, "--noise", 2), "", "probability"),
        ((*LEARN, "--all", "--epsilon", 1e-6), "", "years"),
        ((*LEARN, "--all", "--queries", 1e15), "", "--max-queries"),
        (("plan", "state", "--qubits", 40, "--all", "--epsilon", 0.1, "-o", "run"), "", "--above"),
        (("plan", "state", "--qubits", 0, "--all", "--epsilon", 0.1, "-o", "run"), "", "qubits"),
        (("learn", "state", "bad.txt", "--all", "--epsilon", 0.1), MID_CIRCUIT, "line 5"),
        ((*IMPORT, "bits"), '{"00": -3}', "bad.txt"),
        ((*IMPORT, "qiskit"), '{"00": 0.5}', "bad.txt"),
        ((*IMPORT, "bits"), "[[1, -1], [-1, -1]]", "bad.txt"),
        ((*IMPORT, "bits"), "001\n", "3 bits"),
        ((*IMPORT, "bits", "--qubits", 2), "00\n", "bad.txt"),
        ((*IMPORT, "morse"), "00\n", "stim-01"),
        (("estimate", "run"), "", "not a run"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(cli, files, arguments, content, message):
    Path("bad.txt").write_text(content)
    before = set(Path().iterdir())
    assert message in cli(*arguments, status=2)
    assert set(Path().iterdir()) == before


def test_a_subject_too_large_to_simulate_leaves_no_run(cli):
    circuit = QuantumCircuit(20)
    circuit.t(0)
    Path("big.qasm").write_text(qasm2.dumps(circuit))
    Path("paulis.txt").write_text("Z0")
    question = ("--paulis", "paulis.txt", "--epsilon", 0.1, "-o", "run")
    assert "14" in cli("learn", "state", "big.qasm", *question, status=2)
    assert not Path("run").exists()


def test_help_imports_no_numerical_library():
    code = "import sys, bellscope.cli.main; print({'numpy', 'numba', 'qiskit'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
