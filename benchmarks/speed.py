"""How fast stored shots are analysed, beside other tools.

To hold the kernels to AVX2 on a processor with AVX-512, set NUMBA_CPU_NAME=x86-64-v3 and an empty
NUMBA_CPU_FEATURES.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import numba
import numpy as np
from harness import PROGRAM, isolated, main, random_paulis, report, spell, timed

import bellscope as bs
from bellscope.kernels import matching, parity

QUBITS = 50
BELL_TARGETS = {"AVX-512": 20, "AVX2": 14}
"""Times faster than NumPy on bit planes, on two cores."""
_POPCOUNTS = {"AVX-512": r"vpopcntq\s.*zmm", "AVX2": r"vpsadbw\s.*[yz]mm", "Neon": r"\bcnt\b"}
"""AVX2 builds a popcount from byte shuffles. So does early AVX-512, which thus counts as AVX2."""
_KERNELS = {
    parity._count: "u8[:,:,::1], i8, u8[::1], i8[::1], u4[::1], i8[::1]",
    matching.count_by_shot: "u1[:,::1], u8[:,:,::1], u8[:,::1]",
}


def _bit_array(shots, seed=1):
    from qiskit.primitives import BitArray

    packed = np.random.default_rng(seed).integers(0, 256, (shots, 13), np.uint8)
    packed[:, 0] &= 15
    return BitArray(packed, 2 * QUBITS)


def _codes(count):
    return np.random.default_rng(2).integers(0, 4, (count, QUBITS))


def _estimate_bell(shots, count, repeats=5):
    run, paulis = bs.Run.from_bell_shots(_bit_array(shots)), spell(_codes(count))
    result, seconds = timed(lambda: run.estimate(paulis), repeats)
    return result.columns.square, seconds


def _instruction_set(kernel):
    """That of the vector popcount in a kernel's machine code, or None."""
    # Code that comes from the cache cannot be inspected, so it is compiled afresh.
    fresh = numba.njit(f"({_KERNELS[kernel]})", error_model="numpy")(kernel.py_func)
    code = fresh.inspect_asm(fresh.signatures[0])
    return next((name for name, pattern in _POPCOUNTS.items() if re.search(pattern, code)), None)


def _on_two_cores(*arguments):
    """More would hide a slow kernel, since NumPy uses one."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    return _estimate_bell(*arguments)


def bell():
    (squares, ours), megabytes = isolated(_on_two_cores, 10**6, 10_000, 50)
    bits, codes = _bit_array(10**6), _codes(10_000)
    masks = np.hstack([(codes == 1) | (codes == 2), codes >= 2])
    signs = (-1.0) ** (codes == 2).sum(axis=1)
    columns = np.ascontiguousarray(bits.to_bool_array("little").T)
    planes = np.packbits(columns, axis=1).view(np.uint64)

    def on_planes(mask):
        first, *rest = np.flatnonzero(mask)
        parity = planes[first].copy()
        for plane in rest:
            parity ^= planes[plane]
        return 1 - 2 * int(np.bitwise_count(parity).sum()) / 10**6

    theirs, numpy_time = timed(lambda: [on_planes(mask) for mask in masks], repeats=2)
    np.testing.assert_allclose(squares, signs * theirs, atol=1e-12)
    labels = [text[::-1] for text in spell(3 * masks[:5])]
    theirs, qiskit_time = timed(lambda: bits.expectation_values(labels))
    np.testing.assert_allclose(squares[:5], signs[:5] * theirs, atol=1e-9)
    work = f"10,000 Paulis on 1e6 Bell shots, in {ours:.3f} s with intervals"
    ratios = numpy_time / ours, qiskit_time * 2000 / ours
    found = _instruction_set(parity._count)
    measured = f"{ratios[0]:.1f} times NumPy on bit planes, with {found or 'no known vectors'}"
    if target := BELL_TARGETS.get(found):
        report(work, measured, f"{target} with {found}", ratios[0] >= target)
    else:
        print(f"      {work}: {measured}  (no target is set for that)")
    report(work, f"{ratios[1]:,.0f} times Qiskit (timed on 5)", "5,000", ratios[1] >= 5000)
    report(work, f"{megabytes:.0f} MB", "500 MB", megabytes < 500)


def shadows():
    import pennylane as qml

    rng = np.random.default_rng(3)
    snapshots = np.stack([rng.integers(0, top, (100_000, QUBITS), np.int8) for top in (2, 3)])
    paulis = random_paulis(rng, 1000, QUBITS, [1, 2, 3, 4])
    run = bs.Run.from_basis_shots(snapshots, "pennylane")
    _, ours = timed(lambda: run.estimate(paulis), repeats=20)
    shadow = qml.ClassicalShadow(*snapshots)
    words = [qml.pauli.string_to_pauli_word(pauli) for pauli in paulis[:20]]
    _, theirs = timed(lambda: shadow.expval(words), repeats=2)
    ratio = theirs * 50 / ours
    work = f"1,000 light Paulis on 100,000 shadow shots, in {ours * 1e3:.1f} ms with intervals"
    report(work, f"{ratio:,.0f} times PennyLane (timed on 20)", "5,000", ratio >= 5000)


def scaling():
    base = _estimate_bell(10**6, 10_000)[1]
    for name, sizes in {"shots": (10**7, 10_000), "Paulis": (10**6, 100_000)}.items():
        (_, seconds), megabytes = isolated(_estimate_bell, *sizes)
        measured = f"{seconds / base:.1f} times the time, {megabytes:.0f} MB"
        report(f"Ten times the {name}", measured, "12", seconds <= 12 * base)


def start_up():
    def seconds(*arguments):
        command = [PROGRAM, *map(str, arguments)]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True), 5)[1]

    quick = seconds("--help")
    report("bellscope --help", f"{quick:.2f} s", "0.3 s", quick < 0.3)
    example = Path(__file__).parents[1] / "examples" / "ghz.qasm"
    with tempfile.TemporaryDirectory() as folder:
        bs.learn_state(example, "all", epsilon=0.1, method="two-copy", path=folder)
        small = seconds("estimate", folder)
    report("A small estimate", f"{small:.2f} s", "2 s", small < 2)


def instructions():
    for kernel in _KERNELS:
        found = _instruction_set(kernel)
        report(f"Vector popcount in {kernel.__name__}", found, "emitted", bool(found))


def _estimate_folder(folder):
    result, seconds = timed(lambda: bs.Run.open(folder).estimate(spell(_codes(1000))))
    return result.queries, seconds


def large_run():
    with tempfile.TemporaryDirectory() as folder:
        bs.Run.from_bell_shots(*(_bit_array(10**7, seed) for seed in range(10))).save(folder)
        (queries, seconds), megabytes = isolated(_estimate_folder, folder)
    work = f"1,000 Paulis on {queries // 2:.0e} stored shots of 50 qubits"
    report(work, f"{megabytes:.0f} MB, {seconds:.1f} s", "2,000 MB", megabytes < 2000)


if __name__ == "__main__":
    main(bell, shadows, scaling, start_up, instructions, large_run)
