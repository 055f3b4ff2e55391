"""Small jobs are not compiled, and give the same bits as if they were."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from truth import tilted

import bellscope as bs
from bellscope.kernels import first_fit, jit, matching, parity, planes, sampling

DEFERRED = {
    kernel.__name__
    for module in (first_fit, matching, parity, planes, sampling)
    for kernel in vars(module).values()
    if isinstance(kernel, jit._Deferred)
}


def contents(value):
    if isinstance(value, tuple):
        return [contents(part) for part in value]
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def test_both_ways_give_the_same_bits(monkeypatch):
    compared = set()

    def both_ways(kernel, *arguments):
        copies = copy.deepcopy(arguments)
        interpreted, compiled = kernel.interpreted(*copies), kernel.compiled(*arguments)
        assert contents((interpreted, copies)) == contents((compiled, arguments)), kernel.__name__
        compared.add(kernel.__name__)
        return compiled

    monkeypatch.setattr(jit._Deferred, "__call__", both_ways)
    for method in ("direct", "two-copy"):
        bs.learn_state(tilted(), "all", queries=2000, method=method, calibrate=True)
    bs.learn_state(tilted(), ["XYZ", "ZIY"], queries=500, method="two-copy")
    # Wide strings and long spans are where a small integer would overflow.
    rng = np.random.default_rng(0)
    shadow = np.stack([rng.integers(0, top, (200, 70)) for top in (2, 3)])
    bs.Run.from_basis_shots(shadow, "pennylane").estimate(["X0 Y69", "Z64", "Y7 Z8 X63"])
    bs.learn_state("H 69\nCX 69 0", ["X0 X69", "Y0 Y69", "Z8 Z64"], queries=300, method="direct")
    parity._look_ups(rng.integers(0, 4, (20, 70), np.uint8), 5)
    sampling.walsh_hadamard(rng.normal(size=64))
    sampling.transform_rows(rng.integers(-99, 99, (3, 32)))
    assert compared == DEFERRED


FIRST_USE = """
import numpy as np
from bellscope.kernels.sampling import walsh_hadamard
for size in map(int, "{}".split()):
    walsh_hadamard(np.ones(size))
    print(len(walsh_hadamard.compiled.signatures), end="")
"""


@pytest.mark.parametrize(("sizes", "compiled"), [("8 8 1048576", "001"), ("16384 16384", "01")])
def test_a_kernel_is_compiled_once_its_jobs_add_up(tmp_path, sizes, compiled):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", FIRST_USE.format(sizes)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == compiled, done.stderr
