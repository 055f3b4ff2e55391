"""What a search has done so far, kept beside the run so that it can be taken up again."""

import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from bellscope.runs.atomic import replacing
from bellscope.search.strategies import MOST_ROWS, Candidates


class Ledger:
    """The finished jobs, and the best of their candidates. Its file is only a cache."""

    def __init__(self, words: int, path: Path | None) -> None:
        self.done: set[str] = set()
        self._parts = [Candidates(np.zeros((0, words), np.uint64), np.zeros(0))]
        self._path = path
        if path is not None:
            with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
                saved = dict(np.load(path))
                self._parts = [Candidates(saved["masks"], saved["biases"], float(saved["floor"]))]
                self.done = set(saved["done"].tolist())

    def add(self, job: str, found: Candidates) -> None:
        self._parts.append(found)
        self.done.add(job)
        if sum(len(part.masks) for part in self._parts) > 4 * MOST_ROWS:
            self.best()

    @property
    def is_full(self) -> bool:
        return len(self.best().masks) >= MOST_ROWS

    def best(self) -> Candidates:
        """Each candidate once, largest first, whatever order the jobs finished in."""
        masks, biases = (np.concatenate([part[j] for part in self._parts]) for j in (0, 1))
        order = np.lexsort((*masks.T, -biases))
        order = order[masks[order].any(axis=1)]
        keys = np.ascontiguousarray(masks[order]).view(f"V{8 * masks.shape[1]}").ravel()
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        floor = max(part.floor for part in self._parts)
        if len(order) > MOST_ROWS:
            floor, order = max(floor, biases[order[MOST_ROWS]] + 1e-9), order[:MOST_ROWS]
        self._parts = [Candidates(masks[order], biases[order], floor)]
        return self._parts[0]

    def save(self) -> None:
        if self._path is None:
            return
        # A run on a read-only disk can still be searched.
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            with replacing(self._path, durable=False) as file:
                np.savez(file, done=np.array(sorted(self.done)), **self.best()._asdict())
