"""Our series of Pauli strings beside monoprop, on what a fit of quenches needs from either.

That is one qubit's mean in each of many product inputs, with all derivatives. monoprop follows
rotations and starts from a basis state. So it gets a product formula, and each input is a circuit
of its own, with its letters renamed. It has no dissipation, which is left out of ours here too.
"""

import time

import models
import numpy as np
from harness import main, report

from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.series import Series
from bellscope.kernels.heisenberg import Pruning
from bellscope.paulis.lists import PauliList

QUBITS, TIME, CIRCUITS, TRIED, STEPS = 50, 0.33, 750, 12, 3
TERMS = models.random_chain(QUBITS, 1)
PAULIS, SIZES = PauliList.from_labels(TERMS), np.array(list(TERMS.values()))


def _ours(circuits, pruning):
    series = Series(Model(PAULIS, SIZES), np.ones(QUBITS), circuits, pruning)
    series.mean([0])
    start = time.perf_counter()
    return series.mean([QUBITS // 2]).value, time.perf_counter() - start


def _theirs(circuits, row, least):
    """Turning X, Y and Z round cyclically until each input is Z changes no product."""
    import monoprop as mp

    def renamed(codes):
        turned = (codes.astype(int) - circuits.inputs[row] - 1) % 3 + 1
        on = np.flatnonzero(codes)
        letters = "".join("IXYZ"[code] for code in turned[on])
        return mp.PauliOperator({mp.Pauli(letters, on.tolist()): 1.0}, QUBITS)

    forth = [mp.ExpGate(renamed(codes), index=k) for k, codes in enumerate(PAULIS.codes)]
    angles = (-SIZES * TIME / STEPS / 2).tolist()
    start = np.flatnonzero(circuits.negative[row]).tolist()
    circuit = mp.Circuit((forth + forth[::-1]) * STEPS, QUBITS, angles, start)
    observable = renamed(circuits.bases[row] * (np.arange(QUBITS) == QUBITS // 2))
    began = time.perf_counter()
    propagator = mp.PauliPropagator(observable, start, cutoff=QUBITS, lower_atol=least)
    propagator.build_graph(circuit)
    value, _ = propagator.expectation_value_and_gradient(angles)
    return value, time.perf_counter() - began


def against_monoprop():
    rng = np.random.default_rng(0)
    ranges = (1, 4), (0, 2), (1, 4), (0, 1)
    letters = (rng.integers(low, high, (CIRCUITS, QUBITS), np.uint8) for low, high in ranges)
    circuits = Quenches(*letters, np.full(CIRCUITS, TIME), np.ones(CIRCUITS))
    true = _ours(circuits, Pruning(1e-6, np.inf, 1.0))[0]
    ours, seconds = _ours(circuits, Pruning(4e-4, 0.009, 1.15))
    theirs, each = np.array([_theirs(circuits, row, 1e-4) for row in range(TRIED)]).T
    report(
        f"One qubit's mean and derivatives in {CIRCUITS} quenches of a {QUBITS}-qubit chain",
        f"{1e3 * seconds:.1f} ms with an rms error of {np.std(ours - true):.1e}; monoprop "
        f"{1e3 * np.median(each):.1f} ms for each circuit, "
        f"with {np.std(theirs - true[:TRIED]):.1e}",
        "half of monoprop's time",
        seconds < CIRCUITS * np.median(each) / 2,
    )


if __name__ == "__main__":
    main(against_monoprop)
