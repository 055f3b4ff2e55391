"""A layer's fitted noise, for other tools."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import stim

from bellscope.answers.outputs import writing
from bellscope.arrays import Floats, Ints
from bellscope.circuits.stim_spelling import stim_text
from bellscope.errors import InputError
from bellscope.layers.layer import CliffordLayer, Codes, Sites, weight
from bellscope.paulis.lists import LETTERS, PauliList

SPLITS = {
    "local": "each orbit's rate is shared evenly by its members on a gate or a coupling",
    "even": "each orbit's rate is shared evenly by all its members",
}


@dataclass(frozen=True, eq=False)
class NoiseModel:
    layer: CliffordLayer
    coupling: Ints
    orbits: list[tuple[Sites, Codes]]
    rates: Floats
    """Under a twirl, so with the coherent errors. NaN is unknown."""
    coupled: dict[Sites, list[Codes]]

    def orbits_of(self, paulis: PauliList) -> list[list[str]]:
        layer, members, sizes = self.layer, [], [0]
        for codes in paulis.codes:
            sites, first = layer.located({int(k): int(codes[k]) for k in np.flatnonzero(codes)})
            members += [(sites, member) for member in layer.orbit(sites, first)]
            sizes.append(len(members))
        labels = layer.listed(members).labels()
        return [labels[start:stop] for start, stop in pairwise(sizes)]

    def terms(self, split: str) -> list[tuple[str, list[int], float]]:
        """The letters, the qubits and the rate of each error that has a rate."""
        if split not in SPLITS:
            choices = "; ".join(f'"{name}", where {text}' for name, text in SPLITS.items())
            raise InputError(f"--split names what a model assumes. Choose from: {choices}")
        if unknown := int(np.isnan(self.rates).sum()):
            raise InputError(
                f"{unknown:,} rates are unknown, and a model would show them as numbers. Measure "
                "in more bases, or leave the failed gates out of the layer"
            )
        found = []
        for (sites, codes), rate in zip(self.orbits, self.rates.tolist(), strict=True):
            members = self.layer.orbit(sites, codes)
            if split == "local" and len(sites) > 1:
                # An error that a search found has no coupling, so its lightest members take it.
                near = [member for member in members if member in self.coupled.get(sites, ())]
                members = near or [m for m in members if weight(m) == weight(codes)]
            for letters in (self.layer.letters(sites, member) for member in members if rate > 0):
                word = "".join(LETTERS[letter] for letter in letters.values())
                found.append((word, list(letters), rate / len(members)))
        return found

    def to_pauli_lindblad_map(self, split: str) -> Any:
        from qiskit import quantum_info

        if not hasattr(quantum_info, "PauliLindbladMap"):
            raise InputError("this needs Qiskit 2.1 or later. Run: pip install -U qiskit")
        return quantum_info.PauliLindbladMap.from_sparse_list(self.terms(split), self.layer.qubits)

    def to_stim(self, split: str) -> stim.Circuit:
        return stim.Circuit(self._stim_text(split))

    def save(self, path: Path, split: str) -> None:
        _check_name(path)
        if path.suffix.lower() == ".stim":
            text = self._stim_text(split)
        else:
            terms, qubits = self.terms(split), self.layer.qubits
            facts = {"split": split, "assumed": SPLITS[split], "num_qubits": qubits}
            text = json.dumps(facts | {"terms": terms})
        with writing(path, text=True) as file:
            file.write(text + "\n")

    def _stim_text(self, split: str) -> str:
        errors = [
            f"E[split={split}]({-np.expm1(-2 * rate) / 2:.12g}) "
            + " ".join(f"{letter}{qubit}" for letter, qubit in zip(word, qubits, strict=True))
            for word, qubits, rate in self.terms(split)
        ]
        wires = " ".join(map(str, range(self.layer.qubits)))
        start = f"# Assumed: {SPLITS[split]}.\nI {wires}"
        return "\n".join([start, stim_text(self.layer.gates), *errors])


def _check_name(path: Path) -> None:
    if path.suffix.lower() not in (".stim", ".json"):
        raise InputError(f"a model's name ends in .stim or .json; got {path}")
    if path.exists():
        raise InputError(f"{path} exists, and may be data. Choose another name, or delete it first")
