"""The angles of a layer's coherent errors, from the phases that its experiments build up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bellscope.arrays import Array, Floats, Ints
from bellscope.layers.experiments import (
    Experiment,
    coupling_terms,
    measured_terms,
    patterns,
    subsets,
)
from bellscope.layers.layer import ANTICOMMUTES, Codes, Sites
from bellscope.layers.outcomes import Outcomes
from bellscope.layers.spread import RotatedSites, Thetas, explained, rotations
from bellscope.layers.unwrapping import unwrapped
from bellscope.stats.bounded import Bounded
from bellscope.stats.clustered import Clustered, Sums, unshrunk
from bellscope.stats.least_squares import StackedFits, gauss_newton

UNKNOWN = Bounded(np.nan, -np.pi, np.pi)
_LEAST_VARIANCE = 0.1
"""Of a shot, in the weights. Chosen by hand: it keeps a setting that read ±1 from ruling a fit."""
_TOLERANCE, _MOST_STEPS, _DIFFERENCE = 0.05, 15, 1e-6


class Phases(NamedTuple):
    """For each experiment, in radians for each repeat."""

    rates: Clustered
    gauge: Floats
    """How far each can be off, since preparation and readout errors are not told apart."""
    is_known: Array


class Reading(NamedTuple):
    """An experiment's circuits, and the mean of each."""

    circuits: Ints
    settings: Ints
    """[depth, output axis, input axis], as one number."""
    values: Floats


class Angles(NamedTuple):
    """θ of each Pauli on each site, and of ZZ on each coupling. An unknown one has the value 0."""

    terms: list[tuple[Sites, Codes]]
    values: Floats
    is_known: Array
    errors: Sums
    margins: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, experiments: Sequence[Experiment], coupling: Ints) -> Angles:
        readings = _readings(outcomes, experiments)
        rough = _fitted(outcomes, experiments, readings, coupling)
        readings = _less_spread(outcomes, experiments, readings, rough.by_site())
        return _fitted(outcomes, experiments, readings, coupling)

    def by_site(self) -> dict[int, Thetas]:
        """Those that touch each site."""
        found: dict[int, Thetas] = defaultdict(dict)
        for (sites, codes), value in zip(self.terms, self.values.tolist(), strict=True):
            for site in sites:
                found[site][sites, codes] = value
        return found

    def intervals(self, alpha: float) -> dict[tuple[Sites, Codes], Bounded]:
        columns = self.values, self.errors.radius(alpha), self.errors.standard_error, self.margins
        return {
            term: Bounded(value, value - radius, value + radius, error).widened(margin, margin)
            if known
            else UNKNOWN
            for term, known, (value, radius, error, margin) in zip(
                self.terms, self.is_known, np.transpose(columns).tolist(), strict=True
            )
        }


def _fitted(
    outcomes: Outcomes,
    experiments: Sequence[Experiment],
    readings: Sequence[Reading],
    coupling: Ints,
) -> Angles:
    layer, couplings = outcomes.layer, coupling_terms(outcomes.layer, coupling)
    wanted = measured_terms(layer, coupling)
    rows, orbits = {key: row for row, key in enumerate(wanted)}, defaultdict(list)
    for number, experiment in enumerate(experiments):
        orbits[experiment.sites, experiment.target].append(number)
    weights = sparse.lil_array((len(wanted), len(experiments)))
    axes = np.zeros((len(layer), 16, 2), np.intp)
    for (sites, target), numbers in orbits.items():
        inverse = np.linalg.inv(patterns(len(numbers)) / len(numbers))
        pair = np.array(experiments[numbers[0]].axes(layer))
        for member, row in zip(layer.orbit(sites, target), inverse, strict=True):
            if (sites, member) in rows:
                weights[rows[sites, member], numbers] = row
            if len(sites) == 1:
                axes[sites[0], member[0]] = pair[:, 0]
            pair = layer.images[sites, pair]
    phases, weights = _phases(outcomes, readings), weights.tocsr()
    sums = phases.rates.sums(weights)
    is_known = (abs(weights) @ ~phases.is_known == 0) & (weights.count_nonzero(axis=1) > 0)
    values, count = np.where(is_known, sums.value, 0), len(wanted) - len(couplings)
    places = tuple(np.array([(sites[0], codes[0]) for sites, codes in wanted[:count]]).T)
    measured = np.zeros((len(layer), 16))
    measured[places] = values[:count]
    values[:count] = (exact := _undistorted(measured, axes))[places]
    # A coupling's rotation and those of its sites distort each other, which is only bounded.
    squares, beside = (exact**2).sum(axis=1), np.zeros(len(layer))
    for (sites, _), value in zip(couplings, values[count:], strict=True):
        beside[list(sites)] += value**2
    others = [beside[list(s)].sum() + squares[list(s)].sum() * (len(s) > 1) for s, _ in wanted]
    margins = abs(weights) @ phases.gauge + np.abs(values) * others / 3
    # The calls of one period do not commute either, which shows in the fifth order.
    if layer.order > 1:
        margins += [squares[list(sites)].sum() ** 2.5 / 10 for sites, _ in wanted]
    return Angles(wanted, values, is_known, sums, margins)


