"""One bound of a paper, and the arithmetic that all share. Sizes are handled as logarithms."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bellscope.errors import InputError
from bellscope.papers.checks import check_count

Side = Literal["upper", "lower"]
LARGEST = 1e300  # a round number below the largest float
LN2 = math.log(2)


@dataclass(frozen=True)
class Bound:
    """A number of queries. Without constants it is a growth rate, with each constant set to 1."""

    source: str
    what: str
    side: Side
    formula: str
    queries: float
    """Stops at 1e300. `log10_queries` and `size` go on."""
    has_constants: bool
    log10_queries: float = math.nan

    @property
    def size(self) -> str:
        """The number for reading, however large."""
        if self.queries < 1e6:
            return f"{self.queries:,.0f}" if self.queries >= 10 else f"{self.queries:.2g}"
        log = self.log10_queries if self.queries >= LARGEST else math.log10(self.queries)
        digits, carry = f"{10 ** (log % 1):.1e}".split("e")
        return f"{digits}e{math.floor(log) + int(carry)}"


def bound(source: str, what: str, side: Side, formula: str, log: float, constants: bool) -> Bound:
    """The bound whose natural logarithm is `log`."""
    queries = math.exp(log) if log < math.log(LARGEST) else LARGEST
    return Bound(source, what, side, formula, queries, constants, log / math.log(10))


def check(epsilon: float = 1.0, delta: float = 0.5, **counts: int) -> None:
    check_positive(epsilon=epsilon)
    if not 0 < delta < 1:
        raise InputError(f"delta is a chance of failure, above 0 and below 1; got {delta}")
    for name, count in counts.items():
        check_count(count, name)


def check_positive(**sizes: float) -> None:
    for name, size in sizes.items():
        if not 0 < size < math.inf:
            raise InputError(f"{name} must be a positive, finite number; got {size}")


def check_lower(epsilon: float = 1, delta: float = 1 / 3, most: float = 1, **counts: int) -> None:
    """Also refuse a lower bound outside its proof's range, which ends at epsilon = `most`."""
    check(epsilon, delta, **counts)
    if delta > 1 / 3:
        raise InputError(f"the lower bounds are proved for delta up to 1/3; got {delta}")
    if epsilon > most:
        raise InputError(f"this bound is proved for epsilon up to {most:.3g}; got {epsilon}")


def log_strings(qubits: int) -> float:
    """ln(4^n - 1)."""
    return 2 * qubits * LN2 + math.log1p(-(0.25**qubits))


def log_fano(log_messages: float, delta: float) -> float:
    """ln of the information, in nats, that Fano's inequality needs to identify one message."""
    entropy = -delta * math.log(delta) - (1 - delta) * math.log1p(-delta)
    others = log_messages + math.log1p(-math.exp(-log_messages))
    return math.log(log_messages - entropy - delta * others)


def log_two_copy(log_count: float, log_signs: float, log_epsilon: float, delta: float) -> float:
    """ln(2·N1 + N2) of HKP E.2.c: magnitudes and signs to a third, with half of delta each."""
    events = 2 * LN2 - math.log(delta)
    magnitudes = math.log(324 * (log_count + events)) - 4 * log_epsilon
    signs = math.log(36 * (log_signs + events)) - 2 * log_epsilon
    return float(np.logaddexp(magnitudes, signs))
