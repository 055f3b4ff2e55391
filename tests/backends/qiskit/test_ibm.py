"""The runtime's own client, with an in-process stand-in for the service behind its HTTP session."""

import json
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import requests
from qiskit import QuantumCircuit
from qiskit.primitives import PrimitiveResult, StatevectorSampler
from qiskit_ibm_runtime import Batch, IBMBackend, QiskitRuntimeService, SamplerV2, Session
from qiskit_ibm_runtime.api.client import RuntimeClient
from qiskit_ibm_runtime.api.rest.runtime import Runtime
from qiskit_ibm_runtime.api.session import RetrySession
from qiskit_ibm_runtime.decoders.defaults import DEFAULT_DECODERS
from qiskit_ibm_runtime.decoders.result_decoder import ResultDecoder
from qiskit_ibm_runtime.executor_sampler.prepare import prepare
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from bellscope import Device, JobError, Run
from bellscope.backends.qiskit import ibm
from bellscope.errors import InputError


class Killed(BaseException):
    """Like a kill, it lets nothing more be noted."""


class Cloud(requests.adapters.BaseAdapter):
    """Answers the runtime's requests. Its jobs finish at once."""

    def __init__(self):
        self.jobs, self.pubs, self.shots = {}, None, None
        self.answer_to_a_job = self.answer_to_a_search = 200
        self.copies_queued = 1
        self.outcome = lambda pubs, shots: StatevectorSampler().run(pubs, shots=shots).result()

        session = RetrySession("https://service.invalid")
        session.mount("https://", self)
        session.trust_env = False
        client = object.__new__(RuntimeClient)
        client._api, client._instance = Runtime(session), "instance"
        self.service = service = object.__new__(QiskitRuntimeService)
        service._channel, service._backend_instance_groups = "ibm_quantum_platform", []
        service._active_api_client, service._api_clients = client, {"instance": client}
        chip = FakeManilaV2()
        self.backend = IBMBackend(chip.configuration(), service, client, "instance")
        self.backend._properties = chip.properties()
        service.backend = lambda name: self.backend

    def sampler(self, mode=None, tags=()):
        cloud = self

        class Watched(SamplerV2):
            def run(self, pubs, *, shots):
                cloud.pubs, cloud.shots = pubs, shots
                return super().run(pubs, shots=shots)

        return Watched(mode or self.backend, {"environment": {"job_tags": list(tags)}})

    def send(self, request, **_):
        url, status = urlsplit(request.url), 200
        match request.method, url.path.strip("/").split("/"):
            case "POST", ["jobs"]:
                status = self.answer_to_a_job
                ids = [self._queue(json.loads(request.body)) for _ in range(self.copies_queued)]
                body = {"id": ids[0] if ids else None, "backend": self.backend.name}
            case "GET", ["jobs"]:
                status, wanted = self.answer_to_a_search, set(parse_qs(url.query)["tags"])
                found = [key for key, job in self.jobs.items() if wanted <= set(job["tags"])]
                body = {"jobs": [self._facts(key) for key in found[::-1]], "count": len(found)}
            case "GET", ["jobs", key]:
                body = self._facts(key)
            case "GET", ["jobs", key, "results"]:
                status, body = (204, None) if self.jobs[key]["result"] is None else (200, key)
            case _:
                body = {"id": "batch", "state": True, "status": "active"}
        if not isinstance(status, int):
            raise status
        response = requests.Response()
        response.status_code = status
        response._content = b"" if body is None else json.dumps(body).encode()
        return response

    def _queue(self, payload):
        key = f"job{len(self.jobs)}"
        self.jobs[key] = {
            "tags": payload.get("tags", []),
            "batch": payload.get("session_id"),
            "pubs": self.pubs,
            "shots": self.shots * sum(len(angles) for _, angles in self.pubs),
            "result": self.outcome(self.pubs, self.shots),
        }
        return key

    def _facts(self, key):
        return {"id": key, "program": {"id": "executor"}, "state": {"status": "Completed"}}

    def paid_shots(self):
        return sum(job["shots"] for job in self.jobs.values())


@pytest.fixture
def cloud(monkeypatch):
    cloud = Cloud()

    class Decoder(ResultDecoder):
        @classmethod
        def decode(cls, data):
            return cloud.jobs[json.loads(data)]["result"]

    monkeypatch.setitem(DEFAULT_DECODERS, "executor", [Decoder])
    # The runtime would walk the stack at each request, to name its caller.
    monkeypatch.setenv("USAGE_DATA_OPT_OUT", "True")
    return cloud


