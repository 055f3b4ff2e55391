"""Devices whose couplers force swaps, and whose readout drifts from job to job and within one."""

import numpy as np
import pytest
import stim
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit_ibm_runtime.fake_provider import FakeTorino
from truth import holds

import bellscope as bs
from bellscope.backends.jobs.packing import pack_jobs

TURNS = np.array(["I", "S", "Z", "S_DAG"])


class StimSampler:
    """Runs compiled Clifford circuits in the order given, with the same error on each CZ."""

    def __init__(self, cz_error, drift):
        self.cz_error, self.drift, self.readout = cz_error, drift, 0.01
        self.rng, self.jobs = np.random.default_rng(0), []

    def run(self, pubs, shots):
        self.jobs.append(
            Job(PrimitiveResult([self._pub(*pub, shots) for pub in pubs]), len(self.jobs))
        )
        return self.jobs[-1]

    def _pub(self, circuit, angles, shots):
        lines, read, used = [], {}, {}
        for step in (step for step in circuit.data if step.name != "barrier"):
            on = " ".join(str(used.setdefault(qubit, len(used))) for qubit in step.qubits)
            if step.name == "measure":
                read[circuit.find_bit(step.clbits[0]).index] = on
            elif step.name == "rz":
                turn = step.params[0]
                name = (
                    f"{{{turn.index}}}"
                    if step.is_parameterized()
                    else TURNS[round(turn / np.pi * 2) % 4]
                )
                lines.append(f"{name} {on}")
            else:
                lines.append(f"{ {'sx': 'SQRT_X'}.get(step.name, step.name.upper()) } {on}")
                lines += [f"DEPOLARIZE2({self.cz_error}) {on}"] * (step.name == "cz")
        text, parts = "\n".join(lines), []
        for turns in TURNS[np.rint(angles / np.pi * 2).astype(int) % 4]:
            self.readout += self.drift * shots
            last = f"\nM({self.readout}) {' '.join(read[bit] for bit in sorted(read))}"
            sampler = stim.Circuit(text.format(*turns) + last).compile_sampler(
                seed=int(self.rng.integers(2**62))
            )
            parts.append(sampler.sample(shots))
        bits = BitArray.from_bool_array(np.array(parts), order="little")
        return SamplerPubResult(DataBin(c=bits, shape=bits.shape))


class Job:
    def __init__(self, result, number):
        self.result, self.job_id, self.status = lambda: result, lambda: str(number), lambda: "DONE"


def ghz(qubits):
    return stim.Circuit("H 0\nCX " + " ".join(f"{k} {k + 1}" for k in range(qubits - 1)))


@pytest.mark.parametrize("method", ["two-copy", "direct"])
def test_routing_leaves_the_subject_as_one_copy_has_it(method):
    device = bs.Device(StimSampler(0.004, 0), backend=FakeTorino())
    question = {"queries": 60_000, "method": method, "delta": 1e-4, "seed": 1}
    run = bs.Run.plan("state", ghz(8), ["Z0 Z7", "X0 Z1"], **question).execute(device)
    row = run.estimate()["Z0 Z7"]
    assert row.low <= (1 - 0.004 * 16 / 15) ** 7 <= row.high < row.low + 0.06


def test_a_drift_over_the_jobs_meets_data_and_calibration_alike():
    device = bs.Device(StimSampler(0, 6e-8), backend=FakeTorino(), max_circuits=300)
    question = {"epsilon": 0.02, "preparation_error": 0, "delta": 1e-4, "seed": 1}
    result = bs.learn_state(
        ghz(8) + stim.Circuit("X 0"), ["X" * 8, "Z" * 8], backend=device, **question
    )
    assert device.sampler.readout > 0.015
    assert holds(result, np.array([1, -1])) and result.columns.within(0.02).all()
    assert {caveat.code for caveat in result.warnings} <= {"drift"}


@pytest.mark.parametrize("data", [[1234] * 32, [5, 700, 81] * 40, [40_001] * 16])
def test_nearly_all_shots_are_in_jobs_that_hold_both_data_and_calibration(data):
    wanted, blocks = np.array([*data, *[257] * 16]), np.repeat([0, 1], [len(data), 16])
    lateness = np.r_[np.arange(len(data)) / len(data), np.arange(16) / 16]
    loads = pack_jobs(wanted, 400, None, blocks, lateness)
    circuits = np.concatenate([load.circuits for load in loads])
    shots = np.concatenate([np.full(len(load.circuits), load.shots) for load in loads])
    assert np.array_equal(np.bincount(circuits, shots), wanted)
    middles = [
        np.average(np.cumsum(shots), weights=shots * (blocks[circuits] == b)) for b in (0, 1)
    ]
    assert np.ptp(middles) < 0.06 * shots.sum()
