"""The manifest's text, and the checks of a file against its entry there."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from bellscope.errors import DamagedRunError, InputError

FORMAT = "bellscope-run"
VERSION = 2
"""Version 2 only adds keys, so a run of version 1 is read as it is."""
MANIFEST = "run.json"

Manifest = dict[str, Any]
Entry = dict[str, Any]
"""A stored file's `bytes`, and on disk its `sha256`."""

_spelled = json.JSONEncoder(sort_keys=True).encode


def seal(manifest: Manifest, batches: list[str]) -> tuple[bytes, str]:
    """The text to store, and the checksum that it ends with.

    `batches` keeps the text of each batch between calls, since that list is long and only grows.
    """
    batches += map(_spelled, manifest["batches"][len(batches) :])
    values = {key: _spelled(value) for key, value in manifest.items() if key != "batches"}
    values["batches"] = f"[{', '.join(batches)}]"
    text = "{" + ", ".join(f'"{key}": {values[key]}' for key in sorted(values)) + "}"
    checksum = _checksum(text)
    return f'{text[:-1]}, "checksum": "{checksum}"}}'.encode(), checksum


def unseal(folder: Path, text: bytes) -> tuple[Manifest, str]:
    try:
        manifest = json.loads(text)
        version, checksum = manifest["version"], manifest.pop("checksum")
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, MANIFEST, "cannot be read") from None
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"{folder} has format version {version}, and this bellscope reads versions "
            f"up to {VERSION}. Upgrade bellscope"
        )
    if checksum != _checksum(_spelled(manifest)):
        raise _damaged(folder, MANIFEST, "does not match its checksum")
    return manifest, checksum


def check_size(folder: Path, name: str, entry: Entry) -> None:
    try:
        # pathlib would take much of the time that opening a long run takes.
        size = os.stat(f"{folder}/{name}").st_size  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        raise _damaged(folder, name, "is missing") from None
    if size != entry["bytes"]:
        raise _damaged(folder, name, f"is not the {entry['bytes']:,} bytes that were stored")


def check_content(folder: Path, name: str, entry: Entry) -> None:
    with (folder / name).open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
            raise _damaged(folder, name, "does not match its checksum")


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _damaged(folder: Path, name: str, how: str) -> DamagedRunError:
    return DamagedRunError(
        f"the run is damaged: {folder / name} {how}. Restore that file from a copy"
    )
