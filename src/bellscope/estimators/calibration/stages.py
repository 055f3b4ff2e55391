"""A part of the measurement that is calibrated on X, Y and Z eigenstates, site by site."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Array, Bytes, Floats
from bellscope.estimators.calibration.attenuation import Attenuation
from bellscope.estimators.calibration.flips import Flips, Logs, significant, summed
from bellscope.paulis.lists import X, Y, Z

CROSSTALK = "crosstalk"
LETTERS = (X, Y, Z)


@dataclass(frozen=True, eq=False)
class Stage:
    """Three circuits show each site's factor on each letter, and how sites err together."""

    letters: list[Flips]
    controls: list[Flips] | None
    """The same bits from a circuit without this stage, whose errors are accounted for elsewhere."""
    inner_readout: list[Floats] | None = None
    """What the readout's correlations within a site add to each of `letters`."""

    def applied(
        self,
        factor: Attenuation,
        codes: Bytes,
        undone: Bytes | None = None,
        repeats: Array | int = 1,
    ) -> Attenuation:
        """Multiply by each site's factor on `codes`, `repeats` times; and divide by `undone`'s."""
        for place, (letter, flips) in enumerate(zip(LETTERS, self.letters, strict=True)):
            powers = (codes == letter) * np.asarray(repeats, np.int8)
            if undone is not None:
                powers -= undone == letter
            factor = factor.times(powers, flips.logs)
            if self.inner_readout is not None:
                readout = summed(powers, self.inner_readout[place])
                factor = factor.times_individual(Logs.exact(-readout))
        if undone is None:
            most = np.max(repeats) * self.excess(codes)
            return factor.unsettled(CROSSTALK, np.zeros(len(codes)), most)
        differ = (codes != undone).any(axis=1)
        below, above = differ * self.excess(undone), differ * self.excess(codes)
        return factor.unsettled(CROSSTALK, below, above)

    def excess(self, codes: Bytes) -> Floats:
        """The most by which errors that strike two sites raise each string's logarithm.

        An error that flips both cancels, although each site counts it. Any such error shows in the
        circuit of some letter; where both sites have the same letter, in that one's.
        """
        excess = np.zeros(len(codes))
        for j, k in np.argwhere(np.triu(self._rates.any(axis=0))):
            table = np.pad(self.pair_excess(np.array([j, k]))[0, :, 1], (1, 0))
            excess += table[codes[:, j], codes[:, k]]
        return excess

    def pair_excess(self, sites: Array) -> Floats:
        """[site, letter, site, letter]: the same for each two letters on these sites."""
        rates = self._rates[:, sites[:, None], sites].transpose(1, 0, 2)[..., None]
        return 4 * np.where(np.eye(3)[:, None], rates, rates.sum(axis=1, keepdims=True))

    @cached_property
    def _rates(self) -> Floats:
        found = []
        for place, flips in enumerate(self.letters):
            rates, variances = flips.correlations
            if self.controls is not None:
                known, known_variances = self.controls[place].correlations
                rates, variances = rates - known, variances + known_variances
            found.append(significant(rates, variances))
        return np.array(found)