@pytest.fixture
def run(tmp_path):
    """Of the state |0>|-i>, in one job."""
    subject = QuantumCircuit(2)
    subject.sx(1)
    question = {"queries": 60, "calibrate": False, "method": "direct"}
    return Run.plan("state", subject, ["ZI", "IY"], path=tmp_path / "run", **question)


def assert_finishes_with_each_shot_paid_once(run, cloud):
    result = Run.open(run.path).execute(Device(cloud.sampler())).estimate()
    assert result.columns.value.tolist() == [1, -1]
    assert cloud.paid_shots() == result.queries == 60


@pytest.mark.parametrize("empty", [None, PrimitiveResult([]), "<html>"])
def test_an_empty_result_stops_the_run_and_spends_nothing_more(run, cloud, empty):
    device, full = Device(cloud.sampler()), cloud.outcome
    cloud.outcome = lambda pubs, shots: empty
    run.submit(device)
    for step in (run.collect, run.execute, run.execute):
        with pytest.raises(JobError, match="job0 has finished, but its result is empty"):
            step(device)
    assert list(cloud.jobs) == ["job0"]
    cloud.jobs["job0"]["result"] = full(cloud.pubs, cloud.shots)
    assert_finishes_with_each_shot_paid_once(run, cloud)


def test_a_short_result_is_kept_and_the_rest_is_not_sent_unasked(run, cloud):
    full = cloud.outcome
    cloud.outcome = lambda pubs, shots: full(pubs, 1)
    with pytest.raises(JobError, match="job0 brought only 1 of its 60 shots"):
        run.execute(Device(cloud.sampler()))
    assert (cloud.paid_shots(), run.queries) == (60, 1)
    cloud.outcome = full
    assert run.execute(Device(cloud.sampler())).queries == 60
    assert cloud.paid_shots() == 60 + 59


@pytest.mark.parametrize("status", [400, 401, 403, 404, 409, 413, 429])
def test_a_client_error_cost_nothing(run, cloud, status):
    cloud.answer_to_a_job = cloud.answer_to_a_search = status
    cloud.copies_queued = 0
    with pytest.raises(JobError, match=f"cost nothing.*{status}"):
        run.submit(Device(cloud.sampler()))
    cloud.answer_to_a_job, cloud.copies_queued = 200, 1
    assert_finishes_with_each_shot_paid_once(run, cloud)


@pytest.mark.parametrize(
    "answer", [408, 500, 503, requests.ReadTimeout(), requests.ConnectionError()], ids=repr
)
def test_a_server_error_or_a_lost_connection_stays_doubtful(run, cloud, answer):
    cloud.answer_to_a_job, cloud.copies_queued = answer, 0
    device = Device(cloud.sampler())
    for step in (run.submit, run.submit, run.collect):
        with pytest.raises(JobError, match=r"may have reached.*tag bellscope-\w+ was not found"):
            step(device)
    run.abandon()
    cloud.answer_to_a_job, cloud.copies_queued = 200, 1
    assert_finishes_with_each_shot_paid_once(run, cloud)


@pytest.mark.parametrize("mode", [Batch, Session])
def test_a_closed_batch_cost_nothing_and_its_jobs_are_still_collected(run, cloud, mode):
    with mode(cloud.backend) as batch:
        device = Device(cloud.sampler(batch), max_circuits=1, max_shots=30)
        first, second = run.submit(device)
    assert cloud.jobs[first]["batch"] == "batch"
    run.abandon(second)
    del cloud.jobs[second]
    with pytest.raises(JobError, match="cost nothing: its Batch or Session is closed"):
        run.submit(device)
    assert run.collect(device) == 0 and run.queries == 30
    assert_finishes_with_each_shot_paid_once(run, cloud)


@pytest.mark.parametrize("count", [0, 7, 8])
def test_each_job_has_its_own_tag_beside_the_users_where_there_is_room(run, cloud, count):
    own = [f"mine-{k}" for k in range(count)]
    sampler = cloud.sampler(tags=own)
    before = sampler.options.model_dump()
    run.submit(Device(sampler, max_circuits=1, max_shots=20))
    assert sampler.options.model_dump() == before
    tags = [job["tags"] for job in cloud.jobs.values()]
    assert all(one[:count] == own and len(one) == min(count + 1, 8) for one in tags)
    assert all(len(tag) <= 86 for one in tags for tag in one)
    assert len({one[-1] for one in tags}) == (3 if count < 8 else 1)


