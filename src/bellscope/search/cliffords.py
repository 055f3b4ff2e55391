"""What a channel's large entries say of it: its Clifford gate, and what it conserves."""

import numpy as np
import stim

from bellscope.arrays import Bytes, Floats
from bellscope.paulis.lists import PauliList
from bellscope.search import groups

_RIVAL = 0.5
"""Chosen by hand: an entry this large, beside the least of the gate's own, is not its error."""


def images(tableau: stim.Tableau) -> dict[str, list[str]]:
    """What a gate makes of each qubit's X and Z, as text."""
    sides = {"x_outputs": tableau.x_output, "z_outputs": tableau.z_output}
    qubits = range(len(tableau))
    return {key: [str(image(k)).replace("_", "I") for k in qubits] for key, image in sides.items()}


def tableau_of(paulis: PauliList, values: Floats) -> stim.Tableau | None:
    """The Clifford gate that has the leading entries, with their signs, if they fix one."""
    qubits, known = paulis.qubits // 2, np.flatnonzero(np.nan_to_num(values))
    rows = known[groups.independent(groups.masks_of(paulis[known]))[: 2 * qubits]]
    inputs, outputs = (PauliList(half) for half in np.hsplit(paulis.codes[rows], 2))
    if len(groups.independent(groups.masks_of(inputs))) < 2 * qubits:
        return None
    # A Clifford gate's entries all commute. Smaller ones may be its errors.
    rivals = np.abs(values) >= _RIVAL * np.abs(values[rows]).min()
    if not groups.commute(paulis[rivals][groups.independent(groups.masks_of(paulis[rivals]))]):
        return None
    # Rows that sum to a single X or Z on the input side give that letter's image.
    letters = np.vstack([np.hstack([inputs.x, inputs.z]), np.eye(2 * qubits, dtype=np.bool_)])
    befores, afters = _strings(inputs), _strings(outputs, values[rows])
    found = [
        _image(befores, afters, choice[: 2 * qubits])[1] for choice in groups.null_space(letters.T)
    ]
    return stim.Tableau.from_conjugated_generators(xs=found[:qubits], zs=found[qubits:])


def conserved(entries: PauliList, values: Floats | None) -> tuple[str, ...]:
    """Generators of the Paulis that these entries, of size 1, map to themselves."""
    rows = groups.independent(groups.masks_of(entries))
    if not len(rows) or not groups.commute(entries[rows]):
        return ()
    inputs, outputs = (PauliList(half) for half in np.hsplit(entries.codes[rows], 2))
    change = PauliList(inputs.codes ^ outputs.codes)
    befores, afters = _strings(inputs), _strings(outputs, None if values is None else values[rows])
    pairs = [
        _image(befores, afters, c) for c in groups.null_space(np.hstack([change.x, change.z]).T)
    ]
    kept = [before for before, after in pairs if values is None or after.sign == 1]
    negated = [before for before, after in pairs if values is not None and after.sign != 1]
    kept += [negated[0] * other for other in negated[1:]]
    return tuple(str(pauli).lstrip("+-i").replace("_", "I") for pauli in kept)


def _strings(paulis: PauliList, values: Floats | None = None) -> list[stim.PauliString]:
    signs = np.ones(len(paulis)) if values is None else np.sign(values)
    return [stim.PauliString(p) * int(s) for p, s in zip(paulis.labels(), signs, strict=True)]


def _image(
    befores: list[stim.PauliString], afters: list[stim.PauliString], choice: Bytes
) -> tuple[stim.PauliString, stim.PauliString]:
    """A product of inputs, without its phase, and what the channel makes of it."""
    before, after = stim.PauliString(len(befores[0])), stim.PauliString(len(befores[0]))
    for row in np.flatnonzero(choice):
        before *= befores[row]
        after *= afters[row]
    return before / before.sign, after / before.sign
