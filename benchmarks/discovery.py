"""Finding large Paulis with no candidates."""

from functools import partial

import numpy as np
import stim
from harness import SHARED, WAYS, hidden_pauli, isolated, label, main, report, timed

import bellscope as bs


def _sixteen(kind):
    bits, hidden = hidden_pauli(np.random.default_rng(1), 16, 0.1, 20_000)
    run = bs.Run.from_bell_shots(bits, format="bits", kind=kind)
    bs.Run.from_bell_shots(bits[:, :16], format="bits").discover(0.3)
    result, seconds = timed(lambda: run.discover(0.25))
    return result.paulis.labels() == [hidden] and result.details["unlisted_bound"] < 1, seconds


def _numpy_transform(bits):
    values = np.random.default_rng(0).integers(0, 3, 1 << bits).astype(np.int32)
    for bit in range(bits):
        halves = values.reshape(-1, 2, 1 << bit)
        values = np.stack([halves[:, 0] + halves[:, 1], halves[:, 0] - halves[:, 1]], axis=1)


def exhaustive():
    theirs = timed(lambda: _numpy_transform(22), repeats=3)[1] / 2**22
    for kind, size in {"state": 16, "channel": 8}.items():
        (found, seconds), megabytes = isolated(_sixteen, kind)
        ratio = theirs / (seconds / 2**32)
        report(
            f"All 4.3e9 of a {size}-qubit {kind}, 20,000 shots",
            f"{seconds:.1f} s, {megabytes:.0f} MB, {ratio:.0f} times NumPy (4e6) per entry",
            "5 s, 1,000 MB, 20 times",
            found and seconds < 5 and megabytes < 1000 and ratio >= 20,
        )


def devices():
    folder = SHARED / "data" / "ibm-bell"
    if not folder.is_dir():
        print("skipped: the IBM data are absent")
        return
    for hidden in ("IYZZXYYIXY", "IZIZZXYYYXYZ", "ZIXIXXIZZZZZZIYI"):
        run = bs.Run.from_bell_shots(folder / f"hidden-pauli-{len(hidden)}.json", format="qiskit")
        result, seconds = timed(lambda run=run: run.discover(0.3))
        met = result.labels[:1] == [hidden] and seconds < 30
        report(f"IBM, {len(hidden)} qubits", f"{result.labels[:1]}, {seconds:.1f} s", hidden, met)
    found = bs.Run.from_bell_shots(folder / "graph-state-8.json", format="qiskit").discover(0.25)
    strings = [stim.PauliString(pauli) for pauli in ["I" * 8, *found.labels]]
    closed = {label(a * b).lstrip("i") for a in strings for b in strings} == set(
        map(label, strings)
    )
    report(
        "IBM graph state",
        f"{len(strings)} Paulis, a group: {closed}",
        256,
        closed and len(strings) == 256,
    )


def stabilizers():
    state = stim.Tableau.random(100)
    circuit, truth = state.to_circuit(), stim.TableauSimulator()
    truth.do(circuit)
    bs.learn_state(stim.Tableau.random(20).to_circuit(), above=0.9, queries=200)
    for way, how in WAYS.items():
        result, seconds = timed(
            lambda how=how: bs.learn_state(circuit, above=0.9, queries=600, **how)
        )
        group = result.generators
        signs = [truth.peek_observable_expectation(stim.PauliString(p)) for p in group.labels]
        right = int(np.sum(np.sign(group.columns.value) == signs))
        measured = f"{right} generators with their signs, {result.queries} queries, {seconds:.1f} s"
        report(
            f"A random 100-qubit stabilizer state{way}",
            measured,
            "100, 600, 2 s",
            right == 100 and seconds < 2,
        )

        layer = stim.Tableau.random(50)
        result, seconds = timed(partial(bs.learn_channel, layer, above=0.9, **how))
        exact = result.to_tableau() == layer
        measured = f"tableau exact: {exact}, {result.queries:,} queries, {seconds:.1f} s"
        report(f"A random 50-qubit Clifford layer{way}", measured, "exact", exact)


def hidden():
    for qubits, square, shots, above in [(20, 0.1, 100_000, 0.25), (50, 0.8, 10_000, 0.8)]:
        found, times = 0, []
        for seed in range(5):
            bits, pauli = hidden_pauli(np.random.default_rng(seed), qubits, square, shots)
            run = bs.Run.from_bell_shots(bits, format="bits")
            result, seconds = timed(lambda run=run, above=above: run.discover(above))
            found += result.labels == [pauli]
            times.append(seconds)
        work = f"A hidden Pauli on {qubits} qubits, square {square}, {shots:,} shots"
        report(
            work,
            f"{found} of 5 found, in at most {max(times):.1f} s",
            "30 s",
            found == 5 and max(times) < 30,
        )


def cluster_state():
    chain = " ".join(f"{k} {k + 1}" for k in range(49))
    circuit = stim.Circuit(f"H {' '.join(map(str, range(50)))}\nCZ {chain}")
    question = {"queries": 20_000, "method": "two-copy", "calibrate": False}
    run = bs.Run.plan("state", circuit, ["X0"], **question).execute(bs.Simulator(noise=0.01))
    result, seconds = timed(lambda: run.discover(0.5))
    wanted = {("I" * k + "ZXZ" + "I" * 50)[1:51] for k in range(50)}
    found = len(wanted & set(result.labels))
    measured = (
        f"{found} among {len(result):,} rows, {len(result.generators)} generators, {seconds:.1f} s"
    )
    report("Local stabilizers of a noisy 50-qubit cluster state", measured, 50, found == 50)


if __name__ == "__main__":
    main(exhaustive, devices, stabilizers, hidden, cluster_state)
