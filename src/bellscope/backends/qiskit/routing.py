"""Fit a stretch of gates to the couplers, so that it leaves each wire on its own qubit.

Stretches are routed apart, with a fixed seed and no regard to the day's error rates. So the same
gates get the same swaps in a data circuit and its calibration, in any round and any process.
"""

from collections.abc import Sequence
from typing import Any

from bellscope.backends.qiskit.layout import Placement
from bellscope.circuits.gates import Circuit, Gate, placed
from bellscope.formats.circuit_export import to_qiskit

_SEED = 0
_TRIALS = 16
"""Chosen by hand: more find fewer swaps, slowly. Qiskit's default would differ between machines."""


Stretch = tuple[Any, int]
"""A circuit whose qubit k is `Router.region[k]`, and the swaps that routing added to it."""


class Router:
    def __init__(self, placement: Placement) -> None:
        from qiskit.transpiler import CouplingMap

        linked = {qubit for pair in placement.couplers or () for qubit in pair}
        self.region = [*placement.qubits, *sorted(linked - set(placement.qubits))]
        """The physical qubits of the wires, then the spare ones that swaps may pass through."""
        self._coupling = None
        if placement.couplers:
            place = {qubit: k for k, qubit in enumerate(self.region)}
            self._coupling = CouplingMap([(place[a], place[b]) for a, b in placement.couplers])
            self._coupling.make_symmetric()
        self._known: dict[tuple[tuple[Gate, ...], tuple[int, ...], bool], Stretch] = {}

    def route(self, gates: Sequence[Gate], wires: tuple[int, ...], first: bool = False) -> Stretch:
        """Route `gates` on `wires`. The `first` stretch of a circuit finds every qubit in |0>."""
        key = tuple(gates), wires, first
        if key not in self._known:
            moved = Circuit(len(self.region), tuple(placed(tuple(gates), wires)))
            self._known[key] = self._fit(to_qiskit(moved, measure=False), wires, first)
        return self._known[key]

    def _fit(self, circuit: Any, wires: tuple[int, ...], first: bool) -> Stretch:
        from qiskit.transpiler.passes import SabreSwap, Unroll3qOrMore
        from qiskit.transpiler.passes.routing.algorithms import ApproximateTokenSwapper

        if self._coupling is None or not circuit.num_nonlocal_gates():
            return circuit, 0
        circuit = Unroll3qOrMore()(circuit)
        sabre, facts = SabreSwap(self._coupling, "decay", _SEED, trials=_TRIALS), dict[str, Any]()
        if first:
            # Wires in |0> may start anywhere, so routing backwards leaves nothing to undo.
            routed = sabre(circuit.reverse_ops()).reverse_ops()
        else:
            routed = sabre(circuit, facts)
            homes = {facts["final_layout"][circuit.qubits[wire]]: wire for wire in wires}
            graph = self._coupling.graph.to_undirected(multigraph=False)
            for pair in ApproximateTokenSwapper(graph, _SEED).map(homes, _TRIALS):
                routed.swap(*pair)
        return routed, routed.size() - circuit.size()
