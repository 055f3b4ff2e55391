"""Commands that plan runs and put shots into them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bellscope as bs
from bellscope import progress
from bellscope.cli import options as o
from bellscope.cli.output import check_files, remark, show, show_result
from bellscope.errors import InputError

Calibration = Annotated[
    bool | None,
    Option(
        "--calibration/--no-calibration",
        help="Twirl and calibrate the measurement. On, unless it is simulated as perfect.",
        show_default=False,
    ),
]


@o.grouped(what=o.what, how=o.how, simulator=o.simulator)
def learn(
    kind: o.KindArgument,
    subject: Annotated[
        Path, Argument(metavar="SUBJECT", help="OpenQASM, Stim, a .npy array or an operator file.")
    ],
    what: dict[str, Any],
    how: dict[str, Any],
    simulator: "bs.Simulator",
    physical: o.Physical = False,
    calibrate: Calibration = None,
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
    calibrate: Calibration = None,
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
    _summarise(run, f"Next: bellscope pending {output}", as_json)


def pending(
    folder: o.RunArgument,
    language: Annotated[str, Option(help="qasm2, qasm3 (for Braket) or stim.")] = "qasm2",
    device: Annotated[
        Path | None, Option(metavar="FILE", help="For qasm3: a Braket device's properties as JSON.")
    ] = None,
    layout: Annotated[
        str | None, Option(metavar="5,2,1", help="That device's qubit for each wire.")
    ] = None,
    subject: o.SubjectOption = None,
    max_queries: o.MaxQueries = None,
    as_json: o.Json = False,
) -> None:
    """Write the circuits that wait for shots, in the order in which to run them."""
    from bellscope.formats.braket_devices import read_braket_device

    run, qubits = bs.Run.open(folder), o.numbers(layout, "--layout")
    target = None if device is None else read_braket_device(device)
    circuits, rows = run.pending(subject, max_queries=max_queries), []
    with progress.task("Writing circuits", len(circuits)) as advance:
        for circuit in circuits:
            path = circuit.write(folder / "circuits", language, device=target, layout=qubits)
            file = path.relative_to(folder).as_posix()
            rows.append({"id": circuit.id, "file": file, "shots": circuit.shots})
            advance(1)
    lines = [f"{row['id']}  {row['shots']:>10,} shots  {folder / str(row['file'])}" for row in rows]
    if circuits:
        remark(_describe(run.rounds[-1]))
    finished = f"The run is finished. Next: bellscope estimate {folder}"
    show({"circuits": rows}, "\n".join(lines) or finished, as_json)


def add(
    folder: o.RunArgument,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Each named after its circuit.")],
    form: o.Format,
    registers: o.Registers = None,
    again: Annotated[
        bool, Option("--again", help="Count results even if they equal stored ones.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Store a device's results: all of them, or none."""
    receipt = bs.Run.open(folder).add(files, form, registers=o.names(registers), again=again)
    for label in receipt.skipped:
        remark(f"{label}: already added, so skipped. If these are new shots, use --again.")
    content = {"shots": receipt.shots, "skipped": receipt.skipped}
    show(content, f"Added {receipt.shots:,} shots. Next: bellscope pending {folder}", as_json)


@o.grouped(simulator=o.simulator)
def run(
    folder: o.RunArgument,
    simulator: "bs.Simulator",
    subject: o.SubjectOption = None,
    max_queries: o.MaxQueries = None,
    as_json: o.Json = False,
) -> None:
    """Fill all rounds on the built-in simulators."""
    filled = bs.Run.open(folder).execute(simulator, subject, max_queries=max_queries)
    _summarise(filled, f"Next: bellscope estimate {folder}", as_json)


class Measurement(StrEnum):
    bell = "bell"
    bases = "bases"
    records = "records"


def import_(
    measurement: Annotated[
        Measurement,
        Argument(
            metavar="(bell | bases | records)",
            help="Two copies; one in local bases; or records of input, basis and counts.",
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
    text = f"Imported {made.queries:,} queries. Next: bellscope estimate {output} --paulis FILE"
    show({"run": str(output), "queries": made.queries}, text, as_json)


def _summarise(run: "bs.Run", advice: str, as_json: bool) -> None:
    content = {"run": str(run.path), "queries": run.queries, "rounds": run.rounds}
    show(content, "\n".join([*map(_describe, run.rounds), advice]), as_json)


def _describe(round_: dict[str, Any]) -> str:
    return (
        "Round {round} ({method}, {purpose}): {circuits:,} circuits, {queries:,} queries, "
        "{calibration_shots:,} calibration shots. {note}".format(**round_).rstrip()
    )
