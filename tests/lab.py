"""A lab that knows bellscope only by its circuit files, and runs them on Qiskit Aer."""

import json
import re

from qiskit import qasm2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error


def noisy_device():
    """Two-qubit errors on CNOTs, and biased readout. Subjects avoid the noise by using CZ."""
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.03, 2), ["cx"])
    model.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.08, 0.92]]))
    return model


def filled(text, body):
    """Define the opaque subject. `body` names its qubits {0}, {1} and so on."""

    def define(match):
        names = [name.strip() for name in match[1].split(",")]
        return f"gate subject {match[1]} {{ {body.format(*names)} }}"

    return qasm2.loads(re.sub(r"opaque subject ([^;]*);", define, text)).decompose("subject")


def serve(cli, run, body, noise=None):
    """Take a run through all its rounds, and return the queries that this took."""
    queries, seed = 0, 0
    while circuits := cli("pending", run, "--json")["circuits"]:
        files = []
        for entry in circuits:
            text, seed = (run / entry["file"]).read_text(), seed + 10**7
            job = AerSimulator(noise_model=noise).run(
                filled(text, body), shots=entry["shots"], seed_simulator=seed
            )
            files.append(run.parent / f"{entry['id']}.json")
            files[-1].write_text(json.dumps(job.result().get_counts()))
            queries += entry["shots"] * len(re.findall(r"^subject ", text, re.MULTILINE))
        cli("add", run, *files, "--format", "qiskit")
    return queries
