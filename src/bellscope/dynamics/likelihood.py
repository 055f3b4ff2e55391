"""Fit a Hamiltonian of a few qubits to whole histograms, and test every Pauli against what is left.

A single parity holds a quarter of what a shot says of a coefficient, and fades after a short time.
The whole histogram does neither, but has 4^n bins.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.dynamics.entries import pulled_back
from bellscope.dynamics.fit import MOST_TERMS, Fit, best_of
from bellscope.dynamics.model import Model
from bellscope.dynamics.outcomes import Evolution, Readout, outcome_bits
from bellscope.estimators.calibration import Calibration, product
from bellscope.estimators.tally import View
from bellscope.kernels.workers import one_blas_thread
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList
from bellscope.runs.plan import Block
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.binomial import sigmas_for

MOST_QUBITS = 6
_DRAWS = 256
_ROUGHNESS = 1.05
"""Information is estimated from random draws, and the model is not quite linear."""
_MOST_STEPS, _MOST_PASSES = 12, 8
_MOST_DECAY = 0.5
"""Times are chosen so that no rate times the shortest is above this."""
_LEAST_COUNT = 3.0
"""Bins are weighted as if they expected at least this many shots more."""


@dataclass(frozen=True, eq=False)
class Histogram:
    time: float
    readout: Readout
    counts: Floats
    """[setting, outcome]"""
    calibration_error: float = 0.0
    """The standard error of each bit's calibrated chance of flipping."""


def read_histogram(record: Record, index: int, number: int) -> Histogram:
    block, qubits = record.rounds[index].blocks[number], record.question.qubits
    settings, setting_of = PauliList(block.bases).unique()
    counts, digits = np.zeros((len(settings), 4**qubits)), 4 ** np.arange(qubits)[::-1]
    for piece in record.pieces(index, number):
        outcomes = unpack(piece.load(), 2 * qubits) @ np.r_[2 * digits, digits]
        np.add.at(counts, (np.repeat(setting_of[piece.rows], piece.counts), outcomes), 1)
    used, factors, error = counts.any(axis=1), None, 0.0
    if (calibration := Calibration(record, index)).covers(1):
        parities = PauliList(
            (settings.codes[used][:, None] * outcome_bits(qubits)).reshape(-1, 2 * qubits)
        )
        parts = calibration.one_copy_parts(
            pulled_back(block, parities), View.plain(parities), block
        )
        factor, shots = product(parts, 0.3), max(min(int(p.tally.shots[0]) for p in parts), 1)
        factors = factor.value.reshape(-1, 4**qubits)
        error = float(np.median(factor.spread[parities.weights == 1]) + 1 / shots**0.5) / shots**0.5
    assert block.time is not None
    return Histogram(block.time, Readout(settings.codes[used], factors), counts[used], error)


