"""Bit strings, numbers, arrays and counts as `Shots`: what the formats have in common."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from bellscope.arrays import Array, Bytes
from bellscope.errors import InputError
from bellscope.formats.sources import as_array, expecting, is_whole, shown
from bellscope.paulis.lists import MAX_QUBITS
from bellscope.runs.shots import Shots, check_size, pack, row_bytes

Order = Literal["bits", "qiskit", "cirq"]
"""Bit 0 is on the right in "qiskit", and otherwise on the left. "bits" has no numbered outcomes."""

Place = Callable[[int], str]
"""What a message calls the outcome in a given row, such as `line 7`."""

MAX_WIDTH = 4 * MAX_QUBITS
"""Two copies of the largest channel's Choi state."""

NO_SHOTS = "there are no shots in it. Check that the job finished and was saved whole"
_SIGNS = "bits are 0 and 1, not +1 and -1. Convert each eigenvalue e to the bit (1 - e) / 2"
_PUNCTUATION = " \t,;|_()[]"
_DIGITS = re.compile(r"0|[1-9][0-9]{0,30}")
_BLOCK_BYTES = 1 << 20  # Chosen by hand, to keep temporary arrays small.
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]+|0[bB][01]+|0|[1-9][0-9]{0,3000}")


def needed_width(width: Any) -> int:
    """The number of bits in a shot, for data that cannot be read without it."""
    if width is None:
        raise InputError("the number of bits in a shot is not recorded here. Give --qubits")
    if not is_whole(width) or not 0 < width <= MAX_WIDTH:
        raise InputError(f"a shot must have from 1 to {MAX_WIDTH:,} bits, not {shown(width)}")
    return int(width)


def check_width(found: int, expected: int | None) -> None:
    if expected not in (None, needed_width(found)):
        raise InputError(
            f"the shots have {found} bits, but {expected} are expected. Check --qubits and that "
            "they come from the right circuit; if it has other registers, pick with --registers"
        )


def from_outcomes(data: Any, order: Order, width: int | None) -> Shots:
    """Counts, or a list or array with one outcome per shot."""
    if isinstance(data, Mapping):
        keys = list(data)
        distinct = from_list(keys, order, width, lambda row: f"key {shown(keys[row])}")
        return repeated(distinct, keys, list(data.values()))
    if isinstance(data, np.ndarray) and (data.dtype.kind != "U" or data.ndim != 1):
        return from_array(data, order, width)
    if isinstance(data, list | tuple | np.ndarray):
        outcomes = data.tolist() if isinstance(data, np.ndarray) else data
        return from_list(outcomes, order, width, lambda row: f"shot {row + 1}")
    raise InputError(f"{shown(data)} is not shots. Give counts, or a list of bit strings")


def repeated(distinct: Shots, keys: Sequence[Any], counts: Sequence[Any]) -> Shots:
    """Each outcome as often as it was counted, sorted so that the file's order has no effect."""
    if set(map(type, counts)) != {int} or min(counts) < 0:
        counts = list(map(_whole_count, keys, counts))
    total = sum(counts)
    if not total:
        raise InputError(NO_SHOTS)
    check_size(min(total, 1 << 64), distinct.width)
    with expecting("counts with keys of one kind"):
        rows = sorted(range(len(keys)), key=keys.__getitem__)
    times = np.array(counts, np.int64)[rows]
    return Shots(np.repeat(distinct.packed[rows], times, axis=0), distinct.width)


def _whole_count(key: Any, count: Any) -> int:
    count = int(count) if isinstance(count, str) and _DIGITS.fullmatch(count) else count
    whole = is_whole(count) or (isinstance(count, float) and count.is_integer())
    if not whole or count < 0:
        raise InputError(
            f"the count of {shown(key)} is {shown(count)}. Counts are whole numbers from 0 "
            "up: give the raw counts, not probabilities or mitigated values"
        )
    return int(count)


def from_list(outcomes: Sequence[Any], order: Order, width: int | None, place: Place) -> Shots:
    if not outcomes:
        raise InputError(NO_SHOTS)
    kinds = set(map(type, outcomes))
    if all(issubclass(kind, str) for kind in kinds):
        if order == "bits" or not _are_numbers(outcomes):
            return from_strings(outcomes, order, place)
        return _from_numbers([int(text, 0) for text in outcomes], order, width, place)
    if all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        return from_array(as_array(outcomes), order, width)
    if not all(map(is_whole, outcomes)):
        raise InputError("outcomes must be all bit strings, all rows of bits or all integers")
    if order == "bits":
        return from_array(as_array(outcomes), order, width)
    return _from_numbers(list(map(int, outcomes)), order, width, place)


def _are_numbers(texts: Sequence[str]) -> bool:
    """Whether strings can only be numbers: "1", "10" and "11" may be bits, so they are not."""
    return all(map(_NUMBER.fullmatch, texts)) and any(text.strip("01") for text in texts)


def _from_numbers(numbers: list[int], order: Order, width: int | None, place: Place) -> Shots:
    width = needed_width(width)
    check_size(len(numbers), width)
    for row, number in enumerate(numbers):
        if number >> width:
            raise InputError(
                f"{place(row)}: this is no string of 0 and 1, nor a number that fits in "
                f"{width} bits. Check it, and check --qubits"
            )
    size = row_bytes(width)
    data = b"".join(number.to_bytes(size, "little") for number in numbers)
    shots = Shots(np.frombuffer(data, np.uint8).reshape(-1, size), width)
    return shots if order == "qiskit" else Shots.from_bits(shots.bits()[:, ::-1])


