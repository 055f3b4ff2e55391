"""How time and memory grow from a usual size to ten times that, for every feature (Linux).

Times are CPU seconds, which other work on the machine changes least. Python's are of the call
alone, and a command's are of its whole process, with `--json`. Memory is the process's peak.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

# Idle BLAS threads spin, which would count as work.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import growth_jobs as j
from harness import PROGRAM, isolated, main, peak_megabytes, report

SLACK = 1.5
"""Growth counts as linear up to this factor, which allows for sorting and for caches."""
FIRST_ANSWER_SECONDS = 5
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""
"""A small process stands between, since a child starts with its parent's peak memory."""


@dataclass
class Case:
    name: str
    unit: str
    usual: int
    seconds: float
    """The limit at the larger size. Set by hand, with room for a machine half as fast."""
    prepare: Callable[[int], j.Job]
    """Writes the inputs for a size, untimed."""
    megabytes: float = 1000
    factor: int = 10

    @property
    def __name__(self):
        return self.name

    def __call__(self):
        sizes = self.usual, self.usual * self.factor
        with tempfile.TemporaryDirectory() as scratch:
            jobs = {}
            for size in sizes:
                (folder := Path(scratch, str(size))).mkdir()
                with chdir(folder):
                    jobs[folder] = self.prepare(size)
            for way, measure in {"python": _in_python, "command": _as_commands}.items():
                works = {folder: getattr(job, way) for folder, job in jobs.items()}
                if all(works.values()):
                    # A first miss may only have been a kernel's compilation.
                    if not self._meets(costs := measure(works)):
                        costs = measure(works)
                    self._report(f"{self.name}, {way}, {sizes[0]:,} → {sizes[1]:,}", costs)

    def _meets(self, costs):
        limits = self.seconds, self.megabytes
        return all(
            large <= min(limit, SLACK * self.factor * usual)
            for usual, large, limit in zip(*costs, limits, strict=True)
        )

    def _report(self, work, costs):
        (short, long), (small, large) = zip(*costs, strict=True)
        measured = (
            f"{short:.2f} → {long:.2f} s (×{long / short:.1f}), "
            f"{small:.0f} → {large:.0f} MB (×{large / small:.1f})"
        )
        target = f"×{SLACK * self.factor:g}, {self.seconds:g} s, {self.megabytes:,} MB"
        report(f"{work} {self.unit}", measured, target, self._meets(costs))


