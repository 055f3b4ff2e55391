"""Draw outcomes from vectors of amplitudes or of parity means. Bit k of an index is axis k."""

from typing import Any, NamedTuple

import numpy as np

from bellscope.arrays import Array, Bytes, Complexes, Floats, Ints
from bellscope.kernels.jit import compiled, compiled_unless_small
from bellscope.kernels.simd import popcount


class Draws(NamedTuple):
    """Group j of a kernel's draws lies at `starts[j]:starts[j + 1]` of the other two."""

    starts: Ints
    uniforms: Floats
    drawn: Ints


def _drawing_steps(vector: Complexes, *arguments: Any) -> int:
    starts = arguments[-1].starts
    return int(8 * (len(starts) * len(vector) * len(vector).bit_length() + starts[-1] - starts[0]))


@compiled
def _times(a: complex, b: complex) -> complex:
    """On some processors NumPy fuses the steps of its own product, and so rounds unlike numba."""
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@compiled
def _copy(source: Complexes, target: Complexes) -> None:
    """Assigning to a slice would take a second to compile, for its error message."""
    for j in range(len(source)):
        target[j] = source[j]


@compiled_unless_small(lambda values: values.size * values.size.bit_length())
def walsh_hadamard(values: Array) -> None:
    """Transform in place, without normalising."""
    size, span = len(values), 1
    if size >= 4:
        # The two shortest spans go together, because loops so short do not vectorise.
        for j in range(0, size, 4):
            a, b = values[j] + values[j + 1], values[j] - values[j + 1]
            c, d = values[j + 2] + values[j + 3], values[j + 2] - values[j + 3]
            values[j], values[j + 1], values[j + 2], values[j + 3] = a + c, b + d, a - c, b - d
        span = 4
    while span < size:
        for first in range(0, size, 2 * span):
            low, high = values[first : first + span], values[first + span : first + 2 * span]
            for j in range(span):
                low[j], high[j] = low[j] + high[j], low[j] - high[j]
        span *= 2


@compiled_unless_small(lambda table: table.size * table.shape[1].bit_length())
def transform_rows(table: Array) -> None:
    for row in range(len(table)):
        walsh_hadamard(table[row])


@compiled_unless_small(lambda vector, matrix, _: 6 * len(vector) * len(matrix))
def multiply_bits(vector: Complexes, matrix: Complexes, bits: Ints) -> None:
    """Multiply `matrix` into some bits of the index, in place. `bits[0]` is its highest bit."""
    size, mask = len(matrix), 0
    offsets = np.zeros(size, np.int64)
    for place in range(len(bits)):
        mask |= 1 << bits[place]
        for entry in range(size):
            offsets[entry] |= (entry >> (len(bits) - 1 - place) & 1) << bits[place]
    rows, columns = np.nonzero(matrix)
    factors = np.array([matrix[rows[j], columns[j]] for j in range(len(rows))])
    result = np.empty(size, np.complex128)
    base = 0
    while base < len(vector):
        result[:] = 0
        for j in range(len(factors)):
            result[rows[j]] += _times(factors[j], vector[base + offsets[columns[j]]])
        for entry in range(size):
            vector[base + offsets[entry]] = result[entry]
        base = ((base | mask) + 1) & ~mask


@compiled
def _draw(weights: Floats, draws: Draws, group: int) -> None:
    """Invert the running sum, which overwrites `weights`."""
    total, (starts, uniforms, drawn) = 0.0, draws
    for j in range(len(weights)):
        total += max(weights[j], 0.0)
        weights[j] = total
    for shot in range(starts[group], starts[group + 1]):
        drawn[shot] = np.searchsorted(weights[:-1], uniforms[shot] * total, side="right")


@compiled_unless_small(_drawing_steps)
def draw_shifted_products(
    vector: Complexes, partner: Complexes, equal: bool, shifts: Ints, draws: Draws
) -> None:
    """Draw a with weight |Σ_x (-1)^(a·x) vector[x] partner[x ^ shift]|², for each shift."""
    size = len(vector)
    real, imaginary = np.empty(size), np.empty(size)
    for group in range(len(shifts)):
        shift, low = shifts[group], size - 1
        # For equal vectors x and x ^ shift give the same term, so the shift's top bit is left out
        # of x. It is then set in a so that a·shift is even; the other half of the outcomes cancel.
        halved = equal and shift > 0
        count = size // 2 if halved else size
        while halved and low >= shift:
            low >>= 1
        for j in range(count):
            x = (j & low) | (j & ~low) << 1
            term = _times(vector[x], partner[x ^ shift])
            real[j], imaginary[j] = term.real, term.imag
        walsh_hadamard(real[:count])
        walsh_hadamard(imaginary[:count])
        for j in range(count):
            real[j] = real[j] * real[j] + imaginary[j] * imaginary[j]
        _draw(real[:count], draws, group)
        drawn = draws.drawn[draws.starts[group] : draws.starts[group + 1]]
        for shot in range(len(drawn) if halved else 0):
            a = (drawn[shot] & low) | (drawn[shot] & ~low) << 1
            drawn[shot] = a | (low + 1) * (popcount(a & shift) & 1)