def from_strings(texts: Sequence[str], order: Order, place: Place) -> Shots:
    """Bit strings, which may have spaces or commas between their bits."""
    shots = _from_aligned(texts, order) or _from_aligned(_bare_bits(texts, place), order)
    assert shots is not None
    return shots


def _from_aligned(texts: Sequence[str], order: Order) -> Shots | None:
    if len(set(map(len, texts))) > 1:
        return None
    data = "".join(texts).encode("ascii", "replace")
    return from_grid(np.frombuffer(data, np.uint8).reshape(len(texts), len(texts[0])), order)


def from_grid(grid: Bytes, order: Order) -> Shots | None:
    """Rows of characters, if all have their bits and their punctuation where the first does."""
    first = grid[0]
    is_bit = (first | 1) == ord("1")
    columns = np.flatnonzero(is_bit)
    if not len(columns) or first[~is_bit].tobytes().strip(_PUNCTUATION.encode() + b"\r\n"):
        return None
    width = needed_width(len(columns))
    check_size(len(grid), width)
    together = columns[-1] - columns[0] == width - 1
    chosen = slice(columns[0], columns[-1] + 1) if together else columns
    packed = np.empty((len(grid), row_bytes(width)), np.uint8)
    step = _BLOCK_BYTES // len(first) + 1
    for start in range(0, len(grid), step):
        changes = grid[start : start + step] ^ (first & ~is_bit.view(np.uint8))
        if (changes > is_bit.view(np.uint8)).any():
            return None
        bits = changes[:, chosen]
        packed[start : start + step] = pack(bits[:, ::-1].copy() if order == "qiskit" else bits)
    return Shots(packed, width)


def _bare_bits(texts: Sequence[str], place: Place) -> list[str]:
    without_punctuation = str.maketrans("", "", _PUNCTUATION)
    bare = [text.translate(without_punctuation) for text in texts]
    for row, bits in enumerate(bare):
        if ("-1" in bits or "+1" in bits) and not bits.strip("+-1.0"):
            raise InputError(f"{place(row)}: {_SIGNS}")
        if not bits or bits.strip("01"):
            raise InputError(
                f"{place(row)}: {shown(texts[row])} is not a string of 0 and 1. Correct it, or "
                "check --format: only qiskit and cirq take numbers, and then for every outcome"
            )
    for row, bits in enumerate(bare):
        if len(bits) != len(bare[0]):
            raise InputError(
                f"{place(row)} has {len(bits)} bits, but {place(0)} has {len(bare[0])}. The data "
                "may be truncated, have lost leading zeros, or be decimal numbers such as 1, 10 "
                "and 11. Save every outcome as a bit string of full length"
            )
    return bare


def from_array(array: Array, order: Order, width: int | None) -> Shots:
    """An array with one row per shot, and bit k in column k."""
    if order == "qiskit":
        raise InputError(
            "Qiskit has rows of bits in either order, so these are ambiguous. Give bit strings, "
            'or save to_bool_array(order="little") and read that with --format bits'
        )
    if not array.size:
        raise InputError(NO_SHOTS)
    if array.ndim == 1 and width == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"an array of shape {array.shape} is not shots. Give one row of bits per shot, or bit "
            "strings in quotes; integers have a known bit order only in qiskit and cirq"
        )
    check_size(len(array), needed_width(array.shape[1]))
    return Shots.from_bits(checked_bits(array))


def checked_bits(array: Array) -> Array:
    """A non-empty table of 0 and 1, in a type that can be packed."""
    kind = array.dtype.kind
    if kind == "b" or (kind in "iu" and array.min() >= 0 and array.max() <= 1):
        return array
    if kind not in "iufU":
        raise InputError(f"the array holds {array.dtype}, not bits. Give rows of 0 and 1")
    zero, one = ("0", "1") if kind == "U" else (0, 1)
    ones: Array = array == one
    wrong = ~ones & (array != zero)
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        value = array[row, column]
        cure = _SIGNS if value in (-1, "-1") else "bits are 0 and 1. Check the data and --format"
        raise InputError(f"shot {row + 1}, bit {column} is {shown(value)}: {cure}")
    return ones


def from_packed(array: Array, width: int) -> Shots:
    """Bytes in our own layout. Padding that is set shows that the width is wrong."""
    if array.dtype != np.uint8 or array.ndim != 2 or array.shape[1] != row_bytes(width):
        raise InputError(
            f"packed shots of {width} bits are uint8 of shape (shots, {row_bytes(width)}), not "
            f"{array.dtype} of shape {array.shape}. Check --qubits and --format"
        )
    if not len(array):
        raise InputError(NO_SHOTS)
    if width % 8 and (stray := array[:, -1] >> width % 8).any():
        raise InputError(
            f"shot {np.flatnonzero(stray)[0] + 1} has a bit set in the padding after its {width} "
            "bits, so the shots are wider than that. Check --qubits and --format"
        )
    return Shots(np.ascontiguousarray(array), width)
