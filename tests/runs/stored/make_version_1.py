"""Make `version-1.zip`: small runs stored by bellscope 0.1.0, and what it answered from them.

    mkdir ../released && git archive ddeeb7d src | tar -x -C ../released
    PYTHONPATH=../released/src python tests/runs/stored/make_version_1.py

The archive has a folder for each run, and `answers.json`. Remake it only to add a run.
The tests share the subjects, the lab and the provider that are defined here.
"""

import json
import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from qiskit import QuantumCircuit, qasm2
from qiskit.primitives import (
    BitArray,
    DataBin,
    PrimitiveResult,
    SamplerPubResult,
    StatevectorSampler,
)
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector

import bellscope as bs

ARCHIVE = Path(__file__).with_name("version-1.zip")

HEADER = 'OPENQASM 2.0; include "qelib1.inc"; '
STATE = HEADER + "qreg q[2]; ry(0.7) q[0]; cx q[0],q[1]; rx(0.9) q[1];"
GATE = HEADER + "qreg q[1]; rz(1.1) q[0]; ry(0.5) q[0];"
PAIR_GATE = HEADER + "qreg q[2]; s q[0]; cx q[0],q[1]; rx(0.5) q[1];"
STABILIZER = "H 0\nCX 0 1\nS 1\nSQRT_X 2"
CLIFFORD = "S 0\nCX 0 1"
LAYER = "CX 0 1 2 3\nS 4\nSQRT_X 5"
FIELD = {"Y": 0.6, "Z": -0.3}
COUPLING = {"YI": 0.6, "XZ": -0.3}
ROWS = ["ZY", "XX", "IZ", "ZY", "YI"]
ENTRIES = ["X -> Y", "Y -> X", "Z -> X"]
SUM = {"ZY": -1.0, "XX": 0.5, "II": 2.0}

