"""The experiments that measure angles, and which of them can share a circuit.

An experiment twirls only with Paulis that give its *target* a chosen sign at each repeat, as seen
from the first. Rotations about the target then add up, and all others average away. The layer
moves the target through its orbit, so an orbit of k Paulis takes k patterns of signs.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.layers.layer import CliffordLayer, Codes, Sites
from bellscope.paulis.lists import Z


class Experiment(NamedTuple):
    sites: Sites
    target: Codes
    pattern: int
    slot: int = 0
    """From 1. The experiments of one slot run side by side."""

    def axes(self, layer: CliffordLayer) -> tuple[Codes, Codes]:
        """Two Paulis of which a rotation about the target turns the first towards the second.

        They differ only in the letter of the *probe*, the target's first qubit; the first acts on
        no other qubit.
        """
        (probe, letter), *rest = layer.letters(self.sites, self.target).items()
        first, second = {probe: letter % 3 + 1}, {probe: (letter + 1) % 3 + 1, **dict(rest)}
        placed = (dict(zip(*layer.located(axis), strict=True)) for axis in (first, second))
        start, end = (tuple(codes.get(site, 0) for site in self.sites) for codes in placed)
        return start, end


def patterns(length: int) -> Floats:
    """[pattern, member of the orbit]: signs. They are orthogonal for a length of 1, 2 or 4."""
    if length <= 2:
        return np.array([[1.0, 1.0], [1.0, -1.0]])[:length, :length]
    return np.asarray(1 - 2 * np.eye(length))


def coupling_terms(layer: CliffordLayer, coupling: Ints) -> list[tuple[Sites, Codes]]:
    """ZZ on each coupling between two sites."""
    places = (layer.located({first: Z, second: Z}) for first, second in coupling.tolist())
    return [(sites, codes) for sites, codes in places if len(sites) == 2]


def measured_terms(layer: CliffordLayer, coupling: Ints) -> list[tuple[Sites, Codes]]:
    """Every Pauli of each site, and then those."""
    own = [((site,), codes) for site in range(len(layer)) for codes in layer.paulis(site)]
    return [*own, *coupling_terms(layer, coupling)]


def scheduled(layer: CliffordLayer, coupling: Ints) -> list[Experiment]:
    """Experiments for every Pauli of each site and for ZZ on each coupling, in few slots.

    Two targets in one slot also keep their product, so that must not be a coupling's ZZ.
    """
    clashes = defaultdict(set)
    for sites, codes in coupling_terms(layer, coupling):
        for member in layer.orbit(sites, codes):
            first, second = zip(sites, member, strict=True)
            clashes[first].add(second)
            clashes[second].add(first)
    terms = measured_terms(layer, coupling)
    orbits = dict.fromkeys((sites, layer.lightest(sites, codes)) for sites, codes in terms)
    # Those that are hardest to place come first.
    in_turn = sorted(orbits, key=lambda o: (-len(o[0]), (o[0][0], o[1][0]) not in clashes))
    busy: dict[int, set[int]] = defaultdict(set)
    slots_of: dict[tuple[int, int], set[int]] = defaultdict(set)
    found = []
    for sites, target in in_turn:
        alone = [(sites[0], target[0])] * (len(sites) == 1)
        for pattern in range(len(layer.orbit(sites, target))):
            rivals = [slots_of[other] for key in alone for other in clashes.get(key, ())]
            taken = set().union(*(busy[site] for site in sites), *rivals)
            slot = next(slot for slot in itertools.count(1) if slot not in taken)
            for slots in [*(busy[site] for site in sites), *(slots_of[key] for key in alone)]:
                slots.add(slot)
            found.append(Experiment(sites, target, pattern, slot))
    return found


def bases_of(layer: CliffordLayer, experiments: Sequence[Experiment]) -> Bytes:
    """[axis, qubit]: the local bases that hold the two axes of all experiments of a slot."""
    bases = np.full((2, layer.qubits), Z, np.uint8)
    for experiment in experiments:
        first, second = (layer.letters(experiment.sites, axis) for axis in experiment.axes(layer))
        for row, letters in enumerate((second | first, second)):
            bases[row, list(letters)] = list(letters.values())
    return bases


def sign_checks(layer: CliffordLayer) -> Iterator[tuple[Bytes, Bytes]]:
    """[site]: an X or a Z on one qubit of each site, and what one call makes of it.

    Whole periods hide a Pauli that the subject applies besides the intended gate. These show it.
    """
    for code in (1, 3, 4, 12)[: 2 * layer.sizes.max()]:
        inputs = np.where(layer.sizes == 2, code, code >> 2 or code).astype(np.uint8)
        yield inputs, layer.images[np.arange(len(layer)), inputs]


def subsets(codes: Bytes) -> Bytes:
    """The bits of each site whose parity is a Pauli's eigenvalue."""
    return np.asarray(2 * (codes > 3) + (codes & 3 > 0), np.uint8)


def in_bases(layer: CliffordLayer, codes: Bytes) -> Bytes:
    """[qubit]: a local basis that holds a Pauli of each site."""
    letters = layer.to_qubits(codes)
    return np.where(letters == 0, np.uint8(Z), letters)
