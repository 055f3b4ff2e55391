"""Choose a result's named registers, and join shots side by side or end to end."""

from collections.abc import Sequence

import numpy as np

from bellscope.arrays import Ints
from bellscope.errors import InputError
from bellscope.runs.shots import Shots, check_size

Registers = str | Sequence[str] | None


def chosen(names: Sequence[str], registers: Registers, *, ordered: bool) -> list[str]:
    """The registers to read, first bits first. `ordered` says that `names` has a known order."""
    if not names:
        raise InputError("the result holds no measurements. Measure the qubits in the circuit")
    listed = ", ".join(map(repr, names))
    if len(set(names)) < len(names):
        raise InputError(f"two of the registers {listed} share a name. Save the result again")
    if registers is None:
        if len(names) > 1 and not ordered:
            raise InputError(
                f"the result does not record the order of {listed}. Give it, starting with the "
                "one that holds bit 0, as in --registers a,b"
            )
        return list(names)
    registers = [registers] if isinstance(registers, str) else registers
    for name in registers:
        if name not in names:
            raise InputError(f"there is no register {name!r}. Choose --registers from {listed}")
    if not registers or len(set(registers)) < len(registers):
        raise InputError(f"--registers must name one or more of {listed}, each once")
    return list(registers)


def refuse_registers(registers: Registers) -> None:
    if registers is not None:
        raise InputError(
            "these shots have no named registers. Leave out --registers, or give the whole result"
        )


def joined(parts: Sequence[Shots]) -> Shots:
    """The registers side by side, the first in the lowest bits."""
    if len(parts) == 1:
        return parts[0]
    if len(set(map(len, parts))) > 1:
        raise InputError("the registers hold different numbers of shots. Save the result again")
    check_size(len(parts[0]), sum(part.width for part in parts))
    return Shots.from_bits(np.hstack([part.bits() for part in parts]))


def stacked(parts: Sequence[Shots]) -> tuple[Ints, Shots]:
    """The number of shots in each part, and all the shots. The parts are of one width."""
    sizes = np.array([len(part) for part in parts], np.int64)
    return sizes, Shots(np.concatenate([part.packed for part in parts]), parts[0].width)


def selected(shots: Shots, columns: Sequence[int]) -> Shots:
    if list(columns) == list(range(shots.width)):
        return shots
    return Shots.from_bits(shots.bits()[:, columns])
