"""Theorem 1 of Huang, Kueng and Preskill: least squares over a packing net, from single shots."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.backends.simulators.simulator import Simulator
from bellscope.errors import InputError, OutOfReachError, located, whole
from bellscope.formats.circuits.channels import TOLERANCE
from bellscope.papers.average_case.processes import (
    Process,
    check_bits,
    read_distribution,
    read_spectrum,
)
from bellscope.papers.checks import check_count
from bellscope.runs.setup import check_delta

# Chosen by hand, to bound the memory of the samples, and of members times inputs.
MAX_SAMPLES = 20_000_000
MAX_VALUES = 1 << 22


def packing_samples(size: int, epsilon: float, delta: float) -> int:
    """Proposition 1: 38·ln(4·size/δ)/ε shots give an error below 12ε, for a 4ε-net of this size."""
    check_count(size, "the net's size")
    _check_epsilon(epsilon)
    check_delta(delta)
    return math.ceil(38 * (math.log(size) + math.log(4 / delta)) / epsilon)


def quantum_lower_bound(size: int, output_qubits: int) -> float:
    """The queries that any learner needs for error ε with chance 2/3, given a 4ε-net of this size.

    Eq. C.37 with the constants of C.17 and C.36: ((2/3)·ln(size) - H(1/3)) / (2·ln(2)·m).
    """
    check_count(size, "the net's size")
    check_count(output_qubits, "the number of output qubits")
    entropy = math.log(3) - 2 / 3 * math.log(2)
    return max(0.0, (2 / 3 * math.log(size) - entropy) / (2 * math.log(2) * output_qubits))


@dataclass(frozen=True)
class Fit:
    """The member of the net that fits the shots best."""

    member: Hashable
    """Its key in the family, or its place in the list."""
    training_error: float
    net_size: int
    samples: int
    samples_needed: int
    """By Proposition 1."""
    error_bound: float | None
    """12ε, with probability 1 - δ for a process of the family. `None` with too few samples."""
    quantum_lower_bound: float
    predict: Callable[[str], float] = field(repr=False, compare=False)
    """The member's expectation for an input."""


