"""Text files of Paulis and of operators, in our layout and as the SDKs print them."""

import re
from itertools import groupby
from operator import itemgetter

from bellscope.errors import InputError
from bellscope.formats.paulis.terms import Term, Terms
from bellscope.formats.paulis.words import Word, parse_word, sparse_word
from bellscope.formats.sources import shown
from bellscope.formats.text.lines import (
    Line,
    content_lines,
    declared_qubits,
    fields,
    natural,
    parse_each,
    plain,
    refuse_empty_cells,
)
from bellscope.formats.text.numbers import with_decimal_points
from bellscope.formats.text.titles import is_title

MATRIX = (
    "a matrix is not read, since its qubit order is unknown. Give a sum of Paulis, such as "
    "Qiskit's SparsePauliOp.from_operator(matrix)"
)

_REAL = r"(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+|(?i:nan|inf(?:inity)?))"
_UNIT = r"(?:[jJ]|i(?![ixyz_0-9]))"
_COMPLEX = rf"{_REAL}(?: *+[+-] *+{_REAL}{_UNIT}|{_UNIT})?+"
_NUMBER = rf"(?:\( *+[+-]?{_COMPLEX} *+\)|{_COMPLEX})"
_GAP = r"[ \t,;|:*]"
_TERM = re.compile(rf"([-+ \t]*+)({_NUMBER})?+({_GAP}*+)([^-+]*+)")
_SIGNED_LABEL = re.compile(rf"([+-]?{_NUMBER}){_GAP}++([+-])([IXYZixyz_]++)")
_LABEL_FIRST = re.compile(rf"([IXYZixyz_][^-+]*?)(?<!{_GAP})[ \t,;|:]++([+-]?{_NUMBER})")
_DECIMAL_COMMA = re.compile(r"(?:^|[ \t;|])[-+]?[0-9]++,[0-9]")
_BRACKETED = re.compile(rf"(?<![A-Za-z])\({_REAL}\)(?! *[\[*])")
_FACTORS_IN_CELLS = re.compile(r"(?i)[IXYZ][^-+,;|\t]*[0-9][)\] ]*[,;|\t][ ,;|\t]*[IXYZ]")
_COEFFICIENT = re.compile(rf"[+-]? *+{_NUMBER}")
_PAULI_START = re.compile(r"(?i)(?!inf)[IXYZ_]")
_OPENFERMION_TITLES = ("QubitOperator:", "FermionOperator:")
ARROW = re.compile(r"--?>|=>")


def list_from_text(text: str, qubits: int) -> Terms:
    lines = content_lines(text)
    if _is_shadow_text(lines):
        declared_qubits(lines, qubits)
        lines = lines[1:]
        words = parse_each(lines, _shadow_observable)
    else:
        _refuse_unclear_cells(text, lines)
        words = parse_each(lines, parse_word)
    return Terms("line", [number for number, _ in lines], [1] * len(words), words)


def _refuse_unclear_cells(text: str, lines: list[Line]) -> None:
    if not any(mark in text for mark in ",;|\t"):
        return
    refuse_empty_cells(text, lines, "XYZ")
    for number, line in lines:
        if _FACTORS_IN_CELLS.match(line) and not _LABEL_FIRST.fullmatch(line):
            raise InputError(
                f"line {number}: {shown(line)} may be one Pauli or several. Write one on each "
                "line, with only spaces between its factors, as in X0 Z2"
            )


def _is_shadow_text(lines: list[Line]) -> bool:
    return len(lines) > 1 and lines[0][1].isdecimal() and lines[1][1][0].isdecimal()


def _shadow_observable(line: str) -> Word:
    size, *rest = fields(line.upper())
    # A last number is the observable's priority in that program's derandomisation.
    if len(rest) % 2 and re.fullmatch(_REAL, rest[-1]):
        rest.pop()
    if len(rest) != 2 * natural(size):
        raise InputError(
            f"{shown(line)} does not have {size} factors. Write their number, then a letter and "
            "a qubit for each, as in '2 X 0 Y 1'"
        )
    return sparse_word(zip(map(natural, rest[1::2]), rest[::2], strict=True))


def split_entry(line: str) -> list[str]:
    """A channel's input and output. Only dense labels are clear without the arrow."""
    sides = ARROW.split(plain(line))
    if len(sides) == 1 and not re.search(r"[0-9<]", line):
        sides = fields(line)
    if len(sides) != 2:
        raise InputError(
            f"{shown(line)} is not an entry of a channel. Write INPUT -> OUTPUT, as in XI -> XX"
        )
    return [side.strip() for side in sides]


def sum_from_text(text: str) -> Terms:
    if text.lstrip().startswith("SparsePauliOp("):
        return _from_qiskit_repr(text)
    lines = sum_lines(text)
    if _is_shadow_text(lines) and re.match(r"[0-9]+\W+[XYZxyz]\W+[0-9]", lines[1][1]):
        raise InputError("this lists Paulis with their sizes, not coefficients. Use --paulis")
    _refuse_unclear_cells(text, lines)
    if "," in text:
        lines = _with_decimal_points(lines)
    groups = parse_each(lines, parse_terms)
    _refuse_lost_coefficient(lines)
    return Terms.of("line", zip(map(itemgetter(0), lines), groups, strict=True))


def sum_lines(text: str) -> list[Line]:
    """The lines of a sum, without what the SDKs print around it."""
    lines = content_lines(text, lambda line: line in _OPENFERMION_TITLES or is_title(line))
    if len(lines) > 2 and (lines[0][1], lines[-1][1]) == ("(", ")"):
        lines = lines[1:-1]
    if lines and lines[-1][1].endswith("+"):
        raise InputError(
            f"line {lines[-1][0]}: the sum ends with +, so it may be truncated. "
            "Copy it again, or remove the +"
        )
    return lines


