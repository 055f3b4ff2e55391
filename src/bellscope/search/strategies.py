"""Ways to look for biased parities of shots, each cut into jobs that any worker can run.

A *mask* selects bits of a shot: its first half is a Pauli's x, and its second half the z. A job
returns candidates only. Whether they are real is judged later, on all the shots.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bellscope.arrays import Floats, Words
from bellscope.kernels.decoding import light_parities
from bellscope.kernels.gf2 import combinations, products
from bellscope.kernels.planes import columns_to_planes, from_words, to_words
from bellscope.kernels.walsh import MOST_SHORT_KEYS, large_sums, pass_count, table_bits

MOST_ROWS = 100_000
"""The candidates that a search keeps. Chosen by hand, to limit memory."""
JOB_SECONDS = 0.2
"""By hand: long enough to repay sending a job, short enough to keep a time limit.

All times are rough figures for one core. They order the strategies and never limit a result.
"""


class Candidates(NamedTuple):
    masks: Words
    biases: Floats
    floor: float = 0.0
    """Masks of the job's range that are not among these have less bias than this."""


class Strategy(Protocol):
    """Instances hold their shots, and can be pickled."""

    @property
    def name(self) -> str:
        """Tells this strategy from all others on the same shots."""

    @property
    def jobs(self) -> int: ...

    @property
    def seconds(self) -> float: ...

    @property
    def scope(self) -> str:
        """What is covered once all jobs are done."""

    def run(self, job: int) -> Candidates: ...


def scan_seconds(bits: int, keys: int) -> float:
    low = table_bits(bits, keys)
    slowness = (1 if keys < MOST_SHORT_KEYS else 2) * (1 if low <= 19 else 2)
    return float(2.0 ** (bits - low) * (2.0**low * 0.3e-9 + keys * 2e-9) * slowness)


def scan(shots: Words, basis: Words, least: float, passes: range | None = None) -> Candidates:
    """All masks in the span of `basis` that have at least this bias."""
    keys, size = products(shots, basis), len(shots)
    choices, sums, floor = large_sums(keys, len(basis), math.ceil(least * size), MOST_ROWS, passes)
    return Candidates(combinations(choices, basis), np.abs(sums) / size, floor / size)


@dataclass(frozen=True, eq=False)
class Exhaustive:
    """The Walsh-Hadamard transform over the span of `basis`."""

    shots: Words
    basis: Words
    least: float
    scope: str
    name = "exhaustive"

    @property
    def seconds(self) -> float:
        return scan_seconds(len(self.basis), len(self.shots))

    @property
    def jobs(self) -> int:
        return min(1 << int(self.seconds / JOB_SECONDS).bit_length(), self._passes)

    @property
    def _passes(self) -> int:
        return pass_count(len(self.basis), len(self.shots))

    def run(self, job: int) -> Candidates:
        each = self._passes // self.jobs
        return scan(self.shots, self.basis, self.least, range(job * each, (job + 1) * each))


@dataclass(frozen=True, eq=False)
class Local:
    """The transform on each run of neighbouring qubits; for a channel, on inputs and outputs."""

    shots: Words
    width: int
    sides: int
    """1 for a state, and 2 for a channel."""
    least: float
    name = "local"

    @property
    def _span(self) -> int:
        return min(12, self.width) // self.sides

    @property
    def jobs(self) -> int:
        return self.width // self.sides - self._span + 1

    @property
    def seconds(self) -> float:
        return self.jobs * (scan_seconds(24, len(self.shots)) + 50e-9 * len(self.shots))

    @property
    def scope(self) -> str:
        return f"all within {self._span} neighbouring qubits"

    def run(self, job: int) -> Candidates:
        starts = np.arange(0, 2 * self.width, self.width // self.sides)
        bits = np.add.outer(starts, np.arange(job, job + self._span)).ravel()
        return scan(self.shots, to_words(bits[:, None] == np.arange(2 * self.width)), self.least)


@dataclass(frozen=True, eq=False)
class Light:
    """Every Pauli up to a weight, one at a time."""

    shots: Words
    width: int
    weight: int
    least: float

    @property
    def name(self) -> str:
        return f"light {self.weight}"

    @property
    def jobs(self) -> int:
        return self.width

    @property
    def seconds(self) -> float:
        paulis = math.comb(self.width, self.weight) * 3**self.weight
        return float(paulis) * (25e-9 + 6e-12 * len(self.shots))

    @property
    def scope(self) -> str:
        return f"all up to weight {self.weight}"

    def run(self, job: int) -> Candidates:
        x, z = np.split(columns_to_planes(from_words(self.shots, 2 * self.width)), 2)
        planes = np.stack([x, x ^ z, z], axis=1).reshape(3 * self.width, -1)
        found, biases = np.empty((MOST_ROWS, self.weight), np.int64), np.empty(MOST_ROWS)
        used = light_parities(planes, len(self.shots), job, self.weight, self.least, found, biases)
        ex, ez = np.split(to_words(np.eye(2 * self.width, dtype=np.bool_)), 2)
        letters = np.stack([ex, ex ^ ez, ez], axis=1).reshape(3 * self.width, -1)
        letters = np.vstack([letters, np.zeros_like(letters[:1])])
        masks = np.bitwise_xor.reduce(letters[found[:used]], axis=1)
        return Candidates(masks, biases[:used], 1.0 if used == MOST_ROWS else self.least)
