"""Every type of question, and how keywords and stored runs become one."""

import operator
import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bellscope.answers.intended import read_intended
from bellscope.errors import InputError, whole
from bellscope.keywords import GENTLE_VOTE, Options, What, completed, declared
from bellscope.questions.entropy.question import Entropy
from bellscope.questions.fidelity.question import SampledFidelity, SummedFidelity
from bellscope.questions.gate_errors.question import GateErrors, RepeatedFidelity
from bellscope.questions.hamiltonian.question import Hamiltonian
from bellscope.questions.imported import Imported
from bellscope.questions.observable.question import Observables
from bellscope.questions.question import Keywords, Question
from bellscope.questions.rows.question import Rows
from bellscope.questions.search.question import Search
from bellscope.runs.record import Record
from bellscope.runs.setup import Kind, Setup, check_size
from bellscope.wording import flag_of

QUESTIONS: list[type[Question[Any]]] = [
    Hamiltonian,
    GateErrors,
    Entropy,
    Search,
    Observables,
    Rows,
    RepeatedFidelity,
    SampledFidelity,
    SummedFidelity,
    Imported,
]
"""Keywords go to the first type that they ask."""


def ask(kind: Kind, qubits: int, paulis: object, options: Mapping[str, object]) -> Question[Any]:
    """A question to plan for."""
    values = completed(options, Options)
    if values["method"] == GENTLE_VOTE:
        raise InputError(
            "--method gentle-vote keeps copies in a quantum memory, so it has no rounds "
            "to plan or forecast. Simulate it with `bellscope learn`, or choose --method two-copy"
        )
    check_size(kind, qubits)
    given, preparation = _given(kind, values | {"paulis": paulis}), values["preparation_error"]
    setup = Setup(
        kind=kind,
        qubits=operator.index(qubits),
        epsilon=None if values["epsilon"] is None else float(values["epsilon"]),
        queries=whole(values["queries"], "--queries"),
        shots=whole(values["shots"], "--shots"),
        max_circuits=whole(values["max_circuits"], "--max-circuits"),
        min_shots=whole(given.get("min_shots", 1), "--min-shots") or 0,
        delta=float(values["delta"]),
        method=values["method"],
        entangling=bool(values["entangling"]),
        pauli_channel=bool(values["pauli_channel"]),
        calibrate=bool(given.get("calibrate", preparation is not None)),
        preparation_error=None if preparation is None else float(preparation),
        equal_copies=bool(values["equal_copies"]),
        max_queries=whole(values["max_queries"], "--max-queries"),
        seed=operator.index(given["seed"]) if "seed" in given else secrets.randbits(53),
    )
    question = _type_asked(kind, given).read(_with_intended(setup, given), given)
    question.check()
    return question


def ask_later(
    planned: Question[Any], paulis: object, physical: bool, what: Mapping[str, object]
) -> Question[Any]:
    """A question about a run's shots; with no keyword, the one that they were taken for."""
    values = completed(what, What) | {"paulis": paulis, "physical": physical or None}
    if not (given := _given(planned.kind, values)).keys() - {"mapping"}:
        return planned
    asked = _type_asked(planned.kind, given)
    setup = Setup(**planned.shared())
    if not given.keys() <= {"physical", "mapping"}:
        setup = replace(setup, intended=None)
    return planned.revised(given) or asked.read(_with_intended(setup, given), given)


def stored_form(question: Question[Any]) -> dict[str, Any]:
    return {"asks": question.asks} | {key: getattr(question, key) for key in question.stored_keys}


def question_of(record: Record) -> Question[Any]:
    asked = next((t for t in QUESTIONS if t.asks == record.asked["asks"]), None)
    if asked is None:
        raise InputError(f"this run asks for {record.asked['asks']!r}. Upgrade bellscope")
    stored = {key: record.asked[key] for key in asked.stored_keys if key in record.asked}
    return asked(**record.setup.shared(), **stored)


def _given(kind: Kind, values: Mapping[str, object]) -> Keywords:
    given = {name: value for name, value in values.items() if value is not None}
    for name, (_, keyword) in declared(Options).items():
        if keyword.default is False and not given.get(name):
            given.pop(name, None)
        if kind not in keyword.kinds and given.pop(name, False) is not False:
            subjects = " and ".join(f"{k}s" for k in keyword.kinds).replace("ham", "Ham")
            raise InputError(f"{_flag(name)} is for {subjects}")
    return given


def _type_asked(kind: Kind, given: Keywords) -> type[Question[Any]]:
    asked = next((t for t in QUESTIONS if t.is_asked(kind, given)), None)
    if asked is None:
        raise InputError(
            "say what to learn: --paulis, --observable, --all, --above, --entropy or --intended"
        )
    others = {keyword for t in QUESTIONS for keyword in t.keywords} - set(asked.keywords)
    if stray := next((name for name in given if name in others), None):
        named = (_flag(name, given[name]) for name in asked.keywords if name in given)
        cause = next(named, f"a {kind}")
        raise InputError(f"{_flag(stray, given[stray])} does not go with {cause}. Give only one")
    return asked


def _with_intended(setup: Setup, given: Keywords) -> Setup:
    if "intended" not in given:
        return setup
    return replace(setup, intended=read_intended(given["intended"], setup.qubits, setup.kind))


def _flag(name: str, value: object = None) -> str:
    is_word = name == "paulis" and isinstance(value, str) and value in ("all", "diagonal")
    return flag_of(str(value) if is_word else name)