@compiled_unless_small(_drawing_steps)
def draw_rotated(
    vector: Complexes, rotations: Complexes, choices: Bytes, given: Bytes, draws: Draws
) -> None:
    """Multiply `rotations[choices[j, k]]` into each bit k, and draw by squared magnitude.

    The low bits are held at `given[j]`, and left out of what is drawn.
    """
    width, held = choices.shape[1], given.shape[1]
    size = len(vector) >> held
    work, spare = np.empty_like(vector), np.empty_like(vector)
    weights = np.empty(size)
    for group in range(len(choices)):
        _copy(vector, work)
        for bit in range(width):
            rotation = rotations[choices[group, bit]]
            if bit < held:
                side = rotation[given[group, bit]]
                _combine_pairs(work, side[0], side[1], spare[: len(vector) >> (bit + 1)])
            else:
                # The lowest bit becomes the highest, so all are back in place at the end.
                _combine_pairs(work, rotation[0, 0], rotation[0, 1], spare[: size // 2])
                _combine_pairs(work, rotation[1, 0], rotation[1, 1], spare[size // 2 : size])
            work, spare = spare, work
        for j in range(size):
            weights[j] = work[j].real * work[j].real + work[j].imag * work[j].imag
        _draw(weights, draws, group)


@compiled
def _combine_pairs(source: Complexes, even: complex, odd: complex, target: Complexes) -> None:
    for j in range(len(target)):
        target[j] = _times(even, source[2 * j]) + _times(odd, source[2 * j + 1])


@compiled
def draw_after_gates(
    ensemble: Complexes, bits: Ints, matrices: Complexes, held: Complexes, draws: Draws
) -> None:
    """Multiply `matrices[j, g]` into the two `bits[g]` of each vector, and draw from their mixture.

    A matrix's first bit is its higher one; where that is -1, it has only the other. The lowest bits
    are first projected on the rows `held[j, k]`, and are not numbered among `bits`.
    """
    size = ensemble.shape[1] >> held.shape[1]
    work, weights = np.empty(ensemble.shape[1], np.complex128), np.empty(size)
    for group in range(len(matrices)):
        weights[:] = 0
        for vector in ensemble:
            _copy(vector, work)
            for k in range(held.shape[1]):
                kept = work[: len(work) >> (k + 1)]
                _combine_pairs(work, held[group, k, 0], held[group, k, 1], kept)
            for gate in range(len(bits)):
                if bits[gate, 0] < 0:
                    _multiply_one(work[:size], matrices[group, gate], 1 << bits[gate, 1])
                else:
                    high, low = 1 << bits[gate, 0], 1 << bits[gate, 1]
                    _multiply_two(work[:size], matrices[group, gate], high, low)
            for j in range(size):
                weights[j] += work[j].real ** 2 + work[j].imag ** 2
        _draw(weights, draws, group)


@compiled
def _multiply_one(vector: Complexes, matrix: Complexes, bit: int) -> None:
    base = 0
    while base < len(vector):
        a, b = vector[base], vector[base + bit]
        vector[base] = matrix[0, 0] * a + matrix[0, 1] * b
        vector[base + bit] = matrix[1, 0] * a + matrix[1, 1] * b
        base = ((base | bit) + 1) & ~bit


@compiled
def _multiply_two(vector: Complexes, matrix: Complexes, high: int, low: int) -> None:
    base, mask = 0, high | low
    while base < len(vector):
        a, b, c, d = vector[base], vector[base + low], vector[base + high], vector[base + mask]
        for row, offset in enumerate((0, low, high, mask)):
            vector[base + offset] = (
                matrix[row, 0] * a + matrix[row, 1] * b + matrix[row, 2] * c + matrix[row, 3] * d
            )
        base = ((base | mask) + 1) & ~mask


@compiled
def draw_from_means(
    table: Complexes, words: Ints, factors: Complexes, choices: Bytes, given: Bytes, draws: Draws
) -> None:
    """Draw bits whose parities have the means that `table[x, z]` holds.

    Bit k stands for the word (x, z) = `words[k, choices[j, k]]` times its entry of `factors`. In
    a product of words, each z that passes an x gives a sign. `given` is as in `draw_rotated`.
    """
    size, width, held = len(table), choices.shape[1], given.shape[1]
    xs, zs = np.zeros(size, np.int64), np.zeros(size, np.int64)
    scales, means = np.ones(size, np.complex128), np.empty(size)
    for group in range(len(choices)):
        for bit in range(width):
            x, z = words[bit, choices[group, bit]]
            factor, known = factors[bit, choices[group, bit]], 1 << bit
            for j in range(known):
                xs[known + j], zs[known + j] = xs[j] ^ x, zs[j] ^ z
                scales[known + j] = scales[j] * factor * (1 - 2 * (popcount(zs[j] & x) & 1))
        for j in range(size):
            means[j] = (scales[j] * table[xs[j], zs[j]]).real
        walsh_hadamard(means)
        low = 0
        for bit in range(held):
            low += given[group, bit] * (1 << bit)
        _draw(means[low :: 1 << held].copy(), draws, group)


@compiled
def collapse(halves: Array, uniforms: Floats, drawn: Bytes) -> Array:
    """Draw one of each shot's two real vectors by its squared norm, and return it normalised."""
    shots, _, size = halves.shape
    kept = np.empty((shots, size), np.float32)
    for shot in range(shots):
        zero, one = np.float32(0), np.float32(0)
        for j in range(size):
            zero += halves[shot, 0, j] ** 2
            one += halves[shot, 1, j] ** 2
        bit = int(uniforms[shot] * (zero + one) >= zero)
        drawn[shot], scale = bit, np.float32(1) / np.sqrt(one if bit else zero)
        for j in range(size):
            kept[shot, j] = halves[shot, bit, j] * scale
    return kept
