"""Some quenches to fit, and the way in which each of them is followed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bools, Floats
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.quenches.data import MANY_CIRCUITS, Quenches, QuenchShots
from bellscope.dynamics.quenches.unknowns import Unknowns
from bellscope.kernels.heisenberg import Pruning

# All chosen by hand.
_MIXED_QUBITS, QUICK_QUBITS = 3, 8
"""Up to these sizes a density matrix, and a state vector, is quick to follow."""
SERIES_ANGLE, _SERIES_IF_SHORTER = 2.6, 1.5
"""The fastest qubit's angle up to which the series is used: at most, and if there is a choice."""


class Pinned(NamedTuple):
    """A parameter that stays where it is, by a prior of this `width`."""

    place: int
    width: float
    least_rates: Floats
    """The qubits' rates stay about above these, since a negative one would open false valleys."""


@dataclass(frozen=True, eq=False)
class Problem:
    unknowns: Unknowns
    circuits: Quenches
    shots: QuenchShots | None
    """Their first circuits are these. None if the circuits are only planned."""
    varied: bool
    """Whether inputs and bases were drawn at random, or as good as."""
    twirled: bool
    rough: bool = False
    """Whether the point is far from the answer. Weights then hardly depend on it."""
    decays_strongly: bool = False
    fineness: float = 1.0
    """How many times less the series is pruned than usual."""
    pinned: Pinned | None = None

    @cached_property
    def time(self) -> float:
        return float(self.circuits.times.max())

    @cached_property
    def latest(self) -> Bools:
        """The circuits that tell most of a coefficient for each shot."""
        return self.circuits.times > self.time / 2

    @property
    def mixed(self) -> bool:
        """Whether the density matrix is followed. One qubit more pays where decay may be strong."""
        unknowns = self.unknowns
        precise = unknowns.dissipator_scope is not None or self.decays_strongly
        return len(unknowns.jumps) > 0 and unknowns.qubits <= _MIXED_QUBITS + precise

    def exact(self, model: Model) -> Bools:
        """The circuits whose histograms are fitted. The others' means are."""
        circuits, qubits = self.circuits, self.circuits.qubits
        if qubits > histograms.MOST_QUBITS:
            return np.zeros(len(circuits), np.bool_)
        quick = qubits <= QUICK_QUBITS and len(circuits) << qubits <= MANY_CIRCUITS << QUICK_QUBITS
        heavy = self.unknowns.terms.weights[self.unknowns.asked[self.unknowns.is_term]].max() > 3
        if quick or heavy or not self.varied:
            return np.ones(len(circuits), np.bool_)
        return np.asarray(circuits.times * model.speed > _SERIES_IF_SHORTER)

    @property
    def usual_shots(self) -> float:
        """Those of the circuits that hold the information."""
        circuits = self.circuits
        return float(np.average(circuits.shots, weights=circuits.shots * circuits.times**2))

    def pruning(self, final: bool) -> Pruning:
        """Dropping amplitudes below a moves a mean by about 2·a^(3/4), mostly at random. That is
        kept to a fifth of a circuit's shot noise, and in the `final` fit to a tenth."""
        if self.rough:
            return Pruning(3e-3, 0.04, 1.2 if self.varied else 1.0)
        value = float(np.clip(0.05 * self.usual_shots ** (-2 / 3), 2e-5, 1e-3)) / (1 + 1.5 * final)
        value /= self.fineness
        if not self.varied:
            return Pruning(value / 3, 0.002, 1.0)
        return Pruning(value, 0.009 if final else 0.02, 1.15)