def fit_histograms(
    data: Sequence[Histogram], candidates: PauliList, certain: int, decay: bool, bound: float
) -> Fit:
    """`candidates` holds every Pauli but the identity; the first `certain` are always fitted."""
    order, count = places(candidates), len(candidates)
    values, rates = np.zeros(count), np.zeros(3 * candidates.qubits * decay)
    forced, entering = np.arange(count) < certain, max(float(sigmas_for(min(3 / count, 0.15))), 1.5)
    active: Bools = forced.copy()
    # Each time starts from the fit of the shorter ones, which keeps it on the right branch.
    for longest in sorted({part.time for part in data}):
        parts = [part for part in data if part.time <= longest]
        for number in range(_MOST_PASSES):
            state = _converged(
                Model(candidates[active], np.r_[values[active], rates]), parts, bound
            )
            values[active], rates = state.model.coefficients, state.model.rates.ravel()
            information = state.information(_DRAWS // 4)[order] + (3 * bound) ** -2
            pulls = state.pulls()[order]
            scores = np.where(active, 0, np.abs(pulls) / np.sqrt(information))
            values[~active] = (pulls / information)[~active]
            if (
                scores.max() < entering + (number > 1)
                or active.sum() >= MOST_TERMS
                or number == _MOST_PASSES - 1
            ):
                break
            # While large terms are missing, their higher orders pass for smaller terms.
            active = best_of(
                active | (scores > max(entering, scores.max() / 4)),
                np.where(active, np.inf, scores),
            )
    information = state.information(_DRAWS * (1 if count > 1000 else 2))[order] + (3 * bound) ** -2
    values[~active] = (pulls / information)[~active]
    own, errors = np.sqrt(np.diag(state.covariance)), np.r_[information**-0.5, rates]
    fitted = np.r_[active, np.ones(len(rates), np.bool_)]
    errors[fitted] = own[: fitted.sum()]
    # What a second jump does is only roughly in the model.
    jumps = state.model.jump_rate * longest
    slack = np.r_[
        np.abs(values) * jumps**2 / 8,
        np.full(len(rates), np.abs(rates).mean() * jumps / 2 if decay else 0),
    ]
    return Fit(
        state.model, active, np.r_[values, rates], errors * _ROUGHNESS, slack, state.misfit(), 0.0
    )


@one_blas_thread()
def information_per_query(
    model: Model, block: Block, shots: float, terms: PauliList, bound: float
) -> Floats:
    """What one of so many queries of a planned block adds to the inverse variance of each term."""
    assert block.time is not None
    bins = 4**terms.qubits
    counts = np.full((len(block), bins), shots / len(block) / bins)
    state = _State(model, [Histogram(block.time, Readout(block.bases), counts)], np.zeros(1), bound)
    information = state.information(_DRAWS)
    information[places(model.terms)] = 1 / np.diag(state.covariance)[: len(model.terms)]
    return np.asarray(information[places(terms)] / counts.sum() / _ROUGHNESS**2)


class _State:
    """The least-squares problem, linearised at a model.

    Besides the model's own parameters there are nuisances: a part of uniform outcomes, which takes
    up what is too small to fit, and for each calibrated block an error in each bit's flips.
    """

    def __init__(
        self, model: Model, data: Sequence[Histogram], nuisances: Floats, bound: float
    ) -> None:
        self.model, self._evolutions = model, [Evolution(model, p.time, p.readout) for p in data]
        size, width = len(model.parameters), 2 * model.terms.qubits
        priors = [
            np.full(len(model.terms), 30 * bound),
            np.full(model.rates.size, _MOST_DECAY / min(part.time for part in data)),
            np.full(len(data), 0.02),
        ]
        priors += [
            np.full(width, part.calibration_error) for part in data if part.calibration_error
        ]
        precision = np.concatenate(priors) ** -2.0
        self.nuisances = (
            nuisances
            if len(nuisances) == len(precision) - size
            else np.zeros(len(precision) - size)
        )
        slopes, misfits, self._roots, column = [], [], [], size + len(data)
        for number, (part, evolution) in enumerate(zip(data, self._evolutions, strict=True)):
            chances, shots = evolution.chances, part.counts.sum(axis=1, keepdims=True)
            own = np.zeros((len(precision), *chances.shape), np.float32)
            own[:size] = np.concatenate([evolution.by_term(), evolution.by_rate])
            own[size + number] = 1 / chances.shape[1] - chances
            for bit in range(width if part.calibration_error else 0):
                own[column] = chances[:, np.arange(chances.shape[1]) ^ 1 << bit] - chances
                column += 1
            expected = shots * (chances + np.tensordot(self.nuisances, own[size:], 1))
            spread = np.sqrt(
                np.maximum(expected, 0) + np.maximum(0.05 * shots / chances.shape[1], _LEAST_COUNT)
            )
            self._roots.append((shots / spread).astype(np.float32))
            slopes.append((own * self._roots[-1]).reshape(len(own), -1))
            misfits.append(((part.counts - expected) / spread).ravel())
        self._slopes, self._misfits = np.hstack(slopes), np.concatenate(misfits).astype(np.float32)
        # Single precision could leave nearly equal slopes with a negative variance.
        exact = self._slopes.astype(float)
        self.covariance = np.linalg.inv(exact @ exact.T + np.diag(precision))
        pull = self._slopes @ self._misfits - precision * np.r_[np.zeros(size), self.nuisances]
        self.step = self.covariance @ pull

    def pulls(self) -> Floats:
        """How strongly the misfit asks for each of the 4^n Paulis."""
        return np.asarray(
            self._pulls((self._misfits - self.step.astype(np.float32) @ self._slopes)[None])[0]
        )

    def information(self, draws: int) -> Floats:
        """The variance of `pulls` under pure noise, which is each Pauli's Fisher information."""
        rng, total = np.random.default_rng(0), np.full(4**self.model.terms.qubits, 1e-300)
        for _ in range(draws // 64):
            noise = rng.standard_normal((64, len(self._misfits)), np.float32)
            noise -= (noise @ self._slopes.T @ self.covariance).astype(np.float32) @ self._slopes
            total += (self._pulls(noise) ** 2).sum(axis=0)
        return total / draws

    def misfit(self) -> Floats:
        """How far the summed squares exceed the number of bins, in standard deviations."""
        squares = self._misfits.astype(float) ** 2
        return np.array([max(squares.sum() - len(squares), 0) / np.sqrt(2.5 * len(squares))])

    def _pulls(self, misfits: Array) -> Floats:
        edges: Ints = np.cumsum([root.size for root in self._roots])[:-1]
        parts = zip(self._evolutions, self._roots, np.hsplit(misfits, edges), strict=True)
        return np.asarray(
            sum(e.by_any_pauli(own.reshape(-1, *root.shape) * root) for e, root, own in parts)
        )


def _converged(model: Model, data: Sequence[Histogram], bound: float) -> _State:
    state, size = _State(model, data, np.zeros(0), bound), len(model.parameters)
    for _ in range(_MOST_STEPS):
        if np.all(np.abs(state.step) < 0.05 * np.sqrt(np.diag(state.covariance))):
            break
        step = state.step / max(
            np.linalg.norm(state.step[:size]) * max(p.time for p in data) / 0.4, 1
        )
        model = Model(model.terms, model.parameters + step[:size])
        state = _State(model, data, state.nuisances + step[size:], bound)
    return state
