"""Fit a Hamiltonian of a few qubits to whole histograms, with a score test for every other Pauli.

Each bin is weighted by its expected count, so the fit approaches maximum likelihood. A single
parity holds a quarter of a shot's information on a coefficient, and fades after a short time. The
whole histogram does neither, but has 4^n bins.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Array, Bools, Floats
from bellscope.dynamics.fit import MOST_TERMS, Fit, best_of, entry_threshold
from bellscope.dynamics.histograms import Histogram, LocalUncertainty
from bellscope.dynamics.jumps import SCREENINGS, Jumps, coherences, forward_selection, pauli_jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.outcomes import Evolution, Readout
from bellscope.kernels.workers import one_blas_thread
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block
from bellscope.stats.least_squares import LinearFit, gauss_newton

# All chosen by hand. The limits trade time for completeness; the allowances, width for coverage.
MOST_QUBITS = 6
"""Each setting then has 4,096 bins, and there are as many candidates."""
_DRAWS = 256
"""Of noise, to estimate Fisher information. A standard error is then off by 1/√(2·256) = 4%."""
_ERROR_ALLOWANCE = 1.05
"""On standard errors: for those draws, and for the model's curvature."""
_MOST_STEPS, _MOST_PASSES = 13, 8
_TOLERANCE, _LONGEST_STEP = 0.05, 0.4
"""The step that ends a fit, in standard errors; and the largest norm of a step times the time."""
_FAINT_DECAY = 2.5
"""The standard errors from which a qubit's decay is examined for correlations."""
_MOST_DECAY = 0.5
"""Times are chosen so that no rate times the shortest is above this."""
_MISFIT_ALLOWANCE = 1.15
"""Bins also carry the errors of calibration, and of terms too small to fit."""
_UNIFORM_FRACTION = 0.02
"""The width of the prior on the fraction of outcomes that are uniform noise."""
_LEAST_COUNT = 3.0
"""Bins are weighted as if they expected at least this many shots more."""


