"""The options of the built-in simulators."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import bellscope as bs
from bellscope.cli import options as o
from bellscope.errors import InputError


class Chip(StrEnum):
    perfect = "perfect"
    typical = "typical"


def _fault(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def simulator_options(
    chip: Annotated[
        Chip | None, Option(help="The simulated chip. `typical` has every fault below.")
    ] = None,
    noise: Annotated[
        float | None, _fault("P", "Depolarising noise after each of the subject's gates.")
    ] = None,
    gate_error: Annotated[
        float | None, _fault("P", "The same after each two-qubit gate outside the subject.")
    ] = None,
    one_qubit_error: Annotated[
        float | None, _fault("P", "The same after each one-qubit pulse outside it.")
    ] = None,
    readout_error: Annotated[
        str | None, _fault("P,Q", "The chances of reading 0 as 1, and 1 as 0.")
    ] = None,
    init_error: Annotated[
        float | None, _fault("P", "The chance that a simulated qubit starts in 1.")
    ] = None,
    overrotation: Annotated[
        float | None, _fault("RAD", "A coherent error of a measurement's two-qubit gates.")
    ] = None,
    readout_tilt: Annotated[float | None, _fault("RAD", "The tilt of the readout axis.")] = None,
    crosstalk: Annotated[
        float | None, _fault("P", "The chance that a gate or a readout disturbs the next wire.")
    ] = None,
    correlated_readout: Annotated[
        float | None, _fault("P", "The chance that two neighbouring bits flip together.")
    ] = None,
    idle_error: Annotated[
        float | None, _fault("P", "The error of each qubit that waits for the subject.")
    ] = None,
    drift: Annotated[
        float | None, _fault("PART", "How much the readout errors grow during a round.")
    ] = None,
    register_mismatch: Annotated[
        float | None, _fault("RAD", "A rotation of each qubit of the second register.")
    ] = None,
    damping: Annotated[float | None, _fault("RATE", "1/T1 while a Hamiltonian acts.")] = None,
    dephasing: Annotated[float | None, _fault("RATE", "1/Tφ while it acts.")] = None,
    pair_dephasing: Annotated[
        float | None, _fault("RATE", "ZZ errors of neighbours while it acts.")
    ] = None,
    seed: o.Seed = None,
) -> "bs.Simulator":
    given = {name: value for name, value in locals().items() if value is not None}
    given.pop("chip", None)
    if readout_error is not None:
        first, _, second = readout_error.partition(",")
        try:
            given["readout_error"] = float(first), float(second or first)
        except ValueError:
            raise InputError(
                f"--readout-error takes two chances, such as 0.01,0.04; got {readout_error!r}"
            ) from None
    return bs.Simulator.typical(**given) if chip is Chip.typical else bs.Simulator(**given)
