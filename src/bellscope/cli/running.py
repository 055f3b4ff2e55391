"""The command that fills a run on a back end."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Context, Option

import bellscope as bs
from bellscope.cli import options as o
from bellscope.cli.devices import chosen_backend
from bellscope.cli.output import show, show_rounds
from bellscope.cli.simulator import simulator_options
from bellscope.errors import InputError

_NO_ID = "unknown"


@o.grouped(simulator=simulator_options)
def run(
    context: Context,
    folder: o.RunArgument,
    *,
    device: o.Device = None,
    no_wait: Annotated[
        bool, Option("--no-wait", help="Send jobs, store those that are done, and return.")
    ] = False,
    preview: Annotated[
        bool, Option("--preview", help="Only show what would be sent next, and the whole cost.")
    ] = False,
    recover: Annotated[
        str | None, Option(metavar="JOB", help="Only store this unnoted or abandoned job.")
    ] = None,
    abandon: Annotated[
        str | None,
        Option(metavar="JOB", help=f"Only stop waiting for this job: `{_NO_ID}` if it has no id."),
    ] = None,
    simulator: "bs.Simulator",
    subject: o.SubjectOption = None,
    max_queries: o.MaxQueries = None,
    as_json: o.Json = False,
) -> None:
    """Fill all rounds on a device, or on the built-in simulators."""
    if no_wait + preview + (recover is not None) + (abandon is not None) > 1:
        raise InputError("give only one of --no-wait, --preview, --recover and --abandon")
    if device is None and (no_wait or recover is not None):
        raise InputError("--no-wait and --recover are for a device's jobs. Give --device as well")
    opened, waiting = bs.Run.open(folder), 0
    if abandon is not None:
        opened.abandon(None if abandon == _NO_ID else abandon)
        text = f"Abandoned job {abandon}. It is not cancelled, and its circuits wait again."
        return show({"run": str(opened.path), "abandoned": abandon}, text, as_json)
    try:
        # Whatever a lab's code prints must not get into the answer.
        with redirect_stdout(sys.stderr):
            backend = chosen_backend(context, device, simulator) or simulator
            if preview:
                planned = opened.preview(backend, subject)
            elif recover is not None:
                opened.recover(backend, recover)
            elif no_wait:
                waiting = _send_and_collect(opened, backend, subject, max_queries)
            else:
                opened.execute(backend, subject, max_queries=max_queries)
    except bs.JobError as error:
        raise bs.JobError(
            f"{error}\nRun this command again to go on. To recover or abandon a job, add "
            f"--recover JOB or --abandon JOB, where JOB is its id, or `{_NO_ID}` to abandon one "
            "whose id was not noted"
        ) from error
    if preview:
        return show(asdict(planned), repr(planned), as_json)
    if recover is not None:
        text = f"Job {recover} is stored. Next: bellscope run {folder} --device {device}"
        return show({"run": str(opened.path), "recovered": recover}, text, as_json)
    advice = f"Next: bellscope estimate {folder}"
    if waiting:
        advice = f"Jobs that still wait: {waiting:,}. Run this command again to collect them."
    return show_rounds(opened, advice, as_json, waiting=waiting)


def _send_and_collect(
    run: "bs.Run", backend: object, subject: Path | None, max_queries: float | None
) -> int:
    """Go through rounds until jobs have to be waited for, and count those."""
    from bellscope.backends.jobs.notes import holds_local_jobs

    while True:
        run.submit(backend, subject, max_queries=max_queries)
        # Leaving now would lose the jobs that live in this process.
        waiting = run.collect(backend, wait=holds_local_jobs())
        if waiting or not run.pending(subject, max_queries=max_queries):
            return waiting
