"""Rows of words above the data: which may be skipped, and which could change its meaning."""

import re

from bellscope.errors import InputError
from bellscope.formats.sources import shown

MAX_TITLES = 5  # Chosen by hand: with more, mistyped data could pass for titles.

_FACTOR = re.compile(r"(?i)(?<![a-z])[XYZ][(\[_ ]?\d")
_HEADING = re.compile(
    r"(?i)(pauli|label|observable|operator|hamiltonian|term|string|coef|coeff|coefficient"
    r"|input|output|qubit|subsystem|measurement)s?"
)
_ORDER = re.compile(
    r"(?i)endian|significant|revers|backward|descending|permut|transpos|convention|qiskit"
    r"|\b(?:[ml]sb|(?:re)?order(?:ed|ing)?|(?:right|left)(?:most)?|swapped|flipped|inverted)\b"
    r"|\b(?:one|zero)\W?(?:based|indexed)|\b(?:first|last|high(?:est)?|low(?:est)?) (?:qu)?bit"
    r"|\w (?:first|last)(?:$|[,;)])|(?<![a-z])(?:q|c|b|qubit|bit)[\[_]?\d.*[qcbt][\[_]?\d"
)
_SCALE = re.compile(
    r"(?i)%|\b(?:multipl[iy]|divid|normali[sz]|percent|probabilit|negat|imag(?:inary)?\b)"
    r"|\b(?:unit|(?:pre)?factor|(?:re)?scaled?|times|twice|doubled?|hal(?:f|ved)|sign|minus|constant"
    r"|offset|shift(?:ed)?|thousand|[kmgt]?hz|m?ev|m?ha|hartree|kelvin|rad|pi|[mnuµμ]s)s?\b|π"
)
# Dates, times, sizes and serial numbers. Any other number may be a constant, a factor or a qubit.
_HARMLESS_NUMBER = re.compile(
    r"(?i)\d{1,4}([-/.])\d\d?\1\d{1,4}T?|\d\d?:\d\d(?::[\d.]+)?"
    r"|\b(?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
    r"(?:r?uary|ch|il|e|y|ust|[eo]m?ber)?\b[ ,\d]+"
    r"|\b\d+[ -](?:qubit|shot|term|pauli|site|spin|bit)s?\b|(?<=[a-z] )20\d\d\b(?![.,]\d)"
    r"|\b(?:qubits|shots|terms|run|job|batch|experiment|table|figure|version|seed|day|no)"
    r"[ :=.,;\t]*\d+\b|(?<=[a-z]{2})-\d+[a-z]\b"
)
_NUMBER = re.compile(r"(?<![^\W_])(?<![^\W\d]_)\d")


def is_title(line: str) -> bool:
    """Whether a line is surely words, and so cannot be a mistyped Pauli or term."""
    words = re.findall(r"[^\W\d_]+", line)
    near_pauli = any(
        len(word) > 1 and 2 * sum(map(word.upper().count, "IXYZ")) > len(word) for word in words
    )
    if near_pauli or not line[:1].isalpha() or _FACTOR.search(line):
        return False
    is_prose = sum(len(word) > 2 for word in words) > 1
    has_word = any(len(word) > (2 if word.istitle() else 3) for word in words)
    is_word = has_word and not {"I", "X", "Y", "Z"} & set(map(str.upper, words))
    if not (is_prose or is_word or any(map(_HEADING.fullmatch, words))):
        return False
    refuse_remark(line)
    return True


def refuse_remark(title: str) -> None:
    """Refuse words that could change how the data is to be read."""
    refuse_remark_on_order(title)
    if _SCALE.search(title) or _NUMBER.search(_HARMLESS_NUMBER.sub("", title)):
        raise InputError(
            f"{shown(title)} may give a constant, a unit, a factor or the qubits, which would be "
            "lost. Put that into the data itself; if it is only a title, start it with #"
        )


def refuse_remark_on_order(words: str) -> None:
    if _ORDER.search(words):
        raise InputError(
            f"{shown(words)} may state an order, but words cannot set one: qubit 0 is on the left, "
            "except in the shots of --format qiskit. Check the order, then put # before these words"
        )
