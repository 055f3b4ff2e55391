"""A layer of Clifford gates on disjoint qubits, and the orbits into which it sorts the Paulis.

A *site* is the qubits of one gate, or an idle qubit. A Pauli on a site is one code: 4 times the
first qubit's letter plus the second's. A lone qubit counts as the second. Codes multiply by XOR.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import stim

from bellscope.arrays import Array, Bools, Bytes, Ints
from bellscope.circuits.evolution import connected_parts
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import product
from bellscope.circuits.stim_spelling import tableau_of
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList

Sites = tuple[int, ...]
Codes = tuple[int, ...]
"""A Pauli that acts on each of some sites."""

_LETTERS_ANTICOMMUTE = np.array([[0 != a != b != 0 for b in range(4)] for a in range(4)])
ANTICOMMUTES: Bools = (
    _LETTERS_ANTICOMMUTE[:, None, :, None] ^ _LETTERS_ANTICOMMUTE[None, :, None, :]
).reshape(16, 16)
MASKS = np.array([0, 3, 12, 15])
"""For each subset of a site's bits: the part of a basis's code that their parity measures."""
NO_COUPLING: Ints = np.zeros((0, 2), np.int64)
_INSTEAD = (
    "Repeating works for one- and two-qubit Clifford gates on separate qubits. For any other gate, "
    "learn its matrix with --all and --intended"
)


@dataclass(frozen=True, eq=False)
class CliffordLayer:
    qubits: int
    gates: tuple[Gate, ...]
    sites: tuple[tuple[int, ...], ...]
    gated: Bools
    """Which sites have a gate."""
    images: Bytes
    """[site, code]: U·P·U† without its sign."""
    negated: Bools
    """[site, code]: whether that sign is -1."""

    @classmethod
    def of(cls, circuit: Circuit) -> CliffordLayer:
        """Gates that share qubits count as one."""
        parts = connected_parts(circuit.gates, circuit.qubits)
        for qubits, _ in parts:
            if len(qubits) > 2:
                joined = ", ".join(map(str, qubits[:6])) + "..." * (len(qubits) > 6)
                raise InputError(f"the intended gates join qubits {joined}. {_INSTEAD}")
        tables = [_table(gates, len(qubits)) for qubits, gates in parts]
        for (qubits, _), table in zip(parts, tables, strict=True):
            if table is None:
                place = " and ".join(map(str, qubits))
                raise InputError(f"the intended gate on {place} is no Clifford gate. {_INSTEAD}")
        images, negated = np.array(tables, np.uint8).transpose(1, 0, 2)
        gated = np.array([bool(gates) for _, gates in parts])
        sites = tuple(qubits for qubits, _ in parts)
        return cls(circuit.qubits, circuit.gates, sites, gated, images, negated.astype(bool))

    def __len__(self) -> int:
        return len(self.sites)

    def equals(self, other: CliffordLayer) -> bool:
        tables = ((self.images, other.images), (self.negated, other.negated))
        return self.sites == other.sites and all(np.array_equal(*pair) for pair in tables)

    @cached_property
    def orders(self) -> Ints:
        """How many repeats bring each site's Paulis back to themselves."""
        # The Cliffords of two qubits permute the Paulis with an order of at most 6.
        powers = [self.images]
        for _ in range(5):
            powers.append(np.take_along_axis(self.images, powers[-1], axis=1))
        return np.asarray((np.array(powers) == np.arange(16)).all(axis=2).argmax(axis=0) + 1)

    @cached_property
    def order(self) -> int:
        return math.lcm(*self.orders.tolist())

    @cached_property
    def site_of(self) -> Ints:
        """Each qubit's site."""
        return np.asarray(np.repeat(np.arange(len(self)), self.sizes)[np.argsort(self._in_order)])

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(site) for site in self.sites])

    def to_sites(self, letters: Array, base: int = 4) -> Bytes:
        """[..., qubit] to [..., site]: letters to codes, or with `base` 2, bits to outcomes."""
        first, second = ([site[place] for site in self.sites] for place in (0, -1))
        weights = (base * (self.sizes - 1)).astype(np.uint8)
        return np.asarray(letters[..., first] * weights + letters[..., second], np.uint8)

    def to_qubits(self, codes: Array) -> Bytes:
        return np.asarray(codes[..., self.site_of] >> self._shifts & 3, np.uint8)

    def letters(self, sites: Sites, codes: Iterable[int]) -> dict[int, int]:
        """A Pauli's letter on each qubit on which it acts."""
        found = {
            qubit: code >> shift & 3
            for site, code in zip(sites, codes, strict=True)
            for qubit, shift in zip(self.sites[site][::-1], (0, 2), strict=False)
        }
        return {qubit: found[qubit] for qubit in sorted(found) if found[qubit]}

    def located(self, letters: dict[int, int]) -> tuple[Sites, Codes]:
        """The inverse of `letters`."""
        codes: dict[int, int] = {}
        for qubit, letter in letters.items():
            site = int(self.site_of[qubit])
            codes[site] = codes.get(site, 0) | letter << int(self._shifts[qubit])
        return tuple(sorted(codes)), tuple(codes[site] for site in sorted(codes))

    def listed(self, paulis: Sequence[tuple[Sites, Codes]]) -> PauliList:
        codes = np.zeros((len(paulis), self.qubits), np.uint8)
        for row, pauli in zip(codes, paulis, strict=True):
            for qubit, letter in self.letters(*pauli).items():
                row[qubit] = letter
        return PauliList(codes)

    def orbit(self, sites: Sites, codes: Codes) -> list[Codes]:
        """The Paulis that repeats of the layer make of this one, in turn."""
        members, tables = [codes], [self._image_lists[site] for site in sites]
        while (after := tuple(map(list.__getitem__, tables, members[-1]))) != codes:
            members.append(after)
        return members

    def lightest(self, sites: Sites, codes: Codes) -> Codes:
        """The member by which an orbit is known."""
        return min(self.orbit(sites, codes), key=lambda member: (weight(member), member))

    def orbits(self, sites: Sites, paulis: Iterable[Codes]) -> list[Codes]:
        """The orbits in which some Paulis lie, each once."""
        return list(dict.fromkeys(self.lightest(sites, codes) for codes in paulis))

    def paulis(self, site: int) -> list[Codes]:
        """All but the identity."""
        return [(code,) for code in range(1, 4 ** len(self.sites[site]))]

    @cached_property
    def _in_order(self) -> Ints:
        return np.array([qubit for site in self.sites for qubit in site])

    @cached_property
    def _shifts(self) -> Bytes:
        is_first = [qubit != self.sites[site][-1] for qubit, site in enumerate(self.site_of)]
        return 2 * np.array(is_first, np.uint8)

    @cached_property
    def _image_lists(self) -> list[list[int]]:
        return list(self.images.tolist())


def weight(codes: Sequence[int]) -> int:
    return sum((code > 3) + (code & 3 > 0) for code in codes)


@cache
def _table(gates: tuple[Gate, ...], qubits: int) -> tuple[list[int], list[bool]] | None:
    tableau = tableau_of(product(gates, qubits))
    if tableau is None:
        return None
    padded = stim.Tableau(2 - qubits) + tableau
    images = [padded(stim.PauliString(divmod(code, 4))) for code in range(16)]
    return [4 * image[0] + image[1] for image in images], [image.sign == -1 for image in images]
