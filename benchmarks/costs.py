"""A lab's limits, forecasts against the runs that follow, and fidelities to wide states."""

from functools import partial

import models
import numpy as np
import stim
from audit_limits import true_entry, two_qubit_gate
from audit_scores import of_rows
from harness import SHARED, brickwork, main, random_paulis, report, timed
from qiskit.circuit.library import efficient_su2
from stabilizer_truth import stabilizer_fidelity

import bellscope as bs

FORECAST_FACTOR = 1.5
POOR_CHIP = {"readout_error": (0.02, 0.09), "readout_tilt": 0.08, "overrotation": 0.1, "drift": 0.6}
INCOHERENT = {"overrotation": 0, "readout_tilt": 0, "register_mismatch": 0}
"""Rotations can be simulated on few qubits only."""


def ghz(qubits):
    return stim.Circuit("H 0\n" + "".join(f"CX {k} {k + 1}\n" for k in range(qubits - 1)))


def graph_state(side):
    """On a square lattice."""
    sites = np.arange(side**2).reshape(side, side)
    edges = np.r_[
        np.c_[sites[:-1].ravel(), sites[1:].ravel()],
        np.c_[sites[:, :-1].ravel(), sites[:, 1:].ravel()],
    ]
    circuit = stim.Circuit()
    circuit.append("H", range(side**2))
    circuit.append("CZ", edges.ravel())
    return circuit


def spent(run):
    shots = np.concatenate([round_.shots for round_ in run._record.rounds])
    return len(shots), int(shots.sum()), int(shots.min())


def gate():
    """Also on a chip whose readout and rotations are far worse than the typical one's."""
    limits, runs = {"epsilon": 0.05, "max_circuits": 400, "min_shots": 100}, 40
    for name, faults in {"typical": {}, "poor": POOR_CHIP}.items():
        costs, held, reached = [], 0, 0
        for seed in range(runs):
            run = bs.Run.plan("channel", two_qubit_gate()[0], "all", seed=seed, **limits)
            result = run.execute(bs.Simulator.typical(seed=seed, **faults)).estimate()
            costs.append(spent(run))
            held += of_rows(result, true_entry).score <= 1
            reached += all(row.high - row.low <= 0.1 + row.systematic + 1e-9 for row in result)
        circuits, shots, least = np.transpose(costs)
        report(
            f"Two-qubit gate, {name} chip",
            f"{circuits.max()} circuits of at least {least.min()}, {np.median(shots):.2g} shots; "
            f"{held} of {runs} held, {reached} reached ε",
            "400 circuits of at least 100; at least 35 and 38",
            circuits.max() <= 400 and least.min() >= 100 and held >= 35 and reached >= 38,
        )


def stabilizer_states():
    readout = {"readout_error": (0.01, 0.02)}
    for name, ideal, chip, runs in (
        ("GHZ-30, readout errors", ghz(30), bs.Simulator(noise=0.002, **readout), 20),
        ("GHZ-30, typical chip", ghz(30), bs.Simulator.typical(noise=0.002, **INCOHERENT), 20),
        (
            "Graph state of 100, readout errors",
            graph_state(10),
            bs.Simulator(noise=5e-4, **readout),
            5,
        ),
        (
            "Graph state of 100, typical chip",
            graph_state(10),
            bs.Simulator.typical(noise=5e-4, **INCOHERENT),
            2,
        ),
    ):
        true = stabilizer_fidelity(ideal, ideal, chip.init_error, chip.noise)
        costs, found = [], []
        for seed in range(runs):
            run = bs.Run.plan("state", ideal, intended=ideal, epsilon=0.05, seed=seed)
            found.append(
                run.execute(bs.Simulator(**vars(chip) | {"seed": seed})).estimate().fidelity
            )
            costs.append(spent(run))
        circuits, shots, _ = np.transpose(costs)
        held = sum(each.low <= true <= each.high for each in found)
        widest = max(each.high - each.low - each.systematic for each in found)
        first = found[0]
        report(
            name,
            f"at most {circuits.max()} circuits, {np.median(shots):.2g} shots; true {true:.3f}, "
            f"first {first.value:.3f} [{first.low:.3f}, {first.high:.3f}], systematic "
            f"{first.systematic:.3f}; {held} of {runs} held",
            "1,000 circuits, ε = 0.05",
            circuits.max() <= 1000 and widest <= 0.1 and held >= 0.8 * runs,
        )


