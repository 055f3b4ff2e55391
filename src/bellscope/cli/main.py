"""The `bellscope` program."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

import typer

from bellscope import progress, wording
from bellscope.cli import answers, experiments, lab, running
from bellscope.cli.output import Progress, remark
from bellscope.errors import InputError

app = typer.Typer(
    help="Learn states, channels and Hamiltonians from shots. Letter k of a Pauli is qubit k.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    experiments.learn,
    answers.budget,
    experiments.plan,
    lab.pending,
    lab.add,
    running.run,
    experiments.import_,
    answers.estimate,
    answers.predict,
    answers.discover,
    answers.properties,
    answers.report,
    answers.reproduce,
):
    app.command(command.__name__.rstrip("_"))(command)


def main(arguments: Sequence[str] | None = None) -> None:
    # Scanning the objects that imports create would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with wording.command_line():
        try:
            with progress.listening(Progress()), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: remark(f"warning: {message}")
                app(arguments, prog_name="bellscope")
        except (InputError, OSError) as error:
            remark(f"error: {error}")
            sys.exit(2)
        except MemoryError:
            remark("error: this needs more memory than there is. Give less data, or ask less")
            sys.exit(2)