def twirled_rates(angles: Floats) -> Floats:
    """[site, Pauli]: the rates of the Pauli noise that a twirl makes of each site's rotation."""
    kept = np.maximum(np.diagonal(rotations(angles), axis1=1, axis2=2), 1e-9)
    return np.asarray(np.log(kept) @ (1 - 2 * ANTICOMMUTES) / 16)


def _undistorted(measured: Floats, axes: Ints) -> Floats:
    """Rotations about other axes change what an experiment sees of its own, in the third order."""
    sites, (first, second) = np.arange(len(measured))[:, None], axes.transpose(2, 0, 1)
    orientation, angles = rotations(np.pi / 2 * np.eye(16))[np.arange(16), second, first], measured
    for _ in range(4):
        matrices = rotations(angles)
        sines = matrices[sites, second, first] - matrices[sites, first, second]
        cosines = matrices[sites, first, first] + matrices[sites, second, second]
        angles = angles + measured - np.arctan2(orientation * sines, cosines)
    return angles


def _phases(outcomes: Outcomes, readings: Sequence[Reading]) -> Phases:
    """Fit the decaying rotation of each experiment's two axes."""
    depths = np.unique(outcomes.depths)
    circuits, shots, sums = np.zeros((3, len(readings), 4 * len(depths)))
    for number, (chosen, settings, values) in enumerate(readings):
        for table, each in ((circuits, 1), (shots, outcomes.shots[chosen])):
            np.add.at(table[number], settings, each)
        np.add.at(sums[number], settings, outcomes.shots[chosen] * values)
    means, times = sums / np.maximum(shots, 1), depths / max(depths[-1], 1)
    variances = 1 - means**2 + 2 / (shots + 1)
    roots = np.sqrt(shots / np.maximum(variances, _LEAST_VARIANCE))

    def linearise(parameters: Floats) -> StackedFits:
        expected = _expected(parameters, times)
        shifted = [_expected(parameters + step, times) for step in _DIFFERENCE * np.eye(6)]
        jacobian = (np.stack(shifted, axis=-1) - expected[..., None]) / _DIFFERENCE
        return StackedFits(
            roots[..., None] * jacobian, roots * (means - expected), largest_step=0.5
        )

    start, is_known = _start(means, shots, circuits, times)
    parameters, fit = gauss_newton(linearise, start, _TOLERANCE, _MOST_STEPS)
    scale, expected = 1 / max(depths[-1], 1), _expected(parameters, times)
    gains = scale * roots * (fit.jacobian @ fit.covariance[..., :1])[..., 0]
    influence = np.zeros((len(readings), len(outcomes)), np.float32)
    by_shot = gains / np.maximum(shots, 1)
    for number, (chosen, settings, values) in enumerate(readings):
        weights = (by_shot[number] * unshrunk(1 / np.maximum(circuits[number], 1)))[settings]
        residuals = values - expected[number, settings]
        influence[number, chosen] = weights * outcomes.shots[chosen] * residuals
    variance = sparse.diags_array((gains * by_shot * variances).sum(axis=1))
    # Both axes are read near zero or far from ±1, so no event is rare.
    rates = Clustered(scale * parameters[:, 0], variance, influence, np.zeros(len(readings)))
    # The axes' factors differ by what the other qubits lose, in preparation or in readout.
    rotation, squeeze = np.abs(parameters[:, :2].T)
    ratio = np.abs(parameters[:, 4] - parameters[:, 5]) / 2
    gauge = scale * (rotation * (np.cosh(ratio) - 1) + squeeze * np.sinh(ratio))
    return Phases(rates, gauge, is_known & np.isfinite(parameters).all(axis=1))


