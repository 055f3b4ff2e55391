"""Questions and rounds as JSON and plain arrays. docs/run-format.md specifies them.

The keys below are the format. A field that is renamed has to be mapped to its old key here.
"""

import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bellscope.arrays import Array
from bellscope.circuits.gates import Circuit, Gate
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block, Split
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.runs.store import Store

SETUP_KEYS = (
    "kind", "qubits", "intended", "epsilon", "queries", "delta", "method", "entangling", "decay",
    "pauli_channel", "calibrate", "preparation_error", "equal_copies", "max_queries", "seed",
    "shots", "max_circuits", "min_shots",
)  # fmt: skip
ROUND_KEYS = ("method", "purpose", "share", "stake", "note", "chosen", "facts", "random_bases")
BLOCK_KEYS = (
    "bases", "shots", "copies", "source", "choi", "gates", "memory", "slot", "bias", "frames",
    "flips", "pair_frames", "inner_frames", "wait_frames", "inputs", "targets", "axes", "time",
    "depth", "prepared", "repeat_frames", "experiment",
)  # fmt: skip
SPLIT_KEYS = ("split_bases", "split_settings", "split_terms", "split_portions")
"""A block's `split`, field by field."""


def write_question(store: Store, setup: Setup, asked: Mapping[str, Any]) -> None:
    """`asked` has the keys of the question's own type: plain values, arrays and Pauli lists."""
    values = values_of(setup, SETUP_KEYS) | {
        key: value.codes if isinstance(value, PauliList) else value for key, value in asked.items()
    }
    values["intended"] = setup.intended and circuit_values(setup.intended)
    plain, arrays = _plain_and_arrays(values)
    store.write_json("question.json", plain)
    write_arrays(store, "question.npz", arrays)


def read_question(store: Store) -> tuple[Setup, dict[str, Any]]:
    values = store.read_json("question.json")
    for key, array in read_arrays(store, "question.npz").items():
        values[key] = PauliList(array) if array.dtype == np.uint8 else array
    if "intended" in values:
        values["intended"] = circuit_from(values["intended"])
    values.setdefault("asks", _asks_in_version_1(values))
    return Setup(**{key: values.pop(key) for key in SETUP_KEYS if key in values}), values


def _asks_in_version_1(values: Mapping[str, Any]) -> str:
    """That version did not name the type of a question, but its keys tell."""
    if values["kind"] == "hamiltonian":
        return "hamiltonian"
    if "above" in values:
        return "search"
    if "coefficients" in values:
        return "summed-fidelity" if "intended" in values else "observables"
    if "listed" in values or values.get("everything"):
        return "rows"
    return "sampled-fidelity" if "intended" in values else "nothing"


def write_round(store: Store, index: int, round_: Round) -> None:
    parts = [_plain_and_arrays(_block_values(block)) for block in round_.blocks]
    plain, arrays = _plain_and_arrays(values_of(round_, ROUND_KEYS))
    arrays |= {
        f"{j}.{key}": array for j, part in enumerate(parts) for key, array in part[1].items()
    }
    store.write_json(f"rounds/{index + 1}.json", plain | {"blocks": [part[0] for part in parts]})
    write_arrays(store, f"rounds/{index + 1}.npz", arrays)


def read_round(store: Store, index: int) -> Round:
    values = store.read_json(f"rounds/{index + 1}.json")
    blocks = values.pop("blocks")
    for name, array in read_arrays(store, f"rounds/{index + 1}.npz").items():
        block, _, key = name.rpartition(".")
        (blocks[int(block)] if block else values)[key] = array
    # Version 1 told this by the method alone.
    values.setdefault("random_bases", values["method"] == "shadows")
    return Round(tuple(map(_block, blocks)), **values)


def values_of(instance: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(instance, key) for key in keys}


def circuit_values(circuit: Circuit) -> dict[str, Any]:
    return values_of(circuit, ("qubits", "gates"))


def circuit_from(values: dict[str, Any]) -> Circuit:
    return Circuit(values["qubits"], _gates(values["gates"]))


def write_arrays(store: Store, name: str, arrays: Mapping[str, Array]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    store.write(name, [buffer.getvalue()])


def read_arrays(store: Store, name: str) -> dict[str, Array]:
    return dict(np.load(io.BytesIO(store.read(name).tobytes()), allow_pickle=False))


def _plain_and_arrays(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Array]]:
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return {k: v for k, v in values.items() if k not in arrays and v is not None}, arrays


def _block_values(block: Block) -> dict[str, Any]:
    split = dict(zip(SPLIT_KEYS, block.split, strict=True)) if block.split else {}
    return values_of(block, BLOCK_KEYS) | split


def _block(values: dict[str, Any]) -> Block:
    if SPLIT_KEYS[0] in values:
        values["split"] = Split(*map(values.pop, SPLIT_KEYS))
    tuples: dict[str, Any] = {
        key: tuple(value) for key, value in values.items() if isinstance(value, list)
    }
    tuples["gates"] = _gates(values["gates"])
    return Block(**values | tuples)


def _gates(rows: Iterable[Any]) -> tuple[Gate, ...]:
    return tuple(Gate(name, tuple(qubits), tuple(params)) for name, qubits, params in rows)
