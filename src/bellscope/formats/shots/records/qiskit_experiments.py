"""The data of qiskit-experiments' state and process tomography, live or saved as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bellscope.errors import InputError
from bellscope.formats.shots.outcomes import Order, from_outcomes
from bellscope.formats.shots.records.settings import Setting
from bellscope.formats.shots.registers import selected
from bellscope.formats.sources import expecting, is_whole, shown
from bellscope.runs.shots import Shots

_BASES = "ZXY"
_FOUR_INPUTS, _SIX_INPUTS = "01+r", "01+-rl"
_STANDARD = {
    "measurement_basis": ("PauliMeasurementBasis",),
    "preparation_basis": ("PauliPreparationBasis", "Pauli6PreparationBasis"),
}
_WHAT = "a record of qiskit-experiments' tomography"


def records_of(data: Any) -> list[Any]:
    """The records of an `ExperimentData`. Only the live object tells whether its bases are ours."""
    with expecting("the data of a tomography experiment"):
        options = getattr(getattr(data.experiment, "analysis", None), "options", {})
        for option, known in _STANDARD.items():
            if (basis := options.get(option)) is not None and basis.name not in known:
                raise InputError(
                    f"the experiment's {option} is {shown(basis.name)}, not {known[0]}. Give "
                    "records with their own inputs and unitaries"
                )
        return list(data.data())


def is_tomography(record: Any) -> bool:
    return "m_idx" in _metadata(record)


def out_of_batch(records: list[Any]) -> list[Any]:
    """The one tomography in a batch, as the mitigated experiments run it. Others stay as given."""
    if not records or not all("composite_metadata" in _metadata(record) for record in records):
        return records
    with expecting(_WHAT):
        found, experiments = [], set()
        for record, metadata in zip(records, map(_metadata, records), strict=True):
            if "m_idx" in metadata["composite_metadata"][0]:
                found.append({**record, "metadata": metadata["composite_metadata"][0]})
                experiments.add(
                    None if "composite_clbits" in metadata else metadata["composite_index"][0]
                )
    if len(experiments) != 1 or None in experiments:
        raise InputError(
            "this composite experiment is parallel, or does not hold exactly one tomography. "
            "Analyse it with flatten_results=False, and give one of its child_data()"
        )
    return found


def _metadata(record: Any) -> Mapping[str, Any]:
    metadata = record.get("metadata") if isinstance(record, Mapping) else None
    return metadata if isinstance(metadata, Mapping) else {}


def has_six_inputs(records: Iterable[Any]) -> bool:
    """Whether the six-state basis was prepared. Index 3 means - there, but r in the usual four."""
    with expecting(_WHAT):
        used = (_metadata(record).get("p_idx", ()) for record in records if is_tomography(record))
        return any(index >= len(_FOUR_INPUTS) for indices in used for index in indices)


def from_tomography(
    record: Mapping[str, Any], order: Order | None, six_inputs: bool
) -> tuple[Setting, Shots]:
    if order not in (None, "qiskit"):
        raise InputError("this comes from qiskit-experiments. Use --format qiskit")
    metadata = record["metadata"]
    if metadata.get("cond_clbits"):
        raise InputError(
            "this tomography is conditioned on other measurements. Select their outcome, and give "
            "records with a basis and counts"
        )
    with expecting(_WHAT):
        basis = _label(metadata["m_idx"], _BASES)
        inputs = _SIX_INPUTS if six_inputs else _FOUR_INPUTS
        state = _label(metadata["p_idx"], inputs) if "p_idx" in metadata else None
        # The subject's own classical bits come first.
        bits = metadata.get("clbits") or range(len(basis))
        if len(bits) != len(basis) or not all(is_whole(bit) and bit >= 0 for bit in bits):
            raise InputError("its clbits are not one for each basis. Save the data again")
        shots = from_outcomes(record["counts"], "qiskit", max(bits) + 1)
        return Setting(basis, None, state), selected(shots, bits)


def _label(indices: Sequence[int], letters: str) -> str:
    if not len(indices) or not all(is_whole(k) and 0 <= k < len(letters) for k in indices):
        raise InputError(
            f"{shown(indices)} are not indices from 0 to {len(letters) - 1}, as the Pauli bases "
            "have. Give records with their own inputs and unitaries"
        )
    return "".join(letters[index] for index in indices)
