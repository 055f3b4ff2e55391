"""A layer's errors through Qiskit's samplers."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.noise import NoiseModel, ReadoutError, pauli_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from truth import assert_near

import bellscope as bs

LIMITS = {"shots": 20_000, "max_circuits": 160, "max_depth": 8, "delta": 1e-4}


class Counting(SamplerV2):
    def run(self, pubs, **options):
        self.calls.append(
            [(pub[0].count_ops().get("cz", 0), pub[0].num_parameters) for pub in pubs]
        )
        return super().run(pubs, **options)


@pytest.mark.parametrize("layout", [[2, 3, 1], [5, 0, 4, 2, 3, 1]])
def test_the_coupling_is_the_devices_and_each_depth_is_one_circuit(layout):
    """A layout with room for reference qubits puts the subject where other methods do."""
    noise = NoiseModel()
    noise.add_quantum_error(pauli_error([("IY", 0.03), ("II", 0.97)]), "cz", [2, 3])
    noise.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.06, 0.94]]))
    edges = [edge for k in range(5) for edge in ([k, k + 1], [k + 1, k])]
    backend = GenericBackendV2(6, ["cz", "rz", "sx", "x"], coupling_map=edges, noise_info=False)
    sampler, layer = (
        Counting(options={"backend_options": {"noise_model": noise}}),
        QuantumCircuit(3),
    )
    sampler.calls = []
    layer.cz(0, 1)
    run = bs.Run.plan("channel", layer, intended=layer, errors=True, **LIMITS)
    result = run.execute(bs.Device(sampler, backend=backend, layout=layout)).estimate()
    assert_near(result["YII"], -np.log(1 - 0.06) / 2, 0.015)
    assert "ZIZ" in result.labels and "IZZ" not in result.labels
    shapes = {shape for job in sampler.calls for shape in job}
    assert len(shapes) == len({block.depth for block in run._record.blocks})
    assert all(parameters == 6 * (depth + 2) for depth, parameters in shapes)


def test_a_layer_keeps_its_qubit_numbers_where_they_fit_the_device():
    device = bs.Device(RuntimeSampler(FakeGuadalupeV2()))
    for pairs, fits in (([(0, 1), (4, 7), (3, 5)], True), ([(0, 7)], False)):
        layer = QuantumCircuit(8)
        layer.cx(*zip(*pairs, strict=True))
        preview = bs.Run.plan("channel", layer, intended=layer, errors=True, **LIMITS).preview(
            device
        )
        assert (preview.qubits == tuple(range(8))) == fits and preview.subject_swaps == 0
