"""One message for two readers.

Messages name an option by its flag and a step by its command. Outside the command line they are
shown with the keyword and the method in their place.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FLAG = re.compile(
    r"(?<![^\s(])--(?:(method|format|language|mapping|kind) (?!(?:is|of|as)\b))?([a-z][a-z0-9-]*)"
)
_REGISTERS = re.compile(r"--registers (\w+(?:,\w+)+)")
_COMMAND = re.compile(r"`bellscope ([a-z ]+)`")
_IRREGULAR = {
    "all": 'paulis="all"',
    "diagonal": 'paulis="diagonal"',
    "no-calibration": "calibrate=False",
    "output": "path",
    "run": "Run.execute",
    "import": "Run.from_records",
    "import bell": "Run.from_bell_shots",
    "learn": "bellscope.learn",
    "budget": "bellscope.budget",
}
_SWITCHES = (
    "again", "coherent", "decay", "entangling", "equal-copies", "errors", "no-ancillas",
    "pauli-channel", "physical",
)  # fmt: skip

_on_command_line = ContextVar("on_command_line", default=False)


@contextmanager
def command_line() -> Iterator[None]:
    """Leave flags and commands as they are."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def for_reader(message: str) -> str:
    return message if _on_command_line.get() else in_python(message)


def in_python(message: str) -> str:
    message = _COMMAND.sub(lambda m: f"`{_IRREGULAR.get(m[1], f'Run.{m[1]}')}`", message)
    message = _REGISTERS.sub(lambda m: f"`registers={m[1].split(',')}`", message)
    return _FLAG.sub(lambda m: f"`{_keyword(*m.groups())}`", message)


def _keyword(choice: str | None, word: str) -> str:
    if choice:
        return f'{choice}="{word}"'
    return _IRREGULAR.get(word) or word.replace("-", "_") + "=True" * (word in _SWITCHES)
