"""Write a file so that it appears whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


def draft_beside(path: Path) -> Path:
    """A name in the same folder that no other process uses."""
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial")


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
