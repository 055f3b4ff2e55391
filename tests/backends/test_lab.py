"""A lab's own back end, in Python and on the command line."""

import doctest
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import stim
from qiskit import qasm2
from qiskit.quantum_info import Statevector
from qiskit.result import Counts

import bellscope as bs
from bellscope.backends.jobs import notes

SUBJECT = stim.Circuit("X 0\nSQRT_X 1\nI 2")
TRUTH = {"ZII": -1, "IYI": -1, "IIZ": 1}


def shots_of(circuit):
    return circuit.to_stim().compile_sampler(seed=int(circuit.id[3:8])).sample(circuit.shots)


class Queue(bs.Lab):
    format, max_circuits, busy = "bits", 40, False

    def __init__(self):
        self.jobs = {}

    def submit(self, circuits):
        self.jobs[job_id := f"job{len(self.jobs)}"] = {c.id: shots_of(c) for c in circuits}
        return self.after_sending(job_id)

    def result(self, job_id):
        return None if self.busy else self.spoiled(dict(self.jobs[job_id]))

    def after_sending(self, job_id):
        return job_id

    def spoiled(self, result):
        return result

    def paid(self):
        return sum(len(shots) for job in self.jobs.values() for shots in job.values())


class Bench(bs.Lab):
    format, paid = "bits", 0

    def measure(self, circuit):
        self.paid += circuit.shots
        return shots_of(circuit)


class Killed(BaseException):
    pass


def raising(error):
    def raise_it(*_):
        raise error

    return raise_it


def stored(run):
    record = bs.Run.open(run.path)._record
    return sum(int(record.taken(index).sum()) for index in range(len(record.rounds)))


@pytest.fixture
def run(tmp_path):
    question = {"queries": 900, "method": "direct", "seed": 1, "path": tmp_path / "run"}
    return bs.Run.plan("state", SUBJECT, list(TRUTH), **question)


@pytest.fixture
def lab():
    return Queue()


def assert_finishes_with_each_shot_paid_once(run, lab):
    vars(lab).pop("spoiled", None)
    vars(lab).pop("after_sending", None)
    notes.held_jobs.clear()
    result = bs.Run.open(run.path).execute(lab).estimate()
    assert result.columns.value.tolist() == pytest.approx(list(TRUTH.values()), abs=0.1)
    assert stored(run) == lab.paid()


def test_jobs_wait_and_are_neither_sent_nor_counted_twice(run, lab):
    shown, order, lab.busy = run.preview(lab), [c.id for c in run.pending()], True
    assert not lab.jobs
    assert len(run.submit(lab)) == shown.jobs == run.collect(lab) > 1
    assert [name for job in lab.jobs.values() for name in job] == order
    assert (run.submit(lab), run.preview(lab).jobs, lab.paid()) == ([], 0, shown.shots)
    lab.busy = False
    assert_finishes_with_each_shot_paid_once(run, lab)


@pytest.mark.parametrize(
    ("spoiled", "words"),
    [
        (lambda result: {k: v[:, 1:] for k, v in result.items()}, "have 2 bits, but 3"),
        (lambda result: {k: v[:, ::-1] for k, v in result.items()}, "bits were reversed"),
        (lambda result: result | {"other": {"000": 1}}, "'other', which is not in the job"),
        (lambda result: list(result.values()), "must map circuit ids to counts; got list"),
        (lambda result: {}, "no result for"),
        (raising(OSError("no network")), "no network"),
    ],
)
def test_a_bad_result_is_not_stored_and_can_be_mended(run, lab, spoiled, words):
    lab.spoiled = spoiled
    with pytest.raises(bs.JobError, match=f"{words}.*on its way"):
        run.execute(lab)
    assert (stored(run), run.submit(lab)) == (0, [])
    assert_finishes_with_each_shot_paid_once(run, lab)


