"""Transfer matrices in any Hermitian orthonormal basis (Caro, Appendix B)."""

import math
from dataclasses import replace
from typing import Any, TypedDict, Unpack, get_args

import numpy as np

from bellscope.api.learning import learn_channel
from bellscope.api.run import Location, Run
from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.gates import Circuit
from bellscope.circuits.noise import with_noise
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError, OutOfReachError
from bellscope.estimators.caveats import Caveat
from bellscope.papers.bases import shadows
from bellscope.papers.bases.coefficients import needed_entries, observable_terms, state_terms
from bellscope.papers.bases.operators import OperatorBasis, Wanted
from bellscope.papers.bases.result import BasisResult, Route
from bellscope.papers.bases.routes import Frame, conversion_needs, convert, fused, read_channel
from bellscope.runs.setup import check_delta

__all__ = [
    "BasisResult",
    "OperatorBasis",
    "convert",
    "learn_prediction",
    "learn_sparse",
    "learn_transfer_matrix",
    "plan",
    "read_run",
]


class Planning(TypedDict, total=False):
    """Keywords that mean what they do for `learn_channel`."""

    queries: int | float | None
    delta: float
    method: str
    calibrate: bool | None
    max_queries: int | float | None
    seed: int | None
    path: Location | None


class Options(Planning, total=False):
    """With the keywords that choose and tune a route. docs/operator-bases.md explains them."""

    backend: object
    route: Route | None
    copies: int | None
    audit: bool


def learn_transfer_matrix(
    channel: object,
    basis: OperatorBasis,
    entries: object = "all",
    *,
    epsilon: float | None = None,
    **options: Unpack[Options],
) -> BasisResult:
    """Learn entries, written as `01 -> 33` with the input first, each to within epsilon."""
    circuit, backend, rest = _prepared(channel, basis, epsilon, options)
    wanted, route, reason = basis.wanted(entries), options.get("route"), "it was asked for"
    if _takes_rotated_route(basis, options):
        return _learn_rotated(circuit, basis, wanted, backend, rest | {"epsilon": epsilon})
    if route != "converted":
        try:
            return _learn_by_shadows(circuit, basis, wanted, epsilon, backend, options)
        except OutOfReachError as error:
            if route is not None or _tunes_shadows(options):
                raise
            reason = str(error).partition(". ")[0]
    paulis, growth = conversion_needs(basis, wanted)
    finer = None if epsilon is None else epsilon / growth
    result = learn_channel(circuit, paulis, backend=backend, epsilon=finer, **rest)
    return replace(convert(result, basis, wanted), error_growth=growth, reason=reason)


def learn_sparse(
    channel: object, basis: OperatorBasis, *, epsilon: float, **options: Unpack[Options]
) -> BasisResult:
    """Lemma B.5: list every entry above epsilon, and none below epsilon/6."""
    circuit, backend, rest = _prepared(channel, basis, epsilon, options)
    if _takes_rotated_route(basis, options):
        asked = rest | {"above": min(epsilon, 1), "epsilon": epsilon / 3}
        found = _learn_rotated(circuit, basis, None, backend, asked)
    else:
        found = learn_transfer_matrix(channel, basis, epsilon=epsilon / 3, **options)
    found = found.cut(epsilon / 2)
    if found.unlisted_bound > epsilon * (1 + 1e-9):
        note = f"entries that are not listed may be as large as {found.unlisted_bound:.3g}"
        return replace(found, warnings=(*found.warnings, Caveat("list-incomplete", note)))
    return found


def learn_prediction(
    channel: object,
    basis: OperatorBasis,
    observable: object,
    input_state: object,
    *,
    epsilon: float | None = None,
    **options: Unpack[Options],
) -> BasisResult:
    """Corollary B.4: learn the entries behind tr(O·N(ρ)), so that `total` is within epsilon."""
    _prepared(channel, basis, epsilon, options)
    operator, state = observable_terms(basis, observable), state_terms(basis, input_state)
    growth = float(np.abs(operator.coefficients).sum() * np.abs(state.coefficients).sum())
    if not growth:
        raise InputError("the observable is zero, and so is its prediction. Give another")
    finer = None if epsilon is None else epsilon / growth
    entries = needed_entries(operator, state)
    found = learn_transfer_matrix(channel, basis, entries, epsilon=finer, **options)
    return replace(found, totals=(found.predict(observable, input_state),))


def plan(
    channel: object,
    basis: OperatorBasis,
    entries: object = None,
    *,
    epsilon: float | None = None,
    above: float | None = None,
    **options: Unpack[Planning],
) -> Run:
    """A run for a laboratory, of `entries` (by default all) or of those `above` a magnitude.

    Rotations are gates around the subject, so they need not be Clifford at any width.
    """
    _check(epsilon, options, Planning)
    circuit, rest = read_channel(channel, basis), dict[str, Any](options)
    wanted = basis.wanted("all" if entries is None else entries)
    if above is not None and not (entries is None and basis.is_rotated):
        raise InputError("`above` searches a rotated Pauli basis, and goes with no entries")
    if basis.is_rotated:
        frame = Frame(basis)
        circuit, rest = frame.around(circuit), {"method": "two-copy", "above": above} | rest
        paulis = frame.paulis_of(wanted) if above is None else None
    else:
        paulis, growth = conversion_needs(basis, wanted)
        epsilon = None if epsilon is None else epsilon / growth
    return Run.plan("channel", circuit, paulis, epsilon=epsilon, **rest)


