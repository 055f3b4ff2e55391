"""Stim's sample formats. None has a header, so all but `01` need the width."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.errors import InputError
from bellscope.formats.shots.outcomes import NO_SHOTS, from_outcomes, from_packed, needed_width
from bellscope.formats.shots.text import from_text
from bellscope.formats.sources import MAX_FILE_BYTES, NPY_MAGIC, decode, read_bytes, shown
from bellscope.formats.text.lines import fields, natural, parse_each
from bellscope.runs.shots import Shots, check_size, row_bytes

_JSON_START = re.compile(rb'\s*[\[{]\s*"\w[\w ]*"\s*[:,\]]')


def from_stim_array(data: Any, kind: str, width: int | None) -> Shots:
    """What a sampler returns: rows of bits, or rows of bytes with `bit_packed=True`."""
    if kind == "b8" and isinstance(data, np.ndarray) and data.dtype != np.bool_:
        return from_packed(data, needed_width(width))
    return from_outcomes(data, "bits", width)


def from_stim_file(path: Path, kind: str, width: int | None) -> Shots:
    if kind == "01":
        return from_text(decode(read_bytes(path)), "bits", width)
    width = needed_width(width)
    if kind in ("hits", "dets"):
        return _from_listed(decode(read_bytes(path)), kind, width)
    data = read_bytes(path, MAX_FILE_BYTES)
    _refuse_other_formats(data, kind, width)
    flat = np.frombuffer(data, np.uint8)
    if kind == "b8":
        _whole_records(len(data), row_bytes(width), width)
        return from_packed(flat.reshape(-1, row_bytes(width)), width)
    if kind == "ptb64":
        count = 64 * _whole_records(len(data), 8 * width, width)
    else:
        # Each byte is a run of zeros and then a 1, which 255 lacks. A further 1 closes each shot.
        bits = int(flat.sum(dtype=np.int64)) + int(np.count_nonzero(flat != 255))
        count = _whole_records(bits, width + 1, width)
    check_size(count, width)
    return _read_by_stim(path, kind, width)


def _refuse_other_formats(data: bytes, kind: str, width: int) -> None:
    """Almost any bytes are valid binary shots, so a wrong --format would pass unnoticed."""
    lines_of_bits = re.match(rb"(?:[01]{%d}\r?\n){2}|(?:[01]{4,}+\r?\n){3}" % width, data)
    if lines_of_bits or _JSON_START.match(data) or data.startswith(NPY_MAGIC):
        raise InputError(
            f"this is text, JSON or a .npy array, not the raw bytes of stim-{kind}. Check --format"
        )


def _whole_records(size: int, record: int, width: int) -> int:
    if not size:
        raise InputError(NO_SHOTS)
    if size % record:
        raise InputError(
            f"the file ends within a shot of {width} bits: it is truncated, or of another width. "
            "Copy it again, and check --qubits"
        )
    return size // record


def _from_listed(text: str, kind: str, width: int) -> Shots:
    """Check each line, since Stim's own errors name none, and hand Stim a clean copy."""
    check_size(text.count("\n"), width)
    lines = text.splitlines()
    if lines and not text.endswith(("\n", "\r")):
        raise InputError(
            f"line {len(lines)} has no line ending, so the file may be truncated. "
            "Copy it again, or end the line if it is whole"
        )
    clean = _clean_hits if kind == "hits" else _clean_dets
    rows = []
    for number, line in enumerate(lines, 1):
        content, comment, _ = line.partition("#")
        # In `hits`, an empty line is a shot of all zeros.
        if content.strip() or (kind == "hits" and not comment):
            rows.append((number, content))
    cleaned = parse_each(rows, lambda row: clean(row, width) + "\n")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "shots")
        copy.write_bytes("".join(cleaned).encode())
        return _read_by_stim(copy, kind, width)


def _clean_hits(line: str, width: int) -> str:
    if line and not fields(line):
        raise InputError("this may be padding or a shot of zeros. Remove the line, or empty it")
    return ",".join(_index(field, width) for field in fields(line))


def _clean_dets(line: str, width: int) -> str:
    words = fields(line.upper())
    if words[:1] != ["SHOT"] or not all(word.startswith("M") for word in words[1:]):
        raise InputError(
            f"{shown(line)} is not like 'shot M0 M3'. Sample measurements, not detectors or "
            "observables, and check --format"
        )
    return "shot" + "".join(f" M{_index(word[1:], width)}" for word in words[1:])


def _index(text: str, width: int) -> str:
    if natural(text) >= width or text != str(int(text)):
        raise InputError(f"{text} is not a bit from 0 to {width - 1}. Check --qubits and --format")
    return text


def _read_by_stim(path: Path, kind: Any, width: int) -> Shots:
    import stim

    try:
        packed = stim.read_shot_data_file(
            path=str(path), format=kind, num_measurements=width, bit_packed=True
        )
    except (ValueError, RuntimeError, IndexError) as error:
        raise InputError(
            f"this is not stim-{kind} data of {width} bits ({error}). Check --qubits and --format"
        ) from None
    return from_packed(np.asarray(packed), width)