def test_a_result_that_lacks_a_circuit_is_stored_and_completed_later(run, lab):
    lab.spoiled = lambda result: dict(list(result.items())[1:])
    for _ in range(2):
        with pytest.raises(bs.JobError, match="no result for 1 of its circuits"):
            run.execute(lab)
        assert len(run.pending()) == len(lab.jobs)
    assert_finishes_with_each_shot_paid_once(run, lab)


def test_too_few_shots_are_stored_and_a_surplus_elsewhere_does_not_hide_it(run, lab):
    def uneven(result):
        first, second, *_ = result
        return result | {first: result[first][:1], second: np.tile(result[second], (99, 1))}

    lab.spoiled = uneven
    with pytest.raises(bs.JobError, match="brought only"):
        run.execute(lab)
    assert run.preview(lab).circuits == len(lab.jobs)


def test_a_refused_or_failed_job_frees_its_circuits(run, lab):
    whole = run.preview(lab)
    lab.after_sending = raising(bs.JobError("closed on Sundays"))
    with pytest.raises(bs.JobError, match="cost nothing: closed on Sundays"):
        run.submit(lab)
    del lab.after_sending
    lab.spoiled = raising(bs.JobError("lost the atoms"))
    with pytest.raises(bs.JobError, match=r"failed.*lost the atoms"):
        run.execute(lab)
    assert run.preview(lab) == whole


@pytest.mark.parametrize(
    "mishap", [raising(Killed()), raising(ValueError()), lambda _: None, lambda _: "job0"]
)
def test_a_job_whose_id_is_not_noted_stops_the_run_until_it_is_recovered(run, lab, mishap):
    lab.after_sending = lambda job_id: job_id if job_id == "job0" else mishap(job_id)
    with pytest.raises((Killed, bs.JobError)):
        run.submit(lab)
    with pytest.raises(bs.JobError, match="may have reached Queue"):
        bs.Run.open(run.path).submit(lab)
    with pytest.raises(bs.JobError, match="not sent by this run"):
        bs.Run.plan("state", SUBJECT, ["ZII"], queries=100).recover(lab, "job1")
    for _ in range(2):
        run.recover(lab, "job1")
    assert_finishes_with_each_shot_paid_once(run, lab)


def test_a_run_stays_on_its_back_end(run, lab):
    run.abandon(run.submit(lab)[0])
    for step, other in [(run.submit, Bench()), (run.collect, Bench()), (run.execute, None)]:
        with pytest.raises(bs.InputError, match="this run is on Queue"):
            step(other)
    run.recover(lab, "job0")
    assert_finishes_with_each_shot_paid_once(run, lab)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), RuntimeError("too warm")], ids=repr)
def test_what_was_measured_before_an_error_is_kept(run, error):
    bench = Bench()
    bench.measure = lambda c: Bench.measure(bench, c) if bench.paid < 500 else raising(error)()
    with pytest.raises((KeyboardInterrupt, bs.JobError), match=r"^$|stopped at r1-.*too warm"):
        run.execute(bench)
    assert stored(run) == bench.paid >= 500
    del bench.measure
    run.execute(bench)
    assert stored(run) == bench.paid


def test_reversed_bits_stop_a_measurement_with_nothing_stored(run):
    bench = Bench()
    bench.measure = lambda circuit: shots_of(circuit)[:, ::-1]
    with pytest.raises(bs.JobError, match="bits were reversed"):
        run.execute(bench)
    assert stored(run) == 0


def test_qiskits_counts_in_a_lab_of_another_format_name_the_right_one(run):
    bench = Bench()
    bench.measure = lambda circuit: Counts({"000": circuit.shots})
    with pytest.raises(bs.JobError, match="Set the format to qiskit"):
        run.execute(bench)


