"""The bounds that `budget` shows for each kind of question."""

import math
from itertools import product

import pytest
import stim

from bellscope.errors import InputError
from bellscope.papers import bounds
from bellscope.questions.registry import ask

QUESTIONS = [
    ("state", 2000, ["Y" * 2000], {}),
    ("state", 1, ["I"], {}),
    ("state", 3, "all", {}),
    ("state", 2, None, {"observable": {"XY": 3.0, "ZI": -1.0}}),
    ("state", 2, None, {"observable": {"II": 3.0}}),
    ("state", 500, None, {"above": 0.3}),
    ("channel", 1000, ["X" * 1000 + " -> " + "Y" * 1000], {}),
    ("channel", 1, "all", {}),
    ("channel", 3, "diagonal", {"pauli_channel": True}),
    ("channel", 250, None, {"above": 0.3}),
    ("channel", 2, None, {"intended": stim.Circuit("CX 0 1")}),
    ("channel", 50, None, {"intended": stim.Circuit("CX 0 49")}),
    ("hamiltonian", 64, None, {"norm_bound": 1e30}),
    ("hamiltonian", 2, ["XY"], {"norm_bound": 1e-30}),
]


@pytest.mark.parametrize(("kind", "qubits", "paulis", "options"), QUESTIONS, ids=range(14))
def test_every_question_has_finite_bounds(kind, qubits, paulis, options):
    for delta in (1e-12, 1 / 3, 0.9):
        question = ask(kind, qubits, paulis, {"queries": 1000, "delta": delta} | options)
        for epsilon in (1e-12, 0.1, 0.3, 1e300):
            found = bounds.for_question(question, epsilon)
            assert found[0].side == "upper"
            assert all(0 < b.queries < math.inf and b.size for b in found)
            lower = [b for b in found if b.side == "lower"]
            assert all("all 4^n" in b.what for b in lower)
            assert not (lower and (delta > 0.5 or kind == "hamiltonian"))


@pytest.mark.parametrize("kind", ["state", "channel"])
def test_no_lower_bound_contradicts_the_upper_one(kind):
    for qubits, epsilon in product((1, 2, 5), (0.01, 0.25)):
        upper, *rest = bounds.for_question(ask(kind, qubits, "all", {"epsilon": epsilon}))
        (general,) = [b for b in rest if "any learner" in b.what]
        assert general.queries < upper.queries


def test_a_budget_needs_an_epsilon():
    with pytest.raises(InputError, match="epsilon"):
        bounds.for_question(ask("state", 1, "all", {"queries": 10}))
