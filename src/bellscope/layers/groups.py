"""The groups of qubits that fail together, from the errors that a search has found."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.layers.clusters import OPEN_VARIANCE, signatures
from bellscope.layers.experiments import subsets
from bellscope.layers.layer import Codes, Sites
from bellscope.layers.rates import NO_BOUND, Rates
from bellscope.stats.bounded import Bounded


class Group(NamedTuple):
    qubits: tuple[int, ...]
    largest: tuple[Sites, Codes] | None
    """Its largest orbit, if the bases tell its errors apart."""
    rate: Bounded
    """That of all its errors; or else the rate at which its bits flip together."""


def groups_of(rates: Rates, alpha: float, interval_alpha: float) -> Iterator[Group]:
    """Each was significant when it was found, but an error on more sites may explain it since."""
    for sites, orbits in rates.model.finds.items():
        by_qubits: dict[tuple[int, ...], list[int]] = {}
        for orbit in orbits:
            qubits = tuple(rates.layer.letters(sites, orbit))
            by_qubits.setdefault(qubits, []).append(rates.row_of[sites, orbit])
        sure = [_group(rates, rows, alpha, interval_alpha) for rows in by_qubits.values()]
        if not any(sure):
            # The bases may show that the sites fail together, and not on which of their qubits.
            whole = [row for rows in by_qubits.values() for row in rows]
            sure = [_group(rates, whole, alpha, interval_alpha)]
        yield from filter(None, sure)


def _group(rates: Rates, rows: list[int], alpha: float, interval_alpha: float) -> Group | None:
    row = rows[int(np.argmax(rates.values[rows]))]
    weights = np.array([rates.from_marginals[part].sum(axis=0) for part in (rows, [row])])
    if is_open := rates.marginals.sums(weights).shot_variance.min() > OPEN_VARIANCE:
        weights = _flipping_together(rates, *rates.orbits[row])[None]
    sums = rates.marginals.sums(weights)
    if not (sums.value > sums.radius(alpha)).any():
        return None
    qubits = tuple(rates.layer.letters(*rates.orbits[row]))
    total = rates.intervals(weights[:1], interval_alpha)[0].in_range(0, NO_BOUND)
    if is_open:
        return Group(qubits, None, total)
    return Group(qubits, rates.orbits[row], total.with_value(rates.values[rows].sum()))


def _flipping_together(rates: Rates, sites: Sites, codes: Codes) -> Floats:
    """Weights for the marginal rates: how often each error flips all these bits, over the bases."""
    orbits, layer = rates.model.orbits(sites), rates.layer
    bases = np.unique(rates.model.outcomes.bases[:, sites], axis=0)
    parity = np.ravel_multi_index(subsets(np.array(codes)) - 1, 2 ** layer.sizes[list(sites)] - 1)
    terms = signatures(layer, sites, bases, np.array(orbits))[:, parity].mean(axis=0)
    weights = np.zeros(len(rates.orbits))
    weights[[rates.row_of[sites, orbit] for orbit in orbits]] = terms / (-2) ** len(sites)
    return weights