# A kind, a subject, the Paulis, and the options. Without `epsilon`, a run takes 600 queries.
CALIBRATED = {
    "state-two-copy": ("state", STATE, "all", {"method": "two-copy", "epsilon": 0.3}),
    "state-direct": ("state", STATE, ROWS, {"method": "direct", "epsilon": 0.2}),
    "state-entangling": ("state", STATE, "all", {"method": "direct", "entangling": True}),
    "state-observable": ("state", STATE, None, {"observable": SUM}),
    "state-fidelity": ("state", STABILIZER, None, {"intended": STABILIZER}),
    "channel-two-copy": ("channel", GATE, "all", {"method": "two-copy", "queries": 2000}),
    "channel-prepare-measure": ("channel", GATE, "all", {"method": "prepare-measure"}),
    "channel-pauli": ("channel", GATE, "diagonal", {"method": "pauli"}),
    "channel-layer-fidelity": ("channel", LAYER, None, {"intended": LAYER, "queries": 100}),
    "hamiltonian-interference": ("hamiltonian", FIELD, None, {"queries": 4000, "decay": True}),
}
UNCALIBRATED = {
    "state-two-copy": ("state", STATE, "all", {"method": "two-copy", "epsilon": 0.3}),
    "state-two-copy-budget": ("state", STATE, ROWS, {"method": "two-copy", "delta": 0.01}),
    "state-direct": ("state", STATE, ROWS, {"epsilon": 0.1, "max_queries": 10**6}),
    "state-shadows": ("state", STATE, ROWS, {"method": "shadows"}),
    "state-entangling": ("state", STATE, "all", {"method": "direct", "entangling": True}),
    "state-clifford-shadows": (
        "state", STATE, "all", {"method": "clifford-shadows", "queries": 60}
    ),
    "state-observable": ("state", STATE, None, {"observable": SUM, "epsilon": 0.1}),
    "state-fidelity": ("state", STABILIZER, None, {"intended": STABILIZER, "queries": 60}),
    "state-rows-intended": ("state", STABILIZER, "all", {"intended": STABILIZER}),
    "state-above": ("state", STATE, None, {"above": 0.6, "epsilon": 0.15}),
    "channel-two-copy": ("channel", GATE, "all", {"method": "two-copy", "epsilon": 0.3}),
    "channel-direct": ("channel", GATE, ENTRIES, {"method": "direct"}),
    "channel-shadows": ("channel", GATE, ENTRIES, {"method": "shadows"}),
    "channel-prepare-measure": ("channel", GATE, ENTRIES, {"method": "prepare-measure"}),
    "channel-clifford-shadows": (
        "channel", GATE, "all", {"method": "clifford-shadows", "queries": 60}
    ),
    "channel-pauli": ("channel", PAIR_GATE, "diagonal", {"method": "pauli"}),
    "channel-promised-pauli": (
        "channel", "PAULI_CHANNEL_1(0.05, 0.2, 0.1) 0", "all", {"pauli_channel": True}
    ),
    "channel-prediction": (
        "channel", PAIR_GATE, None, {"observable": {"YX": 1, "IZ": 0.5}, "input_state": "+r"}
    ),
    "channel-fidelity": ("channel", GATE, None, {"intended": "S 0"}),
    "channel-rows-intended": ("channel", GATE, "all", {"intended": "S 0"}),
    "channel-layer-fidelity": ("channel", LAYER, None, {"intended": LAYER, "queries": 100}),
    "channel-layer-prepare-measure": (
        "channel", LAYER, None, {"intended": LAYER, "method": "prepare-measure", "queries": 100}
    ),
    "channel-fidelity-clifford-shadows": (
        "channel", CLIFFORD, None,
        {"intended": CLIFFORD, "method": "clifford-shadows", "queries": 40},
    ),
    "channel-above": ("channel", CLIFFORD, None, {"above": 0.8}),
    "hamiltonian-interference": ("hamiltonian", COUPLING, None, {"epsilon": 0.1, "decay": False}),
    "hamiltonian-prepare-measure": (
        "hamiltonian", FIELD, ["Y", "Z"], {"queries": 2000, "decay": False}
    ),
    "hamiltonian-chebyshev": (
        "hamiltonian", FIELD, ["Y", "Z"], {"method": "chebyshev", "degree": 4, "queries": 6000}
    ),
}  # fmt: skip
# A kind, its qubits, the Paulis, the options, and how many rounds are full. All are calibrated.
HALF_FINISHED = {
    "state": ("state", 2, ROWS, {"epsilon": 0.1}, 0),
    "state-two-copy": ("state", 2, ROWS, {"method": "two-copy", "epsilon": 0.3}, 1),
    "channel": ("channel", 1, ENTRIES, {"method": "direct", "queries": 6000}, 0),
    "hamiltonian": ("hamiltonian", 1, None, {"norm_bound": 1, "queries": 8000, "decay": False}, 2),
}
SUBJECTS = {"state": STATE, "channel": GATE, "hamiltonian": FIELD}
# The same as the bodies of gates. The last is exp(-it(0.6 Y - 0.3 Z)).
BODIES = {
    "state": "ry(0.7) {0}; cx {0},{1}; rx(0.9) {1};",
    "channel": "rz(1.1) {0}; ry(0.5) {0};",
    "hamiltonian": f"rx({np.arctan(0.5)}) {{0}}; ry({2 * np.hypot(0.6, 0.3)}*t) {{0}}; "
    f"rx(-{np.arctan(0.5)}) {{0}};",
}

# Later questions: a method of `Run` and its keywords.
OWN = ("estimate", {})
LATER = {
    "state-two-copy-uncalibrated": [
        ("estimate", {"observable": SUM}),
        ("discover", {"above": 0.5}),
        ("properties", {"subsystem": [1]}),
    ],
    "state-entangling-uncalibrated": [("estimate", {"physical": True})],
    "state-shadows-uncalibrated": [("estimate", {"paulis": ["YZ", "ZI"]})],
    "state-fidelity-uncalibrated": [("estimate", {"intended": "H 0\nCX 0 1\nS 1\nI 2"})],
    "channel-rows-intended-uncalibrated": [
        ("estimate", {"physical": True}),
        ("estimate", {"observable": {"Y": 1}, "input_state": "+"}),
    ],
    "channel-above-uncalibrated": [("discover", {"above": 0.8})],
    "hamiltonian-interference-uncalibrated": [("estimate", {"paulis": ["YI", "ZX"]})],
}