def read_run(run: Run, basis: OperatorBasis, entries: object = None) -> BasisResult:
    """The answer of a run from `plan`, which must be given the basis that it was planned with."""
    if not basis.is_rotated:
        return convert(run.estimate(), basis, "all" if entries is None else entries)
    frame = Frame(basis)
    paulis = None if entries is None else frame.paulis_of(basis.wanted(entries))
    return frame.read(run.estimate(paulis))


def _takes_rotated_route(basis: OperatorBasis, options: Options) -> bool:
    route = options.get("route")
    return route == "rotated-pauli" if route else basis.is_rotated and not _tunes_shadows(options)


def _tunes_shadows(options: Options) -> bool:
    return options.get("copies") is not None or "audit" in options


def _check(epsilon: float | None, options: Planning, allowed: type) -> None:
    if unknown := set(options) - set(allowed.__annotations__):
        choices = ", ".join(allowed.__annotations__)
        raise TypeError(f"unknown keyword {unknown.pop()!r}; the choices are {choices}")
    if epsilon is not None and not 1e-12 <= epsilon < math.inf:
        raise InputError(f"epsilon must be a positive number, such as 0.05; got {epsilon}")
    check_delta(options.get("delta", 0.05))


def _prepared(
    channel: object, basis: OperatorBasis, epsilon: float | None, options: Options
) -> tuple[Circuit, object, dict[str, Any]]:
    """The subject, the back end, and the keywords that `learn_channel` takes."""
    _check(epsilon, options, Options)
    route, backend = options.get("route"), options.get("backend")
    if route not in (None, *get_args(Route)):
        raise InputError(f"there is no route {route!r}; choose from {', '.join(get_args(Route))}")
    if route not in (None, "shadow-tomography") and _tunes_shadows(options):
        raise InputError("`copies` and `audit` go with the route 'shadow-tomography'")
    circuit, backend = read_channel(channel, basis), Simulator() if backend is None else backend
    if isinstance(backend, Simulator):
        # The noise belongs to the subject's gates, and not to the rotations around them.
        circuit = Circuit(circuit.qubits, tuple(with_noise(circuit.gates, backend.noise)))
        backend = replace(backend, noise=0.0)
    return circuit, backend, {k: v for k, v in options.items() if k in Planning.__annotations__}


def _learn_rotated(
    circuit: Circuit, basis: OperatorBasis, wanted: Wanted | None, backend: object, options: Any
) -> BasisResult:
    frame = Frame(basis)
    rotated, paulis = frame.around(circuit), None if wanted is None else frame.paulis_of(wanted)
    if isinstance(backend, Simulator) and first_non_clifford(rotated.gates) is not None:
        rotated = fused(rotated)
        try:
            backend.load(rotated, True)
        except InputError as error:
            raise OutOfReachError(
                f"with the basis's rotations around it, {error}. `bases.plan` makes that plan; "
                "a wide simulation needs Clifford rotations"
            ) from None
    asked = {"method": "two-copy"} | options
    return frame.read(learn_channel(rotated, paulis, backend=backend, **asked))


def _learn_by_shadows(
    circuit: Circuit,
    basis: OperatorBasis,
    wanted: Wanted,
    epsilon: float | None,
    backend: object,
    options: Options,
) -> BasisResult:
    if not isinstance(backend, Simulator) or backend != Simulator(seed=backend.seed):
        raise OutOfReachError(
            "stored copies need the simulator, with no noise outside the channel. Use the route "
            "'converted'"
        )
    planned = ("queries", "method", "calibrate", "max_queries", "path")
    if epsilon is None or any(options.get(key) for key in planned):
        raise OutOfReachError(
            f"shadow tomography takes epsilon, and none of {', '.join(planned)}. Use the route "
            "'converted'"
        )
    seed, copies = Simulator(seed=options.get("seed", backend.seed)).seed, options.get("copies")
    device, learner = np.random.default_rng(seed).spawn(2)
    source = shadows.choi_copies(circuit, device)
    copies = shadows.register_size(basis, epsilon) if copies is None else copies
    if copies > source.most_copies or epsilon < shadows.LEAST_EPSILON:
        raise OutOfReachError(
            f"epsilon {epsilon:.3g} takes a register of "
            f"{max(copies, shadows.register_size(basis, epsilon)):,} copies, and at most "
            f"{source.most_copies} of this Choi state can be simulated. Raise epsilon, or use the "
            "route 'converted'"
        )
    entries = basis.all_entries() if wanted == "all" else wanted
    delta, audit = options.get("delta", 0.05), options.get("audit", True)
    return shadows.learn_by_shadows(source, basis, entries, epsilon, delta, copies, audit, learner)
