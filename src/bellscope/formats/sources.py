"""Files as bytes, text, JSON and arrays, and other tools' objects told apart by their type."""

import io
import json
import math
import os
import reprlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.arrays import Array
from bellscope.errors import InputError, located, require

# Limits chosen by hand, because a file is read into memory whole.
MAX_FILE_BYTES = 1 << 32
MAX_TEXT_BYTES = 1 << 30
NPY_MAGIC = b"\x93NUMPY"

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60
_CIRQ_CLASSES = {
    *("Result", "ResultDict", "TrialResult", "ParamResolver", "sympy.Symbol"),
    *("PauliSum", "PauliString", "DensePauliString", "SingleQubitPauliStringGateOperation"),
    *("_PauliX", "_PauliY", "_PauliZ", "LineQubit", "GridQubit", "NamedQubit", "complex"),
}


def shown(value: object) -> str:
    """A value as a message quotes it: escaped, and cut short."""
    try:
        return _BRIEF.repr(value.item() if isinstance(value, np.generic) else value)
    except ValueError:  # Python will not print an integer of thousands of digits.
        return "an enormous number"


def is_a(value: object, package: str, *names: str) -> bool:
    """`isinstance` for a package's named classes, or any of them, without importing it."""
    return any(
        str(kind.__module__).partition(".")[0] == package and (not names or kind.__name__ in names)
        for kind in type(value).__mro__
    )


def first_item(data: Any) -> Any:
    """What shows the kind of a list of results; anything else shows its own."""
    return data[0] if isinstance(data, list | tuple) and data else data


def is_whole(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def path_of(source: object) -> Path | None:
    return Path(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None


def exists(name: str) -> bool:
    # Path.exists raises on text that is too long to be a name.
    return os.path.exists(name)  # noqa: PTH110


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Report a missing or misshapen field of another tool's structure as the input's fault."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        detail = f"no field {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(
            f"this is not {what}, or it is damaged ({detail}). Check its format, or save it again"
        ) from None


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    if not exists(str(path)):
        raise InputError("there is no such file. Check the name and the folder")
    if not path.is_file():
        raise InputError("this is a folder or a device. Name a file")
    try:
        if path.stat().st_size > limit:
            raise InputError(f"the file is over the limit of {limit >> 30} GiB. Split it in parts")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}") from None


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line}: this is not UTF-8 text. Save it as UTF-8, or check its format"
        ) from None


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise InputError(
                f"line {error.lineno}: a second JSON value starts here, as in JSON Lines. Put "
                "them all in one list"
            ) from None
        raise InputError(
            f"line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg}). "
            "If the file is truncated, copy it again; otherwise save it with json.dump"
        ) from None
    except (ValueError, RecursionError):
        raise InputError("the JSON is nested too deeply, or holds an enormous number") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(
            f"the key {shown(key)} appears twice, so one of its values would be lost. Merge them"
        )
    return merged


def parse_npy(data: bytes) -> Array:
    """A `.npy` file. Unlike `numpy.load`, this never allocates what a false header asks for."""
    stream = io.BytesIO(data)
    npy: Any = np.lib.format
    try:
        first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(stream)
    except Exception:  # The header goes through Python's own parser, which raises many kinds.
        raise InputError("the header of the .npy array is damaged. Save it again") from None
    if dtype.kind not in "biufcU":
        raise InputError(
            f"the array holds {dtype} and not numbers; pickled objects are never loaded. "
            "Save a plain array with numpy.save(..., allow_pickle=False)"
        )
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise InputError(
            f"the array is truncated, or has more data than its shape {shape}. Save it again"
        )
    with expecting("a .npy array"):
        flat = np.frombuffer(data, dtype, offset=stream.tell())
        return flat.reshape(shape, order="F" if fortran else "C")


def load(path: Path) -> Any:
    """A file's content: an array from `.npy`, a dict or list from JSON, or else its text."""
    data = read_bytes(path)
    if data.startswith(NPY_MAGIC):
        return parse_npy(data)
    text = decode(data)
    del data
    return parse_json(text) if text.lstrip().startswith(("{", "[")) else text


@contextmanager
def opened(source: object) -> Iterator[Any]:
    """A path's content, with its name put before every error inside; any other object as it is."""
    if (path := path_of(source)) is None:
        yield source
        return
    with located(path):
        yield load(path)


def as_array(value: Any) -> Array:
    try:
        return np.asarray(value)
    except (ValueError, TypeError):
        raise InputError("the rows are not all of one length. Give a rectangular array") from None


def is_cirq_json(data: Any) -> bool:
    return isinstance(first := first_item(data), dict) and "cirq_type" in first


def load_cirq(data: Any) -> Any:
    """Cirq's own loader, held to the few classes that results and operators are made of."""
    cirq = require("cirq", "cirq-core")

    def refuse_others(name: str) -> None:
        if name not in _CIRQ_CLASSES:
            raise InputError(
                f"Cirq's {shown(name)} is not read. Save a Result or a PauliSum with cirq.to_json"
            )

    with expecting("Cirq's JSON"):
        try:
            resolvers = [refuse_others, *cirq.DEFAULT_RESOLVERS]
            return cirq.read_json(json_text=json.dumps(data), resolvers=resolvers)
        except (MemoryError, EOFError, AssertionError, RecursionError) as error:
            raise ValueError(type(error).__name__) from None
