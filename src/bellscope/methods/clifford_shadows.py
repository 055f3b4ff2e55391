"""Classical shadows: each setting is a uniformly random Clifford, then the computational basis."""

import math
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.gates import Gate
from bellscope.errors import OutOfReachError
from bellscope.kernels.gf2 import reduce_rows
from bellscope.kernels.planes import from_words, to_words
from bellscope.methods.families import PauliMethod
from bellscope.paulis.lists import PauliList
from bellscope.planning.costs import Costs, Load
from bellscope.planning.designs import (
    LARGEST_POWER,
    MAX_CLIFFORD_SETTINGS,
    Aim,
    Design,
    clifford_block,
    random_draws,
)
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.method import Forecast
from bellscope.planning.room import local_settings_for_a_clifford
from bellscope.runs.setup import Setup

_HITS, _USUAL_SETTINGS = 60, 3000
"""Cliffords for each Pauli, and in all. Chosen by hand: more would even out the Paulis' counts, but
labs pay for each circuit."""


class CliffordShadows(PauliMethod):
    name = "clifford-shadows"
    always_deep = True

    def load(self, costs: Costs) -> Load:
        paulis = costs.paulis
        choices = math.prod(2.0**k + 1 for k in range(1, min(paulis.qubits, 40) + 1))
        return costs.of_random(np.full(len(paulis), _rarity(paulis)), _draws(paulis), choices)

    def local_settings_each(self, setup: Setup) -> float:
        return local_settings_for_a_clifford(setup)

    def least_settings(self, costs: Costs) -> float:
        least = min(self.circuit_count(costs), _least_draws(costs.paulis))
        return self.local_settings_each(costs.task) * least

    def forecast(self, costs: Costs) -> Forecast:
        found, few = super().forecast(costs), _draws(costs.paulis) <= MAX_CLIFFORD_SETTINGS
        return replace(found, feasible=found.feasible and few)

    def design(self, known: Knowledge, aim: Aim) -> Design:
        """A Clifford that is drawn twice is listed once."""
        width, enough, choi = aim.paulis.qubits, _draws(aim.paulis), known.task.choi
        room = known.most_settings / self.local_settings_each(known.task)
        if known.task.epsilon is not None:
            room = max(room, _least_draws(aim.paulis))
        count = int(max(min(enough, aim.budget, room), 1))
        while True:
            drawn = Counter(random_clifford(width, known.rng) for _ in range(count))
            blocks = (clifford_block(gates, width, choi, times) for gates, times in drawn.items())
            design = Design(aim.paulis, tuple(blocks), random=True)
            # A tiny budget can miss every Pauli. The intervals hold for any settings: draw again.
            if design.hits.nnz:
                return design

    def check_reach(self, paulis: PauliList) -> None:
        if (enough := _draws(paulis)) > MAX_CLIFFORD_SETTINGS:
            raise OutOfReachError(
                f"a random Clifford measures a Pauli once in 2^{paulis.qubits} + 1 times, so this "
                f"would take {enough:.1e} circuits; the limit is {MAX_CLIFFORD_SETTINGS:,}. Use "
                "--method auto"
            )


def _rarity(paulis: PauliList) -> float:
    """One Clifford in this many measures a given Pauli, whatever its weight."""
    return 2.0 ** min(paulis.qubits, LARGEST_POWER) + 1


def _draws(paulis: PauliList) -> float:
    return random_draws(len(paulis), _rarity(paulis), _HITS, _USUAL_SETTINGS)


def _least_draws(paulis: PauliList) -> float:
    return random_draws(len(paulis), _rarity(paulis), hits=0, usual=0)


def random_clifford(qubits: int, rng: np.random.Generator) -> tuple[Gate, ...]:
    """Gates that read out a uniformly random stabilizer basis, as a random Clifford does.

    The rest of a Clifford only renames the outcomes, so it is left out: about n²/4 two-qubit gates
    remain. A basis is the span of its stabilizers' X parts, and a symmetric matrix on that span.
    """
    rank = int(np.searchsorted(_rank_chances(qubits)[:-1], rng.random(), side="right"))
    if not rank:
        return ()
    pivots = np.array([-1])
    while (pivots < 0).any():
        words = to_words(rng.integers(0, 2, (rank, qubits), np.uint8))
        pivots = reduce_rows(words, words.shape[1])
    span, pivots = from_words(words, qubits)[np.argsort(pivots)], np.sort(pivots)
    rows, columns = np.nonzero(span)
    edges = pivots[np.argwhere(np.triu(rng.integers(0, 2, (rank, rank), np.uint8)))].tolist()
    spread = zip(pivots[rows].tolist(), columns.tolist(), strict=True)
    return (
        *(_gate("cx", a, b) for a, b in spread if a != b),
        *(_gate("sdg", a) if a == b else _gate("cz", a, b) for a, b in edges),
        *(_gate("h", a) for a in pivots.tolist()),
    )


@cache
def _gate(name: str, *qubits: int) -> Gate:
    """One object for all circuits, which between them hold millions of gates."""
    return Gate(name, qubits)


@cache
def _rank_chances(qubits: int) -> Floats:
    """Cumulative. The bases of rank k are the subspaces of that dimension times 2^(k(k+1)/2)."""
    counts = [1]
    for rank in range(1, qubits + 1):
        counts.append(counts[-1] * (2 ** (qubits - rank + 1) - 1) * 2**rank // (2**rank - 1))
    total = sum(counts)
    return np.cumsum([count / total for count in counts])
