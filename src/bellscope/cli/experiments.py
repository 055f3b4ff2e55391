"""Commands that plan runs and put shots into them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bellscope as bs
from bellscope.cli import options as o
from bellscope.cli.output import check_files, show, show_result, show_rounds
from bellscope.cli.simulator import simulator_options
from bellscope.errors import InputError


@o.grouped(what=o.what, how=o.how, simulator=simulator_options)
def learn(
    kind: o.KindArgument,
    subject: Annotated[
        Path, Argument(metavar="SUBJECT", help="OpenQASM, Stim, a .npy array or an operator file.")
    ],
    what: dict[str, Any],
    how: dict[str, Any],
    simulator: "bs.Simulator",
    physical: o.Physical = False,
    calibrate: o.Calibration = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="RUN", help="Keep the run in a new folder.")
    ] = None,
    csv: o.Csv = None,
    as_json: o.Json = False,
) -> None:
    """Plan, simulate and estimate in one go."""
    check_files(subject, *what.values(), csv=csv)
    result = bs.learn(
        kind.value,
        subject,
        backend=simulator,
        path=output,
        physical=physical,
        calibrate=calibrate,
        **what,
        **how,
    )
    show_result(result, as_json, csv)


@o.grouped(what=o.what, how=o.how)
def plan(
    *,
    kind: o.KindArgument,
    subject: Annotated[
        Path | None, Argument(metavar="[SUBJECT]", help="Without it, give --qubits.")
    ] = None,
    qubits: o.Qubits = None,
    what: dict[str, Any],
    how: dict[str, Any],
    output: o.Output,
    calibrate: o.Calibration = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
) -> None:
    """Start a run for a device."""
    run = bs.Run.plan(
        kind.value,
        subject,
        qubits=qubits,
        path=output,
        calibrate=calibrate,
        seed=seed,
        **what,
        **how,
    )
    show_rounds(run, f"Next: bellscope pending {output}", as_json)


class Measurement(StrEnum):
    bell = "bell"
    bases = "bases"
    records = "records"


def import_(
    measurement: Annotated[
        Measurement,
        Argument(
            metavar="(bell | bases | records)",
            help="Two copies; one in local bases; or records of input, time, basis and counts.",
        ),
    ],
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    form: o.Format,
    output: o.Output,
    qubits: o.Qubits = None,
    layout: Annotated[
        str, Option(help="Bell pairs are bits k and n+k (blocks), or 2k and 2k+1 (pairs).")
    ] = "blocks",
    kind: Annotated[o.Kind, Option(help="channel: the shots are of a Choi state.")] = o.Kind.state,
    registers: o.Registers = None,
    calibration: Annotated[
        Path | None,
        Option(metavar="FILE", help="JSON of {prepared bits: counts}, to correct the readout."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Make a run of shots that were taken elsewhere."""
    common: dict[str, Any] = {"qubits": qubits, "kind": kind.value, "registers": o.names(registers)}
    common["calibration"] = calibration
    if measurement is Measurement.bell:
        made = bs.Run.from_bell_shots(*files, format=form, layout=layout, **common)
    elif len(files) == 1:
        made = bs.Run.from_basis_shots(files[0], form, **common)
    else:
        raise InputError(f"`import {measurement}` takes one file, which holds all the bases")
    made.save(output)
    question = "--errors" if made.rounds[0]["method"] == "repeats" else "--paulis FILE"
    if made.options["kind"] == "hamiltonian":
        question += ", --model FILE or --max-weight W"
    text = f"Imported {made.queries:,} queries. Next: bellscope estimate {output} {question}"
    show({"run": str(output), "queries": made.queries}, text, as_json)
