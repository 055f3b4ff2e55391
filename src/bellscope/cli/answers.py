"""Commands that spend no shots."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import bellscope as bs
from bellscope.cli import options as o
from bellscope.cli.devices import chosen_backend
from bellscope.cli.output import check_files, show, show_result
from bellscope.cli.simulator import simulator_options
from bellscope.errors import InputError
from bellscope.studies import STUDIES


@o.grouped(what=o.what, assumed=o.assumed)
def estimate(
    folder: o.RunArgument,
    what: dict[str, Any],
    assumed: dict[str, Any],
    physical: o.Physical = False,
    scheduler: o.Scheduler = None,
    csv: o.Csv = None,
    export: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write a layer's errors as .stim or .json, or H and its jumps as .npz or .json.",
        ),
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="How that shares an orbit's rate: local (default) or even."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Answer the run's question, or another, from its shots."""
    check_files(*what.values(), csv=csv, output=export)
    if split is not None and export is None:
        raise InputError("--split says how --export writes a layer's errors. Give both")
    run = bs.Run.open(folder)
    with o.cluster(scheduler) as executor:
        result = run.estimate(physical=physical, executor=executor, **what, **assumed)
    if export is not None and isinstance(result, bs.HamiltonianResult):
        result.save_model(export)
    elif export is not None and isinstance(result, bs.LayerErrors):
        result.save_model(export, split or "local")
    elif export is not None:
        raise InputError("--export writes a Hamiltonian, or with --errors a layer's errors")
    show_result(result, as_json, csv)


@o.grouped(what=o.what, assumed=o.assumed)
def predict(
    folder: o.RunArgument,
    time: Annotated[float, Option(metavar="T", help="How long the Hamiltonian acts.")],
    what: dict[str, Any],
    assumed: dict[str, Any],
    as_json: o.Json = False,
) -> None:
    """Give an --observable at a time after an --input-state, from a Hamiltonian's run."""
    from bellscope.answers import details, tables

    observables, state = what.pop("observable"), what.pop("input_state")
    if not observables or len(observables) > 1 or state is None:
        raise InputError("give one --observable FILE, and an --input-state such as 0+r")
    run = bs.Run.open(folder)
    result = run.estimate(**what, **assumed) if run.options["kind"] == "hamiltonian" else None
    if not isinstance(result, bs.HamiltonianResult):
        raise InputError("`predict` is for a Hamiltonian's run. Others take `bellscope estimate`")
    found = details.interval("prediction", result.predict(observables[0], state, time))
    assert found is not None
    facts = {"time": time, "delta": result.delta, "warnings": result.to_dict()["warnings"]}
    show(found.data | facts, "\n".join([*found.lines, *tables.warnings(result.warnings)]), as_json)


@o.grouped(assumed=o.assumed)
def discover(
    folder: o.RunArgument,
    above: Annotated[float, Option(metavar="T", help="The least magnitude to list.")],
    assumed: dict[str, Any],
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Search this long. [default: about 10]"),
    ] = None,
    scheduler: o.Scheduler = None,
    csv: o.Csv = None,
    as_json: o.Json = False,
) -> None:
    """Find the large Paulis or entries in two-copy shots. Run it again to search further."""
    check_files(csv=csv)
    run = bs.Run.open(folder)
    with o.cluster(scheduler) as executor:
        result = run.discover(above, time_limit=time_limit, executor=executor, **assumed)
    show_result(result, as_json, csv)


@o.grouped(assumed=o.assumed)
def properties(
    folder: o.RunArgument,
    assumed: dict[str, Any],
    subsystem: Annotated[
        str | None, Option(metavar="0,1,5", help="Qubits, or a file of subsystems. [default: all]")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Give purity and Rényi-2 entropy, and from two-copy shots the Bell magic."""
    found = bs.Run.open(folder).properties(subsystem, **assumed)
    show(found.to_dict(), repr(found), as_json)


@o.grouped(what=o.what, how=o.how, simulator=simulator_options)
def budget(
    context: Context,
    kind: o.KindArgument,
    *,
    qubits: o.Qubits = None,
    what: dict[str, Any],
    how: dict[str, Any],
    simulator: "bs.Simulator",
    device: o.Device = None,
    subject: Annotated[
        Path | None, Option(metavar="FILE", help="Forecast for this subject, or for one like it.")
    ] = None,
    calibrate: o.Calibration = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw cost against accuracy.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Show what a whole run would cost with each method, before anything is spent."""
    from bellscope.answers.outputs import save_figure

    check_files(subject, *what.values(), output=plot)
    # Whatever a lab's code prints must not get into the answer.
    with redirect_stdout(sys.stderr):
        backend = chosen_backend(context, device, simulator)
    given: dict[str, Any] = {"calibrate": calibrate, "seed": simulator.seed, "subject": subject}
    found = bs.budget(kind.value, qubits, backend=backend, **given, **what, **how)
    if plot is not None:
        save_figure(found.plot(), plot)
    show(found.to_dict(), repr(found), as_json)


@o.grouped(what=o.what)
def report(
    folder: o.RunArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html")],
    what: dict[str, Any],
    above: Annotated[float | None, Option(metavar="T", help="Report a search instead.")] = None,
    physical: o.Physical = False,
    as_json: o.Json = False,
) -> None:
    """Write one HTML file with the answer, its picture, the calibration and the cost."""
    check_files(*what.values(), output=output)
    run, result = bs.Run.open(folder), None
    if above is not None:
        result = run.discover(above)
    elif physical or any(part is not None for part in what.values()):
        result = run.estimate(physical=physical, **what)
    written = str(bs.write_report(run, output, result))
    show({"file": written}, written, as_json)


def reproduce(
    name: Annotated[str, Argument(metavar="NAME", help=f"{', '.join(STUDIES)}.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="For NAME.csv and NAME.png.")
    ],
    quick: Annotated[bool, Option("--quick", help="A small version, within a minute.")] = False,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Run a study of the papers through the real learners. Run it again to resume."""
    with o.cluster(scheduler) as executor:
        files = [str(path) for path in bs.reproduce(name, output, quick=quick, executor=executor)]
    show({"files": files}, "\n".join(files), as_json)
