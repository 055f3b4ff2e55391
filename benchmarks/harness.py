"""What the benchmarks share: timing, memory, subjects with known answers, and the report."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import stim

SHARED = Path(__file__).resolve().parents[2] / "shared"
PROGRAM = str(Path(sys.executable).with_name("bellscope"))
WAYS = {"": {}, ", as `plan` does it": {"calibrate": True, "equal_copies": False}}
"""A perfect simulator needs no calibration, but a plan for a device cannot know that."""
_misses = []


def report(work, measured, target, met):
    print(f"{'ok  ' if met else 'MISS'}  {work}: {measured}  (target: {target})", flush=True)
    if not met:
        _misses.append(work)


def main(*benchmarks):
    """Run the benchmarks named on the command line, or all of them."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"no benchmark {unknown.pop()}; choose from {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
    sys.exit(bool(_misses))


def timed(work, repeats=1):
    """The result of `work`, and the least time that it took."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def isolated(work, *arguments):
    """The result of `work` in a fresh process, and that process's peak memory in MB (Linux)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work, *arguments):
    return work(*arguments), peak_megabytes()


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def random_paulis(rng, count, qubits, weights=None):
    """Labels whose weights are drawn from `weights`, or are anything from 1 to `qubits`."""
    chosen = rng.choice(weights or np.arange(1, qubits + 1), count)
    kept = rng.random((count, qubits)).argsort(axis=1) < chosen[:, None]
    return spell(rng.integers(1, 4, (count, qubits)) * kept)


def spell(codes):
    return ["".join(row) for row in np.array(list("IXYZ"))[codes]]


def label(string):
    return str(string)[1:].replace("_", "I")


def brickwork(rng, qubits, layers):
    """A Clifford circuit of one-qubit gates and CNOTs."""
    circuit = stim.Circuit()
    for layer in range(layers):
        for qubit in range(qubits):
            circuit.append(str(rng.choice(["H", "S", "SQRT_X", "X"])), [qubit])
        for qubit in range(layer % 2, qubits - 1, 2):
            circuit.append("CX", [qubit, qubit + 1])
    return circuit


def stabilizers(rng, circuit, count):
    """Random members of the stabilizer group of a circuit's state."""
    tableau, n = circuit.to_tableau(), circuit.num_qubits
    return [label(tableau(stim.PauliString(rng.choice([0, 3], n).tolist()))) for _ in range(count)]


def pulled_back(circuit, pauli, noise):
    """A Pauli before a Clifford circuit, and the factor that depolarising noise puts on it."""
    string, factor = stim.PauliString(pauli), 1.0
    for instruction in reversed(circuit):
        for group in reversed(instruction.target_groups()):
            if any(string[target.value] for target in group):
                factor *= 1 - noise / (1 - 0.25 ** len(group))
            string = string.before(stim.CircuitInstruction(instruction.name, group))
    return string, factor


def clifford_expectations(circuit, paulis, noise):
    ideal = stim.TableauSimulator()
    ideal.do(circuit)
    signs = [ideal.peek_observable_expectation(stim.PauliString(pauli)) for pauli in paulis]
    pairs = zip(signs, paulis, strict=True)
    return np.array([sign and sign * pulled_back(circuit, p, noise)[1] for sign, p in pairs])


def hidden_pauli(rng, qubits, square, shots):
    """Bell shots of (I + √square·P)/2^n for a random P, and P. Only P's parity is biased."""
    codes = rng.integers(0, 4, qubits)
    mask = np.r_[(codes == 1) | (codes == 2), codes >= 2]
    bits = rng.integers(0, 2, (shots, 2 * qubits), np.uint8)
    wanted = (rng.random(shots) > (1 + square) / 2) ^ (np.sum(codes == 2) % 2 == 1)
    bits[:, mask.argmax()] ^= np.bitwise_xor.reduce(bits[:, mask], axis=1) ^ wanted
    return bits, spell(codes[None])[0]
