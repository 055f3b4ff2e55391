"""The three ways to follow a quench, against dense Lindbladians and their differences."""

import numpy as np
import pytest
from chip import pauli
from hypothesis import given, settings
from hypothesis import strategies as st
from quench_truth import chances, product_state, random_settings
from scipy.linalg import expm

from bellscope.dynamics.clock import Clock
from bellscope.dynamics.jumps import Jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.distant import distant_terms
from bellscope.dynamics.quenches.histograms import Histograms
from bellscope.dynamics.quenches.means import Means
from bellscope.dynamics.quenches.series import Series
from bellscope.dynamics.quenches.spam import Spam
from bellscope.kernels.heisenberg import Pruning
from bellscope.paulis.lists import PauliList
from bellscope.stats.normal_equations import NormalEquations

TERMS = {"XYI": 0.8, "IZY": -0.5, "YII": 0.3, "IIZ": -0.6, "YXZ": 0.2}
ELEMENTS = [
    ("XII", "XII", False), ("XII", "YII", True), ("ZZI", "ZZI", False),
    ("IYI", "IIZ", False), ("IYI", "XZI", True), ("XYI", "YZI", False),
]  # fmt: skip
SIZES = np.array([0.2, 0.1, 0.15, 0.05, -0.08, 0.06])
FINE = Pruning(1e-8, 1e-7, 1.0)


def model_of(parameters, place=(0, 1, 2), qubits=3):
    def spread(labels):
        return PauliList.from_labels(labels).placed(list(place), qubits)

    first, second, imaginary = zip(*ELEMENTS, strict=True)
    jumps = Jumps(spread(first).codes, spread(second).codes, np.array(imaginary))
    return Model(spread(TERMS), parameters, jumps)


def circuits_of(listed):
    labels, times, bases = zip(*listed, strict=True)
    states = np.array([["+-rl01".index(k) for k in label] for label in labels], np.uint8)
    codes = PauliList.from_labels(bases).codes
    return Quenches(
        states // 2 + 1, states % 2, codes, 0 * codes, np.array(times), np.ones(len(times))
    )


def dense(parameters, listed, length=1.0, readout=(0, 0)):
    matrix, one = sum(a * pauli(p) for a, p in zip(parameters, TERMS, strict=False)), np.eye(8)
    generator = -1j * (np.kron(matrix, one) - np.kron(one, matrix.T))
    for size, (p, q, imaginary) in zip(parameters[len(TERMS) :], ELEMENTS, strict=True):
        c = size * (0.5j if imaginary else 0.5)
        for left, right, weight in (pauli(p), pauli(q), c), (pauli(q), pauli(p), np.conj(c)):
            loss = right @ left / 2
            generator += weight * (
                np.kron(left, right.T) - np.kron(loss, one) - np.kron(one, loss.T)
            )
    channels = {time: expm(generator * time) for _, time, _ in listed}
    return np.array([
        chances((channels[t] @ product_state(label, length).ravel()).reshape(8, 8), basis, readout)
        for label, t, basis in listed
    ])  # fmt: skip


def slopes(function, at, step=1e-5):
    changes = [function(at + h) - function(at - h) for h in step * np.eye(len(at))]
    return np.stack(changes, axis=-1) / 2 / step


@pytest.mark.parametrize(("mixed", "scale", "error"), [(True, 1, 1e-7), (False, 0.01, 3e-4)])
def test_histograms_and_their_derivatives(mixed, scale, error):
    listed = random_settings(3, [0.0, 0.3, 0.6], 12, np.random.default_rng(0))
    parameters = np.r_[list(TERMS.values()), scale * SIZES]
    # Reading 1 for 0 in 1% and 0 for 1 in 3% is a scale of 0.96 and an offset of 0.02.
    spam = Spam(np.repeat([np.log(0.96), 0.02, np.log(0.99), 0], 3))
    found = Histograms(model_of(parameters), spam, circuits_of(listed), mixed)
    true = slopes(lambda at: dense(at, listed, 0.99, (0.01, 0.03)), parameters)
    np.testing.assert_allclose(
        found.chances, dense(parameters, listed, 0.99, (0.01, 0.03)), atol=error
    )
    derivatives = found.read(found.dynamics.by_model())
    np.testing.assert_allclose(derivatives, true, atol=1e-5 if mixed else 0.03)
    by_spam = slopes(
        lambda at: Histograms(model_of(parameters), Spam(at), circuits_of(listed), mixed).chances,
        spam.parameters,
    )
    np.testing.assert_allclose(found.by_spam(), by_spam, atol=0.02)


