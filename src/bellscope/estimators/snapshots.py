"""The fidelity to a stabilizer state, from shots that each follow a uniformly random Clifford.

A shot b after the Clifford U estimates it as (2^n + 1)·|<b|U|ψ>|² - 1. That can be as large as
2^n, but its variance is below 2, and Catoni's mean (2012, Proposition 2.4) needs nothing more.
"""

import math
from collections import defaultdict

import numpy as np
import stim

from bellscope import progress
from bellscope.arrays import Bytes, Floats
from bellscope.circuits.gates import Gate
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.bounded import Bounded, common_part


def snapshot_variance(width: int) -> float:
    """The largest variance of one shot's estimate, over all states.

    Cliffords are a 3-design, so for the traceless part O of a projector in dimension d the second
    moment is (d + 1)/(d + 2)·(tr O² + 2·tr ρO²). The variance peaks at the fidelity d/(d + 2).
    """
    floor = 0.5**width
    worst = 1 / (1 + 2 * floor)
    moment = (1 + floor) * worst * (1 - floor + 2 * (1 - 2 * floor) * worst + 2 * floor**2)
    return moment - (worst - floor) ** 2


def draws_for(epsilon: float, variance: float, delta: float) -> int:
    """The independent draws after which `robust_mean` is within epsilon."""
    return math.floor(2 * math.log(2 / delta) * (1 + variance / epsilon**2)) + 1


def radius_of(draws: int, variance: float, delta: float) -> float:
    """The half-width of `robust_mean`'s interval."""
    evidence = 2 * math.log(2 / delta)
    return math.sqrt(variance * evidence / (draws - evidence)) if draws > evidence else math.inf


def robust_mean(draws: Floats, variance: float, delta: float) -> Bounded:
    """Catoni's estimate of the common mean of independent draws of at most this variance."""
    radius = radius_of(len(draws), variance, delta)
    if math.isinf(radius):
        return Bounded(float(draws.mean()) if len(draws) else math.nan, -radius, radius)
    scale = math.sqrt(2 * math.log(2 / delta) / len(draws) / (variance + radius**2))

    def influence(centre: float) -> float:
        gaps = scale * (draws - centre)
        return float(np.sum(np.sign(gaps) * np.log1p(np.abs(gaps) + gaps**2 / 2)))

    from scipy.optimize import brentq

    value = float(brentq(influence, draws.min() - 1, draws.max() + 1, maxiter=1000))
    return Bounded(value, value - radius, value + radius, float(draws.std()) / len(draws) ** 0.5)


def snapshot_fidelity(record: Record, target: tuple[Gate, ...], delta: float) -> Bounded:
    """The fidelity of a copy to the state that `target` makes, from a round of random Cliffords."""
    width = record.setup.width
    state = stim.TableauSimulator(seed=0)
    state.set_num_qubits(width)
    state.do(stim_circuit(target))
    shots: dict[int, list[Bytes]] = defaultdict(list)
    for batch in record.batches:
        for entry, circuit in enumerate(batch.circuits.tolist()):
            shots[circuit] += [piece.load() for piece in record.cut(batch, slice(entry, entry + 1))]
    # Shots that share a Clifford are one draw between them, whose variance is no larger.
    draws = []
    with progress.task("Reading snapshots", len(shots)) as advance:
        for circuit, parts in shots.items():
            rotated = state.copy(seed=0)
            rotated.do(stim_circuit(record.rounds[0].blocks[circuit].gates))
            each = [_estimate(rotated, bits) for part in parts for bits in unpack(part, width)]
            draws.append(sum(each) / len(each))
            advance(1)
    found = robust_mean(np.array(draws), snapshot_variance(width), delta * record.share(0))
    return common_part([found], 0.0, 1.0)


def _estimate(rotated: stim.TableauSimulator, bits: Bytes) -> float:
    """One shot's estimate. In the rotated target its chance is 0, or 1/2 for each random bit."""
    state, coins = rotated.copy(seed=0), 0
    for qubit, bit in enumerate(bits.tolist()):
        expected = state.peek_z(qubit)
        if expected == 0:
            state.postselect_z(qubit, desired_value=bool(bit))
            coins += 1
        elif expected != 1 - 2 * bit:
            return -1.0
    return 2.0 ** (len(bits) - coins) + 0.5**coins - 1
