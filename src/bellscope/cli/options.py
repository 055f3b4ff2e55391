"""Options that several commands share."""

import functools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from enum import StrEnum
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bellscope.errors import InputError, require
from bellscope.keywords import How, Keyword, Options, What, declared
from bellscope.wording import flag_of

Builder = Callable[..., Any]
_BY_NAME = Parameter.KEYWORD_ONLY
_KEYWORDS = declared(Options)


def described(name: str, *flags: str, **more: Any) -> Any:
    """The option for a keyword of the library."""
    keyword = _KEYWORDS[name][1]
    return Option(*flags, metavar=keyword.metavar, help=keyword.help, **more)


def with_options(keywords: Mapping[str, tuple[Any, Keyword]]) -> Callable[[Builder], Builder]:
    """Replace a function's `**more` by an option for each keyword, which comes with its type."""

    def decorate(build: Builder) -> Builder:
        *parameters, _ = signature(build).parameters.values()
        for name, (hint, keyword) in keywords.items():
            # A switch that is off unless it is given needs no --no- form.
            flags = [flag_of(name)] * (hint is bool)
            typed = hint if keyword.typed_as is None else keyword.typed_as | None
            option = Annotated[typed, Option(*flags, metavar=keyword.metavar, help=keyword.help)]  # type: ignore[valid-type]
            parameters.append(Parameter(name, _BY_NAME, default=keyword.default, annotation=option))
        build.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return build

    return decorate


class Kind(StrEnum):
    state = "state"
    channel = "channel"
    hamiltonian = "hamiltonian"


KindArgument = Annotated[Kind, Argument(metavar="KIND", help="state, channel or hamiltonian.")]
RunArgument = Annotated[Path, Argument(metavar="RUN", help="The run folder.")]
Output = Annotated[Path, Option("--output", "-o", metavar="RUN", help="A new or empty folder.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Also write the rows as CSV.")]
Seed = Annotated[int | None, described("seed", min=0)]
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
Calibration = Annotated[bool | None, described("calibrate", "--calibration/--no-calibration")]
Device = Annotated[
    str | None,
    Option(
        metavar="MODULE:NAME",
        help="A back end or a Qiskit sampler, or a class or function that makes one.",
    ),
]
MaxQueries = Annotated[float | None, described("max_queries")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
SubjectOption = Annotated[
    Path | None, Option(metavar="FILE", help="The subject, for a plan that was made without it.")
]


@with_options(declared(What))
def what(
    paulis: Annotated[
        Path | None, Option(metavar="FILE", help="One Pauli, or INPUT -> OUTPUT, on each line.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every Pauli, or every entry.")] = False,
    diagonal: Annotated[bool, Option("--diagonal", help="A channel's Pauli eigenvalues.")] = False,
    **more: Any,
) -> dict[str, Any]:
    """The keywords that the library takes for these options."""
    rows = [row for row in (paulis, everything and "all", diagonal and "diagonal") if row]
    if len(rows) > 1:
        raise InputError("give only one of --paulis, --observable, --all and --diagonal")
    absent = {key for key, value in more.items() if value in ([], _KEYWORDS[key][1].default)}
    return {"paulis": next(iter(rows), None)} | more | dict.fromkeys(absent)


@with_options(declared(How))
def how(**more: Any) -> dict[str, Any]:
    return more


def assumed(
    delta: Annotated[
        float | None,
        Option(metavar="D", help="The chance that any interval fails. [default: the run's]"),
    ] = None,
    preparation_error: Annotated[float | None, described("preparation_error")] = None,
) -> dict[str, Any]:
    """What an answer from stored shots may assume otherwise than its plan did."""
    return {"delta": delta, "preparation_error": preparation_error}


def names(registers: str | None) -> list[str] | None:
    return None if registers is None else [name.strip() for name in registers.split(",")]


def numbers(text: str | None, option: str) -> list[int] | None:
    try:
        return None if text is None else list(map(int, text.split(",")))
    except ValueError:
        raise InputError(f"{option} takes numbers, such as 5,2,1; got {text!r}") from None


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


def grouped(**groups: Builder) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace parameters of a command by the options of the functions that build them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        options = {name: signature(build).parameters for name, build in groups.items()}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            built = {
                name: build(**{key: given.pop(key) for key in options[name]})
                for name, build in groups.items()
            }
            command(**given, **built)

        parameters = [
            parameter.replace(kind=_BY_NAME)
            for name, single in signature(command).parameters.items()
            for parameter in options.get(name, {name: single}).values()
        ]
        wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate
