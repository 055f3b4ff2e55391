"""The jobs that `growth.py` times, and their inputs. All files are made in the working folder."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import brickwork, hidden_pauli, random_paulis, spell

import bellscope as bs

RUN = Path("run")


class Job(NamedTuple):
    """The same work in Python and as a command's arguments. Either may be None."""

    python: Callable[[], object] | None
    command: list[object] | None


def _rng():
    return np.random.default_rng(1)


def _file(name, lines):
    Path(name).write_text("\n".join(lines))
    return Path(name)


def circuit(qubits, layers=4):
    return _file("circuit.stim", [str(brickwork(_rng(), qubits, layers))])


def layer(qubits):
    return _file("layer.stim", ["CZ " + " ".join(map(str, range(qubits)))])


def paulis(count, qubits, weights=None):
    return _file("paulis.txt", random_paulis(_rng(), count, qubits, weights))


def entries(count, qubits):
    labels = random_paulis(_rng(), count, 2 * qubits, [2, 3, 4])
    return _file("entries.txt", (f"{p[:qubits]} -> {p[qubits:]}" for p in labels))


def operator(terms, qubits, weights=(1, 2, 3)):
    rng = _rng()
    labels = random_paulis(rng, terms, qubits, weights)
    return _file("operator.txt", (f"{rng.normal() / terms**0.5} {label}" for label in labels))


def chain(qubits):
    rng = _rng()
    terms = [f"X{k}" for k in range(qubits)] + [f"Z{k} Z{k + 1}" for k in range(qubits - 1)]
    return _file("chain.txt", (f"{rng.uniform(0.2, 1)} {term}" for term in terms))


def bell_shots(shots, qubits):
    bits, _ = hidden_pauli(_rng(), qubits, 0.5, shots)
    np.packbits(bits, axis=1, bitorder="little").tofile("bell.b8")
    return Path("bell.b8")


def _counts(rng, qubits):
    """Twenty outcomes, five times each."""
    return {f"{outcome:0{qubits}b}": 5 for outcome in rng.choice(2**qubits, 20, replace=False)}


def bases(count, qubits=20):
    rng = _rng()
    labels = spell(rng.integers(1, 4, (count, qubits)))
    return _file("bases.json", [json.dumps({basis: _counts(rng, qubits) for basis in labels})])


def records(count, qubits=8):
    rng = _rng()
    inputs = ("".join(row) for row in rng.choice(list("01+-rl"), (count, qubits)))
    settings = zip(inputs, spell(rng.integers(1, 4, (count, qubits))), strict=True)
    rows = [{"input": i, "basis": b, "counts": _counts(rng, qubits)} for i, b in settings]
    return _file("records.json", [json.dumps(rows)])


def planned(kind, subject=None, **options):
    return bs.Run.plan(kind, subject, path=RUN, seed=1, **options).path


def learned(kind, subject, **options):
    bs.learn(kind, subject, path=RUN, seed=1, **options)
    return RUN


def bell_run(shots, qubits):
    file = bell_shots(shots, qubits)
    return bs.Run.from_bell_shots(file, format="stim-b8", qubits=qubits).save(RUN).path


def one_basis_each(circuits, qubits=20, calibrate=False):
    """A plan with a circuit of 100 shots for each Pauli, and its twirls if it is calibrated."""
    asked = paulis(circuits, qubits, [qubits])
    options = {"method": "direct", "queries": 100 * circuits, "calibrate": calibrate}
    return planned("state", qubits=qubits, paulis=asked, **options)


def results(count, equal=False, qubits=20):
    """A plan, and a file of counts for each of its circuits."""
    run, rng = bs.Run.open(one_basis_each(count, qubits)), _rng()
    Path("results").mkdir()
    return [
        _file(
            f"results/{waiting.id}.json",
            [json.dumps({"0" * qubits: 100} if equal else _counts(rng, qubits))],
        )
        for waiting in run.pending()
    ]


def ideal_results():
    """A file of Qiskit's counts for each circuit that waits."""
    from qiskit.quantum_info import Statevector

    files = []
    for waiting in bs.Run.open(RUN).pending():
        state = Statevector(waiting.to_qiskit().remove_final_measurements(inplace=False))
        counts = {str(bits): int(n) for bits, n in state.sample_counts(waiting.shots).items()}
        files.append(_file(f"{waiting.id}.json", [json.dumps(counts)]))
    return files


def deep_round(qubits):
    """A plan for a layer's errors whose pilot is done, so that its deep circuits wait."""
    gates = layer(qubits)
    question = {"intended": gates, "errors": True, "shots": 100_000, "max_depth": 100}
    run = bs.Run.open(planned("channel", gates, **question))
    pilot = {c.id: c.to_stim().compile_sampler(seed=1).sample(c.shots) for c in run.pending()}
    run.add(pilot, "bits", again=True)
    run.pending()
    return RUN


def _flags(options):
    """Each keyword is also an option of the command line."""
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value == "all":
            yield "--all"
        elif isinstance(value, list):
            yield from (flag, ",".join(map(str, value)))
        else:
            yield from [flag] if value is True else [flag, value]


def _function(name, *arguments, **options):
    return getattr(bs, name)(*arguments, **options)


def _method(name, *arguments, **options):
    return getattr(bs.Run.open(RUN), name)(*arguments, **options)


def learn(kind, subject, faults=None, **options):
    """`faults` are the simulator's."""
    chip = bs.Simulator(seed=1, **faults or {})
    python = partial(_function, "learn", kind, subject, backend=chip, seed=1, **options)
    return Job(python, ["learn", kind, subject, "--seed", 1, *_flags(options | (faults or {}))])


def plan(kind, **options):
    command = ["plan", kind, "--seed", 1, "-o", RUN, *_flags(options)]
    return Job(partial(planned, kind, **options), command)


def budget(kind, **options):
    return Job(partial(_function, "budget", kind, **options), ["budget", kind, *_flags(options)])


def ask(name, run, **options):
    """`estimate`, `discover` or `properties`."""
    return Job(partial(_method, name, **options), [name, run, *_flags(options)])


def simulate(run):
    return Job(partial(_method, "execute"), ["run", run])


def _write_pending():
    for waiting in bs.Run.open(RUN).pending():
        waiting.write(RUN / "circuits")


def pending(run):
    return Job(_write_pending, ["pending", run])


def add(files):
    return Job(partial(_method, "add", files, "bits"), ["add", RUN, *files, "--format", "bits"])


def _add_singly(files):
    run = bs.Run.open(RUN)
    for file in files:
        run.add(file, "bits")
    return RUN


def add_singly(files):
    """One call for each file. As commands, these would only time the start of Python."""
    return Job(partial(_add_singly, files), None)


def add_last(files):
    """Open a run that has had a call for each other file, and add the last."""
    _add_singly(files[:-1])
    return add(files[-1:])


def _import(method, file, **options):
    getattr(bs.Run, method)(file, **options).save(RUN)


def import_(sort, file, **options):
    method = {"bell": "from_bell_shots", "bases": "from_basis_shots", "records": "from_records"}
    command = ["import", sort, file, "-o", RUN, *_flags(options)]
    return Job(partial(_import, method[sort], file, **options), command)


def _report():
    bs.write_report(bs.Run.open(RUN), "report.html")


def report(run):
    return Job(_report, ["report", run, "-o", "report.html"])
