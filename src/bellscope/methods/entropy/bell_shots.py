"""Two copies read in the Bell basis: one setting, for subsystems of any size."""

from collections.abc import Sequence

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.purity_reading import PurityReading
from bellscope.methods.entropy.errors import ErrorModel
from bellscope.methods.entropy.method import EntropyMethod
from bellscope.methods.entropy.task import EntropyTask
from bellscope.methods.two_copy import TwoCopy
from bellscope.planning.knowledge import RunState
from bellscope.planning.probes import data_block
from bellscope.runs.blocks import Block


class BellShots(EntropyMethod):
    name = TwoCopy.name
    copies = 2

    def errors(
        self,
        task: EntropyTask,
        purities: Floats,
        settings: float,
        seen: Sequence[PurityReading] = (),
    ) -> ErrorModel:
        """A shot reads ±1 on a perfect device, whatever the purity."""
        if not seen:
            return ErrorModel(purities, 1 - purities**2, reach=2)
        gains, reach, calibration = np.array(
            [(reading.gain, reading.reach, reading.calibration_variance) for reading in seen]
        ).T
        return ErrorModel(purities, gains - purities**2, reach, calibration)

    def block(self, state: RunState[EntropyTask], shots: int, settings: int) -> Block:
        return data_block(state.task, shots, self.copies)
