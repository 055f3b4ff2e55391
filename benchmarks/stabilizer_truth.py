"""The true fidelity of a noisy Clifford circuit, from Stim alone."""

import stim

SHOTS = 10**6


def stabilizer_fidelity(subject, ideal, init_error=0.0, noise=0.0):
    """The chance that undoing the ideal circuit reads all zeros; to within 5e-4."""
    qubits, circuit = range(ideal.num_qubits), stim.Circuit()
    circuit.append("X_ERROR", qubits, init_error)
    for instruction in subject:
        for group in instruction.target_groups():
            circuit.append(instruction.name, group, instruction.gate_args_copy())
            if noise and stim.gate_data(instruction.name).is_unitary:
                circuit.append(f"DEPOLARIZE{len(group)}", group, noise)
    circuit += ideal.inverse()
    circuit.append("M", qubits)
    shots = circuit.compile_sampler(seed=0).sample(SHOTS, bit_packed=True)
    return float((~shots.any(axis=1)).mean())