class Problem:
    """What the learner knows beforehand: a family of processes, an observable and the inputs.

    `family` is a list or a dict of circuits, unitaries or Kraus lists. `inputs` maps bit strings to
    their chances, and is uniform by default. `outputs` lists the qubits that `observable` acts on.
    """

    def __init__(
        self,
        family: Mapping[Hashable, object] | Sequence[object],
        observable: object,
        inputs: Mapping[str, float] | None = None,
        outputs: Sequence[int] | None = None,
    ) -> None:
        if not isinstance(family, Mapping | list | tuple) or not family:
            raise InputError("give the family as a list or a dict of one or more processes")
        named = dict(family if isinstance(family, Mapping) else enumerate(family))
        self.members: list[Hashable] = list(named)
        self._outputs, self._processes = outputs, []
        for name, source in named.items():
            with located(f"process {name!r}"):
                self._processes.append(Process(source, outputs))
        self.output_qubits = self._processes[0].outputs
        self._values, self._vectors = read_spectrum(observable, self.output_qubits)
        self.inputs, self.weights = read_distribution(inputs, self._processes[0].inputs)
        if len(named) * len(self.inputs) > MAX_VALUES:
            raise OutOfReachError(
                f"{len(named):,} processes on {len(self.inputs):,} inputs is more than the limit "
                f"of {MAX_VALUES:,} values. Use a coarser family, or fewer inputs"
            )
        self.functions = np.empty((len(named), len(self.inputs)))
        """tr(O·E(`|x><x|`)): a row for each member, and a column for each of `inputs`."""
        for row, name in enumerate(named):
            with located(f"process {name!r}"):
                self.functions[row] = self._chances(self._processes[row]) @ self._values
        self._nets: dict[float, Ints] = {}

    def net(self, epsilon: float) -> list[Hashable]:
        """Members more than 4ε apart in mean squared distance, to which no other can be added."""
        return [self.members[row] for row in self._net(epsilon)]

    def learn(
        self,
        measure: Callable[[str], float],
        epsilon: float,
        *,
        delta: float = 0.05,
        samples: int | None = None,
        seed: int | None = None,
    ) -> Fit:
        """Draw inputs, get one shot of the observable for each from `measure(bits)`, and fit."""
        if not callable(measure):
            raise InputError("give a function from an input to one shot, or problem.simulate(...)")
        needed = packing_samples(len(self._net(epsilon)), epsilon, delta)
        count = check_count(needed if samples is None else whole(samples, "samples"), "samples")
        if count > MAX_SAMPLES:
            raise OutOfReachError(
                f"{count:,} samples is more than the limit of {MAX_SAMPLES:,}. Raise epsilon"
            )
        drawn = _generator(seed, 0).choice(len(self.inputs), count, p=self.weights)
        if isinstance(measure, SimulatedProcess) and measure.inputs == self.inputs:
            return self._fit(drawn, measure.shots(drawn), epsilon, delta)
        return self._fit(drawn, np.array([measure(self.inputs[x]) for x in drawn]), epsilon, delta)

    def fit(
        self, inputs: Iterable[str], outcomes: Iterable[float], epsilon: float, delta: float = 0.05
    ) -> Fit:
        """Fit shots taken elsewhere. The guarantee assumes inputs drawn from the distribution."""
        places = {bits: place for place, bits in enumerate(self.inputs)}
        drawn = np.array([_place(places, bits) for bits in inputs], np.int64)
        return self._fit(drawn, np.array(list(outcomes)), epsilon, delta)

    def simulate(self, process: object, seed: int | None = None) -> SimulatedProcess:
        """A stand-in for the lab, to give to `learn`. The process need not be in the family."""
        chances = self._chances(Process(process, self._outputs))
        return SimulatedProcess(self.inputs, chances, self._values, _generator(seed, 1))

    def error(self, member: Hashable, process: object) -> float:
        """A member's mean squared prediction error (Eq. 4), for judging a simulation."""
        if member not in self.members:
            raise InputError(f"{member!r} is not in the family. Give a fit's `member`")
        truth = self._chances(Process(process, self._outputs)) @ self._values
        return float((self.functions[self.members.index(member)] - truth) ** 2 @ self.weights)

    def _chances(self, process: Process) -> Floats:
        return np.array([process.chances(bits, self._vectors) for bits in self.inputs])

    def _net(self, epsilon: float) -> Ints:
        _check_epsilon(epsilon)
        if epsilon not in self._nets:
            chosen, left = [], np.arange(len(self.members))
            while len(left):
                chosen.append(left[0])
                distances = (self.functions[left] - self.functions[left[0]]) ** 2 @ self.weights
                left = left[distances > 4 * epsilon]
            self._nets[epsilon] = np.array(chosen)
        return self._nets[epsilon]

    def _fit(self, drawn: Ints, outcomes: Array, epsilon: float, delta: float) -> Fit:
        if not len(drawn) or outcomes.shape != drawn.shape:
            raise InputError("give one outcome for each input, and at least one of each")
        if outcomes.dtype.kind not in "iuf" or not (np.abs(outcomes) <= 1 + TOLERANCE).all():
            raise InputError("an outcome is an eigenvalue of the observable, a number from -1 to 1")
        net, size, outcomes = self._net(epsilon), len(self.inputs), outcomes.astype(np.float64)
        counts, sums = np.bincount(drawn, minlength=size), np.bincount(drawn, outcomes, size)
        functions = self.functions[net]
        losses = functions**2 @ counts - 2 * functions @ sums + outcomes @ outcomes
        best, needed = int(net[losses.argmin()]), packing_samples(len(net), epsilon, delta)

        def predict(bits: str) -> float:
            check_bits(bits, len(self.inputs[0]))
            return float(self._processes[best].chances(bits, self._vectors) @ self._values)

        error = max(float(losses.min()), 0.0) / len(drawn)
        upper = 12 * epsilon if len(drawn) >= needed else None
        lower = quantum_lower_bound(len(net), self.output_qubits)
        return Fit(self.members[best], error, len(net), len(drawn), needed, upper, lower, predict)


class SimulatedProcess:
    """Single shots of the observable in its eigenbasis (Eq. C.56). Call it with an input."""

    def __init__(
        self, inputs: list[str], chances: Floats, values: Floats, rng: np.random.Generator
    ) -> None:
        self.inputs, self._chances, self._values, self._rng = inputs, chances, values, rng
        self._places = {bits: place for place, bits in enumerate(inputs)}

    def __call__(self, bits: str) -> float:
        return float(self._rng.choice(self._values, p=self._chances[_place(self._places, bits)]))

    def shots(self, drawn: Ints) -> Floats:
        """One shot for each of these indices into `inputs`."""
        parts = [
            self._rng.choice(self._values, count, p=self._chances[place])
            for place, count in zip(*np.unique(drawn, return_counts=True), strict=True)
        ]
        outcomes = np.empty(len(drawn))
        outcomes[np.argsort(drawn, kind="stable")] = np.concatenate(parts)
        return outcomes


def _generator(seed: int | None, stream: int) -> np.random.Generator:
    # Inputs and outcomes must be independent, even where a user's own function has the same seed.
    sequence = np.random.SeedSequence(Simulator(seed=seed).seed, spawn_key=(stream,))
    return np.random.default_rng(sequence)


def _place(places: dict[str, int], bits: object) -> int:
    if not isinstance(bits, str) or bits not in places:
        raise InputError(
            f"the input {bits!r} has no chance in the distribution. Give bit strings that it "
            f"lists, such as {next(iter(places))!r}"
        )
    return places[bits]


def _check_epsilon(epsilon: object) -> None:
    if not (isinstance(epsilon, Real) and 1e-100 <= float(epsilon) <= 4):
        raise InputError(
            f"epsilon is a mean squared error, above 0 and at most 4, such as 0.01; got {epsilon!r}"
        )
