"""Do the intervals hold at their stated rate, and how much wider are they than they need be?

Usage: python benchmarks/audit.py [PART OF A CASE'S NAME ...]; RUNS=20 for a quick look.

Each case runs with delta 0.05 on three chips. A run's score is the least factor on all its
half-widths that would still cover every true value. The statistical part of the intervals is too
wide by one over the 95th percentile of its own score. A case is erratic if one run in 50 has
intervals far wider than the median's.
"""

import itertools
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from typing import NamedTuple

import audit_energies
import audit_limits
import layer_truth
import models
import numpy as np
import stim
from audit_scores import CHIPS, Verdict, finished, of_estimate, of_rows, planned, prepared
from hamiltonians import random_terms
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    PTM,
    Kraus,
    Pauli,
    Statevector,
    partial_trace,
    process_fidelity,
    state_fidelity,
)
from scipy.stats import binom

import bellscope as bs
from bellscope.formats.circuits import read_subject
from bellscope.runs.record import Delivery

RUNS, DELTA = 200, 0.05
FEWER_RUNS = {"structured quenches": 4, "structured": 20, "quenches": 40, "errors": 100}
"""For the slow cases, by the start of their names."""
MOST_EXCESS, MOST_ERRATIC = 2.0, 3.0
TERMS = {"XY": 0.8, "IZ": -0.5, "YI": 0.3, "ZZ": 0.05, "XI": -0.01}
WIDE_TERMS = {label.ljust(7, "I"): size for label, size in TERMS.items()}
JOINT_DECAY = {"terms": models.ising(3), "epsilon": 0.02, "decay": {"pair_dephasing": 0.05}}
OBSERVABLE = {"ZI": 0.5, "IY": 0.75, "XX": -0.25, "ZY": 1.125, "YZ": -0.625}


@cache
def state(name):
    """`edges` has values near ±1, near 0, and near the epsilon of 0.15."""
    circuit = QuantumCircuit(2)
    circuit.ry({"generic": 0.7, "edges": 0.15}[name], 0)
    circuit.cx(0, 1)
    circuit.rx({"generic": 0.9, "edges": 3.0}[name], 1)
    return circuit


@cache
def channel():
    turn = QuantumCircuit(1)
    turn.u(0.5, 0.2, 0.9, 0)
    return Kraus([np.diag([1, 0.9]), np.array([[0, 0.19**0.5], [0, 0]])]).compose(turn), turn


@cache
def true_value(subject, chip, label):
    if subject != "channel":
        return prepared(state(subject), chip).expectation_value(Pauli(label[::-1])).real
    return PTM(channel()[0]).data["IXYZ".index(label[-1]), "IXYZ".index(label[0])].real


def rows_case(subject, chip, seed, rows="all", **question):
    kind, source = ("channel", channel()[0]) if subject == "channel" else ("state", state(subject))
    result = finished(kind, source, rows, chip, seed, **question).estimate()
    return of_rows(result, partial(true_value, subject, chip))


def stated_case(chip, seed):
    known = {} if chip == "perfect" else {"preparation_error": CHIPS[chip]().init_error}
    return rows_case("edges", chip, seed, epsilon=0.02, **known)


def looks_case(chip, seed):
    """Every answer along the way has to hold: one after each 25th of a round's shots."""
    run = planned("state", state("generic"), "all", chip, seed, queries=20_000, method="direct")
    record, rng = run._record, np.random.default_rng(seed)
    loaded = CHIPS[chip]().load(read_subject(state("generic"), "state"), choi=False)
    found = []
    for look in range(1, 26):
        for_now = record.rounds[0].shots * look // 25 - record.taken(0)
        deliveries = []
        for number, own in enumerate(np.split(for_now, record.rounds[0].starts[1:-1])):
            block, rows = record.rounds[0].blocks[number], np.flatnonzero(own)
            shots = loaded.sample(block, rows, own[rows], rng, np.full(len(rows), look / 25))
            deliveries.append(Delivery(number, rows, own[rows], shots))
        record.add_batch(0, deliveries)
        found.append(of_rows(run.estimate(), partial(true_value, "generic", chip)))
    return Verdict(*np.max(found, axis=0)[:2], found[-1].width)


def sum_case(is_planned, chip, seed, **question):
    asked = {"rows": None, "observable": OBSERVABLE} if is_planned else {"rows": "all"}
    run = finished("state", state("generic"), chip=chip, seed=seed, **asked, **question)
    true = sum(size * true_value("generic", chip, label) for label, size in OBSERVABLE.items())
    return of_estimate(run.estimate(observable=OBSERVABLE).total, true)


