"""No job is paid for twice and no shot is lost, across reruns, processes and crashes.

Run as a script, this file is the other process.
"""

import os
import pickle
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap

from bellscope import Device, JobError, Run
from bellscope.backends.jobs import notes
from bellscope.errors import InputError


class Job:
    def __init__(self, file):
        self.file = file

    def job_id(self):
        return self.file.stem

    def status(self):
        mark = self.file.with_suffix(".status")
        return mark.read_text() if mark.exists() else "DONE"

    def result(self):
        if self.status() != "DONE":
            raise RuntimeError(f"the job is {self.status()}")
        return pickle.loads(self.file.read_bytes())


class Service:
    """A sampler whose jobs are files, and so outlive the process that sent them."""

    def __init__(self, folder, after_sending=lambda: None):
        self.folder, self.after_sending = folder, after_sending

    def run(self, pubs, *, shots=None):
        file = self.folder / f"{uuid.uuid4().hex}.job"
        file.write_bytes(pickle.dumps(StatevectorSampler().run(pubs, shots=shots).result()))
        self.after_sending()
        return Job(file)

    def job(self, job_id):
        return Job(self.folder / f"{job_id}.job")

    def mark(self, job_id, status):
        (self.folder / f"{job_id}.status").write_text(status)

    def ids(self):
        return sorted(file.stem for file in self.folder.glob("*.job"))

    def sizes(self):
        """The circuits in each job, and the shots of each."""
        results = [self.job(job_id).result() for job_id in self.ids()]
        return [(sum(p.data.c.size for p in r), r[0].data.c.num_shots) for r in results]

    def device(self, **options):
        return Device(self, **{"fetch_job": self.job, "max_circuits": 8} | options)


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


@pytest.fixture
def run(tmp_path):
    subject = QuantumCircuit(2)
    subject.x(1)
    return Run.plan("state", subject, ["ZI", "IZ", "XX"], queries=1001, path=tmp_path / "run")


def other_process(folder, action):
    command = [sys.executable, __file__, str(folder), action]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def assert_paid_and_stored_once(run, service):
    record = Run.open(run.path)._record
    assert np.array_equal(record.taken(0), record.rounds[0].shots)
    assert sum(circuits * shots for circuits, shots in service.sizes()) == record.taken(0).sum()


def test_processes_that_race_send_and_store_each_job_once(run, service):
    others = [other_process(service.folder, "race") for _ in range(2)]
    for _ in ("submit", "collect"):
        assert [other.stdout.readline() for other in others] == ["ready\n"] * 2
        for other in others:
            print(file=other.stdin, flush=True)
    assert [other.communicate()[0] for other in others] == ["0\n"] * 2
    assert_paid_and_stored_once(run, service)
    assert run.estimate(["ZI", "IZ"]).columns.value.tolist() == [1, -1]


def test_rerunning_neither_resubmits_nor_counts_twice(run, service):
    ids = run.submit(service.device())
    service.mark(ids[0], "QUEUED")
    for _ in range(2):
        again = Run.open(run.path)
        assert again.submit(service.device()) == []
        assert again.collect(service.device()) == 1
        assert again.preview(service.device()).jobs == 0
    service.mark(ids[0], "DONE")
    assert run.collect(service.device()) == 0
    assert_paid_and_stored_once(run, service)
    assert run.queries <= 1001


def test_the_stricter_of_the_users_and_the_backends_limits_holds(run, service):
    class Limited(GenericBackendV2):
        max_circuits, max_shots = 7, 500

    device = service.device(backend=Limited(2), max_circuits=50, max_shots=300)
    jobs = run.preview(device).jobs
    assert len(run.submit(device)) == jobs
    assert all(circuits <= 7 and shots <= 300 for circuits, shots in service.sizes())
    run.collect(device)
    assert_paid_and_stored_once(run, service)


@pytest.mark.parametrize("status", ["ERROR", "CANCELLED"])
def test_a_failed_job_frees_its_circuits_and_keeps_the_others_shots(run, service, status):
    ids = run.submit(service.device())
    service.mark(ids[0], status)
    with pytest.raises(JobError, match=f"{ids[0]} failed or was cancelled.*{status}"):
        run.collect(service.device())
    assert len(run._record.batches) == len(ids) - 1
    (service.folder / f"{ids[0]}.job").unlink()
    assert run.submit(service.device())
    assert run.collect(service.device(), wait=True) == 0
    assert_paid_and_stored_once(run, service)