@pytest.mark.parametrize("step", ["submit", "collect"])
def test_a_job_whose_id_a_kill_hid_is_found_by_its_tag(run, cloud, step):
    sampler = cloud.sampler(tags=["mine"])
    cloud.jobs["another"] = {"tags": ["mine", "bellscope-0"], "shots": 0}
    cloud.answer_to_a_job = Killed()
    with pytest.raises(Killed):
        run.submit(Device(sampler))
    assert sampler.options.environment.job_tags == ["mine"]
    cloud.answer_to_a_search = requests.ConnectionError()
    with pytest.raises(JobError, match="may have reached"):
        getattr(Run.open(run.path), step)(Device(sampler))
    cloud.answer_to_a_search = 200
    assert not getattr(Run.open(run.path), step)(Device(sampler))
    assert_finishes_with_each_shot_paid_once(run, cloud)


@pytest.mark.parametrize("answer", [requests.ReadTimeout(), 429], ids=repr)
def test_a_job_that_arrived_despite_an_error_is_not_sent_again(run, cloud, answer):
    cloud.answer_to_a_job = answer
    assert run.submit(Device(cloud.sampler())) == ["job0"]
    assert_finishes_with_each_shot_paid_once(run, cloud)


def test_the_copies_of_a_repeated_request_are_named(run, cloud):
    cloud.answer_to_a_job, cloud.copies_queued = 504, 3
    with pytest.warns(UserWarning, match="Cancel its unused copies: job1, job2"):
        assert run.submit(Device(cloud.sampler())) == ["job0"]


IBM_COUNTS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "measure": 10, "barrier": 0}


def busiest_qubit(circuits_and_repeats):
    """Low-level instructions, by the table of IBM's guide to job limits."""
    counts = Counter()
    for circuit, repeats in circuits_and_repeats:
        counts.update(dict.fromkeys(circuit.qubits, 50 * repeats))
        for step in circuit.data:
            counts.update(dict.fromkeys(step.qubits, IBM_COUNTS[step.name] * repeats))
    return max(counts.values())


def deep(layers):
    subject = QuantumCircuit(3)
    for _ in range(layers):
        subject.sx(1)
        subject.cx(1, 2)
        subject.cx(0, 1)
    return subject


def test_jobs_are_split_to_fit_the_instruction_memory(cloud):
    question = {"queries": 6000, "calibrate": False, "method": "direct"}
    run = Run.plan("state", deep(1000), ["ZYI"], **question)
    cloud.outcome = lambda pubs, shots: None
    run.submit(Device(cloud.sampler(), max_shots=1))
    sizes = [
        busiest_qubit((circuit, len(angles)) for circuit, angles in job["pubs"])
        for job in cloud.jobs.values()
    ]
    assert cloud.paid_shots() == 6000
    assert max(sizes) <= 26.8e6 and len(sizes) == np.ceil(sum(sizes) / 26.8e6) == 3
    elsewhere = Device(StatevectorSampler(), max_shots=1)
    assert Run.plan("state", deep(1000), ["ZYI"], **question).preview(elsewhere).jobs == 2


def test_the_instruction_count_allows_for_dynamical_decoupling(cloud):
    circuit = QuantumCircuit(5)
    for _ in range(20):
        circuit.cx(0, 1)
        circuit.cx(1, 2)
        circuit.cx(2, 3)
        circuit.cx(1, 2)
    circuit.measure_all()
    sampler = cloud.sampler()
    plain = ibm.circuit_limit(sampler, cloud.backend, [circuit])
    assert plain == 26_800_000 // busiest_qubit([(circuit, 1)])
    sampler.options.dynamical_decoupling.enable = True
    sampler.options.dynamical_decoupling.sequence_type = "XY4"
    (padded,) = prepare([circuit], sampler.options, 1, backend=cloud.backend)[0].items
    fitting = 26_800_000 // busiest_qubit([(padded.circuit, 1)])
    assert ibm.circuit_limit(sampler, cloud.backend, [circuit]) <= fitting < plain


def test_a_circuit_that_fits_no_job_is_refused(run, cloud, monkeypatch):
    monkeypatch.setattr(ibm, "_MOST_INSTRUCTIONS", 60)
    with pytest.raises(InputError, match="low-level instructions on a qubit"):
        run.submit(Device(cloud.sampler()))
    assert not cloud.jobs