def search_case(afterwards, chip, seed):
    asked = {"queries": 3000, "method": "two-copy"} if afterwards else {"above": 0.5}
    run = finished("state", state("generic"), ["XX"] if afterwards else None, chip, seed, **asked)
    result, truth = (
        run.discover(0.3) if afterwards else run.estimate(),
        partial(true_value, "generic", chip),
    )
    unlisted = {"".join(p) for p in itertools.product("IXYZ", repeat=2)} - {"II", *result.labels}
    missed = max(abs(truth(label)) for label in unlisted) > result.details["unlisted_bound"]
    return of_rows(result, truth, missed)


def fidelity_case(wide, chip, seed):
    if wide:
        layer = stim.Circuit("S 0\nCX 0 1 2 3 4 5")
        subject, true = layer + stim.Circuit("DEPOLARIZE1(0.05) 0 1 2 3 4 5"), 0.95**6
    else:
        (subject, layer), true = channel(), process_fidelity(*channel()[:1], Kraus(channel()[1]))
    run = finished("channel", subject, None, chip, seed, intended=layer, queries=1500, max_depth=1)
    return of_estimate(run.estimate().total, true)


def layer_verdict(result, ideal, rates, angles=()):
    """For all rows, gates and angles at once."""
    true = dict(
        zip(result.labels, layer_truth.orbit_rates(ideal, rates, result.labels), strict=True)
    )
    found = [of_rows(result, true.get)]
    for gate in result.gates + result.idle:
        found.append(of_estimate(gate, layer_truth.infidelity(rates, gate.qubits, angles)))
    found += [of_estimate(angle, angles[angle.pauli]) for angle in result.angles or ()]
    # Widths are given in units of 1e-3.
    return Verdict(*np.max(found, axis=0) * [1, 1, 1e3])


def errors_case(layer, chip, seed, hidden=(), **how):
    ideal = stim.Circuit(layer)
    qubits, rng = ideal.num_qubits, np.random.default_rng(seed)
    rates = layer_truth.chain_rates(qubits, rng) | dict(hidden)
    question = {"intended": ideal, "errors": True, "coupling": layer_truth.chain(qubits), **how}
    run = finished("channel", layer_truth.noisy(ideal, rates), None, chip, seed, **question)
    rates = layer_truth.with_twirl_errors(rates, qubits, CHIPS[chip]().one_qubit_error)
    return layer_verdict(run.estimate(), ideal, rates)


def angles_case(gate, size, chip, seed, **how):
    angles, rates = layer_truth.random_gate_errors(np.random.default_rng(seed), angle=size)
    ideal = stim.Circuit(f"{gate.upper()} 0 1")
    subject = layer_truth.rotated_gates(gate, [angles], [rates])
    question = {"intended": ideal, "errors": True, "coherent": True, **how}
    result = finished("channel", subject, None, chip, seed, **question).estimate()
    rates = layer_truth.with_twirl_errors(rates, 2, CHIPS[chip]().one_qubit_error)
    return layer_verdict(result, ideal, rates, angles)


def unsteady_case(chip, seed, **fault):
    """The truth is the first call's errors, and with drift their mean."""
    ideal, rng = stim.Circuit("CZ 0 1"), np.random.default_rng(seed)
    rates, readout = layer_truth.chain_rates(2, rng), np.mean(CHIPS[chip]().readout_error)
    records = layer_truth.decay_records(ideal, rates, rng, readout=readout, **fault)
    result = bs.Run.from_records(list(records), "bits").estimate(errors=True, intended=ideal)
    rates |= {p: rates[p] + fault.get("leakage", 0) / 4 for p in ("XI", "YI", "ZI")}
    gate = result.gates[0]
    return Verdict(
        *np.array(of_estimate(gate, layer_truth.infidelity(rates, (0, 1)))) * [1, 1, 1e3]
    )


def repeated_fidelity_case(chip, seed):
    """Errors between the gates that are too weak to find must not pass for several errors."""
    ideal = layer_truth.ideal_chain(6)
    rates = layer_truth.chain_rates(6, np.random.default_rng(seed))
    subject, how = layer_truth.noisy(ideal, rates), {"method": "repeats", "epsilon": 1e-3}
    run = finished("channel", subject, None, chip, seed, intended=ideal, **how)
    true = np.prod([(1 + np.exp(-2 * rate)) / 2 for rate in rates.values()])
    return Verdict(*np.array(of_estimate(run.estimate().fidelity, true)) * [1, 1, 1e3])


