"""The times that a lab can run."""

import math
from dataclasses import dataclass

from bellscope.errors import InputError

_ROUNDING = 1e-9
"""So that 0.3 counts as a multiple of 0.1."""


@dataclass(frozen=True)
class Clock:
    least: float | None = None
    most: float | None = None
    step: float | None = None

    def check(self) -> None:
        given = {"--min-time": self.least, "--max-time": self.most, "--time-step": self.step}
        for flag, time in given.items():
            if time is not None and not (1e-30 <= time <= 1e30 or time == self.least == 0):
                raise InputError(
                    f"{flag} must be a positive time, in the inverse of H's unit; got {time}"
                )
        if self.shortest > self.longest or self.longest <= 0:
            named = ", ".join(
                f"{flag} {time:g}" for flag, time in given.items() if time is not None
            )
            raise InputError(f"no time fits {named}. Widen the range")

    def check_resolves(self, speed: float, norm: float) -> None:
        """Refuse a shortest time in which coefficients of this size turn a state beyond recall."""
        if speed * self.shortest > math.pi / 2:
            raise InputError(
                f"the shortest time, {self.shortest:g}, is too long to tell terms apart: within a "
                f"norm of {norm:g}, different ones give the same evolution. That takes times down "
                f"to {math.pi / 2 / speed:.2g}. Lower --min-time and --time-step; or --norm-bound, "
                "if H is smaller. Times are in the inverse of H's unit"
            )

    def alias_limit(self, norm: float) -> float | None:
        """The largest coefficient that the grid resolves, if the norm allows a larger one."""
        return math.pi / 2 / self.step if self.step and norm * self.step > math.pi / 2 else None

    @property
    def shortest(self) -> float:
        least = self.least or 0.0
        if self.step is None:
            return least
        return self._multiple(max(math.ceil(least / self.step - _ROUNDING), 1))

    @property
    def longest(self) -> float:
        if self.most is None or self.step is None:
            return math.inf if self.most is None else self.most
        return self._multiple(math.floor(self.most / self.step + _ROUNDING))

    def nearest(self, time: float) -> float:
        """The allowed time that is closest."""
        if self.step is not None:
            time = self._multiple(round(time / self.step))
        return float(min(max(time, self.shortest), self.longest))

    def distinct(self, times: list[float]) -> list[float]:
        """The allowed times nearest to these, each once and in rising order."""
        return sorted(set(map(self.nearest, times)))

    def _multiple(self, count: int) -> float:
        # Fourteen digits turn 3 × 0.1 into 0.3.
        return float(f"{count * (self.step or 0):.14g}")
