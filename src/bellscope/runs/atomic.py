"""Write a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


@contextmanager
def replacing(path: Path, text: bool = False, durable: bool = True) -> Iterator[IO[Any]]:
    """An open file that takes the place of `path` once the block has ended without an error.

    A `durable` file also survives a loss of power, at the cost of waiting for the disk.
    """
    draft = draft_beside(path)
    try:
        with draft.open("x", encoding="utf-8", newline="") if text else draft.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def refresh_file(path: Path, content: bytes) -> None:
    """Give a file this content unless it has it, making its folder if need be. Not durable.

    This is called for each of many thousands of small files, where pathlib would double the time.
    """
    if os.access(path, os.F_OK):
        if path.read_bytes() != content:
            with replacing(path, durable=False) as file:
                file.write(content)
        return
    draft = os.path.join(os.path.dirname(path), _draft_name())  # noqa: PTH118, PTH120
    try:
        _create(draft, content)
        os.replace(draft, path)  # noqa: PTH105
    except BaseException:
        with suppress(OSError):
            Path(draft).unlink()
        raise


def _create(name: str, content: bytes) -> None:
    try:
        with open(name, "xb") as file:  # noqa: PTH123
            file.write(content)
    except FileNotFoundError:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)


def draft_beside(path: Path) -> Path:
    """A name in the same folder that no other process uses."""
    return path.with_name(_draft_name())


def _draft_name() -> str:
    return f".{secrets.token_hex(6)}.partial"


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
