"""Plan, run and estimate in one call; and what that would cost."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from bellscope.api import asking, subjects
from bellscope.api.result import Result
from bellscope.api.run import Location, Run
from bellscope.backends.device import Device
from bellscope.backends.simulator import Simulator
from bellscope.errors import InputError
from bellscope.runs.question import Kind, check_size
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
    backend = Simulator() if backend is None else backend
    check_size(kind, 1)
    known, qubits = subjects.read(subject, kind, qubits, options.get("mapping"))
    if isinstance(backend, Simulator):
        if backend.seed is None:
            backend = replace(backend, seed=options.get("seed"))
        if options.get("seed") is None:
            options["seed"] = backend.seed
        if options.get("calibrate") is None:
            stated = options.get("preparation_error") is not None
            options["calibrate"] = backend.spoils_measurement or stated
        if options.get("equal_copies") is None:
            options["equal_copies"] = not backend.spoils_measurement
        if kind == "hamiltonian" and options.get("decay") is None:
            options["decay"] = bool(backend.noise or backend.decays)
        # A subject that is too large is refused before anything is written.
        subjects.load(backend, known, kind, qubits, options.get("method", "auto"))
    elif not isinstance(backend, Device):
        backend = Device(backend)
    return (
        Run.plan(kind, known, paulis, qubits=qubits, path=path, **options)
        .execute(backend)
        .estimate(physical=physical)
    )
