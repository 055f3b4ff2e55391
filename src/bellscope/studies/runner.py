"""Run a study's jobs, keeping each as it finishes, and write its table and its figure."""

import csv
import json
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, suppress
from importlib import import_module
from os import PathLike
from pathlib import Path

from bellscope import progress
from bellscope.answers.outputs import check_output, save_figure, writing
from bellscope.answers.style import new_figure
from bellscope.errors import InputError
from bellscope.kernels.workers import as_finished, using
from bellscope.studies import STUDIES
from bellscope.studies.rows import Row


def reproduce(
    name: str, folder: str | PathLike[str], *, quick: bool = False, executor: Executor | None = None
) -> tuple[Path, Path]:
    """Run one of the papers' studies, and return the paths of its table and its figure.

    Args:
        name: `gentle-vote`, `pauli-advantage`, `average-case`, `tight-separation`,
            `channel-advantage`, `channel-scaling` or `hamiltonian`.
        folder: Where `NAME.csv`, which holds measurements only, and `NAME.png` go. A second call
            with the same folder resumes.
        quick: Run a small version, which takes under a minute.
        executor: A `concurrent.futures` executor to share the jobs. By default they run in turn.

    >>> import bellscope as bs
    >>> table, figure = bs.reproduce("gentle-vote", "figures", quick=True)
    >>> table.read_text().splitlines()[0], figure.name
    ('state,vote,copies,trials,failures,failure_rate', 'gentle-vote.png')
    """
    if name not in STUDIES:
        raise InputError(f"there is no study {name!r}; choose from {', '.join(STUDIES)}")
    study = import_module(f"bellscope.studies.{name.replace('-', '_')}")
    table, picture = Path(folder, f"{name}.csv"), Path(folder, f"{name}.png")
    figure, log = new_figure(10, 4.5), Path(folder, f".{name}.jsonl")
    for output in (table, picture):
        check_output(output)
    Path(folder).mkdir(parents=True, exist_ok=True)
    jobs, done = study.jobs(quick), dict(_logged(log))
    waiting = [job for job in jobs if _key(job) not in done]
    with (
        progress.task(f"Study {name}", len(waiting)) as advance,
        log.open("a", encoding="utf-8") as file,
        using(executor),
    ):
        # The learners use all cores themselves, so without an executor jobs run one by one.
        in_turn = ((job, study.run(job)) for job in waiting)
        with closing(as_finished(study.run, waiting) if executor else in_turn) as results:
            for job, found in results:
                done[_key(job)] = found
                # The line break comes first, so that a line cut short by a kill spoils no other.
                print("\n" + json.dumps([_key(job), found]), end="", file=file, flush=True)
                advance(1)
    rows = [row for job in jobs for row in done[_key(job)]]
    rows = study.summarise(rows) if hasattr(study, "summarise") else rows
    with writing(table, text=True) as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    study.draw(rows, figure)
    save_figure(figure, picture)
    return table, picture


def _key(job: Row) -> str:
    return json.dumps(job, sort_keys=True)


def _logged(log: Path) -> Iterator[tuple[str, list[Row]]]:
    for line in log.read_text(encoding="utf-8").splitlines() if log.exists() else ():
        with suppress(ValueError):
            key, rows = json.loads(line)
            yield key, rows
