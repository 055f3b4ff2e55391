import json
import os
import random
import secrets
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and idle BLAS threads would spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """Seed what a test leaves unseeded. TEST_SEED picks other draws, which must pass as well."""
    import numpy as np

    draws = random.Random(request.node.nodeid + os.environ.get("TEST_SEED", ""))
    monkeypatch.setattr(secrets, "randbits", draws.getrandbits)
    monkeypatch.setattr(np.random.bit_generator, "randbits", draws.getrandbits)


@pytest.fixture
def shared():
    """The folder of outside data that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the outside data in ../shared is absent")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder. Gives the parsed JSON, the text, or the error."""
    from bellscope.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        if status:
            assert out == ""
            return err
        return json.loads(out) if "--json" in arguments else out

    return run
