"""A chip that knows bellscope only by its circuit files, and shares no code with its simulators.

It holds a density matrix, and has faults that they lack: damping in every gate, unequal errors
before and after a CNOT, pulses that turn too far, a coherent ZZ with the next wire, and a readout
that differs from wire to wire and jumps in mid-round.
"""

import re
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from scipy.linalg import expm

I2, X, Y, Z = np.eye(2), np.eye(2)[::-1], np.array([[0, -1j], [1j, 0]]), np.diag([1.0, -1])
PAULIS = dict(zip("IXYZ", (I2, X, Y, Z), strict=True))
GATES = {
    **{"x": X, "y": Y, "z": Z, "h": (X + Z) / np.sqrt(2)},
    **{"s": np.diag([1, 1j]), "sdg": np.diag([1, -1j])},
    **{"cx": np.eye(4)[[0, 1, 3, 2]], "cz": np.diag([1.0, 1, 1, -1])},
}
VIRTUAL = ("rz", "z", "s", "sdg")
STATEMENT = re.compile(r"^(?!qreg)(\w+)(?:\((.*)\))? (q\[.*);$", re.MULTILINE)


def pauli(label):
    """Qubit 0 is the first tensor factor."""
    return reduce(np.kron, [PAULIS[letter] for letter in label])


def turn(label, angle):
    return expm(-0.5j * angle * pauli(label))


def channel(*kraus):
    """The matrix that acts on a density matrix flattened row by row."""
    return sum(np.kron(k, np.conj(k)) for k in kraus)


def errors(**chances):
    rest = np.sqrt(1 - sum(chances.values())) * pauli("I" * len(min(chances)))
    return channel(rest, *(np.sqrt(p) * pauli(label) for label, p in chances.items()))


def damping(chance):
    return channel(np.diag([1, np.sqrt(1 - chance)]), np.array([[0, np.sqrt(chance)], [0, 0]]))


def evolution(terms, jumps=()):
    """From a time to the channel of a Lindbladian."""
    h = sum(size * pauli(label) for label, size in terms.items())
    one = np.eye(len(h))
    generator = -1j * (np.kron(h, one) - np.kron(one, h.T))
    for jump in jumps:
        loss = jump.conj().T @ jump / 2
        generator += channel(jump) - np.kron(loss, one) - np.kron(one, loss.T)
    return cache(lambda time: expm(time * generator))


def apply(state, operation, wires):
    axes, count = [*wires, *(state.ndim // 2 + k for k in wires)], 2 * len(wires)
    moved = np.tensordot(
        operation.reshape((2,) * 2 * count), state, (range(count, 2 * count), axes)
    )
    return np.moveaxis(moved, range(count), axes)


@dataclass(frozen=True, eq=False)
class Chip:
    """All faults are proportional to `badness`, except the subject's second `register`."""

    badness: float = 1.0
    second_register: object = None

    def start(self, wires):
        chances = [self.badness * (0.012, 0.004, 0.02)[k % 3] for k in range(wires)]
        return reduce(np.kron, [np.diag([1 - p, p]) for p in chances]).reshape((2,) * 2 * wires)

    @cache  # noqa: B019
    def gate(self, name, angle):
        b, matrix = self.badness, turn("Z", angle) if name == "rz" else GATES[name]
        if name in VIRTUAL:
            return channel(matrix)
        if len(matrix) == 2:
            # Turning too far about the pulse's own axis leaves the frame of X and Y as it is.
            noise = errors(X=2e-4 * b, Y=2e-4 * b, Z=3e-4 * b) @ damping(4e-4 * b)
            return noise @ channel(turn("Y", 0.02 * b) @ matrix)
        after = errors(ZI=2e-3 * b, IZ=1e-3 * b, XX=5e-4 * b) @ channel(turn("ZY", 0.04 * b))
        return after @ channel(matrix) @ errors(XI=1.5e-3 * b, YZ=1e-3 * b)

    def chances(self, text, subject, late):
        """Of each outcome, whose highest bit is wire 0. `subject` maps a time to a channel."""
        b, wires = self.badness, int(re.search(r"qreg q\[(\d+)\]", text)[1])
        state, waiting = self.start(wires), {k: np.eye(4) for k in range(wires)}

        def act(operation, on):
            nonlocal state
            for k in on:
                state, waiting[k] = apply(state, waiting[k], [k]), np.eye(4)
            state = apply(state, operation, on)

        for name, angle, places in STATEMENT.findall(text):
            on = [int(k) for k in re.findall(r"q\[(\d+)\]", places)]
            if name in ("subject", "evolve"):
                other = self.second_register is not None and min(on) >= wires // 2
                act(self.second_register if other else subject(float(angle or 0)), on)
                for k in set(range(wires)) - set(on):
                    waiting[k] = self.idling() @ waiting[k]
            elif name not in ("barrier", "measure") and len(on) == 1:
                waiting[on[0]] = self.gate(name, float(angle or 0)) @ waiting[on[0]]
            elif name not in ("barrier", "measure"):
                act(self.gate(name, 0), on)
                if b and (neighbour := on[1] + 1) < wires and neighbour not in on:
                    act(self.crosstalk(), [on[1], neighbour])
        for k in range(wires):
            state = apply(state, self.tilt() @ waiting[k], [k])
        chances = np.diag(state.reshape(2**wires, -1)).real.reshape((2,) * wires)
        for k in range(wires):
            up, down = b * (1 + 0.5 * late + 0.3 * (late > 0.4)) * np.array([0.008, 0.02 + k / 500])
            chances = np.moveaxis(
                np.tensordot([[1 - up, down], [up, 1 - down]], chances, (1, k)), 0, k
            )
            if k:
                chances = chances + 0.003 * b * (np.flip(chances, (k - 1, k)) - chances)
        return np.maximum(chances.ravel(), 0)

    @cache  # noqa: B019
    def idling(self):
        return channel(turn("Z", 0.1 * self.badness)) @ damping(0.02 * self.badness)

    @cache  # noqa: B019
    def crosstalk(self):
        return channel(turn("ZZ", 0.03 * self.badness))

    @cache  # noqa: B019
    def tilt(self):
        return channel(turn("X", 0.04 * self.badness))

    def results(self, texts, shots, subject, rng):
        """Counts with bit k at position k, for files that are run in this order."""
        for text, count, late in zip(texts, shots, np.cumsum(shots) / sum(shots), strict=True):
            chances = self.chances(text, subject, late)
            counts, wires = (
                rng.multinomial(count, chances / chances.sum()),
                len(chances).bit_length() - 1,
            )
            yield {f"{j:0{wires}b}": int(own) for j, own in enumerate(counts) if own}

    def serve(self, run, subject, seed=0):
        """Take a run through all its rounds."""
        rng = np.random.default_rng(seed)
        while circuits := run.pending():
            texts, shots = [c.to_qasm2() for c in circuits], [c.shots for c in circuits]
            results = self.results(texts, shots, subject, rng)
            run.add(dict(zip((c.id for c in circuits), results, strict=True)), "bits", again=True)
        return run

    def expectation(self, subject, label):
        """Of the state that the subject really makes on the first wires."""
        state = subject @ self.start(len(label)).ravel()
        return np.vdot(pauli(label).ravel(), state).real


def entry(subject, name):
    before, after = (pauli(label) for label in name.split(" -> "))
    return np.vdot(after.ravel(), subject @ before.ravel()).real / len(before)
