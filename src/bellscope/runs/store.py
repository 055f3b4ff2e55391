"""Named files and a manifest, in memory or in a folder that survives any interruption.

Files are written first and the manifest last, by an atomic rename. So a run is always what its
manifest says, and a file that the manifest does not name is a leftover that may be overwritten.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.arrays import Bytes
from bellscope.errors import DamagedRunError, InputError
from bellscope.runs.atomic import draft_beside, replacing, sync_folder

FORMAT = "bellscope-run"
VERSION = 2
"""Version 2 only adds keys, so a run of version 1 is read as it is."""
MANIFEST = "run.json"
_LOCK = ".lock"
_UNFINISHED = ".filling.partial"
"""Marks a folder that was empty when a run began to be written into it."""
_OWN_NAMES = {
    MANIFEST, _LOCK, "question.json", "question.npz", "subject.json", "subject.npz", "state.npz",
    "rounds", "shots", "circuits", "searches",
}  # fmt: skip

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
        """Write the run into a new folder or an empty one. It appears whole or not at all."""
        check_vacant(path)
        with _explained(path):
            if path.is_dir():
                self._fill_empty(path)
            else:
                self._fill_new(path.resolve())
        return Folder.open(path)

    def _fill_new(self, path: Path) -> None:
        draft = draft_beside(path)
        try:
            draft.mkdir(parents=True)
            self._write_into(draft)
            # Renaming onto a folder that has filled in the meantime fails.
            draft.rename(path)
            sync_folder(path.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _fill_empty(self, path: Path) -> None:
        """The folder itself stays: it may be a shell's own, a mount point, or a group's."""
        with _locked(path):
            check_vacant(path)
            (path / _UNFINISHED).touch()
            try:
                self._write_into(path)
            finally:
                if not (path / MANIFEST).exists():
                    _remove_files(path, self.manifest["files"])
                (path / _UNFINISHED).unlink()

    def _write_into(self, path: Path) -> None:
        folder = Folder(path)
        folder.manifest = {**self.manifest, "files": {}}
        for name in self.manifest["files"]:
            folder.write(name, [self.read(name).data])
        folder.commit()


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
        with _explained(self.path), _locked(self.path):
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
                "Make one with `bellscope plan` or `bellscope import`"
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
    """Refuse all but a new name, an empty folder, and one whose filling was interrupted."""
    check_not_in_run(path)
    names = {entry.name for entry in path.iterdir()} - {_LOCK} if path.is_dir() else set()
    interrupted = _UNFINISHED in names and MANIFEST not in names
    if (path.exists() and not path.is_dir()) or (names and not interrupted):
        raise InputError(f"{path} exists already, and a run never overwrites. Choose another name")


def check_not_in_run(path: Path) -> None:
    """Refuse a file that a run has, or whose name it keeps for later."""
    target = path.resolve()
    for part in (target, *target.parents):
        if part.name.lower() in _OWN_NAMES and _holds_run(part.parent):
            raise InputError(f"{path} belongs to the run in {part.parent}. Choose another name")


def _holds_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / "question.json").is_file()


def _locked(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(folder / _LOCK)


def _remove_files(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        path.unlink(missing_ok=True)
        if path.parent != folder:
            with suppress(OSError):
                path.parent.rmdir()


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _replace(path: Path, parts: Parts) -> int:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        return sum(file.write(part) for part in parts)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"could not write to {path}: {error.strerror or error}. Nothing was changed; "
            "mend that and run the command again"
        ) from error
