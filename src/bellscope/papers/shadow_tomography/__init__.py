"""Shadow tomography: an online learner that gentle threshold tests correct.

Nothing here sees a state. `Copies` gives one bit for a test, and a mean for a measurement.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bellscope.arrays import Array, Complexes, Floats
from bellscope.errors import InputError
from bellscope.papers.checks import check_count
from bellscope.progress import task

# Theorem B.1 gives no constants, so these are chosen by hand for the registers that can be
# simulated. The first four are fractions of an effect's tolerance.
THRESHOLD = 0.8  # a test fires at this distance from the hypothesis
SOFTNESS = 1 / 8  # the mean of the noise that makes a test gentle
MISTAKE = 1 / 2  # fresh copies that are closer than this show a false alarm
GAP = 1 / 32  # the learner's step
CORRECTION_REGISTERS = 4  # a correction measures as many fresh copies as so many registers hold
CLEAN_SWEEPS = 3  # stop after so many sweeps without a correction
MAX_SWEEPS = 30


class Register(Protocol):
    def test(self, effect: Complexes, centre: float, threshold: float, softness: float) -> bool:
        """Whether |the effect's mean over the copies - centre| + noise exceeds the threshold.

        The noise is exponential with mean `softness`. Only this bit is read, and the copies stay.
        """


class Copies(Protocol):
    """A supply of copies of an unknown state."""

    dimension: int

    def store(self, count: int) -> Register:
        """A register of fresh copies."""

    def measure(self, effect: Complexes, count: int) -> float:
        """The mean eigenvalue that `count` fresh copies show, each measured alone."""


def checked_effect(effect: Array, dimension: int) -> Complexes:
    matrix = np.asarray(effect, np.complex128)
    if matrix.shape != (dimension,) * 2 or not np.abs(matrix - matrix.conj().T).max() <= 1e-9:
        raise InputError(f"an effect must be a Hermitian matrix of {dimension} by {dimension}")
    if np.abs(np.linalg.eigvalsh(matrix) - 0.5).max() > 0.5 + 1e-9:
        raise InputError("an effect has eigenvalues from 0 to 1. For O, give (1 + O/‖O‖)/2")
    return matrix


class OnlineLearner:
    """Matrix multiplicative weights. The hypothesis is exp(Σ ±η·effect), normalised."""

    def __init__(self, dimension: int) -> None:
        self._exponent = np.zeros((dimension, dimension), np.complex128)
        self.hypothesis: Complexes = np.eye(dimension, dtype=np.complex128) / dimension

    def predict(self, effect: Complexes) -> float:
        return float(np.vdot(effect, self.hypothesis).real)

    def most_updates(self, gap: float) -> int:
        """A proved limit, if each update moves towards a truth that is at least `gap` away.

        The relative entropy from the truth starts below ln d, and falls by 2·gap² each time.
        """
        return math.ceil(math.log(len(self.hypothesis)) / (2 * gap**2))

    def update(self, effect: Complexes, upward: bool, gap: float) -> None:
        self._exponent += (4 * gap if upward else -4 * gap) * effect
        values, vectors = np.linalg.eigh(self._exponent)
        weights = np.exp(values - values[-1])
        self.hypothesis = (vectors * (weights / weights.sum())) @ vectors.conj().T

    def correct(self, effect: Complexes, value: float, gap: float) -> None:
        """Update until the prediction is within 2·gap of `value`."""
        for _ in range(self.most_updates(gap)):
            miss = value - self.predict(effect)
            if abs(miss) <= 2 * gap:
                break
            self.update(effect, miss > 0, gap)


@dataclass
class Counts:
    """What a learner has done so far."""

    tests: int = 0
    registers: int = 0
    longest_run: int = 0
    """The most tests that one register served."""
    corrections: int = 0
    false_alarms: int = 0
    stored_copies: int = 0
    measured_copies: int = 0


class ShadowTomography:
    """Estimates tr(E·ρ) for effects that may be chosen one after another (Caro, Remark B.2)."""

    def __init__(self, source: Copies, copies: int) -> None:
        self._source, self._copies = source, check_count(copies, "a register's copies")
        self._register: Register | None = None
        self._tests_on_register = 0
        self.learner = OnlineLearner(source.dimension)
        self.counts = Counts()

    def answer(self, effect: Array, tolerance: float) -> float:
        """Test the hypothesis on one effect, correct it if need be, and give its value."""
        matrix, counts = checked_effect(effect, self._source.dimension), self.counts
        if not 0.01 <= tolerance < math.inf:
            raise InputError(f"a tolerance is a number from 0.01 up; got {tolerance}")
        if self._register is None:
            self._register, self._tests_on_register = self._source.store(self._copies), 0
            counts.registers += 1
            counts.stored_copies += self._copies
        guess = self.learner.predict(matrix)
        self._tests_on_register += 1
        counts.tests += 1
        counts.longest_run = max(counts.longest_run, self._tests_on_register)
        if not self._register.test(matrix, guess, THRESHOLD * tolerance, SOFTNESS * tolerance):
            return guess
        # A test is gentle only when it stays quiet, so this register is spent.
        self._register = None
        counts.measured_copies += CORRECTION_REGISTERS * self._copies
        value = self._source.measure(matrix, CORRECTION_REGISTERS * self._copies)
        if abs(value - guess) <= MISTAKE * tolerance:
            counts.false_alarms += 1
            return guess
        counts.corrections += 1
        self.learner.correct(matrix, value, GAP * tolerance)
        return self.learner.predict(matrix)

    def settle(
        self, effects: Sequence[Array], tolerances: Floats, rng: np.random.Generator
    ) -> bool:
        """Sweep the effects until one hypothesis passes for all, and say whether one did."""
        clean = 0
        with task("Gentle tests", MAX_SWEEPS * len(effects)) as advance:
            for _ in range(MAX_SWEEPS):
                before = self.counts.corrections
                for index in rng.permutation(len(effects)):
                    self.answer(effects[index], float(tolerances[index]))
                    advance(1)
                clean = clean + 1 if self.counts.corrections == before else 0
                if clean == CLEAN_SWEEPS:
                    return True
                # The next sweep should not inherit this one's disturbance.
                self._register = None
        return False
