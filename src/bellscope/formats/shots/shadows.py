"""Classical shadows: single-copy shots that each come with their own bases."""

import re
from typing import Any

import numpy as np

from bellscope.arrays import Array, Bytes
from bellscope.errors import InputError
from bellscope.formats.shots.outcomes import NO_SHOTS, check_width, checked_bits
from bellscope.formats.sources import as_array, is_a, shown
from bellscope.formats.text.lines import SEPARATORS, content_lines, declared_qubits, parse_each
from bellscope.paulis.lists import X
from bellscope.runs.shots import BasisShots, Shots

_SHADOW_LINE = re.compile(r"(?:[XYZ][+-]?1)++")
_WITHOUT_SEPARATORS = str.maketrans("", "", SEPARATORS)


def from_shadow_text(text: Any, qubits: int | None) -> BasisShots:
    """The number of qubits, then a line for each shot with a basis and ±1 for each qubit."""
    if not isinstance(text, str):
        raise InputError("this is not a text file with lines like 'X 1 Z -1'. Check --format")
    lines = content_lines(text)
    width = declared_qubits(lines, qubits)
    rows = parse_each(lines[1:], lambda line: _letters_and_bits(line, width))
    if not rows:
        raise InputError(NO_SHOTS)
    grid = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), width, 2)
    return _one_shot_each(grid[..., 0] - np.uint8(ord("X") - X), grid[..., 1] == ord("-"))


def _letters_and_bits(line: str, qubits: int) -> str:
    compact = line.upper().translate(_WITHOUT_SEPARATORS)
    if not _SHADOW_LINE.fullmatch(compact):
        raise InputError(
            f"{shown(line)} is not like 'X 1 Z -1'. Give each qubit X, Y or Z, then 1 or -1"
        )
    pairs = compact.replace("-1", "-").replace("+", "")
    if len(pairs) != 2 * qubits:
        raise InputError(
            f"this shot has {len(pairs) // 2} qubits, but the first line says {qubits}. "
            "Correct it, or copy the file again if it is truncated"
        )
    return pairs


def from_pennylane_shadow(data: Any, qubits: int | None) -> BasisShots:
    """Bits and recipes, with X, Y, Z = 0, 1, 2, each of shape (shots, wires)."""
    if is_a(data, "pennylane", "ClassicalShadow"):
        bits, recipes = _by_wire(data)
    else:
        array = as_array(data)
        if array.ndim != 3 or len(array) != 2:
            raise InputError(
                f"an array of shape {array.shape} is not a shadow. Give what "
                "qml.classical_shadow returns, of shape (2, shots, wires)"
            )
        bits, recipes = array
    if not bits.size:
        raise InputError(NO_SHOTS)
    check_width(bits.shape[1], qubits)
    kind = recipes.dtype.kind
    whole = kind in "iu" or (kind == "f" and (recipes == np.round(recipes)).all())
    if not whole or recipes.min() < 0 or recipes.max() > 2:
        raise InputError("recipes must be 0, 1 or 2, for X, Y or Z. Give bits first, then recipes")
    bases = np.add(recipes, X, dtype=np.uint8, casting="unsafe", order="C")
    return _one_shot_each(bases, checked_bits(bits))


def _by_wire(shadow: Any) -> tuple[Array, Array]:
    bits, recipes, wires = as_array(shadow.bits), as_array(shadow.recipes), list(shadow.wire_map)
    rising = list(range(len(wires)))
    if bits.shape[1:] != (len(wires),) or set(wires) != set(rising):
        raise InputError(
            f"the wires {shown(wires)} are not the qubits 0 to {len(wires) - 1}. Number them in "
            "wire_map, or give (bits, recipes) with qubit k in column k"
        )
    if wires == rising:
        return bits, recipes
    columns = np.argsort(wires)
    return bits[:, columns], recipes[:, columns]


def _one_shot_each(bases: Bytes, bits: Array) -> BasisShots:
    return BasisShots(bases, np.ones(len(bases), np.int64), Shots.from_bits(bits))
