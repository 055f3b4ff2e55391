"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bellscope.errors import InputError, require


class Kind(StrEnum):
    state = "state"
    channel = "channel"
    hamiltonian = "hamiltonian"


KindArgument = Annotated[Kind, Argument(metavar="KIND", help="state, channel or hamiltonian.")]
RunArgument = Annotated[Path, Argument(metavar="RUN", help="The run folder.")]
Output = Annotated[Path, Option("--output", "-o", metavar="RUN", help="A new or empty folder.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Also write the rows as CSV.")]
Seed = Annotated[int | None, Option(min=0, help="Makes the run repeatable.")]
Qubits = Annotated[int | None, Option(help="The subject's size.")]
Physical = Annotated[bool, Option("--physical", help="Give the nearest valid state or channel.")]
Format = Annotated[
    str,
    Option(
        "--format",
        help="qiskit, bits, stim-01, stim-b8, stim-hits, stim-dets, stim-r8, stim-ptb64, "
        "shadow-text, braket, cirq, pennylane or pytket.",
    ),
]
Registers = Annotated[
    str | None, Option(metavar="A,B", help="The registers to read, from bit 0 on.")
]
MaxQueries = Annotated[
    float | None, Option(metavar="Q", help="Refuse a run that would take more. [default: 1e9]")
]
PreparationError = Annotated[
    float | None,
    Option(
        metavar="P",
        help="Your own figure for the chance that a qubit starts in 1. Narrows the intervals.",
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
SubjectOption = Annotated[
    Path | None, Option(metavar="FILE", help="The subject, for a plan that was made without it.")
]


def what(
    paulis: Annotated[
        Path | None, Option(metavar="FILE", help="One Pauli, or INPUT -> OUTPUT, on each line.")
    ] = None,
    observable: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A coefficient and a Pauli on each line. May be repeated."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every Pauli, or every entry.")] = False,
    diagonal: Annotated[bool, Option("--diagonal", help="A channel's Pauli eigenvalues.")] = False,
    input_state: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A channel's input for --observable: a file, or a label like 0+r.",
        ),
    ] = None,
    intended: Annotated[
        Path | None,
        Option(metavar="FILE", help="Give the fidelity to this gate or stabilizer state."),
    ] = None,
    mapping: Annotated[
        str | None,
        Option(metavar="NAME", help="For fermionic operators: jordan-wigner or bravyi-kitaev."),
    ] = None,
) -> dict[str, Any]:
    """The keywords that the library takes for these options."""
    rows = [row for row in (paulis, everything and "all", diagonal and "diagonal") if row]
    if len(rows) > 1:
        raise InputError("give only one of --paulis, --observable, --all and --diagonal")
    more = {"input_state": input_state, "intended": intended, "mapping": mapping}
    return {"paulis": next(iter(rows), None), "observable": observable or None, **more}


def names(registers: str | None) -> list[str] | None:
    return None if registers is None else [name.strip() for name in registers.split(",")]


def numbers(text: str | None, option: str) -> list[int] | None:
    try:
        return None if text is None else list(map(int, text.split(",")))
    except ValueError:
        raise InputError(f"{option} takes numbers, such as 5,2,1; got {text!r}") from None


def how(
    above: Annotated[
        float | None, Option(metavar="T", help="Find and measure all that is larger than T.")
    ] = None,
    epsilon: Annotated[float | None, Option(metavar="E", help="Every value to within E.")] = None,
    queries: Annotated[
        float | None, Option(metavar="Q", help="The best that Q uses of the subject can do.")
    ] = None,
    delta: Annotated[float, Option(metavar="D", help="The chance that any interval fails.")] = 0.05,
    method: Annotated[
        str,
        Option(help="auto, or one that `bellscope budget` lists."),
    ] = "auto",
    entangling: Annotated[
        bool, Option("--entangling", help="Allow deep Clifford measurement circuits.")
    ] = False,
    pauli_channel: Annotated[
        bool, Option("--pauli-channel", help="Promise that all entries off the diagonal are zero.")
    ] = False,
    norm_bound: Annotated[
        float | None, Option(metavar="B", help="An upper bound on a Hamiltonian's operator norm.")
    ] = None,
    degree: Annotated[
        int | None, Option(help="The number of times for --method chebyshev.")
    ] = None,
    decay: Annotated[
        bool | None,
        Option(
            help="Learn decay rates with a Hamiltonian. On, unless none is simulated.",
            show_default=False,
        ),
    ] = None,
    preparation_error: PreparationError = None,
    equal_copies: Annotated[
        bool | None,
        Option(
            "--equal-copies",
            help="Promise that the subject acts alike on both registers, for shorter circuits.",
            show_default=False,
        ),
    ] = None,
    max_queries: MaxQueries = None,
) -> dict[str, Any]:
    """The keywords that the library takes for these options."""
    return dict(locals())


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """The workers of a Dask scheduler, if there is an address."""
    if address is None:
        yield None
        return
    try:
        client = require("distributed", '"dask[distributed]"').Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use the Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def grouped(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace parameters of a command by the options of the functions that build them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        options = {name: inspect.signature(build).parameters for name, build in groups.items()}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            built = {
                name: build(**{key: given.pop(key) for key in options[name]})
                for name, build in groups.items()
            }
            command(**given, **built)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for parameter in options.get(name, {name: own}).values()
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate
