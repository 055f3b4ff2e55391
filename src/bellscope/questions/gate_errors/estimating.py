"""Turn the analysis of a layer into its answer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bellscope.answers.estimate import Estimate, known
from bellscope.answers.systematics import NOT_EXPONENTIAL, ORBITS, TWIRL
from bellscope.dynamics.terms import FitTest
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.layers.analysis import Analysis
from bellscope.layers.experiments import subsets
from bellscope.layers.layer import MASKS
from bellscope.layers.rates import Rates
from bellscope.questions.answering import result_of, unfinished
from bellscope.questions.gate_errors.answer import Angle, Correlation, Decay, GateError, LayerErrors
from bellscope.questions.gate_errors.exports import NoiseModel

_NAMED_SITES = 8


def errors_of(
    analysis: Analysis, delta: float, epsilon: float | None, has_layer: bool
) -> LayerErrors:
    layer, rates, caveats = analysis.layer, analysis.rates, caveats_of(analysis)
    promised = [*analysis.incoherent, *analysis.infidelities, *analysis.angles.values()]
    promised = [row for row in promised if not np.isnan(row.value)]
    if epsilon and (wide := sum(not row.centred(epsilon).within(epsilon) for row in promised)):
        caveats.append(unfinished(f"{wide:,} of the values are", epsilon))
    caveats += _unknowns(analysis)
    order = sorted(range(len(rates.orbits)), key=lambda row: _place(analysis, row))
    paulis = layer.listed([rates.orbits[row] for row in order])
    rows = Expectations.of([analysis.incoherent[row].centred(epsilon) for row in order])
    answer = result_of(
        LayerErrors, analysis.record, delta, paulis, rows, caveats, causes_of(analysis)
    )
    sites = [
        GateError._of(found.centred(epsilon), qubits=q)
        for found, q in zip(analysis.infidelities, layer.sites, strict=True)
    ]
    labels = layer.listed(list(analysis.angles)).labels()
    angles = zip(analysis.angles.values(), labels, strict=True)
    values = np.where(np.isnan([row.value for row in analysis.twirled]), np.nan, rates.values)
    return replace(
        answer,
        calibrated=True,
        imported=False,
        assumed=assumed(analysis),
        gates=tuple(row for row, gated in zip(sites, layer.gated, strict=True) if gated),
        idle=tuple(row for row, gated in zip(sites, layer.gated, strict=True) if not gated),
        angles=tuple(Angle._of(angle, pauli=label) for angle, label in angles) or None,
        correlations=tuple(
            Correlation._of(rate, qubits=qubits, pauli=key and layer.listed([key]).labels()[0])
            for qubits, key, rate in analysis.correlations
        ),
        fidelity=Estimate._of(analysis.fidelity(analysis.alpha)) if has_layer else None,
        fit=None if rates.steadiness.p_value is None else FitTest(rates.steadiness.p_value),
        decays=tuple(_decays(rates)),
        _model=NoiseModel(layer, analysis.coupling, rates.orbits, values, rates.coupled),
    )


def caveats_of(analysis: Analysis) -> list[Caveat]:
    rates, wrong = analysis.rates, analysis.wrong_gates
    cases = (
        (
            "wrong-gate",
            wrong,
            "one call is far from the intended gate, so its errors are unknown. Check --intended",
        ),
        (
            "too-noisy",
            rates.lost & ~wrong,
            "too little is left after the fewest repeats, so the errors are unknown",
        ),
        (
            NOT_EXPONENTIAL,
            rates.steadiness.fails,
            "the errors change with the depth or the time, as with leakage or drift. The intervals "
            "are widened to cover those of the first calls, and of each quarter of the run",
        ),
    )
    caveats = []
    for code, sites, message in cases:
        names = ["-".join(map(str, analysis.layer.sites[site])) for site in np.flatnonzero(sites)]
        more = f" and {len(names) - _NAMED_SITES} more" * (len(names) > _NAMED_SITES)
        if names:
            caveats.append(Caveat(code, f"On {', '.join(names[:_NAMED_SITES])}{more}, {message}."))
    if not rates.model.is_complete:
        message = "So many groups of qubits fail together that the search for more was stopped."
        caveats.append(Caveat("search-stopped", message))
    if any(row.high < 0 for row in analysis.twirled):
        message = "A rate is surely negative, so the errors are not those of the model."
        caveats.append(Caveat("negative-rate", message))
    return caveats


def _unknowns(analysis: Analysis) -> Iterator[Caveat]:
    """Failed gates have a caveat of their own."""
    if analysis.rates.lost.any():
        return
    if count := sum(np.isnan(rate.value) for rate in analysis.twirled):
        yield Caveat(
            "too-few-bases",
            f"The bases leave {count:,} of the rates unknown. Each gate and each coupling needs "
            "all nine pairs of letters.",
        )
    if count := sum(np.isnan(angle.value) for angle in analysis.angles.values()):
        yield Caveat(
            "angles-unknown",
            f"{count:,} of the angles are unknown: they were not measured, their signal is too "
            "faint, or they may be too large for repeats to tell. "
            "For large errors, learn the gate's matrix with --all.",
        )


def assumed(analysis: Analysis) -> str:
    twirl = ", and those of the twirl's gates count as its own" * (analysis.twirl_rates is None)
    return f"each call has the same errors{twirl}"


def causes_of(analysis: Analysis) -> list[str]:
    return [ORBITS] * (analysis.layer.order > 1) + [TWIRL] * (analysis.twirl_rates is not None)


def _place(analysis: Analysis, row: int) -> tuple[object, ...]:
    """Rows go site by site, with the light Paulis first."""
    sites, codes = analysis.rates.orbits[row]
    letters = analysis.layer.letters(sites, codes)
    return len(sites), sites, len(letters), *letters, *letters.values()


def _decays(rates: Rates) -> Iterator[Decay]:
    outcomes, layer = rates.model.outcomes, rates.layer
    depths, level = np.unique(outcomes.depths, return_inverse=True)
    by_depth = np.eye(len(depths))[level] * outcomes.shots[:, None]
    exponents = [rates.exponents(site)[1:] for site in range(len(layer))]
    fitted = iter(rates.intervals(rates.on_sites(exponents), 0.5))
    for site, qubits in enumerate(layer.sites):
        codes = np.ravel(layer.paulis(site)).astype(np.uint8)
        masks = MASKS[subsets(codes)]
        measures = outcomes.bases[:, site] & masks[:, None] == codes[:, None]
        shots = measures @ by_depth
        sums = (measures * outcomes.parities([site])[:, subsets(codes)].T) @ by_depth
        for code, counts, totals, rate in zip(codes.tolist(), shots, sums, fitted, strict=False):
            if (seen := counts > 0).any():
                yield Decay(
                    qubits,
                    ("IXYZ"[code >> 2] + "IXYZ"[code & 3])[-len(qubits) :],
                    known(rate.value),
                    known(rate.standard_error),
                    depths[seen].tolist(),
                    (totals[seen] / counts[seen]).tolist(),
                    counts[seen].astype(int).tolist(),
                )
