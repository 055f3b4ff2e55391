"""Circuits that read signed coefficients, and the Fisher information of a query of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.circuits.gates import bell_measurement
from bellscope.dynamics.entries import interferes, label_bits, pulled_back, telling_entries
from bellscope.dynamics.model import Model
from bellscope.estimators.tally import Viewer
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.planning.designs import whole_shots
from bellscope.runs.blocks import Block

# These are chosen by hand: trying more settings and terms takes longer, and saves few shots.
_TRIALS = 64
_POOL, _AIMED_SETTINGS = 256, 16
_SAMPLED_TERMS = 1500
_ANGLE = 1.25
"""The angle by which strings may rotate. Beyond it their entries lose more than they gain."""


def interfering(terms: PauliList, count: int, time: float, rng: np.random.Generator) -> Block:
    """Undo the Bell pairs, and read each label qubit in X or Y.

    The identity's amplitude then interferes with those of half of all terms. Settings are picked so
    that every term is in close to half of them.
    """
    if 4**terms.qubits <= count:
        return _undone(
            np.indices((2,) * 2 * terms.qubits).reshape(2 * terms.qubits, -1).T + X, time
        )
    covered, settings = np.zeros(len(terms)), []
    for _ in range(count):
        trials = rng.integers(X, Z, (_TRIALS, 2 * terms.qubits), np.uint8)
        odd = interferes(terms, trials)
        best = int((np.exp(1.5 * (covered.min(initial=count) - covered)) @ odd).argmax())
        covered += odd[:, best]
        settings.append(trials[best])
    return _undone(np.array(settings), time)


def aimed(
    model: Model,
    terms: PauliList,
    missing: Floats,
    times: list[float],
    pruning: float,
    rng: np.random.Generator,
) -> Block:
    """The settings and the time that bring a few terms the information that they lack soonest.

    A term's entry differs from setting to setting, and some fade much faster than others.
    """
    pool = rng.integers(X, Z, (_POOL, 2 * terms.qubits), np.uint8)
    owners, settings = np.nonzero(interferes(terms, pool))
    read = PauliList(pool[settings] * label_bits(terms)[owners])
    entries, places = pulled_back(_undone(pool, None), read).unique()
    options = []
    for time in times:
        gains = np.zeros((_POOL, len(terms)))
        derivatives = np.nan_to_num(model.predict(entries, time, pruning).term_derivatives)
        gains[settings, owners] = derivatives[places] ** 2 / missing[owners]
        gained, chosen = np.full(len(terms), gains.mean() + 1e-300), []
        for _ in range(_AIMED_SETTINGS):
            # The term that has gained least counts most.
            costs = ((gained + gains) / gained.min()) ** -4.0
            chosen.append(int(costs.sum(axis=1).argmin()))
            gained += gains[chosen[-1]]
        options.append((-gains[chosen].sum(axis=0).min(), float(time), chosen))
    _, time, chosen = min(options)
    return _undone(pool[chosen], time)


def with_checks(block: Block, decay: bool, copies: int) -> Block:
    """Add a Bell measurement, which tells H from noise; and for `decay`, Z on each output."""
    qubits = block.width // 2
    checks = [[Z] * 2 * qubits] + [[X] * qubits + [Z] * qubits] * decay
    return _undone(np.vstack([block.bases, checks * copies]), block.time)


def _undone(settings: Array, time: float | None) -> Block:
    bases = np.ascontiguousarray(settings, np.uint8)
    undo = tuple(bell_measurement(bases.shape[1] // 2))
    return Block(bases, np.ones(len(bases), np.int64), choi=True, gates=undo, time=time)


def with_shots(block: Block, shots: int) -> Block:
    each = whole_shots(np.ones(len(block)), shots)
    return replace(block, shots=each).take(each > 0)


def best_time(
    model: Model, variances: Floats, block: Block, terms: PauliList, longest: float
) -> float:
    """The time at which nearly all terms' entries still grow."""
    entries = telling_entries(block, terms[_sample(len(terms))])[0]
    halves = (PauliList(half) for half in np.hsplit(entries.codes, 2))
    speeds = np.sqrt(np.mean([model.speeds(half, variances) ** 2 for half in halves], axis=0))
    return min(_ANGLE / max(float(np.quantile(speeds, 0.95)), 1e-300), longest)


def information(model: Model, block: Block, terms: PauliList, pruning: float) -> Floats:
    """The inverse variance that one query adds to each term, on a perfect device."""
    entries, owners = telling_entries(block, terms)
    view = Viewer(entries, choi=True).view(block)
    shares = np.zeros(len(entries))
    shares[view.rows] = view.matches(block.bases).sum(axis=1) / len(block)
    rows = _sample(len(entries))
    assert block.time is not None
    derivatives = model.predict(entries[rows], block.time, pruning).term_derivatives
    # Entries that were not tried are taken to be like the others of their weight.
    weights = entries.weights
    tried = np.bincount(weights[rows], minlength=weights.max() + 1)
    typical = np.bincount(weights[rows], derivatives**2, len(tried)) / np.maximum(tried, 1)
    squares = np.where(tried > 0, typical, typical[tried > 0].min())[weights]
    squares[rows] = derivatives**2
    return np.bincount(owners, shares * squares, len(terms)).astype(np.float64)


def _sample(count: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, _SAMPLED_TERMS).astype(np.int64))
