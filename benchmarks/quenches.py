"""Learning Hamiltonians without ancillas, with 1% and 2% readout errors and as `plan` does it."""

import models
import numpy as np
from hamiltonians import judge, random_terms
from harness import isolated, main, report, timed

import bellscope as bs

READOUT = {"readout_error": (0.01, 0.02)}


def learned(terms, known=False, faults=None, seed=1, **question):
    """The answer, the run's circuits and its seconds, simulation included."""

    def work():
        listed = list(terms) if known else None
        run = bs.Run.plan("hamiltonian", terms, listed, no_ancillas=True, seed=seed, **question)
        result = run.execute(bs.Simulator(seed=seed, **READOUT, **faults or {})).estimate()
        return result, sum(round_["circuits"] for round_ in run.rounds)

    (result, circuits), seconds = timed(work)
    return result, circuits, seconds


def _figures(terms, question):
    """The Hamiltonian may have terms beyond the searched weight, of which nothing is claimed."""
    result, circuits, seconds = learned(terms, **question)
    most = question.get("max_weight", np.inf)
    error, holds = judge(result, {p: a for p, a in terms.items() if len(p) - p.count("I") <= most})
    rates = question.get("faults", {})
    missed = [row for row in result.decay if not row.low <= rates.get(row.rate, 0) <= row.high]
    widest = float((result.columns.high - result.columns.low).max()) / 2
    text = (
        f"{result.queries:.2g} queries, {circuits} circuits, error {error:.2g}, half-width "
        f"{widest:.2g}, {len(result)} rows, bound {result.unlisted_bound:.2g}, intervals hold: "
        f"{holds}, rates missed: {len(missed)}, {seconds:.0f} s "
        f"{[caveat.code for caveat in result.warnings] or ''}"
    )
    is_right = holds and not missed and widest <= question["epsilon"] and not result.warnings
    return text, is_right, result.queries, circuits, seconds


def _run(work, terms, queries, circuits=np.inf, minutes=np.inf, **question):
    (text, is_right, *cost), megabytes = isolated(_figures, terms, question)
    limits = {"queries": queries, "circuits": circuits, "s": 60 * minutes}
    target = ", ".join(f"{most:.4g} {unit}" for unit, most in limits.items() if most < np.inf)
    is_cheap = all(own <= most for own, most in zip(cost, limits.values(), strict=True))
    report(work, f"{text}, {megabytes:.0f} MB", target, is_right and is_cheap and megabytes < 8000)


def eight_qubits():
    for seed in (1, 2, 3):
        distant = [({0: "X", 6: "Y"}, 0.2), ({2: "Z", 7: "Z"}, -0.15)]
        terms, clock = models.random_chain(8, seed, distant), {"min_time": 0.1, "time_step": 0.05}
        question = {"epsilon": 0.03, "max_weight": 2, "seed": seed, **clock}
        _run(f"An 8-qubit chain, seed {seed}", terms, 8e5, 1000, **question)


def fifty_qubits():
    _run("The 50-qubit chain", models.FIFTY_QUBITS, 4e5, epsilon=0.05, max_weight=2)


def hundred_qubits():
    hidden = {3: "X", 81: "Y"}, {10: "Z", 60: "Z"}, {35: "Y", 95: "X"}
    terms = models.random_chain(100, 1, [(letters, 0.05) for letters in hidden])
    _run("A 100-qubit chain", terms, 1e7, 2000, 30, epsilon=0.01, max_weight=2)


def ions():
    _run("20 ions, 210 terms", models.ions(20), 2e6, 1000, epsilon=0.02, known=True)


def long_times():
    for seed in (1, 2, 3):
        terms, question = random_terms(np.random.default_rng(seed), 6, 20), {"max_time": 1000}
        question |= {"epsilon": 5e-4, "known": True, "seed": seed}
        _run(f"6 qubits, 20 known terms, seed {seed}", terms, 1e5, **question)
    del question["known"]
    _run("The last, by a search of all 4,095 terms", terms, np.inf, **question)


def idle_qubits():
    kinds = {"Tφ": {"dephasing": 1e-3}, "T1 and Tφ": {"damping": 1e-3, "dephasing": 5e-4}}
    for name, faults in kinds.items():
        question = {"epsilon": 1e-4, "known": True, "faults": faults}
        _run(f"8 qubits, Z and weak ZZ, T2 = 1,000 by {name}", models.idling(8), 2e5, **question)


def jump_operator():
    terms, faults = models.ising(3), {"jumps": [{"ZZI": 0.05**0.5}]}
    result, circuits, seconds = learned(terms, faults=faults, epsilon=0.015, dissipators=2)
    rate, found = (
        result.dissipator("ZZI"),
        [r.paulis for r in result.dissipators if r.magnitude_low],
    )
    false = [
        p
        for p, row in zip(result.labels, result, strict=True)
        if row.magnitude_low and p not in terms
    ]
    report(
        "A 3-qubit Ising chain with the jump operator √0.05 Z0 Z1",
        f"{result.queries:.2g} queries, {circuits} circuits, {rate}, elements found {found}, "
        f"false terms {false}, {seconds:.0f} s",
        "the rate, and no false term",
        0 < rate.low <= 0.05 <= rate.high and len(found) == 1 and not false,
    )


def all_to_all():
    rng, terms = np.random.default_rng(0), {}
    for pair in ((j, k) for k in range(7) for j in range(k)):
        terms |= dict.fromkeys(
            (models.spelled(7, dict.fromkeys(pair, p)) for p in "XYZ"), rng.uniform(0.5, 1)
        )
    ways = {
        "any weight": {},
        "any weight, with decay": {"calibrate": True},
        "known terms": {"terms": list(terms)},
        "weight 2": {"max_weight": 2},
    }
    for name, how in ways.items():
        result, seconds = timed(
            lambda how=how: bs.learn_hamiltonian(terms, epsilon=0.05, seed=1, **how)
        )
        error, holds = judge(result, terms)
        text = f"{result.method}, {result.queries:.2g} queries, error {error:.2g}, {seconds:.0f} s"
        report(f"All-to-all Heisenberg on 7 qubits, {name}", text, "20 s", holds and seconds < 20)


def choice():
    cases = {
        "Z": {"Z": 0.8},
        "Ising, 3": models.ising(3),
        "random, 3": random_terms(np.random.default_rng(0), 3, 12),
        "Heisenberg, 4": models.heisenberg(4),
        "random, 5": random_terms(np.random.default_rng(0), 5, 15),
    }
    ratios = []
    for terms in cases.values():
        for listed, epsilon in ((own, e) for own in (list(terms), None) for e in (0.05, 0.015)):
            auto, *each = (
                bs.learn_hamiltonian(terms, listed, epsilon=epsilon, method=method, seed=1).queries
                for method in ("auto", "prepare-measure", "interference")
            )
            ratios.append(auto / min(each))
    text = f"the cheaper in {ratios.count(1)} of {len(ratios)}; at worst {max(ratios):.2f} times it"
    report("The method that auto takes", text, "1.5", max(ratios) <= 1.5)


if __name__ == "__main__":
    main(
        choice,
        all_to_all,
        jump_operator,
        long_times,
        idle_qubits,
        eight_qubits,
        fifty_qubits,
        ions,
        hundred_qubits,
    )
