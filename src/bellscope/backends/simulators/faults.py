"""What can be wrong with a simulated chip. docs/simulators.md says how each fault acts."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from bellscope.errors import InputError
from bellscope.wording import flag_of

TYPICAL: dict[str, Any] = {
    "gate_error": 0.003,
    "readout_error": (0.01, 0.02),
    "init_error": 0.01,
    "one_qubit_error": 0.0005,
    "overrotation": 0.04,
    "readout_tilt": 0.03,
    "crosstalk": 0.0005,
    "correlated_readout": 0.002,
    "idle_error": 0.003,
    "drift": 0.3,
    "register_mismatch": 0.1,
}
"""Chosen by hand, to be like a superconducting chip of today."""


def _fault(unit: str, help: str, default: object = 0.0) -> Any:
    """`unit` is P for a probability, RAD for an angle, and RATE or PART for any number from 0."""
    return field(default=default, metadata={"unit": unit, "help": help})


@dataclass(frozen=True)
class Faults:
    """A depolarising chance is that of a Pauli other than the identity."""

    noise: float = _fault("P", "Depolarising noise after each of the subject's gates.")
    gate_error: float = _fault("P", "The same after each two-qubit gate outside the subject.")
    readout_error: tuple[float, float] = _fault(
        "P,Q", "The chances of reading 0 as 1, and 1 as 0.", (0.0, 0.0)
    )
    seed: int | None = None
    damping: float = _fault("RATE", "Each qubit's 1/T1 while a Hamiltonian acts.")
    dephasing: float = _fault("RATE", "Each qubit's 1/Tφ while it acts.")
    pair_dephasing: float = _fault("RATE", "ZZ errors of each two neighbours while it acts.")
    init_error: float = _fault("P", "The chance that a simulated qubit starts in 1.")
    one_qubit_error: float = _fault("P", "Depolarising noise after each pulse outside the subject.")
    overrotation: float = _fault("RAD", "A coherent error of a measurement's two-qubit gates.")
    readout_tilt: float = _fault("RAD", "The angle between Z and the axis that is read.")
    crosstalk: float = _fault("P", "The chance that a gate or a readout disturbs the next wire.")
    correlated_readout: float = _fault("P", "The chance that two neighbouring bits flip together.")
    idle_error: float = _fault("P", "The error of each qubit that waits for a call of the subject.")
    drift: float = _fault("PART", "How much the readout errors grow during a round.")
    register_mismatch: float = _fault("RAD", "An X rotation of each qubit of the second register.")
    jumps: Any = None
    """Further jump operators of a Hamiltonian's evolution: see `formats.paulis.jumps`."""

    def __post_init__(self) -> None:
        for name in DESCRIPTIONS:
            if name != "readout_error":
                object.__setattr__(self, name, _checked(name, getattr(self, name)))
        try:
            up, down = self.readout_error
        except (TypeError, ValueError):
            raise InputError(
                "--readout-error must be two probabilities, of reading 1 for 0 and 0 for 1, "
                f"not {self.readout_error!r}"
            ) from None
        chances = _checked("readout_error", up), _checked("readout_error", down)
        object.__setattr__(self, "readout_error", chances)
        seed: object = self.seed
        if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
            raise InputError(f"--seed must be a whole number, 0 or more, not {seed!r}")

    @property
    def spoils_measurement(self) -> bool:
        """Whether anything outside the subject is faulty."""
        return any(getattr(self, name) != getattr(Faults, name) for name in TYPICAL)

    @property
    def is_coherent(self) -> bool:
        """Whether any fault outside the subject is a rotation."""
        return bool(self.overrotation or self.readout_tilt or self.register_mismatch)

    @property
    def decays(self) -> bool:
        """Whether a Hamiltonian's evolution has a rate that only an operator can be given."""
        return bool(self.damping or self.dephasing or self.pair_dephasing) or self.jumps is not None


DESCRIPTIONS = {fault.name: fault.metadata for fault in fields(Faults) if fault.metadata}
"""Each fault's unit and help, for the command line too. So this module imports no NumPy."""


def _checked(name: str, value: object) -> float:
    number = float(value) if isinstance(value, Real) else math.nan
    if DESCRIPTIONS[name]["unit"] == "RAD":
        fits, wanted = abs(number) <= math.pi, "an angle in radians, from -π to π"
    elif DESCRIPTIONS[name]["unit"] in ("RATE", "PART"):
        fits, wanted = 0 <= number < math.inf, "a number, 0 or more"
    else:
        fits, wanted = 0 <= number <= 1, "a probability from 0 to 1"
    if not fits:
        raise InputError(f"{flag_of(name)} must be {wanted}, not {value!r}")
    return number
