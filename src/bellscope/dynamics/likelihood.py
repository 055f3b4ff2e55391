"""Fit a Hamiltonian of a few qubits to whole histograms, and test every Pauli against what is left.

A single parity holds a quarter of what a shot says of a coefficient, and fades after a short time.
The whole histogram does neither, but has 4^n bins.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.dynamics.fit import MOST_TERMS, Fit, best_of
from bellscope.dynamics.histograms import Histogram, LocalDoubts
from bellscope.dynamics.jumps import Jumps, asked_for, coherences, pauli_jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.outcomes import Evolution, Readout
from bellscope.kernels.workers import one_blas_thread
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block
from bellscope.stats.binomial import sigmas_for

MOST_QUBITS = 6
_DRAWS = 256
_ROUGHNESS = 1.05
"""Information is estimated from random draws, and the model is not quite linear."""
_MOST_STEPS, _MOST_PASSES = 12, 8
_JUMP_SCREENINGS = 3
_FAINT_DECAY = 2.5
"""The standard errors from which a qubit's decay is examined for correlations."""
_MOST_DECAY = 0.5
"""Times are chosen so that no rate times the shortest is above this."""
_MISFIT_ALLOWANCE = 1.15
"""Bins also carry the errors of calibration, and of terms too small to fit."""
_LEAST_COUNT = 3.0
"""Bins are weighted as if they expected at least this many shots more."""


