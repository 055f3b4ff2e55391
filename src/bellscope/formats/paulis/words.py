"""One Pauli string as it is written: dense (`XIZ`) or sparse (`X0 Z2`)."""

import re
from collections.abc import Iterable
from typing import Any

from bellscope.errors import InputError
from bellscope.formats.sources import is_whole, shown
from bellscope.formats.text.lines import SEPARATORS, plain
from bellscope.paulis.lists import check_size

Word = str | dict[int, str]
"""A dense label in capitals, or the letter of each qubit named."""

_DENSE = re.compile(r"[IXYZ]++")
_SPACED = re.compile(r"[IXYZ_](?:[ \t,;|*@]++[IXYZ_])++")
_FACTOR = r"[IXYZ](?:_?N|\(N\)|\(Q\(N\)\)|\[N\])".replace("N", "[0-9]{1,9}+")
_SPARSE = re.compile(rf"{_FACTOR}(?:[ \t,;|*@]*+{_FACTOR})*+")
_LETTER_AND_QUBIT = re.compile(r"([IXYZ])[^0-9]*+([0-9]+)")


def parse_word(text: str) -> Word:
    if _DENSE.fullmatch(text) and text != "I":
        return text
    written = plain(text).strip(SEPARATORS + "\r\n").removeprefix("+").lstrip()
    if re.match(r"i[ *]*[IXYZ]", written):
        raise InputError(
            f"{shown(text)} starts with the phase i, so it is not Hermitian. "
            "If the identity is meant, write a capital I"
        )
    word = written.upper()
    if word[:1] + word[-1:] in ("()", "[]"):
        word = word[1:-1].strip() or "I"
    if word in ("I", "I()"):
        return {}
    if _SPARSE.fullmatch(word):
        return sparse_word((int(k), letter) for letter, k in _LETTER_AND_QUBIT.findall(word))
    if _SPACED.fullmatch(word):
        word = re.sub(r"[^IXYZ_]", "", word)
    if _DENSE.fullmatch(word := word.replace("_", "I")):
        return word
    raise InputError(f"{shown(text)} {_fault(written.upper())}")


def _fault(word: str) -> str:
    if "->" in word:
        return "is an entry of a channel. Give one Pauli, such as XIZ"
    if re.match(r"[-+]?[ (]*[0-9.]|-", word):
        return (
            "has a sign or a number before the Pauli. A list holds bare Paulis such as XIZ; "
            "a state's or channel's sum with coefficients goes in --observable"
        )
    if re.fullmatch(rf"[IXYZ_{SEPARATORS}]+", word):
        return "has a gap in it. Write one Pauli on each line, with no spaces in a dense one"
    stray = re.search(r"[^\W\dIXYZ_]", word)
    cause = f"has the letter {stray[0]}, which is no Pauli" if stray else "is not a Pauli"
    return f"{cause}. Write I, X, Y and Z as in XIZ or X0 Z2, and start a comment with #"


def sparse_word(factors: Iterable[tuple[Any, str]]) -> dict[int, str]:
    word: dict[int, str] = {}
    for qubit, letter in factors:
        if not is_whole(qubit) or qubit < 0:
            raise InputError(f"{shown(qubit)} is not a qubit number. Number the qubits from 0")
        if letter not in ("I", "X", "Y", "Z"):
            raise InputError(f"{shown(letter)} is no Pauli. Use the letters I, X, Y and Z")
        if qubit in word:
            raise InputError(f"qubit {qubit} is named twice. Give each qubit one letter")
        word[int(qubit)] = letter
    return word


def width_of(word: Word) -> int:
    """The fewest qubits that a word fits on."""
    return len(word) if isinstance(word, str) else max(word, default=0) + 1


def dense_label(word: Word, qubits: int) -> str:
    if isinstance(word, str):
        if len(word) != qubits:
            raise InputError(
                f"{shown(word)} has {len(word)} letters, but there are {qubits} qubits. "
                "Give one letter for each qubit, or name the qubits as in X0 Z2"
            )
        return word
    check_size(1, qubits)
    letters = ["I"] * qubits
    for qubit, letter in word.items():
        if qubit >= qubits:
            raise InputError(
                f"qubit {qubit} is out of range. The {qubits} qubits are numbered 0 to {qubits - 1}"
            )
        letters[qubit] = letter
    return "".join(letters)
