"""The transfer-matrix entries that are of first order in each term, and their measured values.

An entry whose input and output anticommute, and multiply to P, is ±2t·α(P) to first order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Array, Bytes, Floats, Ints
from bellscope.circuits.gates import inverse
from bellscope.circuits.measuring import conjugate
from bellscope.estimators.calibration.attenuation import Attenuation, Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.tally import Viewer, has_odd_ys, tally_one_copy
from bellscope.kernels.planes import columns_to_planes, from_words
from bellscope.paulis.lists import PauliList, Y, Z
from bellscope.runs.blocks import Block
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack

NO_TERM = -1
ONE_SIGMA = 0.32
"""The chance that a normal variable is more than one standard deviation off."""
_SHOTS_FOR_CORRELATIONS = 4096
"""For each setting. Chosen by hand: it gives a variance to about √(2/4096) = 2%."""


@dataclass(frozen=True, eq=False)
class Measured:
    """Entries at one time, corrected for measurement noise."""

    time: float
    entries: PauliList
    owners: Ints
    """The term that each entry is of first order in, or `NO_TERM` for one that measures decay."""
    means: Floats
    variances: Floats
    places: Ints
    """Each entry's row in `attenuation`."""
    scales: Floats
    """What one raw outcome adds to each mean."""
    block: Block
    pieces: list[Piece]
    attenuation: Attenuation

    def __getitem__(self, rows: Array) -> Measured:
        names = ("entries", "owners", "means", "variances", "places", "scales")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def variances_of(self, gains: Floats) -> Floats:
        """The variance of each element of `gains @ means`, with the covariance of shared shots."""
        view = Viewer(self.entries, choi=True).view(self.block)
        settings, setting_of = PauliList(self.block.bases).unique()
        hits, total = view.matches(settings.codes).tocsc(), np.zeros(len(gains))
        for setting, (bits, shots) in _by_setting(self.pieces, setting_of).items():
            matched = hits.indices[hits.indptr[setting] : hits.indptr[setting + 1]]
            rows = view.rows[matched]
            odd = bits.astype(np.float32) @ (view.codes[matched] != 0).T.astype(np.float32) % 2
            outcomes = (1 - 2 * odd) * (1 - 2 * view.negative[matched]).astype(np.float32)
            weights = gains[:, rows] * self.scales[rows]
            sums = (outcomes - outcomes.mean(axis=0)) @ weights.T.astype(np.float32)
            # One shot of pure noise is added, so that a few equal shots never look certain.
            squares = (sums.astype(np.float64) ** 2).sum(axis=0) + (weights**2).sum(axis=1)
            total += shots * squares / len(bits)
        return np.asarray(total + self.attenuation.variances_of_sums(self._weights(gains)))

    def systematic_of(self, gains: Array | csr_array) -> Floats:
        """The most that the calibration's systematic ranges move each of `gains @ means`."""
        return np.asarray(self.attenuation.shifts_of_sums(self._weights(gains)).max(axis=0))

    @property
    def systematic(self) -> Floats:
        return np.asarray(np.abs(self.means) * self.attenuation.range.max(axis=0)[self.places])

    def _weights(self, gains: Array | csr_array) -> csr_array:
        shape = len(self.means), len(self.attenuation.individual.value)
        means = csr_array((self.means, (np.arange(len(self.means)), self.places)), shape=shape)
        return csr_array(gains) @ means


def label_bits(terms: PauliList) -> Array:
    """The bits that a Bell measurement of the Choi state of each Pauli gate gives."""
    return np.hstack([terms.z, terms.x])


def interferes(terms: PauliList, settings: Bytes) -> Array:
    """Whether each term's amplitude interferes with the identity's, in each X and Y setting.

    Each label bit that is read in Y multiplies its phase by i, and so does each Y of the term.
    """
    read_in_y = label_bits(terms).astype(np.float32) @ (settings == Y).T.astype(np.float32)
    return np.asarray((read_in_y.astype(np.int32) + has_odd_ys(terms)[:, None]) & 1)


