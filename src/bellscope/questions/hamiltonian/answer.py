"""A Hamiltonian's answer, and the picture of its couplings."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bellscope.answers import details
from bellscope.answers.estimate import Estimate
from bellscope.answers.result import Result
from bellscope.answers.style import BLUE, ORANGE, new_figure
from bellscope.dynamics.terms import FitTest
from bellscope.paulis.lists import PauliList


@dataclass(frozen=True, repr=False, kw_only=True)
class DecayRate(Estimate):
    rate: str
    qubit: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HamiltonianResult(Result):
    """A `Result` whose rows are a Hamiltonian's terms.

    >>> import bellscope as bs
    >>> result = bs.learn_hamiltonian({"XY": 0.5, "ZI": -0.3}, epsilon=0.1, seed=1)
    >>> result.labels[:2], result.unlisted_bound <= 0.1, result.evolution_time > 0
    (['XY', 'ZI'], True, True)
    """

    evolution_time: float = 0.0
    """How long the Hamiltonian has acted, over all queries."""
    fit: FitTest | None = None
    """The `p_value` of the fit, and the `suspect` that is missing from a list of terms, if any."""
    decay: tuple[DecayRate, ...] | None = None
    """Estimates with a `qubit` and the name of a `rate`."""
    joint_decay: tuple[str, ...] | None = None
    """Errors that strike several qubits at once."""
    degree: int | None = None
    """The number of Chebyshev times."""
    interpolation_bias: float | None = None
    """The most that Chebyshev's interpolation moves a coefficient. The intervals include it."""

    def _details(self) -> Iterator[details.Detail | None]:
        yield details.plain("degree", self.degree)
        yield details.rounded_up("interpolation_bias", self.interpolation_bias)
        yield from super()._details()
        if self.fit is not None:
            data = {key: value for key, value in asdict(self.fit).items() if value is not None}
            yield details.titled("fit", data, f"p = {self.fit.p_value:.2g}")
        yield details.table("decay", self.decay)
        yield details.words("joint_decay", self.joint_decay)
        yield details.rounded_up("evolution_time", self.evolution_time)

    def _figure(self, intended: object) -> Any:
        figure = new_figure(11, max(self._height, 5))
        left, right = figure.subplots(1, 2)
        self._draw_rows(left)
        _coupling_graph(right, self)
        return figure


def _coupling_graph(axes: Any, result: Result) -> None:
    """Qubits on a ring. Only terms that are surely not zero are drawn."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(result.qubits) / result.qubits
    spots = np.c_[np.cos(angles), np.sin(angles)]
    real = result.columns.magnitude_low > 0
    supports, group = PauliList(np.minimum(result.paulis.codes[real], 1)).unique()
    sizes = np.sqrt(np.bincount(group, result.columns.magnitude[real] ** 2))
    sizes, fields = sizes / sizes.max(initial=1e-300), np.zeros(result.qubits)
    for support, size in zip(supports.codes, sizes, strict=True):
        ends = spots[support == 1]
        if len(ends) == 1:
            fields[support == 1] = size
        elif len(ends) == 2:
            axes.plot(*ends.T, color=BLUE, lw=0.7 + 5 * size, label="two-qubit terms")
        for end in ends if len(ends) > 2 else ():
            spoke = np.c_[0.8 * ends.mean(axis=0), end]
            axes.plot(*spoke, ".--", color=ORANGE, lw=0.5 + 3 * size, label="more qubits")
    room = min(1.0, 14 / result.qubits) ** 1.5
    axes.scatter(*spots.T, (30 + 700 * fields) * room + 5, "white", edgecolors="black", zorder=3)
    for qubit, place in enumerate(spots):
        axes.text(
            *place * (1.09 + 0.13 * room), str(qubit), ha="center", va="center", size=7 + 3 * room
        )
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    if handles:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
        axes.legend(handles.values(), handles, ncols=2, frameon=False, fontsize=8, **below)
    axes.set(aspect="equal", xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
    axes.set_title("couplings by width, fields by area", size=10)
    axes.set_axis_off()