@pytest.mark.parametrize(("place", "qubits"), [((0, 1, 2), 3), ((63, 127, 64), 128)])
def test_the_series_and_its_derivatives(place, qubits):
    listed = random_settings(3, [0.0, 0.3, 0.6], 30, np.random.default_rng(1))
    parameters, small = np.r_[list(TERMS.values()), SIZES], circuits_of(listed)
    wide = np.ones((4, len(small), qubits), np.uint8)
    wide[..., place] = small.inputs, small.negative, small.bases, small.flips
    series = Series(
        model_of(parameters, place, qubits),
        np.full(qubits, 0.97),
        Quenches(*wide, small.times, small.shots),
        FINE,
    )
    mean, parity = series.mean([place[0], place[2]]), np.array([1, -1, 1, -1, -1, 1, -1, 1])
    np.testing.assert_allclose(mean.value, dense(parameters, listed, 0.97) @ parity, atol=1e-5)
    found = np.zeros((qubits + len(parameters), len(small)))
    found[mean.columns] = mean.derivatives
    true = slopes(lambda at: dense(at, listed, 0.97) @ parity, parameters)
    np.testing.assert_allclose(found[qubits:].T, true, atol=1e-4)
    by_length = slopes(lambda at: dense(parameters, listed, np.exp(at[0])) @ parity, np.log([0.97]))
    np.testing.assert_allclose(found[:qubits].sum(axis=0), by_length[:, 0], atol=1e-4)


def test_distant_terms_have_the_information_that_the_whole_series_gives():
    """Two chains of two qubits, and all terms that would join them."""
    own = {"XYII": 0.8, "ZIII": -0.6, "IXII": 0.4, "IIYZ": 0.7, "IIXI": 0.5, "IIIY": -0.9}
    model, light = (
        Model(PauliList.from_labels(own), np.array(list(own.values()))),
        PauliList.light(4, 2),
    )
    joining = light[light.codes[:, :2].any(axis=1) & light.codes[:, 2:].any(axis=1)]
    tried = PauliList(np.vstack([PauliList.one_qubit(4).codes, joining.codes]))
    circuits = circuits_of(random_settings(4, [0.3], 600, np.random.default_rng(2)))
    means = Means(
        model, Model(tried, np.zeros(len(tried))), Spam(np.zeros(16)), circuits, FINE, 0.1
    )
    sums = NormalEquations(len(own) + 16, len(own) + 16 + len(tried), len(circuits))
    means.add_to(sums, np.arange(len(circuits)), None, ~np.eye(4, dtype=bool))
    _, variances = distant_terms(means, None, sums.fitted + np.arange(12), joining, True)
    ratios = variances.model * sums.diagonal[-len(joining) :]
    assert ratios.min() > 0.9 and ratios.max() < 1.4


def test_a_dense_matrix_gives_the_entries_of_the_series():
    model = Model(PauliList.from_labels(TERMS), np.array(list(TERMS.values())))
    entries = PauliList.all(6)[::7]
    found = model.coherent_values(entries, 0.6)
    np.testing.assert_allclose(found, model.predict(entries, 0.6, 1e-9).values, atol=1e-7)


@settings(max_examples=200)
@given(
    st.integers(1, 999),
    st.integers(-9, 3),
    st.integers(0, 40),
    st.integers(0, 40),
    st.floats(0, 100),
)
def test_a_clock_gives_the_nearest_multiple_within_its_range(digits, power, first, more, wanted):
    step = float(f"{digits}e{power}")
    first = max(first, 1)
    clock = Clock(first * step, (first + more) * step, step)
    clock.check()
    count = clock.nearest(wanted * step) / step
    assert count == pytest.approx(round(count), abs=1e-9)
    assert abs(count - np.clip(wanted, first, first + more)) <= 0.5 + 1e-9
