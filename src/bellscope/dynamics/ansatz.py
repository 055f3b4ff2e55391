"""A Hamiltonian whose terms depend on fewer, named parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.paulis.lists import PauliList

_STEP = 1e-5
"""Of central differences, relative to a parameter's scale: near the cube root of rounding."""


@dataclass(frozen=True, eq=False)
class Ansatz:
    """H is the sum of each parameter times its row of `weights`, unless there is a `function`."""

    names: tuple[str, ...]
    terms: PauliList
    weights: Floats | None = None
    """[parameter, term]"""
    function: Callable[[Floats], Floats] | None = None
    """From the parameters to the terms' coefficients."""
    guess: Floats | None = None
    """Where the fit of a `function` begins."""

    @property
    def start(self) -> Floats:
        return np.zeros(len(self.names)) if self.guess is None else self.guess

    def coefficients(self, parameters: Floats) -> Floats:
        if self.function is not None:
            return self.function(parameters)
        assert self.weights is not None
        return parameters @ self.weights

    def derivatives(self, parameters: Floats) -> Floats:
        """[parameter, term]"""
        if self.weights is not None:
            return self.weights
        steps = _STEP * np.maximum(np.maximum(np.abs(parameters), np.abs(self.start)), 1e-2)
        changes = [
            self.coefficients(parameters + step) - self.coefficients(parameters - step)
            for step in np.diag(steps)
        ]
        return np.asarray(changes / (2 * steps[:, None]))

    def ranges(self, bound: float) -> Floats:
        """How far each parameter may lie from its `start`, if no coefficient exceeds `bound`."""
        slopes = np.abs(self.derivatives(self.start)).max(axis=1)
        linear = bound / np.where(slopes > 0, slopes, np.inf)
        return (
            linear
            if self.guess is None
            else np.maximum(linear, 3 * np.abs(self.guess) + (slopes == 0))
        )

    def nearest(self, coefficients: Floats, start: Floats) -> Floats:
        """The parameters, from `start` on, whose coefficients are closest to these."""
        parameters = start
        for _ in range(1 if self.function is None else 8):
            gaps = coefficients - self.coefficients(parameters)
            step = np.linalg.lstsq(self.derivatives(parameters).T, gaps, rcond=1e-6)[0]
            reach = np.abs(step / (np.abs(parameters) + 1)).max() if self.function else 0
            parameters = parameters + step / max(2 * reach, 1)
        return parameters
