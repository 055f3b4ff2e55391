"""What is asked of a Hamiltonian."""

from dataclasses import dataclass
from functools import cached_property

from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import Setup


@dataclass(frozen=True, eq=False, kw_only=True)
class HamiltonianTask(Setup):
    norm_bound: float
    listed: PauliList | None = None
    """The terms, where the user knows them."""
    degree: int | None = None
    """The number of Chebyshev times."""

    @property
    def scale(self) -> float:
        return self.norm_bound

    @cached_property
    def terms(self) -> PauliList | None:
        """The listed terms, each once and without the identity."""
        return None if self.listed is None else self.listed.without_identity()[0]
