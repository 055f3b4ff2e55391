"""Several observables at once, against dense matrices."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector
from truth import tilted

import bellscope as bs

FIRST = SparsePauliOp(["IIZ", "YXX", "III", "IYI"], [-1, 0.5, 2, 0.7])
SECOND = SparsePauliOp(["IYX", "IIZ", "ZIZ"], [0.1, 0.3, -0.2])


def true(operator):
    return Statevector(tilted()).expectation_value(operator).real


@pytest.mark.parametrize(
    "backend", [bs.Simulator(seed=1), bs.Simulator(readout_error=(0.02, 0.05), seed=1)]
)
@pytest.mark.parametrize("method", ["direct", "shadows"])
def test_each_reaches_epsilon_and_all_hold_together(backend, method, tmp_path):
    options = {"epsilon": 0.05, "delta": 1e-6, "method": method, "path": tmp_path}
    result = bs.learn_state(
        tilted(), observable=[FIRST, SECOND, "3 III"], backend=backend, **options
    )
    assert not result.warnings
    for total, value in zip(result.totals, [true(FIRST), true(SECOND), 3], strict=True):
        assert total.low <= value <= total.high <= total.low + 0.1 + total.systematic + 1e-9
    assert bs.Run.open(tmp_path).estimate().to_dict() == result.to_dict()
    with pytest.raises(bs.InputError, match="totals"):
        _ = result.total


def test_observables_of_one_basis_share_their_shots():
    circuit, options = "H 0 1 2 3 4 5 6 7", {"epsilon": 0.05, "seed": 1}
    one = bs.learn_state(circuit, observable="Z0", **options)
    eight = bs.learn_state(circuit, observable=[f"Z{k}" for k in range(8)], **options)
    assert one.queries < eight.queries < 2 * one.queries


def test_intervals_widen_to_hold_together():
    run = bs.Run.from_basis_shots({"ZY": {"00": 600, "01": 300, "11": 100}}, "bits")
    alone, joint = run.estimate(observable="ZI").total, run.estimate(observable=["ZI", "IY"]).totals
    assert [own.value for own in joint] == pytest.approx([0.8, 0.2])
    assert joint[0].high - joint[0].low > alone.high - alone.low


@pytest.mark.parametrize(
    ("observable", "values"),
    [
        ([("ZI", 1), ("IY", 2)], [1.2]),
        ([(np.float64(2), SparsePauliOp("IZ"))], [1.6]),
        (("ZI", 2), [1.6]),
        ([{"ZI": 1}, [("IY", 2), ("ZI", 1)]], [0.8, 1.2]),
        (("0.5 Z0 + Y1", "ZY"), [0.6, 0.4]),
        (SparsePauliOp(["IZ", "YI"]).paulis, [0.8, 0.2]),
    ],
)
def test_pairs_are_terms_and_other_items_are_observables(observable, values):
    run = bs.Run.from_basis_shots({"ZY": {"00": 600, "01": 300, "11": 100}}, "bits")
    assert [own.value for own in run.estimate(observable=observable).totals] == pytest.approx(
        values
    )
    with pytest.raises(bs.InputError, match="mixes"):
        run.estimate(observable=[("ZI", 1), "IY"])


def test_a_channel_predicts_each_observable():
    asked = {"observable": ["Y", "X"], "input_state": "+"}
    first, second = bs.learn_channel("S 0", epsilon=0.1, delta=1e-6, **asked).totals
    assert 0.8 < first.low <= 1 <= first.high
    assert second.low < 0 < second.high


def test_an_observable_that_a_screen_settles_has_a_value():
    result = bs.learn_state("H 0 1", observable="0.1 ZY + 2 I", epsilon=0.05, method="two-copy")
    assert (result.total.value, result.warnings) == (2, ())


def test_a_repeated_option_gives_a_row_for_each(cli, tmp_path):
    for name, text in {"plus.stim": "H 0", "a.txt": "2 X", "b.txt": "-1 X"}.items():
        (tmp_path / name).write_text(text)
    asked = "--observable", "a.txt", "--observable", "b.txt", "--epsilon", 0.1
    rows = cli("learn", "state", "plus.stim", *asked, "--json", "--csv", "out.csv")["estimates"]
    assert {row["observable"]: round(row["value"]) for row in rows} == {"total 1": 2, "total 2": -1}
    assert "total 2,-1" in (tmp_path / "out.csv").read_text()


def test_fermionic_operators_take_a_named_mapping():
    from openfermion import FermionOperator

    numbers = [FermionOperator(f"{mode}^ {mode}") for mode in (0, 1)]
    for mapping, filled in (("jordan-wigner", [1, 0]), ("bravyi-kitaev", [1, 1])):
        result = bs.learn_state("X 0\nI 1", observable=numbers, mapping=mapping, epsilon=0.1)
        assert [own.value for own in result.totals] == pytest.approx(filled)
    found = bs.learn_hamiltonian(numbers[0], mapping="jordan-wigner", epsilon=0.1, delta=1e-6)
    assert found["Z"].low <= -0.5 <= found["Z"].high