def _on_sites(experiments: Sequence[Experiment]) -> dict[Sites, list[int]]:
    numbers = defaultdict(list)
    for number, experiment in enumerate(experiments):
        numbers[experiment.sites].append(number)
    return numbers


def _less_spread(
    outcomes: Outcomes,
    experiments: Sequence[Experiment],
    readings: Sequence[Reading],
    thetas: dict[int, Thetas],
) -> list[Reading]:
    layer, found = outcomes.layer, list(readings)
    for sites, numbers in _on_sites(experiments).items():
        shape, sizes = [16] * len(sites), [len(readings[number].circuits) for number in numbers]
        targets = [np.ravel_multi_index(experiments[number].target, shape) for number in numbers]
        circuits = np.concatenate([readings[number].circuits for number in numbers])
        rotated = RotatedSites(layer, sites, thetas[sites[0]] | thetas[sites[-1]])
        deviations = rotated.deviations(outcomes, circuits, np.repeat(targets, sizes))
        for number, part in zip(numbers, np.split(deviations, np.cumsum(sizes)), strict=False):
            chosen, settings, values = readings[number]
            axes = np.ravel_multi_index(np.transpose(experiments[number].axes(layer)), shape)
            seen = np.take_along_axis(part, axes[settings[:, None] >> 1 & 1], axis=1)
            less = values - explained(values[:, None], seen, settings, settings >> 2)[:, 0]
            found[number] = Reading(chosen, settings, less)
    return found


def _readings(outcomes: Outcomes, experiments: Sequence[Experiment]) -> list[Reading]:
    layer, found = outcomes.layer, {}
    level = np.unique(outcomes.depths, return_inverse=True)[1]
    for sites, numbers in _on_sites(experiments).items():
        parities = outcomes.parities(sites)
        for number in numbers:
            chosen = np.flatnonzero(outcomes.experiments == experiments[number].slot)
            axes = np.array(experiments[number].axes(layer), np.uint8)
            probe = 3 * (axes[0, 0] & 3 > 0) or 12
            output, prepared = (
                (bases[chosen, sites[0]] & probe != axes[0, 0]).astype(np.intp)
                for bases in (outcomes.bases, outcomes.prepared)
            )
            values = parities[(chosen, *subsets(axes)[output].T)]
            found[number] = Reading(chosen, 4 * level[chosen] + 2 * output + prepared, values)
    return [found[number] for number in range(len(experiments))]


def _expected(parameters: Floats, times: Floats) -> Floats:
    """[experiment, setting]: the exponential of a 2×2 generator, between each axis's factor."""
    rotation, squeeze, decay, anisotropy, *logs = parameters.T[..., None]
    angle = np.sqrt(rotation**2 - squeeze**2 - anisotropy**2 + 0j) * times
    cosine, sine = np.cos(angle).real, times * np.sinc(angle / np.pi).real
    mixed = np.exp((logs[0] + logs[1]) / 2) * sine
    entries = [
        np.exp(logs[0]) * (cosine + anisotropy * sine),
        (squeeze - rotation) * mixed,
        (squeeze + rotation) * mixed,
        np.exp(logs[1]) * (cosine - anisotropy * sine),
    ]
    decayed = np.stack(entries, axis=-1) * np.exp(-decay * times)[..., None]
    return np.asarray(decayed.reshape(len(parameters), -1))


def _start(means: Floats, shots: Floats, circuits: Floats, times: Floats) -> tuple[Floats, Array]:
    """Parameters from which the fit finds the right turn, and whether that could be told."""
    means, shots, circuits = (
        table.reshape(len(table), -1, 4) for table in (means, shots, circuits)
    )
    start = np.zeros((len(means), 6))
    start[:, 4:] = np.log(np.clip(means[:, 0, ::3], 0.05, 1))
    has_origin = (shots[:, 0, ::3].min(axis=1) > 0) & (times[0] == 0)
    start[:, 0], start[:, 2], is_known = unwrapped(
        signals=means[:, 1:] @ np.array([1, -1j, 1j, 1]) / 2,
        shots=shots[:, 1:].min(axis=2) * has_origin[:, None],
        circuits=circuits[:, 1:].min(axis=2),
        times=times[1:],
        contrast=np.exp(start[:, 4:].mean(axis=1)),
    )
    return start, is_known
