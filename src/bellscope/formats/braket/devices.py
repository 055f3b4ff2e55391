"""What an Amazon Braket device plays verbatim, read from its capabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bellscope.errors import InputError
from bellscope.formats.sources import expecting, opened

Pair = tuple[int, int]

ENTANGLERS = {"cz": "cz", "iswap": "iswap", "zz": "rzz", "ms": "rxx", "xx": "rxx"}
"""Braket's native two-qubit gates, each with its name here."""

_UNIVERSAL_SETS = (
    ("cz", {"prx"}),  # IQM
    ("cz", {"rx", "rz"}),  # Rigetti Cepheus
    ("iswap", {"rx", "rz"}),  # Rigetti Ankaa
    ("zz", {"gpi", "gpi2"}),  # IonQ Forte
    ("ms", {"gpi", "gpi2"}),  # IonQ Aria
    ("xx", {"prx", "rz"}),  # AQT
)


@dataclass(frozen=True)
class BraketDevice:
    native: frozenset[str]
    """All that may stand in a verbatim box, by Braket's names."""
    entangler: str
    qubits: tuple[int, ...] = ()
    couplers: frozenset[Pair] | None = None
    """In the directions that the device lists; None where every qubit reaches every other."""


def read_braket_device(source: object) -> BraketDevice:
    """From an `AwsDevice` or its `properties`: live, as a dict or as a JSON file."""
    if isinstance(source, BraketDevice):
        return source
    with opened(source) as data, expecting("the capabilities of a Braket device"):
        capabilities = getattr(data, "properties", data)
        paradigm = field(capabilities, "paradigm")
        native = frozenset(name.lower() for name in field(paradigm, "nativeGateSet") or ())
        if not native:
            raise InputError(
                "this names no native gates. Give a gate-based AwsDevice, or a file of its "
                "`properties.json()`. For the local simulator, leave out --device"
            )
        entanglers = [two for two, ones in _UNIVERSAL_SETS if {two, *ones} <= native]
        if not entanglers:
            raise InputError(
                f"circuits cannot be written in this device's gates: {', '.join(sorted(native))}. "
                "Use a device of IQM, Rigetti, IonQ or AQT, or compile the OpenQASM 2 yourself"
            )
        connectivity = field(paradigm, "connectivity")
        graph = field(connectivity, "connectivityGraph") or {}
        pairs = frozenset((int(a), int(b)) for a, neighbours in graph.items() for b in neighbours)
        labels = {*map(int, graph), *(b for _, b in pairs)}
        qubits = tuple(sorted(labels or range(field(paradigm, "qubitCount"))))
        if field(connectivity, "fullyConnected"):
            return BraketDevice(native, entanglers[0], qubits)
        calibrated = {name: _calibrated_pairs(capabilities, name) for name in entanglers}
        entangler = max(entanglers, key=lambda name: len(calibrated[name]))
        if working := calibrated[entangler]:
            pairs = frozenset(pair for pair in pairs if frozenset(pair) in working)
        return BraketDevice(native, entangler, qubits, pairs)


def field(record: Any, name: str) -> Any:
    """A field of one of Braket's schemas, live or as JSON; None if it is absent."""
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def _calibrated_pairs(capabilities: Any, entangler: str) -> set[frozenset[int]]:
    """A coupler may offer only some of the native gates: those that it has a fidelity for."""
    couplers = field(field(capabilities, "standardized"), "twoQubitProperties") or {}
    return {
        frozenset(map(int, pair.split("-")))
        for pair, coupler in couplers.items()
        for fidelity in field(coupler, "twoQubitGateFidelity")
        if field(fidelity, "gateName").lower() == entangler
    }
