"""qiskit-noise-learning's default protocol, with its own circuits run on Stim."""

import numpy as np
import stim
from harness import timed
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_noise_learning.protocols import prepare_vanilla_program, process_vanilla_result
from samplomatic import InjectNoise, Twirl
from samplomatic.quantum_program import QuantumProgramResult

ABOUT_Z = ["I", "S", "Z", "S_DAG"]


def learned(layer, qubits, readout_error, seed):
    """Its map of the noisy Stim `layer` of CZ gates, its shots and circuits, and its fit's time."""
    gates = {"basis_gates": ["cz", "rz", "sx", "x", "id"], "seed": 0}
    backend = GenericBackendV2(qubits, coupling_map=CouplingMap.from_line(qubits), **gates)
    circuit, rng = QuantumCircuit(qubits), np.random.default_rng(seed)
    with circuit.box([Twirl(), InjectNoise("layer")]):
        for first in range(0, qubits, 2):
            circuit.cz(first, first + 1)
    program = prepare_vanilla_program(backend, [circuit[0]])
    results = [_run(item, program.shots, layer, readout_error, rng) for item in program.items]
    result = QuantumProgramResult(results, passthrough_data=program.passthrough_data)
    (maps, _, _), seconds = timed(lambda: process_vanilla_result(result), 2)
    circuits = sum(item.size() for item in program.items)
    return maps[0], circuits * program.shots, circuits, seconds


def _run(item, shots, layer, readout_error, rng):
    """With Pauli noise and an even readout, one twirl gives what any other would."""
    (settings, twirls), bits, flips = item.shape, [], []
    qubits, order = item.circuit.num_qubits, {p: j for j, p in enumerate(item.circuit.parameters)}
    for setting in range(settings):
        inputs = {key: value[setting, 0] for key, value in item.samplex_arguments.items()}
        drawn = item.samplex.sample(inputs, num_randomizations=1, rng=rng)
        quarters = np.rint(drawn["parameter_values"][0] / (np.pi / 2)).astype(int) % 4
        circuit, lines = stim.Circuit(), []
        for step in item.circuit.data:
            wire = item.circuit.find_bit(step.qubits[0]).index
            if step.name == "rz":
                lines.append(f"{ABOUT_Z[quarters[order[step.params[0]]]]} {wire}")
            elif step.name == "sx":
                lines.append(f"SQRT_X {wire}")
            elif step.name == "cz" and wire == 0:
                circuit += stim.Circuit("\n".join(lines)) + layer
                lines = []
        lines.append(f"M({readout_error}) {' '.join(map(str, range(qubits)))}")
        circuit += stim.Circuit("\n".join(lines))
        sampler = circuit.compile_sampler(seed=int(rng.integers(1 << 62)))
        bits.append(sampler.sample(twirls * shots).reshape(twirls, shots, qubits))
        flips.append(np.repeat(drawn["measurement_flips.meas0"], twirls, axis=0))
    return {"meas0": np.array(bits), "measurement_flips.meas0": np.array(flips)}