def test_the_lab_can_be_a_hamiltonian_that_bellscope_never_sees():
    class Analog(bs.Lab):
        format = "qiskit"

        def measure(self, circuit):
            body = r"gate evolve(t) \1 { ry(0.8*t) \1; }"
            program = qasm2.loads(re.sub(r"opaque evolve\(t\) (\w+);", body, circuit.to_qasm2()))
            state = Statevector(program.remove_final_measurements(inplace=False))
            state.seed(int(circuit.id[1] + circuit.id[3:8]))
            return state.sample_counts(circuit.shots)

    question = {"norm_bound": 1, "queries": 4000, "delta": 1e-4, "calibrate": False, "seed": 1}
    run = bs.Run.plan("hamiltonian", qubits=1, **question)
    run.execute(Analog())
    row = run.estimate()["Y"]
    assert 0 < row.low <= 0.4 <= row.high
    with pytest.raises(bs.InputError, match="does not hold its subject"):
        run.execute(bs.Simulator())


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"measure": shots_of}, "must state the order of its bits"),
        ({"format": "bits", "submit": shots_of}, "either measure, or both"),
        ({"format": "bits", "measure": shots_of, "max_circuits": 0}, "max_circuits must be"),
    ],
)
def test_an_incomplete_lab_is_refused(run, members, words):
    with pytest.raises(bs.InputError, match=words):
        run.execute(type("Mine", (bs.Lab,), members)())


@pytest.mark.parametrize("name", ["Backend", "Device", "JobError", "Lab", "Simulator"])
def test_the_examples_in_the_docstrings_run(name):
    (example, *_) = doctest.DocTestFinder().find(getattr(bs, name), globs={})
    assert example.examples and not doctest.DocTestRunner().run(example).failed


@pytest.fixture
def module(lab, monkeypatch):
    """`ours` can be imported, and holds the lab."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "ours", module := type(sys)("ours"))
    module.lab, module.make, module.Bench, module.nothing = lab, lambda: lab, Bench, lambda: None
    yield module
    sys.modules.pop("noisy_driver", None)


def test_the_command_line_sends_waits_abandons_and_recovers(cli, run, lab, module):
    command, lab.busy = ("run", "run", "--device", "ours:make"), True
    jobs = cli(*command, "--preview", "--json")["jobs"]
    assert not lab.jobs
    assert cli(*command, "--no-wait", "--json")["waiting"] == jobs
    assert f"still wait: {jobs}." in cli(*command, "--no-wait")
    cli("run", "run", "--abandon", "job0")
    lab.after_sending = raising(TimeoutError())
    assert "--recover JOB" in cli(*command, status=2)
    cli(*command, "--abandon", "unknown")
    del lab.jobs[f"job{jobs}"], lab.after_sending
    lab.busy = False
    cli(*command, "--recover", "job0")
    assert cli(*command, "--no-wait", "--json")["waiting"] == 0 == len(run.pending())
    assert_finishes_with_each_shot_paid_once(run, lab)


def test_no_wait_does_not_leave_a_samplers_local_jobs_behind(cli, run, module):
    Path("drivers").mkdir()
    Path("drivers/noisy_driver.py").write_text(
        "from qiskit.primitives import StatevectorSampler as Sampler\nprint('hello')"
    )
    done = cli("run", "run", "--device", "drivers/noisy_driver.py:Sampler", "--no-wait", "--json")
    assert (done["waiting"], run.pending()) == (0, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--device ours", "give a module and a name"),
        ("--device absent:lab", "No module named 'absent'"),
        ("--device absent.py:lab", "no such file"),
        ("--device ours:absent", "no attribute 'absent'"),
        ("--device ours:nothing", "got None"),
        ("--device ours:Bench --noise 0 --chip perfect", "--chip, --noise would set up"),
        ("--device ours:Bench --preview --no-wait", "only one of"),
        ("--no-wait", "Give --device"),
    ],
)
def test_a_bad_command_spends_nothing(cli, run, module, arguments, words):
    assert words in cli("run", "run", *arguments.split(), status=2)
    assert stored(run) == 0