def fit_histograms(
    data: Sequence[Histogram], candidates: PauliList, certain: int, decay: bool, bound: float
) -> Fit:
    """`candidates` holds every Pauli but the identity; the first `certain` are always fitted."""
    order, count = places(candidates), len(candidates)
    values, model = np.zeros(count), Model(candidates[:0], np.zeros(3 * candidates.qubits * decay))
    entering = max(float(sigmas_for(min(3 / count, 0.15))), 1.5)
    active: Bools = np.arange(count) < certain
    # Each time starts from the fit of the shorter ones, which keeps it on the right branch.
    times = sorted({part.time for part in data})
    for longest in times:
        parts = [part for part in data if part.time <= longest]
        screenings = _JUMP_SCREENINGS * (decay and longest == times[-1])
        for number in range(_MOST_PASSES + screenings):
            state = _converged(model.with_terms(candidates[active], values[active]), parts, bound)
            model, values[active] = state.model, state.model.coefficients
            information = state.information(_DRAWS // 4)[order] + (3 * bound) ** -2
            pulls = state.pulls()[order]
            scores = np.where(active, 0, np.abs(pulls) / np.sqrt(information))
            values[~active] = (pulls / information)[~active]
            settled = scores.max() < entering + (number > 1) or active.sum() >= MOST_TERMS
            if not settled and number < _MOST_PASSES - 1:
                # While large terms are missing, their higher orders pass for smaller terms.
                wanted = active | (scores > max(entering, scores.max() / 4))
                active = best_of(wanted, np.where(active, np.inf, scores))
            elif screenings and len(more := state.missing_jumps()):
                model, screenings = model.with_jumps(more), screenings - 1
            else:
                break
    information = state.information(_DRAWS * (1 if count > 1000 else 2))[order] + (3 * bound) ** -2
    values[~active] = (pulls / information)[~active]
    model, rates = state.model, state.model.rates.ravel()
    fitted = np.r_[active, np.ones(len(rates), np.bool_)]

    def by_candidate(own: Array, pulled: Array) -> Floats:
        """Rows for the fitted parameters and for all Paulis, as one for each candidate and rate."""
        joined = np.hstack([pulled[:, order] / information, np.zeros((len(own), len(rates)))])
        joined[:, fitted] = own[:, : fitted.sum()]
        return joined

    variances = np.r_[1 / information, rates]
    variances[fitted] = np.diag(state.covariance)[: fitted.sum()]
    variances += (by_candidate(*state.shifts(lambda doubts: doubts.deviations)) ** 2).sum(axis=0)
    systematic = np.abs(by_candidate(*state.shifts(lambda doubts: doubts.ranges))).sum(axis=0)
    # What a second jump does is only roughly in the model.
    jumps = model.jump_rate * longest
    slack = np.r_[
        np.abs(values) * jumps**2 / 8,
        np.full(len(rates), np.abs(rates).mean() * jumps / 2 if decay else 0),
    ]
    causes = {cause for part in data if part.doubts for cause in part.doubts.causes}
    columns = np.r_[values, rates], np.sqrt(variances) * _ROUGHNESS, slack, systematic
    return Fit(model, active, *columns, causes, *state.misfit(), 0.0)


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
        self._data, size, width = data, len(model.parameters), 2 * model.terms.qubits
        priors = [
            np.full(len(model.terms), 30 * bound),
            np.full(model.dissipation.size, _MOST_DECAY / min(part.time for part in data)),
            np.full(len(data), 0.02),
        ]
        priors += [np.full(width, part.doubts.flip_error) for part in data if part.doubts]
        precision = np.concatenate(priors) ** -2.0
        self.nuisances = (
            nuisances
            if len(nuisances) == len(precision) - size
            else np.zeros(len(precision) - size)
        )
        self._expected_squares = 0.0
        slopes, misfits, self._roots, column = [], [], [], size + len(data)
        for number, (part, evolution) in enumerate(zip(data, self._evolutions, strict=True)):
            chances, shots = evolution.chances, part.counts.sum(axis=1, keepdims=True)
            own = np.zeros((len(precision), *chances.shape), np.float32)
            own[:size] = np.concatenate([evolution.by_term(), evolution.by_rate])
            own[size + number] = 1 / chances.shape[1] - chances
            for bit in range(width if part.doubts else 0):
                own[column] = chances[:, np.arange(chances.shape[1]) ^ 1 << bit] - chances
                column += 1
            expected = shots * (chances + np.tensordot(self.nuisances, own[size:], 1))
            spread = np.sqrt(
                np.maximum(expected, 0) + np.maximum(0.05 * shots / chances.shape[1], _LEAST_COUNT)
            )
            self._expected_squares += float((np.maximum(expected, 0) / spread**2).sum())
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

    def missing_jumps(self) -> Jumps:
        """The further dissipation that the misfit asks for."""
        model, start = self.model, len(self.model.terms)
        errors = np.sqrt(np.diag(self.covariance))[start : start + model.rates.size]
        # In a histogram a joint error does not pass for its qubits' own, so all pairs are tried.
        candidates = pauli_jumps(model.terms, np.ones(model.terms.qubits, np.bool_))
        candidates += coherences(model.terms, model.decaying(errors, _FAINT_DECAY), model.jumps)
        if not len(candidates):
            return candidates
        columns = self._weighted(evolution.by_jumps(candidates) for evolution in self._evolutions)
        return candidates[asked_for(columns, self._slopes, self.covariance, self._misfits)]

    def shifts(self, sizes: Callable[[LocalDoubts], Floats]) -> tuple[Array, Array]:
        """How each local error of the calibration moves the parameters, and the pulls."""
        changes = [np.zeros((0, len(self._misfits)), np.float32)]
        for qubit in range(self.model.terms.qubits * all(part.doubts for part in self._data)):
            changes.append(
                self._weighted(
                    part.readout.scaled(
                        own.chances, part.doubts.patterns(sizes(part.doubts), qubit)
                    )
                    for part, own in zip(self._data, self._evolutions, strict=True)
                    if part.doubts
                )
            )
        if not len(moved := np.vstack(changes)):
            return np.zeros((0, len(self.step))), np.zeros((0, 4**self.model.terms.qubits))
        steps = moved @ self._slopes.T @ self.covariance
        return steps, self._pulls(moved - steps.astype(np.float32) @ self._slopes)

    def misfit(self) -> tuple[Floats, float]:
        """How far the summed squares exceed those of shot noise, in standard deviations; and the
        root of that excess."""
        squares = self._misfits.astype(float) ** 2
        excess = max(squares.sum() - _MISFIT_ALLOWANCE * self._expected_squares, 0)
        return np.array([excess / np.sqrt(2.5 * len(squares))]), float(np.sqrt(excess))

    def _weighted(self, changes: Iterable[Array]) -> Array:
        """Changes of each block's chances, [change, setting, outcome], in standard errors."""
        pairs = zip(changes, self._roots, strict=True)
        return np.hstack(
            [(own * root).reshape(len(own), -1) for own, root in pairs], dtype=np.float32
        )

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
        model = model.stepped(step[:size])
        state = _State(model, data, state.nuisances + step[size:], bound)
    return state
