"""Files from a block's shared text are those that each circuit's own gates give."""

import pytest
from truth import tilted

import bellscope as bs
from bellscope.circuits.gates import fill
from bellscope.formats.circuit_export import to_qasm2
from bellscope.runs.sequences import circuit_of

LAYER = "CZ 0 1\nISWAP 2 3"
PLANS = {
    "direct": ("state", tilted(), {"paulis": ["XYZ", "ZIX"], "method": "direct"}),
    "entangling": ("state", tilted(), {"paulis": "all", "method": "direct", "entangling": True}),
    "two-copy": ("channel", "CX 0 1", {"paulis": "all", "method": "two-copy"}),
    "inputs": ("channel", "I 0", {"paulis": "all", "method": "prepare-measure"}),
    "errors": ("channel", LAYER, {"intended": LAYER, "errors": True}),
    "quenches": ("hamiltonian", None, {"qubits": 2, "norm_bound": 1, "no_ancillas": True}),
}


@pytest.mark.parametrize(
    ("plan", "calibrate"),
    [(plan, on) for plan in PLANS for on in (True, False) if on or plan != "errors"],
)
def test_each_file_is_its_lowered_circuit(plan, calibrate):
    kind, subject, question = PLANS[plan]
    circuits = bs.Run.plan(kind, subject, epsilon=0.05, calibrate=calibrate, **question).pending()
    for circuit in circuits[:: len(circuits) // 100 + 1]:
        gates = circuit_of(circuit._block, circuit._row)
        if subject is None:
            assert circuit.to_qasm2() == to_qasm2(gates, declare=circuit._slot)
        else:
            assert circuit.to_qasm2() == to_qasm2(fill(gates, circuit._subject))


def test_a_file_is_written_again_only_if_it_differs(tmp_path):
    [circuit] = bs.Run.plan("state", "H 0", ["X"], queries=10, calibrate=False).pending()
    path = circuit.write(tmp_path / "circuits")
    first = path.stat().st_ino
    assert circuit.write(path.parent).stat().st_ino == first
    path.write_text("damaged")
    assert circuit.write(path.parent).read_text() == circuit.to_qasm2()
    assert list(path.parent.iterdir()) == [path]
