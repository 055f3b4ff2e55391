"""Questions, rounds and subjects as JSON and plain arrays. docs/run-format.md specifies them."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from bellscope.arrays import Array
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.states import GivenState
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.runs.store import Store


def write_question(store: Store, question: Setup) -> None:
    values = _fields(question)
    values["listed"] = None if question.listed is None else question.listed.codes
    values["intended"] = question.intended and _fields(question.intended)
    plain, arrays = _split(values)
    store.write_json("question.json", plain)
    write_arrays(store, "question.npz", arrays)


def read_question(store: Store) -> Setup:
    values = store.read_json("question.json") | read_arrays(store, "question.npz")
    if "listed" in values:
        values["listed"] = PauliList(values["listed"])
    if "intended" in values:
        values["intended"] = _circuit(values["intended"])
    return Setup(**values)


def write_round(store: Store, index: int, round_: Round) -> None:
    parts = [_split(_fields(block)) for block in round_.blocks]
    arrays = {f"{j}.{key}": array for j, part in enumerate(parts) for key, array in part[1].items()}
    described, own = _split(_fields(round_) | {"blocks": [plain for plain, _ in parts]})
    store.write_json(f"rounds/{index + 1}.json", described)
    write_arrays(store, f"rounds/{index + 1}.npz", arrays | own)


def read_round(store: Store, index: int) -> Round:
    values = store.read_json(f"rounds/{index + 1}.json")
    blocks = values.pop("blocks")
    for name, array in read_arrays(store, f"rounds/{index + 1}.npz").items():
        block, _, key = name.rpartition(".")
        (blocks[int(block)] if block else values)[key] = array
    values.setdefault("random_bases", values["method"] == "shadows")
    return Round(tuple(map(_block, blocks)), **values)


def write_subject(store: Store, subject: Circuit | PauliSum) -> None:
    if isinstance(subject, GivenState):
        write_arrays(store, "state.npz", {"state": subject.state})
    elif isinstance(subject, Circuit):
        store.write_json("subject.json", _fields(subject))
    else:
        arrays: dict[str, Array] = {
            "paulis": subject.paulis.codes,
            "coefficients": subject.coefficients,
        }
        write_arrays(store, "subject.npz", arrays)


def read_subject(store: Store) -> Circuit | PauliSum | None:
    if "subject.npz" in store.manifest["files"]:
        arrays = read_arrays(store, "subject.npz")
        return PauliSum(PauliList(arrays["paulis"]), arrays["coefficients"])
    if "state.npz" in store.manifest["files"]:
        return GivenState(read_arrays(store, "state.npz")["state"])
    if "subject.json" in store.manifest["files"]:
        return _circuit(store.read_json("subject.json"))
    return None


def write_arrays(store: Store, name: str, arrays: Mapping[str, Array]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    store.write(name, [buffer.getvalue()])


def read_arrays(store: Store, name: str) -> dict[str, Array]:
    return dict(np.load(io.BytesIO(store.read(name).tobytes()), allow_pickle=False))


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _split(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Array]]:
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return {k: v for k, v in values.items() if k not in arrays and v is not None}, arrays


def _block(values: dict[str, Any]) -> Block:
    tuples: dict[str, Any] = {
        key: tuple(value) for key, value in values.items() if isinstance(value, list)
    }
    tuples["gates"] = _gates(values["gates"])
    return Block(**values | tuples)


def _circuit(values: dict[str, Any]) -> Circuit:
    return Circuit(values["qubits"], _gates(values["gates"]))


def _gates(rows: Iterable[Any]) -> tuple[Gate, ...]:
    return tuple(Gate(name, tuple(qubits), tuple(params)) for name, qubits, params in rows)