def facts(run, questions=(OWN,)):
    answers = []
    for call, keywords in questions:
        result = getattr(run, call)(**keywords)
        details = list(getattr(result, "details", {}))
        answers.append(
            {"call": call, "keywords": keywords, "details": details, "json": result.to_dict()}
        )
    return {
        "queries": run.queries,
        "options": run.options,
        "rounds": run.rounds,
        "subject": run.subject_text(),
        "answers": answers,
    }


def finished(folder):
    for calibrate, cases in ((True, CALIBRATED), (False, UNCALIBRATED)):
        for name, (kind, subject, paulis, options) in cases.items():
            name += "-calibrated" if calibrate else "-uncalibrated"
            if not options.keys() & {"epsilon", "above"}:
                options = {"queries": 600} | options
            errors = {"gate_error": 0.01, "readout_error": (0.01, 0.03)} if calibrate else {}
            chip = bs.Simulator(noise=0.01 * (kind != "hamiltonian"), seed=1, **errors)
            run = bs.Run.plan(
                kind, subject, paulis, calibrate=calibrate, seed=1, path=folder / name, **options
            )
            yield name, facts(run.execute(chip), [OWN, *LATER.get(name, [])])
    options = {"qubits": 2, "queries": 600, "calibrate": False, "seed": 1}
    run = bs.Run.plan("state", None, ROWS, path=folder / "no-subject", **options)
    run.execute(bs.Simulator(seed=1), STATE)
    yield "no-subject", facts(bs.Run.open(run.path))


def filled(text, kind):
    """A circuit file with its opaque subject defined, and without its measurements."""

    def define(match):
        return f"gate {match[1]} {match[2]} {{ {BODIES[kind].format(*match[2].split(','))} }}"

    text = re.sub(r"opaque (subject|evolve\(t\)) ([^;]*);", define, text)
    return qasm2.loads(text).remove_final_measurements(inplace=False)


def counts(circuit, shots, seed):
    state = Statevector(circuit)
    state.seed(seed)
    return {str(bits): int(count) for bits, count in state.sample_counts(shots).items()}


def serve(run, kind, rng):
    results = {c.id: counts(filled(c.to_qasm2(), kind), c.shots, rng) for c in run.pending()}
    run.add(results, "qiskit")


def imported(folder):
    state = QuantumCircuit.from_qasm_str(STATE)
    bell = state.tensor(state)
    bell.cx([0, 1], [2, 3])
    bell.h([0, 1])
    grid = {}
    for number, basis in enumerate(a + b for a in "XYZ" for b in "XYZ"):
        circuit = state.copy()
        for qubit, letter in enumerate(basis):
            if letter == "Y":
                circuit.sdg(qubit)
            if letter != "Z":
                circuit.h(qubit)
        grid[basis] = counts(circuit, 100, number)
    batches = counts(bell, 400, 1), counts(bell, 300, 2)
    everything = ("estimate", {"paulis": "all"})
    for name, run, questions in [
        ("bell", bs.Run.from_bell_shots(*batches, format="qiskit"), [("properties", {})]),
        ("bell-channel", bs.Run.from_bell_shots(*batches, format="qiskit", kind="channel"), []),
        ("bases", bs.Run.from_basis_shots(grid, "qiskit"), [("properties", {})]),
    ]:
        name = f"imported-{name}"
        yield name, facts(run.save(folder / name), [everything, *questions])