# One line for each case: its name, what grows, the usual size, the limit in seconds and the job.
# ruff: noqa: E501
# fmt: off
CASES = [
    Case("learn-state", "Paulis", 10_000, 12, lambda n: j.learn("state", j.circuit(40), paulis=j.paulis(n, 40), epsilon=0.2)),
    Case("learn-state-qubits", "qubits", 20, 3, lambda n: j.learn("state", j.circuit(n), paulis=j.paulis(300, n, [1, 2, 3]), epsilon=0.05, faults={"gate_error": 0.01})),
    Case("learn-observable", "terms", 300, 3, lambda n: j.learn("state", j.circuit(20), observable=j.operator(n, 20), queries=100_000)),
    Case("learn-channel", "entries", 1000, 3, lambda n: j.learn("channel", j.circuit(10), paulis=j.entries(n, 10), epsilon=0.1, method="direct")),
    Case("learn-hamiltonian", "terms", 6, 5, lambda n: j.learn("hamiltonian", j.operator(n, 5), queries=10**6, method="interference")),
    Case("learn-quenches", "queries", 20_000, 4, lambda n: j.learn("hamiltonian", j.chain(3), queries=n, no_ancillas=True)),
    Case("errors", "qubits", 10, 7, lambda n: j.learn("channel", j.layer(n), intended=j.layer(n), errors=True, shots=100_000, faults={"noise": 0.005})),
    Case("learn-entropy", "queries", 100_000, 5, lambda n: j.learn("state", j.circuit(10), entropy="0,1,5", queries=n)),
    Case("learn-fidelity", "qubits", 20, 5, lambda n: j.learn("state", j.circuit(n), intended=j.circuit(n), epsilon=0.05, faults={"gate_error": 1e-4})),
    Case("budget", "Paulis", 3000, 12, lambda n: j.budget("state", qubits=40, paulis=j.paulis(n, 40), epsilon=0.1)),
    Case("plan", "Paulis", 3000, 3, lambda n: j.plan("state", qubits=40, paulis=j.paulis(n, 40, [2, 3, 4]), epsilon=0.1, method="direct")),
    Case("pending", "files", 2400, 4, lambda n: j.pending(j.one_basis_each(n))),
    Case("pending-twirled", "Paulis", 300, 3, lambda n: j.pending(j.one_basis_each(n, calibrate=True))),
    Case("pending-errors", "qubits", 4, 3, lambda n: j.pending(j.deep_round(n))),
    Case("add", "files", 1000, 4, lambda n: j.add(j.results(n))),
    Case("add-equal", "files", 1000, 4, lambda n: j.add(j.results(n, equal=True))),
    Case("add-singly", "calls", 556, 54, lambda n: j.add_singly(j.results(n))),
    Case("add-last", "earlier calls", 200, 2, lambda n: j.add_last(j.results(n))),
    Case("run", "queries", 300_000, 4, lambda n: j.simulate(j.planned("state", j.circuit(20), paulis=j.paulis(100, 20), method="two-copy", queries=n))),
    Case("import-bell", "shots", 300_000, 3, lambda n: j.import_("bell", j.bell_shots(n, 50), format="stim-b8", qubits=50)),
    Case("import-bases", "bases", 2000, 4, lambda n: j.import_("bases", j.bases(n), format="bits")),
    Case("import-records", "records", 2000, 4, lambda n: j.import_("records", j.records(n), format="bits")),
    Case("estimate", "Paulis", 10_000, 4, lambda n: j.ask("estimate", j.bell_run(300_000, 50), paulis=j.paulis(n, 50))),
    Case("estimate-shots", "shots", 300_000, 3, lambda n: j.ask("estimate", j.bell_run(n, 50), paulis=j.paulis(3000, 50))),
    Case("estimate-all", "values", 4**8, 6, lambda n: j.ask("estimate", j.bell_run(50_000, n.bit_length() // 2), paulis="all"), factor=16),
    Case("estimate-observable", "queries", 100_000, 4, lambda n: j.ask("estimate", j.learned("state", j.circuit(20), paulis=j.paulis(50, 20, [4]), method="shadows", queries=n, calibrate=True), observable=j.operator(2000, 20))),
    Case("discover", "shots", 10_000, 3, lambda n: j.ask("discover", j.bell_run(n, 13), above=0.5)),
    Case("properties", "shots", 300_000, 6, lambda n: j.ask("properties", j.bell_run(n, 20), subsystem=[0, 1, 5])),
    Case("report", "Paulis", 1000, 4, lambda n: j.report(j.learned("state", j.circuit(20), paulis=j.paulis(n, 20), epsilon=0.2))),
]
# fmt: on


@contextmanager
def _copy_of(folder):
    """Jobs change their folder, so each gets its own."""
    with tempfile.TemporaryDirectory() as top, chdir(shutil.copytree(folder, Path(top, "job"))):
        yield


def _in_python(works):
    return isolated(_call_each, list(works.items()))[0]


def _call_each(works):
    costs = []
    # The first call pays for imports and for loading kernels, and does not count.
    for folder, work in [works[0], *works]:
        with _copy_of(folder):
            start = time.process_time()
            work()
            costs.append((time.process_time() - start, peak_megabytes()))
    return costs[1:]


def _as_commands(works):
    costs = []
    for folder, arguments in works.items():
        with _copy_of(folder):
            costs.append(_command(*arguments))
    return costs


def _command(*arguments, **environment):
    """Its CPU time and peak memory."""
    command = [sys.executable, "-c", _METER, PROGRAM, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def first_answer():
    """The README's command, and a lab's first round, each with no compiled kernel on disk."""
    question = "state", EXAMPLES / "ghz.qasm", "--paulis", EXAMPLES / "paulis.txt"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):

        def first(*arguments):
            cache = tempfile.mkdtemp(dir=scratch)
            seconds, _ = _command(*arguments, NUMBA_CACHE_DIR=cache)
            met, target = seconds <= FIRST_ANSWER_SECONDS, f"{FIRST_ANSWER_SECONDS} s"
            report(f"first {arguments[0]}", f"{seconds:.2f} s", target, met)

        first("learn", *question, "--epsilon", 0.05)
        first("plan", *question, "--epsilon", 0.05, "-o", j.RUN)
        first("pending", j.RUN)
        first("add", j.RUN, *j.ideal_results(), "--format", "qiskit")
        first("estimate", j.RUN)


if __name__ == "__main__":
    main(first_answer, *CASES)