def fit_histograms(
    data: Sequence[Histogram], candidates: PauliList, certain: int, decay: bool, bound: float
) -> Fit:
    """`candidates` holds every Pauli but the identity; the first `certain` are always fitted."""
    order, count = places(candidates), len(candidates)
    values, model = np.zeros(count), Model(candidates[:0], np.zeros(3 * candidates.qubits * decay))
    entering = entry_threshold(count)
    active: Bools = np.arange(count) < certain
    # Each time starts from the fit of the shorter ones, which keeps it on the right branch.
    times = sorted({part.time for part in data})
    for longest in times:
        parts = [part for part in data if part.time <= longest]
        screenings = SCREENINGS * (decay and longest == times[-1])
        for number in range(_MOST_PASSES + screenings):
            start = model.with_terms(candidates[active], values[active])
            linear = _least_squares(start, parts, bound)
            model, values[active] = linear.model, linear.model.coefficients
            information = linear.information(_DRAWS // 4)[order] + (3 * bound) ** -2
            scores = linear.scores(linear.residuals_after_step[None])[0, order]
            sigmas = np.where(active, 0, np.abs(scores) / np.sqrt(information))
            values[~active] = (scores / information)[~active]
            settled = sigmas.max() < entering + (number > 1) or active.sum() >= MOST_TERMS
            if not settled and number < _MOST_PASSES - 1:
                # While large terms are missing, their higher orders look like smaller terms.
                wanted = active | (sigmas > max(entering, sigmas.max() / 4))
                active = best_of(wanted, np.where(active, np.inf, sigmas))
            elif screenings and len(more := linear.missing_jumps()):
                model, screenings = model.with_jumps(more), screenings - 1
            else:
                break
    information = linear.information(_DRAWS * (1 if count > 1000 else 2))[order] + (3 * bound) ** -2
    values[~active] = (scores / information)[~active]
    model, rates = linear.model, linear.model.rates.ravel()
    fitted = np.r_[active, np.ones(len(rates), np.bool_)]

    def by_candidate(steps: Array, moved_scores: Array) -> Floats:
        """Rows for the fitted parameters and for all Paulis, as one for each candidate and rate."""
        joined = np.pad(moved_scores[:, order] / information, ((0, 0), (0, len(rates))))
        joined[:, fitted] = steps[:, : fitted.sum()]
        return joined

    variances = np.r_[1 / information, rates]
    variances[fitted] = np.diag(linear.covariance)[: fitted.sum()]
    variances += (by_candidate(*linear.shifts(lambda errors: errors.deviations)) ** 2).sum(axis=0)
    systematic = np.abs(by_candidate(*linear.shifts(lambda errors: errors.ranges))).sum(axis=0)
    # What a second jump does is only roughly in the model.
    jumps = model.jump_rate * longest
    rate_slack = np.abs(rates).mean() * jumps / 2 if decay else 0
    slack = np.r_[np.abs(values) * jumps**2 / 8, np.full(len(rates), rate_slack)]
    causes = {cause for part in data if part.uncertainty for cause in part.uncertainty.causes}
    columns = np.r_[values, rates], np.sqrt(variances) * _ERROR_ALLOWANCE, slack, systematic
    return Fit(model, active, *columns, causes, *linear.misfit(), 0.0)


@one_blas_thread()
def information_per_query(
    model: Model, block: Block, shots: float, terms: PauliList, bound: float
) -> Floats:
    """Each term's Fisher information per query, if a planned block gets so many shots."""
    assert block.time is not None
    bins = 4**terms.qubits
    counts = np.full((len(block), bins), shots / len(block) / bins)
    linear = _least_squares(model, [Histogram(block.time, Readout(block.bases), counts)], bound, 1)
    information = linear.information(_DRAWS)
    information[places(model.terms)] = 1 / np.diag(linear.covariance)[: len(model.terms)]
    return np.asarray(information[places(terms)] / counts.sum() / _ERROR_ALLOWANCE**2)


class _HistogramFit(LinearFit):
    """The least-squares problem, linearised at a model.

    The model's parameters are followed by nuisance parameters: for each block a fraction of uniform
    outcomes, which absorbs what is too small to fit; then, for each calibrated block, an error in
    each bit's flip probability.
    """

    def __init__(
        self, model: Model, data: Sequence[Histogram], nuisances: Floats, precision: Floats
    ) -> None:
        self.model, self._evolutions = model, [Evolution(model, p.time, p.readout) for p in data]
        self._data, size, width = data, len(model.parameters), 2 * model.terms.qubits
        self._expected_squares = 0.0
        jacobians, residuals, self._weights, column = [], [], [], size + len(data)
        for number, (part, evolution) in enumerate(zip(data, self._evolutions, strict=True)):
            chances, shots = evolution.chances, part.counts.sum(axis=1, keepdims=True)
            bins = chances.shape[1]
            derivatives = np.zeros((len(precision), *chances.shape), np.float32)
            derivatives[:size] = np.concatenate([evolution.by_term(), evolution.by_rate])
            derivatives[size + number] = 1 / bins - chances
            for bit in range(width if part.uncertainty else 0):
                derivatives[column] = chances[:, np.arange(bins) ^ 1 << bit] - chances
                column += 1
            expected = shots * (chances + np.tensordot(nuisances, derivatives[size:], 1))
            variances = np.maximum(expected, 0)
            errors = np.sqrt(variances + np.maximum(0.05 * shots / bins, _LEAST_COUNT))
            self._expected_squares += float((variances / errors**2).sum())
            self._weights.append((shots / errors).astype(np.float32))
            jacobians.append((derivatives * self._weights[-1]).reshape(len(precision), -1))
            residuals.append(((part.counts - expected) / errors).ravel())
        whitened = np.hstack(jacobians).T, np.concatenate(residuals).astype(np.float32)
        super().__init__(*whitened, precision, np.r_[np.zeros(size), -nuisances])

    def scores(self, residuals: Array) -> Floats:
        """For each row of residuals, the log-likelihood's derivative by all 4^n coefficients."""
        edges = np.cumsum([weight.size for weight in self._weights])[:-1]
        parts = zip(self._evolutions, self._weights, np.hsplit(residuals, edges), strict=True)
        return np.asarray(sum(e.by_any_pauli(r.reshape(-1, *w.shape) * w) for e, w, r in parts))

    def information(self, draws: int) -> Floats:
        """Each Pauli's Fisher information beside the fitted parameters: its score's variance."""
        rng, total = np.random.default_rng(0), np.full(4**self.model.terms.qubits, 1e-300)
        for _ in range(draws // 64):
            noise = rng.standard_normal((64, len(self.residuals)), np.float32)
            total += (self.scores(self.response(noise)[1]) ** 2).sum(axis=0)
        return total / draws

    def missing_jumps(self) -> Jumps:
        """Further elements of the dissipator that would improve the fit significantly."""
        model, start = self.model, len(self.model.terms)
        errors = np.sqrt(np.diag(self.covariance))[start : start + model.rates.size]
        # In a histogram a joint error need not show as single-qubit decay: try all pairs.
        candidates = pauli_jumps(model.terms, np.ones(model.terms.qubits, np.bool_))
        candidates += coherences(model.terms, model.decaying(errors, _FAINT_DECAY), model.jumps)
        if not len(candidates):
            return candidates
        columns = self._whitened(evolution.by_jumps(candidates) for evolution in self._evolutions)
        return candidates[forward_selection(columns, self, self.residuals)]

    def shifts(self, sizes: Callable[[LocalUncertainty], Floats]) -> tuple[Array, Array]:
        """How each local error of the calibration moves the parameters, and the scores."""
        if not all(part.uncertainty for part in self._data):
            return np.zeros((0, len(self.step))), np.zeros((0, 4**self.model.terms.qubits))
        changes = [
            self._whitened(
                part.readout.scaled(evolution.chances, errors.patterns(sizes(errors), qubit))
                for part, evolution in zip(self._data, self._evolutions, strict=True)
                if (errors := part.uncertainty)
            )
            for qubit in range(self.model.terms.qubits)
        ]
        steps, residuals = self.response(np.vstack(changes))
        return steps, self.scores(residuals)

    def misfit(self) -> tuple[Floats, float]:
        """The excess of χ² over shot noise in standard deviations, and the root of that excess."""
        squares = self.residuals.astype(float) ** 2
        excess = max(squares.sum() - _MISFIT_ALLOWANCE * self._expected_squares, 0)
        return np.array([excess / np.sqrt(2.5 * len(squares))]), float(np.sqrt(excess))

    def _whitened(self, changes: Iterable[Array]) -> Array:
        """[change, bin] in standard errors, from each block's [change, setting, outcome]."""
        pairs = zip(changes, self._weights, strict=True)
        return np.hstack([(c * w).reshape(len(c), -1) for c, w in pairs], dtype=np.float32)


def _least_squares(
    model: Model, data: Sequence[Histogram], bound: float, steps: int = _MOST_STEPS
) -> _HistogramFit:
    size, times = len(model.parameters), [part.time for part in data]
    flip_errors = [part.uncertainty.flip_error for part in data if part.uncertainty]
    prior_widths = np.r_[
        [30 * bound] * len(model.terms),
        [_MOST_DECAY / min(times)] * model.dissipation.size,
        [_UNIFORM_FRACTION] * len(data),
        np.repeat(flip_errors, 2 * model.terms.qubits),
    ]

    def linearise(at: Floats) -> _HistogramFit:
        trial = replace(model, parameters=at[:size])
        return _HistogramFit(trial, data, at[size:], prior_widths**-2.0)

    def length(step: Floats) -> float:
        return float(np.linalg.norm(step[:size])) * max(times) / _LONGEST_STEP

    start = np.pad(model.parameters, (0, len(prior_widths) - size))
    return gauss_newton(linearise, start, _TOLERANCE, steps, length)[1]
