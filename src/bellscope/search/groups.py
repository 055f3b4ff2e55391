"""Stabilizer groups, by elimination over GF(2) (Huang, Kueng, Preskill, Appendix B.1)."""

import numpy as np

from bellscope.arrays import Array, Bytes, Ints, Words
from bellscope.kernels.gf2 import reduce_rows
from bellscope.kernels.planes import columns_to_planes, from_words, to_words
from bellscope.paulis.lists import PauliList


def masks_of(paulis: PauliList) -> Words:
    return to_words(np.hstack([paulis.x, paulis.z]))


def paulis_of(masks: Words, width: int) -> PauliList:
    return PauliList.from_bits(*np.hsplit(from_words(masks, 2 * width), 2))


def null_space(rows: Array) -> Bytes:
    """A basis of the vectors whose product with each row of bits is zero."""
    columns, size = columns_to_planes(rows), rows.shape[1]
    joined = np.hstack([columns, to_words(np.eye(size, dtype=np.bool_))])
    free = reduce_rows(joined, columns.shape[1]) < 0
    return from_words(joined[free, columns.shape[1] :], size)


def independent(masks: Words) -> Ints:
    """The rows that are no sum of earlier ones."""
    return np.flatnonzero(reduce_rows(masks.copy(), masks.shape[1]) >= 0)


def commute(paulis: PauliList) -> bool:
    clashes = paulis.x.astype(np.float32) @ paulis.z.T.astype(np.float32)
    return not ((clashes + clashes.T) % 2).any()


def constant_paulis(shots: Words, width: int) -> PauliList:
    """Generators of the Paulis whose two-copy outcome is the same in every shot.

    They come reduced from qubit 0 on, so a Clifford channel's have single letters as inputs.
    """
    found = null_space(from_words(shots ^ shots[0], 2 * width))
    by_qubit = np.arange(2 * width).reshape(2, width).T.ravel()
    rows = to_words(found[:, by_qubit])
    rows = rows[np.argsort(reduce_rows(rows, rows.shape[1]))]
    return paulis_of(to_words(from_words(rows, 2 * width)[:, np.argsort(by_qubit)]), width)


def beside(group: PauliList) -> Words:
    """A basis of what commutes with a group, up to its members. Nothing else can be non-zero."""
    masks = np.vstack([masks_of(group), to_words(null_space(np.hstack([group.z, group.x])))])
    return masks[independent(masks)[len(group) :]]
