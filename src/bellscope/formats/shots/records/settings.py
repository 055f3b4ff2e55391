"""How one circuit's qubits were prepared and read: an input, and a basis or rotations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from bellscope.arrays import Bytes, Complexes, Floats
from bellscope.errors import InputError
from bellscope.formats.paulis.words import dense_label, parse_word, width_of
from bellscope.formats.shots.outcomes import NO_SHOTS
from bellscope.formats.shots.registers import stacked
from bellscope.formats.sources import shown
from bellscope.formats.text.lines import SEPARATORS, plain
from bellscope.formats.text.numbers import parse_count
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.runs.blocks import MAX_DEPTH
from bellscope.runs.shots import BasisShots, Shots, check_size

_RANDOM = re.compile(r"(?i)random(?:[ _:-]*\w+)?")
_INPUTS, _PAULI_OF_INPUT = "01+-rl", np.array([Z, Z, X, X, Y, Y], np.uint8)
_NOT_IN_AN_INPUT = str.maketrans("", "", SEPARATORS + ">⟩")
_ROUNDING = 5e-3
"""Matrices that were printed with three decimals are unitary to within this."""
_UNITARIES = (
    "Give each qubit a 2×2 matrix, with each entry a number, [real, imaginary] or text such as "
    '"0.5-0.5j"; or three angles [theta, phi, lambda] of the gate U'
)


@dataclass(frozen=True, eq=False)
class Setting:
    """Position k is qubit k. With neither a basis nor axes, the rotations were not recorded."""

    basis: str | None = None
    axes: Floats | None = None
    input: str | None = None
    depth: int | None = None
    time: float | None = None

    @property
    def width(self) -> int | None:
        known = self.basis if self.axes is None else self.axes
        return None if known is None else len(known)

    def check_input(self, qubits: int) -> None:
        if self.input is not None and len(self.input) != qubits:
            raise InputError(
                f"the input {shown(self.input)} is not of {qubits} qubits, as its outcomes are. "
                "If a spreadsheet dropped leading zeros, save the column as text"
            )


def read_basis(label: object, qubits: int | None) -> str | None:
    """A dense label, or None for the word `random`, which may be followed by a name or number."""
    if not isinstance(label, str):
        if not isinstance(label, Sequence) or not all(isinstance(part, str) for part in label):
            raise InputError(f"{shown(label)} is not a basis. Give a letter for each qubit: XZY")
        label = "".join(label)
    if _RANDOM.fullmatch(label.strip()):
        return None
    word = parse_word(label)
    dense = dense_label(word, qubits or width_of(word))
    if "I" in dense:
        raise InputError("give X, Y or Z for every qubit; one that is not rotated is in Z")
    return dense


def read_input(label: object) -> str:
    if isinstance(label, list | tuple) and all(isinstance(part, str) for part in label):
        label = "".join(label)
    letters = plain(label).lower().translate(_NOT_IN_AN_INPUT) if isinstance(label, str) else ""
    if not letters or letters.strip(_INPUTS):
        raise InputError(
            f"the input {shown(label)} is no product state. Give text with one of 0 1 + - r l for "
            "each qubit, where r and l are the +1 and -1 states of Y"
        )
    return letters


def read_depth(depth: object) -> int:
    number = parse_count(depth) if isinstance(depth, str) else depth
    if (
        isinstance(number, bool)
        or not isinstance(number, Real)
        or not (0 <= float(number) <= MAX_DEPTH and number % 1 == 0)
    ):
        raise InputError(f"the depth {shown(depth)} is no whole number from 0 to {MAX_DEPTH:,}")
    return int(float(number))


def read_time(time: object) -> float:
    try:
        number = float(plain(time)) if isinstance(time, str) else time
    except ValueError:
        number = None
    if (
        isinstance(number, bool)
        or not isinstance(number, Real)
        or not (number == 0 or 1e-30 <= float(number) <= 1e30)
    ):
        raise InputError(
            f"the time {shown(time)} is no number from 0 up. Write it with a decimal point and no "
            "unit: H then comes in the inverse of that unit"
        )
    return float(number)


def read_axes(unitaries: Any) -> Floats:
    """The Bloch vector that each unitary rotates to |0>, before the qubit is read in Z."""
    matrices = _matrices(unitaries)
    errors = np.abs(matrices @ matrices.conj().swapaxes(1, 2) - np.eye(2)).max(axis=(1, 2))
    if not (errors < _ROUNDING).all():
        raise InputError(f"the matrix of qubit {np.argmin(errors < _ROUNDING)} is not unitary")
    first, second = matrices[:, 0].conj().T
    coherence = 2 * first.conj() * second
    axes = np.column_stack([coherence.real, coherence.imag, abs(first) ** 2 - abs(second) ** 2])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def _matrices(unitaries: Any) -> Complexes:
    try:
        array = np.asarray(unitaries)
        if array.dtype.kind == "U":
            array = np.char.replace(array, " ", "")
        numbers = array.astype(np.complex128)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the unitaries cannot be read. {_UNITARIES}") from None
    shape, is_real = numbers.shape[1:], not numbers.imag.any()
    if not (numbers.size and np.abs(numbers).max() < 1e6):
        raise InputError(f"the unitaries have an empty, NaN or enormous entry. {_UNITARIES}")
    if shape == (2, 2):
        return numbers
    if shape == (2, 2, 2) and is_real:
        return np.asarray(numbers @ [1, 1j])
    if shape == (3,) and is_real:
        # The library imports Stim, which reading shots must not wait for.
        from bellscope.circuits.library import LIBRARY

        return np.array([LIBRARY["u3"].matrix(*angles) for angles in numbers.real], np.complex128)
    raise InputError(f"these are not the qubits' unitaries (shape {numbers.shape}). {_UNITARIES}")


def collected(records: Iterable[tuple[Setting, Shots]]) -> BasisShots:
    """The shots of all settings, which are of one width."""
    settings, parts, total = [], [], 0
    for setting, part in records:
        total += len(part)
        check_size(total, part.width)
        settings.append(setting)
        parts.append(part)
    if not parts:
        raise InputError(NO_SHOTS)
    sizes, shots = stacked(parts)
    inputs = _inputs(settings)
    bases = [setting.basis for setting in settings if setting.basis is not None]
    depths = [setting.depth for setting in settings if setting.depth is not None]
    if depths and (inputs is not None or not len(depths) == len(bases) == len(settings)):
        number = next(
            j for j, s in enumerate(settings, 1) if s.depth is None or s.input or not s.basis
        )
        raise InputError(
            f"record {number}: "
            "records of repeats need a depth and a basis of X, Y and Z in each, and no input: "
            "that is the basis's eigenstate, and the twirl is undone so that no error reads zeros"
        )
    times = [setting.time for setting in settings if setting.time is not None]
    if times and (inputs is None or not len(times) == len(bases) == len(settings)):
        number = next(
            j for j, s in enumerate(settings, 1) if s.time is None or not (s.input and s.basis)
        )
        raise InputError(
            f"record {number}: records of quenches need an input such as 000, a time and a basis "
            "of X, Y and Z in each. Time 0 is a calibration"
        )
    if len(bases) == len(settings):
        codes = PauliList.from_labels(bases).codes
        found = BasisShots(codes, sizes, shots, inputs, depths=np.array(depths) if depths else None)
        return replace(found, times=np.array(times) if times else None)
    if inputs is not None:
        raise InputError("a channel's outputs must be read in Pauli bases: give X, Y or Z")
    plain_z = np.full((len(settings), shots.width), Z, np.uint8)
    is_recorded = any(setting.width is not None for setting in settings)
    axes = np.array(list(map(_axes, settings))) if is_recorded else None
    return BasisShots(plain_z, sizes, shots, rotated=True, axes=axes)


def _axes(setting: Setting) -> Floats:
    if setting.basis is not None:
        return np.eye(3)[["XYZ".index(letter) for letter in setting.basis]]
    if setting.axes is None:
        raise InputError("only some of the bases were recorded. Import the two kinds apart")
    return setting.axes


def _inputs(settings: Sequence[Setting]) -> tuple[Bytes, Bytes] | None:
    """Each input's Pauli, and 1 where its eigenvalue is -1."""
    labels = [setting.input for setting in settings if setting.input is not None]
    if not labels:
        return None
    if len(labels) < len(settings):
        raise InputError("only some records have an input. Give one in all of them, or in none")
    states = np.array([list(map(_INPUTS.index, label)) for label in labels], np.uint8)
    return _PAULI_OF_INPUT[states], states % 2
