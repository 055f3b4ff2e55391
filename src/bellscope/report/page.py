"""One HTML file that tells a whole run, and needs no network."""

import base64
import io
import json
from importlib import metadata, resources
from os import PathLike
from pathlib import Path
from typing import Any

from bellscope.answers import tables
from bellscope.answers.outputs import check_output, writing
from bellscope.answers.result import Result
from bellscope.api.run import Run
from bellscope.errors import InputError
from bellscope.report.tables import tables_of
from bellscope.wording import for_reader

_MOST_SUBJECT_CHARACTERS = 20_000
"""Chosen by hand, so that the page stays quick to open."""


def write_report(run: Run, path: str | PathLike[str], result: Result | None = None) -> Path:
    """Write one HTML page with the run's answer, or another `result`, and its cost.

    `path` ends in .html. The page needs no network.

    >>> import bellscope as bs
    >>> run = bs.Run.plan("state", "H 0", ["X"], epsilon=0.2).execute()
    >>> bs.write_report(run, "plus.html").name
    'plus.html'
    """
    import jinja2

    target = Path(path)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"a report's name ends in .html, so that it replaces no data; got {target}"
        )
    check_output(target)
    result = run.overview() if result is None else result
    template = resources.files("bellscope.report").joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    subject = run.subject_text()
    page = environment.from_string(template).render(
        name="run" if run.path is None else run.path.resolve().name,
        heading=result.heading(),
        options=run.options,
        warnings={caveat: for_reader(caveat.message) for caveat in result.warnings},
        picture=_picture(result.plot()),
        tables=tables_of(result),
        details="\n".join(result.detail_lines(with_tables=False)).strip(),
        is_corrected=result.calibrated and run.queries > 0,
        rounds=run.rounds,
        calibration=[
            row | {"text": tables.rounded(row["value"], row["low"], row["high"], 3)}
            for row in run.calibration()
        ],
        versions=", ".join(
            f"{name} {metadata.version(name)}" for name in ("bellscope", "numpy", "stim")
        ),
        keywords=json.dumps({k: v for k, v in run.options.items() if k != "asks"}),
        subject=subject if subject and len(subject) <= _MOST_SUBJECT_CHARACTERS else None,
    )
    with writing(target, text=True) as file:
        file.write(page)
    return target


def _picture(figure: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()
