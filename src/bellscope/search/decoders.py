"""Randomised decoders for Paulis of any weight, where there are too many to try.

This is learning parity with noise. Each decoder is tuned to find one hidden mask of a given bias.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from bellscope.arrays import Words
from bellscope.kernels.decoding import colliding_sums, field, stern
from bellscope.kernels.gf2 import products
from bellscope.kernels.planes import columns_to_planes, from_words, to_words
from bellscope.kernels.walsh import NEGATIVE, large_sums, pass_count
from bellscope.search.strategies import JOB_SECONDS, Candidates, scan_seconds

_MISSES = 3.0
"""Tries for each expected success: a mask is then missed with the chance e^-3, one in twenty."""
# The rest, and the margins in the code, are chosen by hand. They trade time for the chance of
# finding a mask. No interval depends on them.
_TRIES = 2
"""A second try with other bits finds masks that lay wholly on the dropped ones."""
_MOST_CANDIDATES, _MOST_COMPLETIONS = 2048, 24
_JUDGING_SHOTS = 8192
_LONGEST_LIST = 23
"""A list of sums has at most 2^23 entries."""


@dataclass(frozen=True, eq=False)
class _Decoder:
    shots: Words
    bits: int
    bias: float

    @property
    def name(self) -> str:
        return f"{type(self).__name__.lower()} {self.bias:.4f}"

    @property
    def scope(self) -> str:
        return f"any weight at random, likely finding a lone Pauli above {math.sqrt(self.bias):.2f}"

    def _judged(self, masks: Words) -> Candidates:
        """The masks that have at least half the bias, on a sample large enough to tell."""
        masks, least, odd = np.unique(masks, axis=0), self.bias / 2, [np.zeros(0)]
        sample = self.shots[: max(_JUDGING_SHOTS, int((12 / least) ** 2))]
        for first in range(0, len(masks), 64):
            parities = products(sample, masks[first : first + 64])
            odd.append(from_words(parities[:, None], 64).sum(axis=0, dtype=np.int64))
        biases = np.abs(1 - 2 * np.concatenate(odd)[: len(masks)] / len(sample))
        return Candidates(masks[biases >= least], biases[biases >= least])


class Eliminating(_Decoder):
    """Solve on random subsets of shots, hoping that at most four of them are wrong (Stern)."""

    @property
    def _key_bits(self) -> int:
        return max(int(math.log2(self.bits**2 / 8 + 2)), 1)

    @property
    def _test_words(self) -> int:
        return math.ceil((6 / self.bias) ** 2 / 64)

    @property
    def _try_seconds(self) -> float:
        words = self.bits / 32 + self._test_words + 2
        return 5e-5 + self.bits**2 * (1e-8 + 0.8e-9 * words + 1e-9 * self._test_words)

    @property
    def seconds(self) -> float:
        if len(self.shots) < 64 * (self.bits // 64 + 3 + self._test_words):
            return math.inf
        wrong = (1 - self.bias) / 2
        chance = bdtr(2, self.bits // 2 + 1, wrong) ** 2 * (1 - wrong) ** self._key_bits
        return float(self._try_seconds * (_MISSES / max(chance, 1e-100) + 5))

    @property
    def jobs(self) -> int:
        return math.ceil(self.seconds / JOB_SECONDS)

    def run(self, job: int) -> Candidates:
        rng = np.random.default_rng([job, round(self.bias * 1e4)])
        sample = self.shots[rng.permutation(len(self.shots))[: 4 * _JUDGING_SHOTS]]
        # A row of ones lets the parity be mostly 1, as it is for an odd number of Ys.
        bits = np.hstack([from_words(sample, self.bits), np.ones((len(sample), 1), np.uint8)])
        planes = columns_to_planes(bits)[:, : len(sample) // 64]
        tags = to_words(np.eye(self.bits + 1, self.bits, dtype=np.bool_))
        window, test = self.bits // 64 + 2, self._test_words
        least = self.bias - 2 * math.sqrt((1 - self.bias**2) / (64 * test))
        found, used = np.empty((_MOST_CANDIDATES, tags.shape[1]), np.uint64), 0
        for _ in range(math.ceil(self.seconds / self.jobs / self._try_seconds)):
            chosen = planes[:, rng.permutation(planes.shape[1])[: window + 1 + test]]
            rows = np.hstack([chosen, tags])[rng.permutation(len(tags))]
            used += stern(rows, window, test, self._key_bits, least, found[used:])
        return self._judged(found[:used])


@dataclass(frozen=True, eq=False)
class Colliding(_Decoder):
    """XOR shots that agree on some bits, which drops those bits and squares the bias; then scan.

    This is the method of Blum, Kalai and Wasserman, with all pairs of each bucket.
    """

    dropped: tuple[int, ...]
    """The bits that each level drops."""
    size: int
    """The sums that each level keeps."""

    @property
    def seconds(self) -> float:
        return self.jobs * self._list_seconds + _TRIES * scan_seconds(self._kept, self.size)

    @property
    def jobs(self) -> int:
        """Each job builds the lists again, so a try is cut up no further than that is cheap."""
        each = max(2 * self._list_seconds, 3 * JOB_SECONDS)
        parts = 1 << int(scan_seconds(self._kept, self.size) / each / 2).bit_length()
        return _TRIES * min(parts, pass_count(self._kept, self.size))

    @property
    def _kept(self) -> int:
        return self.bits - sum(self.dropped)

    @property
    def _list_seconds(self) -> float:
        return len(self.dropped) * self.size * 1.3e-7

    def run(self, job: int) -> Candidates:
        attempt, part = divmod(job, self.jobs // _TRIES)
        order = np.random.default_rng([attempt, round(self.bias * 1e4)]).permutation(self.bits)
        lists, edges = [to_words(from_words(self.shots, self.bits)[:, order])], [0]
        for bits in self.dropped:
            keys = field(lists[-1], edges[-1], bits)
            lists.append(colliding_sums(lists[-1], keys, bits, self.size))
            edges.append(edges[-1] + bits)
        kept, passes = self._kept, pass_count(self._kept, len(lists[-1]))
        assigned = range(*(passes * j * _TRIES // self.jobs for j in (part, part + 1)))
        least = math.sqrt(2 * math.log(2) * max(kept - 3, 1) * len(lists[-1]))
        keys = field(lists[-1], edges[-1], kept)
        tops, sums, _ = large_sums(keys, kept, int(least), 64, assigned)
        largest = tops[np.argsort(-sums)[:_MOST_COMPLETIONS]].tolist()
        masks = [self._completed(top << edges[-1], lists, edges) for top in largest if top]
        found = np.array([mask for mask in masks if mask is not None], np.uint64)
        shuffled = from_words(found.reshape(-1, self.shots.shape[1]), self.bits)
        return self._judged(to_words(shuffled[:, np.argsort(order)]))

    def _completed(self, mask: int, lists: list[Words], edges: list[int]) -> Words | None:
        """Find the dropped bits of a mask, from the last level back; None if it was chance."""

        def words(number: int) -> Words:
            packed = number.to_bytes(8 * self.shots.shape[1], "little")
            return np.frombuffer(packed, np.uint64).copy()

        for level in reversed(range(len(self.dropped))):
            bits, bias = self.dropped[level], self.bias ** (1 << level)
            shots = lists[level][: math.ceil((20 / bias) ** 2)]
            keys = field(shots, edges[level], bits) | products(shots, words(mask)[None]) * NEGATIVE
            least = (math.sqrt(2 * math.log(2) * bits) + 1) * math.sqrt(len(shots))
            lows, sums, _ = large_sums(keys, bits, int(least), 8)
            if not len(lows):
                return None
            mask |= int(lows[np.abs(sums).argmax()]) << edges[level]
        return words(mask)


def decoders_for(shots: Words, bits: int, bias: float) -> Iterator[Eliminating | Colliding]:
    """The tunings that should find a mask of this bias."""
    yield Eliminating(shots, bits, bias)
    for levels in range(1, 6):
        for size_bits in range(12, _LONGEST_LIST + 1):
            sample = shots[: 1 << size_bits]
            first = min(int(2 * math.log2(len(sample)) - 1 - size_bits), 24)
            dropped = (first, *[size_bits - 1] * (levels - 1))
            kept = bits - sum(dropped)
            signal = bias ** (1 << levels) * 2 ** (size_bits / 2)
            if first > 0 and 5 <= kept <= 40 and signal >= math.sqrt(2 * math.log(2) * kept) + 2.5:
                yield Colliding(sample, bits, bias, dropped, 1 << size_bits)
