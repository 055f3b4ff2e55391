"""What a question would cost, before anything is spent."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from bellscope.answers import tables
from bellscope.answers.pictures.panels import Panel, figure_of
from bellscope.answers.style import COLOURS, MARKERS
from bellscope.api.forecasting import forecasts_for
from bellscope.keywords import Options, spelled_out
from bellscope.papers.bounds import Bound, for_question
from bellscope.planning.method import Forecast
from bellscope.questions.question import Question
from bellscope.runs.setup import AUTO, Kind
from bellscope.wording import for_reader


@dataclass(frozen=True, eq=False, repr=False)
class Budget:
    """Each method's cost for a whole run. The one that the run would use comes first.

    >>> import bellscope as bs
    >>> [(f.method, f.qubits) for f in bs.budget("channel", 2, above=0.3)]
    [('two-copy', 8)]
    """

    question: Question[Any]
    forecasts: list[Forecast]
    """Each has `method`, `queries`, `shots`, `circuits`, `epsilon`, `qubits` and more."""
    assumed: str = ""
    """What the forecasts take the chip and the subject to be."""

    @cached_property
    def bounds(self) -> list[Bound]:
        """What the papers prove for such a question, at the first method's accuracy."""
        return for_question(self.question, self[0].epsilon)

    def __getitem__(self, place: int) -> Forecast:
        return self.forecasts[place]

    def __iter__(self) -> Iterator[Forecast]:
        return iter(self.forecasts)

    def __repr__(self) -> str:
        lines = [*tables.aligned(self._table()), "", *self._remarks()]
        return "\n".join([*lines, "", *self._bounds_text()]).rstrip()

    def _repr_html_(self) -> str:
        return tables.html(self._table(), self._remarks(), self._bounds_text())

    def to_dict(self) -> dict[str, Any]:
        """The forecasts as `--json` prints them."""
        facts = {"kind": self.question.kind, "qubits": self.question.qubits, "auto": self[0].method}
        methods, bounds = ([asdict(row) for row in rows] for rows in (self.forecasts, self.bounds))
        return facts | {"assumed": self.assumed, "methods": methods, "bounds": bounds}

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each method's queries against the accuracy, on `ax` if given. Returns the figure."""
        title = f"{tables.subject(self.question.kind, self.question.qubits)}: cost of each method"
        return figure_of([Panel("costs", self._draw, 6.5)], title, ax)

    def _draw(self, axes: Any) -> None:
        question = self.question
        errors = self[0].epsilon * np.geomspace(0.1, min(4, question.scale / self[0].epsilon), 7)
        varied = [question.at_accuracy(e, self[0].epsilon).forecasts() for e in errors.tolist()]
        for j, forecast in enumerate(self):
            costs = [f.queries for found in varied for f in found if f.method == forecast.method]
            # The formulas give the shape of each curve, and the table its height.
            height = np.interp(np.log(forecast.epsilon), np.log(errors), np.log(costs))
            costs = list(np.multiply(costs, forecast.queries / np.exp(height)))
            style = {"color": COLOURS[j % 5], "marker": MARKERS[j % 5]}
            if forecast.queries < 1e40:
                axes.loglog(errors, costs, mfc="none", ms=9 - j, label=forecast.method, **style)
        axes.axvline(self[0].epsilon, color="black", lw=0.6)
        axes.set(xlabel="accuracy ε", ylabel="forecast queries")
        axes.legend(fontsize=8)

    def _remarks(self) -> list[str]:
        first = self[0]
        choice = f"auto picks {first.method}."
        if any(other.feasible and other.queries < first.queries for other in self):
            choice += (
                " It prefers few and shallow circuits, and compares the methods before their "
                "calibration. To take one with fewer queries, name it with --method."
            )
        lines = [choice] * (self.question.method == AUTO) + [self.assumed]
        if first.refusal:
            lines.append(f"The run would be refused: {first.refusal}.")
            lines.append("The table's figures then leave the chip's errors out.")
        if not all(forecast.rehearsed for forecast in self):
            lines.append(
                "Rough figures come from a formula. The method that you name is rehearsed."
            )
        return [for_reader(line) for line in lines if line]

    def _bounds_text(self) -> list[str]:
        table: dict[str, list[str]] = {
            "the papers' bounds": [bound.source for bound in self.bounds],
            "for": [bound.what for bound in self.bounds],
            "side": [bound.side for bound in self.bounds],
            "queries": [
                bound.size if bound.has_constants else f"grows as {bound.formula}"
                for bound in self.bounds
            ],
        }
        return tables.aligned(table, left=4) if self.bounds else []

    def _table(self) -> dict[str, list[str]]:
        return {
            "method": [forecast.method for forecast in self],
            "queries": [tables.count(forecast.queries) for forecast in self],
            "at most": [
                "unknown" if forecast.most_queries is None else tables.count(forecast.most_queries)
                for forecast in self
            ],
            "shots": ["unknown" if f.shots is None else tables.count(f.shots) for f in self],
            "epsilon": [f"{forecast.epsilon:.3g}" for forecast in self],
            "circuits": [tables.count(forecast.circuits) for forecast in self],
            "qubits": [str(forecast.qubits) for forecast in self],
            "": [
                "out of reach" if not f.feasible else "" if f.rehearsed else "rough" for f in self
            ],
        }


@spelled_out(Options)
def budget(
    kind: Kind,
    qubits: int | None = None,
    paulis: object = None,
    *,
    backend: object = None,
    subject: object = None,
    **options: Unpack[Options],
) -> Budget:
    """What a whole run would cost with each method, calibration included. Nothing is spent.

    The run is planned as by `Run.plan` for a subject of `kind`, and rehearsed on a simulated chip.
    `qubits` may be left out beside a `subject`.

    Args:
        paulis: As for `learn`.
        backend: A `Simulator`, or a device that reports its errors. By default a perfect chip.
        subject: What is to be measured, or something like it. By default one of usual cost.

    >>> import bellscope as bs
    >>> cost = bs.budget("state", 3, ["XXX", "ZZI"], epsilon=0.05, max_circuits=100)[0]
    >>> cost.method, cost.circuits <= 100
    ('direct', True)
    """
    question, forecasts = forecasts_for(kind, qubits, paulis, subject, backend, options)
    assumed = [
        f"The figures count the whole run{', calibration included' * question.calibrate}.",
        "The chip is taken to be perfect, unless its errors are given." * (backend is None),
        f"{question.cost_remark} --subject gives another." * (subject is None),
    ]
    return Budget(question, forecasts, for_reader(" ".join(filter(None, assumed))))
