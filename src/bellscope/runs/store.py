"""Named files and a manifest, in memory or in a folder that survives any interruption.

Files are written first and the manifest last, by an atomic rename. So a run is always what its
manifest says, and a file that the manifest does not name is a leftover that may be overwritten.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.arrays import Bytes
from bellscope.errors import InputError
from bellscope.runs.atomic import draft_beside, replacing, sync_folder
from bellscope.runs.manifest import (
    FORMAT,
    MANIFEST,
    VERSION,
    Entry,
    check_content,
    check_size,
    seal,
    unseal,
)

_LOCK = ".lock"
_UNFINISHED = ".filling.partial"
"""Marks a folder that was empty when a run began to be written into it."""
_OWN_NAMES = {
    MANIFEST, _LOCK, "question.json", "question.npz", "subject.json", "subject.npz", "state.npz",
    "rounds", "shots", "catalogues", "circuits", "searches",
}  # fmt: skip
_MOST_LISTED = 128
"""Once the manifest lists so many files of shots, they move to a catalogue, since the manifest
is rewritten at every change. Chosen by hand."""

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

    def entry(self, name: str) -> Entry:
        entry: Entry = self.manifest["files"][name]
        return entry

    def names(self) -> list[str]:
        """All files but the manifest and its catalogues."""
        return list(self.manifest["files"])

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
                    _remove_files(path, [*self.names(), _catalogue_name(1)])
                (path / _UNFINISHED).unlink()

    def _write_into(self, path: Path) -> None:
        folder = Folder(path)
        folder.manifest = {**self.manifest, "files": {}}
        folder.manifest.pop("catalogues", None)
        for name in self.names():
            folder.write(name, [self.read(name).data])
        folder.commit()


class Folder(Store):
    """A run on disk. Readers take no lock, since no stored file ever changes."""

    path: Path

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._verified: set[str] = set()
        self._entries: dict[str, Entry] = {}
        """Those of all files that were written or found in place, catalogued ones too."""
        self._text: bytes | None = None
        self._checksum = ""
        """Of the manifest as it was last read or written."""
        self._spelled_batches: list[str] = []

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
        entry = {"bytes": size, "sha256": digest.hexdigest()}
        self.manifest["files"][name] = self._entries[name] = entry
        self._verified.add(name)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Bytes:
        check_size(self.path, name, self.entry(name))
        if name not in self._verified:
            check_content(self.path, name, self.entry(name))
            self._verified.add(name)
        count = -1 if stop is None else stop - start
        return np.fromfile(self.path / name, np.uint8, count, offset=start)

    def entry(self, name: str) -> Entry:
        return self._entries[name]

    def names(self) -> list[str]:
        catalogues = self.manifest.get("catalogues", [])
        listed = [name for name in self.manifest["files"] if name not in catalogues]
        return listed + [name for catalogue in catalogues for name in self.read_json(catalogue)]

    @contextmanager
    def editing(self) -> Iterator[None]:
        with _explained(self.path), _locked(self.path):
            self.load()
            try:
                yield
                self.commit()
            except BaseException:
                self._text = None
                self.load()
                raise

    def commit(self) -> None:
        """Put the manifest in place, if it has changed."""
        text, checksum = seal(self.manifest, self._spelled_batches)
        if checksum == self._checksum:
            return
        if self._raise_version() | self._catalogue():
            text, checksum = seal(self.manifest, self._spelled_batches)
        _replace(self.path / MANIFEST, [text])
        self._text, self._checksum = text, checksum

    def _raise_version(self) -> bool:
        if is_old := bool(self.manifest["version"] < VERSION):
            self.manifest |= {"first_version": self.manifest["version"], "version": VERSION}
        return is_old

    def _catalogue(self) -> bool:
        files = self.manifest["files"]
        shots = [name for name in files if name.startswith("shots/")]
        if is_long := len(shots) >= _MOST_LISTED:
            catalogues = self.manifest.setdefault("catalogues", [])
            catalogues.append(_catalogue_name(len(catalogues) + 1))
            self.write_json(catalogues[-1], {name: files.pop(name) for name in shots})
        return is_long

    def load(self) -> None:
        if not (self.path / MANIFEST).is_file():
            raise InputError(
                f"{self.path} is not a run folder: it holds no {MANIFEST}. "
                "Make one with `bellscope plan` or `bellscope import`"
            )
        if (text := (self.path / MANIFEST).read_bytes()) != self._text:
            manifest, checksum = unseal(self.path, text)
            self._find(manifest["files"], manifest.get("catalogues", ()))
            self.manifest, self._text, self._checksum = manifest, text, checksum
            self._spelled_batches = []

    def _find(self, entries: dict[str, Entry], catalogues: Container[str] = ()) -> None:
        """Check that the files which are new to this process are in place."""
        for name, entry in entries.items():
            if self._entries.get(name) == entry:
                continue
            check_size(self.path, name, entry)
            self._verified.discard(name)
            if name in catalogues:
                check_content(self.path, name, entry)
                self._find(json.loads((self.path / name).read_bytes()))
            self._entries[name] = entry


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


def _catalogue_name(number: int) -> str:
    return f"catalogues/{number}.json"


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
