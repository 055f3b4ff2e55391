"""Which terms there are. A Bell measurement of the Choi state of exp(-iHt) = Σ u(P)·P returns P
with probability |u(P)|², which is about t²·α(P)² times that of the identity."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv

from bellscope.arrays import Ints
from bellscope.estimators.error_rates import count_labels
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record

LEAST_COUNT = 3
"""Sightings that make a candidate. By hand: countless products of terms are seen once or twice."""


@dataclass(frozen=True, eq=False)
class Labels:
    """What one Bell circuit returned."""

    purpose: str
    time: float
    shots: int
    identities: int
    paulis: PauliList
    counts: Ints


def is_label_block(block: Block) -> bool:
    """Whether a block is a plain Bell measurement of the Choi state."""
    in_z = bool((block.bases == Z).all())
    return bool(block.gates) and block.source in ("subject", "identity") and in_z


def read_labels(record: Record) -> list[Labels]:
    """Each Bell circuit that has shots. One that has no subject counts as time zero."""
    found = []
    for index, round_ in enumerate(record.rounds):
        for number, block in enumerate(round_.blocks):
            if is_label_block(block) and (pieces := record.pieces(index, number)):
                paulis, counts = count_labels(pieces, record.setup.qubits)
                other = paulis.weights > 0
                totals = int(counts.sum()), int(counts[~other].sum())
                time = block.time or 0.0
                found.append(Labels(round_.purpose, time, *totals, paulis[other], counts[other]))
    return found


def seen_often(labels: list[Labels], qubits: int, least: int) -> PauliList:
    """The Paulis that were returned at least so often, most frequent first."""
    codes = [PauliList.none(qubits).codes, *(part.paulis.codes for part in labels)]
    paulis, places = PauliList(np.vstack(codes)).unique()
    counts = np.bincount(places, np.concatenate([np.zeros(0), *(part.counts for part in labels)]))
    order = np.argsort(-counts, kind="stable")
    return paulis[order[counts[order] >= least]]


def exposure(labels: list[Labels]) -> float:
    """A term of coefficient α is expected to be seen at least α² times this often."""
    return sum(part.time**2 * part.identities for part in labels)


def sightings_needed(terms: float, alpha: float) -> float:
    """The Poisson mean at which so many terms all reach `LEAST_COUNT`, but for a chance alpha."""
    return float(gammainccinv(LEAST_COUNT, alpha / (terms + 1)))


def unseen_bound(labels: list[Labels], terms: int, alpha: float) -> float:
    """No term that never became a candidate is larger than this."""
    seen = exposure(labels)
    return math.sqrt(sightings_needed(terms, alpha) / seen) if seen else math.inf
