"""A fit of quenches as terms, parameters, rates and dissipators, with all that must be said."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from bellscope.arrays import Array, Bools, Floats
from bellscope.dynamics.inference import POOR_FIT
from bellscope.dynamics.quenches.dissipators import RATES_OF_ELEMENTS
from bellscope.dynamics.quenches.evidence import Evidence
from bellscope.dynamics.quenches.fit import DECAY, SIZE, QuenchFit
from bellscope.dynamics.quenches.inference import QuenchInference, named_parameters, radii_of
from bellscope.dynamics.quenches.prediction import Dynamics
from bellscope.dynamics.terms import (
    Dissipators,
    FitTest,
    Parameters,
    Terms,
    as_rates,
    joint_jumps,
    only_named,
    pooled_look,
    poor_fit,
    too_large,
)
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.lists import PauliList

_EXPORTED = 3.0
"""Chosen by hand: the standard errors from which a rate becomes a jump operator."""
_CUT_SHORT = {
    DECAY: "by then there is more decay than the fit can follow on so many qubits",
    SIZE: "the fit cannot follow so many qubits for longer",
}


def quench_terms(inference: QuenchInference, named: PauliList | None) -> Terms:
    """The terms that are known or stand out; or those that are `named`, in their order."""
    inference = replace(inference, delta=inference.delta * pooled_look(inference.record))
    task, unknowns, fit, norm = inference.task, inference.unknowns, inference.fit, inference.bound
    trivial = max(norm, 1.0)
    if fit is None:
        paulis = named or task.terms or unknowns.terms[:0]
        unknown = Expectations.signed(*np.tile([[np.nan], [-norm], [norm]], len(paulis)))
        advice = (
            "So far only the pilot has shots. Go on with `bellscope pending` or `bellscope run`."
        )
        return Terms(paulis, unknown, trivial, "nothing yet", [Caveat("pilot-only", advice)])
    columns, best, count = inference.of_columns(fit), fit.best, len(unknowns.terms)
    rows, test = columns[:count], _test(best)
    listed, ceilings = listed_terms(inference, fit, rows)
    bound, scope = trivial, "the named terms" if task.ansatz is None else "the model's terms"
    if weight := task.searched_weight:
        bound = min(float(ceilings[unknowns.asked[:count] & ~listed].max(initial=0)), trivial)
        scope = (
            "all terms, of any weight"
            if weight == task.qubits
            else f"all terms up to weight {weight}, on any qubits"
        )
    parameters = _parameters(inference, fit)
    caveats = [*poor_fit(test), *_open_questions(inference, fit, rows, listed, parameters)]
    if not inference.record.is_imported:
        known = best.modelled[:count] & ~np.isnan(rows.value)
        caveats += too_large(task.scale, best.linear.model, rows[known], np.ones(known.sum(), bool))
        if (
            weight
            and task.epsilon
            and bound > task.epsilon >= radii_of(rows)[listed].max(initial=0)
        ):
            caveats.append(_loose_bound(bound))
    terms = Terms(unknowns.terms[listed], rows[listed], bound, scope, caveats, fit=test)
    terms = replace(
        terms, parameters=parameters, assumed=_assumed(inference), dynamics=Dynamics(inference, fit)
    )
    if len(unknowns.jumps):
        rates = inference.of_functions(fit, _rates, 6 / fit.problem.time)
        fitted = best.modelled & unknowns.is_jump & ~np.isnan(columns.value)
        sizes, radii = columns.value[fitted], _EXPORTED * columns.standard_error[fitted]
        decay = unknowns.jumps[fitted[unknowns.is_jump]], sizes, radii
        terms = replace(terms, rates=list(as_rates(rates)), fitted_decay=decay)
    if unknowns.dissipator_scope is not None:
        terms = replace(terms, dissipators=_dissipators(inference, columns))
    clear = best.modelled & ~(unknowns.asked & unknowns.is_jump) & (best.sigmas > inference.sigmas)
    joint = joint_jumps(unknowns.model(best.values, clear), 0.0)
    terms = replace(terms, joint_decay=tuple(joint) or None)
    return terms if named is None else only_named(terms, named, trivial)


def listed_terms(
    inference: QuenchInference, fit: QuenchFit, rows: Expectations
) -> tuple[Bools, Floats]:
    """The user's terms, those that are surely there, and any that is measured to within epsilon but
    might exceed it. And a bound on each term that holds for whichever of them are real."""
    task, unknowns, radii = inference.task, inference.unknowns, radii_of(rows)
    spare = (inference.sigmas - inference.sigmas_unlisted(fit.best)) * np.nan_to_num(
        rows.standard_error
    )
    ceilings = rows.magnitude_high - spare
    # A poor fit widens the intervals, but takes no term off the list.
    clear = (rows.magnitude_low > 0) | (np.abs(rows.value) > radii)
    epsilon = task.epsilon or np.inf
    doubtful = (ceilings - rows.systematic / 2 > epsilon) & (radii <= epsilon)
    known = np.arange(len(rows)) < (0 if task.terms is None else len(task.terms))
    return known | (unknowns.asked[: len(rows)] & (clear | doubtful)), ceilings


def _test(found: Evidence) -> FitTest:
    """The misfit, and the most convincing term that the question leaves out or ties to others."""
    unknowns = found.unknowns
    sigmas = np.where(found.point.active, found.sigmas, np.abs(found.extra) / found.extra_errors)
    others = unknowns.is_term & (~unknowns.asked | unknowns.is_tied)
    chance, worst = found.linear.p_value, int(np.argmax(np.where(others, sigmas, -1)))
    if not others.any():
        return FitTest(chance)
    missing = int(others.sum()) * 2 * float(ndtr(-sigmas[worst]))
    suspect = unknowns.terms[worst : worst + 1].labels()[0] if missing < POOR_FIT else None
    return FitTest(min(2 * min(chance, missing), 1.0), suspect)


def _parameters(inference: QuenchInference, fit: QuenchFit) -> Parameters | None:
    if (ansatz := inference.unknowns.ansatz) is None:
        return None
    rows = inference.of_model(fit)
    covariance = fit.best.covariance_of(named_parameters(fit.best)[1])
    known = np.where(np.isnan(rows.value), np.nan, 1)
    return Parameters(ansatz.names, rows, covariance * np.outer(known, known))


def _rates(found: Evidence) -> tuple[Floats, Array]:
    columns, linear = found.unknowns.local_columns, found.linear
    weights = np.kron(np.eye(found.unknowns.qubits), RATES_OF_ELEMENTS.T)
    by = linear.derivatives[(np.cumsum(linear.fitted) - 1)[columns]]
    return weights @ found.values[columns], weights @ by


def _dissipators(inference: QuenchInference, columns: Expectations) -> Dissipators:
    unknowns = inference.unknowns
    asked = unknowns.asked & unknowns.is_jump
    jumps, sizes = unknowns.jumps[asked[unknowns.is_jump]], columns[asked]
    halves = np.where(jumps.on_diagonal, 1, 0.5)
    rows = Expectations(*(column * halves for column in sizes.columns().values()))
    pairs, place = PauliList(np.hstack([jumps.first, jumps.second])).unique()
    real, imaginary = np.full((2, len(pairs)), -1)
    real[place[~jumps.imaginary]] = np.flatnonzero(~jumps.imaginary)
    imaginary[place[jumps.imaginary]] = np.flatnonzero(jumps.imaginary)
    first, second = map(PauliList, np.hsplit(pairs.codes, 2))
    parts = rows[real], rows[imaginary[imaginary >= 0]].among_zeros(imaginary >= 0)
    return Dissipators(first, second, *parts, unknowns.dissipator_scope or "")


def _open_questions(
    inference: QuenchInference,
    fit: QuenchFit,
    rows: Expectations,
    listed: Bools,
    parameters: Parameters | None,
) -> Iterator[Caveat]:
    unknowns, shots = inference.unknowns, fit.problem.shots
    labels, shown = np.array(unknowns.terms.labels()), unknowns.asked[: len(rows)]
    if parameters is not None and not inference.task.searched_weight:
        labels, rows = np.array(parameters.names), parameters.rows
        shown = np.ones(len(rows), np.bool_)
    if fit.best.linear.is_far_off or inference.is_lost(fit.best):
        yield Caveat(
            "no-optimum",
            "No fit came near the shots. Terms are missing; or the shortest time is too long, or "
            "the settings too few, for the fit to find its way. Add shorter times, or name terms.",
        )
        return
    unsigned = shown & np.isnan(rows.value) & ~np.isnan(rows.magnitude)
    if (unknown := shown & np.isnan(rows.magnitude)).any():
        yield Caveat(
            "not-determined",
            f"The shots do not determine {_some(labels[unknown])}: other values, alone or "
            "together, fit as well. Add records with other inputs and bases, or tie terms in a "
            "--model.",
        )
    if len(fit.optima) > 1 and (unsigned | unknown).any():
        signs = f", which differ in the sign of {_some(labels[unsigned])}" if unsigned.any() else ""
        yield Caveat(
            "several-optima",
            f"The fit has several equally good optima{signs}. The intervals reach over all that "
            "were found. Records with other inputs or bases would tell them apart.",
        )
    if (
        fit.cut_short
        and shots is not None
        and (inference.record.is_imported or fit.cut_short != DECAY)
    ):
        later = int(shots.circuits.shots[len(fit.problem.circuits) :].sum())
        cause = _CUT_SHORT.get(
            fit.cut_short, "they do not follow the model that fits the earlier ones"
        )
        yield Caveat(
            "times-unused",
            f"{later:,} shots at times beyond {fit.problem.time:.4g} are left out: {cause}.",
        )


def _some(labels: Array) -> str:
    return ", ".join(labels[:4]) + f" and {len(labels) - 4:,} more" * (len(labels) > 4)


def _loose_bound(bound: float) -> Caveat:
    return Caveat(
        "unlisted-above-epsilon",
        f"The listed terms are within --epsilon, but an unlisted one may be as large as "
        f"{bound:.2g}. Long times amplify only the terms that move an energy. Name others with "
        "--paulis to pay for them too.",
    )


def _assumed(inference: QuenchInference) -> str | None:
    task, limit = inference.task, "no coefficient exceeds {:.3g}, the most that these times resolve"
    if inference.record.is_imported:
        pulses = "the pulses that prepare and read the qubits turn them by the right angles"
        return f"{limit.format(inference.bound)}; {pulses}"
    most = task.clock.alias_limit(task.scale)
    return None if most is None else limit.format(most)
