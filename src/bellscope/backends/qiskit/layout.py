"""Choose a run's physical qubits: no swap in the subject, then close pairs and low error."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse

from bellscope.arrays import Floats, Ints
from bellscope.backends.qiskit.quality import Faulty, coupler_errors, qubit_errors
from bellscope.circuits.gates import Circuit, placed
from bellscope.errors import InputError
from bellscope.formats.sources import is_whole, shown
from bellscope.runs.blocks import Block

Pair = tuple[int, int]

# These weights are chosen by hand. They only rank layouts.
_GATES_TO_A_HOP = 60
"""A swap there and back is six gates. They count tenfold, since no calibration removes them."""
_SUBJECT_APART, _PAIR_APART = 1e9, 1e6
"""Swaps in the subject change what is learned. Those between a pair's halves are calibrated."""
_TOGETHER = 0.02
"""A slight attraction between wires that share no gate, since a later round may entangle them."""
_BEAM = 1024
"""The partial layouts that the search keeps: more find better ones, and take longer."""


@dataclass(frozen=True)
class Placement:
    qubits: tuple[int, ...]
    """The physical qubit of each wire."""
    couplers: tuple[Pair, ...] | None
    """The links that routing may use; None where every qubit reaches every other."""


def checked_layout(layout: object) -> tuple[int, ...]:
    qubits = list(layout) if isinstance(layout, Iterable) else []
    whole = all(is_whole(qubit) and qubit >= 0 for qubit in qubits)
    if not qubits or not whole or len(set(qubits)) < len(qubits):
        raise InputError(
            f"the layout must list a different physical qubit for each wire; got {shown(layout)}"
        )
    return tuple(map(int, qubits))


def place(
    target: Any, block: Block, subject: Circuit, layout: Sequence[int] | None, faulty: Faulty = ()
) -> Placement:
    """Place the wires of a run's widest `block`, on `layout` if that is given."""
    if target is None:
        return Placement(tuple(layout or range(block.wires)), None)
    if layout is None and block.repeats and _runs_as_numbered(target, subject, faulty):
        layout = range(block.wires)
    size = max(target.num_qubits or 0, block.wires, max(layout or [0]) + 1)
    errors = qubit_errors(target, size, faulty, layout or ())
    working = np.flatnonzero(np.isfinite(errors)).tolist()
    if len(working) < block.wires:
        raise InputError(
            f"the circuits take {block.wires} qubits, but only {len(working)} of the device's are "
            "in working order. Use another device"
        )
    if target.build_coupling_map() is None:
        return Placement(tuple(layout or working[: block.wires]), None)
    chip = _Chip(errors, coupler_errors(target, faulty, set(working)))
    gates, apart, pairs = _interactions(block, subject)
    qubits = list(layout or _search(chip, gates, apart, pairs))
    # Repeats join no wires but the subject's, so an idle qubit may be cut off from the rest.
    gates *= (gates > _TOGETHER) | (not block.repeats)
    return Placement(tuple(qubits), chip.couplers_joining(qubits, gates))


def _runs_as_numbered(target: Any, subject: Circuit, faulty: Faulty) -> bool:
    """Whoever asks for the errors of a gate on qubits 3 and 4 means the device's 3 and 4."""
    if target.build_coupling_map() is None or subject.qubits > target.num_qubits:
        return False
    try:
        qubit_errors(target, subject.qubits, faulty, range(subject.qubits))
    except InputError:
        return False
    errors = coupler_errors(target, faulty, range(subject.qubits))
    gates = (gate.qubits for gate in subject.gates if gate.name != "barrier")
    return all(errors[pair] for qubits in gates for pair in combinations(qubits, 2))


class _Chip:
    """What it costs, in error, to use each qubit and to join any two."""

    def __init__(self, qubit_errors: Floats, coupler_errors: Floats) -> None:
        self.size = len(coupler_errors)
        self.qubit_errors, self.errors = qubit_errors, coupler_errors
        self.edges = np.argwhere(self.errors)
        hop = _GATES_TO_A_HOP * np.median(self.errors[self.errors > 0]) if len(self.edges) else 0
        lengths = np.where(self.errors > 0, self.errors + hop, 0)
        distances, self._previous = scipy.sparse.csgraph.shortest_path(
            lengths, return_predecessors=True
        )
        self.gate_costs: Floats = np.maximum(distances - hop, 0)

    def couplers_joining(self, qubits: list[int], gates: Floats) -> tuple[Pair, ...]:
        """The working couplers among `qubits` and the spare qubits on the ways between them."""
        region = set(qubits)
        spare = [(wire - 1, wire) for wire in range(len(gates), len(qubits))]
        for first, second in [*np.argwhere(np.triu(gates)).tolist(), *spare]:
            start, step = qubits[first], qubits[second]
            if np.isinf(self.gate_costs[start, step]):
                raise InputError(
                    f"no working couplers join qubits {start} and {step}. Choose another layout"
                )
            while step != start:
                region.add(step := int(self._previous[start, step]))
        return tuple((a, b) for a, b in self.edges.tolist() if a < b and {a, b} <= region)