def test_a_job_that_cannot_be_reached_is_not_sent_again(run, service):
    def offline(job_id):
        raise ConnectionError("no network")

    ids = run.submit(service.device())
    notes.held_jobs.clear()
    for fetch, words in [
        (offline, "no network"),
        (None, "fetch_job"),
        (lambda job_id: service.job(ids[ids.index(job_id) - 1]), "not the bits of the circuits"),
    ]:
        with pytest.raises(JobError, match=words):
            run.collect(service.device(fetch_job=fetch))
        assert run.submit(service.device()) == []
    backend = GenericBackendV2(2)
    backend.service = service
    assert run.collect(Device(service, backend=backend)) == 0
    assert_paid_and_stored_once(run, service)


def test_a_kill_between_sending_and_noting_stops_the_run_until_the_job_is_found(run, service):
    killed = other_process(service.folder, "die while sending")
    killed.communicate()
    (job_id,) = service.ids()
    for step in (run.submit, run.collect):
        with pytest.raises(JobError, match=r"may have reached.*`recover`.*`abandon`"):
            step(service.device())
    service.mark(job_id, "RUNNING")
    with pytest.raises(JobError, match="has not finished"):
        run.recover(service.device(), job_id)
    service.mark(job_id, "DONE")
    for _ in range(2):
        run.recover(service.device(), job_id)
    run.submit(service.device())
    run.collect(service.device())
    assert_paid_and_stored_once(run, service)


def test_a_broken_connection_leaves_a_doubt_and_a_refusal_does_not(run, service):
    class Failing(Service):
        def run(self, pubs, *, shots=None):
            raise self.after_sending

    with pytest.raises(JobError, match="cost nothing: too deep"):
        run.submit(Failing(service.folder, ValueError("too deep")).device())
    with pytest.raises(JobError, match="may have reached"):
        run.submit(Failing(service.folder, TimeoutError()).device())
    with pytest.raises(JobError, match="may have reached"):
        run.submit(service.device())
    run.abandon()
    with pytest.raises(InputError, match="no such job"):
        run.abandon()
    run.submit(service.device())
    run.collect(service.device())
    assert_paid_and_stored_once(run, service)


def test_an_abandoned_job_can_still_be_recovered_but_only_by_its_own_run(run, service):
    ids = run.submit(service.device())
    run.abandon(ids[0])
    assert run.collect(service.device()) == 0
    assert run._record.missing().any()
    stranger = Run.plan("state", QuantumCircuit(2), ["ZI"], queries=100)
    with pytest.raises(JobError, match="not sent by this run"):
        stranger.recover(service.device(), ids[0])
    run.recover(service.device(), ids[0])
    assert_paid_and_stored_once(run, service)


def test_a_local_job_waits_while_its_process_lives_and_is_freed_when_it_dies(run, service):
    device, owner = Device(StatevectorSampler()), other_process(service.folder, "hold local jobs")
    assert owner.stdout.readline() == "ready\n"
    assert run.submit(device) == []
    assert run.collect(device) > 0
    owner.kill()
    owner.communicate()
    with pytest.warns(UserWarning, match="lost when its process ended"):
        assert run.submit(device)
    assert Run.open(run.path).collect(Device(StatevectorSampler()), wait=True) == 0
    assert np.array_equal(Run.open(run.path)._record.taken(0), run._record.rounds[0].shots)
    assert not list(run.path.glob(".process-*"))


def test_a_run_stays_on_its_qubits(run, service):
    def line(seed, **options):
        backend = GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), seed=seed)
        return service.device(backend=backend, **options)

    ids = run.submit(line(1, layout=[4, 2]))
    run.abandon(ids[0])
    for other in (line(1, layout=[0, 1]), service.device()):
        with pytest.raises(InputError, match=r"this run is on qubits \[4, 2\]"):
            run.submit(other)
    again = Run.open(run.path)
    assert again.submit(line(2))
    assert {str((note["layout"], note["couplers"])) for note in again._record.jobs} == {
        "([4, 2], [[2, 3], [3, 4]])"
    }


def main(folder, action):
    def pause():
        print("ready", flush=True)
        input()

    run = Run.open(folder / "run")
    if action == "race":
        pause()
        run.submit(Service(folder).device())
        pause()
        print(run.collect(Service(folder).device()))
    elif action == "die while sending":
        run.submit(Service(folder, lambda: os._exit(9)).device())
    else:
        run.submit(Device(StatevectorSampler()))
        pause()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
