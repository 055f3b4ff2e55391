"""The errors of a gate or a layer, as an answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import stim

from bellscope.answers import details, tables
from bellscope.answers.estimate import Estimate
from bellscope.answers.pictures.panels import Panel, figure_of
from bellscope.answers.result import Result
from bellscope.dynamics.terms import FitTest
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList
from bellscope.questions.gate_errors import pictures
from bellscope.questions.gate_errors.exports import NoiseModel
from bellscope.stats.bounded import Bounded


@dataclass(frozen=True, repr=False, kw_only=True)
class GateError(Estimate):
    """The process infidelity on some qubits."""

    qubits: tuple[int, ...]


@dataclass(frozen=True, repr=False, kw_only=True)
class Angle(Estimate):
    """θ in exp(-iθP/2), after the gate."""

    pauli: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Correlation(Estimate):
    """The rate of all errors that strike these qubits together, of which `pauli` is the largest.

    Where the bases cannot tell those apart, `pauli` is None, and the rate is that at which the
    qubits flip together.
    """

    qubits: tuple[int, ...]
    pauli: str | None


@dataclass(frozen=True)
class Decay:
    """A Pauli on a gate's `qubits`: its mean at each depth, and the fitted `rate` for each call."""

    qubits: tuple[int, ...]
    pauli: str
    rate: float | None
    standard_error: float | None
    depths: list[int]
    means: list[float]
    shots: list[int]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LayerErrors(Result):
    """A `Result` with a row for each orbit of Paulis: the sum of their Pauli-Lindblad rates.

    Any member of an orbit gives its row.

    >>> import bellscope as bs
    >>> noisy = "CZ 0 1 \\n X_ERROR(0.002) 0"
    >>> result = bs.learn_channel(noisy, intended="CZ 0 1", errors=True, epsilon=2e-4, seed=1)
    >>> result.orbit("XI"), round(result["XZ"].value, 3), result.gates[0].qubits
    (['XI', 'XZ'], 0.002, (0, 1))
    """

    gates: tuple[GateError, ...] = ()
    """The process infidelity on each gate's `qubits`, with coherent and shared errors."""
    idle: tuple[GateError, ...] = ()
    """The same for each qubit without a gate."""
    angles: tuple[Angle, ...] | None = None
    """With `coherent`: the angle of each `pauli`. The rows then leave out what these explain."""
    correlations: tuple[Correlation, ...] = ()
    """The `qubits` that fail together although the model did not join them, largest rate first."""
    fit: FitTest | None = None
    """The `p_value` of exponential decay, where there are three depths to test it."""
    decays: tuple[Decay, ...] = ()
    """Each Pauli of each gate: its `means` at its `depths`, and the fitted `rate`."""
    _model: NoiseModel | None = None

    def orbit(self, pauli: object) -> list[str]:
        """The Paulis that the layer turns this one into, in turn."""
        return self._noise.orbits_of(super()._read_key(pauli))[0]

    def rate(self, pauli: object) -> Estimate:
        """One Pauli's own rate. If it shares an orbit, only a range is known, and no value."""
        total = self[pauli]
        if len(self.orbit(pauli)) == 1:
            return total
        return Estimate._of(Bounded(np.nan, min(total.low, 0), total.high))

    def to_pauli_lindblad_map(self, split: str) -> Any:
        """Qiskit's `PauliLindbladMap` of the twirled noise after the layer.

        No experiment tells how an orbit's rate is split, so you name that: "local" shares it among
        the members that lie on a gate or a coupling, and "even" among all.
        """
        return self._noise.to_pauli_lindblad_map(split)

    def to_stim(self, split: str) -> stim.Circuit:
        """The layer and then that noise, with each error tagged by the `split`."""
        return self._noise.to_stim(split)

    def save_model(self, path: str | PathLike[str], split: str) -> None:
        """Write a new file: `.stim`, or `.json` for `PauliLindbladMap.from_sparse_list`."""
        self._noise.save(Path(path), split)

    def plot_decays(self, qubit: int | None = None, *, ax: Any = None) -> Any:
        """Draw the decays of one qubit's gate, by default the worst, and return the figure."""
        return figure_of([pictures.decays_panel(self, qubit)], "", ax)

    @property
    def labels(self) -> list[str]:
        """Each orbit's lightest Pauli."""
        return self.paulis.labels()

    def cells(self) -> dict[str, Sequence[str]]:
        orbits, rows = self._orbits, self.columns
        names = [" + ".join(map(tables.pauli_name, orbit)) for orbit in orbits]
        table = tables.estimates({"orbit": names}, rows)
        ranges = (tables.rounded(None, 0, max(high, 0))[1] for high in rows.high)
        each = [text * (len(orbit) > 1) for text, orbit in zip(ranges, orbits, strict=True)]
        return table | ({"each member": each} if any(each) else {})

    def to_dict(self) -> dict[str, Any]:
        answer = super().to_dict()
        for row, orbit in zip(answer["estimates"], self._orbits, strict=True):
            low = row["low"] if len(orbit) == 1 else min(row["low"], 0.0)
            row |= {"orbit": orbit, "member_low": low, "member_high": row["high"]}
        return answer

    def to_sparse_pauli_op(self) -> Any:
        raise InputError("an orbit's rate is no coefficient; use to_pauli_lindblad_map")

    @property
    def _noise(self) -> NoiseModel:
        assert self._model is not None
        return self._model

    @property
    def _has_entries(self) -> bool:
        return False

    @cached_property
    def _orbits(self) -> list[list[str]]:
        return self._noise.orbits_of(self.paulis)

    def _read_key(self, key: object) -> PauliList:
        members = self.orbit(key)
        return PauliList.from_labels([next((m for m in members if m in self._rows), members[0])])

    def _names(self) -> dict[str, list[str]]:
        return {"pauli": self.labels}

    def _notes(self) -> dict[str, Any]:
        return {"orbit": list(map(" ".join, self._orbits))}

    def _details(self) -> Iterator[details.Detail | None]:
        yield from super()._details()
        if self.fit is not None:
            yield details.titled(
                "fit", {"p_value": self.fit.p_value}, f"p = {self.fit.p_value:.2g}"
            )
        decays = [vars(decay) for decay in self.decays]
        yield details.Detail("decays", decays, () if self._has_rates else self._decay_lines())
        for key in ("gates", "idle", "angles", "correlations"):
            found = details.table(key, rows := getattr(self, key), by_size=True)
            is_blank = all(row.value is None for row in rows or ())
            yield found and (found._replace(lines=(), rows=()) if is_blank else found)

    @property
    def _has_rates(self) -> bool:
        """Records in one basis give none, and so their decays are printed instead."""
        return not np.isnan(self.columns.value).all()

    def _lines(self) -> list[str]:
        return super()._lines() if self._has_rates else []

    def _remarks(self, most_rows: int) -> list[str]:
        return super()._remarks(most_rows if self._has_rates else len(self))

    def _decay_lines(self) -> list[str]:
        rows = [decay for decay in self.decays if decay.rate is not None]
        cells = {
            "qubits": [str(decay.qubits) for decay in rows],
            "pauli": [decay.pauli for decay in rows],
            "rate": [f"{decay.rate:.3g}" for decay in rows],
            "standard error": [f"{decay.standard_error:.2g}" for decay in rows],
        }
        return ["", "Decays:", *tables.aligned(cells, left=2)] if rows else []

    def _panels(self, intended: object) -> list[Panel]:
        return pictures.panels(self, self._noise.coupling)
