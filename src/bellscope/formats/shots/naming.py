"""Which circuit each of a lab's results belongs to."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bellscope.errors import InputError
from bellscope.formats.braket.program_sets import split_by_circuit
from bellscope.formats.braket.results import is_braket_result
from bellscope.formats.sources import path_of, shown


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
