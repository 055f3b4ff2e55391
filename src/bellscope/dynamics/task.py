"""What is asked of a Hamiltonian."""

from dataclasses import dataclass
from functools import cached_property

from bellscope.arrays import Floats, Ints
from bellscope.dynamics.ansatz import Ansatz
from bellscope.dynamics.clock import Clock
from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import Setup

ANY_WEIGHT_QUBITS = 6
"""Up to this size all 4^n terms can be tried. Chosen by hand, for a fit of seconds."""


@dataclass(frozen=True, eq=False, kw_only=True)
class HamiltonianTask(Setup):
    norm_bound: float
    listed: PauliList | None = None
    """The terms, where the user knows them or gives a model."""
    degree: int | None = None
    """The number of Chebyshev times."""
    no_ancillas: bool = False
    max_weight: int | None = None
    min_time: float | None = None
    max_time: float | None = None
    time_step: float | None = None
    model_names: list[str] | None = None
    model_weights: Floats | None = None
    """[parameter, listed term]"""
    function: Ansatz | None = None
    """A model that is a Python function, which no run stores."""
    dissipators: int | None = None
    coupling: Ints | None = None

    @property
    def scale(self) -> float:
        return self.norm_bound

    @cached_property
    def terms(self) -> PauliList | None:
        """The listed terms, each once and without the identity."""
        return None if self.listed is None else self.listed.without_identity()[0]

    @property
    def clock(self) -> Clock:
        return Clock(self.min_time, self.max_time, self.time_step)

    @cached_property
    def ansatz(self) -> Ansatz | None:
        if self.model_names is None or self.listed is None:
            return self.function
        return Ansatz(tuple(self.model_names), self.listed, self.model_weights)

    @property
    def searched_weight(self) -> int:
        """Without ancillas, terms are searched for up to this weight; 0 if they are all known."""
        if self.max_weight is not None or self.listed is not None:
            return min(self.max_weight or 0, self.qubits)
        return self.qubits if self.qubits <= ANY_WEIGHT_QUBITS else 2
