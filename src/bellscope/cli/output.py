"""Answers to standard output; progress and remarks to standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bellscope as bs
from bellscope.progress import Advance

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 5.0


def show(content: object, text: str, as_json: bool) -> None:
    print(json.dumps(content, allow_nan=False) if as_json else text)


def show_result(result: "bs.Result", as_json: bool, csv: Path | None) -> None:
    # A closed pipe must not cost the file, nor a full disk the printed answer.
    try:
        if csv is not None:
            result.to_csv(csv)
    finally:
        sys.stdout.writelines(result._json() if as_json else [result.table()])
        print()


def show_rounds(run: "bs.Run", advice: str, as_json: bool, **more: object) -> None:
    content = {"run": str(run.path), "queries": run.queries, "rounds": run.rounds, **more}
    show(content, "\n".join([*map(describe_round, run.rounds), advice]), as_json)


def describe_round(round_: dict[str, Any]) -> str:
    return (
        "Round {round} ({method}, {purpose}): {circuits:,} circuits, {queries:,} queries, "
        "{calibration_shots:,} calibration shots. {note}".format(**round_).rstrip()
    )


def check_files(*inputs: object, csv: Path | None = None, output: Path | None = None) -> None:
    """Before any work is done, refuse to write over data. `inputs` are a command's arguments."""
    from bellscope.answers.outputs import check_answer_table, check_output

    given = (
        part
        for argument in inputs
        for part in (argument if isinstance(argument, list) else [argument])
    )
    files = [Path(argument) for argument in given if isinstance(argument, str | Path)]
    if csv is not None:
        check_answer_table(csv, files)
    if output is not None:
        check_output(output, files)


def remark(text: str) -> None:
    print(text, file=sys.stderr)


class Progress:
    """A bar on a terminal, and now and then a line elsewhere. Short jobs show nothing."""

    def __init__(self) -> None:
        self._busy = False

    @contextmanager
    def __call__(self, label: str, total: float) -> Iterator[Advance]:
        if self._busy:
            yield lambda _: None
            return
        start, done, bar = time.monotonic(), 0.0, None
        due = start + _QUIET_SECONDS

        def advance(amount: float) -> None:
            nonlocal done, due, bar
            done, now = done + amount, time.monotonic()
            if now < due or not 0 < done < total:
                return
            if sys.stderr.isatty():
                bar = bar or stack.enter_context(_bar(label, total))
                bar.update(bar.task_ids[0], completed=done)
            else:
                left = (now - start) * max(total - done, 0) / done
                remark(f"{label}: {done / total:.0%}, about {left:.0f} s left")
                due = now + _SECONDS_BETWEEN_LINES

        with ExitStack() as stack:
            self._busy = True
            stack.callback(setattr, self, "_busy", False)
            yield advance


def _bar(label: str, total: float) -> Any:
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(label, total=total)
    return bar
