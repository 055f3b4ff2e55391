"""The learner of HKP's Theorem 4 and Caro's Theorem 4.1. It sees two-copy means and votes only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bellscope import progress
from bellscope.answers.details import Detail, plain
from bellscope.answers.result import Result
from bellscope.arrays import Floats, Ints
from bellscope.errors import InputError
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.tally import has_odd_ys
from bellscope.keywords import GENTLE_VOTE
from bellscope.methods.gentle_vote import (
    Constants,
    check_accuracy,
    check_copies,
    vote_copies,
    wrong_majority,
)
from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import KINDS, Kind, copy_width
from bellscope.stats.binomial import mean_interval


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


def vote_on_signs(
    paulis: PauliList,
    squares: Floats,
    bell_shots: int,
    store: Callable[[int], Memory],
    epsilon: float,
    *,
    kind: Kind = "state",
    delta: float = 0.05,
    constants: Constants = "sharp",
    copies: int | None = None,
) -> GentleResult:
    """Rule E.25: magnitudes from two-copy means, and signs from the memory `store(copies)`.

    A channel's `paulis` are its entries, and the memory holds its Choi state.
    """
    check_accuracy(epsilon, delta, constants)
    squares = np.asarray(squares, np.float64)
    if squares.shape != (len(paulis),) or not (np.abs(squares) <= 1).all() or bell_shots < 1:
        raise InputError("give one two-copy mean from -1 to 1 for each Pauli, and its shots")
    odd = np.rint(bell_shots * (1 - squares) / 2).astype(np.int64)
    bounds = mean_interval(odd, np.full(len(odd), bell_shots), delta / 2 / len(odd))
    least, most = np.sqrt(np.maximum(bounds, 0))
    magnitude = np.sqrt(np.maximum(squares, 0))
    voted = voting_order(squares, epsilon)
    signs, trusted = np.zeros(len(odd)), np.zeros(len(odd), np.bool_)
    if not len(voted):
        copies = 0
    else:
        if copies is None:
            # The Bell shots are independent of the memory, so they may choose its size.
            known = least[voted] if constants == "sharp" else np.zeros(len(voted))
            copies = vote_copies(np.maximum(known, epsilon / 3), delta / 2, constants)
        signs[voted] = _voted_signs(store(check_copies(copies)), paulis[voted], kind)
        # A vote is disturbed only by those before it.
        trusted[voted] = 4 * np.cumsum(wrong_majority(least[voted], copies)) <= delta / 2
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
        kind,
        paulis.qubits // copy_width(kind, 1),
        GENTLE_VOTE,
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


def voting_order(squares: Floats, epsilon: float) -> Ints:
    """The rows whose magnitude reads above 2ε/3, largest first: the surest votes disturb least."""
    large = np.flatnonzero(squares > (2 * epsilon / 3) ** 2)
    return large[np.argsort(-squares[large], kind="stable")]


def _voted_signs(memory: Memory, paulis: PauliList, kind: Kind) -> Ints:
    signs = np.empty(len(paulis), np.int64)
    with progress.task("Voting", len(paulis)) as advance:
        for row, label in enumerate(paulis.labels()):
            signs[row] = memory.vote(label)
            advance(1)
    if KINDS[kind].choi:
        # An entry is the Choi state's expectation with the input transposed (Caro, Eq. 4.1).
        signs[has_odd_ys(PauliList(np.hsplit(paulis.codes, 2)[0]))] *= -1
    return signs
