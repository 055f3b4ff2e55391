"""What a question would cost, before anything is spent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from bellscope.answers import tables
from bellscope.answers.style import COLOURS, MARKERS, new_figure
from bellscope.api import asking
from bellscope.dynamics.inference import method_for
from bellscope.errors import InputError
from bellscope.papers.bounds import Bound, for_question
from bellscope.protocols.above import search_forecast
from bellscope.protocols.chebyshev import chebyshev_forecast
from bellscope.protocols.forecast import Costs, Forecast, sampling_forecasts
from bellscope.protocols.hamiltonian import hamiltonian_forecast
from bellscope.runs.setup import Kind, Setup


@dataclass(frozen=True, repr=False)
class Budget:
    """Each method's cost on a perfect device. The one that `auto` picks comes first."""

    question: Setup

    @cached_property
    def forecasts(self) -> list[Forecast]:
        """Each has `method`, `queries`, `epsilon`, `circuits`, `qubits` and more."""
        return _forecasts(self.question)

    @cached_property
    def bounds(self) -> list[Bound]:
        """What the papers prove for such a question, at the first method's accuracy."""
        return for_question(self.question, self[0].epsilon)

    def __getitem__(self, place: int) -> Forecast:
        return self.forecasts[place]

    def __iter__(self) -> Iterator[Forecast]:
        return iter(self.forecasts)

    def __repr__(self) -> str:
        remark = f"auto picks {self[0].method}. The costs are for a perfect measurement."
        lines = [*tables.aligned(self._table()), "", remark, _remark(self.question)]
        return "\n".join([*lines, "", *self._bounds_text()])

    def _repr_html_(self) -> str:
        return tables.html(self._table(), [f"auto picks {self[0].method}."], self._bounds_text())

    def to_dict(self) -> dict[str, Any]:
        """The forecasts as `--json` prints them."""
        facts = {"kind": self.question.kind, "qubits": self.question.qubits, "auto": self[0].method}
        methods, bounds = ([asdict(row) for row in rows] for rows in (self.forecasts, self.bounds))
        return facts | {"methods": methods, "bounds": bounds}

    def plot(self) -> Any:
        """A matplotlib figure of each method's queries against the accuracy."""
        figure, question = new_figure(7, 4.5), self.question
        errors = self[0].epsilon * np.geomspace(0.1, min(4, question.scale / self[0].epsilon), 7)
        varied = (
            {"above": min(e * question.above / self[0].epsilon, 1)} if question.above else {}
            for e in errors
        )
        found = [
            {
                own.method: own.queries
                for own in _forecasts(
                    replace(question, epsilon=e, queries=None, degree=None, **more)
                )
            }
            for e, more in zip(errors.tolist(), varied, strict=True)
        ]
        axes = figure.subplots()
        for j, forecast in enumerate(self):
            costs, style = (
                [own[forecast.method] for own in found],
                {"color": COLOURS[j % 5], "marker": MARKERS[j % 5]},
            )
            if forecast.queries < 1e40:
                axes.loglog(errors, costs, mfc="none", ms=9 - j, label=forecast.method, **style)
        axes.axvline(self[0].epsilon, color="black", lw=0.6)
        axes.set(
            xlabel="accuracy ε",
            ylabel="forecast queries",
            title=f"Cost for a {question.kind} of {question.qubits} qubits",
        )
        axes.legend()
        return figure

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
        return tables.aligned(table, left=4)

    def _table(self) -> dict[str, list[str]]:
        return {
            "method": [forecast.method for forecast in self],
            "queries": [tables.count(forecast.queries) for forecast in self],
            "at most": [
                "unknown" if forecast.most_queries is None else tables.count(forecast.most_queries)
                for forecast in self
            ],
            "epsilon": [f"{forecast.epsilon:.3g}" for forecast in self],
            "circuits": [tables.count(forecast.circuits) for forecast in self],
            "qubits": [str(forecast.qubits) for forecast in self],
            "": ["" if forecast.feasible else "out of reach" for forecast in self],
        }


def budget(
    kind: Kind, qubits: int, paulis: object = None, **options: Unpack[asking.Options]
) -> Budget:
    """What each method would cost for a question. Nothing is spent."""
    found = Budget(asking.ask(kind, qubits, paulis, **options))
    # A question that cannot be priced is refused here, not when the answer is printed.
    assert found.forecasts
    return found


def _remark(question: Setup) -> str:
    if question.evolves:
        return "Fitted methods are priced as if the terms were as large as the norm bound allows."
    if question.above is not None:
        return "The first figure is the search alone. Each Pauli that it finds is then measured."
    return "The first figure is for small, uncorrelated Paulis. Values near ±1 take fewer."


def _forecasts(question: Setup) -> list[Forecast]:
    if question.evolves:
        best = method_for(replace(question, method="auto"))
        others = [method for method in question.methods if method not in (best, "chebyshev")]
        fitted = [hamiltonian_forecast(question, method) for method in (best, *others)]
        return [*fitted, chebyshev_forecast(question)]
    if question.above is not None:
        return [search_forecast(question)]
    if question.samples_fidelity:
        return sampling_forecasts(question)
    if not len(question.paulis):
        raise InputError("the identity is known without measuring; ask for another Pauli")
    costs = Costs(question)
    best = costs.best()
    return [costs.forecast(method) for method in sorted(question.methods, key=lambda m: m != best)]