def ghz_case(chip, seed):
    ideal, real = QuantumCircuit(5), QuantumCircuit(5)
    for circuit in (ideal, real):
        circuit.h(0)
        circuit.cx(range(4), range(1, 5))
    real.rx(0.5, 2)
    run = finished("state", real, None, chip, seed, intended=ideal, epsilon=0.005, method="direct")
    return of_estimate(
        run.estimate().total, state_fidelity(prepared(real, chip), Statevector(ideal))
    )


def entropy_case(method, chip, seed):
    how = {"entropy": [[0], [0, 1]], "epsilon": 0.1, "method": method}
    result = finished("state", state("generic"), None, chip, seed, **how).estimate()
    whole = prepared(state("generic"), chip)
    true = -np.log2([partial_trace(whole, [1]).purity().real, whole.purity().real])
    return Verdict(*np.max([of_estimate(r, t) for r, t in zip(result, true, strict=True)], axis=0))


def purity_case(method, chip, seed):
    run = finished("state", state("generic"), "all", chip, seed, queries=20_000, method=method)
    true = partial_trace(prepared(state("generic"), chip), [1]).purity().real
    return of_estimate(run.properties([0])["purity"], true)


def hamiltonian_case(chip, seed, terms=TERMS, known=False, method="interference", **question):
    listed = list(terms) if known else None
    run = finished("hamiltonian", terms, listed, chip, seed, method=method, **question)
    return of_terms(run.estimate(), terms)


def of_terms(result, terms):
    unlisted = max((abs(size) for p, size in terms.items() if p not in result.labels), default=0)
    return of_rows(result, lambda label: terms.get(label, 0), unlisted > result.unlisted_bound)


def quench_case(chip, seed, terms, known=False, unit=1.0, **question):
    """With each qubit's rates. Widths are those of the terms, in the `unit`."""
    listed, rates = list(terms) if known else None, question.get("decay", {})
    result = finished(
        "hamiltonian", terms, listed, chip, seed, no_ancillas=True, **question
    ).estimate()
    found = of_terms(result, terms)
    scores = [of_estimate(row, rates.get(row.rate, 0))[:2] for row in result.decay or ()]
    return Verdict(*np.max([found[:2], *scores], axis=0), found.width / unit)


def chain_case(qubits, chip, seed, **question):
    distant = [({0: "X", qubits - 2: "Y"}, 0.2), ({1: "Z", qubits - 1: "Z"}, -question["epsilon"])]
    return quench_case(
        chip, seed, models.random_chain(qubits, seed, distant), max_weight=2, **question
    )


def long_case(chip, seed):
    terms = random_terms(np.random.default_rng(seed), 6, 20)
    return quench_case(chip, seed, terms, known=True, unit=1e-3, epsilon=5e-4, max_time=1000)


def dissipator_case(chip, seed):
    """A jump operator of weight 2, and collective dephasing."""
    terms, decay = {"XI": 1.0, "IX": 1.0, "ZZ": 1.0}, {"jumps": ["0.2 ZZ", "0.1 Z0 + 0.1 Z1"]}
    true = {("ZZ", "ZZ"): 0.04, ("ZI", "ZI"): 0.01, ("IZ", "IZ"): 0.01, ("ZI", "IZ"): 0.01}
    run = finished("hamiltonian", terms, None, chip, seed, decay, epsilon=0.015, dissipators=2)
    result = run.estimate()
    found = [of_estimate(row, true.get(row.paulis, 0)) for row in result.dissipators]
    found += [of_estimate(row.imaginary, 0) for row in result.dissipators]
    return Verdict(*np.max([*found, of_terms(result, terms)], axis=0))


def model_case(chip, seed):
    def ions(strength=0.8, alpha=1.0, field=0.5):
        terms = models.ions(4, alpha).items()
        return {p: size * (field if "Z" in p else strength) for p, size in terms}

    result = finished(
        "hamiltonian", models.ions(4), None, chip, seed, model=ions, epsilon=0.01
    ).estimate()
    pairs = zip(result.parameters, (1.0, 1.2, 1.0), strict=True)
    return Verdict(*np.max([of_estimate(row, true) for row, true in pairs], axis=0))


