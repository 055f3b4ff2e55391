"""Terms as they are read, and their checked form as a list or a sum."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellscope.arrays import Array
from bellscope.errors import InputError
from bellscope.formats.paulis.words import Word, dense_label, width_of
from bellscope.formats.sources import shown
from bellscope.formats.text.lines import parse_each
from bellscope.paulis.lists import PauliList, PauliSum, check_size

Term = tuple[complex, Word]

NO_PAULIS = "there is no Pauli in it. Give at least one, such as XIZ or X0 Z2"
MAX_TOTAL = 1e30
"""The largest sum of absolute coefficients. Chosen by hand: any units fit, and so do squares."""

# An imaginary part is rounding if it is within single precision or the 8 decimals that Qiskit
# prints, and below a share of the largest term that was chosen by hand.
_SINGLE_PRECISION = float(np.finfo(np.float32).eps)
_PRINTED_PRECISION = 1e-8
_MAX_NOISE_FRACTION = 1e-3


@dataclass
class Terms:
    """Terms, each with the number of the line or item that it came from."""

    unit: str
    numbers: list[int]
    coefficients: list[complex]
    words: list[Word]

    @classmethod
    def of(cls, unit: str, groups: Iterable[tuple[int, list[Term]]]) -> "Terms":
        """From the terms of each numbered line or item."""
        terms = cls(unit, [], [], [])
        for number, group in groups:
            for coefficient, word in group:
                terms.numbers.append(number)
                terms.coefficients.append(coefficient)
                terms.words.append(word)
        return terms

    def as_list(self, qubits: int) -> PauliList:
        for number, coefficient in zip(self.numbers, self.coefficients, strict=True):
            if coefficient != 1:
                raise InputError(
                    f"{self.unit} {number}: this Pauli has a sign or a coefficient. A list holds "
                    "bare Paulis; a state's or channel's sum with coefficients goes in --observable"
                )
        return self._paulis(qubits)

    def as_sum(self, qubits: int | None) -> PauliSum:
        values = checked_coefficients(self.coefficients, self.unit, self.numbers)
        paulis = self._paulis(qubits or self._fewest_qubits())
        if (found := non_hermitian_part(paulis, values)) is not None:
            row, imaginary = found
            raise InputError(
                f"{self.unit} {self.numbers[row]}: the coefficient of "
                f"{shown(paulis[row : row + 1].labels()[0])} has the imaginary part {imaginary:g}. "
                "Give a Hermitian operator, with a real number for each Pauli"
            )
        return PauliSum(paulis, values.real.copy())

    def as_complex(self, qubits: int) -> tuple[PauliList, Array]:
        """An operator that need not be Hermitian."""
        return self._paulis(qubits), checked_coefficients(
            self.coefficients, self.unit, self.numbers
        )

    def _fewest_qubits(self) -> int:
        dense = next((word for word in self.words if isinstance(word, str)), None)
        return len(dense) if dense else max(map(width_of, self.words), default=1)

    def _paulis(self, qubits: int) -> PauliList:
        if not self.words:
            raise InputError(NO_PAULIS)
        check_size(len(self.words), qubits)
        numbered = zip(self.numbers, self.words, strict=True)
        labels = parse_each(numbered, lambda word: dense_label(word, qubits), self.unit)
        return PauliList.from_labels(labels)


def checked_coefficients(coefficients: Any, unit: str, numbers: Sequence[int]) -> Array:
    values = np.asarray(coefficients, np.complex128)
    sizes = np.maximum(np.abs(values.real), np.abs(values.imag))
    totals = np.cumsum(np.minimum(sizes, 2 * MAX_TOTAL))
    if (wrong := ~(totals <= MAX_TOTAL)).any():
        row = int(wrong.argmax())
        fault = (
            f"{sizes[row]:g} takes the sum of their sizes over the limit of {MAX_TOTAL:g}, which "
            "guards against overflow. Give the operator in larger units"
            if np.isfinite(sizes[row])
            else "is not finite. Give a real number for each Pauli"
        )
        raise InputError(f"{unit} {numbers[row]}: the coefficient {fault}")
    return values


def non_hermitian_part(paulis: PauliList, values: Array) -> tuple[int, float] | None:
    """The first row whose Pauli's summed imaginary part exceeds rounding, and that sum."""
    if not values.imag.any():
        return None
    _, places = paulis.unique()
    imaginary = np.bincount(places, values.imag)
    real = np.abs(values.real)
    noise = 2 * _SINGLE_PRECISION * real.max() + _PRINTED_PRECISION * (np.bincount(places) + 1)
    # Neither a large constant nor small units may hide a part that matters beside the other terms.
    noise = np.minimum(
        noise, _MAX_NOISE_FRACTION * (real[paulis.weights > 0].max(initial=0) or real.max())
    )
    noise += 8 * _SINGLE_PRECISION * np.bincount(places, np.abs(values))
    wrong = (np.abs(imaginary) > noise)[places] & (values.imag != 0)
    if not wrong.any():
        return None
    row = int(wrong.argmax())
    return row, float(imaginary[places[row]])
