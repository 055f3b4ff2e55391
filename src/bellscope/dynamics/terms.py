"""A Hamiltonian's terms and decay rates from a fit, and whether the model fits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from bellscope.arrays import Bools, Floats
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.inference import POOR_FIT, Inference
from bellscope.dynamics.jumps import Jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.speed import kept_share
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.record import LOOKS_SHARE, Record
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.bounded import Bounded

_DENSE_QUBITS = 8
"""Up to this size, an operator's eigenvalues take milliseconds."""


@dataclass(frozen=True)
class FitTest:
    p_value: float
    """The chance of a worse misfit, or of a more convincing term that is not listed."""
    suspect: str | None = None
    """The term that is most likely missing from a list."""


class Parameters(NamedTuple):
    names: tuple[str, ...]
    rows: Expectations
    covariance: Floats
    """NaN for what is unknown."""


class Dissipators(NamedTuple):
    """c(P,Q) with P before Q or equal to it. The other half are the conjugates."""

    first: PauliList
    second: PauliList
    real: Expectations
    imaginary: Expectations
    scope: str


@dataclass(frozen=True, eq=False)
class Terms:
    """What a method has learned of a Hamiltonian."""

    paulis: PauliList
    rows: Expectations
    unlisted_bound: float
    scope: str
    caveats: list[Caveat]
    causes: set[str] = field(default_factory=set)
    fit: FitTest | None = None
    rates: list[Bounded] | None = None
    """For each qubit in turn, those that `model.RATES` names."""
    joint_decay: tuple[str, ...] | None = None
    degree: int | None = None
    interpolation_bias: float | None = None
    assumed: str | None = None
    parameters: Parameters | None = None
    dissipators: Dissipators | None = None
    fitted_decay: tuple[Jumps, Floats, Floats] | None = None
    """The elements of the dissipator that the fit has, their sizes, and their standard errors times
    the number from which a jump operator is exported."""
    dynamics: Any = None
    """What predicts: a `quenches.prediction.Dynamics`."""

    @property
    def other_rows(self) -> list[Expectations]:
        """Those that are promised the same accuracy as the terms."""
        named = [] if self.parameters is None else [self.parameters.rows]
        matrix = self.dissipators
        return named if matrix is None else [*named, matrix.real, matrix.imaginary]


def pooled_look(record: Record) -> float:
    """The part of delta for a fit of all rounds. Before any measuring round it is one more look."""
    early = not any(r.purpose in ("measure", "ladder", "imported") for r in record.rounds)
    return record.least_look * (LOOKS_SHARE if early else 1)


def fitted_terms(inference: Inference, named: PauliList | None) -> Terms:
    """The terms that stand out; or those that are `named`, in their order."""
    inference = replace(inference, delta=inference.delta * pooled_look(inference.record))
    norm, found, count = inference.bound, inference.fit, len(inference.candidates)
    trivial, caveats = max(norm, 1.0), list(_too_fast(inference))
    if found is None:
        paulis = inference.candidates[: inference.certain] if named is None else named
        unknown = Expectations.signed(*np.tile([[np.nan], [-norm], [norm]], len(paulis)))
        return Terms(paulis, unknown, trivial, "nothing yet", caveats)
    rows, listed = _parameters(inference, found), inference.listed(found)
    bound, scope, test = trivial, "the named terms", _test(inference, found)
    if not inference.certain:
        ceilings = inference.ceilings(found) + inference.systematic(found)[:count]
        bound = min(float(ceilings[~listed].max(initial=inference.unseen_bound(found))), trivial)
        scope = "all terms, of any weight"
    caveats += [*too_large(inference.task.scale, found.model, rows[:count], found.active)]
    caveats += poor_fit(test)
    paulis = inference.candidates[listed]
    terms = Terms(paulis, rows[:count][listed], bound, scope, caveats, found.causes, test)
    if inference.task.decay:
        joint = joint_jumps(found.model, float(np.median(inference.radii(found))))
        terms = replace(terms, rates=list(as_rates(rows[count:])), joint_decay=tuple(joint) or None)
    return terms if named is None else only_named(terms, named, trivial)


def only_named(terms: Terms, named: PauliList, trivial: float) -> Terms:
    """A named term that is not listed is zero to within the bound."""
    rows, bound = terms.rows, terms.unlisted_bound
    place = PauliSum(terms.paulis, np.arange(1.0, len(rows) + 1)).coefficients_of(named)
    rest = [[0.0 if bound < trivial else np.nan], [-bound], [bound], [np.nan], [0.0]]
    known = [rows.value, rows.low, rows.high, rows.standard_error, rows.systematic]
    chosen = Expectations.signed(*np.hstack([rest, known])[:, place.astype(np.int64)])
    others = np.setdiff1d(np.arange(len(rows)), place - 1)
    bound = float(rows.magnitude_high[others].max(initial=bound))
    return replace(terms, paulis=named, rows=chosen, unlisted_bound=bound)


def joint_jumps(model: Model, least: float) -> list[str]:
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


def as_rates(rows: Expectations) -> Iterator[Bounded]:
    """No rate is negative, and a negative reading makes none look surer."""
    for number in range(len(rows)):
        rate = rows.bounded(number).in_range(0, math.inf)
        yield rate.cut(max(rate.low, 0), rate.high)


def poor_fit(test: FitTest) -> Iterator[Caveat]:
    if (chance := test.p_value) < POOR_FIT:
        cause = "there is noise that it lacks, or a term"
        if test.suspect:
            cause = f"a term is missing, probably {test.suspect}"
        yield Caveat("poor-fit", f"The model does not fit the shots (p = {chance:.0e}): {cause}.")


def _test(inference: Inference, found: Fit) -> FitTest:
    chance = inference.p_value(found)
    others = slice(inference.certain, len(inference.candidates))
    if not inference.certain or others.start == others.stop:
        return FitTest(chance)
    allowed = found.slack + found.systematic
    evidence = np.maximum(np.abs(found.values) - allowed, 0)[others] / found.errors[others]
    missing = len(evidence) * 2 * float(ndtr(-evidence.max()))
    suspect = inference.candidates[others].labels()[evidence.argmax()]
    return FitTest(min(2 * min(chance, missing), 1.0), suspect if missing < POOR_FIT else None)


def _too_fast(inference: Inference) -> Iterator[Caveat]:
    """Within its norm bound B, a Hamiltonian leaves the identity a share of at least cos²(Bt)."""
    norm, kept = inference.task.scale, kept_share(inference.labels)
    for seen in inference.labels:
        error, angle = float(sigmas_for(POOR_FIT / 100)) / math.sqrt(seen.shots), seen.time * norm
        if angle < 1.5 and seen.identities / seen.shots + error < kept * math.cos(angle) ** 2:
            yield Caveat(
                "norm-bound",
                f"The state changes faster than a norm of {norm:g} allows. The bound is too "
                "low, or noise is strong.",
            )
            return


def too_large(norm: float, model: Model, rows: Expectations, fitted: Bools) -> Iterator[Caveat]:
    least = float(np.linalg.norm(rows.magnitude_low))
    if model.terms.qubits <= _DENSE_QUBITS:
        # The mean of H in the fitted operator's extreme states bounds its norm from below.
        energies = np.linalg.eigvalsh(model.hamiltonian)
        uncertainty = np.sum((rows.high - rows.low)[fitted]) / 2
        least = max(least, float(np.ptp(energies) / 2 - uncertainty))
    if least > norm:
        yield Caveat(
            "norm-bound",
            f"The terms' norm is at least {least:.3g}, above the bound of {norm:g}.",
        )
