"""Match the programs of an Amazon Braket program set to a run's circuits."""

from collections import defaultdict
from contextlib import nullcontext

from bellscope.errors import InputError, located
from bellscope.formats.braket.results import (
    ID_COMMENT,
    Executable,
    executables_of,
    is_braket_result,
    without_failures,
)
from bellscope.formats.sources import expecting, load, path_of
from bellscope.runs.record import CIRCUIT_ID


def split_by_circuit(source: object, format: str | None) -> dict[str, list[Executable]] | None:
    """The results of a run's pending circuits by id, each for `read_shots` with format `braket`.

    `source` is a program set's result or a task's: live, in a list, as a dict, or in a file not
    named after a circuit. Anything else gives None. Failed circuits are left out with a warning.
    """
    path = path_of(source)
    if path is None:
        bears_ids = is_braket_result(source)
    else:
        bears_ids = format == "braket" and not CIRCUIT_ID.fullmatch(path.stem.lower())
    if not bears_ids:
        return None
    with nullcontext() if path is None else located(path), expecting("a Braket result"):
        data = source if path is None else load(path)
        if not is_braket_result(data):
            return None
        entries = defaultdict(list)
        for executable in without_failures(executables_of(data, path and path.parent)):
            if (name := executable.circuit_id) is None:
                raise InputError(
                    f"a program lacks the line `{ID_COMMENT}ID` that `to_qasm3` writes, so its "
                    "circuit is unknown. Name each result after its circuit's id, or give "
                    "{id: result}"
                )
            entries[name].append(executable)
        return dict(entries)
