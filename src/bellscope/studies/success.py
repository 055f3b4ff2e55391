"""Choosing a size that succeeds at a stated rate.

A study chooses the size on one set of trials, and then reports its success on fresh ones. The
trials that chose it would flatter it.
"""

from scipy.stats import binom

_RISK = 0.01
"""The chance that a size which only just has the rate passes. Chosen by hand."""


def successes_needed(trials: int, rate: float) -> int:
    """The fewest successes that show a size to have at least this rate, by a binomial test.

    Merely seeing the rate would pick a size that falls short of it about half the time.
    """
    needed = int(binom.isf(_RISK, trials, rate)) + 1
    if needed > trials:
        raise ValueError(f"{trials} trials cannot show a rate of {rate}")
    return needed