def prediction_case(chip, seed):
    """Two commuting terms turn Y0 by one angle, and dephasing shrinks it."""
    terms, decay = {"ZI": 0.6, "ZZ": -0.2, "IZ": 0.3}, {"dephasing": 0.03}
    run = finished(
        "hamiltonian", terms, list(terms), chip, seed, decay, epsilon=0.01, no_ancillas=True
    )
    true = np.sin(2 * (0.6 + 0.2) * 8) * np.exp(-0.03 * 8)
    return of_estimate(run.estimate().predict("Y0", "+1", 8), true)


def structured_case(terms, epsilon, chip, seed):
    terms = models.with_weak_terms(terms, epsilon, np.random.default_rng(seed))
    return hamiltonian_case(chip, seed, terms, epsilon=epsilon)


def cases():
    """Each takes a chip's name and a seed."""
    found = {}
    for method in ("direct", "entangling", "shadows", "two-copy"):
        how = (
            {"method": "direct", "entangling": True}
            if method == "entangling"
            else {"method": method}
        )
        found[f"state, {method}, near 0, ε and ±1"] = partial(
            rows_case, "edges", epsilon=0.15, **how
        )
        found[f"state, {method}, 200 queries"] = partial(rows_case, "generic", queries=200, **how)
        found[f"channel, {method}"] = partial(rows_case, "channel", epsilon=0.15, **how)
    return found | {
        "state, preparation error given": stated_case,
        "state, 25 looks at one round": looks_case,
        "channel, prepare-measure": partial(
            rows_case, "channel", epsilon=0.15, method="prepare-measure"
        ),
        "channel, pauli": partial(rows_case, "channel", rows="diagonal", epsilon=0.05),
        "observable, direct": partial(sum_case, True, epsilon=0.08),
        "observable, shadows": partial(sum_case, True, epsilon=0.08, method="shadows"),
        "observable, named afterwards": partial(sum_case, False, queries=20_000),
        "state, clifford-shadows": partial(
            rows_case, "generic", queries=300, method="clifford-shadows"
        ),
        "search, then signs": partial(search_case, False),
        "search, selected after measuring": partial(search_case, True),
        "fidelity, GHZ state": ghz_case,
        "fidelity, small gate": partial(fidelity_case, False),
        "fidelity, sampled entries": partial(fidelity_case, True),
        **audit_energies.CASES,
        **audit_limits.CASES,
        "limits, two copies in 250 circuits": partial(
            rows_case, "edges", epsilon=0.15, method="two-copy", max_circuits=250
        ),
        "limits, ε = 0.01 in 200 circuits": partial(
            rows_case, "generic", epsilon=0.01, max_circuits=200, min_shots=1000
        ),
        "limits, entangling in 150 circuits": partial(
            rows_case, "generic", shots=50_000, entangling=True, max_circuits=150
        ),
        "limits, channel from 3,000 shots": partial(rows_case, "channel", shots=3000),
        "limits, observable in 100 circuits": partial(
            sum_case, True, epsilon=0.02, max_circuits=100, min_shots=100
        ),
        "limits, errors in 250 circuits": partial(
            errors_case, "CZ 0 1", shots=250_000, max_circuits=250, min_shots=1000
        ),
        "limits, hamiltonian in 750 circuits": partial(
            hamiltonian_case, shots=10**5, max_circuits=750, min_shots=50
        ),
        "limits, quenches in 250 circuits": partial(
            quench_case, terms=TERMS, known=True, epsilon=0.02, max_circuits=250, min_shots=100
        ),
        "errors, one CZ, ε": partial(errors_case, "CZ 0 1", epsilon=2e-4),
        "errors, one CZ, 4,000 shots": partial(errors_case, "CZ 0 1", shots=4000),
        "errors, iSWAP, CX, S and idle": partial(
            errors_case, "ISWAP 0 1\nS 2\nCX 4 3\nI 5", shots=10**5
        ),
        "errors, hidden between three gates": partial(
            errors_case, "CZ 0 1 2 3 4 5 6 7", hidden={"IYIIXIIZ": 3e-4}, shots=10**5
        ),
        "errors, angles of CZ": partial(angles_case, "cz", 0.02, shots=10**5),
        "errors, angles of iSWAP, ε": partial(angles_case, "iswap", 0.01, epsilon=3e-3),
        "errors, leakage": partial(unsteady_case, leakage=0.004),
        "errors, drift": partial(unsteady_case, drift=0.7),
        "errors, fidelity by repeats": repeated_fidelity_case,
        "purity, two copies": partial(purity_case, "two-copy"),
        "purity, one copy": partial(purity_case, "direct"),
        "entropy, two copies": partial(entropy_case, "two-copy"),
        "entropy, one copy": partial(entropy_case, "shadows"),
        "hamiltonian, 2 qubits": partial(hamiltonian_case, epsilon=0.05),
        "hamiltonian, 2,000 queries": partial(hamiltonian_case, queries=2000),
        "hamiltonian, with decay": partial(hamiltonian_case, epsilon=0.05, decay={"damping": 0.05}),
        "hamiltonian, joint decay": partial(hamiltonian_case, **JOINT_DECAY),
        "hamiltonian, joint decay, known terms": partial(
            hamiltonian_case, known=True, **JOINT_DECAY
        ),
        "hamiltonian, 7 qubits": partial(hamiltonian_case, terms=WIDE_TERMS, queries=20_000),
        "hamiltonian, chebyshev": partial(
            hamiltonian_case, known=True, queries=10**5, method="chebyshev"
        ),
        "quenches, 2 qubits": partial(quench_case, terms=TERMS, epsilon=0.02),
        "quenches, 2,000 queries": partial(quench_case, terms=TERMS, known=True, queries=2000),
        "quenches, joint decay": partial(quench_case, known=True, **JOINT_DECAY),
        "quenches, norm bound 5 times too low": partial(
            quench_case, terms=models.rydberg(3), known=True, epsilon=1.0, norm_bound=15
        ),
        "quenches, a power law": model_case,
        "quenches, dissipators": dissipator_case,
        "quenches, a prediction": prediction_case,
        "structured quenches: 6-qubit chain, on a grid": partial(
            chain_case, 6, epsilon=0.03, min_time=0.1, time_step=0.05
        ),
        "structured quenches: 12-qubit chain": partial(chain_case, 12, epsilon=0.05),
        "structured quenches: 11 ions": partial(
            quench_case, terms=models.ions(11), known=True, epsilon=0.04
        ),
        "structured quenches: long times, 6 qubits": long_case,
        "structured quenches: Z and weak ZZ, 5 qubits": partial(
            quench_case,
            terms=models.idling(5),
            unit=1e-3,
            known=True,
            epsilon=1e-4,
            decay={"damping": 1e-3, "dephasing": 5e-4},
        ),
        "structured: Ising, 7 qubits": partial(structured_case, models.ising(7), 0.03),
        "structured: Heisenberg, 8 qubits": partial(structured_case, models.heisenberg(8), 0.05),
        "structured: Hubbard, 8 qubits": partial(structured_case, models.hubbard(8), 0.05),
        "structured: Ising, 10 qubits": partial(structured_case, models.ising(10), 0.08),
    }


