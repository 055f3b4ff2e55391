"""The options of the built-in simulators."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bellscope as bs
from bellscope.backends.simulators.faults import DESCRIPTIONS
from bellscope.cli import options as o
from bellscope.errors import InputError
from bellscope.keywords import Keyword


class Chip(StrEnum):
    perfect = "perfect"
    typical = "typical"


_FAULTS = {
    name: (str if name == "readout_error" else float, Keyword(fault["help"], fault["unit"]))
    for name, fault in DESCRIPTIONS.items()
}


@o.with_options(_FAULTS)
def simulator_options(
    chip: Annotated[
        Chip | None,
        Option(help="The simulated chip. `typical` has every fault but noise and the rates."),
    ] = None,
    seed: o.Seed = None,
    jumps: Annotated[
        Path | None,
        Option(metavar="FILE", help="A Hamiltonian's jump operators, one sum of Paulis a line."),
    ] = None,
    **faults: Any,
) -> "bs.Simulator":
    given = {name: value for name, value in faults.items() if value is not None}
    given |= {"seed": seed, "jumps": jumps}
    if (readout_error := faults["readout_error"]) is not None:
        first, _, second = readout_error.partition(",")
        try:
            given["readout_error"] = float(first), float(second or first)
        except ValueError:
            raise InputError(
                f"--readout-error takes two chances, such as 0.01,0.04; got {readout_error!r}"
            ) from None
    return bs.Simulator.typical(**given) if chip is Chip.typical else bs.Simulator(**given)
