"""Simulate the gentle vote: take the Bell shots, fill a register, and hand both to the learner."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bellscope.api.run import Run
from bellscope.backends import subjects
from bellscope.backends.simulators.faults import DESCRIPTIONS
from bellscope.backends.simulators.loaded import Loaded
from bellscope.backends.simulators.memory import Register, stored_state
from bellscope.backends.simulators.simulator import Simulator
from bellscope.errors import InputError, OutOfReachError, whole
from bellscope.formats.circuits import read_subject
from bellscope.keywords import Options, completed
from bellscope.methods.gentle_vote import Constants, bell_shots_for, check_accuracy, check_copies
from bellscope.methods.imports import from_bell
from bellscope.paulis.lists import Z
from bellscope.questions.rows.question import read_rows
from bellscope.questions.rows.voting import GentleResult, vote_on_signs, voting_order
from bellscope.runs.blocks import Block
from bellscope.runs.setup import KINDS, Kind, Setup, all_paulis, check_size
from bellscope.runs.shots import Shots
from bellscope.wording import flag_of

# Chosen by hand, to bound the memory of all shots and of one batch of them.
MAX_BELL_SHOTS = 100_000_000
_SHOTS_AT_ONCE = 1 << 20
_HONOURED = ("method", "epsilon", "delta", "seed")


def learn_gently(
    circuit: object,
    paulis: object,
    epsilon: float,
    *,
    kind: Kind = "state",
    delta: float = 0.05,
    constants: Constants = "sharp",
    bell_shots: int | None = None,
    copies: int | None = None,
    noise: float = 0.0,
    seed: int | None = None,
) -> GentleResult:
    """A state's Paulis, or a channel's entries, within `epsilon` with probability 1 - `delta`.

    `bell_shots` and `copies`, which is the register's size, default to what that takes. With fewer
    the intervals still hold, and are wider. `noise` is as for `Simulator`.
    """
    _check_kind(kind)
    check_accuracy(epsilon, delta, constants)
    subject, simulator = read_subject(circuit, kind), Simulator(noise, seed=seed)
    setup = Setup(kind=kind, qubits=subject.qubits)
    listed = read_rows(paulis, setup)
    asked = all_paulis(kind, setup.qubits) if listed is None else listed
    distinct, places = asked.without_identity()
    if not len(distinct):
        raise InputError("the identity is always 1. Ask for at least one other Pauli")
    shots = whole(bell_shots, "bell_shots")
    if shots is None:
        shots = bell_shots_for(len(distinct), epsilon, delta / 2, constants)
    if shots < 1:
        raise InputError(f"bell_shots must be 1 or more; got {shots}")
    if shots > MAX_BELL_SHOTS:
        raise OutOfReachError(
            f"{shots:,} Bell shots is more than the limit of {MAX_BELL_SHOTS:,}. Raise epsilon"
        )
    copies = None if copies is None else check_copies(copies)
    loaded = simulator.load(subject, setup.choi)
    state = stored_state(subject, simulator.noise, setup.choi)
    rng = np.random.default_rng(simulator.seed)
    squares = _bell_run(loaded, setup, shots, rng).estimate(distinct).columns.square

    def store(size: int) -> Register:
        register = Register(state, size, int(rng.integers(1 << 53)))
        register.check_fit(distinct[voting_order(squares, epsilon)])
        return register

    found = vote_on_signs(
        distinct,
        squares,
        shots,
        store,
        epsilon,
        kind=kind,
        delta=delta,
        constants=constants,
        copies=copies,
    )
    return replace(found, paulis=asked, columns=found.columns.with_identity()[places])


def learn_by_votes(
    kind: Kind,
    subject: object,
    paulis: object,
    qubits: int | None,
    backend: object,
    path: object,
    physical: bool,
    options: Mapping[str, object],
) -> GentleResult:
    """`learn` with the method `gentle-vote`, which refuses every option that it cannot honour."""
    _check_kind(kind)
    if path is not None:
        raise InputError(
            "--method gentle-vote keeps no run, because a run folder cannot hold votes on a "
            "quantum memory. Leave out --output, and save the answer as CSV or JSON"
        )
    values, simulator = completed(options, Options), _ideal_simulator(backend)
    for name, value in (values | {"physical": physical}).items():
        if name not in _HONOURED and value is not None and value is not False:
            option = "calibration" if name == "calibrate" else flag_of(name)
            raise InputError(
                f"{option} does not go with --method gentle-vote, which learns --paulis or --all "
                "to within --epsilon by ideal measurements. Leave it out, or choose another method"
            )
    if paulis is None or values["epsilon"] is None:
        raise InputError("--method gentle-vote needs --epsilon, and --paulis or --all")
    return learn_gently(
        subjects.read(subject, kind, qubits)[0],
        paulis,
        float(values["epsilon"]),
        kind=kind,
        delta=float(values["delta"]),
        noise=simulator.noise,
        seed=values["seed"] if simulator.seed is None else simulator.seed,
    )


def _check_kind(kind: Kind) -> None:
    check_size(kind, 1)
    if KINDS[kind].timed:
        raise InputError("--method gentle-vote is for states and channels")


def _ideal_simulator(backend: object) -> Simulator:
    simulator = Simulator() if backend is None else backend
    if not isinstance(simulator, Simulator):
        raise InputError(
            "--method gentle-vote runs only on the built-in simulator, because it keeps copies in "
            "a quantum memory. On a device, choose --method two-copy"
        )
    perfect = Simulator(simulator.noise)
    faults = [n for n in (*DESCRIPTIONS, "jumps") if getattr(simulator, n) != getattr(perfect, n)]
    if faults:
        raise InputError(
            "--method gentle-vote simulates a perfect chip, with only the subject's --noise, and "
            f"this one has {', '.join(map(flag_of, faults))}. Leave out the chip's faults, or "
            "choose --method two-copy"
        )
    return simulator


def _bell_run(loaded: Loaded, setup: Setup, shots: int, rng: np.random.Generator) -> Run:
    """Exactly so many Bell shots. A planned run would spend some queries on one-copy signs."""
    bases, row = np.full((1, setup.width), Z, np.uint8), np.zeros(1, np.int64)
    block = Block(bases, np.array([shots]), copies=2, choi=setup.choi)
    counts = np.diff(np.r_[0:shots:_SHOTS_AT_ONCE, shots])
    packed = np.vstack([loaded.sample(block, row, count, rng) for count in counts[:, None]])
    return Run(from_bell([Shots(packed, block.wires)], setup.kind, "blocks"))