def _with_decimal_points(lines: list[Line]) -> list[Line]:
    """Commas are decimal ones if every line has its cells set apart by a semicolon or a tab."""
    separator = next((mark for mark in ";\t" if all(mark in line for _, line in lines)), None)
    if separator is None or not any(_DECIMAL_COMMA.search(line) for _, line in lines):
        return lines
    cells = [(number, cell.strip()) for number, line in lines for cell in line.split(separator)]
    rows = groupby(with_decimal_points(cells, separator), itemgetter(0))
    return [(number, separator.join(cell for _, cell in row)) for number, row in rows]


def _refuse_lost_coefficient(lines: list[Line]) -> None:
    """Among lines with coefficients, one without is more likely broken than meant to be 1."""
    if any(line.startswith(("+ ", "- ")) or line.endswith("+") for _, line in lines):
        return
    bare = [n for n, s in lines if _PAULI_START.match(s) and not _LABEL_FIRST.fullmatch(s)]
    if bare and any(re.match(r"[-+(]*[0-9.]", s) or _LABEL_FIRST.fullmatch(s) for _, s in lines):
        raise InputError(
            f"line {bare[0]}: this term has no coefficient, though others do. Write 1 before it"
        )


def parse_terms(line: str) -> list[Term]:
    """One line's terms: `-0.25 XIZ`, `XIZ, -0.25`, or a sum such as `2 + 0.5 * X0 Z2 - Y1`."""
    line = line.removesuffix("+").rstrip()
    if re.fullmatch(r"[-+0-9.eEj()\[\] \t,;]+", line) and _is_matrix_row(line):
        raise InputError(MATRIX)
    if _DECIMAL_COMMA.search(line):
        raise InputError(
            f"{shown(line)} has a decimal comma, or two numbers. "
            "Write one coefficient with a decimal point, as in -0.25 XIZ"
        )
    _refuse_brackets(line)
    if match := _SIGNED_LABEL.fullmatch(line):
        return [(_number(match[1]) * _sign(match[2]), parse_word(match[3]))]
    if match := _LABEL_FIRST.fullmatch(line):
        return [(_number(match[2]), parse_word(match[1]))]
    terms: list[Term] = []
    for match in _TERM.finditer(line):
        signs, number, gap, pauli = match.groups()
        if not match[0] and terms:
            break
        if not pauli and not (number and _is_constant(match)):
            raise InputError(
                f"{shown(line)} has a sign or a number without a Pauli. Write a coefficient and "
                "then a Pauli, as in -0.25 XIZ; a constant is 2 I"
            )
        if pauli[:1].isdecimal() or pauli[:1] in ("/", "."):
            raise InputError(f"{shown(line)} has no plain coefficient. Write it as in -0.25 XIZ")
        if not number and signs and (gap.strip(" *") or signs.endswith("\t")):
            raise InputError(
                f"{shown(line)} has a sign in place of a coefficient. Write the number, even 0 or 1"
            )
        coefficient = _sign(signs) * (_number(number) if number else 1)
        terms.append((coefficient, parse_word(pauli.strip()) if pauli else {}))
    return terms


def parse_coefficient(text: str) -> complex:
    if not _COEFFICIENT.fullmatch(text):
        raise InputError(f"{shown(text)} is not a coefficient. Write a number, as in -0.25")
    _refuse_brackets(text)
    return _number(text)


def _refuse_brackets(text: str) -> None:
    if "(" in text and _BRACKETED.search(text):
        raise InputError(
            f"{shown(text)} has a number in brackets, which a spreadsheet uses for a negative one. "
            "Write it with its sign and no brackets"
        )


def _is_matrix_row(line: str) -> bool:
    return line.startswith("[[") or (len(fields(line)) > 1 and not re.search(r"\[ *\]", line))


def _is_constant(term: re.Match[str]) -> bool:
    """A lone number counts only between spaced signs: `2 -X0` may be a product or a difference."""
    before, after = term.string[: term.start()], term.string[term.end() : term.end() + 2]
    opens = not before or term[1].endswith(" ")
    return bool(before or after) and opens and after in ("", "+ ", "- ") and not term[3].strip()


def _sign(signs: str) -> int:
    return -1 if signs.count("-") % 2 else 1


def _number(text: str) -> complex:
    compact = text.replace(" ", "")
    # A sign before a bracket applies to all of it.
    if compact[:2] in ("-(", "+("):
        return _sign(compact[0]) * _number(compact[1:])
    bare = compact.strip("()")
    return complex(bare[:-1] + "j" if bare.endswith("i") else bare)


def _from_qiskit_repr(text: str) -> Terms:
    match = re.fullmatch(r"SparsePauliOp\(\[([^]]*)\],coeffs=\[([^]]*)\]\)", "".join(text.split()))
    labels, numbers = (plain(match[1]).split(","), match[2].split(",")) if match else ([], [""])
    readable = all(re.fullmatch(rf"[+-]?{_COMPLEX}", number) for number in numbers)
    if not readable or len(labels) != len(numbers):
        raise InputError(
            "this printed SparsePauliOp is shortened or damaged. Save it whole, with "
            "json.dump(operator.to_list(), file, cls=RuntimeEncoder)"
        )
    words = parse_each(enumerate(labels, 1), lambda label: parse_word(label[::-1]), "term")
    return Terms("term", list(range(1, len(words) + 1)), list(map(_number, numbers)), words)