class Judgement(NamedTuple):
    held: int
    sound: bool
    """Whether so few would hold at the stated rate at least once in 1,000 audits."""
    excess: float
    width: float
    erratic: bool


def judge(name, chip, runs=RUNS):
    scores, statistical, widths = np.array([cases()[name](chip, seed) for seed in range(runs)]).T
    held = int(np.sum(scores <= 1 + 1e-9))
    excess = 1 / np.quantile(statistical, 1 - DELTA)
    sound = binom.cdf(held, runs, 1 - DELTA) > 1e-3
    usual, wide = np.quantile(widths, [0.5, 0.98])
    return Judgement(held, sound, excess, usual, wide > MOST_ERRATIC * usual)


def runs_of(name):
    fewer = (runs for start, runs in FEWER_RUNS.items() if name.startswith(start))
    return int(os.environ.get("RUNS") or next(fewer, RUNS))


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    names = [name for name in cases() if any(part in name for part in sys.argv[1:] or [""])]
    failed = False
    print(
        "| Case | Runs | Held: perfect | noisy | typical | Too wide by: perfect | noisy "
        "| Median width: perfect | typical |\n" + "|---" * 9 + "|"
    )
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = {name: [pool.submit(judge, name, c, runs_of(name)) for c in CHIPS] for name in names}
        for name, three in jobs.items():
            held, sound, excess, width, erratic = zip(*(job.result() for job in three), strict=True)
            fault = "" if all(sound) else " FAILS"
            fault += " TOO WIDE" if max(excess[:2]) > MOST_EXCESS else ""
            fault += " ERRATIC" if any(erratic) else ""
            failed |= bool(fault)
            cells = [name + fault, runs_of(name), *held, *(f"{own:.2f}" for own in excess[:2])]
            cells += [f"{width[0]:.3f}", f"{width[2]:.3f}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    sys.exit(failed)
