"""One copy, in groups of Paulis that can be measured together."""

from bellscope.methods.families import PauliMethod
from bellscope.planning import designs
from bellscope.planning.costs import Costs, Load
from bellscope.planning.knowledge import Knowledge


class Direct(PauliMethod):
    name = "direct"

    def load(self, costs: Costs) -> Load:
        return costs.of_groups(costs.task.entangling)

    def design(self, known: Knowledge, aim: designs.Aim) -> designs.Design:
        return designs.cheapest(aim, known.task.choi, known.task.entangling)
