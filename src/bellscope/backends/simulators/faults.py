"""What can be wrong with a simulated chip. docs/simulators.md says how each fault acts."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from bellscope.errors import InputError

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

_RATES = ("damping", "dephasing", "pair_dephasing", "drift")
_ANGLES = ("overrotation", "readout_tilt", "register_mismatch")


@dataclass(frozen=True)
class Faults:
    """A depolarising chance is that of a Pauli other than the identity."""

    noise: float = 0.0
    """Depolarising noise after each of the subject's gates, on that gate's qubits."""
    gate_error: float = 0.0
    """The same after each two-qubit gate outside the subject."""
    readout_error: tuple[float, float] = (0.0, 0.0)
    """The chance of reading 1 for 0, and of reading 0 for 1."""
    seed: int | None = None
    damping: float = 0.0
    """For a Hamiltonian: each qubit's rate of decay from 1 to 0, which is 1/T1."""
    dephasing: float = 0.0
    """For a Hamiltonian: the rate at which X and Y fade besides, which is 1/Tφ."""
    pair_dephasing: float = 0.0
    """For a Hamiltonian: the rate of ZZ errors on each two neighbouring qubits."""
    init_error: float = 0.0
    """The chance that a qubit starts in 1."""
    one_qubit_error: float = 0.0
    """Depolarising noise after each one-qubit pulse outside the subject."""
    overrotation: float = 0.0
    """The angle of a coherent error after each two-qubit gate of a measurement."""
    readout_tilt: float = 0.0
    """The angle between Z and the axis along which a qubit is read."""
    crosstalk: float = 0.0
    """The chance that a two-qubit gate or a readout disturbs the next wire."""
    correlated_readout: float = 0.0
    """The chance that two neighbouring bits flip together."""
    idle_error: float = 0.0
    """The chance of an error on each qubit that waits for one call of the subject."""
    drift: float = 0.0
    """The part by which `readout_error` grows from a round's first circuit to its last."""
    register_mismatch: float = 0.0
    """The angle by which the second register's |0>, and the subject on it, are rotated about X."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name not in ("readout_error", "seed"):
                object.__setattr__(self, field.name, _checked(field.name, vars(self)[field.name]))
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
        return any(np.any(getattr(self, name)) for name in TYPICAL)

    @property
    def is_coherent(self) -> bool:
        """Whether any fault outside the subject is a rotation."""
        return any(getattr(self, name) for name in _ANGLES)

    @property
    def decays(self) -> bool:
        """Whether a Hamiltonian's evolution has a rate that only an operator can be given."""
        return bool(self.damping or self.dephasing or self.pair_dephasing)


def _checked(name: str, value: object) -> float:
    number = float(value) if isinstance(value, Real) else np.nan
    if name in _ANGLES:
        fits, wanted = abs(number) <= np.pi, "an angle in radians, from -π to π"
    elif name in _RATES:
        fits, wanted = 0 <= number < np.inf, "a number, 0 or more"
    else:
        fits, wanted = 0 <= number <= 1, "a probability from 0 to 1"
    if not fits:
        raise InputError(f"--{name.replace('_', '-')} must be {wanted}, not {value!r}")
    return number
