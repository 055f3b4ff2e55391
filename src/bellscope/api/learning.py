"""Plan, run and estimate in one call."""

from pathlib import Path
from typing import Any, Unpack

from bellscope.answers.result import Result
from bellscope.api.gentle import learn_by_votes
from bellscope.api.run import Location, Run
from bellscope.backends import running, subjects
from bellscope.errors import InputError, renamed
from bellscope.keywords import GENTLE_VOTE, Options, spelled_out
from bellscope.questions.hamiltonian.answer import HamiltonianResult
from bellscope.runs.setup import Kind, check_size
from bellscope.runs.store import check_vacant


@spelled_out(Options, "state")
def learn_state(
    circuit: object,
    paulis: object = None,
    *,
    backend: object = None,
    path: Location | None = None,
    physical: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Learn Pauli expectations, an `observable` or a fidelity of the state that a circuit prepares.

    Args:
        circuit: An SDK's circuit, OpenQASM or Stim as text or as a file, or a state as an array.
        paulis: Strings such as "XIY" or "X0 Y2", a file of them, or "all". Letter k is qubit k.
        backend: A `Simulator` (by default a perfect one), a `Device`, a sampler or a `Backend`.
        path: A new folder in which to keep the run.
        physical: With "all", give the values of the nearest valid state.

    >>> import bellscope as bs
    >>> from qiskit import QuantumCircuit
    >>> circuit = QuantumCircuit(2)
    >>> _ = circuit.h(0), circuit.cx(0, 1), circuit.s(1)
    >>> result = bs.learn_state(circuit, ["XY", "ZI"], epsilon=0.05)
    >>> result["XY"].value, result["ZI"].high - result["ZI"].low <= 0.1001
    (1.0, True)
    """
    return learn("state", circuit, paulis, backend=backend, path=path, physical=physical, **options)


@spelled_out(Options, "channel")
def learn_channel(
    channel: object,
    entries: object = None,
    *,
    backend: object = None,
    path: Location | None = None,
    physical: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Learn entries of a channel's Pauli transfer matrix, a prediction, or a fidelity.

    Args:
        channel: A circuit as for `learn_state`, a unitary, Kraus matrices or an SDK's channel.
        entries: Strings such as "XI -> XX", input first; a file of them; "all" or "diagonal".
        backend: A `Simulator` (by default a perfect one), a `Device`, a sampler or a `Backend`.
        path: A new folder in which to keep the run.
        physical: With "all", give the values of the nearest valid channel.

    >>> import bellscope as bs
    >>> bs.learn_channel("CX 0 1", ["YY -> XZ"], epsilon=0.05)["YY -> XZ"].value
    -1.0
    """
    with renamed("paulis", "entries"):
        return learn(
            "channel", channel, entries, backend=backend, path=path, physical=physical, **options
        )


@spelled_out(Options, "hamiltonian")
def learn_hamiltonian(
    hamiltonian: object,
    terms: object = None,
    *,
    backend: object = None,
    path: Location | None = None,
    **options: Unpack[Options],
) -> HamiltonianResult:
    """Learn a Hamiltonian's terms from its evolution.

    Args:
        hamiltonian: An operator, its file, or a function from a time to its evolution's circuit.
        terms: The Paulis that it has, if you know them. Otherwise they are searched for.
        backend: A `Simulator` (by default a perfect one), a `Device`, a sampler or a `Backend`.
        path: A new folder in which to keep the run.

    >>> import bellscope as bs
    >>> result = bs.learn_hamiltonian({"XY": 0.5, "ZI": -0.3}, epsilon=0.05, seed=1)
    >>> abs(result["ZI"].value + 0.3) < 0.1
    True
    """
    with renamed("paulis", "terms"):
        result = learn("hamiltonian", hamiltonian, terms, backend=backend, path=path, **options)
    assert isinstance(result, HamiltonianResult)
    return result


@spelled_out(Options)
def learn(
    kind: Kind,
    subject: object,
    paulis: object = None,
    *,
    qubits: int | None = None,
    backend: object = None,
    path: Location | None = None,
    physical: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Plan a run, fill its rounds and answer its question, for a subject of any `kind`.

    `qubits` is the subject's size, where it does not tell that itself. The other arguments are
    those of `learn_state`, `learn_channel` and `learn_hamiltonian`.

    >>> import bellscope as bs
    >>> bs.learn("state", "X 1", ["IZ"], epsilon=0.1)["IZ"].value
    -1.0
    """
    if options.get("method") == GENTLE_VOTE:
        return learn_by_votes(kind, subject, paulis, qubits, backend, path, physical, options)
    if physical and not (isinstance(paulis, str) and paulis == "all"):
        raise InputError("--physical needs every value: use it with --all")
    if path is not None:
        check_vacant(Path(path))
    check_size(kind, 1)
    known, qubits = subjects.read(subject, kind, qubits, options.get("mapping"))
    backend, defaults = running.plan_defaults(backend, kind, options.get("seed"))
    if options.get("preparation_error") is not None:
        defaults["calibrate"] = True
    if options.get("dissipators"):
        defaults["decay"] = True
    given: Any = defaults | {name: value for name, value in options.items() if value is not None}
    run = Run.plan(kind, known, paulis, qubits=qubits, **given)
    if path is not None:
        # What is too large or too dear is refused before anything is written.
        run._runner(backend, known, keeps_shots=True)
        run.save(path)
    return run.execute(backend).estimate(physical=physical)
