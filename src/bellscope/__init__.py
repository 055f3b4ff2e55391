"""Learn quantum states, channels and Hamiltonians from measurements.

Position k of a Pauli string is qubit k.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bellscope.answers.estimate import Estimate
    from bellscope.answers.result import Result
    from bellscope.api.learning import learn, learn_channel, learn_hamiltonian, learn_state
    from bellscope.api.run import Run
    from bellscope.backends.jobs.ledger import JobError
    from bellscope.backends.lab import Lab
    from bellscope.backends.pending import PendingCircuit
    from bellscope.backends.protocol import Backend
    from bellscope.backends.qiskit.device import Device
    from bellscope.backends.simulators.simulator import Simulator
    from bellscope.errors import DamagedRunError, InputError, OutOfReachError
    from bellscope.questions.entropy.answer import Properties
    from bellscope.questions.entropy.result import EntropyResult
    from bellscope.questions.gate_errors.answer import LayerErrors
    from bellscope.questions.hamiltonian.answer import HamiltonianResult
    from bellscope.questions.observable.fermionic import FermionicRDMs
    from bellscope.report.budget import Budget, budget
    from bellscope.report.page import write_report
    from bellscope.studies.runner import reproduce

__all__ = [
    "Backend",
    "Budget",
    "DamagedRunError",
    "Device",
    "EntropyResult",
    "Estimate",
    "FermionicRDMs",
    "HamiltonianResult",
    "InputError",
    "JobError",
    "Lab",
    "LayerErrors",
    "OutOfReachError",
    "PendingCircuit",
    "Properties",
    "Result",
    "Run",
    "Simulator",
    "budget",
    "learn",
    "learn_channel",
    "learn_hamiltonian",
    "learn_state",
    "reproduce",
    "write_report",
]

# Names load on first use, so that `bellscope --help` imports no numerical library.
_MODULES = (
    "errors",
    "answers.result",
    "backends.pending",
    "backends.protocol",
    "backends.jobs.ledger",
    "api.run",
    "api.learning",
    "backends.simulators.simulator",
    "backends.qiskit.device",
    "backends.lab",
    "questions.entropy.result",
    "questions.gate_errors.answer",
    "questions.observable.fermionic",
    "report.budget",
    "report.page",
    "studies.runner",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in _MODULES:
            if (found := getattr(import_module(f"bellscope.{module}"), name, None)) is not None:
                return found
    raise AttributeError(f"module 'bellscope' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
