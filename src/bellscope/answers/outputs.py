"""The files that a user asks for: tables, reports and pictures. None may replace data."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from bellscope.errors import InputError
from bellscope.runs.atomic import replacing
from bellscope.runs.store import check_not_in_run

_ANSWER_HEADER = re.compile(
    rb"\W*(pauli|input\W+output|property\W+subsystem)\W+value\W+low\W+high\W+magnitude"
)


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name that cannot be written, or that an input or a run has."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it")
    if path.is_file() and any(file.exists() and file.samefile(path) for file in inputs):
        raise InputError(
            f"{path} is an input of this command, and would be lost. Choose another name"
        )
    check_not_in_run(path)


def check_answer_table(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Shots and operators come in tables too, so only an earlier answer may be replaced."""
    check_output(path, inputs)
    if path.is_file() and not _is_stream(path):
        with path.open("rb") as file:
            start = file.read(200)
        if start and not _ANSWER_HEADER.match(start):
            raise InputError(
                f"{path} exists and is not an earlier answer, so it may be data. Choose another "
                "name, or delete it first"
            )


@contextmanager
def writing(path: Path, text: bool = False) -> Iterator[IO[Any]]:
    """An open file. If anything fails, what was at `path` stays as it was."""
    check_output(path)
    try:
        if _is_stream(path):
            with path.open("a", encoding="utf-8", newline="") if text else path.open("ab") as file:
                yield file
        else:
            with replacing(path.resolve(), text) as file:
                yield file
    except OSError as error:
        raise InputError(f"could not write {path}: {error.strerror or error}") from error


def save_figure(figure: Any, path: Path) -> None:
    """Save a matplotlib figure in the format that the name's ending asks for."""
    formats, ending = figure.canvas.get_supported_filetypes(), path.suffix[1:].lower()
    if ending not in formats:
        raise InputError(f"a picture's name ends in .png, .pdf or .svg; got {path}")
    with writing(path) as file:
        figure.savefig(file, format=ending)


def _is_stream(path: Path) -> bool:
    """A pipe or a terminal cannot be replaced, and nor can a file behind /dev/stdout."""
    return path.parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file())
