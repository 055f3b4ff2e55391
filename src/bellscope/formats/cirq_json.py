"""Cirq's own loader, held to the few classes that results and operators are made of."""

import json
from typing import Any

from bellscope.errors import InputError, require
from bellscope.formats.sources import expecting, shown

_ALLOWED = {
    *("Result", "ResultDict", "TrialResult", "ParamResolver", "sympy.Symbol"),
    *("PauliSum", "PauliString", "DensePauliString", "SingleQubitPauliStringGateOperation"),
    *("_PauliX", "_PauliY", "_PauliZ", "LineQubit", "GridQubit", "NamedQubit", "complex"),
}


def is_cirq_json(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else data
    return isinstance(first, dict) and "cirq_type" in first


def load_cirq(data: Any) -> Any:
    cirq = require("cirq", "cirq-core")

    def refuse_others(name: str) -> None:
        if name not in _ALLOWED:
            raise InputError(
                f"Cirq's {shown(name)} is not read. Save a Result or a PauliSum with cirq.to_json"
            )

    with expecting("Cirq's JSON"):
        try:
            resolvers = [refuse_others, *cirq.DEFAULT_RESOLVERS]
            return cirq.read_json(json_text=json.dumps(data), resolvers=resolvers)
        except (MemoryError, EOFError, AssertionError, RecursionError) as error:
            raise ValueError(type(error).__name__) from None
