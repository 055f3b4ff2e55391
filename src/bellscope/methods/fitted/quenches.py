"""A Hamiltonian from product states, one evolution and local bases."""

from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.quenches.answering import quench_terms
from bellscope.dynamics.quenches.inference import QuenchInference
from bellscope.dynamics.quenches.unknowns import check_search
from bellscope.dynamics.task import HamiltonianTask
from bellscope.dynamics.terms import Terms
from bellscope.errors import InputError
from bellscope.methods.families import HamiltonianMethod
from bellscope.methods.fitted.quench_costs import quench_forecast
from bellscope.methods.fitted.quench_planner import QuenchPlanner
from bellscope.methods.prepare_measure import WithoutAncillas
from bellscope.paulis.lists import PauliList
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round

_FEW_QUBITS = 4
_HEAVIEST = 4
"""Beyond a few qubits only one- and two-qubit means are fitted, which hardly show heavier terms."""


class Quenches(WithoutAncillas[HamiltonianTask], HamiltonianMethod):
    fits_quenches = True

    def covers(self, task: HamiltonianTask) -> bool:
        """Unless it is told to, it does not leave out the heavy terms."""
        named = task.listed is not None or task.max_weight is not None
        return named or task.searched_weight == task.qubits

    def check(self, task: HamiltonianTask) -> None:
        super().check(task)
        check_search(task)
        heaviest = 0 if task.terms is None else int(task.terms.weights.max())
        if task.qubits > histograms.MOST_QUBITS and heaviest > _HEAVIEST:
            raise InputError(
                f"without ancillas, terms on more than {histograms.MOST_QUBITS} qubits may have a "
                f"weight of up to {_HEAVIEST}; one has {heaviest}. Use --method interference"
            )
        # Among a few qubits one may hold the whole norm, and among many about 2/n of it.
        share = 1 if task.qubits <= _FEW_QUBITS else 2 / task.qubits
        task.clock.check_resolves(share * task.scale, task.scale)

    def forecast(self, task: HamiltonianTask) -> Forecast:
        return quench_forecast(self.name, task)

    def next_round(self, state: RunState[HamiltonianTask]) -> Round | None:
        return QuenchPlanner(self, state).next_round()

    def estimate(
        self, record: Record, task: HamiltonianTask, named: PauliList | None, delta: float
    ) -> Terms:
        return quench_terms(QuenchInference(record, task, delta), named)
