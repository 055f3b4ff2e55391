"""The commands that hand circuits to a lab, and take its results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bellscope as bs
from bellscope import progress
from bellscope.cli import options as o
from bellscope.cli.output import describe_round, remark, show

_DATA = ("input", "time", "depth", "twirl", "basis")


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
    from bellscope.formats.braket.devices import read_braket_device

    run, qubits = bs.Run.open(folder), o.numbers(layout, "--layout")
    target = None if device is None else read_braket_device(device)
    circuits, rows, lines = run.pending(subject, max_queries=max_queries), [], []
    target_folder = folder / "circuits"
    with progress.task("Writing circuits", len(circuits)) as advance:
        for circuit in circuits:
            path = circuit.write(target_folder, language, device=target, layout=qubits)
            file = f"{target_folder.name}/{path.name}"
            data = {key: getattr(circuit, key) for key in _DATA if as_json}
            rows.append({"id": circuit.id, "file": file, "shots": circuit.shots, **data})
            lines.append(f"{circuit.id}  {circuit.shots:>10,} shots  {path}")
            advance(1)
    if circuits:
        remark(describe_round(run.rounds[-1]))
    finished = f"The run is finished. Next: bellscope estimate {folder}"
    show({"circuits": rows}, "\n".join(lines) or finished, as_json)


def add(
    folder: o.RunArgument,
    # Typer would take as long to check thousands of paths as bellscope takes to read them.
    files: Annotated[list[str], Argument(metavar="FILE...", help="Each named after its circuit.")],
    form: o.Format,
    registers: o.Registers = None,
    again: Annotated[
        bool, Option("--again", help="Count results even if they equal stored ones.")
    ] = False,
    time: Annotated[
        float | None, Option(metavar="T", help="How long the Hamiltonian really acted in these.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Store a device's results: all of them, or none."""
    run = bs.Run.open(folder)
    receipt = run.add(files, form, registers=o.names(registers), again=again, time=time)
    for label in receipt.skipped:
        remark(f"{label}: already added, so skipped. If these are new shots, use --again.")
    content = {"shots": receipt.shots, "skipped": receipt.skipped}
    show(content, f"Added {receipt.shots:,} shots. Next: bellscope pending {folder}", as_json)
