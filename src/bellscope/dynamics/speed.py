"""The size of a Hamiltonian, from the survival probability of an input at a ladder of times.

The norm bound only says where the ladder starts, so a wrong one cannot alias a fast term.
"""

import math
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.entries import decay_entries
from bellscope.dynamics.labels import Labels
from bellscope.estimators.tally import Viewer, tally_one_copy
from bellscope.runs.record import Record

DECAYED = 0.35
"""Below this survival probability, about 1/e, a time is too long to give the size."""

_DIP = 0.6
"""Below this one a time gives the size, even if a revival follows. Chosen by hand."""
_SHARPENING = 3
"""One qubit's fidelity can level off at 1/2. Its cube is then clearly below `DECAYED`."""


class Rung(NamedTuple):
    time: float
    share: float
    """The survival probability, which falls as exp(-size²·time²)."""


def rungs_of_labels(labels: list[Labels]) -> list[Rung]:
    """How often a Bell measurement still returns the identity."""
    kept = kept_share(labels)
    pilots = (part for part in labels if part.purpose == "pilot" and part.time)
    return sorted(Rung(part.time, part.identities / part.shots / kept) for part in pilots)


def rungs_of_inputs(record: Record) -> list[Rung]:
    """How well the fastest qubit keeps the X, Y and Z eigenstates that it was given."""
    qubits, kept = record.setup.qubits, {}
    entries = decay_entries(qubits)[: 3 * qubits]
    for index, round_ in enumerate(record.rounds):
        for number, block in enumerate(round_.blocks if round_.purpose == "pilot" else ()):
            tally = tally_one_copy(Viewer(entries, True).view(block), record.pieces(index, number))
            if tally.shots.all():
                # The least of several noisy values is low by chance, so each gets a standard error.
                errors = np.sqrt(((1 - tally.mean**2) / tally.shots).reshape(-1, 3).sum(axis=1)) / 3
                means = tally.mean.reshape(-1, 3).mean(axis=1)
                kept[block.time or 0.0] = means + errors * bool(block.time)
    plain: Floats = np.maximum(kept.pop(0.0, np.ones(qubits)), 0.1)
    fidelities = {time: (1 + 3 * (fidelity / plain).min()) / 4 for time, fidelity in kept.items()}
    return sorted(Rung(time, fidelity**_SHARPENING) for time, fidelity in fidelities.items())


def size_of(rungs: list[Rung]) -> float:
    """An estimate of the root of the summed squared coefficients: all, or those at one qubit."""
    decayed = next((j for j, rung in enumerate(rungs) if rung.share < DECAYED), len(rungs))
    # A few large terms can bring the share back up, so an earlier dip counts too.
    telling = [rungs[max(decayed - 1, 0)], *(rung for rung in rungs[:decayed] if rung.share < _DIP)]
    size = max(math.sqrt(-math.log(min(max(share, 0.02), 0.99))) / time for time, share in telling)
    # The first time that is too long tells more than a last one that is much too short.
    return max(size, 1 / rungs[decayed].time) if decayed < len(rungs) else size


def norm_bound(rungs: list[Rung], given: float) -> float:
    """The user's bound; or more, where the pilot shows that it is too low."""
    seen = size_of(rungs) if rungs else 0.0
    return 2 * seen if seen > 3 * given else given


def kept_share(labels: list[Labels]) -> float:
    """How often the Bell pairs alone return the identity."""
    plain = [part for part in labels if not part.time]
    return max(sum(o.identities for o in plain), 1) / sum(o.shots for o in plain) if plain else 1.0
