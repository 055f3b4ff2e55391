"""Classical shadows: each setting is a uniformly random Clifford, then the computational basis."""

import math
from collections import Counter
from functools import cache

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.gates import Gate
from bellscope.errors import OutOfReachError
from bellscope.estimators.snapshots import draws_for, snapshot_variance
from bellscope.kernels.gf2 import reduce_rows
from bellscope.kernels.planes import from_words, to_words
from bellscope.paulis.lists import PauliList, Z
from bellscope.planning.designs import MAX_CLIFFORD_SETTINGS, Design
from bellscope.planning.drafts import Draft, check_cost
from bellscope.planning.knowledge import Knowledge
from bellscope.runs.blocks import Block
from bellscope.runs.record import LOOKS_SHARE
from bellscope.runs.setup import Setup

MAX_SNAPSHOTS = 50_000
MAX_GATES = 10**7
"""In all circuits of a round, which are held in memory."""
_HITS = 60
"""Cliffords for each Pauli. More would even out the counts, but labs pay for each circuit."""
_USUAL_SETTINGS = 3000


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


def clifford_block(gates: tuple[Gate, ...], width: int, choi: bool, shots: int = 1) -> Block:
    return Block(np.full((1, width), Z, np.uint8), np.array([shots]), choi=choi, gates=gates)


def rarity(width: int) -> float:
    """One Clifford in this many measures a given Pauli, whatever its weight."""
    return 2.0 ** min(width, 500) + 1


def clifford_draws(paulis: PauliList) -> float:
    rare = rarity(paulis.qubits)
    return max(min(_HITS * rare, _USUAL_SETTINGS), rare * (math.log(len(paulis)) + 7))


def check_reach(paulis: PauliList) -> None:
    width, enough = paulis.qubits, clifford_draws(paulis)
    if enough > MAX_CLIFFORD_SETTINGS:
        raise OutOfReachError(
            f"a random Clifford measures a Pauli once in 2^{width} + 1 times, so this would take "
            f"{enough:.1e} circuits; the limit is {MAX_CLIFFORD_SETTINGS:,}. Use --method auto"
        )


def random_cliffords(
    paulis: PauliList, choi: bool, most: float, rng: np.random.Generator
) -> Design:
    """Settings for Paulis: at most `most` draws, and a repeated one listed once."""
    width, enough = paulis.qubits, clifford_draws(paulis)
    while True:
        drawn = Counter(random_clifford(width, rng) for _ in range(int(min(enough, max(most, 1)))))
        blocks = tuple(clifford_block(gates, width, choi, times) for gates, times in drawn.items())
        design = Design(paulis, blocks, random=True)
        # A tiny budget can miss every Pauli. These intervals hold for any settings, so draw again.
        if design.hits.nnz:
            return design


def most_snapshots(width: int) -> int:
    return min(MAX_SNAPSHOTS, MAX_GATES // (width**2 // 4 + 2 * width))


def snapshots_for(question: Setup) -> int:
    """The Cliffords that a fidelity takes. Further shots of one would not narrow its interval."""
    if question.epsilon is None:
        return min(question.queries or 0, most_snapshots(question.width))
    return draws_for(
        question.epsilon, snapshot_variance(question.width), question.delta / (1 + LOOKS_SHARE)
    )


def next_for_snapshots(known: Knowledge) -> Draft | None:
    """The one round of a fidelity, which does not depend on the target and so serves any other."""
    question, width = known.question, known.question.width
    if known.record.rounds:
        return None
    if (count := snapshots_for(question)) > most_snapshots(width):
        raise OutOfReachError(
            f"this accuracy is out of reach: it would take {count:,} random Cliffords, and the "
            f"limit on {width} qubits is {most_snapshots(width):,}. Raise --epsilon, or give "
            "--queries"
        )
    check_cost(count, known)
    drawn = (random_clifford(width, known.rng) for _ in range(count))
    blocks = [clifford_block(gates, width, question.choi) for gates in drawn]
    return Draft(blocks, "measure", known.share_left)