def forecast_cases():
    """Each has the kind, the subject, its qubits, the rows, the question and the chip's faults."""
    rng = np.random.default_rng(1)
    ansatz = efficient_su2(4, reps=2)
    ansatz = ansatz.assign_parameters(rng.uniform(0, 3, ansatz.num_parameters))
    layer, wide = stim.Circuit("CZ " + " ".join(map(str, range(20)))), brickwork(rng, 12, 6)
    noisy, chain = INCOHERENT | {"noise": 0.004}, models.random_chain(4, seed=3)
    gate, few = two_qubit_gate()[0], {"max_circuits": 400, "min_shots": 100}
    energy = {"observable": SHARED / "data/molecules/h2-4.txt", "epsilon": 0.005}
    return {
        "two-qubit gate": ("channel", gate, 2, "all", {"epsilon": 0.05}, {}),
        "the same in 400 circuits": ("channel", gate, 2, "all", {"epsilon": 0.05} | few, {}),
        "the same, poor chip": ("channel", gate, 2, "all", {"epsilon": 0.05}, POOR_CHIP),
        "the same, entangling": (
            "channel",
            gate,
            2,
            "all",
            {"epsilon": 0.05, "entangling": True},
            {},
        ),
        "a gate's diagonal": ("channel", "I 0 1 2", 3, "diagonal", {"epsilon": 0.01}, noisy),
        "4-qubit state": ("state", ansatz, 4, "all", {"epsilon": 0.05}, {}),
        "the same from 1e5 queries": ("state", ansatz, 4, "all", {"queries": 10**5}, {}),
        "300 light Paulis": (
            "state",
            wide,
            12,
            random_paulis(rng, 300, 12, [1, 2]),
            {"epsilon": 0.05},
            noisy,
        ),
        "5,000 heavy Paulis": (
            "state",
            wide,
            12,
            random_paulis(rng, 5000, 12, [8]),
            {"epsilon": 0.2},
            noisy,
        ),
        "search": ("state", ghz(5), 5, None, {"above": 0.3}, noisy),
        "H₂'s energy": ("state", "X 0 1\nI 3", 4, None, energy, {}),
        "GHZ-30's fidelity": (
            "state",
            ghz(30),
            30,
            None,
            {"intended": ghz(30), "epsilon": 0.05},
            noisy,
        ),
        "GHZ-12's entropies": (
            "state",
            ghz(12),
            12,
            None,
            {"entropy": "cuts", "epsilon": 0.2},
            noisy,
        ),
        "a layer's errors": (
            "channel",
            layer,
            20,
            None,
            {"intended": layer, "errors": True, "epsilon": 3e-4},
            noisy,
        ),
        "a layer's fidelity": (
            "channel",
            layer,
            20,
            None,
            {"intended": layer, "epsilon": 0.003},
            noisy,
        ),
        "Hamiltonian, interference": (
            "hamiltonian",
            chain,
            4,
            None,
            {"epsilon": 0.02, "method": "interference"},
            {},
        ),
        "Hamiltonian, known terms": (
            "hamiltonian",
            chain,
            4,
            list(chain),
            {"epsilon": 0.01, "no_ancillas": True},
            {},
        ),
        "Hamiltonian, 8 qubits": (
            "hamiltonian",
            models.ising(8),
            8,
            None,
            {"epsilon": 0.05, "method": "interference"},
            INCOHERENT,
        ),
    }


def forecasts():
    """`preview` knows the subject, and `budget` does not; but a Hamiltonian's cost needs it."""
    for name, (kind, subject, qubits, rows, question, faults) in forecast_cases().items():
        chip, run = (
            bs.Simulator.typical(seed=7, **faults),
            bs.Run.plan(kind, subject, rows, seed=5, **question),
        )
        budget = partial(bs.budget, kind, qubits, rows, backend=chip, **question)
        found, seconds = timed(
            partial(budget, subject=subject) if kind == "hamiltonian" else budget
        )
        known = {"budget": found[0], "preview": run.preview(chip).forecast}
        blind = {}
        if kind == "hamiltonian":
            blind["by its norm alone"] = budget(norm_bound=run.options["norm_bound"])[0]
        circuits, shots, _ = spent(run.execute(chip))
        ratios = {by: (f.circuits / circuits, f.shots / shots) for by, f in (known | blind).items()}
        shown = "; ".join(
            f"{by} {first:.2f} and {second:.2f}" for by, (first, second) in ratios.items()
        )
        report(
            f"Forecast, {name}",
            f"{circuits:,} circuits and {shots:.2g} shots; {shown} times that; "
            f"budget in {seconds:.1f} s",
            f"within a factor of {FORECAST_FACTOR}",
            np.abs(np.log([ratios[by] for by in known])).max() <= np.log(FORECAST_FACTOR),
        )


if __name__ == "__main__":
    main(gate, stabilizer_states, forecasts)
