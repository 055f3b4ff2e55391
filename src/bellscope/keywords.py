"""The keywords of a question, each declared once for Python and for the command line."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict, TypeVar, get_args, get_type_hints

from bellscope.errors import InputError
from bellscope.wording import in_python

Function = TypeVar("Function", bound=Callable[..., Any])
GENTLE_VOTE = "gentle-vote"
"""The one method that `learn` simulates without a run."""
_CIRCUITS, _CHANNEL, _HAMILTONIAN = ("state", "channel"), ("channel",), ("hamiltonian",)


@dataclass(frozen=True)
class Keyword:
    help: str
    metavar: str | None = None
    default: object = None
    kinds: tuple[str, ...] = (*_CIRCUITS, *_HAMILTONIAN)
    """The subjects that it is for."""
    typed_as: Any = None
    """Its type on the command line, where that is narrower than in Python."""


class What(TypedDict, total=False):
    """What to learn besides `paulis`, before or after measuring."""

    observable: Annotated[
        object,
        Keyword("A sum of Paulis, or several.", "FILE", kinds=_CIRCUITS, typed_as=list[Path]),
    ]
    input_state: Annotated[
        object,
        Keyword(
            "A channel's input for --observable: an operator, or a label like 0+r.",
            "FILE",
            kinds=_CHANNEL,
            typed_as=str,
        ),
    ]
    intended: Annotated[
        object,
        Keyword(
            "Give the fidelity to this gate or stabilizer state.",
            "FILE",
            kinds=_CIRCUITS,
            typed_as=Path,
        ),
    ]
    entropy: Annotated[
        object,
        Keyword(
            "The Rényi-2 entropy of these qubits, of the subsystems in a file, or of all cuts.",
            "0,1,5|FILE|cuts",
            kinds=_CIRCUITS,
            typed_as=list[str],
        ),
    ]
    errors: Annotated[
        bool,
        Keyword("Learn the errors of the --intended Clifford layer.", None, False, _CHANNEL),
    ]
    coupling: Annotated[
        object,
        Keyword(
            "For --errors or --dissipators: the pairs of neighbours.",
            "FILE",
            kinds=(*_CHANNEL, *_HAMILTONIAN),
            typed_as=Path,
        ),
    ]
    model: Annotated[
        object,
        Keyword(
            "Lines of NAME: operator, whose weights are to be learned.",
            "FILE",
            kinds=_HAMILTONIAN,
            typed_as=Path,
        ),
    ]
    max_weight: Annotated[
        int | None,
        Keyword("Search for terms up to this weight, on any qubits.", "W", kinds=_HAMILTONIAN),
    ]
    dissipators: Annotated[
        int | None,
        Keyword("Learn the matrix c(P,Q) for Paulis up to this weight.", "W", kinds=_HAMILTONIAN),
    ]
    decay: Annotated[
        bool | None,
        Keyword("Learn decay rates too. On, unless none is simulated.", kinds=_HAMILTONIAN),
    ]
    mapping: Annotated[
        str | None, Keyword("For fermionic operators: jordan-wigner or bravyi-kitaev.", "NAME")
    ]


class How(TypedDict, total=False):
    """What a plan has to know."""

    above: Annotated[
        float | None,
        Keyword("Find and measure all that is larger than this.", "T", kinds=_CIRCUITS),
    ]
    epsilon: Annotated[float | None, Keyword("Measure every value to within this.", "E")]
    queries: Annotated[
        float | None, Keyword("Do the best that so many uses of the subject can.", "Q")
    ]
    shots: Annotated[
        float | None, Keyword("Do the best that so many shots can, calibration included.", "S")
    ]
    max_circuits: Annotated[float | None, Keyword("The most circuits in the whole run.", "C")]
    min_shots: Annotated[float | None, Keyword("The fewest shots that any circuit has.", "M")]
    delta: Annotated[float, Keyword("The chance that any interval fails.", "D", 0.05)]
    method: Annotated[
        str,
        Keyword(
            f"auto, one that `bellscope budget` lists, or {GENTLE_VOTE} in `bellscope learn`.",
            "NAME",
            "auto",
        ),
    ]
    entangling: Annotated[bool, Keyword("Allow deep Clifford measurement circuits.", default=False)]
    pauli_channel: Annotated[
        bool,
        Keyword("Promise that all entries off the diagonal are zero.", None, False, _CHANNEL),
    ]
    coherent: Annotated[
        bool, Keyword("With --errors, learn the rotation angles too.", None, False, _CHANNEL)
    ]
    max_depth: Annotated[
        int | None,
        Keyword("Call the subject at most so often in a circuit; 1000.", "D", None, _CHANNEL),
    ]
    norm_bound: Annotated[
        float | None,
        Keyword("An upper bound on a Hamiltonian's operator norm.", "B", kinds=_HAMILTONIAN),
    ]
    degree: Annotated[
        int | None, Keyword("The number of times for --method chebyshev.", "L", kinds=_HAMILTONIAN)
    ]
    no_ancillas: Annotated[
        bool,
        Keyword(
            "Use only product inputs, one evolution and local bases.", None, False, _HAMILTONIAN
        ),
    ]
    min_time: Annotated[
        float | None, Keyword("The shortest time that the lab can run.", "T", kinds=_HAMILTONIAN)
    ]
    max_time: Annotated[
        float | None, Keyword("The longest time that the lab can run.", "T", kinds=_HAMILTONIAN)
    ]
    time_step: Annotated[
        float | None, Keyword("Every time is a multiple of this.", "T", kinds=_HAMILTONIAN)
    ]
    preparation_error: Annotated[
        float | None,
        Keyword("Your own figure for the chance that a qubit starts in 1. Narrows intervals.", "P"),
    ]
    equal_copies: Annotated[
        bool | None,
        Keyword("Promise that the subject acts alike on both registers, for shorter circuits."),
    ]
    max_queries: Annotated[
        float | None,
        Keyword("Refuse a run that would take more. By default, as many as 1e9 shots.", "Q"),
    ]


class Options(What, How, total=False):
    """The keywords of every function that takes a question."""

    calibrate: Annotated[
        bool | None,
        Keyword("Twirl and calibrate the measurement. On, unless it is simulated as perfect."),
    ]
    seed: Annotated[int | None, Keyword("Makes the run repeatable.", "S")]


def declared(group: type) -> dict[str, tuple[Any, Keyword]]:
    """The type and the description of each keyword of a group."""
    hints = get_type_hints(group, include_extras=True)
    return {name: (hint.__origin__, hint.__metadata__[0]) for name, hint in hints.items()}


def completed(given: Mapping[str, object], group: type) -> dict[str, Any]:
    """Every keyword of a group, with its default where it is not given."""
    keywords = declared(group)
    defaults = {name: keyword.default for name, (_, keyword) in keywords.items()}
    if unknown := given.keys() - defaults.keys():
        raise TypeError(
            f"unknown keyword {unknown.pop()!r}; those of a question are {', '.join(defaults)}"
        )
    chosen = {name: value for name, value in given.items() if value is not None}
    for name, (hint, _) in keywords.items():
        if name in chosen and float in (hint, *get_args(hint)):
            _check_number(chosen[name], name)
    return defaults | chosen


def _check_number(value: Any, name: str) -> None:
    try:
        float(value)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be a number; got {value!r}") from None


def spelled_out(group: type, kind: str | None = None) -> Callable[[Function], Function]:
    """Show a function's `**options` one by one, in its signature and in its docstring."""
    keywords = {k: v for k, v in declared(group).items() if kind is None or kind in v[1].kinds}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=k.default, annotation=hint)
        for name, (hint, k) in keywords.items()
    ]
    lines = [
        textwrap.fill(f"{name}: {in_python(k.help)}", 96, subsequent_indent="    ")
        for name, (_, k) in keywords.items()
    ]
    section = "Keywords:\n" + textwrap.indent("\n".join(lines), "    ")

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        function.__signature__ = signature.replace(parameters=[*named, *added])  # type: ignore[attr-defined]
        text, prompt, example = (inspect.getdoc(function) or "").partition("\n\n>>>")
        function.__doc__ = f"{text}\n\n{section}{prompt}{example}"
        return function

    return decorate
