"""Plan, run and estimate in one call; and what that would cost."""

from pathlib import Path
from typing import Any, Unpack

from bellscope.answers.result import Result
from bellscope.api import asking
from bellscope.api.run import Location, Run
from bellscope.backends import running, subjects
from bellscope.errors import InputError
from bellscope.runs.setup import Kind, check_size
from bellscope.runs.store import check_vacant


def learn_state(
    circuit: object,
    paulis: object = None,
    *,
    backend: object = None,
    path: Location | None = None,
    physical: bool = False,
    **options: Unpack[asking.Options],
) -> Result:
    """Learn Pauli expectations, or an `observable`, of the state that a circuit prepares."""
    return learn("state", circuit, paulis, backend=backend, path=path, physical=physical, **options)


def learn_channel(
    channel: object,
    entries: object = None,
    *,
    backend: object = None,
    path: Location | None = None,
    physical: bool = False,
    **options: Unpack[asking.Options],
) -> Result:
    """Learn entries, written `INPUT -> OUTPUT`, of a channel's Pauli transfer matrix."""
    return learn(
        "channel", channel, entries, backend=backend, path=path, physical=physical, **options
    )


def learn_hamiltonian(
    hamiltonian: object,
    terms: object = None,
    *,
    backend: object = None,
    path: Location | None = None,
    **options: Unpack[asking.Options],
) -> Result:
    """Learn the terms of an operator, or of a function from a time to its evolution's circuit."""
    return learn("hamiltonian", hamiltonian, terms, backend=backend, path=path, **options)


def learn(
    kind: Kind,
    subject: object,
    paulis: object = None,
    *,
    qubits: int | None = None,
    backend: object = None,
    path: Location | None = None,
    physical: bool = False,
    **options: Unpack[asking.Options],
) -> Result:
    """Plan a run, fill its rounds on `backend` and answer its question. `path` keeps the run."""
    if physical and not (isinstance(paulis, str) and paulis == "all"):
        raise InputError("--physical needs every value: use it with --all")
    if path is not None:
        check_vacant(Path(path))
    check_size(kind, 1)
    known, qubits = subjects.read(subject, kind, qubits, options.get("mapping"))
    backend, defaults = running.plan_defaults(backend, kind, options.get("seed"))
    if options.get("preparation_error") is not None:
        defaults["calibrate"] = True
    given: Any = defaults | {name: value for name, value in options.items() if value is not None}
    run = Run.plan(kind, known, paulis, qubits=qubits, **given)
    # A subject that is too large is refused before anything is written.
    running.check_fit(backend, run._record, known)
    if path is not None:
        run.save(path)
    return run.execute(backend).estimate(physical=physical)
