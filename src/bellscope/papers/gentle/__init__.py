"""Theorem 4 of Huang, Kueng and Preskill: magnitudes from Bell shots, signs by gentle votes."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, Protocol

import numpy as np
from scipy.special import betainc

from bellscope.answers.details import Detail, plain
from bellscope.answers.result import Result
from bellscope.api.run import Run
from bellscope.arrays import Floats
from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, OutOfReachError, whole
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.formats.circuits import read_subject
from bellscope.formats.paulis.operators import read_paulis
from bellscope.methods.imports import from_bell
from bellscope.papers.checks import check_count
from bellscope.papers.gentle.circuit import vote_circuit
from bellscope.papers.gentle.register import (
    DestructiveRegister,
    Register,
    check_copies,
    stored_state,
)
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.setup import all_paulis, check_delta
from bellscope.runs.shots import Shots
from bellscope.stats.binomial import mean_interval

__all__ = [
    "DestructiveRegister",
    "GentleResult",
    "Memory",
    "Register",
    "bell_shots_for",
    "learn_gently",
    "vote_circuit",
    "vote_copies",
    "vote_failure_bound",
    "vote_on_signs",
]

Constants = Literal["sharp", "paper"]
# Chosen by hand, to bound the memory of all shots and of one batch of them.
MAX_BELL_SHOTS = 100_000_000
_SHOTS_AT_ONCE = 1 << 20


class Memory(Protocol):
    """All that the learner can do with stored copies."""

    def vote(self, pauli: str, /) -> int:
        """Measure the majority of this Pauli over the copies: +1 or -1."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GentleResult(Result):
    """A `Result` whose `queries` are twice its `bell_shots`, and its `register_copies`."""

    bell_shots: int
    register_copies: int
    votes: int

    def _details(self) -> Iterator[Detail | None]:
        for name in ("bell_shots", "register_copies", "votes"):
            yield plain(name, getattr(self, name))


def learn_gently(
    circuit: object,
    paulis: object,
    epsilon: float,
    *,
    delta: float = 0.05,
    constants: Constants = "sharp",
    bell_shots: int | None = None,
    copies: int | None = None,
    noise: float = 0.0,
    seed: int | None = None,
) -> GentleResult:
    """Every Pauli within `epsilon`, with probability 1 - `delta`, by simulating Theorem 4.

    `bell_shots` and `copies`, which is the register's size, default to what that takes. With fewer
    the intervals still hold, and are wider. `noise` is as for `Simulator`.
    """
    _check(epsilon, delta, constants)
    subject, simulator = read_subject(circuit, "state"), Simulator(noise, seed=seed)
    everything = isinstance(paulis, str) and paulis == "all"
    qubits = subject.qubits
    asked = all_paulis("state", qubits) if everything else read_paulis(paulis, qubits)
    distinct, places = asked.without_identity()
    if not len(distinct):
        raise InputError("the identity is always 1. Ask for at least one other Pauli")
    shots = whole(bell_shots, "bell_shots")
    if shots is None:
        shots = bell_shots_for(len(distinct), epsilon, delta / 2, constants)
    if check_count(shots, "bell_shots") > MAX_BELL_SHOTS:
        raise OutOfReachError(
            f"{shots:,} Bell shots is more than the limit of {MAX_BELL_SHOTS:,}. Raise epsilon"
        )
    copies = None if copies is None else check_copies(copies)
    state, rng = stored_state(subject, noise), np.random.default_rng(simulator.seed)
    run, register_seed = _bell_run(simulator, subject, shots, rng), int(rng.integers(1 << 53))
    squares = run.estimate(distinct).columns.square
    found = vote_on_signs(
        distinct,
        squares,
        shots,
        lambda size: Register(state, size, register_seed),
        epsilon,
        delta=delta,
        constants=constants,
        copies=copies,
    )
    return replace(found, paulis=asked, columns=found.columns.with_identity()[places])


