"""A Hamiltonian's answer: its terms, its decay rates, and whether the model fits."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from bellscope.api import answering
from bellscope.api.result import Result
from bellscope.dynamics import chebyshev
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.inference import Inference
from bellscope.dynamics.model import RATES
from bellscope.errors import InputError
from bellscope.estimators.diagnostics import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.protocols.chebyshev import all_terms
from bellscope.protocols.time_scale import kept_share
from bellscope.runs.record import Record
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.bounded import Bounded

_POOR_FIT = 1e-3
_DENSE_QUBITS = 8
_MODEL_ALLOWANCE = 1.2
"""Single entries also carry the errors of calibration and of pruning."""


def answer_hamiltonian(record: Record, named: PauliList | None, delta: float) -> Result:
    """All terms, largest first; or those that are named, in their order."""
    if named is not None and not named.weights.all():
        raise InputError("the identity only adds a phase, which no measurement sees. Leave it out")
    is_chebyshev = record.question.method == "chebyshev"
    terms, rows, details, caveats = (_interpolated if is_chebyshev else _fitted)(
        record, named, delta
    )
    if named is None:
        order = np.argsort(-np.nan_to_num(rows.magnitude), kind="stable")
        terms, rows = terms[order], rows[order]
    epsilon = record.question.epsilon
    if named is None and epsilon is not None and (wide := np.count_nonzero(~rows.within(epsilon))):
        caveats.append(answering.unfinished(f"{wide:,} of the rows are", epsilon))
    details["evolution_time"] = record.evolution_time
    return answering.result_of(record, delta, terms, rows, caveats, details=details)


Parts = tuple[PauliList, Expectations, dict[str, Any], list[Caveat]]


def _interpolated(record: Record, named: PauliList | None, delta: float) -> Parts:
    question = record.question
    degree, norm = len(record.rounds[0].facts["times"]), question.scale
    details: dict[str, Any] = {"degree": degree, "interpolation_bias": chebyshev.bias(degree, norm)}
    if named is not None or question.listed is not None:
        terms, own = (question.paulis if named is None else named).unique()
        details |= {"unlisted_bound": max(norm, 1.0), "scope": "the named terms"}
        return terms[own], chebyshev.coefficients(record, terms, delta)[own], details, []
    terms = all_terms(question.qubits)
    rows = chebyshev.coefficients(record, terms, delta)
    listed = ~np.isnan(rows.value) & (np.abs(rows.value) > (rows.high - rows.low) / 4) | (
        rows.magnitude_low > 0
    )
    details |= {
        "unlisted_bound": float(rows.magnitude_high[~listed].max(initial=0)),
        "scope": "all terms",
    }
    return terms[listed], rows[listed], details, []


def _fitted(record: Record, named: PauliList | None, delta: float) -> Parts:
    question, inference = record.question, Inference(record, delta)
    norm, found, count = question.scale, inference.fit, len(inference.candidates)
    trivial = max(norm, 1.0)
    if found is None:
        terms = inference.candidates[: inference.certain] if named is None else named
        unknown = Expectations.signed(*np.tile([[np.nan], [-norm], [norm]], len(terms)))
        return (
            terms,
            unknown,
            {"unlisted_bound": trivial, "scope": "nothing yet"},
            list(_too_fast(inference)),
        )
    radii = inference.radii(found)
    values = np.where(np.isfinite(radii), found.values, np.nan)
    # Limits are set by the fit, not by the norm bound, which the shots may contradict.
    limit = np.maximum(norm, np.abs(found.values) + np.where(np.isfinite(radii), radii, 0))
    low, high = np.maximum(found.values - radii, -limit), np.minimum(found.values + radii, limit)
    rows = Expectations.signed(values, low, high)
    caveats = [*_too_fast(inference), *_too_large(inference, found, rows[:count])]
    details: dict[str, Any] = {"unlisted_bound": trivial, "scope": "the named terms"}
    listed = inference.listed(found)
    if not inference.certain:
        bound = float(inference.ceilings(found)[~listed].max(initial=inference.unseen_bound(found)))
        details = {"unlisted_bound": min(bound, trivial), "scope": "all terms, of any weight"}
    details["fit"] = _goodness(inference, found)
    if details["fit"]["p_value"] < _POOR_FIT:
        suspect = details["fit"].get("suspect")
        cause = (
            f"a term is missing, probably {suspect}"
            if suspect
            else "there is noise that it lacks, or a term"
        )
        caveats.append(
            Caveat(
                "poor-fit",
                f"The model does not fit the shots (p = {details['fit']['p_value']:.0e}): {cause}.",
            )
        )
    if question.decay:
        details["decay"] = [
            {"rate": RATES[j % 3], "qubit": j // 3}
            | Bounded(*np.maximum(ends, 0).tolist()).to_dict()
            for j, ends in enumerate(
                zip(
                    values[count:],
                    low[count:],
                    np.maximum(high, radii)[count:].clip(max=trivial),
                    strict=True,
                )
            )
        ]
    if named is None:
        return inference.candidates[listed], rows[:count][listed], details, caveats
    # A term that is not listed is zero to within the bound.
    place = PauliSum(
        inference.candidates[listed], np.arange(1.0, count + 1)[listed]
    ).coefficients_of(named)
    bound = details["unlisted_bound"]
    rest = np.array([[0.0 if bound < trivial else np.nan], [-bound], [bound]])
    table = np.hstack([rest, [values, low, high]])[:, place.astype(np.int64)]
    return named, Expectations.signed(*table), details, caveats


def _goodness(inference: Inference, found: Fit) -> dict[str, Any]:
    """The chance of a worse misfit, or of a more convincing term that is not listed."""
    scores = np.abs(found.misfits)
    chance = len(scores) * 2 * float(ndtr(-scores.max(initial=0) / _MODEL_ALLOWANCE))
    others = slice(inference.certain, len(inference.candidates))
    if not inference.certain or others.start == others.stop:
        return {"p_value": min(chance, 1.0)}
    evidence = np.maximum(np.abs(found.values) - found.slack, 0)[others] / found.errors[others]
    missing = len(evidence) * 2 * float(ndtr(-evidence.max()))
    suspect = {"suspect": inference.candidates[others].labels()[evidence.argmax()]}
    return {"p_value": min(2 * min(chance, missing), 1.0)} | (
        suspect if missing < _POOR_FIT else {}
    )


def _too_fast(inference: Inference) -> Iterator[Caveat]:
    """Within its norm bound B, a Hamiltonian leaves the identity a share of at least cos²(Bt)."""
    norm, kept = inference.record.question.scale, kept_share(inference.labels)
    for own in inference.labels:
        doubt = float(sigmas_for(_POOR_FIT / 100)) / math.sqrt(own.shots)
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
    question = inference.record.question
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
