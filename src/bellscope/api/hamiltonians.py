"""A Hamiltonian's answer: its terms, its decay rates, and whether the model fits."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from bellscope.answers.result import Result
from bellscope.answers.systematics import INTERPOLATION
from bellscope.api import answering
from bellscope.dynamics import chebyshev
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.inference import POOR_FIT, Inference
from bellscope.dynamics.model import RATES, Model
from bellscope.dynamics.speed import kept_share
from bellscope.errors import InputError
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.protocols.chebyshev import all_terms
from bellscope.runs.record import LOOKS_SHARE, Record
from bellscope.stats.binomial import sigmas_for

_DENSE_QUBITS = 8


def answer_hamiltonian(record: Record, named: PauliList | None, delta: float) -> Result:
    """All terms, largest first; or those that are named, in their order."""
    if named is not None and not named.weights.all():
        raise InputError("the identity only adds a phase, which no measurement sees. Leave it out")
    is_chebyshev = record.setup.method == "chebyshev"
    terms, rows, details, caveats, causes = (_interpolated if is_chebyshev else _fitted)(
        record, named, delta
    )
    if named is None:
        order = np.argsort(-np.nan_to_num(rows.magnitude), kind="stable")
        terms, rows = terms[order], rows[order]
        caveats += answering.wide_rows(rows, record.setup.epsilon)
    details["evolution_time"] = record.evolution_time
    return answering.result_of(record, delta, terms, rows, caveats, causes, details=details)


Parts = tuple[PauliList, Expectations, dict[str, Any], list[Caveat], set[str]]


def _interpolated(record: Record, named: PauliList | None, delta: float) -> Parts:
    question = record.setup
    degree = len(record.rounds[0].facts["times"])
    asked = named if named is not None or question.listed is None else question.paulis
    terms, own = (all_terms(question.qubits), None) if asked is None else asked.unique()
    rows, norm, causes = chebyshev.coefficients(record, terms, delta)
    bias, causes = chebyshev.bias(degree, norm, question.scale), causes | {INTERPOLATION}
    details: dict[str, Any] = {"degree": degree, "interpolation_bias": bias}
    caveats = []
    if norm > question.scale:
        message = (
            f"No Hamiltonian with a norm of {question.scale:g} fits the shots, so the intervals "
            f"allow for one of {norm:.3g}. Plan again with a higher bound, or use --method auto."
        )
        caveats.append(Caveat("norm-bound", message))
    if own is None:
        clear = (np.abs(rows.value) > (rows.high - rows.low) / 4) | (rows.magnitude_low > 0)
        bound = float(rows.magnitude_high[~clear].max(initial=0))
        details |= {"unlisted_bound": bound, "scope": "all terms"}
        return terms[clear], rows[clear], details, caveats, causes
    details |= {"unlisted_bound": max(norm, 1.0), "scope": "the named terms"}
    return terms[own], rows[own], details, caveats, causes


def _fitted(record: Record, named: PauliList | None, delta: float) -> Parts:
    question, inference = record.setup, Inference(record, delta * _look(record))
    norm, found, count = inference.bound, inference.fit, len(inference.candidates)
    trivial, caveats = max(norm, 1.0), list(_too_fast(inference))
    if found is None:
        terms = inference.candidates[: inference.certain] if named is None else named
        unknown = Expectations.signed(*np.tile([[np.nan], [-norm], [norm]], len(terms)))
        return terms, unknown, {"unlisted_bound": trivial, "scope": "nothing yet"}, caveats, set()
    rows, listed = _parameters(inference, found), inference.listed(found)
    details: dict[str, Any] = {"unlisted_bound": trivial, "scope": "the named terms"}
    if not inference.certain:
        ceilings = inference.ceilings(found) + inference.systematic(found)[:count]
        bound = float(ceilings[~listed].max(initial=inference.unseen_bound(found)))
        details = {"unlisted_bound": min(bound, trivial), "scope": "all terms, of any weight"}
    details["fit"] = _goodness(inference, found)
    caveats += [*_too_large(inference, found, rows[:count]), *_poor_fit(details["fit"])]
    if question.decay:
        details["decay"] = list(_rates(rows[count:]))
        if joint := _joint_jumps(found.model, float(np.median(inference.radii(found)))):
            details["joint_decay"] = joint
    terms, rows = inference.candidates[listed], rows[:count][listed]
    if named is None:
        return terms, rows, details, caveats, found.causes
    # A term that is not listed is zero to within the bound.
    place = PauliSum(terms, np.arange(1.0, len(terms) + 1)).coefficients_of(named)
    bound = details["unlisted_bound"]
    rest = [[0.0 if bound < trivial else np.nan], [-bound], [bound], [np.nan], [0.0]]
    known = [rows.value, rows.low, rows.high, rows.standard_error, rows.systematic]
    table = np.hstack([rest, known])[:, place.astype(np.int64)]
    others = np.setdiff1d(np.arange(len(terms)), place - 1)
    details["unlisted_bound"] = float(rows.magnitude_high[others].max(initial=bound))
    return named, Expectations.signed(*table), details, caveats, found.causes


def _look(record: Record) -> float:
    """The part of delta for this answer. A fit pools all rounds, so an early one is a look too."""
    if any(round_.purpose == "measure" for round_ in record.rounds):
        return record.least_look
    return record.least_look * LOOKS_SHARE


def _joint_jumps(model: Model, least: float) -> list[str]:
    """The errors on several qubits at once that the fit found at a rate above `least`."""
    jumps = PauliList(model.jumps.first[model.jumps.on_diagonal & (model.jump_sizes > least)])
    return jumps[jumps.weights > 1].labels()


def _parameters(inference: Inference, found: Fit) -> Expectations:
    """A row for each candidate, then for each rate. One that no shot tells of is unknown."""
    systematic, norm = inference.systematic(found), inference.bound
    radii = inference.radii(found) + systematic
    told = np.isfinite(radii)
    # The shots may contradict the norm bound, so it limits only what they say nothing of.
    low, high = (np.where(told, found.values + sign * radii, sign * norm) for sign in (-1, 1))
    value, error = np.where(told, [found.values, found.errors], np.nan)
    return Expectations.signed(value, low, high, error, np.where(told, 2 * systematic, 0))


def _rates(rows: Expectations) -> Iterator[dict[str, Any]]:
    """No rate is negative, and a negative reading makes none look surer."""
    for number in range(len(rows)):
        rate = rows.bounded(number).in_range(0, math.inf)
        rate = rate.cut(max(rate.low, 0), rate.high)
        yield {"rate": RATES[number % 3], "qubit": number // 3} | rate.to_dict()


def _poor_fit(goodness: dict[str, Any]) -> Iterator[Caveat]:
    if (chance := goodness["p_value"]) < POOR_FIT:
        cause = "there is noise that it lacks, or a term"
        if suspect := goodness.get("suspect"):
            cause = f"a term is missing, probably {suspect}"
        yield Caveat("poor-fit", f"The model does not fit the shots (p = {chance:.0e}): {cause}.")


def _goodness(inference: Inference, found: Fit) -> dict[str, Any]:
    """The chance of a worse misfit, or of a more convincing term that is not listed."""
    chance = inference.p_value(found)
    others = slice(inference.certain, len(inference.candidates))
    if not inference.certain or others.start == others.stop:
        return {"p_value": chance}
    allowed = found.slack + found.systematic
    evidence = np.maximum(np.abs(found.values) - allowed, 0)[others] / found.errors[others]
    missing = len(evidence) * 2 * float(ndtr(-evidence.max()))
    suspect = {"suspect": inference.candidates[others].labels()[evidence.argmax()]}
    return {"p_value": min(2 * min(chance, missing), 1.0)} | (suspect if missing < POOR_FIT else {})


def _too_fast(inference: Inference) -> Iterator[Caveat]:
    """Within its norm bound B, a Hamiltonian leaves the identity a share of at least cos²(Bt)."""
    norm, kept = inference.record.setup.scale, kept_share(inference.labels)
    for own in inference.labels:
        doubt = float(sigmas_for(POOR_FIT / 100)) / math.sqrt(own.shots)
        if (
            own.time * norm < 1.5
            and own.identities / own.shots + doubt < kept * math.cos(own.time * norm) ** 2
        ):
            yield Caveat(
                "norm-bound",
                f"The state changes faster than a norm of {norm:g} allows. The bound is too "
                "low, or noise is strong.",
            )
            return


def _too_large(inference: Inference, found: Fit, rows: Expectations) -> Iterator[Caveat]:
    question = inference.record.setup
    least = float(np.linalg.norm(rows.magnitude_low))
    if question.qubits <= _DENSE_QUBITS:
        # The mean of H in the fitted operator's extreme states bounds its norm from below.
        energies = np.linalg.eigvalsh(
            matrix_of_sum(PauliSum(found.model.terms, found.model.coefficients))
        )
        doubt = np.sum((rows.high - rows.low)[found.active]) / 2
        least = max(least, float(np.ptp(energies) / 2 - doubt))
    if least > question.scale:
        yield Caveat(
            "norm-bound",
            f"The terms' norm is at least {least:.3g}, above the bound of {question.scale:g}.",
        )