def telling_entries(block: Block, terms: PauliList) -> tuple[PauliList, Ints]:
    """The entries that a block measures for these terms, and the term of each."""
    settings = PauliList(block.bases).unique()[0].codes
    pairs = _through_labels(block, settings, terms)
    entries, places = PauliList(pairs[0]).unique()
    owners = np.zeros(len(entries), np.int64)
    owners[places] = pairs[1]
    return entries, owners


def decay_entries(qubits: int) -> PauliList:
    """Each one-qubit Pauli to itself, and the identity to each Z."""
    singles = PauliList.one_qubit(qubits).codes
    return PauliList(np.vstack([np.tile(singles, 2), np.pad(singles[2::3], ((0, 0), (qubits, 0)))]))


def entries_within(groups: Sequence[tuple[int, ...]], qubits: int) -> PauliList:
    """All entries whose input and output both lie within one of these groups of qubits."""
    parts = [PauliList.none(2 * qubits).codes]
    for group in groups:
        codes = np.zeros((16 ** len(group), 2 * qubits), np.uint8)
        codes[:, [*group, *(qubits + k for k in group)]] = PauliList.all(2 * len(group)).codes
        parts.append(codes[codes[:, qubits:].any(axis=1)])
    return PauliList(np.vstack(parts))


def measure(
    record: Record, index: int, number: int, terms: PauliList, watched: PauliList
) -> Measured:
    """Read the entries that one block has for these terms, and those of `watched` for decay."""
    block, pieces = record.rounds[index].blocks[number], record.pieces(index, number)
    telling, owners = telling_entries(block, terms)
    entries = PauliList(np.vstack([telling.codes, watched.codes])).unique()[0]
    view = Viewer(entries, choi=True).view(block)
    tally = tally_one_copy(view, pieces)
    seen = tally.shots > 0
    view, raw, shots = view[seen], tally.mean[seen], tally.shots[seen]
    factor = Factor.exact(len(raw))
    if (calibration := Calibration(record, index)).covers(1):
        factor = calibration.one_copy(entries, [(block, view)]).at(ONE_SIGMA)
    value = np.maximum(factor.value, 1e-6)
    # The term 4/shots keeps the variance positive where all shots agree.
    variances = ((1 - raw**2 + 4 / shots) / shots + (factor.deviation * raw) ** 2) / value**2
    owners = np.r_[owners, np.full(len(watched), NO_TERM)][view.rows]
    assert block.time is not None
    columns = owners, raw / value, variances, np.arange(len(raw)), 1 / (shots * value)
    whole = Measured(block.time, entries[view.rows], *columns, block, pieces, factor.attenuation)
    return whole[factor.low > factor.value / 2]


def _through_labels(block: Block, settings: Bytes, terms: PauliList) -> tuple[Bytes, Ints]:
    """The entries read as the parity of a term's label bits, wherever the term interferes."""
    bits, settings = label_bits(terms), settings[(settings != Z).all(axis=1)]
    owners, chosen = np.nonzero(interferes(terms, settings))
    return pulled_back(block, PauliList(settings[chosen] * bits[owners])).codes, owners


def pulled_back(block: Block, read: PauliList) -> PauliList:
    """The entries that are measured by reading these strings after a block's gates."""
    x, z, _ = conjugate(inverse(block.gates), columns_to_planes(read.x), columns_to_planes(read.z))
    before = PauliList.from_bits(from_words(x, len(read)).T, from_words(z, len(read)).T)
    return PauliList(np.ascontiguousarray(before.codes))


def _by_setting(pieces: list[Piece], setting_of: Ints) -> dict[int, tuple[Bytes, int]]:
    """For each setting, a random sample of its shots, and how many it has in all."""
    totals = np.zeros(setting_of.max() + 1)
    for piece in pieces:
        np.add.at(totals, setting_of[piece.rows], piece.counts)
    rng, samples, settings = np.random.default_rng(0), [], []
    for piece in pieces:
        of_piece = np.repeat(setting_of[piece.rows], piece.counts)
        kept = rng.random(len(of_piece)) * totals[of_piece] < _SHOTS_FOR_CORRELATIONS
        samples.append(unpack(piece.load()[kept], piece.shape.width))
        settings.append(of_piece[kept])
    bits, of_shot = np.vstack(samples), np.concatenate(settings)
    return {int(s): (bits[of_shot == s], int(totals[s])) for s in np.unique(of_shot)}
