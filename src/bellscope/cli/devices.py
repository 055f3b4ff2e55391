"""The back end that a command's options name: a device, or the built-in simulators."""

import importlib
import inspect
import sys
from pathlib import Path

from typer import Context

import bellscope as bs
from bellscope.cli.simulator import simulator_options
from bellscope.errors import InputError, located
from bellscope.wording import flag_of


def chosen_backend(
    context: Context, device: str | None, simulator: "bs.Simulator"
) -> "bs.Backend | None":
    """None where the options name neither a device nor anything of a simulator."""
    simulated = inspect.signature(simulator_options).parameters
    given = [flag_of(name) for name in simulated if context.params[name] is not None]
    if device is None:
        return simulator if given else None
    if given:
        raise InputError(f"{', '.join(given)} would set up a simulator, so cannot go with --device")
    return _load(device)


def _load(device: str) -> "bs.Backend":
    """The back end that MODULE:NAME or FILE.py:NAME stands for."""
    from bellscope.backends.running import as_backend

    module, _, name = device.rpartition(":")
    with located(f"--device {device}"):
        if not (module and name):
            raise InputError("give a module and a name in it, such as my_lab:Machine")
        folder = Path()
        if module.endswith(".py"):
            if not (file := Path(module)).is_file():
                raise InputError("there is no such file")
            folder, module = file.parent, file.stem
        sys.path.insert(0, str(folder.resolve()))
        try:
            found = getattr(importlib.import_module(module), name)
            is_made = isinstance(found, bs.Backend) or hasattr(found, "run")
            if isinstance(found, type) or (callable(found) and not is_made):
                found = found()
        except Exception as error:
            raise InputError(f"{type(error).__name__}: {error}") from error
        return as_backend(found)
