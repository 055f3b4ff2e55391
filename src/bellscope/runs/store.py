"""Named files and a manifest, in memory or in a folder that survives any interruption.

Files are written first and the manifest last, by an atomic rename. So a run is always what its
manifest says, and a file that the manifest does not name is a leftover that may be overwritten.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.arrays import Bytes
from bellscope.errors import DamagedRunError, InputError

FORMAT = "bellscope-run"
VERSION = 2
"""Version 2 only adds keys, so a run of version 1 is read as it is."""
MANIFEST = "run.json"

Parts = Sequence[bytes | memoryview]


class Store:
    """A run that lives in memory."""

    path: Path | None = None

    def __init__(self) -> None:
        self.manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION, "files": {}}
        self._contents: dict[str, Bytes] = {}

    def write(self, name: str, parts: Parts) -> None:
        content = np.concatenate([np.frombuffer(part, np.uint8) for part in parts])
        self._contents[name] = content
        self.manifest["files"][name] = {"bytes": len(content)}

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Bytes:
        return self._contents[name][start:stop]

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Make changes that all count, or none."""
        yield

    def load(self) -> None:
        """Read the manifest again."""

    @property
    def first_version(self) -> int:
        """The format in which the run was begun."""
        return int(self.manifest.get("first_version", self.manifest["version"]))

    def write_json(self, name: str, content: object) -> None:
        self.write(name, [json.dumps(content).encode()])

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name).tobytes())

    def copy_to(self, path: Path) -> Folder:
        """Write a new run folder, which appears whole or not at all."""
        check_vacant(path)
        target = path.resolve()
        draft = Folder(target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial"))
        try:
            with _explained(path):
                draft.path.mkdir(parents=True)
                draft.manifest = {**self.manifest, "files": {}}
                for name in self.manifest["files"]:
                    draft.write(name, [self.read(name).data])
                draft.commit()
                # Renaming onto a folder that has filled in the meantime fails.
                draft.path.rename(target)
                _sync(target.parent)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
        return Folder.open(path)


class Folder(Store):
    """A run on disk. Readers take no lock, since no stored file ever changes."""

    path: Path

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._verified: set[str] = set()

    @classmethod
    def open(cls, path: Path) -> Folder:
        folder = cls(path)
        folder.load()
        return folder

    def write(self, name: str, parts: Parts) -> None:
        digest = hashlib.sha256()
        for part in parts:
            digest.update(part)
        size = _replace(self.path / name, parts)
        self.manifest["files"][name] = {"bytes": size, "sha256": digest.hexdigest()}
        self._verified.add(name)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Bytes:
        if name not in self._verified:
            with (self.path / name).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if digest != self.manifest["files"][name]["sha256"]:
                raise self._damaged(name, "does not match its checksum")
            self._verified.add(name)
        count = -1 if stop is None else stop - start
        return np.fromfile(self.path / name, np.uint8, count, offset=start)

    @contextmanager
    def editing(self) -> Iterator[None]:
        from filelock import FileLock

        with _explained(self.path), FileLock(self.path / ".lock"):
            self.load()
            before = _checksum(self.manifest)
            try:
                yield
                if _checksum(self.manifest) != before:
                    self.commit()
            finally:
                self.load()

    def commit(self) -> None:
        if self.manifest["version"] < VERSION:
            self.manifest |= {"first_version": self.manifest["version"], "version": VERSION}
        sealed = {**self.manifest, "checksum": _checksum(self.manifest)}
        _replace(self.path / MANIFEST, [json.dumps(sealed, indent=1).encode()])

    def load(self) -> None:
        if not (self.path / MANIFEST).is_file():
            raise InputError(
                f"{self.path} is not a run folder: it holds no {MANIFEST}. "
                "Make one with `bellscope plan`, `learn -o` or `import`"
            )
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            version, checksum = manifest["version"], manifest.pop("checksum")
        except (ValueError, KeyError, TypeError):
            raise self._damaged(MANIFEST, "cannot be read") from None
        if version not in range(1, VERSION + 1):
            raise InputError(
                f"{self.path} has format version {version}, and this bellscope reads versions "
                f"up to {VERSION}. Upgrade bellscope"
            )
        if checksum != _checksum(manifest):
            raise self._damaged(MANIFEST, "does not match its checksum")
        for name, entry in manifest["files"].items():
            if not (self.path / name).is_file():
                raise self._damaged(name, "is missing")
            if (self.path / name).stat().st_size != entry["bytes"]:
                raise self._damaged(name, f"is not the {entry['bytes']:,} bytes that were stored")
        self.manifest = manifest

    def _damaged(self, name: str, how: str) -> DamagedRunError:
        return DamagedRunError(
            f"the run is damaged: {self.path / name} {how}. Restore that file from a copy"
        )


def check_vacant(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists already, and a run never overwrites. Choose another name")


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _replace(path: Path, parts: Parts) -> int:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(path.name + ".partial")
    try:
        with draft.open("wb") as file:
            size = sum(file.write(part) for part in parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _sync(path.parent)
    return size


def _sync(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"could not write to {path}: {error.strerror or error}. Nothing was changed; "
            "mend that and run the command again"
        ) from error
