"""Several observables that share one list of Paulis."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList, PauliSum

# Limits chosen by hand, which keep the dense table of coefficients within 128 MiB.
MAX_OBSERVABLES = 1000
MAX_COEFFICIENTS = 1 << 24


@dataclass(frozen=True, eq=False)
class PauliSums:
    """Row k of `coefficients` is observable k, with zeros for the Paulis that it lacks."""

    paulis: PauliList
    coefficients: Floats

    @classmethod
    def of(cls, operators: Sequence[PauliSum]) -> PauliSums:
        paulis, places = PauliList(np.vstack([op.paulis.codes for op in operators])).unique()
        if len(operators) > MAX_OBSERVABLES or len(operators) * len(paulis) > MAX_COEFFICIENTS:
            raise InputError(
                f"{len(operators):,} observables of {len(paulis):,} Paulis in all is more than the "
                f"limit of {MAX_OBSERVABLES:,}, or of {MAX_COEFFICIENTS:,} for the product. Ask "
                "for them in parts, or for single Paulis with --paulis"
            )
        owners = np.repeat(np.arange(len(operators)), [len(op.paulis) for op in operators])
        table = np.zeros((len(operators), len(paulis)))
        np.add.at(table, (owners, places), np.concatenate([op.coefficients for op in operators]))
        return cls(paulis, table)

    def __len__(self) -> int:
        return len(self.coefficients)

    def __iter__(self) -> Iterator[PauliSum]:
        return (PauliSum(self.paulis, row) for row in self.coefficients)

    @property
    def scales(self) -> Floats:
        """Each observable's sum of absolute coefficients, which bounds its expectation."""
        return np.asarray(np.abs(self.coefficients).sum(axis=1))

    def equals(self, other: PauliSums) -> bool:
        return len(self) == len(other) and all(map(PauliSum.equals, self, other))

    def split(self) -> tuple[Floats, PauliSums]:
        """Each one's constant, and the other terms that any of them has, each once."""
        paulis, places = self.paulis.unique()
        merged = np.array([np.bincount(places, row) for row in self.coefficients], np.float64)
        constant = paulis.weights == 0
        kept = ~constant & merged.any(axis=0)
        return merged[:, constant].sum(axis=1), PauliSums(paulis[kept], merged[:, kept])
