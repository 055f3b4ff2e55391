"""Terms as they are read, and their checked form as a list or a sum."""

from dataclasses import dataclass, field

import numpy as np

from bellscope.errors import InputError
from bellscope.formats.lines import parse_each
from bellscope.formats.pauli_words import Word, dense_label, width_of
from bellscope.paulis.lists import PauliList, PauliSum, check_size

Term = tuple[complex, Word]

NO_PAULIS = "there is no Pauli in it. Give at least one, such as XIZ or X0 Z2"
# Fermion mappings leave imaginary parts of this relative size from rounding.
_ROUNDING = 1e-12


@dataclass
class Terms:
    """Terms, each with the number of the line or item that it came from."""

    unit: str
    numbers: list[int] = field(default_factory=list)
    coefficients: list[complex] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)

    def add(self, number: int, terms: list[Term]) -> None:
        for coefficient, word in terms:
            self.numbers.append(number)
            self.coefficients.append(coefficient)
            self.words.append(word)

    def as_list(self, qubits: int) -> PauliList:
        for number, coefficient in zip(self.numbers, self.coefficients, strict=True):
            if coefficient != 1:
                raise InputError(
                    f"{self.unit} {number}: this Pauli has a sign or a coefficient. A list holds "
                    "bare Paulis; a state's or channel's sum with coefficients goes in --observable"
                )
        return self._paulis(qubits)

    def as_sum(self, qubits: int | None) -> PauliSum:
        values = np.array(self.coefficients, np.complex128)
        finite = np.isfinite(values)
        scale = np.abs(values.real[finite]).max(initial=0)
        wrong = ~finite | (np.abs(values.imag) > _ROUNDING * scale)
        if wrong.any():
            row = int(wrong.argmax())
            fault = f"{values[row]} has an imaginary part" if finite[row] else "is not finite"
            raise InputError(
                f"{self.unit} {self.numbers[row]}: the coefficient {fault}. "
                "Give a Hermitian operator, with a real number for each Pauli"
            )
        return PauliSum(self._paulis(qubits or self._fewest_qubits()), values.real.copy())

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
