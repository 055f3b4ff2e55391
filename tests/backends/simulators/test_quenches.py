"""Each simulator of product inputs, against dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from chip import pauli
from quench_truth import chances, evolver, product_state
from scipy.sparse import csr_array
from scipy.stats import chi2

import bellscope as bs
from bellscope.backends.simulators.chain import Chain
from bellscope.backends.simulators.quenches import Trajectories, sample_quenches
from bellscope.backends.simulators.register import Register
from bellscope.formats.paulis.operators import read_operator
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block
from bellscope.runs.shots import unpack

TERMS = {
    "XYII": 0.9,
    "IZZI": -0.7,
    "IIYX": 0.6,
    "YIII": 0.5,
    "IIIZ": -0.8,
    "XIIY": 0.4,
    "ZIXI": 0.3,
}
JUMPS = [0.4 * pauli("ZZII"), 0.3 * (pauli("IXII") + 1j * pauli("IYII") + pauli("IIIY"))]
MATRIX = sum(size * pauli(label) for label, size in TERMS.items())
SHOTS = 40_000
BLOCK = Block(
    PauliList.from_labels(["YXZYXYYZ", "ZYYXYZXX"]).codes,
    np.full(2, SHOTS),
    choi=True,
    inputs=np.array([[0, 1, 1, 1], [1, 0, 1, 0]], np.uint8),
    time=0.7,
)
SETTINGS = [("r-1l", "XYYZ"), ("1rl+", "YZXX")]
EVOLVERS = {
    "eigenvectors": lambda: Trajectories(MATRIX, []),
    "jumps": lambda: Trajectories(MATRIX, list(map(csr_array, JUMPS))),
    "register": lambda: Register(read_operator(TERMS, 4)),
    "chain": lambda: Chain(read_operator(TERMS, 4)),
}


def assert_drawn_from(packed, true):
    counts, expected = np.bincount(unpack(packed, 4) @ [8, 4, 2, 1], None, 16), true * len(packed)
    assert np.sum((counts - expected) ** 2 / (expected + 1)) < chi2.isf(1e-6, 15)


@pytest.mark.parametrize("name", EVOLVERS)
def test_shots_follow_the_dense_evolution(name):
    shots = sample_quenches(EVOLVERS[name](), BLOCK, bs.Simulator(), None, np.random.default_rng())
    evolve = evolver(TERMS, JUMPS if name == "jumps" else ())
    for part, (label, basis) in zip(np.split(shots, 2), SETTINGS, strict=True):
        assert_drawn_from(part, chances(evolve(product_state(label), 0.7), basis))


@pytest.mark.parametrize("name", ["eigenvectors", "register"])
def test_faulty_inputs_are_mixed_states(name):
    rng, (label, basis) = np.random.default_rng(), SETTINGS[0]
    # A tilt is a mixed state only over many circuits.
    block = replace(BLOCK.take(np.zeros(2000, int)), shots=np.full(2000, 4))
    entering = (rng.random((8000, 4)) < 0.1).astype(np.uint8)
    shots = sample_quenches(EVOLVERS[name](), block, bs.Simulator(), entering, rng)
    assert_drawn_from(shots[::4], chances(evolver(TERMS)(product_state(label, 0.8), 0.7), basis))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jumps": ["0.1 Z5"]}, "jump operator 1"),
        ({"jumps": "0.1 Z0\n0.2 Q1\n"}, "line 2"),
    ],
)
def test_a_wrong_jump_operator_is_named(options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.learn_hamiltonian({"XY": 1}, epsilon=0.1, backend=bs.Simulator(**options))
