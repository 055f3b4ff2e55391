"""The queries, calibration shots and stakes that a round of given settings takes."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Floats
from bellscope.methods.families import PauliMethod
from bellscope.planning import sizing
from bellscope.planning.calibrations import MIRROR_WEIGHT
from bellscope.planning.drafts import calibration_cost
from bellscope.questions.observable.allocation import Allocation
from bellscope.questions.observable.unfinished import Unfinished
from bellscope.stats.betting import Sizer, Uncertainty

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_SPARE = 0.1
"""Each further round aims higher by this part of the evidence, so that there are few of them."""
_HARDEST = 8
"""The number of observables for which the calibration is sized."""


class Outlook:
    """For reaching ± `error`. Observable k is number k of the unfinished ones."""

    def __init__(
        self, wanted: Unfinished, allocation: Allocation, method: PauliMethod, error: float
    ) -> None:
        self.allocation, self._wanted, self._method, self._error = allocation, wanted, method, error
        self._sizers = [
            Sizer(one_shot, [(part.wager, part.stake) for part in sums])
            for one_shot, sums in zip(allocation.one_shot, wanted.sums, strict=True)
        ]
        # Mirrors that are part of the allocation's forecast leave the local calibration only.
        self._spread = wanted.local_spread if allocation.own_mirrors else wanted.noise.spread

    @cached_property
    def calibration(self) -> int:
        """The shots for each calibration setting that make the round cheapest."""
        if not self._wanted.known.task.calibrate:
            return sizing.LEAST_CALIBRATION
        shots = 2 * self._wanted.evidence * self.allocation.variance / self._error**2
        usual = max(shots / self._calibration_unit, sizing.LEAST_CALIBRATION)
        hardest = sorted(range(len(self._sizers)), key=lambda k: self._queries(k, usual))[
            -_HARDEST:
        ]
        return sizing.cheapest_calibration(
            lambda size: self._cost(max(self._queries(k, size) for k in hardest), size)
        )

    @cached_property
    def queries(self) -> float:
        return max(self._queries(k, self.calibration) for k in range(len(self._sizers)))

    @property
    def cost(self) -> float:
        """Queries and calibration together, in shots without the subject."""
        return self._cost(self.queries, self.calibration)

    def stakes(self, queries: float) -> Floats:
        """For each of the task's observables, the stake that makes its interval narrowest."""
        wanted, stakes = self._wanted, np.zeros(self._wanted.count)
        stakes[wanted.places] = [
            sizer.stake(queries, wanted.evidence, self._uncertainty(k, self.calibration))
            for k, sizer in enumerate(self._sizers)
        ]
        return stakes

    def _cost(self, queries: float, calibration: float) -> float:
        each = sizing.QUERY_IN_SHOTS + MIRROR_WEIGHT * self.allocation.own_mirrors
        return each * queries + self._calibration_unit * calibration

    @cached_property
    def _calibration_unit(self) -> float:
        if not (task := self._wanted.known.task).calibrate:
            return 0.0
        return calibration_cost(
            self.allocation.blocks, task, self._method, not self.allocation.own_mirrors
        )

    def _queries(self, k: int, calibration: float) -> float:
        evidence, sizer = self._wanted.evidence, self._sizers[k]
        missing = max(sizer.missing(self._error, evidence), _SPARE * evidence)
        missing += _SPARE * evidence * self._wanted.known.rounds_for("measure")
        return sizer.shots(self._error, missing, self._uncertainty(k, calibration))

    def _uncertainty(self, k: int, calibration: float) -> Uncertainty:
        wanted, task, found = self._wanted, self._wanted.known.task, Uncertainty()
        if task.calibrate:
            sizes, span = self._sizes, slice(*self._sizes.indptr[k : k + 2])
            alpha = task.row_delta * wanted.known.share_left / 2 / len(wanted.rows)
            terms = sizes.data[span], self._spread[sizes.indices[span]]
            found = sizing.uncertainty_of_sum(
                *terms, calibration, alpha, task.choi, self._cancelling[k]
            )
        return found._replace(remainder=found.remainder + wanted.left_out[k])

    @cached_property
    def _sizes(self) -> csr_array:
        """Each coefficient's size times a cautious guess at its term's."""
        wanted, known = self._wanted, self._wanted.known
        unmeasured = 0.0 if wanted.covariances.mixture_shots else 1.0
        errors = np.nan_to_num(known.values.standard_error[wanted.rows], nan=unmeasured)
        values = np.minimum(np.hypot(wanted.values, errors), known.sizes()[1][wanted.rows])
        return csr_array(abs(wanted.coefficients).multiply(values))

    @cached_property
    def _cancelling(self) -> Floats:
        """The part of the terms' calibration errors that is left in each sum."""
        wanted, known = self._wanted, self._wanted.known
        factor = known.calibrated(wanted.paulis, copies=1)
        parts = csr_array(wanted.coefficients.multiply(wanted.values))
        if not any(wanted.sums):
            return np.ones(len(wanted.sums))
        if factor is None or (self.allocation.is_deep and not self.allocation.own_mirrors):
            factor = known.readings[-1].factor
            shape = len(wanted.sums), len(factor.value)
            parts = csr_array((parts.data, wanted.rows[parts.indices], parts.indptr), shape)
        linear = abs(parts) @ factor.spread
        exact = np.sqrt(factor.attenuation.variances_of_sums(parts, unit=True))
        return np.asarray(np.divide(exact, linear, out=np.ones(len(exact)), where=linear > 0))
