"""The subject in a run's folder. No learner may import this module."""

from bellscope.circuits.gates import Circuit
from bellscope.circuits.states import GivenState
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.codec import circuit_from, circuit_values, read_arrays, write_arrays
from bellscope.runs.store import Store


def write_subject(store: Store, subject: Circuit | PauliSum) -> None:
    if isinstance(subject, GivenState):
        write_arrays(store, "state.npz", {"state": subject.state})
    elif isinstance(subject, Circuit):
        store.write_json("subject.json", circuit_values(subject))
    else:
        paulis, coefficients = subject.paulis.codes, subject.coefficients
        write_arrays(store, "subject.npz", {"paulis": paulis, "coefficients": coefficients})


def read_subject(store: Store) -> Circuit | PauliSum | None:
    if "subject.npz" in store.manifest["files"]:
        arrays = read_arrays(store, "subject.npz")
        return PauliSum(PauliList(arrays["paulis"]), arrays["coefficients"])
    if "state.npz" in store.manifest["files"]:
        return GivenState(read_arrays(store, "state.npz")["state"])
    if "subject.json" in store.manifest["files"]:
        return circuit_from(store.read_json("subject.json"))
    return None
