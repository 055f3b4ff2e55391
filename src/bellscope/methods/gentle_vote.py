"""The Bell shots and the stored copies that the gentle vote takes (HKP, Appendix E.2).

It is in no list of the registry, because it has no circuits that a lab could be given in rounds.
"""

import math
from bisect import bisect_left
from numbers import Integral, Real
from typing import Literal

import numpy as np
from scipy.special import betainc

from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.runs.setup import check_delta

Constants = Literal["sharp", "paper"]


def bell_shots_for(count: int, epsilon: float, delta: float, constants: Constants = "sharp") -> int:
    """N₁: the Bell shots that rule E.25 needs for `count` Paulis, by Hoeffding's inequality.

    The paper takes each square to ε²/9 (Eq. E.22). ε²/3 is enough: a magnitude estimated above
    2ε/3 is then within ε/3, and any other is below ε.
    """
    check_accuracy(epsilon, delta, constants)
    if not count >= 1:
        raise InputError(f"the number of Paulis must be 1 or more; got {count}")
    error = epsilon**2 / (9 if constants == "paper" else 3)
    return math.ceil(2 * math.log(2 * count / delta) / error**2)


def vote_copies(magnitudes: object, delta: float, constants: Constants = "sharp") -> int:
    """N₂: an odd number of copies that gets all signs right, for magnitudes of at least these.

    `paper` is Lemma 5's 4·ln(2M/δ)/ε². `sharp` is the least with `vote_failure_bound` ≤ δ.
    """
    sizes = _magnitudes(magnitudes)
    check_accuracy(float(sizes.min()), delta, constants)
    half = math.ceil(4 * math.log(2 * len(sizes) / delta) / float(sizes.min()) ** 2) // 2
    if constants == "sharp":
        half = bisect_left(
            range(half), True, key=lambda k: vote_failure_bound(sizes, 2 * k + 1) <= delta
        )
    return 2 * half + 1


def vote_failure_bound(magnitudes: object, copies: int, constants: Constants = "sharp") -> float:
    """A bound on the chance that any of a row of votes on one register gives the wrong sign.

    `paper` is Lemma 4 with Hoeffding's tail. `sharp` is Gao's union bound for projective
    measurements, which is 4 times the sum of the undisturbed failures, with binomial tails.
    """
    sizes, copies = _magnitudes(magnitudes), check_copies(copies)
    _check_constants(constants)
    if constants == "paper":
        return min(1.0, len(sizes) * math.exp(-copies * sizes.min() ** 2 / 4))
    return min(1.0, 4 * float(wrong_majority(sizes, copies).sum()))


def wrong_majority(magnitudes: Floats, copies: int) -> Floats:
    """The chance that a vote on undisturbed copies is wrong: a binomial tail."""
    return np.asarray(betainc((copies + 1) / 2, (copies + 1) / 2, (1 - magnitudes) / 2))


def check_copies(copies: object) -> int:
    if not isinstance(copies, Integral) or int(copies) < 1 or int(copies) % 2 == 0:
        raise InputError(
            f"a majority needs an odd number of copies, so that there is no tie; got {copies!r}"
        )
    return int(copies)


def _magnitudes(source: object) -> Floats:
    sizes = np.atleast_1d(np.asarray(source))
    numeric = sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "iuf"
    if not (numeric and ((sizes >= 0) & (sizes <= 1)).all()):
        raise InputError("give one magnitude from 0 to 1 for each vote, without its sign")
    return sizes.astype(np.float64)


def check_accuracy(epsilon: object, delta: float, constants: str) -> None:
    if not (isinstance(epsilon, Real) and 1e-6 <= float(epsilon) <= 1):
        raise InputError(f"epsilon, or the least magnitude, is from 1e-6 to 1; got {epsilon!r}")
    check_delta(delta)
    _check_constants(constants)


def _check_constants(constants: str) -> None:
    if constants not in ("sharp", "paper"):
        raise InputError(f"unknown constants {constants!r}; choose from sharp, paper")
