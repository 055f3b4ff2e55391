"""The method and the question of docs/architecture.md work once they are registered."""

import re
from pathlib import Path
from typing import Annotated

import pytest
import truth
from qiskit.quantum_info import DensityMatrix

import bellscope as bs
from bellscope import keywords
from bellscope.methods import registry as methods
from bellscope.questions import registry as questions

PAGE = Path(__file__).resolve().parents[1] / "docs" / "architecture.md"
SURE = {"delta": 1e-6}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    toys = {}
    for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S):
        # Each block has to bring its own imports.
        exec(block, names := {"__name__": "__main__"})
        toys |= names
    keyword = Annotated[bool, keywords.Keyword("Learn the purity.", default=False)]
    monkeypatch.setitem(keywords.Options.__annotations__, "purity", keyword)
    methods.FOR_PAULIS.append(toys["OneByOne"]())
    questions.QUESTIONS.append(toys["Purity"])
    yield
    methods.FOR_PAULIS.pop()
    questions.QUESTIONS.pop()


def test_a_new_method_is_priced_calibrated_and_stored(tmp_path):
    rows, circuit = ["XYZ", "YII", "IYZ"], truth.tilted()
    prices = {f.method: f for f in bs.budget("state", 3, rows, queries=100, calibrate=False)}
    assert prices["one-by-one"].circuits == 3 > prices["direct"].circuits
    how = {"method": "one-by-one", "backend": bs.Simulator.typical(init_error=0), "epsilon": 0.05}
    bs.learn_state(circuit, rows, path=tmp_path / "run", **how, **SURE)
    result = bs.Run.open(tmp_path / "run").estimate()
    assert (result.method, result.calibrated) == ("one-by-one", True)
    truth.assert_within(result, truth.expectations(circuit, rows), 0.05)


def test_a_new_question_is_priced_stored_and_answered(tmp_path):
    state = DensityMatrix([[0.8, -0.2j], [0.2j, 0.2]])
    assert bs.budget("state", 1, purity=True, queries=40_000)[0].qubits == 2
    bs.learn_state(state, purity=True, queries=40_000, path=tmp_path / "run", **SURE)
    result = bs.Run.open(tmp_path / "run").estimate()
    assert result.purity.low <= state.purity().real <= result.purity.high < result.purity.low + 0.1
    assert result.details["purity"]["value"] == result.purity.value
    assert "Purity: " in result.table()
    with pytest.raises(bs.InputError, match="`purity` does not go with `paulis`"):
        bs.learn_state(state, ["X"], purity=True, queries=100)
    assert bs.learn_state(state, ["X"], purity=False, queries=100).labels == ["X"]
