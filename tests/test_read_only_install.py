"""Kernels run where nothing can be written, and are cached where something can."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from bellscope.kernels.jit import compiled

@compiled
def triple(x):
    return 3 * x

print(triple(14), len(triple.signatures))
"""


@pytest.mark.skipif(os.name != "posix", reason="Windows does not find its cache folder by HOME")
@pytest.mark.parametrize("home_is_writable", [False, True])
def test_a_kernel_in_a_read_only_folder_runs(tmp_path, home_is_writable):
    # Permissions do not stop root, but a file in the place of a folder stops everyone.
    (tmp_path / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if home_is_writable else home.touch()
    (tmp_path / "kernel.py").write_text(KERNEL)
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    environment = kept | {"HOME": str(home), "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, tmp_path / "kernel.py"], env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("42 1\n", "")
    caches = list(tmp_path.rglob("*.nbi"))
    assert [home in cache.parents for cache in caches] == [True] * home_is_writable