def vote_on_signs(
    paulis: PauliList,
    squares: Floats,
    bell_shots: int,
    store: Callable[[int], Memory],
    epsilon: float,
    *,
    delta: float = 0.05,
    constants: Constants = "sharp",
    copies: int | None = None,
) -> GentleResult:
    """Rule E.25: magnitudes from two-copy means, and signs from the memory `store(copies)`."""
    _check(epsilon, delta, constants)
    squares = np.asarray(squares, np.float64)
    if squares.shape != (len(paulis),) or not (np.abs(squares) <= 1).all() or bell_shots < 1:
        raise InputError("give one two-copy mean from -1 to 1 for each Pauli, and its shots")
    odd = np.rint(bell_shots * (1 - squares) / 2).astype(np.int64)
    bounds = mean_interval(odd, np.full(len(odd), bell_shots), delta / 2 / len(odd))
    least, most = np.sqrt(np.maximum(bounds, 0))
    magnitude = np.sqrt(np.maximum(squares, 0))
    voted = np.flatnonzero(magnitude > 2 * epsilon / 3)
    signs, trusted = np.zeros(len(odd)), np.zeros(len(odd), np.bool_)
    if not len(voted):
        copies = 0
    else:
        if copies is None:
            # The Bell shots are independent of the memory, so they may choose its size.
            known = least[voted] if constants == "sharp" else np.zeros(len(voted))
            copies = vote_copies(np.maximum(known, epsilon / 3), delta / 2, constants)
        memory = store(check_copies(copies))
        signs[voted] = [memory.vote(label) for label in paulis[voted].labels()]
        # A vote is disturbed only by those before it.
        trusted[voted] = 4 * np.cumsum(_wrong_majority(least[voted], copies)) <= delta / 2
    low = np.where(trusted & (signs > 0), least, -most)
    high = np.where(trusted & (signs < 0), -least, most)
    signed = Expectations.signed(signs * magnitude, low, high)
    columns = replace(
        signed, magnitude=magnitude, magnitude_low=least, magnitude_high=most, square=squares
    )
    warnings = []
    if uncertain := len(voted) - int(trusted.sum()):
        message = (
            f"{uncertain} of {len(voted)} voted signs are not certain enough, so their intervals "
            "allow either sign. Give more copies or Bell shots"
        )
        warnings.append(Caveat("signs-uncertain", message))
    if wide := int(np.count_nonzero(~columns.within(epsilon))):
        message = f"{wide} values are not known to within {epsilon:g}. Leave the sizes unset"
        warnings.append(Caveat("epsilon-not-reached", message))
    queries = int(2 * bell_shots + copies)
    return GentleResult(
        "state",
        paulis.qubits,
        "gentle-vote",
        queries,
        delta,
        calibrated=False,
        paulis=paulis,
        columns=columns,
        warnings=tuple(warnings),
        bell_shots=int(bell_shots),
        register_copies=int(copies),
        votes=len(voted),
    )


def bell_shots_for(count: int, epsilon: float, delta: float, constants: Constants = "sharp") -> int:
    """N₁: the Bell shots that rule E.25 needs for `count` Paulis, by Hoeffding's inequality.

    The paper takes each square to ε²/9 (Eq. E.22). ε²/3 is enough: a magnitude estimated above
    2ε/3 is then within ε/3, and any other is below ε.
    """
    _check(epsilon, delta, constants)
    if not count >= 1:
        raise InputError(f"the number of Paulis must be 1 or more; got {count}")
    error = epsilon**2 / (9 if constants == "paper" else 3)
    return math.ceil(2 * math.log(2 * count / delta) / error**2)


def vote_copies(magnitudes: object, delta: float, constants: Constants = "sharp") -> int:
    """N₂: an odd number of copies that gets all signs right, for magnitudes of at least these.

    `paper` is Lemma 5's 4·ln(2M/δ)/ε². `sharp` is the least with `vote_failure_bound` ≤ δ.
    """
    sizes = _magnitudes(magnitudes)
    _check(float(sizes.min()), delta, constants)
    half = math.ceil(4 * math.log(2 * len(sizes) / delta) / float(sizes.min()) ** 2) // 2
    if constants == "sharp":
        half = bisect_left(
            range(half), True, key=lambda k: vote_failure_bound(sizes, 2 * k + 1) <= delta
        )
    return 2 * half + 1


def vote_failure_bound(magnitudes: object, copies: int, constants: Constants = "sharp") -> float:
    """A bound on the chance that any of a row of votes on one register gives the wrong sign.

    `paper` is Lemma 4 with Hoeffding's tail. `sharp` is Gao's union bound for projective
    measurements, which is 4 times the sum of the undisturbed failures, with binomial tails.
    """
    sizes, copies = _magnitudes(magnitudes), check_copies(copies)
    _check_constants(constants)
    if constants == "paper":
        return min(1.0, len(sizes) * math.exp(-copies * sizes.min() ** 2 / 4))
    return min(1.0, 4 * float(_wrong_majority(sizes, copies).sum()))


def _wrong_majority(magnitudes: Floats, copies: int) -> Floats:
    """The chance that a vote on undisturbed copies is wrong: a binomial tail."""
    return np.asarray(betainc((copies + 1) / 2, (copies + 1) / 2, (1 - magnitudes) / 2))


def _bell_run(simulator: Simulator, subject: Circuit, shots: int, rng: np.random.Generator) -> Run:
    """Exactly so many Bell shots. A planned run would spend some queries on one-copy signs."""
    block = Block(np.full((1, subject.qubits), Z, np.uint8), np.array([shots]), copies=2)
    loaded, row = simulator.load(subject, choi=False), np.zeros(1, np.int64)
    counts = np.diff(np.r_[0:shots:_SHOTS_AT_ONCE, shots])
    packed = np.vstack([loaded.sample(block, row, count, rng) for count in counts[:, None]])
    return Run(from_bell([Shots(packed, block.wires)], "state", "blocks"))


def _magnitudes(source: object) -> Floats:
    sizes = np.atleast_1d(np.asarray(source))
    numeric = sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "iuf"
    if not (numeric and ((sizes >= 0) & (sizes <= 1)).all()):
        raise InputError("give one magnitude from 0 to 1 for each vote, without its sign")
    return sizes.astype(np.float64)


def _check(epsilon: object, delta: float, constants: str) -> None:
    if not (isinstance(epsilon, Real) and 1e-6 <= float(epsilon) <= 1):
        raise InputError(f"epsilon, or the least magnitude, is from 1e-6 to 1; got {epsilon!r}")
    check_delta(delta)
    _check_constants(constants)


def _check_constants(constants: str) -> None:
    if constants not in ("sharp", "paper"):
        raise InputError(f"unknown constants {constants!r}; choose from sharp, paper")
