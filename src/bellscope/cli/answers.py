"""Commands that spend no shots."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bellscope as bs
from bellscope.cli import options as o
from bellscope.cli.output import show, show_result
from bellscope.studies import STUDIES

Delta = Annotated[
    float | None,
    Option(metavar="D", help="The chance that any interval fails. [default: the run's]"),
]


@o.grouped(what=o.what)
def estimate(
    folder: o.RunArgument,
    what: dict[str, Any],
    physical: o.Physical = False,
    delta: Delta = None,
    scheduler: o.Scheduler = None,
    csv: o.Csv = None,
    as_json: o.Json = False,
) -> None:
    """Answer the run's question, or another, from its shots."""
    run = bs.Run.open(folder)
    with o.cluster(scheduler) as executor:
        result = run.estimate(physical=physical, delta=delta, executor=executor, **what)
    show_result(result, as_json, csv)


def discover(
    folder: o.RunArgument,
    above: Annotated[float, Option(metavar="T", help="The least magnitude to list.")],
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Search this long. [default: about 10]"),
    ] = None,
    delta: Delta = None,
    scheduler: o.Scheduler = None,
    csv: o.Csv = None,
    as_json: o.Json = False,
) -> None:
    """Find the large Paulis or entries in two-copy shots. Run it again to search further."""
    run = bs.Run.open(folder)
    with o.cluster(scheduler) as executor:
        result = run.discover(above, time_limit=time_limit, delta=delta, executor=executor)
    show_result(result, as_json, csv)


def properties(
    folder: o.RunArgument,
    subsystem: Annotated[
        str | None, Option(metavar="0,1,5", help="Qubits, or a file of subsystems. [default: all]")
    ] = None,
    delta: Delta = None,
    as_json: o.Json = False,
) -> None:
    """Give purity and Rényi-2 entropy, and from two-copy shots the Bell magic."""
    found = bs.Run.open(folder).properties(subsystem, delta=delta)
    show(found.to_dict(), repr(found), as_json)


@o.grouped(what=o.what, how=o.how)
def budget(
    kind: o.KindArgument,
    qubits: Annotated[int, Option(help="The subject's size.")],
    what: dict[str, Any],
    how: dict[str, Any],
    as_json: o.Json = False,
) -> None:
    """Show what each method would cost, before anything is spent."""
    from bellscope.api.tables import aligned

    forecasts = bs.budget(kind.value, qubits, **what, **how)
    table = {
        "method": [forecast.method for forecast in forecasts],
        "queries": [_count(forecast.queries) for forecast in forecasts],
        "at most": [_count(forecast.most_queries) for forecast in forecasts],
        "epsilon": [f"{forecast.epsilon:.3g}" for forecast in forecasts],
        "circuits": [_count(forecast.circuits) for forecast in forecasts],
        "qubits": [str(forecast.qubits) for forecast in forecasts],
        "": ["" if forecast.feasible else "out of reach" for forecast in forecasts],
    }
    lines = [
        *aligned(table),
        "",
        f"auto picks {forecasts[0].method}. The costs are for a perfect measurement.",
        "The first figure is for small, uncorrelated Paulis. Values near ±1 take fewer.",
    ]
    methods = [asdict(forecast) for forecast in forecasts]
    content = {
        "kind": kind.value,
        "qubits": qubits,
        "auto": forecasts[0].method,
        "methods": methods,
    }
    show(content, "\n".join(lines), as_json)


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


def _count(number: float) -> str:
    return f"{number:,.0f}" if number < 1e10 else f"{number:.1e}"
