"""Pick strategies by size, signal and time, and run their jobs."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import numpy as np

from bellscope import progress
from bellscope.arrays import Words
from bellscope.kernels import workers
from bellscope.runs.setup import Setup
from bellscope.search.decoders import decoders_for
from bellscope.search.ledger import Ledger
from bellscope.search.strategies import Exhaustive, Light, Local, Strategy

# All chosen by hand. They trade time for what is covered, and no interval depends on them.
USUAL_SECONDS = 10.0
"""The forecast time that a strategy may take where no time limit is given."""
_CLUSTER_WORKERS = 8
"""A guess, since an executor does not tell its size."""
_HEAVIEST_LIGHT, _MOST_EXHAUSTIVE_BITS = 8, 46
_BIAS_STEP = 0.93
"""The ratio between the biases that successive decoders are tuned to."""
_SECONDS_BETWEEN_SAVES = 2.0


class Search:
    """One call's search, which continues from the ledger and stops at the time limit.

    `whole` would settle it. Quicker strategies look for the same bias, in `shots` of random order.
    Without a limit, it does what is forecast to be quick, so the clock cannot change its answer.
    """

    def __init__(
        self, setup: Setup, shots: Words, whole: Exhaustive, ledger: Ledger, limit: float | None
    ) -> None:
        self._setup, self._shots, self._whole, self._ledger = setup, shots, whole, ledger
        self._has_limit, self._end = limit is not None, time.monotonic() + (limit or math.inf)

    def run(self) -> tuple[bool, str]:
        """Whether every mask was covered, and in words what was."""
        whole, possible = self._whole, len(self._whole.basis) <= _MOST_EXHAUSTIVE_BITS
        covered: dict[str, str] = {}
        if not (possible and self._fits(whole)):
            # Time that could bring an exhaustive search to its end is not spent on guesses.
            share = 1.0 if self._has_limit and not (possible and self._fits(whole, 30)) else 0.3
            for kind, strategy in chain(self._scans(), self._decoders(share)):
                if self._finish(strategy):
                    covered[kind] = strategy.scope
        if possible and (self._has_limit or self._fits(whole)) and self._finish(whole):
            return True, whole.scope
        if possible:
            left = self._left(whole)
            covered["rest"] = (
                f"{1 - left / whole.jobs:.0%} of the exhaustive search, which needs about "
                f"{whole.seconds * left / whole.jobs / workers.cores():,.0f} s more"
            )
        return False, "; ".join(covered.values()) or "nothing: the time ran out"

    def _scans(self) -> Iterator[tuple[str, Strategy]]:
        """Local and light Paulis. Fewer shots serve, if the threshold allows for their noise."""
        width, least = self._setup.width, self._whole.least
        few = self._shots[: max(int((12 / least) ** 2), 2048)]
        least -= 4 / math.sqrt(len(few)) * (len(few) < len(self._shots))
        yield "local", Local(few, width, width // self._setup.qubits, least)
        for weight in range(1, min(width, _HEAVIEST_LIGHT) + 1):
            light = Light(few, width, weight, least)
            if light.seconds > 1 and not self._fits(light, 0.05):
                return
            yield "light", light

    def _decoders(self, share: float) -> Iterator[tuple[str, Strategy]]:
        """Decoders for ever weaker signals, each far costlier than the last."""
        least = self._whole.least
        steps = math.ceil(math.log(min(least, 0.999)) / math.log(_BIAS_STEP))
        biases = [0.99, 0.98, 0.97, 0.96, *_BIAS_STEP ** np.arange(1, steps)]
        ladder = [
            min(decoders_for(self._shots, 2 * self._setup.width, bias), key=lambda d: d.seconds)
            for bias in [*(b for b in biases if b > least), min(least, 0.995)]
        ]
        for rung, decoder in enumerate(ladder):
            # A decoder for a weaker signal also finds a stronger one.
            weaker = (d for d in ladder[rung + 1 :] if d.seconds < max(8 * decoder.seconds, 0.5))
            if any(self._fits(other, share) for other in weaker):
                continue
            # With time to spare, a part of a decoder's jobs is worth trying, if each is short.
            short = decoder.seconds < 1e7 and 3 * decoder.seconds < decoder.jobs * self._budget
            spare = share == 1 and short
            if self._ledger.is_full or not (spare or self._fits(decoder, share)):
                return
            yield "decoder", decoder

    @property
    def _budget(self) -> float:
        return max(self._end - time.monotonic(), 0) if self._has_limit else USUAL_SECONDS

    def _left(self, strategy: Strategy) -> int:
        return strategy.jobs - sum(job.startswith(f"{strategy.name}/") for job in self._ledger.done)

    def _fits(self, strategy: Strategy, share: float = 1.0) -> bool:
        if strategy.seconds > 1e7:
            return False
        parallel = min(workers.cores() if workers.is_local() else _CLUSTER_WORKERS, strategy.jobs)
        seconds = strategy.seconds * self._left(strategy) / strategy.jobs / parallel
        return seconds <= share * self._budget

    def _finish(self, strategy: Strategy) -> bool:
        """Run the jobs that are not done, until the time is up. True if none is left."""
        ledger, saved = self._ledger, time.monotonic()
        done = strategy.jobs - self._left(strategy)
        if done == strategy.jobs or saved > self._end:
            return done == strategy.jobs
        jobs = (j for j in range(strategy.jobs) if f"{strategy.name}/{j}" not in ledger.done)
        try:
            with (
                progress.task(f"Searching ({strategy.name})", strategy.jobs - done) as advance,
                closing(workers.as_finished(strategy.run, jobs)) as results,
            ):
                for job, found in results:
                    ledger.add(f"{strategy.name}/{job}", found)
                    advance(1)
                    done, now = done + 1, time.monotonic()
                    if now > self._end:
                        break
                    if now > saved + _SECONDS_BETWEEN_SAVES:
                        ledger.save()
                        saved = now
        finally:
            ledger.save()
        return done == strategy.jobs