def _interactions(block: Block, subject: Circuit) -> tuple[Floats, Floats, list[Pair]]:
    """The gates between wires, the cost of two not being neighbours, and the Bell pairs."""
    gates, apart = np.zeros((2, block.wires, block.wires))
    span = block.wires // block.copies
    measured = [(k, span + k) for k in range(span)] if block.copies == 2 else []
    prepared = []
    if block.choi and block.inputs is None:
        half = span // 2
        prepared = [(k, k + half) for k in range(block.wires) if k % span < half]
    for first, second in measured + prepared:
        gates[first, second] += 1
        # A Choi state's pairs and the Bell measurement's form squares, which heavy-hex lacks.
        # The second copy's pair gives way, since one-copy rounds do not use it.
        apart[first, second] = _PAIR_APART / (1 if first < span else 2)
    for wire in range(1, span):
        gates[wire - 1, wire] += _TOGETHER
    for wires in set(block.subject_wires):
        for gate in placed(subject.gates, wires):
            for first, second in combinations(sorted(gate.qubits) * (gate.name != "barrier"), 2):
                gates[first, second] += 1
                # Two copies side by side have no room for that: their pairs would lie far apart.
                apart[first, second] = _SUBJECT_APART * (block.memory or block.copies == 1)
    return gates + gates.T, apart + apart.T, measured or prepared


def _search(chip: _Chip, gates: Floats, apart: Floats, pairs: list[Pair]) -> list[int]:
    """Put whole pairs on couplers, or one wire at a time: whichever is cheaper."""
    import rustworkx

    found = _beam(chip, gates, apart, np.array(pairs), chip.edges) if pairs else None
    if pairs and found is None:
        # On a nearly full chip, pairs laid freely strand single qubits between them.
        graph: Any = rustworkx.PyGraph(multigraph=False)
        graph.extend_from_edge_list([(a, b) for a, b in chip.edges.tolist()])
        matching = sorted(rustworkx.max_weight_matching(graph, max_cardinality=True))
        seats = np.array(matching, np.int64).reshape(-1, 2)
        found = _beam(chip, gates, apart, np.array(pairs), np.vstack([seats, seats[:, ::-1]]))
    if found is None or found[0] >= _SUBJECT_APART:
        wires, qubits = np.arange(len(gates)), np.arange(chip.size)
        singly = _beam(chip, gates, apart, wires[:, None], qubits[:, None])
        found = min(filter(None, (found, singly)), default=None)
    if found is None:
        raise InputError(
            f"the circuits take {len(gates)} qubits, but the device's working couplers do not "
            "join that many. Use a larger device"
        )
    return found[1]


def _beam(
    chip: _Chip, gates: Floats, apart: Floats, units: Ints, seats: Ints
) -> tuple[float, list[int]] | None:
    """Seat each unit of wires in turn, keeping the cheapest partial layouts. Gives the cost too."""
    layouts = np.full((1, len(gates)), -1)
    taken, costs = np.zeros((1, chip.size), bool), np.zeros(1)
    seat_errors = chip.qubit_errors[seats].sum(axis=1) + chip.errors[seats[:, 0], seats[:, -1]]
    waiting, seated = units.tolist(), np.zeros(len(gates), bool)
    while waiting:
        attraction = (gates + apart) @ seated
        # The subject's wires are seated before all others, which could get in their way.
        attraction += (apart.max(axis=1) >= _SUBJECT_APART) * _SUBJECT_APART / 2
        unit = max(waiting, key=lambda wires: float(attraction[wires].sum()))
        waiting.remove(unit)
        options = np.where(taken[:, seats].any(axis=2), np.inf, costs[:, None] + seat_errors)
        for wire, qubits in zip(unit, seats.T, strict=True):
            for other in np.flatnonzero(seated & (gates[wire] > 0)):
                between = np.ix_(layouts[:, other], qubits)
                options += gates[wire, other] * chip.gate_costs[between]
                options += apart[wire, other] * (chip.errors[between] == 0)
        best = np.argsort(options, axis=None, kind="stable")[:_BEAM]
        parents, chosen = np.unravel_index(best[np.isfinite(options.flat[best])], options.shape)
        if not len(chosen):
            return None
        layouts, taken, costs = layouts[parents], taken[parents], options[parents, chosen]
        layouts[:, unit] = seats[chosen]
        np.put_along_axis(taken, seats[chosen], True, axis=1)
        seated[unit] = True
    return float(costs[0]), [int(qubit) for qubit in layouts[0]]
