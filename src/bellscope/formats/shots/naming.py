"""Which circuit each of a lab's results belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from bellscope.errors import InputError
from bellscope.formats.braket.results import (
    ID_COMMENT,
    Executable,
    executables_of,
    is_braket_result,
    without_failures,
)
from bellscope.formats.shots.records.settings import read_time
from bellscope.formats.sources import expecting, opened, path_of, shown
from bellscope.runs.record import CIRCUIT_ID


class NamedResult(NamedTuple):
    circuit_id: str
    source: object
    format: str | None
    file: Path | None
    label: str
    """What messages call it."""


def named_results(results: Any, format: str | None) -> Iterator[NamedResult]:
    """From a mapping of ids, from files named after ids, or from results that record their ids."""
    if isinstance(results, Mapping) and not is_braket_result(results):
        for name, source in results.items():
            file = path_of(source)
            yield NamedResult(name, source, format, file, str(file or name))
        return
    for source in [results] if path_of(results) or is_braket_result(results) else results:
        file = path_of(source)
        if (entries := split_by_circuit(source, format)) is not None:
            for name, entry in entries.items():
                yield NamedResult(name, entry, "braket", file, f"{file}: {name}" if file else name)
        elif file is None:
            raise InputError(f"{shown(source)} names no circuit. Give {{circuit id: result}}")
        else:
            yield NamedResult(file.stem, source, format, file, str(source))


def split_by_circuit(source: object, format: str | None) -> dict[str, list[Executable]] | None:
    """A Braket task's or program set's results by circuit id; None for any other source.

    A file that is named after a circuit is not split. Failed circuits are left out with a warning.
    """
    path = path_of(source)
    if path and (format != "braket" or CIRCUIT_ID.fullmatch(path.stem.lower())):
        return None
    with opened(source) as data, expecting("a Braket result"):
        if not is_braket_result(data):
            return None
        entries = defaultdict(list)
        for executable in without_failures(executables_of(data, path and path.parent)):
            if (name := executable.circuit_id) is None:
                raise InputError(
                    f"a program lacks the line `{ID_COMMENT}ID` that `bellscope pending` writes, "
                    "so its circuit is unknown. Name each result after its circuit's id, or give "
                    "{id: result}"
                )
            entries[name].append(executable)
        return dict(entries)


@contextmanager
def with_time(source: object, time: object, timed: bool) -> Iterator[tuple[object, float | None]]:
    """A result, and the time that it states or is given. Only a `timed` subject may have one."""
    if not timed and time is not None:
        raise InputError("--time is for Hamiltonians")
    given, path = None if time is None else read_time(time), path_of(source)
    if timed and (path is None or path.suffix.lower() == ".json"):
        with opened(source) as data:
            fields = {str(key).lower(): data[key] for key in data} if type(data) is dict else {}
            if fields.keys() == {"time", "counts"}:
                if given not in (None, stated := read_time(fields["time"])):
                    raise InputError(f"the result says time {stated:g}, and --time says {given:g}")
                yield fields["counts"], stated
                return
    yield source, given