def half_finished(folder):
    """A lab has the files of a round, and has handed back half the shots of every third."""
    for name, (kind, qubits, paulis, options, full_rounds) in HALF_FINISHED.items():
        name = f"half-{name}"
        run = bs.Run.plan(kind, None, paulis, qubits=qubits, seed=1, path=folder / name, **options)
        rng = np.random.default_rng(1)
        for _ in range(full_rounds):
            serve(run, kind, rng)
        circuits = run.pending()
        for circuit in circuits:
            circuit.write(run.path / "circuits")
        results = {
            c.id: counts(filled(c.to_qasm2(), kind), c.shots // 2, rng) for c in circuits[::3]
        }
        run.add(results, "qiskit")
        yield name, facts(run, []) | {"pending": {c.id: c.shots for c in run.pending()}}


def between_rounds(folder):
    """The first round is full, and `pending` has not opened the second."""
    options = {"epsilon": 0.1, "calibrate": False, "seed": 1}
    run = bs.Run.plan("state", STATE, ["XX"], path=folder / "between-rounds", **options)
    serve(run, "state", np.random.default_rng(1))
    yield "between-rounds", facts(run, [])


def line_device():
    return GenericBackendV2(3, coupling_map=[[0, 1], [1, 0], [1, 2], [2, 1]], seed=1)


class Provider:
    """A SamplerV2 whose jobs outlive the process, as their results are plain data in `jobs`."""

    def __init__(self, jobs):
        self.jobs = jobs

    def run(self, pubs, shots):
        sampler = StatevectorSampler(seed=np.random.default_rng(len(self.jobs)))
        job_id = f"job-{len(self.jobs)}"
        self.jobs[job_id] = [
            {
                "metadata": pub.metadata,
                "registers": {
                    name: (bits.array.tolist(), bits.num_bits) for name, bits in pub.data.items()
                },
            }
            for pub in sampler.run(pubs, shots=shots).result()
        ]
        return self.job(job_id)

    def job(self, job_id):
        pubs = []
        for pub in self.jobs[job_id]:
            data = {
                name: BitArray(np.array(array, np.uint8), width)
                for name, (array, width) in pub["registers"].items()
            }
            shape = next(iter(data.values())).shape
            pubs.append(SamplerPubResult(DataBin(**data, shape=shape), pub["metadata"]))
        return SimpleNamespace(
            job_id=lambda: job_id, status=lambda: "DONE", result=lambda: PrimitiveResult(pubs)
        )


class BrokenConnection(Provider):
    def run(self, pubs, shots):
        super().run(pubs, shots)
        raise ConnectionError


def with_jobs(folder):
    """`collected` is what 0.1.0 made of a copy of the run, once the jobs had come in."""
    for name, sampler, options in [
        ("job-sent", Provider({}), {"epsilon": 0.2}),
        ("job-first-round", Provider({}), {"epsilon": 0.1, "calibrate": False}),
        ("job-unconfirmed", BrokenConnection({}), {"queries": 300, "calibrate": False}),
    ]:
        run = bs.Run.plan("state", STATE, ROWS, seed=1, path=folder / name, **options)
        device = bs.Device(sampler, backend=line_device(), layout=[2, 1], fetch_job=sampler.job)
        if name == "job-sent":
            run.submit(device)
            run.collect(device)
        with suppress(bs.JobError):
            run.submit(device)
        with tempfile.TemporaryDirectory() as scratch:
            copy = bs.Run.open(shutil.copytree(run.path, Path(scratch) / name))
            if name == "job-unconfirmed":
                copy.recover(device, "job-0")
            else:
                copy.collect(device)
            yield name, facts(run, []) | {"jobs": sampler.jobs, "collected": facts(copy)}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        makers = finished, imported, half_finished, between_rounds, with_jobs
        answers = {name: found for make in makers for name, found in make(folder)}
        assert all(json.loads(f.read_text())["version"] == 1 for f in folder.glob("*/run.json"))
        (folder / "answers.json").write_text(json.dumps(answers))
        with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
            for file in sorted(folder.rglob("[!.]*.*")):
                archive.write(file, file.relative_to(folder))


if __name__ == "__main__":
    main()
