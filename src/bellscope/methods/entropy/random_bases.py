"""One copy in random local bases, drawn without replacement until all have been used."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import comb

from bellscope.arrays import Floats
from bellscope.estimators.local_purity import MAX_SUBSYSTEM
from bellscope.estimators.purity_reading import PurityReading
from bellscope.methods.entropy.errors import ErrorModel
from bellscope.methods.entropy.method import EntropyMethod
from bellscope.methods.entropy.orthogonal_array import OrthogonalArray
from bellscope.methods.entropy.task import EntropyTask
from bellscope.methods.shadows import Shadows
from bellscope.paulis.lists import PauliList, X
from bellscope.planning.designs import whole_shots
from bellscope.planning.knowledge import RunState
from bellscope.runs.blocks import Block
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.independence import LEAST_DRAWS

_BASIS_SPREAD = 1.5
"""To the power k: the relative variance of one random basis, for a product state of k qubits."""
_BASES_PART = 1 / 3
"""Chosen by hand: the part of the allowed variance that goes to the choice of bases."""
_UNSEEN_PART = 0.25
"""Chosen by hand: the part of the allowed error that one unmeasured Pauli may take."""


class RandomBases(EntropyMethod):
    name = Shadows.name
    needs = f"It takes subsystems of up to {MAX_SUBSYSTEM} qubits"
    copies = 1
    random_bases = True

    def supports(self, task: EntropyTask) -> bool:
        return task.largest <= MAX_SUBSYSTEM

    def errors(
        self,
        task: EntropyTask,
        purities: Floats,
        settings: float,
        seen: Sequence[PurityReading] = (),
    ) -> ErrorModel:
        """A Pauli of weight w gets 3^-w of the shots. These are sums over all Paulis."""
        sizes, gains = task.sizes, np.array([reading.gain for reading in seen] or 1.0)
        linear = 4 * (purities - task.least_purities / 2) * 1.25**sizes * gains
        # The variance of squares that are all 0; and the effect of a large Pauli's rare outcomes.
        weights = np.arange(task.largest + 1)
        by_weight = 9.0**weights * np.minimum(3.0**weights, 2 * settings)
        quadratic = 2 * comb(sizes[:, None], weights) @ by_weight / 4**sizes * gains**2
        reach = 4 * 2**sizes * np.sqrt(np.minimum(settings / 3**sizes, 1)) * gains
        for j, reading in enumerate(seen):
            if not reading.basis_variance:
                # Among few Paulis, the second-order part varies too much to be taken off.
                sure = max(1 - 3 / 3 ** (sizes[j] / 2), 0) * reading.noise_variance
                linear[j] = 1.2 * max(reading.shot_variance - sure, 0)
        sampled = settings < np.minimum(_covering(sizes), len(_array(task)))
        bases = sampled * _BASIS_SPREAD**sizes / settings * purities**2
        calibration = np.array([reading.calibration_variance for reading in seen] or 0.0)
        return ErrorModel(purities, linear, reach, calibration, quadratic, bases)

    def settings(self, task: EntropyTask, purities: Floats, error: float, alphas: Floats) -> float:
        sample = _BASIS_SPREAD**task.sizes * (sigmas_for(alphas) / error) ** 2 / _BASES_PART
        # A Pauli that no basis measures may hold 2^-k of the purity.
        sample[task.least_purities > _UNSEEN_PART * error * purities] = math.inf
        wanted = np.minimum(np.maximum(sample, 2 * LEAST_DRAWS), _covering(task.sizes)).max()
        # All bases leave no such error, which is worth twice the circuits.
        complete = len(_array(task))
        return math.ceil(wanted) if 2 * wanted < complete else complete

    def least_settings(self, task: EntropyTask) -> int:
        return int(min(len(_array(task)), LEAST_DRAWS))

    def block(self, state: RunState[EntropyTask], shots: int, settings: int) -> Block:
        task, rng = state.task, state.rng
        letters = rng.integers(0, 3, (settings, task.width), np.uint8)
        array = _array(task)
        letters[:, array.qubits] = array.rows(rng.choice(len(array), settings, replace=False))
        bases = PauliList(letters + np.uint8(X)).unique()[0].codes
        return Block(bases, whole_shots(np.ones(len(bases)), shots), choi=task.choi)


def _covering(sizes: Floats) -> Floats:
    """So many independent draws miss some basis of k qubits once in a thousand times."""
    return np.asarray(3**sizes * (sizes * math.log(3) + 7))


@lru_cache(maxsize=1)
def _array(task: EntropyTask) -> OrthogonalArray:
    return OrthogonalArray.for_subsystems(task.subsystems)
